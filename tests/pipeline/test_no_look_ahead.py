"""A forecast is a pure function of the settings and the prices up to its as-of date."""

from datetime import date
from inspect import stack

import numpy as np
import pytest

from metalcast.models.protocol import Estimate, Model
from metalcast.models.registry import MODELS
from tests.support.homes import (
    LEARNED_MODELS,
    HomeDriver,
    list_sessions,
    make_gold_prices,
    make_metal_prices,
    truncate_prices,
)

pytestmark = pytest.mark.integration

CUTOFF = date(2024, 7, 10)


def forecast_as_of(home, day):
    """Return every row issued at the origin of `day`, without `actual`, which is known later."""
    home.run("--as-of", day)
    origin = max(row["origin_date"] for row in home.read_view("vintages", as_of_date=day))
    rows = [
        row
        for view in ("forecasts", "components", "weights", "monthly_vintages")
        for row in home.read_stable_columns(view, origin_date=origin)
    ]
    return [{name: row[name] for name in row if name != "actual"} for row in rows]


def perturb_later_prices(prices, day):
    rng = np.random.default_rng(0)
    return {
        name: {d: p if d <= day else round(p * rng.uniform(0.98, 1.02), 2) for d, p in rows.items()}
        for name, rows in prices.items()
    }


def forecast_with_three_futures(tmp_path, prices, day, models):
    """Forecast as of `day` with the later prices unchanged, perturbed and removed."""
    results = []
    for name, variant in {
        "real": prices,
        "changed": perturb_later_prices(prices, day),
        "removed": truncate_prices(prices, day),
    }.items():
        home = HomeDriver(tmp_path / name)
        home.use_models(*models)
        home.configure("series.lme_zinc.budgets", **{"2024": prices["lme_zinc"][day]})
        home.load(variant)
        if name == "changed":
            home.run()
        results.append(forecast_as_of(home, day))
    return results


def test_later_prices_change_no_model_blend_interval_or_average(tmp_path):
    real, changed, removed = forecast_with_three_futures(
        tmp_path, make_metal_prices(), CUTOFF, LEARNED_MODELS
    )
    assert {row.get("model") for row in real} == {*MODELS, "headline", None}
    assert any(row.get("p_above_budget") for row in real)
    assert real == changed == removed


def test_later_prices_change_forecast_of_leaky_model(tmp_path, monkeypatch):
    class Leaky(Model):
        def predict(self, fit, history):
            walk = next(f.frame.f_locals["walk"] for f in stack(0) if "walk" in f.frame.f_locals)
            return Estimate(walk.timeline.history.log_prices[-1] - history.log_prices[-1])

    # The pipeline loads no price after the as-of date, so only a backtest can leak.
    monkeypatch.setitem(MODELS, "leaky", Leaky)
    by_future = []
    for name, prices in {
        "real": make_metal_prices(),
        "removed": truncate_prices(make_metal_prices(), CUTOFF),
    }.items():
        by_future.append(run_backtest(HomeDriver(tmp_path / name), prices, []))
    differing = {a["model"] for a, b in zip(*by_future, strict=True) if a != b}
    assert "leaky" in differing
    assert differing <= {"leaky", "headline"}


def run_backtest(home, prices, models):
    home.use_models(*models)
    home.load(prices)
    home.run_cli("backtest", "--from", "2024-06-27", "--to", CUTOFF)
    return [row | {"actual": None} for row in home.read_stable_columns("forecasts")]


def test_backtest_with_later_prices_equals_run_without_them(home, reference_home):
    backtest = run_backtest(home, make_metal_prices(), LEARNED_MODELS)
    assert {row["model"] for row in backtest} == {*MODELS, "headline"}
    reference_home.use_models(*LEARNED_MODELS)
    reference_home.load(truncate_prices(make_metal_prices(), CUTOFF))
    reference_home.run("--as-of", CUTOFF)
    run = [
        row | {"actual": None}
        for row in reference_home.read_stable_columns("forecasts", horizon=[1, 5, 21, 63])
    ]
    assert len(run) == 5 * 10 * 4
    assert [row for row in run if row not in backtest] == []


@pytest.mark.parametrize("day", [CUTOFF, date(2024, 7, 11)], ids=["while held", "once confirmed"])
def test_held_price_counts_only_from_confirmation_date(tmp_path, day):
    fixings = make_metal_prices()["lme_zinc"]
    prices = {"lme_zinc": {d: round(p * 1.3, 2) if d >= CUTOFF else p for d, p in fixings.items()}}
    real, changed, removed = forecast_with_three_futures(tmp_path, prices, day, ["ridge"])
    assert real == changed == removed
    assert real[0]["origin_date"] == (date(2024, 7, 9) if day == CUTOFF else day)
    assert HomeDriver(tmp_path / "real").read_view("vintages", origin_date=CUTOFF) == []


def test_five_incremental_runs_equal_single_run(any_home, reference_home):
    run_dates = list_sessions(date(2024, 6, 27), date(2024, 7, 3))
    for home in (any_home, reference_home):
        home.use_models("eemd_lstm", "ridge")
    for day in run_dates:
        any_home.load(truncate_prices(make_metal_prices(), day))
        incremental = forecast_as_of(any_home, day)
    reference_home.load(truncate_prices(make_metal_prices(), run_dates[-1]))
    assert incremental == forecast_as_of(reference_home, run_dates[-1])


def test_shanghai_follows_world_gold_during_holiday_up_to_as_of_date(home):
    home.load(make_gold_prices())
    days = [date(2024, 2, 8), date(2024, 2, 13), date(2024, 2, 18), date(2024, 2, 16)]
    forecasts = []
    for day in days:
        home.run("--series", "gold_shanghai", "--as-of", day)
        [row] = home.read_view("latest", horizon=1)
        assert (row["origin_date"], row["target_date"]) == (days[0], date(2024, 2, 19))
        forecasts.append(row["forecast"])
    assert len(set(forecasts)) == 3
    assert forecasts[2] == forecasts[3]


def test_no_model_shows_skill_on_random_walks(home):
    home.use_models(*LEARNED_MODELS)
    home.configure("training", origins=600)
    days = list_sessions(date(2019, 1, 1), date(2023, 12, 31), "weekdays")
    walks = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, (4, len(days))).cumsum(axis=1))
    home.load(
        {f"walk_{i}": dict(zip(days, walk.round(4), strict=True)) for i, walk in enumerate(walks)}
    )
    home.run_cli("backtest", "--from", days[-501])
    scores = home.read_view("scores", horizon=1, score_window="all")
    for model in (*MODELS, "headline"):
        model_rows = [row for row in scores if row["model"] == model]
        assert sum(row["n"] for row in model_rows) == 2000
        assert np.mean([row["mse_ratio"] for row in model_rows]) >= 0.97, model
