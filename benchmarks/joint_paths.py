"""The calibration of the joint paths of series and rates: the spend tables of docs/accuracy.md."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.homes import open_sqlite_home, print_markdown, require_real_prices, run_metalcast
from metalcast.arrays import DAY, Floats
from metalcast.domain.calendars import build_calendar
from metalcast.domain.catalog import CalendarRules, Series
from metalcast.domain.exposures import Book, Exposure, SpendSettings
from metalcast.domain.horizons import HORIZONS
from metalcast.domain.periods import MONTH, Period, to_month_number
from metalcast.domain.prices import Prices
from metalcast.domain.vintages import RANGE_QUANTILES
from metalcast.forecasting.fixings import build_fixings
from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.forecasting.signals import Market, build_market
from metalcast.forecasting.simulation import build_path_simulation
from metalcast.orchestration.demo import simulate_market
from metalcast.spend.copula import CopulaMarginal, apply_empirical_copula
from metalcast.spend.cost import ExposureMatrix, SpendCalendar
from metalcast.spend.monthly_averages import MonthlyAverages
from metalcast.spend.risk import RiskFactor, compute_spend_columns
from metalcast.warehouse.stores.prices import read_prices

PATHS = 2000
_RATE = "ecb_usd"
_MONTHS_AHEAD = (1, 3, 6, 12, 24)
_SESSIONS = 21


def _build_spend_calendar(day: Any) -> SpendCalendar:
    return SpendCalendar(to_month_number(day.item()))


def build_risk_factor(
    market: Market, day: np.datetime64, spend_calendar: SpendCalendar
) -> RiskFactor:
    """Simulate around a flat point forecast, which is close to the headline's beyond a month."""
    timeline = PointInTimeSeries(market, day)
    simulation = build_path_simulation(
        timeline, len(timeline) - 1, np.zeros(len(HORIZONS)), PATHS, months_ahead=25
    )
    fixings = build_fixings(market, timeline.dates[-1])
    return RiskFactor(
        MonthlyAverages.from_flat_forecast(spend_calendar.priced_months, fixings, market.calendar),
        fixings,
        simulation,
    )


def build_equal_value_exposures(
    risk_factors: dict[str, RiskFactor], currency: str, spend_calendar: SpendCalendar
) -> ExposureMatrix:
    exposures = {
        name: Exposure(series=name, quantity=float(1e6 / risk_factor.monthly.forecast[-1]))
        for name, risk_factor in risk_factors.items()
        if name != _RATE
    }
    book = Book(spend=SpendSettings(currency=currency), exposures=exposures)
    return ExposureMatrix(book, dict.fromkeys(exposures, "USD"), spend_calendar)


def build_simulated_market(seed: int, sessions: int = 1500) -> Market:
    """Return a simulated market. Every `seed` gives the same dates."""
    calendar = build_calendar(CalendarRules())
    days = calendar.list_sessions_between(np.datetime64("2000-01-01"), np.datetime64("2024-10-15"))
    prices = simulate_market(len(days), seed, 10_000)[0]
    history = Prices(days[-sessions:], prices[-sessions:], days[-sessions:])
    return Market(Series(id="metal", name=""), calendar, history)


def compute_total_range_ratio(*markets: Market) -> float:
    """Return the ratio of the total's 80% range for next year to one exposure's, at equal risk."""
    day = markets[0].prices.dates[-1]
    spend_calendar = _build_spend_calendar(day)
    risk_factors = {
        f"m{index}": build_risk_factor(market, day, spend_calendar)
        for index, market in enumerate(markets)
    }
    year = [period.name for period in spend_calendar.periods].index("2025")

    def compute_range_widths(matrix: ExposureMatrix) -> Floats:
        columns = compute_spend_columns(matrix, risk_factors, PATHS)
        return np.asarray(columns["hi_80"] - columns["lo_80"])[:, year]

    matrix = build_equal_value_exposures(risk_factors, "USD", spend_calendar)
    matrix.quantity /= compute_range_widths(matrix)[:-1, None]
    return float(compute_range_widths(matrix)[-1])


def compute_correlation_errors(markets: dict[str, Market], day: np.datetime64) -> dict[str, float]:
    """Return, by pair, the paths' 21-session correlation minus that of the past five years."""
    spend_calendar, members, log_prices = _build_spend_calendar(day), [], {}
    for name, market in markets.items():
        known = market.prices.filter_known_on(day)
        simulation = build_risk_factor(market, day, spend_calendar).simulation
        assert simulation
        members.append(CopulaMarginal(known.dates, known.values, simulation))
        log_prices[name] = pd.Series(np.log(known.values), known.dates)
    sessions = next(iter(markets.values())).calendar.list_sessions_between(day - 5 * 365 * DAY, day)
    historical = (
        pd.DataFrame(log_prices).ffill().reindex(sessions, method="ffill").diff(_SESSIONS).corr()
    )
    # The first session after the 21st of the first market on which all of them trade.
    target = next(
        date
        for date in members[0].simulation.dates[_SESSIONS - 1 :]
        if all(date in member.simulation.dates for member in members)
    )
    outcomes = [member.simulation.paths[member.simulation.dates == target] for member in members]
    paths = np.corrcoef(
        np.log(np.vstack(apply_empirical_copula(members, [(target, target)], outcomes)))
    )
    pairs = combinations(enumerate(markets), 2)
    return {f"{a} and {b}": paths[i, j] - historical.iloc[i, j] for (i, a), (j, b) in pairs}


def iter_basket_outcomes(markets: dict[str, Market]) -> Iterator[dict[str, float]]:
    """Yield later months' actual spend and ranges, from the 15th of each month since 2014."""
    end = min(market.prices.dates[-1] for market in markets.values())
    fixings = {name: build_fixings(market) for name, market in markets.items()}
    for day in np.arange(np.datetime64("2014-01"), end.astype("M8[M]")).astype("M8[D]") + 14 * DAY:
        spend_calendar = _build_spend_calendar(day)
        risk_factors = {
            name: build_risk_factor(market, day, spend_calendar) for name, market in markets.items()
        }
        matrix = build_equal_value_exposures(risk_factors, "EUR", spend_calendar)
        columns = compute_spend_columns(matrix, risk_factors, PATHS)
        averages = {
            name: MonthlyAverages.from_flat_forecast(
                spend_calendar.priced_months, fixings[name], market.calendar
            ).forecast
            for name, market in markets.items()
        }
        actual = spend_calendar.sum_by_period(matrix.compute_spend(averages).sum(axis=0))
        for ahead in _MONTHS_AHEAD:
            if spend_calendar.current_month + ahead < to_month_number(end.item()):
                period_index = spend_calendar.periods.index(
                    Period(MONTH, spend_calendar.current_month + ahead)
                )
                interval_bounds = {
                    name: columns[name][-1, period_index] for name in RANGE_QUANTILES
                }
                yield interval_bounds | {"ahead": ahead, "actual": actual[period_index], "day": day}


def main(prices: Path, scratch: Path) -> None:
    ratios = [
        compute_total_range_ratio(build_simulated_market(seed), build_simulated_market(seed + 50))
        for seed in range(20)
    ]
    identical = compute_total_range_ratio(build_simulated_market(0), build_simulated_market(0))
    rows = [
        [
            "Independent, 20 pairs",
            f"{np.mean(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})",
        ],
        ["Identical", f"{identical:.2f}"],
    ]
    print_markdown("Two simulated markets", ["Markets", "The total's range over one's"], rows)

    for directory in (prices, prices.with_name("rates")):
        run_metalcast(scratch, "import", directory)
    home = open_sqlite_home(scratch)
    with home.warehouse.begin_read() as connection:
        read = cache(lambda name: read_prices(connection, name))
        names = [*home.catalog.list_forecast_ids(), _RATE, "ecb_gbp", "ecb_cny"]
        markets = {name: build_market(home.catalog, name, read) for name in names}
    _print_correlations(markets)
    _print_basket(
        {name: markets[name] for name in names if name.startswith("lme_") or name == _RATE}
    )


def _print_correlations(markets: dict[str, Market]) -> None:
    rows = []
    for day in ("2016-01-04", "2018-01-04", "2020-01-06", "2022-01-04", "2024-01-04"):
        gaps = pd.Series(compute_correlation_errors(markets, np.datetime64(day)))
        sizes = gaps.abs()
        rows.append(
            [
                day,
                f"{gaps.mean():+.3f}",
                f"{sizes.mean():.3f}",
                f"{sizes.max():.3f}",
                sizes.idxmax(),
            ]
        )
    headers = ["Origin", "Mean gap", "Mean size", "Largest", "Between"]
    print_markdown(f"21-session correlations of {len(gaps)} pairs, paths less past", headers, rows)


def _print_basket(markets: dict[str, Market]) -> None:
    def format_coverage(rows: pd.DataFrame, level: int) -> str:
        return f"{rows.actual.between(rows[f'lo_{level}'], rows[f'hi_{level}']).mean():.1%}"

    rows = [
        [
            *map(str, (ahead, len(outcomes), len(outcomes) // ahead)),
            *(format_coverage(outcomes, level) for level in (80, 95)),
            *(
                format_coverage(outcomes[(outcomes.day < "2022-07-01") == is_early], 80)
                if ahead < 24
                else ""
                for is_early in (True, False)
            ),
        ]
        for ahead, outcomes in pd.DataFrame(iter_basket_outcomes(markets)).groupby("ahead")
    ]
    headers = ["Months ahead", "Outcomes", "Independent", "80% range", "95% range"]
    print_markdown("Six LME metals in euros", [*headers, "80%, to 2022-06", "80%, later"], rows)


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(require_real_prices(), Path(temporary))
