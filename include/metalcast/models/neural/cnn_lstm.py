"""Convolution, max pooling, two LSTM(64) layers and dropout, on the recent daily log returns."""

from metalcast.models.neural.recurrent import RecurrentModel


class CnnLstm(RecurrentModel):
    """The late move, plus a convolutional LSTM on the recent daily moves."""

    encoder = "cnn_lstm"
