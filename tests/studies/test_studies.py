import re
from datetime import date

import numpy as np
import pytest

from metalcast.progress import skip_tracking
from metalcast.studies.gold import reproduce_study
from metalcast.studies.gold_protocol import LITERAL, LOOK_BACK, RELATIVE, forecast_test_days
from metalcast.studies.prices import StudyPrices
from tests.support.homes import list_sessions, write_prices

pytestmark = pytest.mark.integration

DAYS = list_sessions(date(2019, 1, 1), date(2022, 12, 31), "weekdays")
WALK = (1000 + np.random.default_rng(0).normal(0, 5, len(DAYS)).cumsum()).round(2)


def test_nickel_study_on_random_walk_beats_no_change_only_with_leak(home, tmp_path, browser_page):
    file = write_prices(tmp_path / "walk.csv", zip(DAYS, WALK, strict=True))
    output = home.run_cli("reproduce", "nickel", file, "--quick").out
    published_ratio, walk_forward_ratio = (
        float(re.search(rf"{name}.* (\S+)\n", output)[1]) for name in ("as published", "day by day")
    )
    assert published_ratio < 0.8
    assert walk_forward_ratio > 1
    assert not (home.directory / "warehouse.sqlite").exists()
    browser_page.goto(f"file://{output.splitlines()[-1]}")
    assert browser_page.locator(".chart").count() == 5
    assert "Quick mode" in browser_page.inner_text("main")


def test_gold_study_scores_last_30_percent_beside_published_scores(home, tmp_path):
    file = write_prices(tmp_path / "walk.csv", zip(DAYS[:400], WALK, strict=False))
    output = home.run_cli(
        "reproduce", "gold", file, "--quick", "--output", tmp_path / "gold.html"
    ).out
    assert re.search(rf"No change .* {np.mean(np.diff(WALK[279:400]) ** 2):.4f} ", output)
    assert re.search(r"CNN-LSTM .* 2.1758 +9.4822 +0.9487", output)
    assert re.search(r"Seed 0 +Seed 1 +Seed 2 +Seed 3 +Seed 4", output)
    by_seed = re.search(r"CNN-LSTM((?: +[\d.]+){5}) *\n", output)[1].split()
    assert len(set(by_seed)) == 5
    mean = float(re.search(r"CNN-LSTM +\S+ +(\S+)", output)[1])
    assert mean == pytest.approx(np.mean([float(mse) for mse in by_seed]), abs=1e-4)
    page = (tmp_path / "gold.html").read_text()
    assert "CNN-LSTM on daily changes" in page
    assert "We chose this reading after the literal one" in page
    ridge, no_change = (
        float(re.search(rf"{name} +\S+ +(\S+)", output)[1]) for name in ("Ridge", "No change")
    )
    assert ("Ridge leads no-change" in page) == (ridge < no_change)
    assert not (home.directory / "warehouse.sqlite").exists()


def test_grid_search_does_not_depend_on_test_set(monkeypatch):
    monkeypatch.setattr("metalcast.studies.gold._QUICK_DIVISOR", 1000)

    def build_tables(values):
        prices = StudyPrices("walk", np.array(DAYS[:300], "datetime64[D]"), values)
        return {
            section.title: section.table
            for section in reproduce_study(prices, True, 0, True, skip_tracking).sections
        }

    first, second = build_tables(WALK[:300]), build_tables(np.r_[WALK[:210], 2 * WALK[210:300]])
    assert len(first["Grid search"].rows) == 18
    assert first["Grid search"] == second["Grid search"]
    assert first["MSE by seed"] != second["MSE by seed"]


@pytest.mark.parametrize("model", ["CNN-LSTM", "LSTM", "SVR", "Ridge"])
def test_only_relative_windows_follow_prices_above_training_range(model):
    def forecast_after_jump(interpretation, jump):
        values = np.r_[WALK[:210], WALK[210:300] + jump]
        # The first windows span the jump.
        return forecast_test_days(
            model, interpretation.reduce_iterations(1000), values, 210, 0, skip_tracking
        )[LOOK_BACK:]

    np.testing.assert_allclose(
        forecast_after_jump(RELATIVE, 500) - forecast_after_jump(RELATIVE, 0), 500, atol=1e-3
    )
    assert not np.allclose(
        forecast_after_jump(LITERAL, 500) - forecast_after_jump(LITERAL, 0), 500, atol=1
    )


@pytest.mark.parametrize("model", ["LSTM", "Ridge"])
@pytest.mark.parametrize("interpretation", [RELATIVE, LITERAL], ids=["relative", "literal"])
def test_gold_forecast_depends_only_on_earlier_days(model, interpretation):
    first, second = (
        forecast_test_days(
            model, interpretation.reduce_iterations(1000), values, 210, 0, skip_tracking
        )
        for values in (WALK[:300], np.r_[WALK[:250], 2 * WALK[250:300]])
    )
    np.testing.assert_array_equal(first[:41], second[:41])
    assert first[41] != second[41]


def test_short_file_is_rejected(home, tmp_path):
    file = write_prices(tmp_path / "short.csv", zip(DAYS[:50], WALK, strict=False))
    assert "has 50 prices" in home.run_cli("reproduce", "gold", file, code=1).err
