"""The past sessions that an exchange's average counts, with estimates of their unknown prices."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np

from metalcast.arrays import DAY, Booleans, Dates, Floats, Integers, is_member, to_dates
from metalcast.domain.prices import QuarantinedPrices
from metalcast.forecasting.sessions import RelatedSeries, collect_evidence, list_traded_sessions
from metalcast.forecasting.signals import Market

_VOLATILITY_RETURN_COUNT = 20
_MIN_VOLATILITY_RETURN_COUNT = 5
_DEFAULT_VOLATILITY = 0.02
_MIN_VOLATILITY = 0.0002
_MAX_CLOSE_INTERVAL = 5 * DAY


@dataclass(frozen=True)
class Bridge:
    """The error of estimated log prices: a Brownian bridge, or a random walk from one anchor."""

    rows: Integers
    # The nearest rows before and after `rows` at which the error is zero. One can be absent.
    anchors: Integers
    volatility: float

    def compute_variance(self, weights: Floats) -> float:
        """Return the variance of the errors' sum under `weights`, one per session."""
        weights_by_distance = np.zeros(np.ptp(np.r_[self.rows, self.anchors]) + 1)
        weights_by_distance[np.abs(self.rows - self.anchors[0])] = weights[self.rows]
        # Each step of the walk moves all rows that lie further from the first anchor.
        step_weights = np.cumsum(weights_by_distance[:0:-1])
        if len(self.anchors) == 2:
            step_weights -= step_weights.mean()
        return float(self.volatility**2 * (step_weights**2).sum())


@dataclass(frozen=True)
class Fixings:
    """Every session that traded, from the first accepted price to the last."""

    dates: Dates
    prices: Floats  # estimated where `is_fixed` is false
    is_fixed: Booleans
    # True where `prices` is fixed or estimated from a related series, not merely interpolated.
    is_observed: Booleans
    bridges: list[Bridge]
    # The held prices of unknown sessions, and of sessions after the last of `dates`.
    held: QuarantinedPrices
    # Differs by series, so that the errors of two series' estimates never cancel in spend.
    seed: int

    @property
    def unknown_dates(self) -> Dates:
        return np.union1d(self.dates[~self.is_fixed], self.held.dates)

    def contains_sessions(self, sessions: Dates) -> bool:
        """Whether the sorted `sessions` all lie between the first and the last of `dates`."""
        return not len(sessions) or self.dates[0] <= sessions[0] <= sessions[-1] <= self.dates[-1]

    def compute_sum_deviation(self, rows: slice) -> float:
        """Return the standard deviation of the sum of `prices[rows]`."""
        weights = np.zeros(len(self.prices))
        weights[rows] = self.prices[rows]
        bridges = (b for b in self.bridges if b.rows[0] < rows.stop and b.rows[-1] >= rows.start)
        return float(np.sqrt(sum(bridge.compute_variance(weights) for bridge in bridges)))


def build_fixings(
    market: Market,
    cutoff: np.datetime64 | None = None,
    held_until: np.datetime64 | None = None,
    max_prices: int | None = None,
) -> Fixings:
    """Return the sessions as known on `cutoff`, back to the newest `max_prices` accepted prices.

    `market` must have an accepted price by `cutoff`. A disrupted session takes the next valid
    price, and a price on a closed day counts too. `held_until` adds later held prices to `held`.
    """
    evidence = collect_evidence(market, cutoff, held_until)
    recent = slice(-max_prices if max_prices else None, None)
    dates, values = evidence.prices.dates[recent], evidence.prices.values[recent]
    sessions = list_traded_sessions(market, evidence, dates[0])
    has_price = is_member(sessions, dates)
    is_valid = has_price | ~is_member(sessions, to_dates(market.disruptions))
    valid_rows = np.flatnonzero(is_valid)
    is_fixed = has_price[valid_rows[valid_rows.searchsorted(np.arange(len(sessions)))]]
    prices = values[dates.searchsorted(sessions)]
    is_observed, bridges = is_fixed, list[Bridge]()
    if not is_fixed.all():
        log_prices = np.where(has_price, np.log(prices), np.nan)
        references = [_align_reference(reference, sessions) for reference in evidence.references]
        estimates, is_observed, bridges = _estimate_gaps(log_prices, is_fixed, references)
        prices = np.where(is_fixed, prices, np.exp(estimates))
    rows = evidence.quarantined
    is_unknown = is_member(rows.dates, sessions[~is_fixed]) | (
        (rows.dates > sessions[-1]) & market.calendar.is_session(rows.dates)
    )
    held = rows.select_rows(rows.is_held & is_unknown)
    seed = crc32(market.series.id.encode())
    return Fixings(sessions, prices, is_fixed, is_observed, bridges, held, seed)


def _align_reference(reference: RelatedSeries, sessions: Dates) -> Floats:
    """Return the log price of `reference` at the fixing of each of `sessions`, or NaN."""
    dates, log_values = reference.dates, np.log(reference.values)
    if reference.is_close:
        # A fixing lies between the previous close and that of its own date.
        midpoints = (log_values[1:] + log_values[:-1]) / 2
        log_values[1:] = np.where(np.diff(dates) <= _MAX_CLOSE_INTERVAL, midpoints, log_values[1:])
    aligned = np.full(len(sessions), np.nan)
    aligned[is_member(sessions, dates)] = log_values[is_member(dates, sessions)]
    return aligned


def _estimate_gaps(
    log_prices: Floats, is_fixed: Booleans, references: list[Floats]
) -> tuple[Floats, Booleans, list[Bridge]]:
    """Return log prices for all sessions, `Fixings.is_observed` and `Fixings.bridges`.

    A session takes the price of the reference with the least volatile basis, plus that basis
    interpolated across the gap. Without any reference, it is interpolated between its neighbours.
    """
    estimates, is_observed, bridges = log_prices.copy(), is_fixed.copy(), []
    bases = [log_prices - reference for reference in references]
    for start, stop in _find_runs(~is_fixed):
        gap = np.arange(start, stop)
        candidates = [
            (bridge.volatility, index, bridge.anchors)
            for index, basis in enumerate(bases)
            if (bridge := _build_bridge(basis, gap))
        ]
        for volatility, index, anchors in sorted(candidates):
            rows = gap[~is_observed[gap] & ~np.isnan(references[index][gap])]
            if len(rows):
                basis = np.interp(rows, anchors, bases[index][anchors])
                estimates[rows], is_observed[rows] = references[index][rows] + basis, True
                bridges.append(Bridge(rows, anchors, volatility))
    known_rows = np.flatnonzero(~np.isnan(estimates))
    for start, stop in _find_runs(~is_observed):
        gap = np.arange(start, stop)
        bridge = _build_bridge(estimates, gap)
        assert bridge
        bridges.append(bridge)
    estimates = np.interp(np.arange(len(estimates)), known_rows, estimates[known_rows])
    return estimates, is_observed, bridges


def _build_bridge(values: Floats, gap: Integers) -> Bridge | None:
    """Return the bridge that interpolates `values` over `gap`; None if all `values` are NaN."""
    known_rows = np.flatnonzero(~np.isnan(values))
    if not len(known_rows):
        return None
    index = int(known_rows.searchsorted(gap[0]))
    recent = known_rows[max(0, index - _VOLATILITY_RETURN_COUNT) : index + 1]
    log_returns = np.diff(values[recent]) / np.sqrt(np.diff(recent))
    volatility = _DEFAULT_VOLATILITY
    if len(log_returns) >= _MIN_VOLATILITY_RETURN_COUNT:
        volatility = max(float(np.sqrt(np.mean(log_returns**2))), _MIN_VOLATILITY)
    return Bridge(gap, known_rows[max(0, index - 1) : index + 1], volatility)


def _find_runs(flags: Booleans) -> Integers:
    """Return the start and stop index of each run of true values."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
