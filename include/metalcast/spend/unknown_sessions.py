"""The sessions without an accepted price that keep each period's spend from being final."""

from collections.abc import Mapping
from datetime import date

import numpy as np

from metalcast.domain.periods import to_month_number
from metalcast.spend.cost import ExposureMatrix
from metalcast.spend.risk import RiskFactor

_MAX_LISTED_DATES = 3


def describe_unknown_sessions(
    matrix: ExposureMatrix, factors: Mapping[str, RiskFactor]
) -> list[list[str | None]]:
    """Return messages, [exposures + 1, periods]; None where no unknown session prices a period."""
    calendar = matrix.calendar
    messages: list[list[str | None]] = [
        [None] * len(calendar.periods) for _ in range(len(matrix.quantity) + 1)
    ]
    has_quantity = (matrix.quantity != 0) | (matrix.hedged_quantity != 0)
    for factor_id, factor in factors.items():
        dates: list[date] = factor.fixings.unknown_dates.tolist() if factor.fixings else []
        if not (dates := [day for day in dates if to_month_number(day) in calendar.priced_months]):
            continue
        months = np.array([to_month_number(day) for day in dates])
        # [exposures, periods, dates]: positive where the date prices part of the period.
        usage = np.zeros((len(matrix.quantity), len(calendar.periods), len(dates)))
        for (series_id, offset), rows in matrix.pricing_groups.items():
            if factor_id in (series_id, *matrix.get_rate_ids(series_id)):
                is_pricing = np.array(calendar.months)[:, None] + offset == months
                usage[rows] = (has_quantity[rows, None] * calendar.membership) @ is_pricing
        usage = np.concatenate([usage, usage.sum(axis=0, keepdims=True)])
        for row, period in np.argwhere(usage.any(axis=2)):
            used_dates = [dates[index] for index in np.flatnonzero(usage[row, period])]
            message = f"{factor_id} has no accepted price for {_format_dates(used_dates)}"
            messages[row][period] = "; ".join(filter(None, (messages[row][period], message)))
    return messages


def _format_dates(dates: list[date]) -> str:
    if len(dates) > _MAX_LISTED_DATES:
        return f"{len(dates)} sessions from {dates[0]} to {dates[-1]}"
    return ", ".join(map(str, dates))
