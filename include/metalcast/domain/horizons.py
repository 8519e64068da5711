"""Forecast horizons, in sessions after the origin."""

import numpy as np

from metalcast.arrays import Floats

HORIZONS = np.arange(1, 64)
# The horizons at which weights are fitted, scores are kept and backtests are stored.
KEY_HORIZONS = np.array([1, 5, 21, 63])


def interpolate_horizons(values: Floats) -> Floats:
    """Interpolate values at `KEY_HORIZONS` to `HORIZONS`, linearly in log horizon."""
    return np.interp(np.log(HORIZONS), np.log(KEY_HORIZONS), values)
