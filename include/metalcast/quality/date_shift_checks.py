"""Detecting runs of prices with shifted dates. A price dated too early causes look-ahead bias.

Only a run shows the error, so unlike other rules these apply retroactively from the run's start.
A shift is 1 if the prices belong to the next session, -1 for the previous one, and 0 otherwise.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from metalcast.arrays import Booleans, Dates, Floats, Integers, get_weekdays, to_dates
from metalcast.domain.calendars import Calendar
from metalcast.domain.observations import ReasonCode, ValidationResult
from metalcast.domain.prices import Prices
from metalcast.quality.outlier_checks import Candidate
from metalcast.quality.price_ranges import measure_bar_distances

_MIN_SHIFTED_WEEK_COUNT = 3
_ALIGNMENT_WINDOW = 30
# A misdated run misses its own sessions by about 1.7 times as much as their neighbours.
_MAX_ERROR_RATIOS = {1: 0.72, -1: 0.6}
# A late price's error around its expected log price follows Student's t with this scale, in
# volatilities, and these degrees of freedom.
_ERROR_SCALE, _DEGREES_OF_FREEDOM = 0.42, 4
_PREMIUM_WINDOW = 121
# Scores are log likelihood ratios. One price's is capped, so that a real jump makes no run.
_MAX_PRICE_SCORE = 2.0
# The weight of a price's score without a bar and with one. A bar is the more reliable evidence.
_PRICE_WEIGHTS = (0.9, 0.5)
# The score of a fixing that lies outside its daily bar, by its log distance.
_BAR_DISTANCES, _BAR_SCORES = (0, 1e-9, 0.0025), (0, 3, 5)
# By lag. Only a run that is dated early is look-ahead, and real stale prices resemble a late one.
_MIN_RUN_SCORES = {1: 10.0, -1: 22.0}
# The boundaries of a run are uncertain, so it is extended while it loses less than this score.
_RUN_MARGIN = 3.0
_MONDAY, _FRIDAY, _SATURDAY, _SUNDAY = 0, 4, 5, 6


def detect_shifted_weeks(dates: Dates, calendar: Calendar) -> NDArray[Any]:
    """Return, per date, a reason if its week is offset by one day from `calendar`; otherwise "".

    The offset must last for `_MIN_SHIFTED_WEEK_COUNT` weeks.
    """
    reasons = np.full(len(dates), "", object)
    weekday, is_outside = get_weekdays(dates), ~calendar.is_trading_weekday(dates)
    for extra, absent, offset, reason in (
        (_SUNDAY, _FRIDAY, 4, "dated a day early: its weeks run from Sunday to Thursday"),
        (_SATURDAY, _MONDAY, 3, "dated a day late: its weeks run from Tuesday to Saturday"),
    ):
        has_extra = is_outside & (weekday == extra)
        if not has_extra.any():
            continue
        weeks = (dates.astype(np.int64) + offset) // 7
        weeks -= weeks.min()
        is_complete = np.bincount(weeks, weekday == absent) > 0
        is_shifted = (np.bincount(weeks, has_extra) > 0) & ~is_complete
        # A run continues through a week whose first session was a holiday.
        runs = np.cumsum(is_complete)
        in_long_run = np.bincount(runs, is_shifted)[runs] >= _MIN_SHIFTED_WEEK_COUNT
        reasons[(in_long_run & ~is_complete)[weeks]] = reason
    return reasons


def detect_misalignment(values: Floats, expected: Floats, indices: Integers) -> Integers:
    """Return each value's shift, from rolling mean absolute errors against lagged `expected`.

    `indices` gives each value's own session in `expected`, or -1.
    """
    shifts = np.zeros(len(values), int)
    padded = np.r_[np.nan, np.nan, expected, np.nan]
    errors = {lag: values - padded[indices + 2 + lag] for lag in (-1, 0, 1)}
    rows = np.flatnonzero(~np.isnan(sum(errors.values())) & (indices >= 0))
    if len(rows) < _ALIGNMENT_WINDOW:
        return shifts
    window, totals = np.ones(_ALIGNMENT_WINDOW), {}
    for lag, error in errors.items():
        # Subtract each window's mean, or a constant premium would fit another session in a trend.
        runs = sliding_window_view(error[rows], _ALIGNMENT_WINDOW)
        totals[lag] = np.abs(runs - runs.mean(axis=1, keepdims=True)).sum(axis=1)
    for lag in (1, -1):
        is_better: Booleans = totals[lag] < _MAX_ERROR_RATIOS[lag] * totals[0]
        shifts[rows[np.convolve(is_better, window) > 0]] = lag
        if is_better[-1]:
            shifts[rows[-1] :] = lag  # The latest have no later fixing to be checked by.
    return shifts


def find_misdated_runs(
    log_prices: Floats,
    bars: Floats,
    indices: Integers,
    log_fixings: Floats,
    expected: Floats,
    volatility: Floats,
) -> Integers:
    """Return each close's or quote's shift, from a CUSUM of log-likelihood ratios.

    `indices` gives each price's own session in `log_fixings`, `expected` and `volatility`, or -1.
    The evidence is each price's distance from `expected`, and whether its bar holds the fixing.
    """
    shifts = np.zeros(len(log_prices), int)
    rows = np.flatnonzero(indices >= 0)
    if not len(rows):
        return shifts
    sessions = indices[rows]

    def select_lagged(values: Floats, lag: int) -> Floats:
        return np.pad(values, 1, constant_values=np.nan).take(sessions + 1 + lag)

    # Subtract the constant premium, which would fit another session in a trend.
    prices = log_prices[rows] - _estimate_premiums(log_prices[rows] - expected[sessions])

    def compute_lag_scores(lag: int) -> tuple[Floats, Floats]:
        errors = (prices - select_lagged(expected, lag)) / (_ERROR_SCALE * volatility[sessions])
        distances = measure_bar_distances(select_lagged(log_fixings, lag), bars[:, rows])
        return (
            -(_DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(errors**2 / _DEGREES_OF_FREEDOM),
            -np.interp(np.abs(distances), _BAR_DISTANCES, _BAR_SCORES),
        )

    weights = np.where(np.isnan(bars[0, rows]), *_PRICE_WEIGHTS)
    for lag in (-1, 1):
        price_scores, bar_scores = np.nan_to_num(
            np.subtract(compute_lag_scores(lag), compute_lag_scores(0))
        )
        scores = weights * price_scores.clip(-_MAX_PRICE_SCORE, _MAX_PRICE_SCORE) + bar_scores
        for start, end in _find_runs(scores, _MIN_RUN_SCORES[lag]):
            start -= _count_margin_rows(scores[:start][::-1])
            end += _count_margin_rows(scores[end:])
            # The latest prices have no fixing to be checked by, and stay in a run that is open.
            shifts[rows[start] : rows[end - 1] + 1 if end < len(rows) else None] = lag
    return shifts


def hold_misdated_fixings(candidates: Sequence[Candidate], cash_id: str, cash: Prices) -> None:
    """Hold runs of 3-month prices whose log returns match those of `cash` on another session."""
    accepted = [candidate for candidate in candidates if candidate.result.known_from]
    if not accepted or not len(cash.dates):
        return
    dates = to_dates(candidate.day for candidate in accepted)
    indices = np.searchsorted(cash.dates, dates).clip(max=len(cash.dates) - 1)
    shifts = detect_misalignment(
        np.diff([candidate.log_price for candidate in accepted], prepend=np.nan),
        np.diff(np.log(cash.values), prepend=np.nan),
        np.where(cash.dates[indices] == dates, indices, -1),
    )
    for candidate, shift in zip(accepted, shifts.tolist(), strict=True):
        if shift and not candidate.result.observation.decision:
            hold_misdated_price(candidate.result, cash_id, shift)


def hold_misdated_price(result: ValidationResult, fixing_id: str, shift: int) -> None:
    session = "after" if shift > 0 else "before"
    result.quarantine(
        ReasonCode.MISDATED_RUN,
        f"misdated: these prices match {fixing_id} of the session {session}",
    )


def _estimate_premiums(errors: Floats) -> Floats:
    """Return the median of each error and those before it; the oldest use later ones too."""
    padded = np.pad(np.nan_to_num(errors), (_PREMIUM_WINDOW - 1, 0), "reflect")
    return np.median(sliding_window_view(padded, _PREMIUM_WINDOW), axis=1)


def _find_runs(scores: Floats, min_score: float) -> Iterator[tuple[int, int]]:
    """Yield the start and end index of each run whose scores sum to over `min_score` (CUSUM)."""
    start = end = 0
    total = peak = 0.0
    for index, score in enumerate([*scores.tolist(), -np.inf]):
        total += score
        if total > peak:
            peak, end = total, index + 1
        elif total <= max(0, peak - min_score):
            if peak > min_score:
                yield start, end
            start, total, peak = index + 1, 0.0, 0.0


def _count_margin_rows(scores: Floats) -> int:
    """Return how many of the leading scores keep their running sum within the margin."""
    return int(np.argmax(np.r_[np.cumsum(scores), -np.inf] < -_RUN_MARGIN))
