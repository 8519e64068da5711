"""A series and its signals as they were known on one date, aligned row by row."""

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from metalcast.arrays import DAY, Booleans, Floats, to_dates
from metalcast.domain.editions import ZONE, Edition
from metalcast.domain.timestamps import to_utc_timestamps
from metalcast.domain.volatility import (
    compute_session_returns,
    compute_trailing_mean,
    compute_trailing_volatility,
)
from metalcast.forecasting.signals import (
    MIN_TIMESTAMP,
    AsOfValues,
    Cutoffs,
    Market,
    Signal,
    SignalRole,
    join_as_of,
)
from metalcast.models.history import RECENT_MOVE_COUNT, History

_BIAS_SESSIONS = 20
_BASIS_SESSIONS = 3
# A quote further than this from the fixing is not used to interpolate the price at the fixing.
_MAX_QUOTE_HOURS = 4


@dataclass(frozen=True)
class LateMoves:
    """Per row, the log return from the fixing to the latest close or quote of one edition."""

    as_of_values: AsOfValues  # that close or quote
    moves: Floats
    # The log return to a newer price that is held; NaN where there is none.
    held_moves: Floats
    # Whether the edition has a price that the previous edition did not have.
    has_new_price: Booleans
    # Whether the price made a large move that no second observation confirms.
    is_uncorroborated: Booleans


class PointInTimeSeries:
    """One row per accepted price, up to the latest origin known on `as_of`.

    Every prefix equals what a run on the evening of its last row would compute.
    """

    def __init__(self, market: Market, as_of: np.datetime64) -> None:
        known, series = market.prices.filter_known_on(as_of), market.series
        is_origin = known.known_from == known.dates
        rows = slice(0, np.flatnonzero(is_origin)[-1] + 1 if is_origin.any() else 0)
        next_sessions = market.calendar.get_next_sessions(known.dates)
        # A price on a day that the calendar lists as closed also ends the previous row.
        next_dates = np.minimum(next_sessions, np.r_[known.dates[1:], as_of + DAY])
        self.market, self.calendar, self.as_of = market, market.calendar, as_of
        self.dates, self.prices = known.dates[rows], known.values[rows]
        self.is_origin = is_origin[rows]
        # Per row, the date of its evening edition's cutoff: the day before the next row.
        self.evenings = next_dates[rows] - DAY
        self.fixed_at = to_utc_timestamps(self.dates, series.fixing_time, series.timezone)
        self.next_fixed_at = to_utc_timestamps(
            next_sessions[rows], series.fixing_time, series.timezone
        )
        self.get_late_moves = cache(self._compute_late_moves)
        self._get_cutoffs = cache(self._compute_cutoffs)

    def __len__(self) -> int:
        return len(self.dates)

    @cached_property
    def against(self) -> AsOfValues:
        """The price from which the late move is measured, on each row's date."""
        signals = self.market.select_signals(SignalRole.AGAINST)
        cutoffs = self._get_cutoffs(Edition.EVENING)
        for signal in signals:
            cutoffs = self._limit_to_row_dates(cutoffs, signal)
        joined = join_as_of(signals, cutoffs)
        quotes = self._interpolate_quotes_at_fixing()
        use_quote = ~np.isnan(quotes) & (cutoffs.max_timestamps != self.fixed_at)
        joined.values[use_quote] = quotes[use_quote]
        joined.known_at[use_quote] = self.fixed_at[use_quote] + np.timedelta64(
            _MAX_QUOTE_HOURS, "h"
        )
        return joined

    @cached_property
    def row_inputs(self) -> Floats:
        """The raw inputs of the models, [rows, columns], for keys: identical on every machine."""
        late_prices = self.get_late_moves(Edition.EVENING).as_of_values
        days = [self.dates, late_prices.dates, self.calendar.get_session_numbers(self.dates)]
        values = [self.prices, late_prices.values, self.against.values, *self._inputs.values()]
        return np.column_stack([*values, self.is_origin, *(d.astype(int) for d in days)])

    @cached_property
    def history(self) -> History:
        sessions, log_prices = self.calendar.get_session_numbers(self.dates), np.log(self.prices)
        log_returns = compute_session_returns(log_prices, sessions)
        late_move = self.get_late_moves(Edition.EVENING).moves
        basis = np.log(self.prices / self.against.values)
        padded_returns = np.r_[np.zeros(RECENT_MOVE_COUNT), log_returns[1:]]
        return History(
            dates=self.dates,
            sessions=sessions,
            log_prices=log_prices,
            volatility=compute_trailing_volatility(log_returns),
            recent_moves=np.ascontiguousarray(
                sliding_window_view(padded_returns, RECENT_MOVE_COUNT)
            ),
            late_move=late_move,
            late_move_bias=np.where(
                np.isnan(late_move), np.nan, _compute_lagged_mean(late_move, _BIAS_SESSIONS)
            ),
            basis_change=basis - _compute_lagged_mean(basis, _BASIS_SESSIONS),
            inputs=self._inputs,
        )

    @cached_property
    def _inputs(self) -> dict[str, Floats]:
        """By series id, each input's latest value, however old."""
        min_dates = np.full(len(self), MIN_TIMESTAMP, "M8[D]")
        cutoffs = replace(self._get_cutoffs(Edition.EVENING), min_dates=min_dates)
        return {
            signal.series.id: join_as_of([signal], cutoffs).values
            for signal in self.market.select_signals(SignalRole.INPUT)
        }

    def _limit_to_row_dates(self, cutoffs: Cutoffs, signal: Signal) -> Cutoffs:
        """Return `cutoffs` that end no later than the price of `signal` on each row's date."""
        known_at = to_utc_timestamps(self.dates, signal.series.fixing_time, signal.series.timezone)
        return replace(cutoffs, max_timestamps=np.minimum(known_at, cutoffs.max_timestamps))

    def _interpolate_quotes_at_fixing(self) -> Floats:
        """Return the inverse-distance mean of the quotes near each fixing; NaN if none follows it.

        Shanghai fixes hours before London, so London's auction misses part of its late move.
        """
        cutoffs = replace(
            self._get_cutoffs(Edition.EVENING), quotes_after=np.full(len(self), MIN_TIMESTAMP)
        )
        weighted_sum, weight_sum = np.zeros((2, len(self)))
        has_later_quote = np.full(len(self), False)
        for signal in self.market.select_signals(SignalRole.QUOTE):
            quotes = join_as_of([signal], self._limit_to_row_dates(cutoffs, signal))
            hours = (quotes.known_at - self.fixed_at) / np.timedelta64(1, "h")
            is_near = quotes.is_known & (np.abs(hours) <= _MAX_QUOTE_HOURS)
            weights = is_near / np.maximum(np.abs(hours), 1e-3)
            weighted_sum += weights * np.nan_to_num(quotes.values)
            weight_sum += weights
            has_later_quote |= is_near & (hours >= 0)
        means: Floats = np.divide(
            weighted_sum, weight_sum, out=np.full(len(self), np.nan), where=has_later_quote
        )
        return means

    def _compute_cutoffs(self, edition: Edition) -> Cutoffs:
        max_timestamps = np.maximum(
            to_utc_timestamps(self.evenings + edition.days_after * DAY, edition.cutoff_time, ZONE),
            # The evening of a market west of London ends later.
            to_utc_timestamps(
                self.evenings, Edition.EVENING.cutoff_time, self.market.series.timezone
            ),
        )
        return Cutoffs(self.dates, self.evenings, max_timestamps, self.fixed_at, edition.days_after)

    def _compute_late_moves(self, edition: Edition) -> LateMoves:
        signals = self.market.select_signals(SignalRole.CLOSE, SignalRole.QUOTE)
        cutoffs = replace(
            self._get_cutoffs(edition),
            quotes_after=np.maximum(self.fixed_at, self.against.known_at),
        )
        accepted = join_as_of(signals, cutoffs)
        latest = join_as_of(signals, cutoffs, include_held=True)
        is_held = latest.known_at > accepted.known_at
        has_new_price = np.full(len(self), True)
        if edition is not Edition.EVENING:
            previous = self._get_cutoffs(list(Edition)[edition.number - 1])
            has_new_price = (latest.known_at > previous.max_timestamps) & self.against.is_known
            has_new_price &= cutoffs.max_timestamps < self.next_fixed_at
        is_uncorroborated = np.full(len(self), False)
        for index, signal in enumerate(signals):
            is_flagged = np.isin(accepted.dates, to_dates(signal.prices.uncorroborated_dates))
            is_uncorroborated |= is_flagged & (accepted.signal_indices == index)
        return LateMoves(
            accepted,
            np.log(accepted.values / self.against.values),
            np.where(is_held, np.log(latest.values / self.against.values), np.nan),
            has_new_price,
            is_uncorroborated,
        )


def _compute_lagged_mean(values: Floats, count: int) -> Floats:
    """Return the mean of the `count` values before each one, ignoring NaNs."""
    return compute_trailing_mean(values, np.r_[0.0, np.ones(count)])
