"""Runs that are stopped by a signal, killed, or still running when another one starts."""

import os
import pty
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from datetime import timedelta
from unittest.mock import patch

import psutil
import pytest
import time_machine

from metalcast import clock
from metalcast.pipeline import lifecycle
from metalcast.pipeline.request import build_nightly_request
from tests.support import plugin_package, receivers
from tests.support.current_prices import load_current_prices
from tests.support.homes import LAST_DAY, HomeDriver
from tests.support.servers import execute_sql, wait_until

# Each of these blocks in `predict`, after creating the file that BLOCKED_MARKER names.
PLUGIN_SOURCE = """
import os, sqlite3, time
from pathlib import Path
from metalcast import Estimate, Model

def block_in_python(marker):
    marker.touch()
    time.sleep(600)

def block_in_tensorflow(marker):
    import tensorflow as tf
    loop = tf.function(lambda n: tf.while_loop(lambda i: i < n, lambda i: [i + 1], [n * 0]))
    loop(tf.constant(1, tf.int64))
    marker.touch()
    loop(tf.constant(10**12, tf.int64))

def block_in_sqlite(marker):
    holder, waiter = (sqlite3.connect(f"{marker}.db", timeout=600) for _ in range(2))
    holder.execute("BEGIN IMMEDIATE")
    marker.touch()
    waiter.execute("BEGIN IMMEDIATE")

class Blocking(Model):
    def predict(self, fit, history):
        if marker := os.environ.get("BLOCKED_MARKER"):
            globals()[os.environ["BLOCK_FUNCTION"]](Path(marker))
        return Estimate(0.0)
"""


def get_outcomes(home):
    return [row["outcome"] for row in sorted(home.read_view("runs"), key=lambda row: row["run_id"])]


@pytest.fixture
def start_blocked_run(tmp_path, monkeypatch):
    """Return a function that starts `metalcast run` and waits until a model blocks it."""
    package, marker = tmp_path / "package", tmp_path / "blocked"
    plugin_package.install(package, monkeypatch, PLUGIN_SOURCE, blocking="Blocking")

    def start_run(home, function="block_in_python", stdin=subprocess.DEVNULL, ignored=()):
        def set_signal_dispositions():
            for number in (signal.SIGINT, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN if number in ignored else signal.SIG_DFL)

        environment = home.environment | {"BLOCKED_MARKER": str(marker), "BLOCK_FUNCTION": function}
        environment["PYTHONPATH"] += f"{os.pathsep}{package}"
        command = [sys.executable, "-m", "metalcast", "run", "--no-fetch"]
        process = subprocess.Popen(
            command, env=environment, stdin=stdin, preexec_fn=set_signal_dispositions
        )
        stack.callback(process.wait)
        stack.callback(process.kill)
        wait_until(lambda: marker.exists() or process.poll() is not None, "the run to block")
        assert process.poll() is None
        return process

    with ExitStack() as stack:
        yield start_run


@pytest.mark.parametrize(
    ("signal_number", "function", "worker_count"),
    [
        (signal.SIGTERM, "block_in_tensorflow", 1),
        (signal.SIGHUP, "block_in_python", 2),
        (signal.SIGINT, "block_in_sqlite", 1),
    ],
)
def test_signal_alerts_and_ends_run(
    home, alert_webhook, start_blocked_run, signal_number, function, worker_count
):
    load_current_prices(home, ["lme_zinc", "lme_tin"][:worker_count])
    home.configure("operation", workers=worker_count)
    process = start_blocked_run(home, function)
    workers = psutil.Process(process.pid).children()
    process.send_signal(signal_number)
    exit_code = process.wait(60)
    assert len(alert_webhook.messages) == 1
    assert f"stopped by {signal_number.name}" in alert_webhook.messages[0]
    assert exit_code == 128 + signal_number
    assert get_outcomes(home) == ["failed"]
    assert home.read_status("lme_zinc")["state"] == "failed"
    assert len(workers) >= worker_count - 1
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            assert worker.status() == psutil.STATUS_ZOMBIE

    home.run()
    assert alert_webhook.messages[1].startswith("metalcast: 1 recovered")
    assert len(alert_webhook.messages) == 2


def test_ctrl_c_ends_run_without_alert_and_nohup_is_respected(
    home, alert_webhook, start_blocked_run
):
    load_current_prices(home)
    controller, terminal = pty.openpty()
    process = start_blocked_run(home, stdin=terminal, ignored=[signal.SIGHUP])
    process.send_signal(signal.SIGHUP)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    os.close(controller)
    os.close(terminal)
    assert get_outcomes(home) == ["failed"]
    home.run()
    assert alert_webhook.messages == []


def test_run_is_reported_once_after_it_is_killed_and_never_before(
    any_home, start_blocked_run, tmp_path
):
    with receivers.make_webhook() as webhook:
        any_home.configure("operation", alert_urls=[webhook.url])
        load_current_prices(any_home)
        process = start_blocked_run(any_home)
        other_home = HomeDriver(tmp_path / "other", str(any_home.opened.warehouse.url))
        other_home.settings, other_home.url = any_home.settings, any_home.url or other_home.url
        other_home.configure("operation")
        if any_home.url:
            execute_sql(
                any_home.url,
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datname = current_database() AND pid <> pg_backend_pid()",
            )
        with time_machine.travel(clock.get_now() + timedelta(hours=9)):
            other_home.run()
        assert webhook.messages == []
        assert get_outcomes(any_home) == ["unfinished", "succeeded"]

        process.kill()
        process.wait()
        other_home.run()
        any_home.run()
    assert get_outcomes(any_home) == ["failed", "succeeded", "succeeded", "succeeded"]
    alert, recovery = webhook.messages
    killed_run_id = min(row["run_id"] for row in any_home.read_view("runs"))
    assert f"{killed_run_id} never recorded its end" in alert
    assert recovery.startswith("metalcast: 1 recovered")
    assert list(any_home.directory.glob("*.lock")) == []


def open_dag_run(home, run_id):
    with patch.dict(os.environ, home.environment):
        return lifecycle.open_run(build_nightly_request(run_id))


def test_dag_run_is_reported_after_its_timeout_once_receiver_is_up(nights, home, alert_webhook):
    with time_machine.travel("2024-08-14T22:00:00+00:00"):
        open_dag_run(home, "scheduled__evening")
    nights.run(LAST_DAY - timedelta(days=1))
    assert alert_webhook.messages == []

    alert_webhook.is_up = False
    nights.run()
    alert_webhook.is_up = True
    nights.run()
    nights.run()
    assert home.read_view("runs", run_id="scheduled__evening")[0]["outcome"] == "failed"
    alert, _recovery = alert_webhook.messages
    assert "scheduled__evening never recorded its end" in alert


def test_dag_run_is_reported_as_soon_as_airflow_has_ended_it(home, alert_webhook):
    states = {"first": "failed", "second": "running"}
    for run_id in states:
        open_dag_run(home, run_id)
    lifecycle.run_start_checks(open_dag_run(home, "third"), states.get)
    assert get_outcomes(home) == ["failed", "unfinished", "unfinished"]
    [alert] = alert_webhook.messages
    assert "Run first never recorded its end" in alert
