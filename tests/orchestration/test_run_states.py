"""Runs that are marked, cleared, timed out or dated in the future, on one shared Airflow."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from datetime import timedelta

import httpx
import psutil
import pytest

from metalcast import clock
from metalcast.orchestration.airflow_home import AirflowHome
from tests.support import receivers
from tests.support.airflow_api import AirflowApi
from tests.support.homes import HomeDriver, list_sessions, make_metal_prices
from tests.support.price_sites import PriceSites
from tests.support.servers import find_free_port, wait_until

pytestmark = pytest.mark.integration

NIGHTLY, BACKTEST = "metalcast_nightly", "metalcast_backtest"
LAST_DAY = clock.get_yesterday()
FIRST_DAY = LAST_DAY - timedelta(days=200)
TIMEOUT_SECONDS = 150
REQUEST_CALLBACK_WITHOUT_CONTEXT = """
from airflow.callbacks.callback_requests import DagCallbackRequest
from airflow.callbacks.database_callback_sink import DatabaseCallbackSink
from airflow.utils.session import create_session

request = DagCallbackRequest(
    filepath="metalcast_pipeline.py", bundle_name="dags-folder", bundle_version=None,
    dag_id="metalcast_nightly", run_id="no_context", is_failure_callback=True, msg="timed_out",
)
with create_session() as session:
    DatabaseCallbackSink().send(request, session=session)
"""


class Deployment:
    def __init__(self, home, webhook):
        self.home, self.webhook, self.port = home, webhook, find_free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [sys.executable, "-m", "metalcast", "up", "--port", str(self.port)]
        self.process = psutil.Popen(command, env=home.environment, stdout=subprocess.DEVNULL)

    def connect(self):
        wait_until(self.has_scheduler, "the scheduler")
        self.api_preceded_scheduler = self.is_api_answering()
        wait_until(self.is_api_answering, "the API server")
        passwords = json.loads((self.home.directory / "airflow/passwords.json").read_text())
        self.api = AirflowApi(self.url, passwords["admin"])
        wait_until(lambda: self.api.list_runs("~"), "the first run")

    def has_scheduler(self):
        for child in self.process.children(recursive=True):
            with suppress(psutil.Error):
                command = " ".join(child.cmdline())
                if "airflow scheduler" in command and "api_gate" not in command:
                    return True
        return False

    def is_api_answering(self):
        with suppress(httpx.TransportError):
            return httpx.get(f"{self.url}/api/v2/version", timeout=20).is_success
        return False

    def mark(self, run_id, state, task_id=None, dag_id=NIGHTLY):
        path = f"dags/{dag_id}/dagRuns/{run_id}"
        if task_id:
            self.api.patch(f"{path}/taskInstances/{task_id}", new_state=state)
        else:
            self.api.patch(path, state=state)

    def get_run(self, run_id, dag_id=NIGHTLY):
        return self.api.get(f"dags/{dag_id}/dagRuns/{run_id}")

    def get_task_states(self, run_id, task_id):
        return {
            task["state"] for task in self.api.list_tasks(run=run_id) if task["task_id"] == task_id
        }

    def wait_for_end(self, run_id):
        wait_until(lambda: self.get_run(run_id)["state"] in ("success", "failed"), "the run's end")
        return self.get_run(run_id)["state"]

    def wait_for_failure_record(self, run_id):
        [row] = wait_until(
            lambda: self.home.read_view("runs", run_id=run_id, outcome="failed"),
            "a failed row in bi_runs",
            TIMEOUT_SECONDS,
        )
        return row

    def trigger_paused(self, dag_id=NIGHTLY):
        """The run stays queued, so no task races with the test."""
        self.api.patch(f"dags/{dag_id}", is_paused=True)
        return self.api.trigger(dag_id)

    def resume_dag(self):
        self.api.patch(f"dags/{NIGHTLY}", is_paused=False)


@pytest.fixture(scope="module")
def airflow(tmp_path_factory):
    home = HomeDriver(tmp_path_factory.mktemp("home"))
    with PriceSites() as sites, receivers.make_webhook() as webhook:
        sites.prices.update(make_metal_prices(first=FIRST_DAY, last=LAST_DAY))
        home.variables |= sites.environment | {"METALCAST_ALERT_URLS": webhook.url}
        home.enable_only("lme_zinc")
        home.configure("fetch", first_year=FIRST_DAY.year, attempts=1)
        deployment = Deployment(home, webhook)
        try:
            deployment.connect()
            yield deployment
        finally:
            deployment.process.terminate()
            deployment.process.wait(60)


def test_first_run_marked_failed_alerts_and_clearing_failed_tasks_publishes_live(airflow):
    """Comes first, because it stops the scheduled run that the fixture's start creates."""
    run_id = airflow.api.list_runs()[0]["dag_run_id"]
    wait_until(lambda: airflow.home.read_view("runs", run_id=run_id), "the first task")
    airflow.mark(run_id, "failed")
    assert airflow.get_task_states(run_id, "finish") == {"failed"}
    assert airflow.wait_for_failure_record(run_id)["kind"] == "live"
    [alert] = wait_until(lambda: airflow.webhook.messages, "an alert", TIMEOUT_SECONDS)
    assert f"{run_id} was marked failed" in alert
    assert "clear its failed tasks" in alert

    airflow.api.clear_failed_tasks(run_id)
    assert airflow.wait_for_end(run_id) == "success"
    forecast = airflow.home.read_next_day_forecast()
    assert (forecast["kind"], forecast["origin_date"]) == (
        "live",
        list_sessions(FIRST_DAY, LAST_DAY)[-1],
    )
    assert airflow.home.read_view("runs", run_id=run_id)[0]["outcome"] == "succeeded"
    assert airflow.home.read_status("lme_zinc")["state"] != "failed"


def test_scheduler_starts_only_after_api_server_answers(airflow):
    assert airflow.api_preceded_scheduler


def test_run_marked_success_before_finish_fails_and_alerts(airflow):
    run_id = airflow.trigger_paused()
    airflow.mark(run_id, "success")
    assert airflow.get_run(run_id)["state"] == "failed"
    assert "was marked success" in airflow.wait_for_failure_record(run_id)["message"]
    wait_until(lambda: run_id in "".join(airflow.webhook.messages), "an alert", TIMEOUT_SECONDS)


@pytest.fixture(scope="module")
def unrecorded_run_id(airflow):
    """A run that has ended in Airflow, but is unfinished in `bi_runs`."""
    run_id = airflow.trigger_paused()
    airflow.mark(run_id, "failed")
    airflow.wait_for_failure_record(run_id)
    with airflow.home.opened.warehouse.begin_write() as connection:
        connection.exec_driver_sql(
            "UPDATE runs SET ended_at = NULL, outcome = 'unfinished' WHERE run_id = ?", (run_id,)
        )
    return run_id


@pytest.fixture(scope="module")
def cleared_run_id(airflow, unrecorded_run_id):
    """A later run that was marked failed, of which only `validate` was then cleared."""
    run_id = airflow.trigger_paused()
    airflow.mark(run_id, "failed")
    airflow.api.post(
        f"dags/{NIGHTLY}/clearTaskInstances",
        dag_run_id=run_id,
        task_ids=["validate"],
        only_failed=False,
        dry_run=False,
    )
    airflow.resume_dag()
    airflow.wait_for_end(run_id)
    return run_id


def test_clearing_one_task_reruns_finish_which_reports_missing_fetch(airflow, cleared_run_id):
    assert airflow.get_run(cleared_run_id)["state"] == "failed"
    pattern = f"airflow/logs/*/run_id={cleared_run_id}/task_id=finish/**/*.log"
    log_text = "".join(path.read_text() for path in airflow.home.directory.glob(pattern))
    assert "westmetall was not fetched" in log_text


@pytest.mark.usefixtures("cleared_run_id")
def test_next_run_closes_run_that_never_recorded_its_end(airflow, unrecorded_run_id):
    [row] = airflow.home.read_view("runs", run_id=unrecorded_run_id)
    assert "never recorded its end" in row["message"]


@pytest.mark.parametrize("state", ["success", "skipped"])
@pytest.mark.parametrize("task_id", ["ingest", "finish"])
def test_required_task_marked_as_passed_is_failed(airflow, task_id, state):
    run_id = airflow.trigger_paused()
    airflow.mark(run_id, state, task_id)
    task_states = airflow.get_task_states(run_id, task_id)
    airflow.api.delete(f"dags/{NIGHTLY}/dagRuns/{run_id}")
    assert task_states == {"failed"}


def test_backtest_marked_failed_is_recorded_as_failed(airflow):
    run_id = airflow.trigger_paused(BACKTEST)
    airflow.mark(run_id, "failed", dag_id=BACKTEST)
    assert airflow.wait_for_failure_record(run_id)["kind"] == "backtest"


def test_timed_out_run_is_recorded_and_leaves_finish_clearable(airflow):
    airflow.resume_dag()
    run_id = airflow.api.trigger()
    wait_until(lambda: airflow.get_run(run_id)["state"] == "running", "the run's start")
    path = airflow.home.directory / "airflow/airflow.db"
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        database.execute(
            "UPDATE dag_run SET start_date = '2020-01-01 00:00:00.000000' WHERE run_id = ?",
            [run_id],
        )
    assert airflow.wait_for_end(run_id) == "failed"
    assert airflow.get_task_states(run_id, "finish") == {"failed"}
    assert "timed_out" in airflow.wait_for_failure_record(run_id)["message"]


def test_callback_without_task_instance_alerts_while_write_lock_is_held(airflow):
    # A failure is sent once per as-of date, so a successful run must end the earlier alerts.
    airflow.home.run_cli("run")
    environment = AirflowHome(airflow.home.opened.settings, airflow.port).environment
    command = [sys.executable, "-c", REQUEST_CALLBACK_WITHOUT_CONTEXT]
    with airflow.home.opened.warehouse.begin_write():
        subprocess.run(command, env=environment, check=True)
        wait_until(lambda: "no_context" in "".join(airflow.webhook.messages), "an alert")


def test_future_logical_date_from_cli_fails_the_run_and_frees_the_slot(airflow):
    airflow.resume_dag()
    future_time = (clock.get_now() + timedelta(days=1)).isoformat()
    arguments = ["dags", "trigger", NIGHTLY, "--run-id", "future", "--logical-date", future_time]
    assert AirflowHome(airflow.home.opened.settings, airflow.port).run(
        *arguments, log_name="trigger.log"
    )
    wait_until(lambda: airflow.get_run("future")["state"] != "queued", "the scheduler")
    run = airflow.get_run("future")
    assert (run["state"], run["logical_date"]) == ("failed", None)
    assert "is in the future" in run["note"]


@pytest.mark.parametrize("field", ["logical_date", "run_after"])
def test_future_date_on_the_route_of_trigger_dag_run_operator_is_refused(airflow, field):
    body = {field: (clock.get_now() + timedelta(days=1)).isoformat()}
    response = httpx.post(f"{airflow.url}/execution/dag-runs/{NIGHTLY}/triggered", json=body)
    assert response.status_code == 400
    assert "is in the future" in response.json()["detail"]
