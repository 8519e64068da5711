from dataclasses import replace

import numpy as np
import pytest

from benchmarks.joint_paths import (
    build_simulated_market,
    compute_correlation_errors,
    compute_total_range_ratio,
)
from metalcast.arrays import DAY
from metalcast.domain.calendars import Calendar
from metalcast.domain.prices import Prices
from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.forecasting.simulation import build_path_simulation
from metalcast.spend.copula import CopulaMarginal, apply_empirical_copula


def replace_prices(market, dates, values, **changes):
    return replace(market, prices=Prices(dates, values, dates), **changes)


def test_independent_markets_have_sqrt_two_times_single_risk():
    ratios = [
        compute_total_range_ratio(build_simulated_market(n), build_simulated_market(n + 50))
        for n in range(6)
    ]
    assert np.mean(ratios) == pytest.approx(2**0.5, abs=0.07)


def test_identical_markets_have_twice_single_risk():
    assert compute_total_range_ratio(
        build_simulated_market(0), build_simulated_market(0)
    ) == pytest.approx(2, abs=1e-4)


def test_short_history_is_imputed_from_identical_series():
    assert (
        compute_total_range_ratio(build_simulated_market(0), build_simulated_market(0, 120)) > 1.95
    )


@pytest.mark.parametrize("correlation", [-0.8, 0.5, 0.9])
def test_paths_keep_historical_correlation_across_calendars(correlation):
    first, other = build_simulated_market(1, 2000), build_simulated_market(2, 2000)
    dates, log_prices = first.prices.dates, np.log([first.prices.values, other.prices.values])
    correlated_prices = np.exp(
        correlation * log_prices[0] + (1 - correlation**2) ** 0.5 * log_prices[1]
    )
    days = np.arange(dates[0], dates[-1] + 900 * DAY)
    calendar = Calendar(set(days[days.astype(int) % 61 < 4].tolist()))
    is_session = calendar.is_session(dates)
    second = replace_prices(
        first, dates[is_session], correlated_prices[is_session], calendar=calendar
    )
    (gap,) = compute_correlation_errors({"first": first, "second": second}, dates[-1]).values()
    assert abs(gap) < 0.1


def test_copula_preserves_marginals_and_autocorrelation():
    marginals = []
    for seed, stale_days in ((1, 0), (2, 45)):
        market = build_simulated_market(seed)
        series = PointInTimeSeries(market, market.prices.dates[-1] - stale_days * DAY)
        simulation = build_path_simulation(series, len(series) - 1, np.zeros(63), 500)
        marginals.append(CopulaMarginal(series.dates, series.prices, simulation))
    days = marginals[0].simulation.dates[[0, 20, 21, 300]]
    outcomes = [m.simulation.paths[np.isin(m.simulation.dates, days)] for m in marginals]
    joint_outcomes = apply_empirical_copula(marginals, [(day, day) for day in days], outcomes)
    for before, after in zip(outcomes, joint_outcomes, strict=True):
        np.testing.assert_array_equal(np.sort(before), np.sort(after))
        # Consecutive sessions of a path remain correlated.
        assert np.corrcoef(after[1], after[2])[0, 1] > 0.9
    assert abs(np.corrcoef(joint_outcomes[0][3], joint_outcomes[1][3])[0, 1]) < 0.35
