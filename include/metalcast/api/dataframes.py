"""Conversion between the caller's pandas objects and the package's types."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import date
from itertools import pairwise
from math import isinf
from typing import Any

import numpy as np
import pandas as pd

from metalcast.domain.observations import DatedPrice
from metalcast.domain.vintages import RANGE_QUANTILES, Vintage
from metalcast.errors import MetalcastError
from metalcast.sources.files.date_formats import parse_date_candidates, parse_time_of_day
from metalcast.sources.files.errors import DateError
from metalcast.sources.files.timestamps import resolve_trading_days

_PERIOD_LABEL_PATTERN = r"\d{4}(-\d\d|-?Q[1-4])?"
# The columns of `bi_forecasts` that the API returns.
_VINTAGE_COLUMNS = {"model": str, "origin_date": date, "as_of_date": date, "origin_price": float}
_FORECAST_COLUMNS: dict[str, type] = {
    "series_id": str,
    **_VINTAGE_COLUMNS,
    "horizon": int,
    "target_date": date,
    **dict.fromkeys(("forecast", *RANGE_QUANTILES, "actual"), float),
}


def read_rows(series: Any, argument: str, *, is_price: bool = True) -> list[DatedPrice]:
    """Return the values of `series` by trading day, oldest first and without NaNs.

    With `is_price`, they must be daily and above zero. Error messages name `argument`.
    """
    if not isinstance(series, pd.Series):
        raise MetalcastError(
            f"`{argument}` is a {type(series).__name__}, not a pandas Series indexed by date. "
            'From a DataFrame, take one column: frame.set_index("date")["price"].'
        )
    timestamps = _format_index(series.index)
    # A label counts only if every order of day and month gives the same date.
    label_dates = [
        day for day, *others in map(parse_date_candidates, timestamps) if day and {day} == {*others}
    ]
    if not timestamps or len(label_dates) < len(timestamps):
        raise MetalcastError(
            f"`{argument}` is empty, or not indexed by dates. Set its index with pd.to_datetime."
        )
    if series.dtype.kind not in "iuf":
        raise MetalcastError(f"`{argument}` holds {series.dtype}, not numbers. Use pd.to_numeric.")
    values = series.to_numpy(float, na_value=np.nan)
    indices = np.flatnonzero(~np.isnan(values))
    if not len(indices):
        return []
    with translate_date_errors(argument):
        days = resolve_trading_days(
            [label_dates[index] for index in indices],
            [parse_time_of_day(timestamps[index]) for index in indices],
            notes=[],
            is_input=not is_price,
            require_daily=is_price,
        )
    rows = sorted(zip(days, values[indices].tolist(), strict=True))
    for (day, value), (next_day, _) in pairwise([*rows, (date.max, 0)]):
        if day == next_day:
            raise MetalcastError(f"`{argument}` has several values for {day}. Keep one per day.")
        if isinf(value) or (is_price and value <= 0):
            cause = "infinite" if isinf(value) else "not above zero"
            raise MetalcastError(f"`{argument}` is {cause} on {day}. Remove that row.")
    return rows


@contextmanager
def translate_date_errors(argument: str) -> Iterator[None]:
    """Re-raise a `DateError` with the name of `argument` and the remedy for a pandas Series."""
    try:
        yield
    except DateError as error:
        raise MetalcastError(f"In `{argument}`, {error.cause}. {error.api_remedy}") from None


def parse_periods(index: pd.Index) -> pd.PeriodIndex | None:
    """Return `index` as a PeriodIndex if it names periods, such as "2024-05"; otherwise None."""
    if isinstance(index, pd.PeriodIndex):
        return index
    if index.inferred_type == "period" or (
        index.inferred_type == "string" and index.str.fullmatch(_PERIOD_LABEL_PATTERN).all()
    ):
        with suppress(ValueError):
            return pd.PeriodIndex([pd.Period(label) for label in index])
    return None


def _format_index(index: pd.Index) -> list[str]:
    """Return the labels as text, each with its UTC offset; "" for one that is no date or string.

    A period's value is not known before its last day, so that is its date.
    """
    if (periods := parse_periods(index)) is not None:
        index = periods.end_time.normalize()
    return [
        label.isoformat() if isinstance(label, date) else label if isinstance(label, str) else ""
        for label in index
    ]


def parse_date(value: object, argument: str) -> date:
    """Convert an ISO string, date or datetime64 to a date. The error message names `argument`."""
    with suppress(ValueError, TypeError):
        day: date = (
            date.fromisoformat(value) if isinstance(value, str) else pd.Timestamp(value).date()
        )
        if isinstance(value, str | date | np.datetime64) and pd.notna(day):
            return day
    raise MetalcastError(f"`{argument}` is {value!r}, not a date. Write it like '2027-03-31'.")


def build_forecast_frame(
    series_id: str, vintages: Iterable[Vintage], actuals: Mapping[date, float]
) -> pd.DataFrame:
    """Return a row per model, origin and horizon, in the columns of `bi_forecasts`."""
    rows = [
        {name: getattr(vintage, name) for name in _VINTAGE_COLUMNS}
        | row
        | {"series_id": series_id, "actual": actuals.get(row["target_date"])}
        for vintage in vintages
        for row in vintage.forecasts
    ]
    frame = build_typed_frame(rows, _FORECAST_COLUMNS)
    return frame.sort_values(["model", "origin_date", "horizon"], ignore_index=True)


def build_typed_frame(rows: list[Any], column_types: Mapping[str, type]) -> pd.DataFrame:
    """Return `rows` with datetime64 and float dtypes, even in a column that is all null."""
    dtypes = {
        name: float if column_type is float else "M8[s]"
        for name, column_type in column_types.items()
        if column_type is float or issubclass(column_type, date)
    }
    return pd.DataFrame(rows, columns=list(column_types)).astype(dtypes)
