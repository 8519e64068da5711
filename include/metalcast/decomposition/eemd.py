"""EEMD (Wu and Huang, 2009): sift noisy copies of a signal, and average their modes."""

from functools import lru_cache
from importlib import import_module

import numpy as np

from metalcast.arrays import Floats
from metalcast.settings import EemdSettings

# The number of final points that are stored of each decomposition: the longest look-back.
TAIL_LENGTH = 32


def decompose(signal: Floats, settings: EemdSettings) -> Floats:
    """Return the components of `signal`, [components, points], highest frequency first.

    The last component is the trend: `signal` minus the modes.
    """
    # Imported on demand, because both numba and PyEMD are slow to load.
    sifter = import_module(f"metalcast.decomposition.{settings.sifter}_sifter")
    modes = np.zeros((settings.components - 1, len(signal)))
    if len(signal) > 2:
        noise = _draw_antithetic_noise(settings.seed, settings.trials, len(signal))
        noisy_signals = signal + settings.noise * np.diff(signal).std() * noise
        modes = sifter.sift(noisy_signals, len(modes), settings.sifts) / settings.trials
    return np.vstack([modes, signal - modes.sum(axis=0)])


def compute_mean_peak_spacing(component: Floats) -> float | None:
    """Return the points per local maximum along the last axis; None for under two maxima."""
    interior = component[..., 1:-1]
    is_peak = (interior > component[..., :-2]) & (interior >= component[..., 2:])
    return float(is_peak.size / is_peak.sum()) if is_peak.sum() >= 2 else None


@lru_cache(maxsize=4)
def _draw_antithetic_noise(seed: int, trial_count: int, point_count: int) -> Floats:
    """Draw standard normal noise, [trials, points], in opposite pairs whose mean is exactly 0."""
    first_half = np.random.default_rng(seed).standard_normal((trial_count // 2, point_count))
    return np.vstack([first_half, -first_half])
