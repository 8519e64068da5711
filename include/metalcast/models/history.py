"""A model's inputs: one row per accepted price, with only the values known at its cutoff."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from types import MappingProxyType
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from metalcast.arrays import Booleans, Dates, Floats, Integers

RECENT_MOVE_COUNT = 16


@dataclass(frozen=True)
class Component:
    """One component of the EEMD that ends at each row."""

    number: int  # from 0, the highest frequency
    tails: Floats  # [rows, points]: the component's last points, oldest first
    ends: Floats  # [rows, components]: the last point of every component

    @property
    def is_trend(self) -> bool:
        return self.number == len(self.ends.T) - 1


@dataclass(frozen=True)
class History:
    """Point-in-time arrays, each [rows] unless noted. The last row is the origin.

    A value that was unknown at a row's cutoff is NaN in that row.
    """

    dates: Dates
    sessions: Integers  # consecutive for consecutive sessions of the market
    log_prices: Floats
    volatility: Floats  # the typical magnitude of one session's log return
    recent_moves: Floats  # [rows, RECENT_MOVES] daily log returns, oldest first
    late_move: Floats  # log(close / against)
    late_move_bias: Floats  # the mean of the preceding late moves
    basis_change: Floats  # log(price / against), minus its mean over the preceding sessions
    inputs: Mapping[str, Floats]  # by series id: its latest value known at each row's cutoff
    component: Component | None = None  # only for a model that `uses_components`

    def __len__(self) -> int:
        return len(self.dates)

    def __getitem__(self, rows: slice) -> Self:
        """Return a read-only copy of `rows`. A view would expose later rows through `.base`."""
        arrays: dict[str, Any] = {
            field.name: _copy_read_only(value[rows])
            for field in fields(self)
            if isinstance(value := getattr(self, field.name), np.ndarray)
        }
        inputs = {name: _copy_read_only(values[rows]) for name, values in self.inputs.items()}
        component = self.component
        if component:
            component = Component(
                component.number,
                _copy_read_only(component.tails[rows]),
                _copy_read_only(component.ends[rows]),
            )
        return replace(self, **arrays, inputs=MappingProxyType(inputs), component=component)

    @property
    def has_late_move(self) -> Booleans:
        return ~np.isnan(self.late_move)

    def changes(self, levels: Floats, rows: Integers, horizons: Integers) -> Floats:
        """Return the change in `levels` from each of `rows` over `horizons`, [rows, horizons].

        `levels` has a value per row of the history, and `horizons` is in sessions, ascending. The
        change is NaN where the target session has no price.
        """
        sessions = self.sessions - self.sessions[0]
        by_session = np.full(sessions[-1] + horizons[-1] + 1, np.nan)
        # A price dated on a non-trading day has the previous session's number, and is skipped.
        is_session = np.diff(sessions, prepend=-1) > 0
        by_session[sessions[is_session]] = levels[is_session]
        target_levels: Floats = by_session[sessions[rows, None] + horizons]
        return target_levels - levels[rows, None]

    def scale(self, rows: Integers, horizons: Integers) -> Floats:
        """Return the volatility of `changes`, by the square-root-of-time rule, [rows, horizons]."""
        return self.volatility[rows, None] * np.sqrt(horizons)


def _copy_read_only(values: NDArray[Any]) -> NDArray[Any]:
    copy = values.copy()
    copy.flags.writeable = False
    return copy
