"""The trailing volatility of daily log returns, shared by validation and the models."""

import numpy as np

from metalcast.arrays import Floats, Integers

# In rows. It also bounds how many later rows a revised price affects.
VOLATILITY_WINDOW = 250
_HALF_LIVES = np.array([8, 60])
_MIXTURE_WEIGHTS = np.array([0.15, 0.85])
_MIN_VOLATILITY = 1e-4


def compute_session_returns(log_prices: Floats, sessions: Integers) -> Floats:
    """Return each row's log return, scaled to one session; NaN for the first row."""
    elapsed = np.maximum(1, np.diff(sessions, prepend=sessions[0]))
    return np.diff(log_prices, prepend=np.nan) / np.sqrt(elapsed)


def compute_trailing_volatility(log_returns: Floats) -> Floats:
    """Return each row's daily standard deviation, from two exponentially weighted means.

    They average absolute returns, not squared ones, so that one squeeze does not dominate a year.
    """
    decays = 0.5 ** (np.arange(VOLATILITY_WINDOW) / _HALF_LIVES[:, None])
    weights = _MIXTURE_WEIGHTS @ (decays / decays.sum(axis=1, keepdims=True))
    volatility: Floats = np.sqrt(np.pi / 2) * compute_trailing_mean(np.abs(log_returns), weights)
    return np.fmax(volatility, _MIN_VOLATILITY)


def compute_trailing_mean(values: Floats, weights: Floats) -> Floats:
    """Return the moving average of `values` under `weights`, newest first, ignoring NaNs."""
    is_known = ~np.isnan(values)
    padding = np.zeros(len(weights) - 1)
    total, weight = (
        np.convolve(np.r_[padding, column], weights, "valid")
        for column in (np.where(is_known, values, 0.0), is_known)
    )
    means: Floats = np.divide(total, weight, out=np.full(len(values), np.nan), where=weight > 0)
    return means
