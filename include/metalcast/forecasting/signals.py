"""The signals of a series, and their as-of join to its rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date
from enum import Enum, auto
from functools import cached_property

import numpy as np

from metalcast.arrays import DAY, Booleans, Dates, Floats, Integers
from metalcast.domain.calendars import Calendar, build_calendar
from metalcast.domain.catalog import Catalog, Series
from metalcast.domain.prices import Prices
from metalcast.domain.timestamps import Timestamps, to_utc_timestamps

# The first prices of a series are validated against one another, so their results can change until
# it has this many.
_MIN_ACCEPTED_PRICES = 5
MIN_TIMESTAMP = np.datetime64("1800-01-01T00:00:00")


class SignalRole(Enum):
    CLOSE = auto()
    QUOTE = auto()
    AGAINST = auto()  # the price from which the late move is measured
    INPUT = auto()  # passed to the models in `History.inputs`


@dataclass(frozen=True)
class Signal:
    series: Series
    role: SignalRole
    prices: Prices

    @cached_property
    def known_at(self) -> Timestamps:
        return to_utc_timestamps(self.prices.dates, self.series.fixing_time, self.series.timezone)


@dataclass(frozen=True)
class Market:
    """All data from which one series is forecast."""

    series: Series
    calendar: Calendar
    prices: Prices
    signals: Sequence[Signal] = ()
    disruptions: frozenset[date] = frozenset()

    def select_signals(self, *roles: SignalRole) -> list[Signal]:
        return [signal for signal in self.signals if signal.role in roles]


def build_market(catalog: Catalog, series_id: str, read_prices: Callable[[str], Prices]) -> Market:
    """Read the prices of `series_id` and of its signals. A disabled signal has no prices."""
    series = catalog[series_id]
    prices = {
        signal_id: read_prices(signal_id) if catalog[signal_id].enabled else Prices.create_empty()
        for signal_id in series.signal_ids
    } | {series_id: read_prices(series_id)}
    roles = [
        (signal_id, SignalRole.CLOSE if signal_id == series.close else SignalRole.QUOTE)
        for signal_id in series.late_ids
    ]
    roles += [(series.against_id, SignalRole.AGAINST)] if roles else []
    roles += [(signal_id, SignalRole.INPUT) for signal_id in series.inputs]
    return Market(
        series,
        build_calendar(catalog.calendars[series.calendar]),
        prices[series_id].filter_accepted(),
        [Signal(catalog[signal_id], role, prices[signal_id]) for signal_id, role in roles],
        catalog.get_disruptions(series_id),
    )


@dataclass(frozen=True)
class Cutoffs:
    """Per row, the bounds within which a signal's price can be joined to it."""

    min_dates: Dates
    max_dates: Dates  # of the price, and of its acceptance
    max_timestamps: Timestamps
    quotes_after: Timestamps  # the exclusive lower bound for a quote
    extra_quote_days: int = 0  # how far past `max_dates` a quote can be dated


@dataclass(frozen=True)
class AsOfValues:
    """Per row, the latest value among some signals; NaN where there is none."""

    values: Floats
    dates: Dates
    known_at: Timestamps
    signal_indices: Integers  # -1 where there is no value

    @property
    def is_known(self) -> Booleans:
        return ~np.isnan(self.values)


def join_as_of(
    signals: Sequence[Signal], cutoffs: Cutoffs, include_held: bool = False
) -> AsOfValues:
    """Return the latest price within `cutoffs` that was accepted by then, or also a held one."""
    row_count = len(cutoffs.max_dates)
    joined = AsOfValues(
        np.full(row_count, np.nan),
        cutoffs.min_dates.copy(),
        np.full(row_count, MIN_TIMESTAMP),
        np.full(row_count, -1),
    )
    for signal_index, signal in enumerate(signals):
        if not len(signal.prices.dates):
            continue
        indices = _find_latest_indices(signal, cutoffs, include_held)
        rows = np.flatnonzero((indices >= 0) & (signal.known_at[indices] > joined.known_at))
        joined.values[rows] = signal.prices.values[indices[rows]]
        joined.dates[rows] = signal.prices.dates[indices[rows]]
        joined.known_at[rows] = signal.known_at[indices[rows]]
        joined.signal_indices[rows] = signal_index
    return joined


def _find_latest_indices(signal: Signal, cutoffs: Cutoffs, include_held: bool) -> Integers:
    """Return, per row of `cutoffs`, an index into `signal.prices`, or -1."""
    prices, is_quote = signal.prices, signal.role is SignalRole.QUOTE
    # Only a quote can be dated after the evening: any other price is validated on its whole day.
    max_dates = cutoffs.max_dates + cutoffs.extra_quote_days * is_quote * DAY
    indices: Integers = -1 + np.minimum(
        np.searchsorted(signal.known_at, cutoffs.max_timestamps, "right"),
        np.searchsorted(prices.dates, max_dates, "right"),
    )
    if not is_quote and signal.series.role != "input":
        accepted_counts = np.searchsorted(np.sort(prices.known_from), cutoffs.max_dates, "right")
        indices[accepted_counts < _MIN_ACCEPTED_PRICES] = -1
    # Step back past the prices that were held at each row's cutoff.
    while True:
        indices[prices.dates[indices] < cutoffs.min_dates] = -1
        if is_quote:
            indices[signal.known_at[indices] <= cutoffs.quotes_after] = -1
        is_held = prices.known_from[indices] > np.maximum(cutoffs.max_dates, prices.dates[indices])
        is_skipped = (indices >= 0) & is_held & (not include_held)
        if not is_skipped.any():
            return indices
        indices[is_skipped] -= 1
