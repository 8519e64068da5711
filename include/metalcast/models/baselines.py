"""The models that need no training."""

from metalcast.models.history import History
from metalcast.models.protocol import Estimate, Fit, Model
from metalcast.models.signal_regression import predict_signal_returns


class NoChange(Model):
    """The unchanged price: the benchmark for every other model."""

    def predict(self, fit: Fit, history: History) -> Estimate:
        return Estimate(0.0)


class LateClose(Model):
    """One coefficient on the late move, and no change after that."""

    follows_late_move = True

    def predict(self, fit: Fit, history: History) -> Estimate:
        return Estimate(predict_signal_returns(history, history.log_prices, history.late_move)[-1])


class LateBasis(Model):
    """The late move, corrected for the close's persistent bias and for a jump in the basis."""

    follows_late_move = True

    def predict(self, fit: Fit, history: History) -> Estimate:
        signals = (history.late_move, history.late_move_bias, history.basis_change)
        return Estimate(predict_signal_returns(history, history.log_prices, *signals)[-1])
