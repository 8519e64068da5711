"""Spend by exposure and period, with its intervals and the probability of exceeding the budget."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from metalcast.arrays import Floats, NamedArrays
from metalcast.domain.periods import MONTH, Period
from metalcast.domain.vintages import RANGE_QUANTILES
from metalcast.forecasting.averages import compute_window_average
from metalcast.forecasting.fixings import Fixings
from metalcast.forecasting.simulation import PathSimulation
from metalcast.spend.copula import CopulaMarginal, apply_empirical_copula
from metalcast.spend.cost import AveragesById, ExposureMatrix, append_total
from metalcast.spend.monthly_averages import MonthlyAverages

# The interval bounds, then the level of `at_risk_95`.
_QUANTILE_LEVELS = np.array([*RANGE_QUANTILES.values(), 0.95])
# In currency units, so that a rounding error does not exceed a budget.
_BUDGET_TOLERANCE = 0.005


@dataclass(frozen=True)
class RiskFactor:
    """A series or rate that spend depends on. Without a forecast, `monthly` is all NaN."""

    monthly: MonthlyAverages
    fixings: Fixings | None = None
    simulation: PathSimulation | None = None


def compute_spend_columns(
    matrix: ExposureMatrix, factors: Mapping[str, RiskFactor], path_count: int
) -> NamedArrays:
    """Return the numeric columns of `bi_spend` by Monte Carlo simulation.

    Each is [exposures + 1, periods], with the total in the last row, and NaN where unknown.
    """
    calendar = matrix.calendar
    point_forecasts = {name: factor.monthly.forecast for name, factor in factors.items()}
    outcomes = simulate_joint_outcomes(factors, calendar.priced_months, path_count)
    forecast, unhedged_forecast = (
        calendar.sum_by_period(append_total(matrix.compute_spend(point_forecasts, with_hedges)))
        for with_hedges in (True, False)
    )
    final_averages = {
        name: np.where(factor.monthly.is_final, factor.monthly.forecast, np.nan)
        for name, factor in factors.items()
    }
    final_spend = matrix.compute_spend(final_averages) + matrix.compute_spend(
        final_averages, with_hedges=False
    )
    is_priced = ~np.isnan(calendar.sum_by_period(append_total(final_spend)))
    # A month with zero quantity needs no price, but has no actual until it has begun.
    has_begun = np.array(
        [period.months[-1] <= calendar.current_month for period in calendar.periods]
    )
    quantiles, unhedged_quantiles, total_errors = _compute_errors(matrix, point_forecasts, outcomes)
    # Every interval contains the point forecast.
    quantiles = np.where(_QUANTILE_LEVELS < 0.5, np.minimum(quantiles, 0), np.maximum(quantiles, 0))
    budget, p_above_budget = np.full((2, *forecast.shape), np.nan)
    budget[-1] = [matrix.book.spend.budgets.get(period.name, np.nan) for period in calendar.periods]
    headroom = budget[-1] - forecast[-1] + _BUDGET_TOLERANCE
    # Here and below, adding `0 * array` propagates that array's NaNs.
    p_above_budget[-1] = (total_errors > headroom[:, None]).mean(axis=1) + 0 * headroom
    return {
        "quantity": calendar.sum_by_period(append_total(matrix.quantity)),
        "hedged_quantity": calendar.sum_by_period(append_total(matrix.hedged_quantity)),
        "forecast": forecast,
        **{name: forecast + quantiles[..., index] for index, name in enumerate(RANGE_QUANTILES)},
        "at_risk_95": quantiles[..., -1] + 0 * forecast,
        "unhedged_forecast": unhedged_forecast,
        "unhedged_at_risk_95": np.maximum(unhedged_quantiles[..., -1], 0) + 0 * unhedged_forecast,
        "budget": budget,
        "p_above_budget": p_above_budget,
        "actual": np.where(is_priced & has_begun, forecast, np.nan),
    }


def simulate_joint_outcomes(
    factors: Mapping[str, RiskFactor], months: range, path_count: int
) -> dict[str, Floats]:
    """Return each factor's monthly averages on jointly distributed paths, [months, paths]."""
    spans = [
        (np.datetime64(first_day), np.datetime64(last_day))
        for first_day, last_day in (Period(MONTH, month).days for month in months)
    ]
    outcomes, marginals = {}, {}
    for name, factor in factors.items():
        outcomes[name] = np.tile(factor.monthly.forecast[:, None], path_count)
        if (fixings := factor.fixings) and (simulation := factor.simulation):
            marginals[name] = CopulaMarginal(
                fixings.dates[fixings.is_fixed], fixings.prices[fixings.is_fixed], simulation
            )
            for index in np.flatnonzero(~factor.monthly.is_final):
                if average := compute_window_average(fixings, simulation, spans[index]):
                    outcomes[name][index] *= average.outcomes / average.forecast
    if marginals:
        joint_outcomes = apply_empirical_copula(
            list(marginals.values()), spans, [outcomes[name] for name in marginals]
        )
        outcomes |= dict(zip(marginals, joint_outcomes, strict=True))
    return outcomes


def _compute_errors(
    matrix: ExposureMatrix, point_forecasts: AveragesById, outcomes: AveragesById
) -> tuple[Floats, Floats, Floats]:
    """Return the distribution of simulated spend minus its point forecast.

    The results are its quantiles with hedges and without, each [exposures + 1, periods, levels],
    and the hedged total's value on each path, [periods, paths].
    """
    calendar, path_count = matrix.calendar, next(iter(outcomes.values())).shape[1]
    ranks = (_QUANTILE_LEVELS * path_count).astype(int)
    # The first axis of these three is 0 with hedges and 1 without.
    quantiles = np.zeros((2, len(matrix.quantity) + 1, len(calendar.periods), len(ranks)))
    totals = np.zeros((2, len(calendar.periods), path_count))
    amounts = [np.hstack(matrix.split_amounts(with_hedges)) for with_hedges in (True, False)]
    is_hedged = matrix.hedged_quantity.any(axis=1) | matrix.hedge_cost.any(axis=1)
    for group, rows in matrix.pricing_groups.items():
        # [2 * months, paths]: the floating part's unit cost, then the fixed part's.
        cost_errors = np.nan_to_num(
            np.vstack(matrix.compute_unit_costs(*group, outcomes))
            - np.hstack(matrix.compute_unit_costs(*group, point_forecasts))[:, None]
        )
        # For speed, drop the months that have no error, and the periods that have only those.
        is_uncertain = cost_errors.any(axis=1)
        membership = np.tile(calendar.membership, 2)[:, is_uncertain]
        period_mask = membership.any(axis=1)
        membership, cost_errors = membership[period_mask], cost_errors[is_uncertain]
        cost_errors_32 = cost_errors.astype(np.float32)
        for variant, weights in enumerate(amount[:, is_uncertain] for amount in amounts):
            totals[variant, period_mask] += (membership * weights[rows].sum(axis=0)) @ cost_errors
            for row in rows:
                if variant == 1 and not is_hedged[row]:
                    quantiles[1, row] = quantiles[0, row]
                else:
                    errors = (membership * weights[row]).astype(np.float32) @ cost_errors_32
                    errors.sort()
                    quantiles[variant, row, period_mask] = errors[:, ranks]
    quantiles[:, -1] = np.sort(totals)[..., ranks]
    return quantiles[0], quantiles[1], totals[0]
