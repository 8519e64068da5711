"""The editions' table in docs/accuracy.md, from backtests on real prices and quotes."""

from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean

from benchmarks.homes import open_sqlite_home, print_markdown, require_real_prices, run_metalcast
from metalcast.domain.editions import Edition
from metalcast.domain.vintages import RANGE_QUANTILES
from metalcast.evaluation.metrics import compute_interval_losses
from metalcast.warehouse.bi.rows import read_view

# The series whose quotes have a real history, each with its quotes' prefix and its `against`.
_QUOTED_SERIES = {
    "lme_copper": ("lme_copper", "lme_copper_3m"),
    "lme_zinc": ("lme_zinc", "lme_zinc_3m"),
    "gold_london": ("gold_spot", "gold_london"),
}
_SUFFIXES = {Edition.EVENING: "_close", Edition.EARLY: "_0500", Edition.MORNING: "_0900"}
# The LME's 05:00 quotes are missing for most of 2022, and until late February 2023.
_FIRST_ORIGINS = dict.fromkeys(Edition, date(2022, 7, 1)) | {Edition.EARLY: date(2023, 3, 1)}


def main(prices: Path, home: Path) -> None:
    for directory in (prices, prices.with_name("quotes")):
        run_metalcast(home, "import", directory)
    series_options = [
        argument for name in (*_QUOTED_SERIES, "gold_shanghai") for argument in ("--series", name)
    ]
    for edition, first in _FIRST_ORIGINS.items():
        run_metalcast(home, "backtest", "--from", first, "--edition", edition, *series_options)
    print_editions(home)


def print_editions(home: Path) -> None:
    with open_sqlite_home(home).warehouse.begin_read() as connection:
        rows = pd.DataFrame(read_view(connection, "bi_vintages", model="headline", horizon=1))
        accepted = pd.DataFrame(read_view(connection, "bi_prices"))
    price = accepted.pivot(index="price_date", columns="series_id", values="price")
    lines = []
    for edition in Edition:
        edition_rows = rows[rows.edition == edition].dropna(subset="actual")
        by_series = {
            name: edition_rows[edition_rows.series_id == name]
            for name in (*_QUOTED_SERIES, "gold_shanghai")
        }
        headline_ratios = [
            _compute_mse_ratio(series_rows, series_rows.forecast)
            for series_rows in by_series.values()
        ]
        latest_price_ratios = [
            _compute_mse_ratio(
                by_series[name], _forecast_by_latest_price(by_series[name], price, name, edition)
            )
            for name in _QUOTED_SERIES
        ]
        pooled = edition_rows[edition_rows.series_id.isin(_QUOTED_SERIES)]
        bounds = pooled[list(RANGE_QUANTILES)].to_numpy()
        coverage = pd.DataFrame(compute_interval_losses(bounds, pooled.actual.to_numpy())).mean()
        lines.append(
            [
                f"{edition}, from {edition_rows.origin_date.min()}",
                *(
                    f"{ratio:.3f}"
                    for ratio in (
                        *headline_ratios,
                        gmean(headline_ratios[:-1]),
                        gmean(latest_price_ratios),
                    )
                ),
                *(f"{coverage[name]:.1%}" for name in ("coverage_80", "coverage_95")),
            ]
        )
    headers = [
        "Edition",
        *_QUOTED_SERIES,
        "gold_shanghai",
        "The first three",
        "Latest price",
        "80%",
        "95%",
    ]
    print_markdown("Next-day mse_ratio and coverage, by edition", headers, lines)


def _forecast_by_latest_price(rows: Any, price: Any, series_id: str, edition: Edition) -> Any:
    """Return the origin's price times the edition's close or quote over its `against` price."""
    prefix, against = _QUOTED_SERIES[series_id]
    days = rows.origin_date if edition is Edition.EVENING else rows.as_of_date
    late_prices = price[prefix + _SUFFIXES[edition]].reindex(days).to_numpy()
    price_ratio = late_prices / price[against].reindex(rows.origin_date).to_numpy()
    return rows.origin_price * np.nan_to_num(price_ratio, nan=1)


def _compute_mse_ratio(rows: Any, forecast: Any) -> float:
    if rows.empty:
        return np.nan
    columns = (forecast, rows.actual, rows.origin_price)
    forecasts, actuals, origins = (column.to_numpy(float) for column in columns)
    return float(np.sum(np.log(forecasts / actuals) ** 2) / np.sum(np.log(origins / actuals) ** 2))


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(require_real_prices(), Path(temporary))
