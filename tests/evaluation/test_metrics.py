import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_1samp
from sklearn import metrics

from metalcast.domain.vintages import RANGE_QUANTILES
from metalcast.evaluation.drift import describe_drift
from metalcast.evaluation.metrics import (
    compute_diebold_mariano_p_value,
    compute_losses,
    score_groups,
)

NO_INTERVAL_SCORES = dict.fromkeys(["pinball", "coverage_80", "coverage_95"])


def simulate_forecasts():
    rng = np.random.default_rng(0)
    no_change = 100 * np.exp(np.cumsum(rng.normal(0, 0.01, 300)))
    forecast = no_change * np.exp(rng.normal(0, 0.004, 300))
    return forecast, forecast * np.exp(rng.normal(0, 0.01, 300)), no_change


def make_losses(forecast, actual, no_change, bounds=(np.nan,) * 4, **keys):
    columns = {"forecast": forecast, "actual": actual, "no_change": no_change, **keys}
    return compute_losses(pd.DataFrame(columns | dict(zip(RANGE_QUANTILES, bounds, strict=True))))


def score_forecasts(forecast, actual, no_change, horizon, **columns):
    [scores] = score_groups(
        make_losses(forecast, actual, no_change, horizon=horizon, **columns), ["horizon"]
    )
    return scores


def test_point_scores_match_scikit_learn_and_scipy():
    forecast, actual, no_change = simulate_forecasts()
    loss, benchmark_loss = np.log(forecast / actual) ** 2, np.log(no_change / actual) ** 2
    assert score_forecasts(forecast, actual, no_change, 1) == pytest.approx(
        {
            "horizon": 1,
            "n": 300,
            "mse": metrics.mean_squared_error(actual, forecast),
            "mae": metrics.mean_absolute_error(actual, forecast),
            "r2": metrics.r2_score(actual, forecast),
            "mse_ratio": loss.mean() / benchmark_loss.mean(),
            "hit_rate": metrics.accuracy_score(actual > no_change, forecast > no_change),
            # At horizon 1, the corrected Diebold-Mariano test equals Student's t-test.
            "p_value": ttest_1samp(benchmark_loss - loss, 0, alternative="greater").pvalue,
            **NO_INTERVAL_SCORES,
        }
    )


def test_interval_scores_match_scikit_learn():
    forecast, actual, no_change = simulate_forecasts()
    bounds = forecast[:, None] * [0.99, 1.01, 0.98, 1.02]
    pinball_losses = [
        metrics.mean_pinball_loss(np.log(actual), np.log(bound), alpha=quantile)
        for bound, quantile in zip(bounds.T, (0.1, 0.9, 0.025, 0.975), strict=True)
    ]
    scores = score_forecasts(forecast, actual, no_change, 1, bounds=bounds.T)
    assert {name: scores[name] for name in NO_INTERVAL_SCORES} == pytest.approx(
        {
            "pinball": np.mean(pinball_losses),
            "coverage_80": np.mean(abs(actual / forecast - 1) <= 0.01),
            "coverage_95": np.mean(abs(actual / forecast - 1) <= 0.02),
        }
    )


@pytest.mark.parametrize("horizon", [1, 5])
def test_equally_accurate_forecasts_are_rejected_at_nominal_rate(horizon):
    rng = np.random.default_rng(horizon)

    def draw_losses():
        return np.convolve(rng.normal(size=250 + horizon), np.ones(horizon), "valid") ** 2

    is_rejected = [
        compute_diebold_mariano_p_value(draw_losses() - draw_losses(), horizon) < 0.05
        for _ in range(3000)
    ]
    assert 0.035 < np.mean(is_rejected) < 0.07


@given(st.lists(st.integers(1, 130), min_size=1, max_size=6), st.integers(0, 99))
def test_interleaved_groups_score_as_separate_sequences(group_sizes, seed):
    rng = np.random.default_rng(seed)
    prices = rng.uniform(90, 110, (3, sum(group_sizes)))
    group_ids = rng.permutation(np.repeat(range(len(group_sizes)), group_sizes))
    losses = make_losses(*prices, group=group_ids, horizon=1 + 4 * (group_ids % 2))
    rows = score_groups(losses, ["group", "horizon"])
    assert [row["n"] for row in rows] == group_sizes
    for row in rows:
        group_prices = prices[:, group_ids == row.pop("group")]
        assert row == pytest.approx(score_forecasts(*group_prices, row["horizon"]))


def test_constant_actual_has_no_r2():
    forecast = np.array([99.0, 101.0, 103.0])
    assert score_forecasts(forecast, np.full(3, 100.1), forecast, 1)["r2"] is None


def test_too_few_origins_give_no_p_value():
    differentials = np.random.default_rng(0).normal(size=100)
    assert compute_diebold_mariano_p_value(differentials[:99], 5) is None
    assert compute_diebold_mariano_p_value(differentials, 5) is not None


@pytest.mark.parametrize(
    ("recent_error", "half_width", "is_active", "expected"),
    [
        pytest.param(0.7, 2, False, None, id="unchanged accuracy"),
        pytest.param(1.0, 2, False, "1.00 of no-change's", id="large error increase"),
        pytest.param(0.88, 2, False, None, id="small increase, inactive"),
        pytest.param(0.88, 2, True, "0.77 of no-change's", id="small increase, active"),
        pytest.param(0.7, 0.5, False, "range held 0%", id="low coverage"),
    ],
)
def test_drift_is_reported_only_beyond_threshold(recent_error, half_width, is_active, expected):
    forecast = np.exp(0.01 * np.r_[np.full(200, 0.7), np.full(60, recent_error)])
    bounds = [forecast * np.exp(0.01 * half_width * sign) for sign in (-1, 1, -1, 1)]
    message = describe_drift(make_losses(forecast, 1.0, np.exp(0.01), bounds), is_active)
    assert message is None if expected is None else expected in message
