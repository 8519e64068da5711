"""Storing a series' validation results, and updating the tables derived from them."""

from collections import Counter
from collections.abc import Sequence
from datetime import date
from functools import partial

import numpy as np
from sqlalchemy import Connection

from metalcast.arrays import to_dates
from metalcast.domain.catalog import Catalog, Series
from metalcast.domain.observations import ValidationResult
from metalcast.domain.vintages import Rows
from metalcast.evaluation.scoring import write_scores
from metalcast.forecasting.averages import build_monthly_rows, build_period_rows, get_month_span
from metalcast.forecasting.fixings import build_fixings
from metalcast.forecasting.sessions import find_skipped_sessions
from metalcast.forecasting.signals import build_market
from metalcast.forecasting.walk_forward import MIN_PRICE_COUNT
from metalcast.home import Home
from metalcast.monitoring.checks import record_change, record_held_prices
from metalcast.quality.input_suite import EXPECTATION_NAMES, summarize_input_suite
from metalcast.warehouse.bulk_write import replace_rows
from metalcast.warehouse.schema import tables
from metalcast.warehouse.stores.forecasts import sync_withdrawn_flags
from metalcast.warehouse.stores.prices import (
    read_latest_price_date,
    read_monthly_actuals,
    read_prices,
    read_prices_by_reason,
    write_validation_results,
)
from metalcast.warehouse.stores.state import read_state, update_state
from metalcast.warehouse.stores.validations import write_expectation_results

# A price affects the gaps up to this many prices before it: their estimates, and their closure.
_GAP_CONTEXT_PRICE_COUNT = 6


def store_validation_results(
    connection: Connection,
    home: Home,
    series: Series,
    results: Sequence[ValidationResult],
    first_date: date,
) -> date | None:
    """Store `results` from `first_date` on. Return the earliest change that a forecast reads."""
    state = read_state(connection, series.id)
    changed_dates = write_validation_results(connection, series.id, results, first_date)
    changed_from = min(changed_dates, default=None)
    if state.unaudited_from or first_date == date.min:
        new_from = state.unaudited_from or date.min
        _write_input_suite_results(connection, home.catalog, series.id, results, new_from)
    latest_date = read_latest_price_date(connection, series.id)
    update_state(connection, series.id, last_price_date=latest_date, unaudited_from=None)
    _write_past_averages(connection, home, series, first_date)
    skipped_rows = _build_skipped_session_rows(home, series, results)
    replace_rows(connection, tables.skipped_sessions, skipped_rows, series_id=series.id)
    for dependent in (series, *home.catalog.list_dependents(series.id)):
        if dependent.role != "forecast":
            continue
        record_held_prices(connection, home.catalog, dependent)
        if changed_from:
            is_reference = dependent is not series and series.id in (
                dependent.against,
                dependent.close,
            )
            # A series is validated before its 3-month price and close, which its gaps depend on.
            has_new_actuals = is_reference and _write_past_averages(
                connection, home, dependent, changed_from
            )
            changed_origins = sync_withdrawn_flags(connection, dependent.id, changed_from)
            record_change(connection, dependent, series.id, changed_from)
            # A new price, unlike a revision, is scored by the run that forecasts from it.
            is_revision = dependent is series and changed_from <= (
                state.last_price_date or date.min
            )
            if changed_origins or has_new_actuals or is_revision:
                write_scores(connection, dependent.id)
    return changed_from


def _write_input_suite_results(
    connection: Connection,
    catalog: Catalog,
    series_id: str,
    results: Sequence[ValidationResult],
    new_from: date,
) -> None:
    """Summarize the prices from `new_from` on, and the earlier ones that still fail."""
    failures = read_prices_by_reason(connection, series_id, EXPECTATION_NAMES)
    row_count = sum(result.observation.day >= new_from for result in results)
    row_count += sum(day < new_from for day, *_ in failures)
    summary = summarize_input_suite(
        catalog, series_id, row_count, Counter(code for *_, code in failures)
    )
    write_expectation_results(connection, series_id, summary)


def _write_past_averages(
    connection: Connection, home: Home, series: Series, first_date: date
) -> bool:
    """Rewrite the averages that `first_date` affects. Return whether an `actual` changed."""
    month_rows: Rows = []
    period_rows: Rows = []
    start, previous_actuals = date.min, read_monthly_actuals(connection, series.id)
    if series.role == "forecast":
        market = build_market(home.catalog, series.id, partial(read_prices, connection))
        dates, calendar = market.prices.dates, market.calendar
        if len(dates):
            # From the start of a year, so that its quarterly and annual averages are complete.
            index = dates.searchsorted(np.datetime64(first_date)) - _GAP_CONTEXT_PRICE_COUNT
            start = date(dates[index].item().year, 1, 1) if index > 0 else date.min
            price_count = len(dates) - dates.searchsorted(np.datetime64(start))
            fixings = build_fixings(market, max_prices=int(price_count) + MIN_PRICE_COUNT)
            months = np.unique(fixings.dates[fixings.dates >= np.datetime64(start)].astype("M8[M]"))
            is_complete = [
                fixings.contains_sessions(calendar.list_sessions_between(*get_month_span(month)))
                for month in months
            ]
            month_rows = build_monthly_rows(series, fixings, None, months[is_complete])
            period_rows = build_period_rows(series, fixings, None, months[is_complete])
    for table, rows in ((tables.past_months, month_rows), (tables.past_periods, period_rows)):
        replace_rows(connection, table, rows, table.c.month >= start, series_id=series.id)
    actuals = read_monthly_actuals(connection, series.id)
    return not all(map(np.array_equal, actuals, previous_actuals, strict=True))


def _build_skipped_session_rows(
    home: Home, series: Series, results: Sequence[ValidationResult]
) -> Rows:
    """Return the sessions since the latest origin for which the source has only later prices."""
    origins = (r.observation.day for r in reversed(results) if r.known_from == r.observation.day)
    latest_origin = next(origins, date.max)
    dates = to_dates(
        sorted({r.observation.day for r in results if r.observation.day >= latest_origin})
    )
    if not len(dates):
        return []
    skipped = find_skipped_sessions(
        home.get_calendar(series.id), dates, home.catalog.get_disruptions(series.id)
    )
    return [{"session_date": day} for day in skipped.tolist()]
