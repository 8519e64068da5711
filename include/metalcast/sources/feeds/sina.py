"""Sina: evening closes, as about ten years of daily bars in JSONP."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from math import inf
from typing import Any

from pydantic import TypeAdapter, ValidationError

from metalcast.domain.catalog import Series
from metalcast.domain.observations import DatedPrice, PriceRange
from metalcast.sources.feeds.errors import NoPricesError, ResponseFormatError, check_not_web_page
from metalcast.sources.feeds.parsing import parse_records
from metalcast.sources.feeds.request import FeedRequest, FetchScope

SERVICE_PATH = "/futures/api/jsonp.php/var%20t=/GlobalFuturesService"
REFERER = "https://finance.sina.com.cn/"
_DAILY_BARS = TypeAdapter(list[dict[str, Any]])


def build_requests(scope: FetchScope) -> Iterator[FeedRequest]:
    for symbol in scope.symbols:
        yield FeedRequest(
            symbol,
            f"{SERVICE_PATH}.getGlobalFuturesDailyKLine",
            parse_closes,
            query={"symbol": symbol},
            referer=REFERER,
            parse_ranges=parse_daily_ranges,
        )


def parse_closes(text: str, series: Series) -> list[DatedPrice]:
    return parse_records(parse_jsonp_list(text, _DAILY_BARS, "daily bars"), _parse_bar, series)


def parse_daily_ranges(text: str, series: Series) -> dict[date, PriceRange]:
    """Return each bar's low and high. A bar without valid ones leaves its close unchecked."""
    ranges = {}
    for bar in parse_jsonp_list(text, _DAILY_BARS, "daily bars"):
        with suppress(ValueError, TypeError, LookupError, OverflowError):
            low, high = float(bar["low"]), float(bar["high"])
            if 0 < low <= high < inf:
                ranges[date.fromisoformat(bar["date"])] = low, high
    return ranges


def parse_jsonp_list[Record](
    text: str, adapter: TypeAdapter[list[Record]], record_name: str
) -> list[Record]:
    """Extract and validate the JSON list in a JSONP response. The script is never executed."""
    check_not_web_page(text)
    if "[" not in text and text.rstrip("; \r\n").endswith(")"):
        raise NoPricesError("the response has no prices, as for an unknown symbol")
    try:
        return adapter.validate_json(text[text.find("[") : text.rfind("]") + 1])
    except ValidationError:
        raise ResponseFormatError(
            f"the response is truncated, or is not a list of {record_name}"
        ) from None


def _parse_bar(bar: dict[str, Any]) -> DatedPrice:
    return date.fromisoformat(bar["date"]), float(bar["close"] or 0)
