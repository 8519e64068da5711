"""The API neither reads nor changes the global state of the caller's libraries."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import psutil
import pytest

import metalcast
from metalcast.models.neural.architecture import Architecture, Optimiser
from tests.support.homes import SMALL_SETTINGS, make_metal_prices

pytestmark = pytest.mark.integration

PRICES = pd.Series(make_metal_prices()["lme_zinc"])
# Reports the fitted parameters, because a forecast may give a network no weight.
CALLER_SCRIPT = """
import os, pickle, random, sys
import keras, numpy as np, pandas as pd, tensorflow as tf
import metalcast
from metalcast.models.neural.lstm import Lstm

class RecordedLstm(Lstm):
    def train(self, history):
        fits.append(super().train(history))
        return fits[-1]

def draw_random_numbers():
    return [
        random.random(),
        np.random.random(),
        float(tf.random.uniform(())),
        float(keras.random.uniform((), dtype="float32")),
    ]

def get_global_settings():
    return [
        tf.config.threading.get_intra_op_parallelism_threads(),
        tf.config.functions_run_eagerly(),
        tf.get_logger().level,
        keras.config.floatx(),
        keras.config.dtype_policy().name,
        {name: value for name, value in os.environ.items() if name.startswith(("TF_", "KERAS_"))},
    ]

tf.config.threading.set_intra_op_parallelism_threads(2)
tf.config.run_functions_eagerly(True)
keras.config.set_floatx("float64")
keras.config.set_dtype_policy("mixed_float16")
keras.utils.set_random_seed(7)
expected_draws = [draw_random_numbers(), draw_random_numbers()]
keras.utils.set_random_seed(7)
fits, draws, expected_settings = [], [draw_random_numbers()], get_global_settings()

prices, settings = pd.read_pickle("arguments.pickle")
rows = metalcast.forecast(prices, models=[RecordedLstm, "svr", "arima"], settings=settings)
assert [*draws, draw_random_numbers()] == expected_draws
assert get_global_settings() == expected_settings
pd.to_pickle((rows, fits[-1].parameters), "results.pickle")
"""


def find_training_processes():
    children = psutil.Process().children()
    return [
        child
        for child in children
        if child.status() != psutil.STATUS_ZOMBIE and "training_process" in child.cmdline()[-1]
    ]


def forecast_with_lstm():
    return metalcast.forecast(PRICES, models=["lstm"], settings=SMALL_SETTINGS)


def test_caller_using_tensorflow_gets_same_result_and_keeps_global_state(tmp_path):
    from metalcast.models.neural.lstm import Lstm

    fits = []

    class RecordedLstm(Lstm):
        def train(self, history):
            fits.append(super().train(history))
            return fits[-1]

    pd.to_pickle((PRICES, SMALL_SETTINGS), tmp_path / "arguments.pickle")
    (tmp_path / "caller.py").write_text(CALLER_SCRIPT)
    caller = subprocess.run(
        [sys.executable, "caller.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert caller.returncode == 0, caller.stderr
    rows, parameters = pd.read_pickle(tmp_path / "results.pickle")
    expected = metalcast.forecast(
        PRICES, models=[RecordedLstm, "svr", "arima"], settings=SMALL_SETTINGS
    )
    pd.testing.assert_frame_equal(rows, expected, check_exact=True)
    np.testing.assert_equal(parameters, fits[-1].parameters)


def test_killed_training_process_is_replaced():
    expected = forecast_with_lstm()
    [process] = find_training_processes()
    process.kill()
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    pd.testing.assert_frame_equal(forecast_with_lstm(), expected, check_exact=True)


def test_training_error_reaches_caller():
    from metalcast.models.neural.training_process import train_encoder

    empty = np.empty((0, 8))
    with pytest.raises(RuntimeError, match="training raised ZeroDivisionError"):
        train_encoder(Architecture("lstm", 8, 1), Optimiser(8), empty, empty, empty, 1, 0)
