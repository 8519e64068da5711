"""Check a user's dates against the clock and the series' calendar.

`import`, the file source and the Python API all call `validate_dates`, on dates that came from
`resolve_trading_days`.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise

from metalcast.domain.calendars import build_calendar
from metalcast.domain.catalog import CalendarRules, Series
from metalcast.domain.observations import DatedPrice
from metalcast.quality.batch_checks import describe_shift
from metalcast.sources.files.dates import (
    MAX_CORRECTION_DATE_COUNT,
    RECENT_DATE_COUNT,
    count_weekend_days,
)
from metalcast.sources.files.errors import DateError

_RECENT_ROW_COUNT = 70
# Longer than any market closure, such as nickel's two weeks in 2022.
_MAX_GAP = timedelta(days=31)
# A mistyped date is unlikely to fall this close to today.
_MAX_AGE_AFTER_GAP = timedelta(days=14)


@dataclass(frozen=True)
class ValidatedDates:
    finished_rows: list[DatedPrice]
    # The series' calendar, or "daily" if it names none and has prices on all seven days.
    calendar: str


def validate_dates(
    rows: list[DatedPrice], series: Series, calendars: Mapping[str, CalendarRules], now: datetime
) -> ValidatedDates:
    """Return the `rows` (oldest first, not empty) whose session has ended by `now`.

    Raises:
        DateError: A date is in the future or mistyped, or the week is a day off the calendar's.
    """
    days = sorted({day for day, _ in rows})
    if days[-1] > now.date() + timedelta(days=1):
        raise DateError(
            f"a price is dated {days[-1]}, which is in the future",
            "Correct or remove that row; if day and month are swapped, use --date-order dmy|mdy.",
            "Correct or drop that row.",
            "--date-order",
            day=days[-1],
        )
    if is_mostly_daily(days):
        _check_trailing_gap(days, now.date())
    has_default_calendar = series.role == "forecast" and "calendar" not in series.model_fields_set
    calendar = "daily" if has_default_calendar and _has_weekend_trading(rows) else series.calendar
    if shift := describe_shift(rows, build_calendar(calendars[calendar])):
        raise DateError(
            f"the series does not match its market's trading week: {shift}",
            "Correct the dates. If the market really trades on those days, give it a calendar "
            "with that `week`.",
            'Move dates that are a day early with `series.shift(1, freq="D")`, or a day late with '
            '`series.shift(-1, freq="D")`.',
        )
    return ValidatedDates(
        [row for row in rows if series.get_fixing_datetime(row[0]) <= now], calendar
    )


def is_mostly_daily(days: list[date]) -> bool:
    """Return False for a few scattered corrections, and for a weekly or monthly input."""
    daily_step_count = sum((later - earlier).days == 1 for earlier, later in pairwise(days))
    return len(days) > RECENT_DATE_COUNT and 2 * daily_step_count > len(days)


def _check_trailing_gap(days: list[date], today: date) -> None:
    """Raise `DateError` for newest dates after a long gap, since they would become the origin."""
    gap_ends = [i for i in range(1, len(days)) if days[i] - days[i - 1] > _MAX_GAP]
    if not gap_ends:
        return
    earlier, later = days[: gap_ends[-1]], days[gap_ends[-1] :]
    is_isolated = len(later) <= MAX_CORRECTION_DATE_COUNT and today - later[-1] > _MAX_AGE_AFTER_GAP
    # Under another year, weekdays fall on weekends.
    had_weekends = count_weekend_days(earlier) > len(earlier) / 50
    has_new_weekends = not had_weekends and count_weekend_days(later) > 1 + len(later) / 10
    if is_isolated or (has_new_weekends and (later[0] - earlier[-1]).days >= 365):
        raise DateError(
            f"the dates jump from {earlier[-1]} to {later[0]} and end on {later[-1]}, "
            "so the year or month is probably mistyped",
            "Correct or remove those rows. If their dates are right, import them from a separate "
            "file.",
            "Correct or drop those rows, or fill the gap.",
            day=later[0],
        )


def _has_weekend_trading(rows: list[DatedPrice]) -> bool:
    """Return whether prices change on all seven weekdays, so weekends are not copies of Friday."""
    recent_rows = rows[-_RECENT_ROW_COUNT:]
    change_counts = Counter(
        day.weekday()
        for (_, previous_price), (day, price) in pairwise(recent_rows)
        if price != previous_price
    )
    return len(change_counts) == 7 and min(change_counts.values()) > max(change_counts.values()) / 2
