"""Stage: verify from the warehouse that the run is complete, and refresh spend."""

from collections.abc import Iterator, Mapping
from datetime import timedelta

from sqlalchemy import Connection

from metalcast.domain.faults import SIGNAL_FAULTS, SOURCE_FAULTS, FaultKind
from metalcast.domain.vintages import HEADLINE
from metalcast.monitoring.checks import (
    clear_unused_source_faults,
    get_feed_fault_kind,
    record_held_prices,
)
from metalcast.monitoring.run_result import RunFault, RunResult
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.model_metadata import record_models
from metalcast.pipeline.stages.publish import record_latest_headline
from metalcast.settings import SETTINGS_FILE_NAME
from metalcast.spend.refresh import refresh_spend
from metalcast.warehouse.bi.rows import read_status
from metalcast.warehouse.bi.status import SeriesStatus
from metalcast.warehouse.stores.spend import read_spend_failure
from metalcast.warehouse.stores.state import (
    read_faults,
    read_source_failure,
    retain_faults,
    set_fault,
)

Statuses = Mapping[str, SeriesStatus]


def finish_run(run: RunContext) -> RunResult:
    """Return the faults of this process, and those that the warehouse shows.

    Reading the warehouse also detects a task or worker that was killed before it recorded a fault.
    """
    request, faults = run.request, [*run.faults]
    if run.home.settings.is_outdated():
        message = f"{SETTINGS_FILE_NAME} was changed during this run. Run again."
        return RunResult([*faults, RunFault(FaultKind.RUN, message)])
    vintage_faults = {series_id: _check_vintages(run, series_id) for series_id in run.series_ids}
    with run.home.warehouse.begin_write() as connection:
        record_models(connection, run)
        statuses = read_status(connection, request.as_of + timedelta(days=1))
        for series_id in run.series_ids:
            if run.updates_current_status(connection, series_id):
                _update_input_faults(connection, run, series_id, statuses)
            faults += _collect_series_faults(
                connection, run, statuses[series_id], vintage_faults[series_id]
            )
        if not request.span:
            messages = _describe_rate_problems(connection, run, statuses)
            faults += [RunFault(FaultKind.SPEND_INPUT, message) for message in messages]
    with run.home.warehouse.begin_write() as connection:
        refresh_spend(connection, run.home)
        if failure := read_spend_failure(connection):
            faults.append(RunFault(FaultKind.SPEND, failure, is_tolerated=not request.is_live))
    return RunResult(faults)


def _check_vintages(run: RunContext, series_id: str) -> list[RunFault]:
    """Return the faults that explain the series' pending vintages, and update its stored faults."""
    previous_fault_count = len(run.faults)
    with (
        run.isolate_failures(series_id, FaultKind.FORECAST),
        run.home.warehouse.begin_write() as connection,
    ):
        plan = run.refresh_plan(connection, series_id)
        pending_models = dict.fromkeys(each.key.model for each in plan.list_pending(connection))
        required_models = [m for m in pending_models if m in (HEADLINE, *plan.walk.blended_models)]
        trial_models = [model for model in pending_models if model not in required_models]
        default_message = (
            f"{series_id} still lacks forecasts of {', '.join(required_models)}: a task or worker "
            "was killed or skipped, or prices changed during the run. Run again."
        )
        if run.updates_current_status(connection, series_id):
            retain_faults(connection, series_id, FaultKind.TRIAL, trial_models)
            if not record_latest_headline(connection, plan) and not any(
                fault.kind == FaultKind.FORECAST for fault in read_faults(connection, series_id)
            ):
                set_fault(connection, series_id, FaultKind.FORECAST, default_message)
        stored_faults = read_faults(connection, series_id)
        faults = []
        if required_models:
            faults = [
                RunFault(kind, message, series_id)
                for kind, _, message in stored_faults
                if kind in (FaultKind.FORECAST, FaultKind.MODEL)
            ] or [RunFault(FaultKind.FORECAST, default_message, series_id)]
        stored_messages = {(kind, subject): message for kind, subject, message in stored_faults}
        for model in trial_models:
            message = stored_messages.get(
                (FaultKind.TRIAL, model),
                f"{model}, which is on trial, did not finish for {series_id}.",
            )
            faults.append(RunFault(FaultKind.TRIAL, message, series_id))
        if not plan.expected:
            message = f"{series_id} has no {run.request.edition} edition in that span."
            faults.append(RunFault(FaultKind.INPUT, message, series_id))
        return faults
    # Reached only if `isolate_failures` caught an exception, which it appended to `run.faults`.
    return run.faults[previous_fault_count:]


def _collect_series_faults(
    connection: Connection, run: RunContext, status: SeriesStatus, vintage_faults: list[RunFault]
) -> list[RunFault]:
    """Return the series' feed faults, its `vintage_faults` and its staleness."""
    request, series_id = run.request, status["series_id"]
    faults = [
        RunFault(kind, message, series_id)
        for kind, _, message in read_faults(connection, series_id)
        if request.fetch and kind in SOURCE_FAULTS + SIGNAL_FAULTS
    ]
    # If a failed fetch left no prices at all, the missing vintages need no separate message.
    if status["last_price_date"] or not any(fault.kind == FaultKind.FETCH for fault in faults):
        faults += vintage_faults
    if not request.span and (message := _describe_staleness(status)):
        faults.append(
            RunFault(FaultKind.STALE_PRICES, message, series_id, is_tolerated=not request.fetch)
        )
    return faults


def _update_input_faults(
    connection: Connection, run: RunContext, series_id: str, statuses: Statuses
) -> None:
    """Update the faults of held prices and of signals.

    A signal has at most one fault: its source's failure, or else its staleness. Only a live run
    that fetches sets a new one; any run updates or clears an existing one.
    """
    catalog, series = run.home.catalog, run.home.catalog[series_id]
    clear_unused_source_faults(connection, catalog, series)
    record_held_prices(connection, catalog, series)
    faults = read_faults(connection, series_id)
    faulty_ids = {fault.subject for fault in faults if fault.kind in SIGNAL_FAULTS}
    is_live_fetch = run.request.fetch and run.request.is_live
    for signal_id in catalog.list_ids_with_signals([series_id]):
        if signal_id != series_id and (is_live_fetch or signal_id in faulty_ids):
            failure = read_source_failure(connection, signal_id)
            message = failure or _describe_staleness(statuses.get(signal_id))
            kind = get_feed_fault_kind(series, signal_id)
            set_fault(connection, series_id, kind, message, signal_id)


def _describe_rate_problems(
    connection: Connection, run: RunContext, statuses: Statuses
) -> Iterator[str]:
    """Yield a message for each exchange rate that failed to fetch, has no prices or is stale."""
    for rate_id in run.home.catalog.list_rate_ids(run.series_ids):
        if failure := read_source_failure(connection, rate_id):
            yield failure
        elif not statuses[rate_id]["last_price_date"]:
            yield (
                f"Spend needs the rates {rate_id}. Get them with `metalcast fetch` or "
                f"`metalcast import PATH --series {rate_id}`."
            )
        elif message := _describe_staleness(statuses[rate_id]):
            yield message


def _describe_staleness(status: SeriesStatus | None) -> str | None:
    if not status or not status["is_behind"]:
        return None
    series_id = status["series_id"]
    return (
        f"{series_id} is stale: {status['sessions_behind']} sessions behind, with its newest "
        f"accepted price on {status['last_price_date']}. Check its source and `metalcast prices "
        f"held`, or load newer prices with `metalcast import PATH --series {series_id}`."
    )
