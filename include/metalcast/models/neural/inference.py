"""A trained encoder's forward pass in NumPy, so that only training needs TensorFlow.

A backtest must equal a nightly run exactly, so a row's result must not depend on its batch. The
summation order of a matrix product does, so every product here is row by row, with `np.vecmat`.
"""

import numpy as np

from metalcast.arrays import Floats, NamedArrays

# The names of the Keras layers that have parameters, in forward order.
CONVOLUTION, FIRST_LSTM, LAST_LSTM = "convolution", "first_lstm", "last_lstm"
POOL_SIZE = 2
# The gates of this many rows fit in the processor's cache.
_CHUNK_ROWS = 256


class FrozenEncoder:
    """An encoder with fixed parameters.

    It caches its last batch, because the batch of a backtest's next origin only appends a row.
    """

    def __init__(self, parameters: NamedArrays) -> None:
        self._parameters = {
            name: values.copy()
            for name, values in parameters.items()
            if name.split("/")[0] in (CONVOLUTION, FIRST_LSTM, LAST_LSTM)
        }
        self._lstm_layers = [
            _LstmLayer(parameters, layer)
            for layer in (FIRST_LSTM, LAST_LSTM)
            if f"{layer}/kernel" in parameters
        ]
        self._last_batch: tuple[Floats, Floats] | None = None

    def has_parameters(self, parameters: NamedArrays) -> bool:
        """Return whether `parameters` holds the same values that this encoder was built from."""
        return all(
            np.array_equal(parameters[name], values) for name, values in self._parameters.items()
        )

    def encode(self, sequences: Floats) -> Floats:
        """Return the last LSTM layer's final output: [rows, look-back] to [rows, units]."""
        sequences = sequences.astype(np.float32)
        encoded = np.empty((len(sequences), self._lstm_layers[-1].unit_count), np.float32)
        cached_count = 0
        if self._last_batch:
            cached_sequences, cached_encoded = self._last_batch
            if np.array_equal(sequences[: len(cached_sequences)], cached_sequences):
                cached_count = len(cached_sequences)
                encoded[:cached_count] = cached_encoded
        for start in range(cached_count, len(sequences), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            encoded[rows] = self._run_layers(sequences[rows])
        self._last_batch = sequences, encoded
        return encoded.astype(np.float64)

    def _run_layers(self, sequences: Floats) -> Floats:
        hidden = sequences.T[:, :, None]  # [steps, rows, channels]
        if f"{CONVOLUTION}/kernel" in self._parameters:
            hidden = self._apply_convolution(sequences)
        for layer in self._lstm_layers:
            hidden = layer.run(hidden)
        return np.asarray(hidden[-1])

    def _apply_convolution(self, sequences: Floats) -> Floats:
        """Apply causal convolution, max pooling and ReLU; return [pooled steps, rows, filters]."""
        taps = self._parameters[f"{CONVOLUTION}/kernel"][:, 0]  # [width, filters]
        step_count = sequences.shape[1] // POOL_SIZE * POOL_SIZE
        padded = np.zeros((len(taps) - 1 + step_count, len(sequences), 1), np.float32)
        padded[len(taps) - 1 :, :, 0] = sequences.T[:step_count]
        filtered = self._parameters[f"{CONVOLUTION}/bias"]
        for offset, tap in enumerate(taps):
            filtered = filtered + padded[offset : offset + step_count] * tap
        pooled: Floats = filtered.reshape(-1, POOL_SIZE, *filtered.shape[1:]).max(axis=1)
        return np.maximum(pooled, 0)


class _LstmLayer:
    def __init__(self, parameters: NamedArrays, layer: str) -> None:
        self.unit_count = len(parameters[f"{layer}/recurrent_kernel"])
        # Stacked into one matrix, which multiplies a row's [previous output, input, 1].
        stacked = [parameters[f"{layer}/{name}"] for name in ("recurrent_kernel", "kernel", "bias")]
        input_gate, forget_gate, candidate, output_gate = np.split(np.vstack(stacked), 4, axis=1)
        # sigmoid(x) = (tanh(x / 2) + 1) / 2, so with halved weights one tanh computes all four.
        self._weights = np.hstack([input_gate / 2, forget_gate / 2, output_gate / 2, candidate])

    def run(self, inputs: Floats) -> Floats:
        """Return the output of every step: [steps, rows, channels] to [steps, rows, units]."""
        (step_count, row_count, _), units, half = inputs.shape, self.unit_count, np.float32(0.5)
        states = np.ones((step_count + 1, row_count, len(self._weights)), np.float32)
        states[:-1, :, units:-1] = inputs
        outputs = states[:, :, :units]
        outputs[0] = 0
        activations = np.empty((row_count, 4 * units), np.float32)
        activations_by_gate = activations.reshape(row_count, 4, units).swapaxes(0, 1)
        # Contiguous per gate, so that each NumPy loop covers all rows.
        gates = np.empty((4, row_count, units), np.float32)
        sigmoids, (input_gate, forget_gate, output_gate, candidate) = gates[:3], gates
        cell = np.zeros((row_count, units), np.float32)
        for state, output in zip(states[:-1], outputs[1:], strict=True):
            np.vecmat(state, self._weights, activations)
            np.tanh(activations, activations)
            gates[:] = activations_by_gate
            sigmoids *= half
            sigmoids += half
            candidate *= input_gate
            cell *= forget_gate
            cell += candidate
            np.multiply(output_gate, np.tanh(cell), output)
        return outputs[1:]
