"""The type of a spend row, and the current month and year that all outputs derive from it."""

from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any, NotRequired, TypedDict

from metalcast.domain.periods import YEAR, get_month_start, to_month_number
from metalcast.forecasting.simulation import MONTHS_AHEAD


class SpendRow(TypedDict):
    """The columns of `bi_spend` that Python code reads by name. An unknown amount is None.

    Rows recomputed for `--as-of` have no `series_id` or `state`.
    """

    exposure_id: str
    series_id: NotRequired[str | None]  # None for the total
    period: str
    period_type: str
    month: date  # the period's first day
    origin_date: date
    edition: str
    quantity: float | None
    hedged_quantity: float | None
    forecast: float | None
    lo_80: float | None
    hi_80: float | None
    lo_95: float | None
    hi_95: float | None
    at_risk_95: float | None
    budget: float | None
    p_above_budget: float | None
    actual: float | None
    state: NotRequired[str]
    detail: str


def get_current_month(rows: Iterable[Mapping[str, Any]]) -> date:
    """Return the first day of the month of the first session after the origin of `rows`.

    `rows` are from `bi_spend` or `bi_monthly`, which end `MONTHS_AHEAD` months after that month.
    The result's year is the current year on the page, in the terminal and in the workbook: it
    advances when a year's last price is fixed, whatever the clock says.
    """
    return get_month_start(to_month_number(max(row["month"] for row in rows)) - MONTHS_AHEAD)


def compute_hedged_share(row: SpendRow) -> float | None:
    """Return `hedged_quantity` over `quantity`, or None if `quantity` is zero or unknown."""
    return (row["hedged_quantity"] or 0) / row["quantity"] if row["quantity"] else None


def list_details(rows: Iterable[SpendRow], exposure_id: str) -> list[str]:
    """Return the distinct details of `exposure_id`'s years, which cover its shorter periods."""
    years = (r for r in rows if r["exposure_id"] == exposure_id and r["period_type"] == YEAR)
    return list(dict.fromkeys(row["detail"] for row in years if row["detail"]))
