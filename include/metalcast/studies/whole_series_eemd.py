"""PyEMD's EEMD, as the nickel study runs it. Joblib's workers import this without TensorFlow."""

import numpy as np
from PyEMD import EEMD

from metalcast.arrays import Floats

TRIAL_COUNT = 100


def decompose_whole_series(prices: Floats, seed: int, component_count: int | None = None) -> Floats:
    """Return the IMFs and then the residual, [components, days].

    With `component_count`, the IMFs are truncated or padded with zeros to give that many rows.
    """
    # Serial, because the parallel mode repeats its noise.
    ensemble = EEMD(TRIAL_COUNT, parallel=False, separate_trends=True)
    ensemble.noise_seed(seed)
    imfs = ensemble.eemd(prices)[:-1]
    if component_count:
        imfs = np.vstack([imfs, np.zeros((component_count, len(prices)))])[: component_count - 1]
    return np.vstack([imfs, prices - imfs.sum(axis=0)])
