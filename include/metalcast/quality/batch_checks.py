"""Checking that a whole delivery has the instrument, unit and dates of its series.

Each function returns the reason to refuse the delivery, or None.
"""

from collections.abc import Sequence
from math import log, sqrt

import numpy as np

from metalcast.arrays import Dates, Floats, to_dates
from metalcast.domain.calendars import Calendar
from metalcast.domain.observations import DatedPrice
from metalcast.domain.prices import Prices
from metalcast.quality.date_shift_checks import detect_shifted_weeks
from metalcast.quality.source_conflicts import (
    CONFLICT_TOLERANCE,
    MAX_UNVERIFIED_CORRECTIONS,
    PRICE_TOLERANCE,
)

_MIN_COMPARED_PRICE_COUNT = 5
# A larger log ratio to the stored prices indicates another unit. It grows with the gap in days.
_MAX_LOG_RATIO, _DRIFT_PER_SQRT_DAY = log(1.6), 0.02


def describe_rewrite(rows: Sequence[DatedPrice], stored: Prices, is_feed: bool) -> str | None:
    """Refuse `rows` if they revise most of `stored` or, from a feed, many prices by over 1%."""
    dates, prices = _to_columns(rows)
    shared_dates, indices, stored_indices = np.intersect1d(dates, stored.dates, return_indices=True)
    prices, stored_prices = prices[indices], stored.values[stored_indices]
    differences, magnitudes = np.abs(prices - stored_prices), np.abs(stored_prices)
    if is_feed:
        # A feed that replaces its own repeats is recovering from a freeze.
        differences[np.diff(stored.values, prepend=np.nan)[stored_indices] == 0] = 0
    revised = np.flatnonzero(differences > PRICE_TOLERANCE * magnitudes)
    conflict_count = (differences > CONFLICT_TOLERANCE * magnitudes).sum() if is_feed else 0
    max_revised_count = max(MAX_UNVERIFIED_CORRECTIONS, len(shared_dates) / 2)
    if conflict_count <= MAX_UNVERIFIED_CORRECTIONS and len(revised) <= max_revised_count:
        return None
    last = revised[-1]
    return (
        f"it differs from the stored price on {len(revised)} of {len(shared_dates)} shared dates "
        f"({shared_dates[last]}: {prices[last]:,.10g} against {stored_prices[last]:,.10g})"
    )


def describe_other_unit(rows: Sequence[DatedPrice], stored: Prices) -> str | None:
    """Refuse `rows` by their median ratio to `stored`, on the dates where the two are nearest."""
    dates, prices = _to_columns([(day, price) for day, price in rows if price > 0])
    if not len(dates) or not len(stored.dates):
        return None
    next_indices = np.searchsorted(stored.dates, dates).clip(max=len(stored.dates) - 1)
    neighbours = np.stack([next_indices, (next_indices - 1).clip(min=0)])
    gaps = np.abs(stored.dates[neighbours] - dates).astype(np.int64)
    nearest, gap_days = neighbours[gaps.argmin(axis=0), np.arange(len(dates))], gaps.min(axis=0)
    compared_count = max(_MIN_COMPARED_PRICE_COUNT, int((gap_days == 0).sum()))
    compared = np.argsort(gap_days, kind="stable")[:compared_count]
    ratio = float(np.median(prices[compared] / stored.values[nearest[compared]]))
    if abs(log(ratio)) > _MAX_LOG_RATIO + _DRIFT_PER_SQRT_DAY * sqrt(gap_days.min()):
        return f"its prices are about {ratio:.3g} times the stored ones around {dates[compared[0]]}"
    return None


def describe_shift(rows: Sequence[DatedPrice], calendar: Calendar) -> str | None:
    """Refuse `rows` if their weeks are offset by one day from those of `calendar`."""
    dates, _ = _to_columns(rows)
    reasons = detect_shifted_weeks(dates, calendar)
    shifted = np.flatnonzero(reasons)
    return f"from {dates[shifted[0]]} it is {reasons[shifted[0]]}" if len(shifted) else None


def _to_columns(rows: Sequence[DatedPrice]) -> tuple[Dates, Floats]:
    """Return the sorted, unique dates of `rows`, and the highest price of each."""
    by_date = dict(sorted(rows))
    return to_dates(by_date), np.array(list(by_date.values()), float)
