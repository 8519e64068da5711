"""Sifting by PyEMD's `EMD`: the reference that the compiled sifter is tested against."""

import numpy as np
from PyEMD import EMD

from metalcast.arrays import Floats


def sift(signals: Floats, mode_count: int, sift_count: int) -> Floats:
    """Sum the first `mode_count` modes of each signal: [trials, points] to [modes, points]."""
    mode_sums = np.zeros((mode_count, signals.shape[1]))
    # PyEMD's stopping thresholds are absolute, and would stop too early on log prices.
    emd = EMD(FIXE=sift_count, range_thr=0, total_power_thr=0)
    for signal in signals:
        emd.emd(signal, max_imf=mode_count)
        modes, _ = emd.get_imfs_and_residue()
        mode_sums[: len(modes)] += modes
    return mode_sums
