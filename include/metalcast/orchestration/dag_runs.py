"""Derive a request from the context of an Airflow task or callback, and report a failed DAG run."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

from metalcast import clock
from metalcast.errors import MetalcastError
from metalcast.pipeline.lifecycle import close_failed_run
from metalcast.pipeline.request import (
    START_TIMES_KEY,
    RunRequest,
    RunRequestError,
    build_backtest_request,
    build_nightly_request,
    parse_backtest_params,
    parse_nightly_params,
)

_BACKTEST_DAG_ID = "metalcast_backtest"


def build_request(context: Mapping[str, Any]) -> RunRequest:
    """Return the request of the DAG run, which is the same in all of its tasks."""
    # Airflow guarantees only `dag`, `run_id` and `reason` in the context of a DAG's callback.
    if "dag_run" not in context:
        if context["dag"].dag_id == _BACKTEST_DAG_ID:
            return build_backtest_request(context["run_id"], clock.get_yesterday())
        return build_nightly_request(context["run_id"])
    dag_run = context["dag_run"]
    if dag_run.dag_id == _BACKTEST_DAG_ID:
        return parse_backtest_params(dag_run.run_id, context["params"])
    start_times = list(map(datetime.fromisoformat, (dag_run.conf or {}).get(START_TIMES_KEY, [])))
    # After downtime or a first start, a scheduled run's logical date is many hours old.
    requested_time = None if dag_run.run_type == "scheduled" else dag_run.logical_date
    if not start_times and not requested_time and dag_run.start_date:
        start_times = [dag_run.start_date]
    is_backfill = dag_run.run_type == "backfill"
    return parse_nightly_params(
        dag_run.run_id, context["params"], requested_time, is_backfill, start_times
    )


def report_failed_run(context: Mapping[str, Any], error: Exception) -> list[str]:
    """Record `error` and alert, unless the request itself is invalid. Return warnings."""
    try:
        return close_failed_run(build_request(context), error)
    except RunRequestError:
        return []


def report_stopped_run(context: Mapping[str, Any]) -> list[str]:
    """Report a DAG run that ended before its `finish` task did. Return warnings."""
    run_id, reason = context["run_id"], context["reason"]
    if reason.startswith("marked"):
        cause = (
            f"{run_id} was {reason} in Airflow before `finish` completed. To resume it, clear its "
            "failed tasks."
        )
    else:
        cause = (
            f"Airflow gave up on {run_id} ({reason}): its tasks were killed, marked, timed out or "
            "never started. See their logs, and check memory, disk and the workers."
        )
    return report_failed_run(context, MetalcastError(cause))
