import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

from metalcast.models.neural.architecture import Architecture, Optimiser
from metalcast.models.neural.inference import LAST_LSTM, FrozenEncoder

pytestmark = pytest.mark.integration

SEQUENCES = np.random.default_rng(0).normal(0, 2, (300, 33))


def make_random_model(encoder, look_back, seed=0):
    """Return a Keras model with random values in every parameter, biases included."""
    from metalcast.models.neural.training import build_keras_model

    model = build_keras_model(Architecture(encoder, look_back, 1))
    generator = np.random.default_rng(seed)
    model.set_weights([generator.normal(0, 0.2, values.shape) for values in model.get_weights()])
    return model


def extract_encoder_parameters(model):
    from metalcast.models.neural.training import extract_parameters

    return extract_parameters(model).encoder


@pytest.fixture(scope="module", params=["lstm", "cnn_lstm"])
def parameters(request):
    return extract_encoder_parameters(make_random_model(request.param, SEQUENCES.shape[1]))


@pytest.mark.parametrize("look_back", [2, 9, 32])
@pytest.mark.parametrize("encoder", ["lstm", "cnn_lstm"])
def test_numpy_encoder_matches_keras(encoder, look_back):
    model, sequences = make_random_model(encoder, look_back), SEQUENCES[:, :look_back]
    expected = type(model)(model.inputs[0], model.get_layer(LAST_LSTM).output)(sequences)
    encoded = FrozenEncoder(extract_encoder_parameters(model)).encode(sequences)
    assert encoded.std() > 0.01
    np.testing.assert_allclose(encoded, expected, rtol=0, atol=1e-5)


@given(rows=st.lists(st.integers(0, len(SEQUENCES) - 1), min_size=1, max_size=40))
def test_row_encoding_is_identical_in_any_batch(parameters, rows):
    in_batch = FrozenEncoder(parameters).encode(SEQUENCES[rows])
    alone = FrozenEncoder(parameters).encode(SEQUENCES[rows[-1:]])
    np.testing.assert_array_equal(in_batch[-1:], alone)


def test_cached_batch_gives_same_encoding_as_new_encoder(parameters):
    encoder, corrected = FrozenEncoder(parameters), SEQUENCES.copy()
    corrected[5, -2] += 1
    for batch in (
        SEQUENCES[:9],
        SEQUENCES[:10],
        SEQUENCES,
        corrected,
        corrected[:7],
        corrected[3:],
    ):
        encoded = encoder.encode(batch)
        np.testing.assert_array_equal(encoded, FrozenEncoder(parameters).encode(batch))
        encoded[:] = 0


def test_has_parameters_compares_values(parameters):
    encoder, copy = (
        FrozenEncoder(parameters),
        {name: values.copy() for name, values in parameters.items()},
    )
    assert encoder.has_parameters(copy)
    copy[f"{LAST_LSTM}/bias"][0] += 1
    assert not encoder.has_parameters(copy)


def test_process_without_tensorflow_gives_identical_encoding(parameters, tmp_path):
    np.savez(tmp_path / "in.npz", sequences=SEQUENCES, **parameters)
    script = """
import sys, numpy as np
from metalcast.models.neural import cnn_lstm, eemd_lstm, inference, lstm
arrays = dict(np.load("in.npz"))
np.save("out.npy", inference.FrozenEncoder(arrays).encode(arrays["sequences"]))
assert not {"tensorflow", "keras"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    with threadpool_limits(1):
        expected = FrozenEncoder(parameters).encode(SEQUENCES[::-1])[::-1]
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), expected)


def test_fit_depends_on_seed_and_step_count_but_not_on_earlier_fits():
    from metalcast.models.neural.training import get_shared_network

    network = get_shared_network(
        Architecture("cnn_lstm", 8, 1, is_driftless=False), Optimiser(63, 0.0001, 0.6)
    )

    def fit(step_count, seed):
        fitted = network.fit(
            SEQUENCES[:, :8], SEQUENCES[:, :0], SEQUENCES[:, 8:9], step_count, seed
        )
        return fitted.encoder[f"{LAST_LSTM}/kernel"]

    first, reseeded, longer, repeated = fit(7, 0), fit(7, 1), fit(8, 0), fit(7, 0)
    np.testing.assert_array_equal(first, repeated)
    assert not np.array_equal(first, reseeded)
    assert not np.array_equal(first, longer)
