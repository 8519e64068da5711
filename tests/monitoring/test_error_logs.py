"""An unexpected error's message names a file that has its traceback, without secrets."""

import re
import subprocess
import sys
from pathlib import Path

from tests.support import plugin_package, receivers
from tests.support.homes import make_metal_prices

FAILING_MODEL = f"""
from metalcast import Model

class Failing(Model):
    def predict(self, fit, history):
        secret = "{receivers.TOKEN}"
        raise RuntimeError(f"rejected {{secret}}")
"""
FAILING_COMMAND = """
import os
from metalcast.cli.main import main
from metalcast.pipeline import runner

def fail_stages(*_):
    raise KeyError("lost " + os.environ["METALCAST_HEARTBEAT_URL"].rpartition("/")[2])

runner.run_stages = fail_stages
main()
"""


def read_named_log(message):
    match = re.search(r"The traceback is in (\S+\.log)", message)
    assert match, message
    assert Path(match[1]).stat().st_mode & 0o077 == 0
    return Path(match[1]).read_text()


def test_model_error_is_logged_without_secrets(home, alert_webhook, tmp_path, monkeypatch):
    plugin_package.install(tmp_path / "site", monkeypatch, FAILING_MODEL, failing="Failing")
    home.load(make_metal_prices())
    error = home.run().err
    log = read_named_log(error)
    assert "in predict" in log
    assert "RuntimeError: rejected ***" in log
    assert receivers.TOKEN not in log + error


def test_crash_is_logged_and_prints_no_traceback_or_secret(home, alert_webhook):
    home.variables["METALCAST_HEARTBEAT_URL"] = f"http://{alert_webhook.address}/heartbeat-secret"
    command = [sys.executable, "-c", FAILING_COMMAND, "run", "--no-fetch"]
    result = subprocess.run(command, env=home.environment, capture_output=True, text=True)
    [alert] = alert_webhook.messages
    for message in (alert, result.stderr):
        log = read_named_log(message)
        assert "in fail_stages" in log
        assert "KeyError: 'lost ***'" in log
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    assert "heartbeat-secret" not in alert + result.stderr
