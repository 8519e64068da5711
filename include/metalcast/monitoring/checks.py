"""Checks that set and clear a series' faults: its sources, held prices and forecast inputs."""

from collections.abc import Sequence
from datetime import date, timedelta

import numpy as np
from sqlalchemy import Connection

from metalcast import clock
from metalcast.arrays import get_weekdays
from metalcast.domain.calendars import build_calendar
from metalcast.domain.catalog import Catalog, Series
from metalcast.domain.editions import Edition
from metalcast.domain.faults import SIGNAL_FAULTS, FaultKind
from metalcast.forecasting.walk_forward import WalkForward
from metalcast.warehouse.stores.headlines import read_latest_headline
from metalcast.warehouse.stores.prices import read_held_prices
from metalcast.warehouse.stores.state import (
    read_faults,
    read_source_failure,
    read_state,
    retain_faults,
    set_fault,
)

# A calendar is reported as wrong if this many of the most recent prices are on its weekends.
_MIN_WEEKEND_PRICE_COUNT = 6
_RECENT_PRICE_COUNT = 28


def get_feed_fault_kind(series: Series, signal_id: str) -> FaultKind:
    return FaultKind.QUOTE_FEED if signal_id in series.quotes else FaultKind.SIGNAL_FEED


def record_fetch(
    connection: Connection, catalog: Catalog, series_id: str, failure: str | None
) -> None:
    """Record the result of a fetch; a `failure` of None clears the source's faults.

    A failure fails the series only if a price is missing, and otherwise degrades it. It is also a
    feed fault of each series that reads this one as a signal.
    """
    is_bypassed = bool(failure) and _has_current_prices(connection, catalog, series_id)
    _set_source_failure(connection, series_id, failure, is_bypassed)
    for dependent in catalog.list_dependents(series_id):
        kind = get_feed_fault_kind(dependent, series_id)
        set_fault(connection, dependent.id, kind, failure, series_id)


def record_import(connection: Connection, series_id: str) -> None:
    """Downgrade the series' fetch failure, which only a successful fetch clears."""
    failure = read_source_failure(connection, series_id)
    _set_source_failure(connection, series_id, failure, is_bypassed=True)


def _set_source_failure(
    connection: Connection, series_id: str, failure: str | None, is_bypassed: bool = False
) -> None:
    set_fault(connection, series_id, FaultKind.FETCH, None if is_bypassed else failure)
    set_fault(connection, series_id, FaultKind.FETCH_BYPASSED, failure if is_bypassed else None)


def _has_current_prices(connection: Connection, catalog: Catalog, series_id: str) -> bool:
    """Return whether no session is due between the last accepted price and today."""
    if not (last_price_date := read_state(connection, series_id).last_price_date):
        return False
    calendar = build_calendar(catalog.calendars[catalog[series_id].calendar])
    first_date = last_price_date + timedelta(days=1)
    sessions = calendar.list_sessions_between(first_date, clock.get_yesterday())
    certain_sessions = set(sessions[calendar.is_certain(sessions)].tolist())
    return certain_sessions <= catalog.get_disruptions(series_id)


def clear_unused_source_faults(connection: Connection, catalog: Catalog, series: Series) -> None:
    """Clear the faults of signals and sources that the settings no longer name."""
    signal_ids = [signal_id for signal_id in series.signal_ids if catalog[signal_id].enabled]
    for kind in SIGNAL_FAULTS:
        subjects = [name for name in signal_ids if get_feed_fault_kind(series, name) == kind]
        retain_faults(connection, series.id, kind, subjects)
    for series_id in (series.id, *signal_ids):
        if not catalog[series_id].source:
            _set_source_failure(connection, series_id, None)


def record_held_prices(connection: Connection, catalog: Catalog, series: Series) -> None:
    """Record a fault for `series` and for each signal with a held price that a forecast would read.

    Those prices start on the date of the last accepted fixing, or a day later for a quote.
    """
    last_price_date = read_state(connection, series.id).last_price_date or date.min
    held_ids = []
    for input_id in (series.id, *series.signal_ids):
        first_date = last_price_date + timedelta(days=input_id in series.quotes)
        if catalog[input_id].enabled and (
            held_prices := read_held_prices(connection, input_id, first_date)
        ):
            *earlier_prices, (price_date, price, reason) = held_prices
            count_suffix = f", as are {len(earlier_prices)} before it" if earlier_prices else ""
            message = (
                f"The price {price:,.10g} of {input_id} on {price_date} is held{count_suffix}: "
                f"{reason}. See `metalcast prices held`."
            )
            set_fault(connection, series.id, FaultKind.HELD, message, input_id)
            held_ids.append(input_id)
    retain_faults(connection, series.id, FaultKind.HELD, held_ids)


def record_change(
    connection: Connection, series: Series, changed_id: str, changed_date: date
) -> None:
    """Mark the latest headline as outdated if it could read `changed_id` on `changed_date`."""
    if not (headline := read_latest_headline(connection, series.id)):
        return
    # A morning edition reads the quotes of its as-of date, and other prices up to the day before.
    lag_days = 0 if changed_id in series.quotes else headline.edition.days_after
    if changed_date <= headline.as_of_date - timedelta(days=lag_days):
        message = "prices have changed since this forecast was made: `metalcast run` renews it"
        set_fault(connection, series.id, FaultKind.OUTDATED, message)


def record_headline(
    connection: Connection, walk: WalkForward, edition: Edition, missing_models: Sequence[str]
) -> None:
    """Clear the faults that a current headline resolves, and record the inputs that it lacked."""
    series_id, origin = walk.timeline.market.series.id, walk.origins[-1]
    for kind in (FaultKind.OUTDATED, FaultKind.FORECAST):
        set_fault(connection, series_id, kind, None)
    retain_faults(connection, series_id, FaultKind.MODEL, missing_models)
    recorded_models = {
        subject
        for kind, subject, _ in read_faults(connection, series_id)
        if kind == FaultKind.MODEL
    }
    for model in set(missing_models) - recorded_models:
        message = f"{model} did not finish for {series_id}."
        set_fault(connection, series_id, FaultKind.MODEL, message, model)
    missing_names = ", ".join(missing_models)
    untrained_names = ", ".join(
        model for model in walk.blended_models if not walk.has_enough_history(model, origin)
    )
    # The keys are stored as the faults' subjects. An empty message clears the fault.
    input_messages = {
        "fallback": missing_names
        and f"The headline comes from the models other than {missing_names}.",
        "history": untrained_names and f"Too few prices for {untrained_names}.",
        "late move": _describe_missing_late_move(walk, edition),
        "calendar": _describe_weekend_prices(walk),
    }
    for subject, message in input_messages.items():
        set_fault(connection, series_id, FaultKind.INPUT, message, subject)


def _describe_missing_late_move(walk: WalkForward, edition: Edition) -> str:
    timeline, series, origin = walk.timeline, walk.timeline.market.series, walk.origins[-1]
    late_moves = timeline.get_late_moves(edition)
    if not series.close or not np.isnan(late_moves.moves[origin]):
        return ""
    inputs = {series.close: late_moves.as_of_values, series.against_id: timeline.against}
    missing_ids = [input_id for input_id, values in inputs.items() if not values.is_known[origin]]
    return (
        f"No late move, as {' and '.join(missing_ids)} had no accepted price for "
        f"{walk.days[origin]}; the range is wider."
    )


def _describe_weekend_prices(walk: WalkForward) -> str:
    recent_dates = walk.timeline.dates[-_RECENT_PRICE_COUNT:]
    weekend_dates = recent_dates[~walk.timeline.calendar.is_trading_weekday(recent_dates)]
    if len(weekend_dates) < _MIN_WEEKEND_PRICE_COUNT or len(set(get_weekdays(weekend_dates))) < 2:
        return ""
    return 'It has prices at weekends, which its calendar leaves out: set calendar = "daily".'
