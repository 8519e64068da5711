"""The European Central Bank: a currency's reference rates, in units per euro, as CSV."""

import csv
from collections.abc import Iterator
from datetime import date, timedelta
from urllib.parse import quote

from metalcast.domain.calendars import build_calendar
from metalcast.domain.catalog import CalendarRules, Series
from metalcast.domain.observations import DatedPrice
from metalcast.sources.feeds.errors import NoPricesError, ResponseFormatError, check_not_web_page
from metalcast.sources.feeds.parsing import parse_records
from metalcast.sources.feeds.request import FeedRequest, FetchScope

FIRST_RATE_DATE = date(1999, 1, 4)
TARGET_CALENDAR = CalendarRules(exchange="XECB")
# The overlap with stored rates fetches their corrections, and makes an empty response an error.
OVERLAP = timedelta(days=10)
# The ECB has suspended some currencies for years, so older gaps are not requested again.
GAP_LOOKBACK_DAYS = 365
_COLUMNS = ("KEY", "TIME_PERIOD", "OBS_VALUE")


def build_requests(scope: FetchScope) -> Iterator[FeedRequest]:
    for symbol in scope.symbols:
        start_dates = [
            _find_start_date(scope, series) for series in scope.series if series.symbol == symbol
        ]
        if start_date := min(filter(None, start_dates), default=None):
            yield FeedRequest(
                symbol,
                f"/service/data/EXR/{quote(_build_series_key(symbol), safe='')}",
                parse_rates,
                query={"format": "csvdata", "startPeriod": start_date.isoformat()},
            )


def _find_start_date(scope: FetchScope, series: Series) -> date | None:
    """Return the first date to request, or None if no rate is missing."""
    stored_dates = sorted(scope.stored_dates.get(series.id, ()))
    if not stored_dates:
        return FIRST_RATE_DATE
    missing = scope.list_missing_sessions(
        series, build_calendar(TARGET_CALENDAR), GAP_LOOKBACK_DAYS
    )
    first_gap = next((day for day in missing if day > stored_dates[0]), None)
    return first_gap and max(day for day in stored_dates if day < first_gap) - OVERLAP


def _build_series_key(symbol: str) -> str:
    """Return the ECB's key for the daily spot rate of a currency against the euro."""
    return f"D.{symbol.upper()}.EUR.SP00.A"


def parse_rates(text: str, series: Series) -> list[DatedPrice]:
    check_not_web_page(text)
    reader = csv.DictReader(text.splitlines())
    try:
        records = list(reader)
    except csv.Error:
        raise ResponseFormatError("the response is not CSV") from None
    if not records:
        raise NoPricesError("the response has no prices, as for an unknown currency")
    header = reader.fieldnames or ()
    if not set(_COLUMNS) <= set(header):
        raise ResponseFormatError(
            f"the columns have changed: {', '.join(_COLUMNS)} are not all present"
        )
    # 1.1042 truncated to 1.1 would still parse as a rate.
    may_have_truncated_rate = header[-1] == "OBS_VALUE" and not text.endswith("\n")
    if may_have_truncated_rate or None in records[-1].values():
        raise ResponseFormatError("the response is truncated: its last line is incomplete")
    if unexpected_keys := {record["KEY"] for record in records} - {
        f"EXR.{_build_series_key(series.symbol or '')}"
    }:
        raise ResponseFormatError(
            f"the response is for another currency or rate, {min(unexpected_keys)!r:.60}"
        )
    return parse_records(records, _parse_rate, series)


def _parse_rate(record: dict[str, str]) -> DatedPrice:
    # DictReader stores extra fields under None. A decimal comma adds one and shifts the others.
    if None in record:
        raise ValueError(record)
    rate = record["OBS_VALUE"]
    return date.fromisoformat(record["TIME_PERIOD"]), 0 if rate in ("", "NaN") else float(rate)
