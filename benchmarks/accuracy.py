"""The tables of docs/accuracy.md, from backtests on the real prices in METALCAST_REAL_DATA."""

import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean, norm

from benchmarks.homes import open_sqlite_home, print_markdown, require_real_prices, run_metalcast
from metalcast.domain.vintages import RANGE_QUANTILES
from metalcast.evaluation.metrics import compute_interval_losses
from metalcast.report import formats
from metalcast.report.leaderboard import KEY_HORIZONS, build_leaderboard
from metalcast.warehouse.bi.rows import read_view

_SINCE_2022 = ("--from", "2022-07-01")
_BENCHMARK_SESSIONS = 512
_VOLATILITY_SESSIONS = 21


def main(prices: Path, scratch: Path) -> None:
    (scratch / "without-signals").mkdir(exist_ok=True)
    for series_id in open_sqlite_home(scratch / "empty").catalog.list_forecast_ids():
        shutil.copyfile(
            prices / f"{series_id}.csv", scratch / "without-signals" / f"{series_id}.csv"
        )
    for number, (title, price_directory, date_options) in enumerate(
        [
            ("From 2022-07-01", prices, _SINCE_2022),
            ("From 2022-07-01, no signals", scratch / "without-signals", _SINCE_2022),
            ("2019 to 2021", prices, ("--from", "2019-01-01", "--to", "2021-12-31")),
        ]
    ):
        home = scratch / f"home-{number}"
        run_metalcast(home, "import", price_directory)
        run_metalcast(home, "backtest", *date_options)
        with open_sqlite_home(home).warehouse.begin_read() as connection:
            scores = read_view(connection, "bi_scores", score_window="all")
            monthly = read_view(connection, "bi_monthly_scores", months_ahead=[0, 1, 2, 3, 6])
            headlines = pd.DataFrame(read_view(connection, "bi_forecasts", model="headline"))
            accepted = pd.DataFrame(read_view(connection, "bi_prices"))
        _print_point_scores(title, scores, pd.DataFrame(monthly))
        _print_interval_scores(title, _add_volatility(headlines.dropna(subset="actual"), accepted))


def _print_point_scores(title: str, scores: list[dict[str, Any]], monthly: Any) -> None:
    rows = [
        [entry.model, *map(formats.format_ratio, entry.ratios)]
        for entry in build_leaderboard(scores)
    ]
    print_markdown(f"{title}: mse_ratio", ["Model", *map(str, KEY_HORIZONS)], rows)
    next_day = pd.DataFrame(scores).query("horizon == 1")
    table = next_day.pivot(index="series_id", columns="model", values="mse_ratio")
    table = table[["headline", "late_close", "eemd_lstm", "lstm"]]
    rows = [[name, *map(formats.format_ratio, values)] for name, values in table.iterrows()]
    print_markdown(f"{title}: next day", ["Series", *table.columns], rows)
    rows = [
        [
            str(months_ahead),
            formats.format_ratio(gmean(group.mse_ratio)),
            f"{group.coverage_80.mean():.1%}",
        ]
        for months_ahead, group in monthly.groupby("months_ahead")
    ]
    print_markdown(f"{title}: monthly averages", ["Months ahead", "mse_ratio", "80% range"], rows)


def _add_volatility(headlines: Any, accepted: Any) -> Any:
    log_returns = (
        np.log(accepted.price).groupby(accepted.series_id).diff().groupby(accepted.series_id)
    )
    trailing = accepted.rename(columns={"price_date": "origin_date"}).assign(
        deviation=log_returns.transform(lambda returns: returns.rolling(_BENCHMARK_SESSIONS).std()),
        volatility=log_returns.transform(
            lambda returns: returns.rolling(_VOLATILITY_SESSIONS).std()
        ),
    )
    return headlines.merge(trailing, on=["series_id", "origin_date"])


def _print_interval_scores(title: str, headlines: Any) -> None:
    def score_intervals(rows: Any) -> Any:
        bounds = rows[list(RANGE_QUANTILES)].to_numpy(float)
        return pd.DataFrame(compute_interval_losses(bounds, rows.actual.to_numpy())).mean()

    def compute_pinball_ratio(rows: Any) -> Any:
        spread = np.outer(rows.deviation, norm.ppf(list(RANGE_QUANTILES.values())))
        gaussian = rows.origin_price.to_numpy()[:, None] * np.exp(spread)
        return (
            score_intervals(rows)["pinball"]
            / compute_interval_losses(gaussian, rows.actual.to_numpy())["pinball"].mean()
        )

    next_day = headlines.query("horizon == 1")
    tercile = np.ceil(3 * next_day.groupby("series_id").volatility.rank(pct=True))
    groups = {f"Horizon {horizon}": rows for horizon, rows in headlines.groupby("horizon")}
    for number, name in enumerate(("calmest", "middle", "wildest"), 1):
        groups[f"Horizon 1, {name} third"] = next_day[tercile == number]
    rows = [
        [name, *(f"{score_intervals(group)[key]:.1%}" for key in ("coverage_80", "coverage_95"))]
        for name, group in groups.items()
    ]
    print_markdown(f"{title}: coverage", ["Forecasts", "80% range", "95% range"], rows)
    ratio = gmean([compute_pinball_ratio(rows) for _, rows in next_day.groupby("series_id")])
    print(f"\nNext-day pinball loss over a Gaussian random walk's: {ratio:.3f}")


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(
            require_real_prices(),
            Path(sys.argv[1] if sys.argv[1:] else temporary),
        )
