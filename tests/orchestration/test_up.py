"""`metalcast up` with the real scheduler and a real browser.

Airflow is slow to start, so the tests share one, which has completed its first scheduled run.
"""

import json
import os
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing, suppress
from datetime import timedelta

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from metalcast import clock
from tests.support import receivers
from tests.support.airflow_api import AirflowApi
from tests.support.browser import launch_chromium, measure_brightness, open_guarded_page
from tests.support.homes import HomeDriver, list_sessions, make_metal_prices, truncate_prices
from tests.support.price_sites import PriceSites
from tests.support.servers import PASSWORD, find_free_port, wait_until

SCRIPT_NAME = "<script>window.hacked=1</script>Zinc"
LAST_DAY = clock.get_yesterday()
FIRST_DAY = LAST_DAY - timedelta(days=650)
VIEWPORT_TIMEOUT_MS = 60_000


class Deployment:
    """`metalcast up` behind a proxy that records requests and forwards none."""

    def __init__(self, home, sites, proxy, webhook):
        self.home, self.sites, self.proxy, self.webhook = home, sites, proxy, webhook
        self.port = find_free_port()
        self.url, self.directory = f"http://127.0.0.1:{self.port}", home.directory / "airflow"
        # The descendants of `up` before a test killed one of them.
        self.earlier_processes = []
        home.variables["METALCAST_ALERT_URLS"] = webhook.url

    def start(self):
        command = [sys.executable, "-m", "metalcast", "up", "--port", str(self.port)]
        variables = {"http_proxy": f"http://{self.proxy.address}", "no_proxy": "intranet.example"}
        self.process = psutil.Popen(
            command, env=self.home.environment | variables, stdout=subprocess.PIPE, text=True
        )

    def connect(self):
        assert self.url in self.process.stdout.readline()
        self.password = json.loads((self.directory / "passwords.json").read_text())["admin"]
        self.api = AirflowApi(self.url, self.password)

    def restart_if_stopped(self):
        if self.process.poll() is not None:
            self.start()
            self.connect()

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
        return self.process.wait(60)

    def list_processes(self):
        return self.process.children(recursive=True)

    def find_process(self, command_part):
        for process in self.list_processes():
            with suppress(psutil.Error):
                if command_part in " ".join(process.cmdline()):
                    return process
        return None

    def wait_for_result(self, run_id):
        """Return the run's final state and the ids of its failed tasks."""
        states = {run["dag_run_id"]: run["state"] for run in self.api.wait_for_finished_runs(1)}
        tasks = self.api.list_tasks(run=run_id)
        return states[run_id], sorted(
            task["task_id"] for task in tasks if task["state"] == "failed"
        )

    def list_asset_events(self):
        return [event["extra"] for event in self.api.get("assets/events")["asset_events"]]

    def read_finish_log(self, run_id):
        paths = self.directory.glob(f"logs/*/run_id={run_id}/task_id=finish/**/*.log")
        lines = max(paths, key=os.path.getmtime).read_text().splitlines()
        return [json.loads(line)["event"] for line in lines]


def configure_home(home, sites):
    home.variables |= sites.environment
    home.enable_only("lme_zinc", "lme_tin")
    home.use_models("eemd_lstm")
    home.configure("eemd", components=2)
    home.configure("series.lme_zinc", name=SCRIPT_NAME)
    home.configure("fetch", first_year=FIRST_DAY.year, attempts=1)
    home.configure("operation", workers=2)
    return home


def list_sockets(process):
    with suppress(psutil.NoSuchProcess):
        return process.net_connections()
    return []


def filter_running(processes):
    running = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running


def log_in(form, password):
    form.locator("[name=username]").fill("admin")
    form.locator("[name=password]").fill(password)
    form.locator("[name=password]").press("Enter")


def select_series(frame, series_id):
    frame.locator(f"[data-series={series_id}] .name > a").click()
    expect(frame.locator(f"#series-{series_id} h2")).to_be_in_viewport(timeout=VIEWPORT_TIMEOUT_MS)


@pytest.fixture(scope="module")
def deployment(tmp_path_factory, postgres):
    """The sites withhold zinc's latest price, and have too few prices of tin to forecast it."""
    with (
        PriceSites() as sites,
        receivers.make_heartbeat_monitor() as proxy,
        receivers.make_webhook() as webhook,
    ):
        zinc_prices = make_metal_prices(first=FIRST_DAY, last=LAST_DAY)
        sites.prices.update(
            truncate_prices(zinc_prices, list_sessions(FIRST_DAY, LAST_DAY)[-2])
            | make_metal_prices("lme_tin", first=LAST_DAY - timedelta(days=30), last=LAST_DAY)
        )
        home = HomeDriver(tmp_path_factory.mktemp("home"), postgres.create_database())
        up = Deployment(configure_home(home, sites), sites, proxy, webhook)
        up.start()
        try:
            up.connect()
            wait_until(up.api.list_runs, "the first run")
            wait_until(lambda: proxy.messages or up.api.list_runs()[0]["end_date"], "its end", 900)
            assert proxy.messages == []
            [up.first_run] = up.api.wait_for_finished_runs(1)
            up.first_asset_events = up.list_asset_events()
            yield up
        finally:
            up.stop()


@pytest.fixture
def up(deployment):
    deployment.restart_if_stopped()
    return deployment


@pytest.fixture(scope="module")
def rejected_run(deployment):
    """The id of a run with an unknown series, and the alerts that were sent during it."""
    deployment.restart_if_stopped()
    deployment.webhook.messages.clear()
    run_id = deployment.api.trigger(series=["lme_zink"])
    deployment.wait_for_result(run_id)
    return run_id, list(deployment.webhook.messages)


@pytest.fixture(scope="module")
def logged_in_window(deployment):
    deployment.restart_if_stopped()
    with launch_chromium() as browser, open_guarded_page(browser) as window:
        window.goto(deployment.url)
        log_in(window, deployment.password)
        window.get_by_role("link", name="Forecasts", exact=True).wait_for()
        yield window


@pytest.fixture
def window(up, logged_in_window):
    yield logged_in_window
    # An open UI keeps polling the API server.
    logged_in_window.goto("about:blank")


@pytest.fixture
def frame(up, window):
    """The Forecasts page, opened from Airflow's side bar."""
    window.goto(up.url)
    window.get_by_role("link", name="Forecasts", exact=True).click()
    frame = window.frame_locator("iframe")
    frame.locator("#attention").wait_for()
    return frame


def test_secret_files_are_readable_by_owner_only(up):
    paths = [up.directory / name for name in ("passwords.json", "keys.json", "airflow.db")]
    assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == [0o600] * 3


def test_second_up_in_same_home_is_rejected(up):
    result = up.home.run_cli("up", "--port", find_free_port(), code=1)
    assert f"`kill {up.process.pid}`" in result.err


def test_every_component_is_healthy(up):
    statuses = {component["status"] for component in up.api.get("monitor/health").values()}
    assert statuses == {"healthy"}


def test_processes_listen_on_loopback_only(up):
    sockets = [socket for process in up.list_processes() for socket in list_sockets(process)]
    assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}


@pytest.mark.parametrize("route", ["/", "/?series=lme_zinc", "/docs", "/redoc", "/openapi.json"])
def test_plugin_route_requires_login(up, route):
    assert httpx.get(f"{up.url}/metalcast{route}").status_code == 401


def test_first_run_is_scheduled_and_publishes_all_but_too_short_series(up):
    run_id = up.first_run["dag_run_id"]
    assert (up.first_run["run_type"], up.first_run["state"]) == ("scheduled", "failed")
    assert "lme_tin" in "".join(up.read_finish_log(run_id)[-20:])
    states = {
        (task["task_id"], task["rendered_map_index"]): task["state"]
        for task in up.api.list_tasks(run=run_id)
    }
    for key in [("ingest", "sina"), ("train", "component 2 (lme_zinc)"), ("publish", "lme_zinc")]:
        assert states[key] == "success"
    assert [event["series_id"] for event in up.first_asset_events] == ["lme_zinc"]


def test_clearing_failed_tasks_after_outage_gives_same_forecasts_as_run_command(up, reference_home):
    up.sites.prices.update(make_metal_prices(first=FIRST_DAY, last=LAST_DAY))
    up.sites.fail("westmetall", "500")
    run_id = up.api.trigger(series=["lme_zinc", ""])
    result = up.wait_for_result(run_id)
    up.sites.clear_faults("westmetall")
    assert result == ("failed", ["finish", "ingest"])
    assert "lme_zinc: failed or stale" in up.webhook.messages[-1]
    event_count = len(up.list_asset_events())

    up.api.clear_failed_tasks(run_id)
    configure_home(reference_home, up.sites).run_cli("run", code=1)
    assert up.wait_for_result(run_id) == ("success", [])
    for view in ("latest", "monthly"):
        assert up.home.read_stable_columns(view) == reference_home.read_stable_columns(view) != []
    origin_date = list_sessions(FIRST_DAY, LAST_DAY)[-1]
    expected_text = f"recovered from failed or stale\nBI shows: the forecast from {origin_date}"
    assert expected_text in up.webhook.messages[-1]
    assert any(
        line.startswith("lme_zinc: published") and str(origin_date) in line
        for line in up.read_finish_log(run_id)
    )
    assert len(up.list_asset_events()) == event_count + 1


def test_unknown_series_fails_run_without_retry_or_alert(up, rejected_run):
    run_id, alerts = rejected_run
    assert up.wait_for_result(run_id) == ("failed", ["finish", "validate"])
    assert max(task["try_number"] for task in up.api.list_tasks(run=run_id)) == 1
    assert up.home.read_status("lme_zinc")["state"] != "failed"
    assert alerts == []


def test_task_log_opens_at_cause_of_failure(up, rejected_run, window):
    window.goto(f"{up.url}/dags/metalcast_nightly/runs/{rejected_run[0]}/tasks/finish")
    cause = window.get_by_text("ERROR - There is no series 'lme_zink'")
    expect(cause).to_be_in_viewport(timeout=VIEWPORT_TIMEOUT_MS)


def test_page_shows_notices_and_charts_and_escapes_series_name(window, frame):
    assert "lme_tin has" in frame.locator("#attention").inner_text()
    select_series(frame, "lme_zinc")
    assert frame.locator("#series-lme_zinc h2").inner_text() == SCRIPT_NAME
    assert frame.locator("#series-lme_zinc .chart").count() == 4
    assert not any(loaded_frame.evaluate("window.hacked") for loaded_frame in window.frames)


def test_back_button_returns_to_previous_series_after_reload(window, frame):
    select_series(frame, "lme_zinc")
    select_series(frame, "lme_tin")
    window.reload()
    frame.locator("#series-lme_tin").wait_for()
    window.evaluate("history.back()")
    frame.locator("#series-lme_zinc").wait_for()


def test_page_follows_airflow_colour_mode(window, frame):
    assert measure_brightness(frame) > 0.9
    for mode, is_dark in (("Dark Mode", True), ("Light Mode", False)):
        window.get_by_role("button", name="User").click()
        window.get_by_role("menuitem", name="Appearance").click()
        window.get_by_role("menuitemradio", name=mode).click()
        wait_until(lambda is_dark=is_dark: (measure_brightness(frame) < 0.2) == is_dark, mode, 20)


def test_login_after_expiry_returns_to_selected_series(up, window, frame):
    select_series(frame, "lme_zinc")
    window.context.clear_cookies()
    frame.locator("[data-series=lme_tin] .name > a").click()
    frame.get_by_role("heading", name="You are not logged in.").wait_for()
    frame.get_by_role("link", name="Log in again").click()
    log_in(frame, up.password)
    frame.locator("#series-lme_tin").wait_for()


@pytest.mark.parametrize("dag_id", ["metalcast_nightly", "metalcast_backtest"])
@pytest.mark.parametrize("field", ["logical_date", "run_after"])
def test_trigger_with_future_date_is_rejected(up, dag_id, field):
    run_count = len(up.api.list_runs(dag_id))
    body = {"logical_date": None, field: (clock.get_now() + timedelta(days=1)).isoformat()}
    with pytest.raises(httpx.HTTPStatusError) as error:
        up.api.post(f"dags/{dag_id}/dagRuns", **body)
    assert "is in the future" in error.value.response.json()["detail"]
    assert len(up.api.list_runs(dag_id)) == run_count


def test_expired_run_is_deleted(up, rejected_run):
    """Comes after the other tests of `rejected_run`, because it deletes that run."""
    run_count = len(up.api.list_runs())
    with closing(sqlite3.connect(up.directory / "airflow.db", timeout=60)) as database, database:
        database.execute(
            "UPDATE dag_run SET start_date = '2020-01-01 00:00:00.000000' WHERE run_id = ?",
            [rejected_run[0]],
        )
    os.utime(up.directory / "cleaned", (0, 0))
    wait_until(lambda: len(up.api.list_runs()) == run_count - 1, "the run to be deleted")


def test_run_whose_finish_task_never_ran_alerts(up):
    up.webhook.messages.clear()
    expected_events = up.list_asset_events()
    run_id = up.api.trigger(series=["lme_zinc"], skip_fetch=True)
    up.api.mark_failed(run_id, "finish")
    [alert] = wait_until(lambda: up.webhook.messages, "an alert")
    assert f"Airflow gave up on {run_id}" in alert
    # The alert is sent before the warehouse is written.
    wait_until(lambda: up.home.read_status("lme_zinc")["state"] == "failed", "the fault", 60)
    assert up.list_asset_events() == expected_events


def test_killed_scheduler_is_restarted_and_runs_backtest(up):
    scheduler, up.earlier_processes = up.find_process("airflow scheduler"), up.list_processes()
    scheduler.kill()
    wait_until(lambda: up.find_process("airflow scheduler") not in (None, scheduler), "a scheduler")
    first_origin = LAST_DAY - timedelta(days=40)
    params = {"from": str(first_origin), "series": ["lme_zinc"], "models": ["no_change"]}
    up.api.trigger("metalcast_backtest", **params)
    assert up.api.wait_for_finished_runs(1, "metalcast_backtest")[0]["state"] == "success"
    first_row = up.home.read_view("forecasts", model="no_change")[0]
    assert first_row["origin_date"] < first_origin + timedelta(days=7)


def test_sigterm_stops_every_process(up):
    processes = up.earlier_processes + up.list_processes()
    assert up.stop() == 0
    assert filter_running(processes) == []


def test_logs_contain_no_secret(deployment):
    logs = "".join(path.read_text() for path in (deployment.directory / "logs").rglob("*.log"))
    assert "retrained" in logs
    for secret in (PASSWORD, deployment.password, receivers.TOKEN):
        assert secret not in logs


def test_processes_of_killed_up_are_stopped_by_watchdog_or_next_up(deployment):
    def start_scheduler():
        deployment.start()
        wait_until(lambda: deployment.find_process("airflow scheduler"), "a scheduler")
        return deployment.list_processes()

    deployment.stop()
    orphans = start_scheduler()
    deployment.find_process("orchestration.process_tree").kill()
    deployment.process.kill()
    deployment.process.wait()
    successors = start_scheduler()
    assert filter_running(orphans) == []
    deployment.process.kill()
    wait_until(lambda: not filter_running(successors), "the watchdog to stop Airflow", 60)
