"""Assign timestamps to trading days.

Many vendors label a daily bar with its opening time, on the previous evening, or with midnight
converted to another time zone. Read literally, such prices would be known one day early. They are
detected by their weekdays, which run from Sunday to Thursday.
"""

from datetime import UTC, date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from metalcast.domain.editions import ZONE
from metalcast.sources.files.dates import (
    check_boundary_years,
    check_daily_frequency,
    check_not_scrambled,
    count_weekend_days,
)
from metalcast.sources.files.errors import DateError, NotDailyError

TimestampConvention = Literal["same-day", "next-day"]

# No earlier hour can belong to the next trading day of another time zone.
_MIN_NEXT_DAY_HOUR = 6
# Daylight saving time moves one file's timestamps by at most this many hours.
_MAX_DST_SHIFT_HOURS = 2
# Shanghai opens Monday's session on Friday evening, so the weekdays do not reveal the convention.
_NIGHT_SESSION_OPENS = (time(21), time(13, tzinfo=UTC))


def resolve_trading_days(
    days: list[date],
    times: list[time | None],
    notes: list[str],
    *,
    convention: TimestampConvention | None = None,
    is_input: bool = False,
    require_daily: bool = True,
    has_mixed_types: bool = False,
) -> list[date]:
    """Return the trading day of each timestamp of a file or a pandas index, in the order given.

    `days` and `times` are the timestamps' literal parts. The convention is inferred if it is None,
    and the result is described in `notes`.

    Raises:
        DateError: The dates are scrambled, mistyped, ambiguous or, with `require_daily`, not daily.
    """
    check_not_scrambled(days, has_mixed_types=has_mixed_types)
    try:
        check_daily_frequency(days, times)
    except NotDailyError:
        if require_daily:
            raise
        # The convention cannot be inferred without whole weeks, so use the publication time.
        return list(map(_get_publication_day, days, times, strict=True))
    check_boundary_years(days)
    return _apply_convention(days, times, convention, notes, is_input)


def _get_publication_day(day: date, time_: time | None) -> date:
    """Return `day`, or the timestamp's date in London if that is later."""
    if time_ is None or time_.tzinfo is None:
        return day
    return max(day, datetime.combine(day, time_).astimezone(ZoneInfo(ZONE)).date())


def _apply_convention(
    days: list[date],
    times: list[time | None],
    convention: TimestampConvention | None,
    notes: list[str],
    is_input: bool,
) -> list[date]:
    """Shift `days` by one day either way, if that removes most weekend dates."""

    def shift_days(hours: range, day_count: int) -> list[date]:
        return [
            day + timedelta(day_count) if time_ and time_.hour in hours else day
            for day, time_ in zip(days, times, strict=True)
        ]

    hours = {time_.hour for time_ in times if time_ and (time_.hour or time_.minute)}
    if convention == "same-day" or not hours:
        return days
    # Find the hour from which timestamps belong to the next day, by minimizing weekend dates.
    cutoffs = {max(hour - _MAX_DST_SHIFT_HOURS, _MIN_NEXT_DAY_HOUR) for hour in hours}
    shifts = (shift_days(range(cutoff, 24), 1) for cutoff in sorted(cutoffs, reverse=True))
    next_days = min((s for s in shifts if s != days), key=count_weekend_days, default=days)
    weekend_count, next_day_weekend_count = count_weekend_days(days), count_weekend_days(next_days)
    # A bar opens up to five minutes after an hour or half hour. Other times are observation times.
    opens = [t for t in times if t and t.hour >= 12 and t.minute % 30 <= 5 and not t.second]
    is_night_session = (
        bool(opens) and all(time_ in _NIGHT_SESSION_OPENS for time_ in opens) and not weekend_count
    )
    if convention == "next-day" or 4 * next_day_weekend_count < weekend_count:
        reason = "as requested" if convention else "because they include Sundays and no Fridays"
        if shift_count := sum(old != new for old, new in zip(days, next_days, strict=True)):
            notes.append(f"{shift_count:,} timestamps assigned to the next trading day, {reason}")
        # Friday's night session belongs to Monday.
        return [
            day + timedelta(2) if is_night_session and day.weekday() == 5 else day
            for day in next_days
        ]
    # An input is never moved back: its timestamp may be its publication time.
    previous_days = shift_days(range(12), -1)
    if (
        not is_input
        and weekend_count >= 3
        and 10 * count_weekend_days(previous_days) < weekend_count
    ):
        notes.append("morning timestamps assigned to the previous day, as they include Saturdays")
        return previous_days
    is_ambiguous = is_night_session or weekend_count >= min(3, next_day_weekend_count / 4)
    if is_ambiguous and len(opens) >= min(2, len(days)):
        raise DateError(
            f"the trading day is ambiguous: the timestamp {days[times.index(opens[-1])]} "
            f"{opens[-1]:%H:%M} may end that day or open the next",
            "Compare one price with the vendor's chart, and give --stamps same-day or "
            "--stamps next-day.",
            "Index by trading day: `series.set_axis(series.index.date)` if it ends that day, or "
            '`series.set_axis(series.shift(1, freq="D").index.date)` if it opens the next.',
            "--stamps",
        )
    notes.append("times of day ignored: each price belongs to the date written")
    return days
