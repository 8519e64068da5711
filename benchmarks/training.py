"""Seconds to train every component LSTM, from a cold TensorFlow, compiling included."""

import time

import numpy as np

from metalcast.domain.horizons import HORIZONS
from metalcast.models.neural.architecture import Architecture, Optimiser
from metalcast.settings import EemdSettings, TrainingSettings

# The six components' look-backs on real prices, and the rows left after the validation split.
_LOOK_BACKS = (8, 8, 16, 32, 32, 32)
_ROW_COUNT = 1287


def time_training(series_count: int, with_keras_fit: bool) -> float:
    from metalcast.models.neural import training

    options, side_input_count = TrainingSettings(), EemdSettings().components - 1
    optimiser = Optimiser(options.batch_size)
    step_count = optimiser.count_steps(options.epochs, _ROW_COUNT)
    generator = np.random.default_rng(0)
    start = time.perf_counter()
    for look_back in _LOOK_BACKS * series_count:
        architecture = Architecture("lstm", look_back, len(HORIZONS), side_input_count)
        sequences, side_inputs, targets = (
            generator.standard_normal((_ROW_COUNT, width), np.float32)
            for width in (look_back, side_input_count, len(HORIZONS))
        )
        if with_keras_fit:
            model = training.build_keras_model(architecture)
            model.compile("adam", "mse")
            model.fit(
                [sequences, side_inputs], targets, options.batch_size, options.epochs, verbose=0
            )
        else:
            network = training.get_shared_network(architecture, optimiser)
            network.fit(sequences, side_inputs, targets, step_count, options.seed)
    return time.perf_counter() - start
