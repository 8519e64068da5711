"""The base of all trained models: the late move, standardised targets and a validation split."""

from abc import abstractmethod
from functools import cached_property

import numpy as np

from metalcast.arrays import Floats, Integers, NamedArrays
from metalcast.domain.horizons import HORIZONS, KEY_HORIZONS
from metalcast.models.history import History
from metalcast.models.protocol import Estimate, Fit, HeldOut, Model
from metalcast.models.signal_regression import predict_signal_returns

_VALIDATION_FRACTION = 0.1
# Inputs and targets are limited to this, so that one squeeze dominates neither fit nor forecast.
MAX_STANDARDISED_VALUE = 4.0


class Samples:
    """The inputs and targets at each row of `history`, for its component or else its log price."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.values = history.component.tails[:, -1] if history.component else history.log_prices

    @cached_property
    def late_move_returns(self) -> Floats:
        """The next session's change in `values` that the late move implies, [rows]."""
        return predict_signal_returns(self.history, self.values, self.history.late_move)

    def compute_targets(self, rows: Integers, horizons: Integers = HORIZONS) -> Floats:
        """Return standardised changes net of the late move, [rows, horizons]; NaN until matured."""
        history = self.history
        scale = history.scale(rows, horizons)
        # Limiting by the price's return keeps the components' targets adding up to the price's.
        absolute_returns = np.abs(history.changes(history.log_prices, rows, horizons))
        changes = history.changes(self.values, rows, horizons) - self.late_move_returns[rows, None]
        return changes / np.maximum(scale, absolute_returns / MAX_STANDARDISED_VALUE)

    def standardise_recent_returns(self, rows: Integers) -> Floats:
        """Return `history.recent_moves` in volatilities, clipped, [rows, lags]."""
        returns = self.history.recent_moves[rows] / self.history.volatility[rows, None]
        return np.clip(returns, -MAX_STANDARDISED_VALUE, MAX_STANDARDISED_VALUE)


class SupervisedModel(Model):
    """A model that learns to map rows to standardised targets at every horizon."""

    fewest_training_origins = 250
    follows_late_move = True

    @abstractmethod
    def fit(self, samples: Samples, rows: Integers, targets: Floats) -> NamedArrays:
        """Learn parameters from `targets`, [rows, horizons], which have zero mean and no NaN."""

    @abstractmethod
    def apply(self, parameters: NamedArrays, samples: Samples, rows: Integers) -> Floats:
        """Return standardised forecasts, [rows, horizons]."""

    def apply_updated(self, parameters: NamedArrays, samples: Samples, rows: Integers) -> Floats:
        """Forecast the last of `rows`, none of which `parameters` were trained on, [horizons]."""
        forecast: Floats = self.apply(parameters, samples, rows[-1:])[0]
        return forecast

    def train(self, history: History) -> Fit:
        samples = Samples(history)
        validation_start = len(history) - round(_VALIDATION_FRACTION * len(history))
        # The gap keeps the training targets from overlapping the validation rows.
        training_rows = np.arange(validation_start - HORIZONS[-1])
        validation_rows = np.arange(validation_start, len(history))
        targets = samples.compute_targets(training_rows)
        drift = np.nansum(targets, axis=0) / np.maximum(1, (~np.isnan(targets)).sum(axis=0))
        parameters = self.fit(samples, training_rows, np.nan_to_num(targets - drift))
        forecasts = self.apply(parameters, samples, validation_rows)[:, KEY_HORIZONS - 1]
        return Fit(
            parameters | {"training_row_count": np.array(len(training_rows))},
            HeldOut(forecasts, samples.compute_targets(validation_rows, KEY_HORIZONS)),
        )

    def predict(self, fit: Fit, history: History) -> Estimate:
        samples = Samples(history)
        unseen_rows = np.arange(int(fit.parameters["training_row_count"]), len(history))
        forecast = self.apply_updated(fit.parameters, samples, unseen_rows)
        return Estimate(
            samples.late_move_returns[-1], forecast * history.scale(unseen_rows[-1:], HORIZONS)[0]
        )
