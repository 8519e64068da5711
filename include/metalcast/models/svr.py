"""Support vector regression on the recent daily log returns, one regressor per key horizon."""

import numpy as np

from metalcast.arrays import Floats, Integers, NamedArrays
from metalcast.domain.horizons import KEY_HORIZONS, interpolate_horizons
from metalcast.models.supervised import Samples, SupervisedModel


class Svr(SupervisedModel):
    """The late move, plus a support vector regression on the recent daily moves.

    A `Fit` holds arrays only, so the regressors are stored as their inputs and dual coefficients.
    """

    def fit(self, samples: Samples, rows: Integers, targets: Floats) -> NamedArrays:
        from sklearn.svm import SVR

        inputs = samples.standardise_recent_returns(rows).astype(np.float32)
        kernel = _compute_kernel(inputs, inputs)
        duals = np.zeros((len(rows), len(KEY_HORIZONS)))
        for column, horizon in enumerate(KEY_HORIZONS):
            regressor = SVR(kernel="precomputed", C=0.3, epsilon=0.3)
            # Regression uses no seed, but without one `fit` draws from NumPy's global generator.
            regressor.random_state = 0
            regressor.fit(kernel, targets[:, horizon - 1])
            duals[regressor.support_, column] = regressor.dual_coef_[0]
        return {"inputs": inputs, "duals": duals, "drift": (kernel @ duals).mean(axis=0)}

    def apply(self, parameters: NamedArrays, samples: Samples, rows: Integers) -> Floats:
        kernel = _compute_kernel(samples.standardise_recent_returns(rows), parameters["inputs"])
        forecasts = kernel @ parameters["duals"] - parameters["drift"]
        return np.array([interpolate_horizons(forecast) for forecast in forecasts])


def _compute_kernel(left: Floats, right: Floats) -> Floats:
    """Return the RBF kernel with gamma = 1 / feature count, in float64, [left rows, right rows]."""
    from sklearn.metrics.pairwise import rbf_kernel

    return np.asarray(rbf_kernel(left.astype(float), right.astype(float)))
