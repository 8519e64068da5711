"""Weighted ridge regression of the next session's log return on signals such as the late move."""

import numpy as np

from metalcast.arrays import Floats
from metalcast.domain.horizons import KEY_HORIZONS
from metalcast.models.history import History

# In volatilities. A row with a larger return or signal is downweighted, to bound its influence.
_OUTLIER_THRESHOLD = 3.0
_RIDGE_PENALTY = 2.0


def predict_signal_returns(history: History, log_values: Floats, *signals: Floats) -> Floats:
    """Return the one-session change in `log_values` that `signals` imply at each row, [rows].

    The regression is fitted on all rows whose outcome is known. It is linear in `log_values`, so
    the results for the EEMD components add up to the result for the log price.
    """
    rows = np.arange(len(history))
    inputs = np.column_stack(signals) / history.volatility[:, None]
    inputs[np.isnan(inputs)] = 0.0
    price_returns, targets = (
        history.changes(values, rows, KEY_HORIZONS[:1])[:, 0] / history.volatility
        for values in (history.log_prices, log_values)
    )
    is_matured = ~np.isnan(targets)
    design = inputs[is_matured]
    magnitudes = np.maximum(np.abs(price_returns[is_matured]), np.abs(design).max(axis=1))
    weighted_design = design.T / np.maximum(1.0, magnitudes / _OUTLIER_THRESHOLD) ** 2
    gram = weighted_design @ design + _RIDGE_PENALTY * np.eye(len(signals))
    coefficients = np.linalg.solve(gram, weighted_design @ targets[is_matured])
    return np.asarray(inputs @ coefficients * history.volatility)
