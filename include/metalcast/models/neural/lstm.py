"""One LSTM(32) on the recent daily log returns: `eemd_lstm` without the decomposition."""

from metalcast.models.neural.recurrent import RecurrentModel


class Lstm(RecurrentModel):
    """The late move, plus an LSTM on the recent daily moves."""

    encoder = "lstm"
