"""Worker processes change the speed of a run and nothing else."""

import os
import subprocess
import sys
from datetime import date, timedelta

import pytest

from metalcast.pipeline import workers
from tests.support import plugin_package
from tests.support.homes import LAST_DAY, make_gold_prices, make_metal_prices, truncate_prices

PLUGIN_SOURCE = """
import os
from metalcast import Estimate, Model

class Crashing(Model):
    predicted_count = 0

    def predict(self, fit, history):
        self.predicted_count += 1
        if self.predicted_count > int(os.environ.get("CRASH_AFTER", 10**6)):
            os._exit(1)
        return Estimate(0.0)
"""


@pytest.mark.parametrize("series_count", [1, 3])
def test_workers_give_same_forecasts_as_one_process(home, reference_home, series_count):
    """With fewer series than workers, the models of one series are trained in parallel."""
    prices = make_metal_prices() | (make_gold_prices() if series_count > 1 else {})
    for driver, worker_count in ((home, 2), (reference_home, 1)):
        driver.use_models("ridge")
        driver.configure("operation", workers=worker_count)
        driver.load(prices)
        driver.run_cli("backtest", "--from", "2024-07-15")
    assert (
        home.read_stable_columns("forecasts")
        == reference_home.read_stable_columns("forecasts")
        != []
    )


def test_one_worker_starts_no_process(home, monkeypatch):
    monkeypatch.setattr(workers, "_create_pool", lambda *_: pytest.fail("a pool was created"))
    home.load(make_metal_prices(first=date(2024, 4, 1)))
    home.run()
    assert home.read_next_day_forecast()["origin_date"] == LAST_DAY


def test_routine_run_in_workers_matches_first_run_and_loads_no_tensorflow(home, reference_home):
    prices = make_metal_prices() | {"cobalt": make_metal_prices(seed=2)["lme_zinc"]}
    for driver in (home, reference_home):
        driver.use_models("eemd_lstm", "cnn_lstm", "arima", "svr")
    home.load(truncate_prices(prices, LAST_DAY - timedelta(days=1)))
    home.run()
    home.load(prices)
    home.configure("operation", workers=2)
    command = [sys.executable, "-m", "metalcast", "run", "--no-fetch"]
    # Subprocesses inherit the variable, so their imports are listed too.
    environment = home.environment | {"PYTHONPROFILEIMPORTTIME": "1"}
    process = subprocess.run(command, env=environment, capture_output=True, check=True, text=True)
    modules = [line.rpartition("|")[2].strip() for line in process.stderr.splitlines()]
    assert "tensorflow" not in modules
    assert modules.count("great_expectations") == 1

    reference_home.load(prices)
    reference_home.run()
    assert home.read_stable_columns("latest") == reference_home.read_stable_columns("latest")
    assert {row["origin_date"] for row in home.read_view("latest")} == {LAST_DAY}


def test_killed_worker_keeps_finished_series_and_next_run_resumes(home, tmp_path, monkeypatch):
    package = tmp_path / "package"
    plugin_package.install(package, monkeypatch, PLUGIN_SOURCE, crashing="Crashing")
    prices = make_metal_prices(first=date(2024, 4, 1))
    prices |= make_metal_prices("lme_tin", seed=2, first=date(2024, 4, 1))
    home.load(truncate_prices(prices, LAST_DAY - timedelta(days=1)))
    home.run()
    home.load(prices)
    # A routine run on two cores has one worker, which makes one prediction per series.
    home.configure("operation", workers=2)
    environment = home.environment | {"CRASH_AFTER": "1"}
    environment["PYTHONPATH"] += f"{os.pathsep}{package}"
    command = [sys.executable, "-m", "metalcast", "run", "--no-fetch"]
    process = subprocess.run(command, env=environment, capture_output=True, check=False, text=True)
    assert process.returncode == 1
    assert "A worker was killed" in process.stderr
    assert len(home.read_view("latest", horizon=1, origin_date=LAST_DAY)) == 1

    home.configure("operation", workers=1)
    home.run()
    assert len(home.read_view("latest", horizon=1, origin_date=LAST_DAY)) == 2
