"""Shrinkage of a model's learned forecast, from its held-out results."""

import numpy as np

from metalcast.arrays import Floats
from metalcast.domain.horizons import HORIZONS, KEY_HORIZONS, interpolate_horizons
from metalcast.models.protocol import HeldOut

# The count of independent held-out outcomes at which the slope gets half weight. Real skill on past
# prices explains at most about 1% of the variance, which takes some 100 outcomes to detect.
_PRIOR_OUTCOME_COUNT = 100


def estimate_shrinkage(parts: list[HeldOut]) -> Floats:
    """Return the factor on `Estimate.unproven` at each horizon, from 0 to 1; 1 without outcomes.

    It is the least-squares slope of outcomes on forecasts, shrunk toward 0. Both are summed over
    `parts` first: one component is easy to forecast because its end value reverts, so only what
    remains in the sum is skill.
    """
    if not len(parts[0].outcomes):
        return np.ones(len(HORIZONS))
    forecasts, outcomes = np.sum([(part.forecasts, part.outcomes) for part in parts], axis=0)
    is_matured = ~np.isnan(outcomes)
    sum_of_squares = (is_matured * forecasts**2).sum(axis=0) + 1e-12
    slope = np.nansum(forecasts * outcomes, axis=0) / sum_of_squares
    independent_count = is_matured.sum(axis=0) / KEY_HORIZONS
    weight = independent_count / (independent_count + _PRIOR_OUTCOME_COUNT)
    return interpolate_horizons(np.clip(slope, 0, 1) * weight)
