"""Training in Keras. A network is compiled once per architecture, and reused for every fit."""

import os
from functools import cache
from math import ceil
from typing import Any, NamedTuple

import numpy as np

from metalcast.arrays import Floats, NamedArrays
from metalcast.models.neural.architecture import Architecture, Optimiser
from metalcast.models.neural.inference import CONVOLUTION, FIRST_LSTM, LAST_LSTM, POOL_SIZE
from metalcast.progress import ProgressTracker, skip_tracking

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# oneDNN's kernels gain nothing at these sizes, and print a notice at every start.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
os.environ["KERAS_BACKEND"] = "tensorflow"

import keras
import tensorflow as tf

# One thread each, so that results do not depend on the core count and other tasks get the cores.
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
tf.get_logger().setLevel("ERROR")

# Inputs are padded to multiples of these, because every new shape would compile the graph again.
_ROW_BLOCK_SIZE = 2048
_STEP_BLOCK_SIZE = 128
_HEAD = "head"


class FittedParameters(NamedTuple):
    """Parameters in float32. The encoder's are named "layer/variable", for `FrozenEncoder`."""

    encoder: NamedArrays
    head: NamedArrays


def build_keras_model(architecture: Architecture) -> Any:
    """Build the model. `FrozenEncoder` must match its layers up to the dropout."""
    layers = keras.layers
    sequence = keras.Input((architecture.look_back,))
    side_inputs = keras.Input((architecture.side_input_count,))
    hidden = layers.Reshape((architecture.look_back, 1))(sequence)
    if architecture.encoder == "cnn_lstm":
        hidden = layers.Conv1D(32, 3, padding="causal", activation="relu", name=CONVOLUTION)(hidden)
        hidden = layers.MaxPooling1D(POOL_SIZE)(hidden)
        hidden = layers.LSTM(64, return_sequences=True, name=FIRST_LSTM)(hidden)
        hidden = layers.LSTM(64, name=LAST_LSTM)(hidden)
        hidden = layers.Dropout(0.2)(hidden)
    else:
        hidden = layers.LSTM(32, name=LAST_LSTM)(hidden)
    head = layers.Dense(
        architecture.output_count,
        use_bias=not architecture.is_driftless,
        kernel_initializer="zeros" if architecture.is_driftless else "glorot_uniform",
        name=_HEAD,
    )
    return keras.Model([sequence, side_inputs], head(layers.Concatenate()([hidden, side_inputs])))


def extract_parameters(model: Any) -> FittedParameters:
    encoder = {
        f"{layer.name}/{variable.name}": variable.numpy()
        for layer in model.layers
        for variable in layer.weights
        if layer.name != _HEAD
    }
    return FittedParameters(
        encoder, {weight.name: weight.numpy() for weight in model.get_layer(_HEAD).weights}
    )


class Network:
    """A Keras model, its Adam optimiser and their XLA-compiled training loop."""

    def __init__(self, architecture: Architecture, optimiser: Optimiser) -> None:
        self._architecture, self._batch_size = architecture, optimiser.batch_size
        self._model = build_keras_model(architecture)
        self._adam = keras.optimizers.Adam(
            optimiser.learning_rate, optimiser.beta_1, optimiser.beta_2
        )
        self._adam.build(self._model.trainable_variables)
        self._state = [*self._model.variables, *self._adam.variables]
        self._initial_adam_state = [variable.numpy() for variable in self._adam.variables]
        self._run_compiled_steps = tf.function(self._run_steps, jit_compile=True, autograph=False)

    def fit(
        self,
        sequences: Floats,
        side_inputs: Floats,
        targets: Floats,
        step_count: int,
        seed: int,
        track: ProgressTracker = skip_tracking,
    ) -> FittedParameters:
        """Reset to the initial state for `seed`, then take `step_count` mini-batch steps.

        `sequences` is [rows, look-back], `side_inputs` [rows, inputs], `targets` [rows, outputs].
        """
        initial_state = [*_get_initial_values(self._architecture, seed), *self._initial_adam_state]
        for variable, value in zip(self._state, initial_state, strict=True):
            variable.assign(value)
        data = [
            tf.constant(_pad_rows(array, _ROW_BLOCK_SIZE))
            for array in (sequences, side_inputs, targets)
        ]
        generator, batch_size = np.random.default_rng(seed), self._batch_size
        # Row -1 pads an epoch's last batch, and is masked out of the loss.
        padding = np.full(-len(targets) % batch_size, -1)
        epochs = ceil(step_count / ceil(len(targets) / batch_size))
        permutations = [np.r_[generator.permutation(len(targets)), padding] for _ in range(epochs)]
        batches = np.reshape(permutations, (-1, batch_size))[:step_count]
        starts = range(0, step_count, _STEP_BLOCK_SIZE)
        label = f"Training {self._architecture.encoder} for {step_count:,} steps"
        for start in track(starts, label, len(starts)):
            block = batches[start : start + _STEP_BLOCK_SIZE]
            self._run_compiled_steps(
                *data, _pad_rows(block, _STEP_BLOCK_SIZE, np.int32), tf.constant(len(block))
            )
        return extract_parameters(self._model)

    def _run_steps(
        self, sequences: Any, side_inputs: Any, targets: Any, batches: Any, step_count: Any
    ) -> None:
        def run_step(index: Any) -> tuple[Any]:
            rows = tf.maximum(batches[index], 0)
            loss_mask = tf.cast(batches[index] >= 0, tf.float32)
            with tf.GradientTape() as tape:
                inputs = [tf.gather(sequences, rows), tf.gather(side_inputs, rows)]
                errors = self._model(inputs, training=True) - tf.gather(targets, rows)
                losses = tf.reduce_mean(tf.square(errors), axis=1)
                loss = tf.reduce_sum(losses * loss_mask) / tf.reduce_sum(loss_mask)
            self._adam.apply(tape.gradient(loss, self._model.trainable_variables))
            return (index + 1,)

        tf.while_loop(lambda index: index < step_count, run_step, (0,))


get_shared_network = cache(Network)


@cache
def _get_initial_values(architecture: Architecture, seed: int) -> list[Any]:
    """Return a new model's initial parameters, and its dropout's random state."""
    keras.utils.set_random_seed(seed)
    return [variable.numpy() for variable in build_keras_model(architecture).variables]


def _pad_rows(array: np.ndarray[Any, Any], multiple: int, dtype: type = np.float32) -> Any:
    padded: Any = np.zeros((len(array) + -len(array) % multiple, *array.shape[1:]), dtype)
    padded[: len(array)] = array
    return padded
