"""An empirical copula that joins the simulated paths of several series and rates.

Each path draws blocks of historical dates, the same for every series (a block bootstrap). A
series' returns on those dates determine the path's rank among that series' outcomes for a month.
Only the order of the outcomes changes, so each series keeps its marginal distribution.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from metalcast.arrays import DAY, Dates, Floats, Integers
from metalcast.forecasting.averages import find_span_slice
from metalcast.forecasting.simulation import PathSimulation

# Long enough to join markets that fix hours apart or have different holidays. A short history gets
# one week per year of data, because few long blocks would produce spurious correlation.
_MAX_BLOCK_WEEKS = 4
_CORRELATION_RETURN_DAYS = 14
_HISTORY_DAYS = 5 * 365
# In mean absolute returns, so that one squeeze cannot dominate a correlation.
_MAX_SCALED_RETURN = 8.0
_MIN_OVERLAP_DAYS = 56

DateSpan = tuple[np.datetime64, np.datetime64]


@dataclass(frozen=True)
class CopulaMarginal:
    """One series' price history up to its origin, and its simulation from there."""

    dates: Dates  # [sessions]
    prices: Floats  # [sessions]
    simulation: PathSimulation


def apply_empirical_copula(
    marginals: Sequence[CopulaMarginal], spans: Sequence[DateSpan], outcomes: Sequence[Floats]
) -> list[Floats]:
    """Return each marginal's `outcomes`, [spans, paths], reordered into jointly distributed paths.

    `spans` holds the first and last date of each averaging window.
    """
    origins = [marginal.dates[-1] for marginal in marginals]
    latest_origin = max(origins)
    history_start = max(min(m.dates[0] for m in marginals), latest_origin - _HISTORY_DAYS * DAY)
    history = np.arange(
        min(history_start, latest_origin - _MIN_OVERLAP_DAYS * DAY), latest_origin + DAY
    )
    returns = _impute_returns(np.array([_compute_daily_returns(m, history) for m in marginals]))
    block_days = 7 * min(max(len(history) // 365, 1), _MAX_BLOCK_WEEKS)
    # Blocks are aligned to the latest origin; a stale series needs blocks before it.
    earlier_block_count = -((min(origins) - latest_origin) // (block_days * DAY))
    first_day = latest_origin + (1 - int(earlier_block_count) * block_days) * DAY
    last_day = max(marginal.simulation.dates[-1] for marginal in marginals)
    block_count = int((last_day - first_day) // (block_days * DAY)) + 1
    # A historical block starts on the same weekday as the simulated one, so that weekends align.
    starts = np.flatnonzero((history[1:] - first_day).astype(int) % 7 == 0)
    starts = starts[starts + block_days < len(history)]
    indices, signs = _draw_block_indices(len(starts), block_count, outcomes[0].shape[1])
    joint_outcomes = []
    for marginal, series_returns, series_outcomes in zip(marginals, returns, outcomes, strict=True):
        blocks = sliding_window_view(series_returns, block_days)[starts].astype(np.float32)
        resampled = np.hstack([blocks[i] * sign for i, sign in zip(indices, signs, strict=True)])
        weights = _compute_return_weights(marginal, spans, first_day, block_count * block_days)
        joint_outcomes.append(_reorder_by_rank(weights @ resampled.T, series_outcomes))
    return joint_outcomes


def _compute_daily_returns(marginal: CopulaMarginal, days: Dates) -> Floats:
    """Return clipped, standardized log returns between consecutive calendar `days`, [days - 1].

    They are NaN outside the marginal's price history.
    """
    price_indices = marginal.dates.searchsorted(days, "right") - 1
    is_known = (price_indices >= 0) & (days <= marginal.dates[-1])
    returns = np.diff(np.where(is_known, np.log(marginal.prices[price_indices]), np.nan))
    if not (is_nonzero := np.abs(returns) > 0).any():
        return np.full(len(returns), np.nan)
    returns = np.clip(
        returns / np.abs(returns[is_nonzero]).mean(), -_MAX_SCALED_RETURN, _MAX_SCALED_RETURN
    )
    returns -= np.nanmean(returns)
    return returns / (np.nanstd(returns) + 1e-9)


def _impute_returns(returns: Floats) -> Floats:
    """Fill the NaNs of `returns`, [series, days], by stochastic regression imputation.

    The regressor is the most correlated series with a longer history. Without one, or with fewer
    than `_MIN_OVERLAP_DAYS` known days, the fill is independent noise. Modifies `returns`.
    """
    order = np.argsort(np.isnan(returns).sum(axis=1), kind="stable")
    noise = np.random.default_rng(2).standard_normal(returns.shape)
    for rank, row in enumerate(order):
        is_missing, imputed = np.isnan(returns[row]), noise[row]
        if rank and is_missing.any() and (~is_missing).sum() >= _MIN_OVERLAP_DAYS:
            overlap = returns[order[: rank + 1]][:, ~is_missing]
            sums = sliding_window_view(overlap, _CORRELATION_RETURN_DAYS, axis=1).sum(axis=2)
            sums -= sums.mean(axis=1, keepdims=True)
            sums /= np.linalg.norm(sums, axis=1, keepdims=True) + 1e-9
            correlations = sums[:-1] @ sums[-1]
            best = np.abs(correlations).argmax()
            imputed = (
                correlations[best] * returns[order[best]]
                + np.sqrt(1 - correlations[best] ** 2) * imputed
            )
        returns[row, is_missing] = imputed[is_missing]
    return returns


def _draw_block_indices(
    candidate_count: int, block_count: int, path_count: int
) -> tuple[Integers, Floats]:
    """Draw balanced block-bootstrap indices with antithetic signs.

    Return indices below `candidate_count`, [blocks, paths], and signs, [blocks, paths, 1].
    """
    rng = np.random.default_rng(3)
    permutations = rng.permuted(np.tile(np.arange(path_count), (block_count, 1)), axis=1)
    shifts = rng.integers(candidate_count, size=(block_count, 1))
    return (
        (permutations // 2 + shifts) % candidate_count,
        (1 - 2 * (permutations % 2))[:, :, None].astype(np.float32),
    )


def _compute_return_weights(
    marginal: CopulaMarginal, spans: Sequence[DateSpan], first_day: np.datetime64, day_count: int
) -> Floats:
    """Return the weight of each calendar day's return in each span's average, [spans, days]."""
    simulation, days = marginal.simulation, first_day + np.arange(day_count)
    steps = simulation.dates.searchsorted(days)
    is_simulated = (days > marginal.dates[-1]) & (steps < len(simulation.dates))
    deviations = np.where(is_simulated, simulation.step_deviations.take(steps, mode="clip"), 0)
    weights = np.zeros((len(spans), day_count), np.float32)
    for row, span in zip(weights, spans, strict=True):
        sessions = find_span_slice(simulation.dates, span)
        row[:] = deviations * np.clip(sessions.stop - steps, 0, sessions.stop - sessions.start)
    return weights


def _reorder_by_rank(scores: Floats, outcomes: Floats) -> Floats:
    """Permute each row of `outcomes` to the ranks of `scores`; both are [spans, paths].

    A row whose scores are all zero has no simulated session, and keeps its order.
    """
    reordered, is_open = outcomes.copy(), scores.any(axis=1)
    ranked = np.empty_like(outcomes[is_open])
    # Paths that drew the same blocks are ordered by path index, identically in every series.
    tie_breaks = np.abs(scores[is_open]).mean(axis=1, keepdims=True) * np.linspace(
        0, 1e-3, scores.shape[1]
    )
    np.put_along_axis(
        ranked, (scores[is_open] + tie_breaks).argsort(), np.sort(outcomes[is_open]), 1
    )
    reordered[is_open] = ranked
    return reordered
