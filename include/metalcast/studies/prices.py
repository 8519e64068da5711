"""The price series that a study runs on."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from metalcast.arrays import Dates, Floats
from metalcast.errors import MetalcastError
from metalcast.sources.files.reader import ReadOptions, read_price_file

_MIN_PRICE_COUNT = 300
_MAX_PRICE_COUNT = 6000


@dataclass(frozen=True)
class StudyPrices:
    name: str
    dates: Dates
    values: Floats

    def describe(self, seed: int) -> str:
        date_range = f"{self.dates[0]} to {self.dates[-1]}"
        return f"{self.name}: {len(self.dates):,} prices, {date_range}; seed {seed}"


def read_study_prices(path: Path, price_column: str | None) -> StudyPrices:
    """Read the prices in `path` without outlier validation, which neither study applies."""
    rows = sorted(set(read_price_file(path, ReadOptions(price_column)).rows))
    dates = np.array([day for day, _ in rows], "datetime64[D]")
    values = np.array([price for _, price in rows])
    if not _MIN_PRICE_COUNT <= len(rows) <= _MAX_PRICE_COUNT:
        raise MetalcastError(
            f"{path.name} has {len(rows):,} prices, and a study takes {_MIN_PRICE_COUNT} "
            f"to {_MAX_PRICE_COUNT:,}. Give it a file that spans between two and twenty years."
        )
    is_invalid = (values <= 0) | np.r_[False, dates[1:] == dates[:-1]]
    if is_invalid.any():
        raise MetalcastError(
            f"{path.name} has two prices, or one that is not above zero, on "
            f"{dates[is_invalid][0]}. Correct or remove that row."
        )
    if not np.ptp(values[: len(values) // 2]):
        raise MetalcastError(f"The prices in {path.name} do not move. Check --price-column.")
    return StudyPrices(path.name, dates, values)
