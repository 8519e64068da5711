"""The Great Expectations suite of stateless input rules, whose failures are quarantined."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date
from math import isfinite

import numpy as np

from metalcast.domain.catalog import Catalog
from metalcast.domain.observations import INPUT_PREFIX, ExpectationResult, Observation, ReasonCode
from metalcast.quality.price_ranges import measure_range_excess
from metalcast.quality.suite_runner import Expectation, find_failing_rows

EXPECTATION_NAMES = {
    ReasonCode.INVALID_PRICE: INPUT_PREFIX + "prices are finite and positive",
    ReasonCode.DUPLICATE_DATE: INPUT_PREFIX + "dates are unique",
    ReasonCode.OUTSIDE_RANGE: INPUT_PREFIX + "prices are within their own range",
}
_EXPECTATIONS = {
    ReasonCode.INVALID_PRICE: Expectation(
        "ExpectColumnValuesToBeBetween", "price", {"min_value": 0, "strict_min": True}
    ),
    ReasonCode.DUPLICATE_DATE: Expectation("ExpectColumnValuesToBeUnique", "delivery_date_id"),
    ReasonCode.OUTSIDE_RANGE: Expectation(
        "ExpectColumnValuesToBeBetween", "range_excess", {"max_value": 0}
    ),
}


def apply_input_suite(
    catalog: Catalog, observations: Mapping[str, Sequence[Observation]]
) -> dict[str, list[Observation]]:
    """Return `observations`, keyed by series id, with `violations` set. Runs one batch."""
    checked = {series_id: list(rows) for series_id, rows in observations.items()}
    locations = [(series_id, i) for series_id, rows in checked.items() for i in range(len(rows))]
    if not locations:
        return checked
    prices: list[float] = []
    delivery_date_ids: list[int] = []
    ids: dict[tuple[str, int, date], int] = {}
    for series_id, rows in checked.items():
        # A series with role = "input" may be zero or negative, so only its finiteness is checked.
        is_signed = catalog[series_id].role == "input"
        prices += [abs(o.price) + 1 if is_signed else o.price for o in rows]
        delivery_date_ids += [ids.setdefault((series_id, o.batch, o.day), len(ids)) for o in rows]
    columns = {
        "price": np.array([price if isfinite(price) else -np.inf for price in prices]),
        "delivery_date_id": np.array(delivery_date_ids, float),
        "range_excess": np.array([measure_range_excess(checked[s][i]) for s, i in locations]),
    }
    for code, failing_rows in find_failing_rows(columns, _EXPECTATIONS).items():
        for series_id, index in (locations[row] for row in failing_rows):
            failed = checked[series_id][index]
            checked[series_id][index] = failed._replace(violations=failed.violations | {code})
    return checked


def summarize_input_suite(
    catalog: Catalog, series_id: str, row_count: int, failure_counts: Counter[ReasonCode]
) -> list[ExpectationResult]:
    """Return a result for each expectation that can apply to `series_id`."""
    names = dict(EXPECTATION_NAMES)
    if catalog[series_id].role == "input":
        names[ReasonCode.INVALID_PRICE] = INPUT_PREFIX + "values are finite"
    # Only closes and quotes come with a range.
    if not (catalog.find_served_series(series_id) or failure_counts[ReasonCode.OUTSIDE_RANGE]):
        del names[ReasonCode.OUTSIDE_RANGE]
    return [
        ExpectationResult(name, row_count, failure_counts[code]) for code, name in names.items()
    ]
