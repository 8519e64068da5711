"""The empirical distribution of past errors, in units of volatility."""

import numpy as np

from metalcast.arrays import Floats
from metalcast.models.history import History

_CALIBRATION_HALF_LIFE = 80
# In volatilities. It keeps one squeeze, or a move after weeks of repeated prices, out of the paths.
_MAX_RESIDUAL = 8.0


def standardise_returns(log_returns: Floats, history: History) -> Floats:
    """Divide `log_returns`, one per row of `history`, by volatility; drop NaNs and winsorise."""
    residuals = log_returns / history.volatility
    return np.clip(residuals[~np.isnan(residuals)], -_MAX_RESIDUAL, _MAX_RESIDUAL)


def compute_centred_quantiles(sample: Floats, count: int) -> Floats:
    """Return `count` evenly spaced quantiles of `sample`, less their mean."""
    positions = (np.arange(count) + 0.5) / count * (len(sample) + 1) - 1
    quantiles = np.interp(positions, np.arange(len(sample)), np.sort(sample))
    centred: Floats = quantiles - quantiles.mean()
    return centred


def compute_recency_weights(count: int) -> Floats:
    """Return `count` exponentially decaying weights, oldest first; the last is 1."""
    return np.exp2(-np.arange(count)[::-1] / _CALIBRATION_HALF_LIFE)


def compute_calibration_factor(errors: Floats) -> float:
    """Return the recency-weighted mean absolute error over the unweighted one."""
    sizes = np.abs(errors) + 1e-9
    return float(np.average(sizes, weights=compute_recency_weights(len(sizes))) / sizes.mean())
