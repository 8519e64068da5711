"""The headline's weights, fitted to the models' matured out-of-sample errors."""

import numpy as np

from metalcast.arrays import Floats, Integers
from metalcast.domain.horizons import KEY_HORIZONS, interpolate_horizons
from metalcast.models.history import History
from metalcast.models.supervised import MAX_STANDARDISED_VALUE

# The ridge penalty toward the anchor model, in independent errors of typical size.
_PRIOR_STRENGTH = 3.0


def fit_blend_weights(history: History, rows: Integers, forecasts: Floats, anchor: int) -> Floats:
    """Return non-negative least-squares weights that sum to one: [key horizons, models].

    Args:
        history: The rows up to the origin. A forecast without an outcome in them is ignored.
        rows: The earlier origins.
        forecasts: The log returns forecast at `rows`: [rows, models, key horizons].
        anchor: The index of the model toward which the weights are shrunk.
    """
    identity = np.eye(forecasts.shape[1])
    weights = np.tile(identity[anchor], (len(KEY_HORIZONS), 1))
    # This maps weights that sum to one to their difference from the anchor's unit vector.
    penalty = np.sqrt(_PRIOR_STRENGTH) * (identity - identity[anchor, :, None])
    outcomes = history.changes(history.log_prices, rows, KEY_HORIZONS)
    scales = np.maximum(
        history.scale(rows, KEY_HORIZONS), np.abs(outcomes) / MAX_STANDARDISED_VALUE
    )
    for column, horizon in enumerate(KEY_HORIZONS):
        is_matured = ~np.isnan(outcomes[:, column])
        errors = forecasts[is_matured, :, column] - outcomes[is_matured, column, None]
        errors /= scales[is_matured, column, None]
        if errors[:, anchor].any():
            # Targets overlap, so `horizon` consecutive errors count as one independent error.
            errors /= np.sqrt(horizon * np.mean(errors[:, anchor] ** 2))
            weights[column] = solve_simplex_weights(np.vstack([errors, penalty]))
    return weights


def solve_simplex_weights(errors: Floats) -> Floats:
    """Minimise the norm of `errors @ weights` over non-negative weights that sum to one.

    The solution is proportional to that of non-negative least squares (NNLS) with one more
    equation, `sum(weights) = 1`. `errors` is [rows, models].
    """
    from scipy.optimize import nnls

    solution, _ = nnls(
        np.vstack([errors, np.ones(errors.shape[1])]), np.r_[np.zeros(len(errors)), 1]
    )
    weights: Floats = solution / solution.sum()
    return weights


def blend_log_returns(weights: Floats, log_returns: Floats) -> Floats:
    """Average `log_returns`, [models, horizons], under `weights`, [key horizons, models]."""
    interpolated = np.array([interpolate_horizons(column) for column in weights.T])
    return (interpolated * log_returns).sum(axis=0)
