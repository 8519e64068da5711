import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from metalcast.domain.horizons import KEY_HORIZONS
from metalcast.forecasting.blend import fit_blend_weights, solve_simplex_weights
from tests.support.markets import make_timeline


@settings(max_examples=100)
@given(st.integers(0, 2**32), st.integers(1, 14), st.integers(1, 250), st.floats(0, 1))
def test_simplex_weights_meet_kkt_conditions(seed, model_count, row_count, noise_scale):
    rng = np.random.default_rng(seed)
    errors = rng.normal(size=(row_count, 1)) * rng.uniform(0.5, 2, model_count)
    errors += noise_scale * rng.normal(size=errors.shape)
    matrix = np.vstack([errors, np.eye(model_count) - np.eye(model_count)[:, :1]])
    weights = solve_simplex_weights(matrix)
    gradient = matrix.T @ matrix @ weights
    assert (weights >= 0).all()
    np.testing.assert_allclose(weights.sum(), 1)
    np.testing.assert_allclose(gradient[weights > 0], gradient.min(), rtol=1e-7, atol=1e-9)


def test_better_model_gains_more_weight_at_horizons_with_more_independent_errors():
    history, rows = make_timeline().history, np.arange(480, 730)
    outcomes = history.changes(history.log_prices, rows, KEY_HORIZONS)
    noise = np.random.default_rng(0).normal(size=outcomes.shape) * outcomes.std(axis=0)
    forecasts = np.stack([0 * outcomes, 0.3 * outcomes, noise], 1)
    weights = fit_blend_weights(history, rows, forecasts, anchor=0)
    np.testing.assert_allclose(weights.sum(axis=1), 1)
    assert (weights >= 0).all()
    assert weights[0, 1] > 0.8 > 0.4 > weights[-1, 1]
    assert weights[0, 2] < 0.1


def test_without_errors_anchor_gets_all_weight():
    weights = fit_blend_weights(make_timeline().history, np.arange(0), np.zeros((0, 3, 4)), 2)
    assert weights.tolist() == [[0, 0, 1]] * 4
