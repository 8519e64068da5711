"""The request that is derived from a DAG run, given as Airflow's own model of that run."""

import os
from concurrent.futures import ProcessPoolExecutor
from datetime import date, datetime
from multiprocessing import get_context

import pytest
import time_machine

from metalcast.orchestration.dag_runs import build_request

pytestmark = pytest.mark.integration

# London is on UTC in January.
SCHEDULED_TIME = "2024-01-09T09:30Z"


@pytest.fixture(scope="module")
def derive_request(tmp_path_factory):
    """In a child process, because importing Airflow reconfigures logging."""
    airflow_home = str(tmp_path_factory.mktemp("airflow"))
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        yield lambda *arguments: pool.submit(
            build_request_in_child, airflow_home, *arguments
        ).result()


def build_request_in_child(
    airflow_home, task_time, start_times, run_type="scheduled", logical_date=SCHEDULED_TIME
):
    os.environ["AIRFLOW_HOME"] = airflow_home
    from airflow.sdk.api.datamodels._generated import DagRun

    dag_run = DagRun(
        dag_id="metalcast_nightly",
        run_id="run",
        run_type=run_type,
        state="running",
        logical_date=logical_date,
        run_after=SCHEDULED_TIME,
        start_date=start_times[-1],
        conf={"metalcast_start_times": start_times},
        consumed_asset_events=[],
        **dict.fromkeys(["data_interval_start", "data_interval_end", "end_date", "partition_key"]),
    )
    with time_machine.travel(datetime.fromisoformat(task_time)):
        request = build_request({"dag_run": dag_run, "params": {}})
    return request.as_of, request.edition, request.is_live


@pytest.mark.parametrize(
    ("start_time", "as_of", "edition"),
    [
        ("2024-01-09T09:30Z", date(2024, 1, 8), "morning"),
        ("2024-01-10T00:00Z", date(2024, 1, 9), "evening"),
        ("2024-01-10T05:10Z", date(2024, 1, 9), "early"),
        ("2024-01-15T12:00Z", date(2024, 1, 14), "morning"),
    ],
)
def test_late_scheduled_run_is_live_as_of_its_start(derive_request, start_time, as_of, edition):
    assert derive_request(start_time, [start_time]) == (as_of, edition, True)


@pytest.mark.parametrize(
    ("run_type", "logical_date"),
    [("scheduled", SCHEDULED_TIME), ("manual", None), ("manual", "2024-01-09T23:58Z")],
)
def test_tasks_before_and_after_midnight_derive_the_same_request(
    derive_request, run_type, logical_date
):
    for task_time in ("2024-01-09T23:59Z", "2024-01-10T00:01Z", "2024-01-10T05:01Z"):
        request = derive_request(task_time, ["2024-01-09T23:58Z"], run_type, logical_date)
        assert request == (date(2024, 1, 8), "morning", True)


@pytest.mark.parametrize(
    ("clear_time", "is_live"), [("2024-01-10T10:00Z", True), ("2024-01-12T10:00Z", False)]
)
def test_cleared_run_keeps_its_date_and_edition(derive_request, clear_time, is_live):
    request = derive_request(clear_time, ["2024-01-10T02:00Z", clear_time])
    assert request == (date(2024, 1, 9), "evening", is_live)


@pytest.mark.parametrize("run_type", ["manual", "backfill"])
def test_requested_past_date_is_a_backtest_of_that_date(derive_request, run_type):
    start_time = "2024-01-15T12:00Z"
    request = derive_request(start_time, [start_time], run_type)
    assert request == (date(2024, 1, 8), "morning", False)
