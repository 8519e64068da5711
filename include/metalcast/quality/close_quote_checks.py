"""Validating closes and quotes (late prices) against the previous fixing and the next one."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from math import copysign, expm1, isnan, nan, sqrt

import numpy as np

from metalcast.arrays import DAY, Dates, Floats, Integers, to_dates
from metalcast.domain.calendars import Calendar
from metalcast.domain.catalog import Series
from metalcast.domain.observations import ReasonCode
from metalcast.domain.prices import Prices
from metalcast.domain.timestamps import to_utc_timestamps
from metalcast.domain.volatility import compute_session_returns, compute_trailing_volatility
from metalcast.quality.date_shift_checks import (
    detect_misalignment,
    find_misdated_runs,
    hold_misdated_price,
)
from metalcast.quality.outlier_checks import MAX_PLAUSIBLE_LOG_RETURN, Candidate
from metalcast.quality.price_ranges import (
    FIXING_TOLERANCE,
    build_daily_bars,
    is_corroborated,
    measure_bar_distances,
)

# A late move is held beyond this many volatilities, clipped to these log returns. Before July 2022
# that held about one real close in 1,400.
_THRESHOLD_VOLATILITIES = 4.6
_MIN_THRESHOLD, _MAX_THRESHOLD = 0.022, 0.085
# Beyond this many volatilities, an accepted late move counts in full only if it is corroborated.
_LARGE_MOVE_VOLATILITIES = 3.0
# The largest late move of a repeated price: for the first repeat, and for any later one.
_MAX_REPEAT_LOG_RETURNS = (0.018, 0.005)
# A real late price lies near the interval between two fixings. The drift score sums the distances
# outside it, in volatilities, and halves each session.
_MAX_DRIFT_SCORE = 2.5
# The share of the log return between two fixings that has typically occurred by the late price.
_CLOSE_SHARE, _QUOTE_SHARE = 0.5, 0.8
_PREMIUM_WINDOW = 60
_MIN_FIXING_COUNT = 20
_MAX_FIXING_AGE_SESSIONS = 5
_MAX_CONFIRMATION_DELAY = timedelta(days=7)
_LATE_MOVE_REASONS = {
    ReasonCode.STUCK_SOURCE: "and the same as the price before: a stuck source",
    ReasonCode.DRIFTING_SOURCE: "and the fixings have not followed this source's last moves",
    ReasonCode.EXCESSIVE_LATE_MOVE: "too large to accept unless the next fixing follows it",
}


@dataclass(frozen=True)
class ReferenceFixings:
    """The accepted fixings that a late price is measured from."""

    series: Series
    calendar: Calendar
    fixings: Prices
    # For a quote: the accepted evening closes, which are nearer to it in time. None for a close.
    closes: Prices | None


def validate_late_prices(
    candidates: Sequence[Candidate], series: Series, reference: ReferenceFixings
) -> None:
    """Replace the result of each of `candidates` that has a recent fixing before it."""
    fixings, fixing_id = reference.fixings, reference.series.id
    if not candidates or not len(fixings.dates):
        return
    dates = to_dates(candidate.day for candidate in candidates)
    previous, following, cutoffs = _find_adjacent_fixings(dates, series, reference)
    log_fixings = np.log(fixings.values)
    session_numbers = reference.calendar.get_session_numbers(fixings.dates)
    volatilities = compute_trailing_volatility(
        compute_session_returns(log_fixings, session_numbers)
    )
    volatilities[:_MIN_FIXING_COUNT] = _MAX_THRESHOLD / _THRESHOLD_VOLATILITIES
    ages = np.maximum(0, np.busday_count(fixings.dates[previous], cutoffs))
    log_prices = np.array([candidate.log_price for candidate in candidates])
    share = _CLOSE_SHARE if reference.closes is None else _QUOTE_SHARE
    expected = log_fixings + share * np.diff(log_fixings, append=np.nan)
    is_same_day = (previous >= 0) & (fixings.dates[previous] == dates)
    same_day_fixings = np.where(is_same_day, log_fixings[previous], np.nan)
    bars = build_daily_bars([c.result.observation for c in candidates], same_day_fixings)
    bar_distances = measure_bar_distances(same_day_fixings, bars).tolist()
    indices = np.where((previous >= 0) & (ages == 0), previous, -1)
    shifts = find_misdated_runs(log_prices, bars, indices, log_fixings, expected, volatilities)
    # Without bars, a long run of small errors shows only in their relative size.
    long_run_shifts = detect_misalignment(log_prices, expected, indices)
    shifts = np.where(np.isnan(bars[0]) & (shifts == 0), long_run_shifts, shifts)
    log_closes = _find_previous_log_closes(cutoffs, fixings.dates[previous], reference.closes)

    source = _SourceTracker()
    # Python scalars are several times faster than NumPy's in the loop.
    log_fixing_list, known_from = log_fixings.tolist(), fixings.known_from.tolist()
    is_open = reference.calendar.is_session(dates)
    columns = (
        previous,
        following,
        cutoffs,
        ages,
        volatilities[previous],
        log_closes,
        shifts,
        is_open,
    )
    for candidate, bar_distance, row in zip(
        candidates, bar_distances, zip(*(c.tolist() for c in columns), strict=True), strict=True
    ):
        index, next_index, cutoff, age, volatility, log_close, shift, is_session = row
        if index < 0 or age > _MAX_FIXING_AGE_SESSIONS:
            continue
        result, log_price, log_fixing = (
            candidate.result,
            candidate.log_price,
            log_fixing_list[index],
        )
        observation, log_return = result.observation, log_price - log_fixing
        source.update_statistics(cutoff, volatility)
        has_support = is_corroborated(observation)
        if has_support and abs(log_return) < abs(log_price - log_close):
            log_close = nan  # The next session's ticks outweigh a close that they contradict.
        # Feeds copy the last price over a holiday, which is harmless.
        if is_session and source.detect_stuck_price(log_price, log_return):
            code: ReasonCode | None = ReasonCode.STUCK_SOURCE
        else:
            code = source.check_late_move(log_return, log_price - log_close, volatility, age)
        is_fixing_outside_bar = abs(bar_distance) > FIXING_TOLERANCE
        if observation.decision or not (code or shift or is_fixing_outside_bar):
            result.accept(candidate.day)
            result.is_uncorroborated = not has_support and source.is_large_move(
                log_return, log_price - log_close, volatility
            )
        elif shift:
            hold_misdated_price(result, fixing_id, shift)
        elif is_fixing_outside_bar:
            result.quarantine(
                ReasonCode.FIXING_OUTSIDE_BAR,
                f"{fixing_id} of that day, {fixings.values[index]:,.10g}, "
                f"is {expm1(bar_distance):+.1%} outside its daily bar "
                f"of {observation.low:,.10g} to {observation.high:,.10g}",
            )
        elif code:
            result.quarantine(
                code,
                f"{expm1(log_return):+.1%} from {fixing_id} of {fixings.dates[index]}, "
                + _LATE_MOVE_REASONS[code],
                may_be_real=code != ReasonCode.STUCK_SOURCE
                and abs(log_return) <= MAX_PLAUSIBLE_LOG_RETURN,
            )
        has_next = next_index < len(known_from)
        if has_next and known_from[next_index] <= candidate.day + _MAX_CONFIRMATION_DELAY:
            source.record_next_fixing(
                candidate, log_fixing, log_fixing_list[next_index], known_from[next_index]
            )


class _SourceTracker:
    """Running statistics of a source's late prices against the fixings that followed them.

    `log_return` is measured from the previous fixing. `close_return` is a quote's log return from
    the previous close, or NaN.
    """

    def __init__(self) -> None:
        # Each price with its two adjacent log fixings, until the date when the second is known.
        self._pending: list[tuple[Candidate, float, float, date]] = []
        self._drift_score = 0.0
        # Some closes have a constant premium over the fixing, which is no error.
        self._premiums: deque[float] = deque(maxlen=_PREMIUM_WINDOW)
        self._mean_premium = 0.0
        self._last_log_prices = (0.0, 0.0)

    def record_next_fixing(
        self, candidate: Candidate, log_fixing: float, next_log_fixing: float, known_from: date
    ) -> None:
        """Queue `candidate`. If it is held and the next fixing followed it, accept it from then."""
        self._pending.append((candidate, log_fixing, next_log_fixing, known_from))
        is_followed = abs(next_log_fixing - candidate.log_price) < abs(next_log_fixing - log_fixing)
        if candidate.result.may_be_real and is_followed:
            # A quote precedes its day's fixing, so it counts as confirmed only from the day after.
            candidate.result.accept(max(known_from, candidate.day + timedelta(days=1)))

    def update_statistics(self, cutoff: date, volatility: float) -> None:
        """Add the pending prices whose next fixing is known on `cutoff`."""
        while self._pending and self._pending[0][-1] <= cutoff:
            candidate, first, second, _ = self._pending.pop(0)
            log_price = candidate.log_price - self._mean_premium
            excess = log_price - min(max(log_price, min(first, second)), max(first, second))
            self._drift_score = self._drift_score / 2 + excess / volatility
            if candidate.result.known_from == candidate.day:
                self._premiums.append(candidate.log_price - (first + second) / 2)
                self._mean_premium = sum(self._premiums) / len(self._premiums)

    def detect_stuck_price(self, log_price: float, log_return: float) -> bool:
        """Record `log_price`, and return whether it is a repeat that is far from the fixing."""
        second_last, last = self._last_log_prices
        self._last_log_prices = (last, log_price)
        max_log_return = _MAX_REPEAT_LOG_RETURNS[log_price == second_last]
        return log_price == last and abs(log_return - self._mean_premium) > max_log_return

    def is_large_move(self, log_return: float, close_return: float, volatility: float) -> bool:
        threshold = _LARGE_MOVE_VOLATILITIES * volatility
        return abs(log_return - self._mean_premium) > threshold or abs(close_return) > threshold

    def check_late_move(
        self, log_return: float, close_return: float, volatility: float, age: int
    ) -> ReasonCode | None:
        """Return the rule that the late move fails, if any. The fixing's `age` is in sessions."""
        net_return, scale = log_return - self._mean_premium, sqrt(1 + age)
        if abs(net_return) <= _MIN_THRESHOLD * scale:
            return None
        if copysign(1, net_return) * self._drift_score > _MAX_DRIFT_SCORE:
            return ReasonCode.DRIFTING_SOURCE
        threshold = max(_MIN_THRESHOLD, min(_MAX_THRESHOLD, _THRESHOLD_VOLATILITIES * volatility))
        is_excessive = abs(net_return if isnan(close_return) else close_return) > threshold * scale
        return ReasonCode.EXCESSIVE_LATE_MOVE if is_excessive else None


def _find_adjacent_fixings(
    dates: Dates, series: Series, reference: ReferenceFixings
) -> tuple[Integers, Integers, Dates]:
    """Return, per late price, the indices of the previous and next fixing, and the cutoff date.

    The cutoff is the date of the fixing that should precede the price. The previous fixing is the
    latest one accepted by then, or -1.
    """
    fixing, fixings = reference.series, reference.fixings
    timestamps = to_utc_timestamps(dates, series.fixing_time, series.timezone)
    is_after_fixing = timestamps >= to_utc_timestamps(dates, fixing.fixing_time, fixing.timezone)
    is_after_fixing |= reference.closes is None
    cutoffs = np.where(is_after_fixing, dates, np.busday_offset(dates - DAY, 0, roll="backward"))
    previous = np.searchsorted(np.maximum.accumulate(fixings.known_from), cutoffs, "right") - 1
    return previous, np.searchsorted(fixings.dates, cutoffs, "right"), cutoffs


def _find_previous_log_closes(cutoffs: Dates, fixing_dates: Dates, closes: Prices | None) -> Floats:
    """Return the log of the latest close since each fixing; NaN unless accepted by the cutoff."""
    if closes is None or not len(closes.dates):
        return np.full(len(cutoffs), np.nan)
    latest = np.searchsorted(closes.dates, cutoffs, "right") - 1
    is_usable = (latest >= 0) & (closes.dates[latest] >= fixing_dates)
    is_usable &= closes.known_from[latest] <= cutoffs
    return np.where(is_usable, np.log(closes.values[latest]), np.nan)
