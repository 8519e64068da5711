"""Months, quarters and years."""

import re
from datetime import date, timedelta
from typing import Any, NamedTuple, Self

MONTH, QUARTER, YEAR = "month", "quarter", "year"
_MONTH_COUNTS = {MONTH: 1, QUARTER: 3, YEAR: 12}
MONTH_PATTERN = r"[12][0-9]{3}-(0[1-9]|1[0-2])"


def to_month_number(day: date) -> int:
    """Return the number of months since January of year 0."""
    return 12 * day.year + day.month - 1


def get_quarter_start(day: date) -> date:
    return get_month_start(to_month_number(day) // 3 * 3)


def get_previous_month_start(day: date) -> date:
    return get_month_start(to_month_number(day) - 1)


def get_month_start(month: int) -> date:
    return date(month // 12, month % 12 + 1, 1)


def check_period_names(budgets: dict[str, float]) -> dict[str, float]:
    for name in budgets:
        if not re.fullmatch(rf"{MONTH_PATTERN}|[0-9]{{4}}(-Q[1-4])?", name):
            raise ValueError(
                f"{name!r} is neither a year (2027), a quarter (2027-Q1) nor a month (2027-03)"
            )
    return budgets


class Period(NamedTuple):
    type: str
    first_month: int

    @classmethod
    def from_month(cls, period_type: str, month: int) -> Self:
        return cls(period_type, month - month % _MONTH_COUNTS[period_type])

    @property
    def months(self) -> range:
        return range(self.first_month, self.first_month + _MONTH_COUNTS[self.type])

    @property
    def name(self) -> str:
        year, month = divmod(self.first_month, 12)
        return (
            f"{year}"
            + {MONTH: f"-{month + 1:02}", QUARTER: f"-Q{month // 3 + 1}", YEAR: ""}[self.type]
        )

    @property
    def days(self) -> tuple[date, date]:
        """The first and last dates."""
        return get_month_start(self.first_month), get_month_start(self.months.stop) - timedelta(1)

    @property
    def columns(self) -> dict[str, Any]:
        return {
            "period": self.name,
            "period_type": self.type,
            "month": get_month_start(self.first_month),
        }


def list_periods(months: range, *period_types: str) -> list[Period]:
    """Return the periods contained in `months`, by type. The default is all, shortest first."""
    return [
        Period(period_type, month)
        for period_type in period_types or _MONTH_COUNTS
        for month in months
        if month % _MONTH_COUNTS[period_type] == 0
        and month + _MONTH_COUNTS[period_type] <= months.stop
    ]
