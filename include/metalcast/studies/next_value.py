"""The task of both studies: predict the next value from a window of preceding values."""

from collections.abc import Callable

import numpy as np

from metalcast.arrays import Floats
from metalcast.models.neural.architecture import Architecture, EncoderType, Optimiser
from metalcast.models.neural.inference import FrozenEncoder
from metalcast.models.neural.training import get_shared_network
from metalcast.progress import ProgressTracker

# From windows, [rows, look-back], to predictions, [rows].
Predictor = Callable[[Floats], Floats]


def build_windows(values: Floats, look_back: int, start: int, stop: int) -> Floats:
    """Return the `look_back` values before each of `values[start:stop]`, [rows, look-back]."""
    return np.lib.stride_tricks.sliding_window_view(values[start - look_back : stop - 1], look_back)


def train_network(
    encoder: EncoderType,
    optimiser: Optimiser,
    windows: Floats,
    targets: Floats,
    step_count: int,
    seed: int,
    track: ProgressTracker,
) -> Predictor:
    """Train the pipeline's `encoder` with an ordinary dense head, without side inputs."""
    architecture = Architecture(encoder, windows.shape[1], output_count=1, is_driftless=False)
    network = get_shared_network(architecture, optimiser)
    fitted = network.fit(windows, windows[:, :0], targets[:, None], step_count, seed, track)
    frozen_encoder, head = FrozenEncoder(fitted.encoder), fitted.head
    return lambda inputs: (frozen_encoder.encode(inputs) @ head["kernel"] + head["bias"])[:, 0]
