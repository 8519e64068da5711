"""Send one feed's requests, and yield the prices or the failure of each series."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import MINYEAR, date, datetime, timedelta

from metalcast.domain.calendars import Calendar
from metalcast.domain.catalog import Series
from metalcast.settings import FetchSettings
from metalcast.sources.feeds import ecb, sge, sina, sina_quotes, westmetall
from metalcast.sources.feeds.client import SiteClient
from metalcast.sources.feeds.errors import (
    EmptyYearError,
    FeedError,
    NoPricesError,
    ResponseError,
    SiteError,
    describe_opt_out,
)
from metalcast.sources.feeds.request import (
    FeedRequest,
    FetchedPrices,
    FetchFailure,
    FetchResult,
    FetchScope,
)

log = logging.getLogger(__name__)

_REQUEST_BUILDERS = {
    "westmetall": westmetall.build_requests,
    "sina": sina.build_requests,
    "sina_quotes": sina_quotes.build_requests,
    "sge": sge.build_requests,
    "ecb": ecb.build_requests,
}


def fetch_feed(
    source: str,
    series: Sequence[Series],
    complete_years: Mapping[str, set[str]],
    base_url: str,
    settings: FetchSettings,
    now: datetime,
    stored_dates: Mapping[str, Collection[date]] | None = None,
    calendars: Mapping[str, Calendar] | None = None,
) -> Iterator[FetchResult]:
    """Yield one result per series and request, skipping each series' `complete_years`.

    `stored_dates` has the dates that this feed has delivered, by series id. With it and
    `calendars`, the quote and rate feeds request only missing dates, which may be none. After a
    `SiteError`, each series with pending requests gets one final `FetchFailure`.

    An empty year before a series' first price is not a failure. Empty years are therefore yielded
    last, when that first price is known.
    """
    scope = FetchScope(series, stored_dates or {}, calendars or {}, base_url, settings, now)
    first_years = {
        series_id: min(days).year for series_id, days in scope.stored_dates.items() if days
    }
    empty_years: list[tuple[int, FetchFailure]] = []
    for result in _send_requests(source, scope, complete_years):
        series_id = result.series_id
        if isinstance(result, FetchedPrices):
            if result.rows:
                year = result.rows[0][0].year
                first_years[series_id] = min(year, first_years.get(series_id, year))
            yield result
        elif result.empty_year:
            empty_years.append((result.empty_year, result))
        else:
            yield replace(result, message=result.message + describe_opt_out(source, series_id))
    for year, failure in empty_years:
        series_id, first_year = failure.series_id, first_years.get(failure.series_id, MINYEAR)
        if year == first_year - 1:
            log.warning("%s: %s: the site has no prices before %d.", source, series_id, first_year)
        yield FetchedPrices(series_id, [], str(year)) if year < first_year else failure


def _send_requests(
    source: str, scope: FetchScope, complete_years: Mapping[str, set[str]]
) -> Iterator[FetchResult]:
    def list_served_series(request: FeedRequest) -> list[Series]:
        return [
            series
            for series in scope.series
            if series.symbol == request.symbol
            and request.part not in complete_years.get(series.id, ())
            and request.is_needed(series)
        ]

    pending = list(_REQUEST_BUILDERS[source](scope))
    try:
        with closing(SiteClient(source, scope.base_url, scope.settings)) as client:
            while pending:
                if served_series := list_served_series(pending[0]):
                    yield from _fetch_request(client, pending[0], served_series, scope.now)
                del pending[0]
    except SiteError as error:
        unserved_ids = (series.id for request in pending for series in list_served_series(request))
        for series_id in dict.fromkeys(unserved_ids):
            yield FetchFailure(series_id, f"{source}: {series_id}: {error}", error.response_body)


def _fetch_request(
    client: SiteClient, request: FeedRequest, served_series: list[Series], now: datetime
) -> list[FetchResult]:
    try:
        response_body = client.download(request)
    except ResponseError as error:
        return [
            _build_failure(request, series, error, error.response_body) for series in served_series
        ]
    try:
        return [_parse_response(request, series, response_body, now) for series in served_series]
    except SiteError as error:
        error.response_body = response_body
        raise


def _parse_response(
    request: FeedRequest, series: Series, response_body: bytes, now: datetime
) -> FetchResult:
    text = response_body.decode("utf-8-sig", "replace")
    try:
        rows = request.parse_prices(text, series)
    except ResponseError as error:
        if request.may_be_empty and isinstance(error, NoPricesError):
            return FetchedPrices(series.id, [], None)
        return _build_failure(request, series, error, response_body)
    recent_start = now.date() - timedelta(days=2)
    fixed_rows = [
        row for row in rows if row[0] < recent_start or series.get_fixing_datetime(row[0]) <= now
    ]
    ranges = request.parse_ranges(text, series)
    fixed_ranges = {day: ranges[day] for day, _ in fixed_rows if day in ranges}
    return FetchedPrices(
        series.id, fixed_rows, request.part if request.is_final else None, fixed_ranges
    )


def _build_failure(
    request: FeedRequest, series: Series, error: FeedError, response_body: bytes | None
) -> FetchFailure:
    message = f"{series.source}: {series.id} ({request.label}): {error}"
    empty_year = error.year if isinstance(error, EmptyYearError) else None
    return FetchFailure(series.id, message, response_body, empty_year)
