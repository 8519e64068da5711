"""Checking a close or quote against the price range that came in the same feed response."""

from collections.abc import Sequence
from math import expm1, log, log1p, nan

import numpy as np

from metalcast.arrays import Booleans, Floats
from metalcast.domain.observations import Observation
from metalcast.domain.volatility import VOLATILITY_WINDOW, compute_trailing_mean

_QUOTE_SOURCE = "sina_quotes"
# Before July 2022, none of 12,966 real closes lay further outside its daily bar.
_CLOSE_TOLERANCE = log1p(0.005)
_QUOTE_TOLERANCE = log1p(0.02)
_CORROBORATING_QUOTE_DISTANCE = log1p(0.005)
# Before July 2022, the official 3-month price lay further outside 5 of those bars.
FIXING_TOLERANCE = log1p(0.01)


def describe_range_distance(observation: Observation) -> str:
    """Return the quarantine reason for an observation that is outside its own range."""
    distance, low, high = _measure_range_distance(observation), observation.low, observation.high
    if observation.source == _QUOTE_SOURCE:
        return f"{expm1(distance):+.1%} from {low:,.10g}, the feed's price just before it"
    return f"{expm1(distance):+.1%} outside its daily bar of {low:,.10g} to {high:,.10g}"


def measure_range_excess(observation: Observation) -> float:
    """Return the log distance from the observation's own range, less the tolerance.

    It is NaN for an observation without a range, or without a positive price.
    """
    if observation.low is None or not observation.price > 0:
        return nan
    tolerance = _QUOTE_TOLERANCE if observation.source == _QUOTE_SOURCE else _CLOSE_TOLERANCE
    return abs(_measure_range_distance(observation)) - tolerance


def is_corroborated(observation: Observation) -> bool:
    """Return whether an operator or a second observation agrees with the price."""
    if observation.decision:
        return True
    if observation.low is None or observation.high is None:
        return False
    if observation.source == _QUOTE_SOURCE:
        return abs(_measure_range_distance(observation)) <= _CORROBORATING_QUOTE_DISTANCE
    # A close that equals the high or the low may be one bad tick that set both.
    return observation.low < observation.price < observation.high


def build_daily_bars(observations: Sequence[Observation], log_fixings: Floats) -> Floats:
    """Return each observation's log low and log high, [2, observations].

    `log_fixings` has the fixing of each observation's date, or NaN. A bar is NaN if there is none,
    or if the fixing missed most of the bars up to it, as a fixing of another instrument does.
    """
    bounds = [(None, None) if o.source == _QUOTE_SOURCE else (o.low, o.high) for o in observations]
    bars: Floats = np.log(np.array(bounds, float).T)
    distances = np.abs(measure_bar_distances(log_fixings, bars))
    is_miss = np.where(np.isnan(distances), np.nan, distances > _CLOSE_TOLERANCE)
    is_other_instrument: Booleans = compute_trailing_mean(is_miss, np.ones(VOLATILITY_WINDOW)) > 0.5
    bars[:, is_other_instrument] = np.nan
    return bars


def measure_bar_distances(log_prices: Floats, bars: Floats) -> Floats:
    """Return the signed log distance of each price from its bar: 0 inside, NaN without a bar."""
    return log_prices - np.clip(log_prices, bars[0], bars[1])


def _measure_range_distance(observation: Observation) -> float:
    price, low, high = observation.price, observation.low, observation.high
    return 0.0 if low is None or high is None else log(price / min(max(price, low), high))
