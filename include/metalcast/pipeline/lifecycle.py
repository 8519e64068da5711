"""Opening and closing a run: its row in `bi_runs`, run-level faults, alerts and retention."""

from collections.abc import Mapping
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path

from metalcast.domain.faults import AlertTopic, FaultKind
from metalcast.domain.vintages import BACKTEST, LIVE
from metalcast.error_log import log_traceback
from metalcast.errors import MetalcastError
from metalcast.home import UnconfiguredHomeError, open_home
from metalcast.models.registry import load_enabled_models
from metalcast.monitoring.alerts.conditions import AlertState, evaluate_alert_conditions, is_down
from metalcast.monitoring.alerts.fallback_settings import load_alert_settings, save_alert_urls
from metalcast.monitoring.alerts.notifier import call_heartbeat, send_alerts
from metalcast.monitoring.alerts.receivers import Receivers
from metalcast.monitoring.alerts.timeouts import call_with_timeout
from metalcast.monitoring.killed_runs import GetDagRunState, report_killed_runs
from metalcast.monitoring.run_history import record_alerts, record_end, record_start
from metalcast.monitoring.run_result import RunFault, RunResult
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.request import RunRequest, RunRequestError
from metalcast.pipeline.retention import apply_retention
from metalcast.settings import load_settings
from metalcast.warehouse.bi.rows import read_status, read_view
from metalcast.warehouse.connection import Warehouse, WarehouseError
from metalcast.warehouse.migration import open_warehouse
from metalcast.warehouse.run_locks import hold_run_lock
from metalcast.warehouse.stores.runs import RunDescription, has_run
from metalcast.warehouse.stores.state import set_fault


def open_run(request: RunRequest, lock_scope: ExitStack | None = None) -> RunContext:
    """Open the home and record the start of the run.

    A command passes `lock_scope`, which holds the run lock that shows it is still running.
    Raises `RunRequestError`, which sends no alert, if `request` names an invalid series or model.
    """
    home = open_home(load_settings())
    # Invalid model settings raise here, so any error of `RunContext` is caused by `request`.
    load_enabled_models(home.settings)
    try:
        run = RunContext(home, request)
    except WarehouseError:
        raise
    except MetalcastError as error:
        raise RunRequestError(str(error)) from None
    if lock_scope:
        lock_scope.enter_context(hold_run_lock(home.warehouse, request.run_id))
    record_start(home.warehouse, _describe_run(request))
    return run


def run_start_checks(
    run: RunContext, get_dag_run_state: GetDagRunState = lambda _: None
) -> list[str]:
    """Validate the alert receivers and report killed runs, once per live run. Return warnings."""
    if not run.request.is_live:
        return []
    receiver_errors = Receivers(run.home.settings).errors
    return receiver_errors + report_killed_runs(run.home, run.request.run_id, get_dag_run_state)


def close_run(run: RunContext, result: RunResult, unfetched: Mapping[str, str] = {}) -> None:
    """Record the end of a completed run; if it is live, also notify and apply retention.

    `unfetched` maps each source that was never requested to the cause. Further faults are
    appended to `result`.
    """
    home, request = run.home, run.request
    result.faults += [RunFault(FaultKind.RUN, cause) for cause in unfetched.values()]
    # With no valid receiver, only the exit code and the missing heartbeat can report this.
    if request.is_live and (receivers := Receivers(home.settings)).errors and not receivers.labels:
        message = (
            "No alert can be sent: operation.alert_urls or METALCAST_ALERT_URLS has no valid "
            "Apprise URL. Correct it. The forecasts are not affected."
        )
        result.faults.append(RunFault(FaultKind.RUN, message))
    with home.warehouse.begin_write() as connection:
        for series_id in request.named_series or home.catalog.list_forecast_ids():
            if cause := unfetched.get(home.catalog[series_id].source or ""):
                result.faults.append(RunFault(FaultKind.RUN, cause, series_id))
            if request.is_live:
                set_fault(connection, series_id, FaultKind.RUN, cause)
        record_end(connection, _describe_run(request), result.failures, len(result.failed_series))
    if request.is_live:
        warnings = _send_notifications(run, result, unfetched)
        result.faults += [RunFault(FaultKind.NOTIFICATION, warning) for warning in warnings]
        apply_retention(run)


def close_failed_run(request: RunRequest, error: BaseException) -> list[str]:
    """Alert on a run that `error` aborted, record the failure, and return warnings.

    This works with invalid settings and an unreachable warehouse: the alert is sent before any
    write, and each warehouse call has a timeout.
    """
    if isinstance(error, RunRequestError):
        return []
    settings, state, warehouse = load_alert_settings(), AlertState(), None
    cause = _describe_error(request.run_id, error, settings.home)
    bi_state = "nothing new, not even this failure: the warehouse was not written."
    # A home without the settings file must not mark the series of a shared warehouse as failed.
    if not isinstance(error, UnconfiguredHomeError):
        with suppress(Exception):
            warehouse = call_with_timeout(lambda: open_warehouse(settings))
            bi_state = "the previous forecasts, with state failed if the warehouse is writable."
    state.add_run_failure(request.as_of, cause, bi_state)
    warnings = send_alerts(settings, warehouse, state) if request.is_live else []
    if warehouse:
        try:
            call_with_timeout(lambda: _record_failure(warehouse, request, cause, state))
        except Exception:
            warnings.append("The warehouse is locked or failing, so BI may not show this failure.")
    return warnings


def close_interrupted_run(request: RunRequest) -> None:
    """End a run in `bi_runs` after Ctrl-C at a terminal, with no alert and no series' fault."""

    def record_interruption() -> None:
        with open_warehouse(load_alert_settings()).begin_write() as connection:
            if has_run(connection, request.run_id):
                record_end(connection, _describe_run(request), ["Interrupted with Ctrl-C."])

    # If this fails, the next run closes it as killed.
    with suppress(Exception):
        call_with_timeout(record_interruption)


def _send_notifications(
    run: RunContext, result: RunResult, unfetched: Mapping[str, str]
) -> list[str]:
    """Record and send the alerts, call the heartbeat if all is well, and return warnings."""
    home, as_of = run.home, run.request.as_of
    state = evaluate_alert_conditions(home, run.series_ids, run.models, as_of)
    # Raise a run-level alert if the run failed and no series-level or spend alert covers it.
    uncovered_faults = [
        fault
        for fault in result.faults
        if not state.has_topic(AlertTopic.OUTAGE, AlertTopic.DEGRADED, fault.kind.spec.alert_topic)
    ]
    if causes := list(unfetched.values()) or RunResult(uncovered_faults).failures:
        state.add_run_failure(as_of, " ".join(causes), "the newest forecasts that could be made.")
    with home.warehouse.begin_write() as connection:
        record_alerts(connection, state)
    save_alert_urls(home.settings)
    warnings = send_alerts(home.settings, home.warehouse, state)
    heartbeat_url = home.settings.operation.heartbeat_url.get_secret_value()
    if heartbeat_url and not result.failures and not _is_any_series_down(run):
        warnings += call_heartbeat(heartbeat_url)
    return warnings


def _is_any_series_down(run: RunContext) -> bool:
    """Check every forecast series, including those that `run` did not select."""
    with run.home.warehouse.begin_read() as connection:
        statuses = read_status(connection, run.request.as_of + timedelta(days=1))
    return any(is_down(statuses[series_id]) for series_id in run.home.catalog.list_forecast_ids())


def _describe_run(request: RunRequest) -> RunDescription:
    kind = LIVE if request.is_live else BACKTEST
    return RunDescription(request.run_id, kind, request.as_of, request.edition.value)


def _describe_error(run_id: str, error: BaseException, home: Path) -> str:
    if isinstance(error, MetalcastError | OSError):
        return str(error)
    # The message of an unexpected exception is omitted, because it can contain secrets.
    return f"Run {run_id} failed with {type(error).__name__}. {log_traceback(home, error)}"


def _record_failure(
    warehouse: Warehouse, request: RunRequest, cause: str, state: AlertState
) -> None:
    """End the run as failed; if it is live, also record its alert and fail its series."""
    with warehouse.begin_write() as connection:
        record_end(connection, _describe_run(request), [cause])
        if not request.is_live:
            return
        record_alerts(connection, state)
        message = f"The run as of {request.as_of} failed. {cause}"
        for row in read_view(connection, "bi_status"):
            if not request.named_series or row["series_id"] in request.named_series:
                set_fault(connection, row["series_id"], FaultKind.RUN, message)
