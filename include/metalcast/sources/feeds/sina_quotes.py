"""Sina: the price at one time of each day, from its minute line and its hourly bars.

The minute line covers the current session, and the bars about eleven weeks. Their prices differ
slightly, so a day's quote is stored once, from the first that has it. It is fetched again only if
the preceding ticks contradict it.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone
from math import inf
from statistics import median_low
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import TypeAdapter

from metalcast.domain.calendars import Calendar
from metalcast.domain.catalog import Series
from metalcast.domain.observations import DatedPrice, PriceRange
from metalcast.domain.sources import FEED_URLS
from metalcast.sources.feeds.parsing import parse_records
from metalcast.sources.feeds.request import FeedRequest, FetchScope
from metalcast.sources.feeds.sina import REFERER, SERVICE_PATH, parse_jsonp_list

BARS_HOST = "https://gu.sina.cn"
BARS_PATH = "/ft/api/jsonp.php/var%20t=/GlobalService.getMink"
BEIJING = timezone(timedelta(hours=8))
BAR_LENGTH = timedelta(hours=1)
MAX_QUOTE_AGE = timedelta(hours=1)
# The assumed upper bound on the feed's lag behind the market.
MAX_FEED_DELAY = timedelta(hours=2)
# A session without a quote is requested for this many days.
GAP_LOOKBACK_DAYS = 14
# A quote is compared with the median of at most this many ticks before it.
_REFERENCE_TICK_COUNT = 15
# A session's first minute has four extra leading fields.
_MINUTE_FIELD_COUNTS = (6, 10)
_PLAUSIBLE_YEARS = range(2000, 2200)
_MINUTES = TypeAdapter(list[list[Any]])
_BARS = TypeAdapter(list[dict[str, Any]])
_WEEKDAYS = Calendar(closures=set())

Tick = tuple[datetime, float]


def build_requests(scope: FetchScope) -> Iterator[FeedRequest]:
    """Yield minute lines first: they have the newest quotes, and often make bars unnecessary."""
    collector = _QuoteCollector(scope)
    for symbol in scope.symbols:
        yield FeedRequest(
            symbol,
            f"{SERVICE_PATH}.getGlobalFuturesMinLine",
            collector.parse_minutes,
            query={"symbol": symbol},
            referer=REFERER,
            part="minute line",
            may_be_empty=True,
            is_needed=collector.needs_minute_line,
            parse_ranges=collector.get_ranges,
        )
    # A configured base URL replaces both of Sina's hosts.
    host = BARS_HOST if scope.base_url == FEED_URLS["sina_quotes"] else ""
    for symbol in scope.symbols:
        yield FeedRequest(
            symbol,
            host + BARS_PATH,
            collector.parse_bars,
            query={"symbol": symbol, "type": "60"},
            referer=REFERER,
            part="hourly bars",
            is_needed=collector.has_missing_session,
            parse_ranges=collector.get_ranges,
        )


class _QuoteCollector:
    """Tracks the dates that one fetch has collected, so that no date is delivered twice."""

    def __init__(self, scope: FetchScope) -> None:
        self._scope = scope
        self._collected_dates = defaultdict(
            set, {key: set(days) for key, days in scope.stored_dates.items()}
        )
        self._minutes: dict[str | None, list[Tick]] = {}
        self._ranges: dict[str, dict[date, PriceRange]] = defaultdict(dict)

    def get_ranges(self, text: str, series: Series) -> dict[date, PriceRange]:
        return self._ranges[series.id]

    def has_missing_session(self, series: Series) -> bool:
        missing = self._scope.list_missing_sessions(
            series, self._scope.calendars.get(series.id, _WEEKDAYS), GAP_LOOKBACK_DAYS
        )
        return not self._collected_dates[series.id].issuperset(missing)

    def needs_minute_line(self, series: Series) -> bool:
        """Also return True on a holiday, because the market may trade despite its calendar."""
        missing_today = self._scope.list_missing_sessions(series, _WEEKDAYS, lookback_days=0)
        return bool(missing_today) or self.has_missing_session(series)

    def parse_minutes(self, text: str, series: Series) -> list[DatedPrice]:
        minutes = parse_records(parse_jsonp_list(text, _MINUTES, "minutes"), _parse_minute, series)
        self._minutes[series.symbol] = minutes
        return self._collect_new_quotes(minutes, {}, series)

    def parse_bars(self, text: str, series: Series) -> list[DatedPrice]:
        records = parse_jsonp_list(text, _BARS, "hourly bars")
        bars, opens = parse_records(records, _parse_bar, series), _parse_opens(records)
        if _is_labelled_by_start(bars, self._minutes.get(series.symbol, [])):
            bars = [(timestamp + BAR_LENGTH, close) for timestamp, close in bars]
            opens = {timestamp + BAR_LENGTH: price for timestamp, price in opens.items()}
        return self._collect_new_quotes(bars, opens, series)

    def _collect_new_quotes(
        self, ticks: list[Tick], opens: dict[datetime, float], series: Series
    ) -> list[DatedPrice]:
        collected_dates = self._collected_dates[series.id]
        rows = [
            row
            for row in _select_daily_quotes(ticks, series, self._scope.now)
            if row[0] not in collected_dates
        ]
        collected_dates.update(day for day, _ in rows)
        for day, _ in rows:
            if reference := _find_reference_price(ticks, opens, series.get_fixing_datetime(day)):
                self._ranges[series.id][day] = reference, reference
        return rows


def _find_reference_price(
    ticks: list[Tick], opens: dict[datetime, float], quote_time: datetime
) -> float | None:
    """Return the median tick of the hour before the quote's tick, or else its bar's open.

    Ticks after `quote_time` are not read, because they are unknown at the edition's cutoff.
    """
    timestamp, _ = ticks[bisect_right(ticks, (quote_time, inf)) - 1]
    start, end = (bisect_left(ticks, (timestamp - age, 0)) for age in (BAR_LENGTH, timedelta(0)))
    prices = [price for _, price in ticks[start:end][-_REFERENCE_TICK_COUNT:]]
    return median_low(prices) if prices else opens.get(timestamp)


def _select_daily_quotes(ticks: list[Tick], series: Series, now: datetime) -> Iterator[DatedPrice]:
    """Yield each day's last complete tick at or before `fixing_time`, within `MAX_QUOTE_AGE`."""
    # Only the incomplete bar has a valid future timestamp. Later timestamps are feed errors.
    timestamps = [timestamp for timestamp, _ in ticks if timestamp <= now + BAR_LENGTH]
    zone = ZoneInfo(series.timezone)
    # A tick just before midnight can give the next day's quote.
    candidate_times = [*timestamps, *(timestamp + MAX_QUOTE_AGE for timestamp in timestamps)]
    for day in sorted({candidate.astimezone(zone).date() for candidate in candidate_times}):
        quote_time = series.get_fixing_datetime(day)
        tick_count = bisect_right(timestamps, quote_time)
        if (
            quote_time > now
            or not tick_count
            or quote_time - timestamps[tick_count - 1] > MAX_QUOTE_AGE
        ):
            continue
        # The feed's last tick is incomplete, unless it ended the session `MAX_FEED_DELAY` ago.
        if tick_count < len(timestamps) or (
            timestamps[-1] == quote_time and now - quote_time >= MAX_FEED_DELAY
        ):
            yield from (
                (day, price)
                for timestamp, price in ticks
                if timestamp == timestamps[tick_count - 1]
            )


def _is_labelled_by_start(bars: list[Tick], minutes: list[Tick]) -> bool:
    """Return whether most bars' closes match the minute one hour after their timestamp.

    A timestamp normally marks the bar's end. If it marked the start, a quote would look ahead.
    """
    minute_prices = dict(minutes)
    errors = [
        (abs(close - minute_prices[timestamp]), abs(close - minute_prices[timestamp + BAR_LENGTH]))
        for timestamp, close in bars
        if timestamp in minute_prices and timestamp + BAR_LENGTH in minute_prices
    ]
    start_match_count = sum(
        error_if_start < error_if_end / 4 for error_if_end, error_if_start in errors
    )
    return start_match_count >= 2 and start_match_count > len(errors) / 2


def _parse_minute(fields: list[Any]) -> Tick:
    if len(fields) not in _MINUTE_FIELD_COUNTS:
        raise ValueError(fields)
    price, session_average = float(fields[-5] or 0), float(fields[-2] or 0)
    # The fields are unnamed, so the session average is the only check that this is the price.
    if price and session_average and not 0.25 < price / session_average < 4:
        raise ValueError(fields)
    return _parse_timestamp(fields[-1]), price


def _parse_bar(bar: dict[str, Any]) -> Tick:
    return _parse_timestamp(bar["d"]), float(bar["c"] or 0)


def _parse_opens(records: list[dict[str, Any]]) -> dict[datetime, float]:
    opens = {}
    for bar in records:
        with suppress(ValueError, TypeError, LookupError, OverflowError):
            if 0 < (price := float(bar["o"])) < inf:
                opens[_parse_timestamp(bar["d"])] = price
    return opens


def _parse_timestamp(text: str) -> datetime:
    timestamp = datetime.strptime(text, "%Y-%m-%d %H:%M:%S").replace(tzinfo=BEIJING)
    if timestamp.year not in _PLAUSIBLE_YEARS:
        raise ValueError(text)
    return timestamp
