"""Evaluating which alert conditions are active after a run, and which have ended."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import NamedTuple

from sqlalchemy import Connection

from metalcast.domain.catalog import Catalog, Series
from metalcast.domain.faults import (
    FAULT_CATALOG,
    SOURCE_FAULTS,
    AlertTopic,
    FaultKind,
    SeriesState,
)
from metalcast.domain.periods import get_previous_month_start
from metalcast.domain.review_commands import build_review_commands
from metalcast.home import Home
from metalcast.warehouse.bi.rows import read_status, read_view
from metalcast.warehouse.bi.status import SeriesStatus
from metalcast.warehouse.stores.alerts import AlertKey
from metalcast.warehouse.stores.price_receipts import read_first_receipt_date, read_revised_dates
from metalcast.warehouse.stores.spend import read_spend_failure
from metalcast.warehouse.stores.state import read_faults, read_source_failure

# The stored `series_id` of alerts about the whole run, and about spend. No series id has capitals.
PIPELINE_ID = "The pipeline"
SPEND_ID = "Spend"


class ActiveAlert(NamedTuple):
    cause: str
    remediation: str


@dataclass
class AlertState:
    """The result of evaluating the alert conditions."""

    active_alerts: dict[AlertKey, ActiveAlert] = field(default_factory=dict)
    # By series id: the topics in which a condition has ended unless it is active or muted.
    evaluated_topics: dict[str, Collection[AlertTopic]] = field(default_factory=dict)
    # By series id: the text that follows "BI shows:".
    bi_states: dict[str, str] = field(default_factory=dict)
    # Conditions that still hold, but raise no alert.
    muted_keys: set[AlertKey] = field(default_factory=set)

    def add_alert(self, key: AlertKey, kind: FaultKind, cause: str, import_id: str = "") -> None:
        """Add an alert with the remediation of `kind`, whose import command names `import_id`."""
        self.active_alerts[key] = ActiveAlert(cause, kind.spec.format_remediation(import_id))

    def add_run_failure(self, as_of: date, cause: str, bi_state: str) -> None:
        """Add a run-level alert. Its key includes `as_of`, so each failing date alerts once."""
        key = AlertKey(PIPELINE_ID, AlertTopic.RUN_FAILED, f", as of {as_of}")
        self.add_alert(key, FaultKind.RUN, cause)
        self.evaluated_topics.pop(PIPELINE_ID, None)
        self.bi_states[PIPELINE_ID] = bi_state

    def has_ended(self, key: AlertKey) -> bool:
        is_active = key in self.active_alerts or key in self.muted_keys
        return not is_active and key.topic in self.evaluated_topics.get(key.series_id, ())

    def has_topic(self, *topics: AlertTopic | None) -> bool:
        return any(key.topic in topics for key in self.active_alerts)


def evaluate_alert_conditions(
    home: Home, series_ids: list[str], model_names: Collection[str], as_of: date
) -> AlertState:
    """Evaluate the conditions of `series_ids`, their signals and rates, spend and the pipeline.

    `model_names` are the enabled models; a fault of any other model raises no alert.
    """
    state, catalog = AlertState(), home.catalog
    with home.warehouse.begin_read() as connection:
        statuses = read_status(connection, as_of + timedelta(days=1))
        for series_id in catalog.list_ids_to_fetch(series_ids):
            status = statuses[series_id]
            state.bi_states[series_id] = describe_bi_state(status)
            _add_held_price_alerts(state, connection, catalog[series_id], as_of)
            if series_id in catalog.list_rate_ids(series_ids):
                _add_outage_alerts(state, connection, status)
                state.evaluated_topics[series_id] = (AlertTopic.PRICE_HELD, AlertTopic.OUTAGE)
            elif series_id not in series_ids:
                state.evaluated_topics[series_id] = (AlertTopic.PRICE_HELD,)
            else:
                _add_outage_alerts(state, connection, status)
                _add_degradation_alerts(state, connection, catalog, model_names, status)
                # No condition of a forecast series ends until its forecast is published.
                if status["last_origin_date"] and not is_down(status):
                    state.evaluated_topics[series_id] = tuple(AlertTopic)
        _add_spend_alert(state, read_spend_failure(connection))
        has_run_fault = any(
            fault.kind == FaultKind.RUN
            for series_id in catalog.list_forecast_ids()
            for fault in read_faults(connection, series_id)
        )
    published_count = len(state.evaluated_topics.keys() & series_ids)
    if published_count and not has_run_fault:
        state.evaluated_topics[PIPELINE_ID] = (AlertTopic.RUN_FAILED,)
        state.bi_states[PIPELINE_ID] = (
            f"current forecasts of {published_count} of {len(series_ids)} series."
        )
    return state


def is_down(status: SeriesStatus) -> bool:
    return status["state"] in (SeriesState.FAILED, SeriesState.STALE)


def describe_bi_state(status: SeriesStatus) -> str:
    if status["last_origin_date"]:
        return f"the forecast from {status['last_origin_date']}, with state {status['state']}."
    if status["last_price_date"]:
        return f"accepted prices to {status['last_price_date']}."
    return "no prices and no forecast."


def _add_spend_alert(state: AlertState, failure: str | None) -> None:
    state.evaluated_topics[SPEND_ID] = (AlertTopic.SPEND_FAILED,)
    state.bi_states[SPEND_ID] = "spend under the present settings."
    if failure:
        state.add_alert(AlertKey(SPEND_ID, AlertTopic.SPEND_FAILED), FaultKind.SPEND, failure)
        state.bi_states[SPEND_ID] = "current forecasts, and any earlier spend with state failed."


def _add_outage_alerts(state: AlertState, connection: Connection, status: SeriesStatus) -> None:
    """Keep one condition open until the source recovers, even while imports replace it."""
    series_id = status["series_id"]
    key = AlertKey(series_id, AlertTopic.OUTAGE)
    kinds = {fault.kind for fault in read_faults(connection, series_id)}
    if is_down(status):
        # The most severe fault gives the remediation. Staleness is derived, and so is not stored.
        kind = next(kind for kind in FAULT_CATALOG if kind in {*kinds, FaultKind.STALE_PRICES})
        state.add_alert(key, kind, status["detail"], series_id)
    elif failure := read_source_failure(connection, series_id):
        state.add_alert(key, FaultKind.FETCH_BYPASSED, failure, series_id)
    # A separate condition, so that a bypassed source's open alert does not mask this failure.
    if {FaultKind.FETCH_BYPASSED, FaultKind.FORECAST} <= kinds:
        key = key._replace(suffix=", because of its forecast")
        state.add_alert(key, FaultKind.FORECAST, status["detail"])


def _add_degradation_alerts(
    state: AlertState,
    connection: Connection,
    catalog: Catalog,
    model_names: Collection[str],
    status: SeriesStatus,
) -> None:
    """Add the alerts of drift, and of each failing signal, quote and model."""
    series = catalog[status["series_id"]]
    faults = read_faults(connection, series.id)
    subjects = {*model_names, *catalog.series}
    if any(fault.kind in SOURCE_FAULTS for fault in faults):
        # The outage's alert covers the signals that come from the same source.
        subjects -= {other.id for other in catalog.series.values() if other.source == series.source}
    for kind, subject, message in faults:
        topic = kind.spec.alert_topic
        if topic is AlertTopic.DRIFT:
            state.add_alert(AlertKey(series.id, topic), kind, message)
        elif (
            (topic is AlertTopic.DEGRADED or topic is AlertTopic.QUOTES_MISSING)
            and subject in subjects
            and not is_down(status)
        ):
            # One condition per subject, so that an open alert does not mask a later failure.
            key = AlertKey(series.id, topic, f", because of {subject}")
            state.add_alert(key, kind, message, subject)


def _add_held_price_alerts(
    state: AlertState, connection: Connection, series: Series, as_of: date
) -> None:
    """Add an alert per date with a held price. Backfilled dates are muted instead."""
    rows = read_view(connection, "bi_quarantine", series_id=series.id, needs_review=True)
    if not rows:
        return
    held_dates = {row["price_date"] for row in rows}
    backfilled_dates = _find_backfilled_dates(connection, series.id, held_dates, as_of)
    for row in rows:
        price_date, price = row["price_date"], row["price"]
        key = AlertKey(series.id, AlertTopic.PRICE_HELD, f" on {price_date}")
        if price_date in backfilled_dates:
            state.muted_keys.add(key)
            continue
        commands = (f"`{command}`" for command in build_review_commands(series, price_date, price))
        state.active_alerts[key] = ActiveAlert(
            f"{price:,.10g} is {row['reason']}.",
            f"{FaultKind.HELD.spec.format_remediation()} Commands: {', '.join(commands)}. "
            "`metalcast prices held` lists every held price.",
        )


def _find_backfilled_dates(
    connection: Connection, series_id: str, dates: set[date], as_of: date
) -> set[date]:
    """Return those of `dates` before the month that preceded the series' first delivery.

    A date whose price has been revised is left out, as the revision is a new event.
    """
    cutoff = get_previous_month_start(min(read_first_receipt_date(connection, series_id), as_of))
    old_dates = {price_date for price_date in dates if price_date < cutoff}
    return old_dates - read_revised_dates(connection, series_id, old_dates)
