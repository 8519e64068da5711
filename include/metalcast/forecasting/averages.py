"""Average prices over windows of sessions, from past fixings and simulated paths."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from metalcast.arrays import DAY, ONE_MONTH, Dates, Floats
from metalcast.domain.catalog import Series
from metalcast.domain.periods import QUARTER, YEAR, list_periods, to_month_number
from metalcast.domain.vintages import RANGE_QUANTILES, Rows
from metalcast.forecasting.fixings import Fixings
from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.forecasting.signals import Market
from metalcast.forecasting.simulation import (
    MONTHS_AHEAD,
    PathSimulation,
    compute_prediction_intervals,
)

_PROMPT_MONTHS = 3 * ONE_MONTH
# Cash that is fixed on one session is delivered this many sessions later.
_CASH_SETTLEMENT_SESSIONS = 2
# The number of outcomes of a past window with unknown sessions.
_GAP_SAMPLE_COUNT = 2000
# The errors of estimated fixings have heavy tails, and are drawn from Student's t.
_GAP_DEGREES_OF_FREEDOM = 4
# The probability that held prices are right. One that is further from its estimate than this
# ratio, or that repeats the previous price, only bounds the 95% range.
_HELD_PROBABILITY = 1 / 3
_MAX_PLAUSIBLE_RATIO = 2


@dataclass(frozen=True)
class Average:
    """The distribution of the mean price over one window."""

    sessions_total: int
    sessions_fixed: int
    average_so_far: float | None
    forecast: float
    no_change: float  # the average if every future session is fixed at the last price
    outcomes: Floats  # one per path, or a single value if every session is fixed
    above: float | None  # the threshold of `p_above`

    @property
    def actual(self) -> float | None:
        return self.forecast if self.sessions_fixed == self.sessions_total else None

    @cached_property
    def interval_bounds(self) -> dict[str, float]:
        bounds = compute_prediction_intervals(np.array([self.forecast]), self.outcomes[None])[0]
        return dict(zip(RANGE_QUANTILES, bounds.tolist(), strict=True))

    @property
    def p_above(self) -> float | None:
        return None if self.above is None else float(np.mean(self.outcomes > self.above))


def get_month_span(month: np.datetime64) -> tuple[np.datetime64, np.datetime64]:
    first = month.astype("datetime64[M]")
    return first.astype("datetime64[D]"), (first + ONE_MONTH).astype("datetime64[D]") - DAY


def compute_window_average(
    fixings: Fixings,
    simulation: PathSimulation | None,
    span: tuple[np.datetime64, np.datetime64],
    threshold: float | None = None,
) -> Average | None:
    """Return the average over the inclusive `span`; None without an observed or future session."""
    past = find_span_slice(fixings.dates, span)
    past_prices, fixed_prices = fixings.prices[past], fixings.prices[past][fixings.is_fixed[past]]
    future_prices: Floats = np.empty(0)
    path_sums: Floats = np.zeros(1)
    future = find_span_slice(simulation.dates, span) if simulation else slice(0, 0)
    if simulation and future.stop > future.start:
        future_prices = simulation.point_forecast[future]
        path_sums = simulation.paths[future].sum(axis=0)
    if not (fixings.is_observed[past].any() or len(future_prices)):
        return None
    session_count, past_sum = len(past_prices) + len(future_prices), past_prices.sum()
    # Sums are taken relative to these offsets, so that constant prices average without rounding.
    offset, last_price = (future_prices[-1], fixings.prices[-1]) if len(future_prices) else (0, 0)
    excess = past_sum - offset * len(past_prices) + (future_prices - offset).sum()
    forecast = float(offset + excess / session_count)
    outcomes: Floats = (past_sum + path_sums) / session_count
    if len(fixed_prices) < len(past_prices):
        count = len(simulation.innovations) if simulation else _GAP_SAMPLE_COUNT
        errors = _draw_gap_errors(count, fixings.seed) * fixings.compute_sum_deviation(past)
        outcomes = outcomes * np.exp(errors / (session_count * forecast))
    if held_shifts := _compute_held_shifts(fixings, simulation, span):
        shifts = np.array(held_shifts) / session_count
        outcomes = _apply_held_prices(outcomes, forecast, shifts, fixings.seed)
    return Average(
        sessions_total=session_count,
        sessions_fixed=len(fixed_prices),
        average_so_far=float(fixed_prices.mean()) if len(fixed_prices) else None,
        forecast=forecast,
        no_change=float(last_price + (past_sum - last_price * len(past_prices)) / session_count),
        outcomes=outcomes,
        above=threshold,
    )


def build_monthly_rows(
    series: Series, fixings: Fixings, simulation: PathSimulation | None, months: Dates
) -> Rows:
    """Return a row for each of `months` that has an average.

    Rows have `no_change` with a `simulation`, and `actual` without one.
    """
    rows = []
    for month in months:
        budget = series.get_monthly_budget(month.item())
        if average := compute_window_average(fixings, simulation, get_month_span(month), budget):
            extra = {"no_change": average.no_change} if simulation else {"actual": average.actual}
            rows.append({"month": month.item()} | _to_columns(average) | extra)
    return rows


def build_period_rows(
    series: Series, fixings: Fixings, simulation: PathSimulation | None, months: Dates
) -> Rows:
    """Return a row per quarter and year within `months`; with a `simulation`, only open ones.

    `fixings` and `simulation` together must cover `months`.
    """
    if not len(months):
        return []
    first, last = (to_month_number(months[index].item()) for index in (0, -1))
    rows = []
    for period in list_periods(range(first, last + 1), QUARTER, YEAR):
        start, end = map(np.datetime64, period.days)
        budget = series.get_period_budget(period)
        if (not simulation or end >= simulation.dates[0]) and (
            average := compute_window_average(fixings, simulation, (start, end), budget)
        ):
            extra = {} if simulation else {"actual": average.actual}
            rows.append(period.columns | _to_columns(average) | extra)
    return rows


def build_open_period_rows(market: Market, fixings: Fixings, simulation: PathSimulation) -> Rows:
    """Return a row per open quarter and year, except those that began before the first price."""
    first = fixings.dates[0].astype("M8[M]")
    last = simulation.dates[0].astype("M8[M]") + MONTHS_AHEAD * ONE_MONTH
    first_sessions = market.calendar.list_sessions_between(*get_month_span(first))[:1]
    start = first if fixings.contains_sessions(first_sessions) else first + ONE_MONTH
    return build_period_rows(market.series, fixings, simulation, np.arange(start, last + ONE_MONTH))


def build_forward_rows(
    timeline: PointInTimeSeries, origin: int, fixings: Fixings, simulation: PathSimulation
) -> Rows:
    """Return one row that compares the 3-month price with cash for the same delivery date.

    Return no row if `origin` has no 3-month price.
    """
    price = float(timeline.against.values[origin])
    if not timeline.market.series.against_is_3m or np.isnan(price):
        return []
    origin_date, sessions = timeline.dates[origin], simulation.dates
    month = origin_date.astype("M8[M]")
    month_start, month_end = get_month_span(month + _PROMPT_MONTHS)
    prompt_date = month_start + (origin_date - month.astype("M8[D]"))
    # Modified following: roll to the next session, unless that lies in the next month.
    step = min(sessions.searchsorted(prompt_date), sessions.searchsorted(month_end, "right") - 1)
    target = sessions[max(0, step - _CASH_SETTLEMENT_SESSIONS)]
    cash = compute_window_average(fixings, simulation, (target, target), price)
    assert cash
    row = {"target_date": target.item(), "forward_price": price, "forecast": cash.forecast}
    return [row | cash.interval_bounds | {"p_above_forward": cash.p_above}]


def find_span_slice(dates: Dates, span: tuple[np.datetime64, np.datetime64]) -> slice:
    return slice(dates.searchsorted(span[0]), dates.searchsorted(span[1], "right"))


def _to_columns(average: Average) -> dict[str, Any]:
    return {
        "sessions_total": average.sessions_total,
        "sessions_fixed": average.sessions_fixed,
        "average_so_far": average.average_so_far,
        "forecast": average.forecast,
        "budget_price": average.above,
        "p_above_budget": average.p_above,
        **average.interval_bounds,
    }


def _compute_held_shifts(
    fixings: Fixings, simulation: PathSimulation | None, span: tuple[np.datetime64, np.datetime64]
) -> list[tuple[float, float, float]]:
    """Return, per held session, its lowest, highest and plausible price less its estimate.

    The lowest is at most 0 and the highest at least 0; without a plausible price, the last is 0.
    """
    held, shifts = fixings.held, []
    for day in dict.fromkeys(held.dates[find_span_slice(held.dates, span)]):
        if day <= fixings.dates[-1]:
            estimate = fixings.prices[fixings.dates.searchsorted(day)]
        elif simulation and day <= simulation.dates[-1]:
            estimate = simulation.point_forecast[simulation.dates.searchsorted(day)]
        else:
            continue
        values = held.values[(held.dates == day) & (held.values > 0) & np.isfinite(held.values)]
        previous_price = fixings.prices[fixings.is_fixed & (fixings.dates < day)][-1]
        is_plausible = np.abs(np.log(values / estimate)) <= np.log(_MAX_PLAUSIBLE_RATIO)
        differences = values - estimate
        plausible = min(differences[is_plausible & (values != previous_price)], key=abs, default=0)
        shifts.append((differences.min(initial=0), differences.max(initial=0), plausible))
    return shifts


def _apply_held_prices(outcomes: Floats, forecast: float, shifts: Floats, seed: int) -> Floats:
    """Return `outcomes` with the held prices on some paths, so that the 95% range covers them.

    `shifts` has the rows of `_compute_held_shifts`, divided by the window's session count.
    """
    lowest, highest, plausible = shifts.sum(axis=0)
    mixed = outcomes.astype(float)
    paths = np.random.default_rng([seed, 1]).permutation(len(mixed))
    mixed[paths[: round(_HELD_PROBABILITY * len(paths))]] += plausible
    # Raising the top order statistics is the smallest change that moves a bound of the range. The
    # margin keeps an average with the held prices inside it despite rounding in float32.
    order, margin = mixed.argsort(), 1e-6 * forecast
    low_paths = order[: int(RANGE_QUANTILES["lo_95"] * len(order)) + 1]
    high_paths = order[int(RANGE_QUANTILES["hi_95"] * len(order)) :]
    mixed[low_paths] = np.minimum(mixed[low_paths], forecast + lowest - margin)
    mixed[high_paths] = np.maximum(mixed[high_paths], forecast + highest + margin)
    return mixed


@lru_cache(maxsize=64)
def _draw_gap_errors(count: int, seed: int) -> Floats:
    """Return `count` evenly spaced quantiles of an estimate's error, shuffled by `seed`."""
    from scipy.special import stdtrit

    quantiles: Floats = stdtrit(_GAP_DEGREES_OF_FREEDOM, (np.arange(count) + 0.5) / count)
    return np.random.default_rng(seed).permutation(quantiles)
