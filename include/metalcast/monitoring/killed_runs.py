"""Detecting, reporting and closing runs that never recorded their end."""

import re
import time
from collections.abc import Callable
from datetime import timedelta

from metalcast.domain.vintages import BACKTEST, LIVE
from metalcast.home import Home
from metalcast.monitoring.alerts.conditions import AlertState
from metalcast.monitoring.alerts.notifier import send_alerts
from metalcast.monitoring.alerts.receivers import Receivers
from metalcast.monitoring.run_history import record_alerts
from metalcast.warehouse.connection import Warehouse, get_utc_timestamp
from metalcast.warehouse.run_locks import RECONNECT_GRACE_SECONDS, is_run_locked
from metalcast.warehouse.stores.runs import UnfinishedRun, end_run, read_unfinished_runs

# Returns Airflow's state of the DAG run with this id, or None if it is unknown.
GetDagRunState = Callable[[str], str | None]

# The ids that `metalcast run` and `metalcast backtest` generate. These runs hold a run lock.
_COMMAND_RUN_ID = re.compile(r"(run|backtest)__\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{6}")
# No process spans a DAG run, so none holds a lock. These are the DAGs' `dagrun_timeout` values.
_DAG_RUN_TIMEOUTS = {LIVE: timedelta(hours=8), BACKTEST: timedelta(days=2)}


def report_killed_runs(
    home: Home, current_run_id: str, get_dag_run_state: GetDagRunState
) -> list[str]:
    """Alert on each killed live run, close all killed runs in `bi_runs`, and return warnings."""
    killed_runs = _find_killed_runs(home.warehouse, current_run_id, get_dag_run_state)
    if killed_runs and home.warehouse.is_postgresql:
        # A running command that lost its connection takes its lock again within this time.
        time.sleep(RECONNECT_GRACE_SECONDS)
        killed_runs &= _find_killed_runs(home.warehouse, current_run_id, get_dag_run_state)
    if not killed_runs:
        return []
    state, causes = AlertState(), {}
    for run in sorted(killed_runs):
        causes[run.run_id] = (
            f"Run {run.run_id} never recorded its end: it was killed, or its machine stopped. "
            "If memory ran out, lower operation.workers."
        )
        if run.kind == LIVE:
            bi_state = "the last forecasts that were published. A new run has started."
            state.add_run_failure(run.as_of_date, causes[run.run_id], bi_state)
    delivery_warnings = send_alerts(home.settings, home.warehouse, state)
    # If no receiver got the alert, the runs stay unfinished, so that the next run retries it.
    if not delivery_warnings or len(delivery_warnings) < len(Receivers(home.settings).labels):
        with home.warehouse.begin_write() as connection:
            for run in killed_runs & read_unfinished_runs(connection):
                end_run(connection, run.run_id, causes[run.run_id])
            record_alerts(connection, state)
    return [*causes.values(), *delivery_warnings]


def _find_killed_runs(
    warehouse: Warehouse, current_run_id: str, get_dag_run_state: GetDagRunState
) -> set[UnfinishedRun]:
    def has_stopped(run: UnfinishedRun) -> bool:
        if _COMMAND_RUN_ID.fullmatch(run.run_id):
            return not is_run_locked(warehouse, run.run_id)
        if dag_run_state := get_dag_run_state(run.run_id):
            return dag_run_state in ("failed", "success")
        return get_utc_timestamp() - run.started_at > _DAG_RUN_TIMEOUTS[run.kind]

    with warehouse.begin_read() as connection:
        unfinished_runs = read_unfinished_runs(connection)
    stopped_runs = {
        run for run in unfinished_runs if run.run_id != current_run_id and has_stopped(run)
    }
    if not stopped_runs:
        return stopped_runs
    # A run may have ended normally, and released its lock, since the first read.
    with warehouse.begin_read() as connection:
        return stopped_runs & read_unfinished_runs(connection)
