"""The cache never changes what a run stores, and only a change behind a fit retrains a model."""

import random
import shutil
import subprocess
import sys
from datetime import date, timedelta
from pathlib import Path

import pytest

import metalcast
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.request import build_nightly_request
from metalcast.pipeline.runner import run_stages
from metalcast.warehouse.schema import tables
from tests.support.homes import (
    LAST_DAY,
    add_quotes,
    list_sessions,
    make_metal_prices,
    travel_to_morning_after,
    truncate_prices,
)

RUN_DATES = list_sessions(date(2024, 6, 24), date(2024, 7, 31))
VIEWS = ("vintages", "scores", "edition_scores", "score_history", "monthly_scores", "monthly")


def clear_cache(home):
    with home.opened.warehouse.begin_write() as connection:
        connection.execute(tables.cache.delete())


@pytest.mark.parametrize("seed", range(2))
def test_clearing_cache_before_every_command_leaves_views_unchanged(home, reference_home, seed):
    prices, rng, date_index = add_quotes(make_metal_prices()), random.Random(seed), 0

    def call_on_both(method, *arguments):
        clear_cache(reference_home)
        with travel_to_morning_after(RUN_DATES[date_index], 9):
            for driver in (home, reference_home):
                getattr(driver, method)(*arguments)

    def set_path_count(count):
        for driver in (home, reference_home):
            driver.configure("forecast", paths=count, backtest_origins=12)

    set_path_count(200)
    call_on_both("load", truncate_prices(prices, RUN_DATES[0]))
    call_on_both("run")
    steps = ["new prices"] * 5 + ["old price", "recent price", "undo", "setting", "backtest"]
    for step in rng.sample(steps, len(steps)):
        if step == "new prices":
            date_index += rng.choice([1, 1, 3])
            call_on_both(
                "load",
                truncate_prices(prices, RUN_DATES[date_index] + timedelta(days=1))
                | truncate_prices(make_metal_prices(), RUN_DATES[date_index]),
            )
        elif step == "setting":
            set_path_count(202)
            call_on_both("run")
            set_path_count(200)
        elif step == "backtest":
            call_on_both("run_cli", "backtest", "--from", "2024-05-01", "--model", "late_close")
        else:
            series_id = rng.choice(["lme_zinc", "lme_zinc_close"])
            day = date(2023, 3, 1) if step == "old price" else date(2024, 6, 18)
            price = prices[series_id][day] + rng.randint(1, 9)
            call_on_both("run_cli", "prices", "correct", series_id, day, price)
            if step == "undo":
                call_on_both("run")
                call_on_both("run_cli", "prices", "undo", series_id)
        call_on_both("run")
    for view in VIEWS:
        assert home.read_stable_columns(view) == reference_home.read_stable_columns(view) != [], (
            view
        )


def test_run_reissues_backtests_stored_under_other_settings(home):
    def read_backtest():
        return home.read_stable_columns(
            "forecasts", origin_date=date(2024, 6, 20), model="headline"
        )

    home.load(truncate_prices(make_metal_prices(), RUN_DATES[0]))
    home.run()
    expected = read_backtest()
    home.configure("forecast", paths=300)
    home.run_cli("backtest", "--from", "2024-06-19", "--to", "2024-06-20")
    assert read_backtest() != expected
    home.configure("forecast", paths=200)
    home.run()
    assert read_backtest() == expected


def test_run_with_outdated_settings_fails_and_leaves_status_unchanged(home):
    home.load(truncate_prices(make_metal_prices(), RUN_DATES[0]))
    home.run()
    home.load(truncate_prices(make_metal_prices(), RUN_DATES[1]))
    with travel_to_morning_after(RUN_DATES[1]):
        outdated_run = RunContext(home.opened, build_nightly_request("outdated", fetch=False))
        home.configure("forecast", paths=300)
        home.run()
        expected = home.read_stable_columns("status")
        [failure] = run_stages(outdated_run).failures
    assert "metalcast.toml was changed during this run" in failure
    assert home.read_stable_columns("status") == expected


def test_only_code_behind_fit_retrains_model(home, tmp_path):
    package = tmp_path / "metalcast"
    shutil.copytree(Path(metalcast.__file__).parent, package)

    def run_edited_copy(*files):
        """Append a statement to `files`, run the copy and return the count of trained fits."""
        for file in files:
            with (package / file).open("a") as source:
                source.write("CHANGED = True\n")
        command = [sys.executable, "-m", "metalcast", "run", "--no-fetch", "--as-of", str(LAST_DAY)]
        subprocess.run(command, cwd=tmp_path, env=home.environment, check=True)
        return home.count_cache_entries()["held_out/ridge/0"]

    home.use_models("ridge")
    home.load(make_metal_prices())
    home.run("--as-of", LAST_DAY)
    fit_count = home.count_cache_entries()["held_out/ridge/0"]
    model_file = package / "models/ridge.py"
    model_file.write_text(model_file.read_text().replace('"""', '# Comment.\n"""Edited. ', 1))
    unrelated_files = ["spend/cost.py", "evaluation/metrics.py", "forecasting/simulation.py"]
    assert run_edited_copy(*unrelated_files) == fit_count
    assert run_edited_copy("models/ridge.py") == 2 * fit_count
