"""The scope of a fetch, its requests and their results. Importing it loads no HTTP library."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta

from metalcast.domain.calendars import Calendar
from metalcast.domain.catalog import Series
from metalcast.domain.observations import DatedPrice, PriceRange
from metalcast.settings import FetchSettings


@dataclass(frozen=True)
class FetchScope:
    """The series to fetch from one feed, with their stored dates and calendars by series id."""

    series: Sequence[Series]
    stored_dates: Mapping[str, Collection[date]]
    calendars: Mapping[str, Calendar]
    base_url: str
    settings: FetchSettings
    now: datetime

    @property
    def symbols(self) -> list[str]:
        return list(dict.fromkeys(series.symbol for series in self.series if series.symbol))

    def list_missing_sessions(
        self, series: Series, calendar: Calendar, lookback_days: int
    ) -> list[date]:
        """Return recent sessions past their fixing time that have no stored price, oldest first."""
        today = self.now.date()
        # In a zone ahead of UTC, tomorrow's session may have fixed already.
        sessions = calendar.list_sessions_between(
            today - timedelta(lookback_days), today + timedelta(1)
        )
        missing_dates = set(sessions.tolist()).difference(self.stored_dates.get(series.id, ()))
        return sorted(day for day in missing_dates if series.get_fixing_datetime(day) <= self.now)


@dataclass(frozen=True)
class FeedRequest:
    """One HTTP request, whose response serves every series with this symbol."""

    symbol: str
    url: str
    """A path relative to the feed's base URL, or an absolute URL."""
    parse_prices: Callable[[str, Series], list[DatedPrice]]
    query: Mapping[str, str] | None = None
    form: Mapping[str, str] | None = None
    referer: str | None = None
    part: str | None = None
    """Distinguishes the requests for one symbol, such as by year."""
    is_final: bool = False
    """The response will never change, so `part` need not be requested again."""
    may_be_empty: bool = False
    is_needed: Callable[[Series], bool] = lambda _: True
    """Called just before sending, after the earlier responses have been parsed."""
    parse_ranges: Callable[[str, Series], Mapping[date, PriceRange]] = lambda *_: {}
    """The ranges of the prices that `parse_prices` has just returned, if there are any."""

    @property
    def label(self) -> str:
        return f"{self.symbol}, {self.part}" if self.part else self.symbol


@dataclass(frozen=True)
class FetchedPrices:
    series_id: str
    rows: list[DatedPrice]
    """Finished sessions, oldest first. A date appears twice if the feed gave it two prices."""
    complete_year: str | None
    """The year that these rows cover, if it is over and the site will add nothing to it."""
    ranges: Mapping[date, PriceRange] = field(default_factory=dict)
    """The second observation of each close or quote that has one."""


@dataclass(frozen=True)
class FetchFailure:
    series_id: str
    message: str
    response_body: bytes | None
    """The raw response, if one was received and could not be used."""
    empty_year: int | None = None
    """The requested year, if the only error is that the site has no prices in it."""


FetchResult = FetchedPrices | FetchFailure
