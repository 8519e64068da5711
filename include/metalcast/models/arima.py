"""ARIMA(p, 1, q) on the residual of the late-move regression, with the order selected by AIC."""

import warnings
from itertools import product

import numpy as np

from metalcast.arrays import Floats, Integers, NamedArrays
from metalcast.domain.horizons import HORIZONS
from metalcast.models.supervised import Samples, SupervisedModel

_MAX_ORDER = 2
# The AR(infinity) representation is truncated here; later coefficients are negligible.
_LAG_COUNT = 64


class Arima(SupervisedModel):
    """The late move, plus an ARIMA model of what it leaves unexplained.

    The fitted process is stored as a [lags, horizons] matrix, so only training needs statsmodels.
    """

    def fit(self, samples: Samples, rows: Integers, targets: Floats) -> NamedArrays:
        from statsmodels.tsa.arima_process import arma2ar

        ar, ma = fit_arma(targets[:, 0])
        lag_weights = -arma2ar(np.r_[1, -ar], np.r_[1, ma], _LAG_COUNT + 1)[:0:-1]
        # Each row expresses one return, past or future, as a linear combination of the lags.
        returns = np.vstack([np.eye(_LAG_COUNT), np.zeros((len(HORIZONS), _LAG_COUNT))])
        for step in range(len(HORIZONS)):
            returns[_LAG_COUNT + step] = lag_weights @ returns[step : _LAG_COUNT + step]
        return {"coefficients": returns[_LAG_COUNT:].cumsum(axis=0).T / np.sqrt(HORIZONS)}

    def apply(self, parameters: NamedArrays, samples: Samples, rows: Integers) -> Floats:
        lag_rows = np.arange(rows[0] - _LAG_COUNT, rows[-1])
        returns = np.nan_to_num(samples.compute_targets(lag_rows, HORIZONS[:1])[:, 0])
        windows = np.lib.stride_tricks.sliding_window_view(returns, _LAG_COUNT)
        return windows @ parameters["coefficients"]


def fit_arma(returns: Floats) -> tuple[Floats, Floats]:
    """Return the AR and MA coefficients of the stationary, zero-mean ARMA with the lowest AIC.

    Each order is estimated by Hannan-Rissanen and scored by its exact likelihood, which is far
    cheaper than maximising that likelihood.
    """
    from statsmodels.tsa.arima.model import ARIMA

    best_coefficients, min_aic = (np.zeros(0), np.zeros(0)), np.inf
    if not returns.any():
        return best_coefficients
    for ar_order, ma_order in product(range(_MAX_ORDER + 1), repeat=2):
        process = ARIMA(returns, order=(ar_order, 0, ma_order), trend="n")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                fitted = process.fit(method="hannan_rissanen", cov_type="none", low_memory=True)
            except ValueError:
                continue  # This order's estimate is not stationary, or not invertible.
        if fitted.aic < min_aic:
            best_coefficients, min_aic = (fitted.arparams, fitted.maparams), fitted.aic
    return best_coefficients
