"""Compare every view, after three nights on real prices, with a snapshot of another commit.

`python -m benchmarks.snapshot FILE` writes FILE if it does not exist, and else compares with it.
"""

import sys
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from benchmarks.homes import get_real_prices_directory, print_markdown
from tests.support.homes import HomeDriver
from tests.support.snapshots import TOLERANCE, read_snapshot, run_nights

_RUN_DATES = [date(2024, 1, 2), date(2024, 1, 3), date(2024, 1, 4)]
_SETTINGS = """
[spend]
currency = "EUR"
budgets = { "2024" = 50_000_000 }

[exposures.cable]
series = "lme_copper"
quantity = 400
pricing = "M-1"
hedges = [{ from = "2024-01", to = "2024-06", quantity = 150, price = 8400 }]

[exposures.plating]
series = "lme_nickel"
quantity = 60
"""


def build_snapshot(data_directory: Path) -> dict[str, Any]:
    """Return a DataFrame per view, from a new home with the default models."""
    prices = {}
    for subdirectory in ("prices", "quotes", "rates"):
        for path in (data_directory / subdirectory).glob("*.csv"):
            frame = pd.read_csv(path, parse_dates=["date"])
            prices[path.stem] = dict(zip(frame.date.dt.date, frame.price, strict=True))
    with TemporaryDirectory() as directory:
        home = HomeDriver(Path(directory))
        Path(directory, "metalcast.toml").write_text(_SETTINGS)
        run_nights(home, prices, _RUN_DATES)
        frames: dict[str, Any] = read_snapshot(home, date(2024, 1, 5))
    return frames


def measure_difference(actual: Any, expected: Any) -> float:
    """Return the largest relative difference (absolute below 1); infinity if other cells differ."""
    floats = expected.select_dtypes(float).columns
    if not (
        actual.drop(columns=floats).equals(expected.drop(columns=floats))
        and actual.isna().equals(expected.isna())
    ):
        return float("inf")
    differences = (actual[floats] - expected[floats]).abs() / expected[floats].abs().clip(lower=1)
    return float(differences.fillna(0).to_numpy().max(initial=0))


def main(snapshot_path: Path) -> None:
    prices_directory = get_real_prices_directory() or sys.exit(
        "Skipped: METALCAST_REAL_DATA is unset."
    )
    frames = build_snapshot(prices_directory.parent)
    if not snapshot_path.exists():
        pd.to_pickle(frames, snapshot_path)
        return
    differences = {
        name: measure_difference(frames[name], expected)
        for name, expected in pd.read_pickle(snapshot_path).items()
    }
    rows = [[name, f"{len(frames[name]):,}", f"{gap:.1e}"] for name, gap in differences.items()]
    print_markdown("Differences from the snapshot", ["View", "Rows", "Largest"], rows)
    sys.exit(max(differences.values()) > TOLERANCE)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
