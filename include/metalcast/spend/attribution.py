"""Sequential attribution: the difference between two forecasts, split into additive causes.

One input at a time is updated, in the order of `CAUSES`.
"""

from collections.abc import Mapping

import numpy as np

from metalcast.arrays import Floats
from metalcast.domain.exposures import TOTAL
from metalcast.spend.cost import ExposureMatrix, SpendCalendar, append_total
from metalcast.spend.monthly_averages import MonthlyAverages


def attribute_price_change(
    calendar: SpendCalendar, previous: MonthlyAverages, current: MonthlyAverages
) -> Floats:
    """Return a series' average price at `previous` and after each cause, [1 + causes, periods]."""
    months = calendar.get_pricing_slice(0)
    session_counts = current.session_counts[months]
    # The last two causes, exchange rate and settings, do not change a price.
    steps = np.array([*_list_price_steps(previous, current), current.forecast, current.forecast])
    return calendar.sum_by_period(steps[:, months] * session_counts) / calendar.sum_by_period(
        session_counts
    )


def attribute_spend_change(
    previous_matrix: ExposureMatrix,
    current_matrix: ExposureMatrix,
    previous: Mapping[str, MonthlyAverages],
    current: Mapping[str, MonthlyAverages],
) -> dict[str, Floats]:
    """Return spend at `previous` and after each cause, [1 + causes, periods], by exposure id.

    The result has the total and every exposure of either matrix. `previous` and `current` are
    keyed by series or rate id.
    """
    calendar = current_matrix.calendar
    previous_prices = {name: monthly.forecast for name, monthly in previous.items()}
    current_prices = {name: monthly.forecast for name, monthly in current.items()}
    series_steps = {
        name: _list_price_steps(previous[name], current[name])
        for name in previous_matrix.book.series_ids
    }
    # The first four steps update the series' prices, the fifth the rates, the last the settings.
    steps = [
        *(
            (previous_matrix, previous_prices | {n: p[step] for n, p in series_steps.items()})
            for step in range(4)
        ),
        (previous_matrix, current_prices),
        (current_matrix, current_prices),
    ]
    exposure_ids = list(current_matrix.book.exposures | previous_matrix.book.exposures)
    row_indices = {name: index for index, name in enumerate(exposure_ids)}
    spend_by_step = []
    for matrix, prices in steps:
        spend = np.zeros((len(exposure_ids), len(calendar.months)))
        spend[[row_indices[name] for name in matrix.book.exposures]] = matrix.compute_spend(prices)
        spend_by_step.append(calendar.sum_by_period(append_total(spend)))
    return dict(zip([*exposure_ids, TOTAL], np.stack(spend_by_step, axis=1), strict=True))


def _list_price_steps(previous: MonthlyAverages, current: MonthlyAverages) -> list[Floats]:
    """Return the averages at `previous`, then after the fixing, the late move and the models.

    Each has the shape [priced months].
    """
    return [
        previous.forecast,
        previous.forecast + (current.no_change - previous.no_change),
        previous.forecast + (current.with_late_move - previous.with_late_move),
        current.forecast,
    ]
