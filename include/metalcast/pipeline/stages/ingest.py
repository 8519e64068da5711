"""Ingest stage: store one source's prices in the warehouse. Validation is a later stage."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
from sqlalchemy import Connection

from metalcast import clock
from metalcast.arrays import to_dates
from metalcast.domain.catalog import Series
from metalcast.domain.observations import DatedPrice, DeliveryKind
from metalcast.domain.prices import Prices
from metalcast.domain.sources import FILE
from metalcast.error_log import log_traceback
from metalcast.errors import MetalcastError
from metalcast.home import Home
from metalcast.monitoring.checks import record_fetch
from metalcast.pipeline.backfill import find_complete_years, get_feed_key
from metalcast.progress import ProgressTracker, skip_tracking
from metalcast.quality.batch_checks import describe_rewrite, describe_shift
from metalcast.quality.price_ranges import measure_range_excess
from metalcast.sources.feeds.request import FetchedPrices, FetchFailure, FetchResult
from metalcast.warehouse.connection import WarehouseError
from metalcast.warehouse.stores.deliveries import (
    DeliverySource,
    read_fetched_dates,
    read_last_fetched,
    read_observations_since,
    record_period_request,
    store_delivery,
    store_price_ranges,
)
from metalcast.warehouse.stores.prices import read_held_prices

log = logging.getLogger(__name__)

RESPONSES_DIRECTORY = "replies"


def ingest_source(
    home: Home,
    source: str,
    series_ids: list[str],
    track: ProgressTracker = skip_tracking,
    revise: bool = False,
) -> dict[str, str]:
    """Fetch those of `series_ids` and their signals that use `source`. Return errors by series id.

    With `revise`, the source may contradict the stored prices.
    """
    fetch_ids = home.catalog.list_ids_to_fetch(series_ids)
    series_list = [home.catalog[name] for name in fetch_ids if home.catalog[name].source == source]
    if not series_list:
        return {}
    home.check_not_simulated()
    results = (
        _read_file_sources(home, series_list, revise)
        if source == FILE
        else _fetch_from_feed(home, series_list, revise)
    )
    delivery_source = DeliverySource(DeliveryKind.FETCH, source, is_vouched=revise)
    failures: dict[str, list[FetchFailure]] = defaultdict(list)
    new_counts: dict[str, int] = defaultdict(int)
    batches: dict[str, int | None] = {}
    for result in track(
        _convert_exceptions(home, results, series_list), f"Fetching {source}", None
    ):
        series_id = result.series_id
        if isinstance(result, FetchFailure):
            failures[series_id].append(result)
            continue
        with home.warehouse.begin_write() as connection:
            count, batches[series_id] = store_delivery(
                connection, series_id, result.rows, delivery_source, batches.get(series_id)
            )
            store_price_ranges(connection, series_id, source, result.ranges)
            new_counts[series_id] += count
            if result.complete_year:
                record_period_request(
                    connection,
                    series_id,
                    get_feed_key(home.catalog[series_id]),
                    result.complete_year,
                )

    messages = {
        series_id: _report_failures(home, series_failures)
        for series_id, series_failures in failures.items()
    }
    with home.warehouse.begin_write() as connection:
        for series in series_list:
            log.info(
                "%s: %d new or revised prices from %s", series.id, new_counts[series.id], source
            )
            record_fetch(connection, home.catalog, series.id, messages.get(series.id))
    return messages


def _fetch_from_feed(home: Home, series_list: list[Series], revise: bool) -> Iterator[FetchResult]:
    from metalcast.sources.feeds.fetch import fetch_feed

    source, settings = str(series_list[0].source), home.settings
    with home.warehouse.begin_read() as connection:
        fetched_dates = {
            series.id: to_dates([]) if revise else read_fetched_dates(connection, series.id, source)
            for series in series_list
        }
        complete_years = {
            series.id: set()
            if revise
            else find_complete_years(connection, home, series, fetched_dates[series.id])
            for series in series_list
        }
        stored_dates = {
            series_id: set(dates.tolist()) - _find_contradicted_dates(connection, series_id)
            for series_id, dates in fetched_dates.items()
        }
    for result in fetch_feed(
        source,
        series_list,
        complete_years,
        settings.feed_urls[source],
        settings.fetch,
        clock.get_now(),
        stored_dates=stored_dates,
        calendars={series_id: home.get_calendar(series_id) for series_id in fetched_dates},
    ):
        yield (
            _check_response(home, source, result, revise)
            if isinstance(result, FetchedPrices) and result.rows
            else result
        )


def _find_contradicted_dates(connection: Connection, series_id: str) -> set[date]:
    """Return recent dates whose newest price conflicts with its range: the feed may correct it."""
    from metalcast.sources.feeds.sina_quotes import GAP_LOOKBACK_DAYS

    recent = read_observations_since(
        connection, series_id, clock.get_now().date() - timedelta(GAP_LOOKBACK_DAYS)
    )
    newest = {observation.day: observation for observation in recent}
    return {day for day, observation in newest.items() if measure_range_excess(observation) > 0}


def _check_response(home: Home, source: str, response: FetchedPrices, revise: bool) -> FetchResult:
    """Return `response` from its first new row, or a `FetchFailure` if it rewrites history."""
    series_id, (first, _), (last, _) = response.series_id, response.rows[0], response.rows[-1]
    with home.warehouse.begin_read() as connection:
        previous = {} if revise else read_last_fetched(connection, series_id, source, first, last)
        held = {(day, price) for day, price, _ in read_held_prices(connection, series_id, first)}
    # Replacing a held price is a correction, not a rewrite of history.
    unheld_prices = {
        day: min(prices) for day, prices in previous.items() if (day, min(prices)) not in held
    }
    dates = to_dates(unheld_prices)
    if rejection := _describe_rejection(
        home, response, Prices(dates, np.array([*unheld_prices.values()]), dates)
    ):
        return FetchFailure(series_id, f"{source}: {series_id}: {rejection}", None)
    return replace(response, rows=_drop_known_prefix(response.rows, previous))


def _drop_known_prefix(
    rows: list[DatedPrice], previous: Mapping[date, set[float]]
) -> list[DatedPrice]:
    """Return `rows` from the first new one. Responses repeat years that need not be written."""
    first = next((day for day, price in rows if previous.get(day) != {price}), date.max)
    return [row for row in rows if row[0] >= first]


def _describe_rejection(home: Home, response: FetchedPrices, previous: Prices) -> str | None:
    """Return a message if the dates are shifted or history is rewritten. Then no row is stored."""
    series_id = response.series_id
    if shift := describe_shift(response.rows, home.get_calendar(series_id)):
        return (
            f"the response was rejected, as {shift}. "
            f"`metalcast import FILE --series {series_id}` loads prices from a file."
        )
    if rewrite := describe_rewrite(response.rows, previous, is_feed=True):
        return (
            f"the response was rejected, as {rewrite}. Check the series' `symbol`. If the feed has "
            f"really corrected itself, run `metalcast fetch --series {series_id} --revise`."
        )
    return None


def _read_file_sources(
    home: Home, series_list: list[Series], revise: bool
) -> Iterator[FetchResult]:
    from metalcast.pipeline.price_files import read_file_source

    for series in series_list:
        try:
            yield FetchedPrices(series.id, read_file_source(home, series, revise), None)
        except WarehouseError:
            raise
        except MetalcastError as error:
            yield FetchFailure(series.id, f"file: {series.id}: {error}", None)


def _convert_exceptions(
    home: Home, results: Iterator[FetchResult], series_list: list[Series]
) -> Iterator[FetchResult]:
    """Convert an unexpected exception to failures, so that other sources are still published."""
    try:
        yield from results
    except WarehouseError:
        raise
    except Exception as error:
        cause = f"failed with {type(error).__name__}. {log_traceback(home.settings.home, error)}"
        for series in series_list:
            yield FetchFailure(series.id, f"{series.source}: {series.id}: {cause}", None)


def _report_failures(home: Home, failures: list[FetchFailure]) -> str:
    """Return one message for a series' `failures`, and save the first one's response body."""
    first = failures[0]
    message = first.message
    if len(failures) > 1:
        message += f" {len(failures) - 1} more of its requests failed too."
    if first.response_body is not None:
        path = (
            home.settings.home / RESPONSES_DIRECTORY / f"{first.series_id}-{clock.get_now():%F}.txt"
        )
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(first.response_body)
        message += f" The response is saved in {RESPONSES_DIRECTORY}/{path.name}."
    return message
