"""The Shanghai Gold Exchange: every daily bar of an instrument, as JSON."""

from collections.abc import Iterator
from datetime import date
from typing import Any

from pydantic import BaseModel, ValidationError

from metalcast.domain.catalog import Series
from metalcast.domain.observations import DatedPrice
from metalcast.sources.feeds.errors import (
    ResponseFormatError,
    check_not_challenge,
    check_not_web_page,
)
from metalcast.sources.feeds.parsing import parse_records
from metalcast.sources.feeds.request import FeedRequest, FetchScope

# Bars have no headers, so only closes outside their day's range reveal reordered columns.
MAX_OUT_OF_RANGE_FRACTION = 0.1


class _ResponseBody(BaseModel):
    time: list[list[Any]]


def build_requests(scope: FetchScope) -> Iterator[FeedRequest]:
    for symbol in scope.symbols:
        yield FeedRequest(
            symbol,
            "/graph/Dailyhq",
            parse_closes,
            form={"instid": symbol},
            referer="https://www.sge.com.cn/sjzx/mrhq",
        )


def parse_closes(text: str, series: Series) -> list[DatedPrice]:
    check_not_web_page(text)
    try:
        bars = _ResponseBody.model_validate_json(text).time
    except ValidationError:
        check_not_challenge(text)
        raise ResponseFormatError(
            "the response is truncated, or has no `time` list of daily bars"
        ) from None
    out_of_range = []

    def parse_bar(bar: list[Any]) -> DatedPrice:
        _, close, low, high = (float(value or 0) for value in bar[1:])
        if close and not low <= close <= high:
            out_of_range.append(bar)
        return date.fromisoformat(bar[0]), close

    rows = parse_records(bars, parse_bar, series)
    if len(out_of_range) > MAX_OUT_OF_RANGE_FRACTION * len(rows):
        raise ResponseFormatError(
            "the columns have changed: they are no longer date, open, close, low, high in "
            f"{out_of_range[-1]!r:.120}"
        )
    return rows
