"""The Great Expectations suite that vintages must pass before they are published."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from math import inf, isfinite, nan

import numpy as np

from metalcast.domain.horizons import HORIZONS, KEY_HORIZONS
from metalcast.domain.observations import OUTPUT_PREFIX, ExpectationResult
from metalcast.domain.vintages import HEADLINE, Vintage, VintageMetadata
from metalcast.quality.suite_runner import Expectation, find_failing_rows

_WEIGHT_SUM_TOLERANCE = 1e-6
_ASCENDING_COLUMNS = ("lo_95", "lo_80", "forecast", "hi_80", "hi_95")
_BETWEEN = "ExpectColumnValuesToBeBetween"
_EXPECTATIONS = {
    "forecasts are finite and positive": Expectation(
        _BETWEEN, "forecast", {"min_value": 0, "strict_min": True}
    ),
    "intervals are ordered": Expectation(_BETWEEN, "min_interval_gap", {"min_value": 0}),
    "weights sum to one": Expectation(
        _BETWEEN,
        "weight_sum",
        {"min_value": 1 - _WEIGHT_SUM_TOLERANCE, "max_value": 1 + _WEIGHT_SUM_TOLERANCE},
    ),
    "every horizon is present": Expectation(_BETWEEN, "missing_horizon_count", {"max_value": 0}),
}


def audit_vintages(
    vintages: Mapping[str, Sequence[tuple[Vintage, VintageMetadata]]],
) -> dict[str, list[ExpectationResult]]:
    """Check `vintages`, keyed by series id, in one batch and return the results by series id.

    A series without vintages is omitted, as is an expectation that applies to none of its rows.
    """
    # Great Expectations skips NaN, so every non-finite value becomes one that fails its minimum.
    measurements = [
        (series_id, column, value if isfinite(value) else -inf)
        for series_id, series_vintages in vintages.items()
        for vintage, metadata in series_vintages
        for column, value in _measure_vintage(vintage, metadata.is_full)
    ]
    if not measurements:
        return {}
    series_ids, column_names, values = map(np.array, zip(*measurements, strict=True))
    columns = {
        e.column: np.where(column_names == e.column, values, nan) for e in _EXPECTATIONS.values()
    }
    results: dict[str, list[ExpectationResult]] = {}
    for name, failing_rows in find_failing_rows(columns, _EXPECTATIONS).items():
        failed_ids = series_ids[failing_rows].tolist()
        checked_ids = series_ids[column_names == _EXPECTATIONS[name].column]
        for series_id, row_count in zip(*np.unique_counts(checked_ids), strict=True):
            result = ExpectationResult(
                OUTPUT_PREFIX + name, int(row_count), failed_ids.count(series_id)
            )
            results.setdefault(str(series_id), []).append(result)
    return results


def _measure_vintage(vintage: Vintage, is_full: bool) -> Iterator[tuple[str, float]]:
    """Yield the column name and value of each quantity that the suite checks."""
    is_headline = vintage.model == HEADLINE
    for row in (*vintage.forecasts, *vintage.monthly_forecasts, *vintage.period_forecasts):
        yield "forecast", row["forecast"]
        if is_headline:
            bounds = [nan if row[name] is None else row[name] for name in _ASCENDING_COLUMNS]
            gaps = [upper - lower for lower, upper in pairwise(bounds)]
            yield "min_interval_gap", min(gaps) if isfinite(sum(gaps)) else nan
    if is_headline:
        for horizon in KEY_HORIZONS.tolist():
            yield "weight_sum", sum(r["weight"] for r in vintage.weights if r["horizon"] == horizon)
    horizons = {row["horizon"] for row in vintage.forecasts}
    # A single model has either the key horizons or all of them.
    needs_all = (is_headline and is_full) or len(horizons) > len(KEY_HORIZONS)
    expected = HORIZONS if needs_all else KEY_HORIZONS
    yield "missing_horizon_count", len(set(expected.tolist()) - horizons)
