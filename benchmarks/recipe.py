"""The recipe: the nickel study's method with stock PyEMD and Keras, retrained for each series."""

import time

import numpy as np

from metalcast.arrays import Floats

_PRICE_COUNT = 2400
_COMPONENT_COUNT = 10
_EPOCHS = 30
_BATCH_SIZE = 32
# The study sets look-backs by peak spacing, which reaches hundreds of days. This is cheaper.
_LOOK_BACK = 10


def time_recipe(histories: list[list[float]]) -> float:
    start = time.perf_counter()
    for prices in histories:
        _forecast_next_day(np.array(prices))
    return time.perf_counter() - start


def _forecast_next_day(prices: Floats) -> float:
    import keras
    from PyEMD import EEMD

    signal = prices[-_PRICE_COUNT:]
    modes = EEMD(trials=100, parallel=False).eemd(signal)[: _COMPONENT_COUNT - 1]
    modes = np.vstack([modes, np.zeros((_COMPONENT_COUNT - 1 - len(modes), len(signal)))])
    forecast = 0.0
    for component in (*modes, signal - modes.sum(axis=0)):
        minimum, value_range = component.min(), np.ptp(component) or 1.0
        windows = np.lib.stride_tricks.sliding_window_view(
            (component - minimum) / value_range, _LOOK_BACK
        )
        layers = [keras.Input((_LOOK_BACK, 1)), keras.layers.LSTM(32), keras.layers.Dense(1)]
        model = keras.Sequential(layers)
        model.compile("adam", "mse")
        model.fit(windows[:-1, :, None], windows[1:, -1], _BATCH_SIZE, _EPOCHS, verbose=0)
        forecast += float(minimum + value_range * model(windows[-1:, :, None])[0, 0].numpy())
    return forecast
