"""Trading calendars."""

from datetime import MAXYEAR, date
from functools import cache

import numpy as np

from metalcast.arrays import DAY, Booleans, Dates, Integers, is_member, to_dates
from metalcast.domain.catalog import CalendarRules
from metalcast.errors import MetalcastError

# Holidays are applied in these years; outside them every weekday is a session.
HOLIDAY_YEARS = range(1990, 2061)
_EPOCH = np.datetime64("1800-01-01")
_WEEKDAYS = "Mon Tue Wed Thu Fri"
# China joins a holiday to the weekends around it, by up to this many further days.
_MAX_UNANNOUNCED_DAYS = 5
# At most this many consecutive sessions are treated as an unannounced part of a holiday.
MAX_UNANNOUNCED_SESSIONS = 4


class Calendar:
    def __init__(
        self,
        closures: set[date],
        week: str = _WEEKDAYS,
        provisional_from: int | None = None,
        lists_holidays: bool = False,
    ) -> None:
        """`week` is a NumPy weekmask. Holidays from the year `provisional_from` may be extended.

        `lists_holidays` is True if `closures` is complete, so that every other session trades.
        """
        self.lists_holidays = lists_holidays
        self._business_days = np.busdaycalendar(week, to_dates(sorted(closures)))
        provisional = to_dates(day for day in closures if day.year >= (provisional_from or MAXYEAR))
        offsets = np.arange(-_MAX_UNANNOUNCED_DAYS, _MAX_UNANNOUNCED_DAYS + 1)
        self._uncertain_dates = (provisional[:, None] + offsets).ravel()
        self._provisional_holidays = np.sort(provisional)

    def is_trading_weekday(self, days: Dates) -> Booleans:
        """Return whether each of `days` is in the trading week, ignoring holidays."""
        return np.is_busday(days, weekmask=self._business_days.weekmask)

    def is_certain(self, sessions: Dates) -> Booleans:
        """Return False near a holiday whose length is not yet announced."""
        return ~is_member(sessions, self._uncertain_dates)

    def is_session(self, days: Dates) -> Booleans:
        return np.is_busday(days, busdaycal=self._business_days)

    def get_session_numbers(self, days: Dates) -> Integers:
        """Return consecutive session indices. A closed day has the previous session's index."""
        numbers: Integers = np.busday_count(_EPOCH, days + DAY, busdaycal=self._business_days)
        return numbers

    def get_next_sessions(self, days: Dates) -> Dates:
        return np.busday_offset(days, 1, roll="backward", busdaycal=self._business_days)

    def list_sessions_after(self, day: np.datetime64, count: int) -> Dates:
        return np.busday_offset(
            day, np.arange(1, count + 1), roll="backward", busdaycal=self._business_days
        )

    def list_sessions_between(
        self, first: date | np.datetime64, last: date | np.datetime64
    ) -> Dates:
        """Return the sessions from `first` to `last`, inclusive."""
        start, end = np.array([first, last], "datetime64[D]")
        days: Dates = np.arange(start, end + DAY)
        return days[self.is_session(days)]

    def find_missing_sessions(self, dates: Dates) -> tuple[Dates, Integers]:
        """Return the sessions that sorted `dates` omit, and the index of the date after each."""
        sessions = self.list_sessions_between(dates[0], dates[-1])
        missing = sessions[~is_member(sessions, dates)]
        return missing, dates.searchsorted(missing)

    def find_holiday_extensions(self, dates: Dates) -> Dates:
        """Return the sessions that sorted `dates` omit and that can be part of a holiday.

        Their gap contains a holiday of unannounced length and no certain session. A holiday of n
        days gains at most n + 1 sessions, and never more than `MAX_UNANNOUNCED_SESSIONS`.
        """
        missing, gap_indices = self.find_missing_sessions(dates)
        holiday_counts = np.diff(self._provisional_holidays.searchsorted(dates))[gap_indices - 1]
        session_counts = np.bincount(gap_indices)[gap_indices]
        certain_counts = np.bincount(gap_indices, self.is_certain(missing))[gap_indices]
        max_counts = np.minimum(holiday_counts + 1, MAX_UNANNOUNCED_SESSIONS)
        extensions: Dates = missing[
            (holiday_counts > 0) & (certain_counts == 0) & (session_counts <= max_counts)
        ]
        return extensions


@cache
def build_calendar(rules: CalendarRules) -> Calendar:
    import holidays
    from holidays.countries.china import China

    holiday_sets = []
    try:
        if rules.country:
            holiday_sets.append(
                holidays.country_holidays(rules.country, rules.subdivision, HOLIDAY_YEARS)
            )
        if rules.exchange:
            holiday_sets.append(holidays.financial_holidays(rules.exchange, years=HOLIDAY_YEARS))
    except NotImplementedError as error:
        raise MetalcastError(
            f"A calendar in metalcast.toml is unknown to the `holidays` package: {error}. "
            "Use one of its country or exchange codes, or list the days under `closed`."
        ) from None
    # China announces each year's bridging days in the autumn before; `holidays` lists them by year.
    unannounced_years = (
        max(entity.special_public_holidays) + 1
        for entity in holiday_sets
        if isinstance(entity, China)
    )
    return Calendar(
        set(rules.closed).union(*holiday_sets) - set(rules.open),
        " ".join(rules.week),
        rules.provisional_from or min(unannounced_years, default=None),
        lists_holidays=bool(holiday_sets) or len(set(rules.week)) == 7,
    )
