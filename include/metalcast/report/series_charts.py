"""The charts of one series, from rows of the BI views."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from metalcast.report import charts
from metalcast.report.tables import is_open

ChartRows = Sequence[Mapping[str, Any]]

# By interval level, in percent.
_BAND_OPACITY = {80: 0.22, 95: 0.11}


def plot_fan_chart(
    prices: ChartRows, forecasts: ChartRows, forward: Mapping[str, Any] | None
) -> charts.Figure:
    """Plot rows of `bi_prices` and `bi_latest`, and a row of `bi_forwards`."""
    traces = [charts.make_line("Price", *extract_columns(prices, "price_date", "price"))]
    if forecasts:
        # The forecast line and its bands start at the origin price.
        origin = dict.fromkeys(forecasts[0], forecasts[0]["origin_price"])
        path: ChartRows = [origin | {"target_date": forecasts[0]["origin_date"]}, *forecasts]
        traces = [
            *_make_interval_bands(path, "target_date", 95, 80),
            charts.make_line(
                "Forecast", *extract_columns(path, "target_date", "forecast"), charts.BLUE, 2.2
            ),
            *traces,
        ]
    if forward:
        point = extract_columns([forward], "target_date", "forward_price")
        traces.insert(-1, charts.make_dots("3-month price", *point, charts.ORANGE, 4.5))
    return charts.make_figure(traces, 280)


def plot_monthly_averages(months: ChartRows) -> charts.Figure:
    """Plot rows of `bi_monthly`."""
    final_months = [row for row in months if not is_open(row)]
    open_months = [row for row in months if is_open(row)]
    return charts.make_figure(
        [
            *make_month_bands(months, open_months, 80),
            charts.make_dashes(
                "Budget", *extract_columns(months, "month", "budget_price"), charts.ORANGE
            ),
            charts.make_dots(
                "Past average", *extract_columns(final_months, "month", "forecast"), radius=3.2
            ),
            charts.make_dots(
                "Forecast", *extract_columns(open_months, "month", "forecast"), charts.BLUE, 3.2
            ),
        ],
        220,
    )


def plot_past_forecasts(rows: ChartRows) -> charts.Figure:
    """Plot rows of `bi_forecasts` that have an actual."""
    return charts.make_figure(
        [
            *_make_interval_bands(rows, "target_date", 80),
            charts.make_line(
                "Forecast", *extract_columns(rows, "target_date", "forecast"), charts.BLUE
            ),
            charts.make_dots("Actual", *extract_columns(rows, "target_date", "actual")),
        ],
        240,
    )


def plot_components(rows: ChartRows) -> charts.Figure:
    """Plot rows of `bi_decomposition`: a panel per intrinsic mode function, then the trend."""
    rows_by_component = defaultdict(list)
    for row in rows:
        rows_by_component[row["component"]].append(row)
    *cycles, (dates, log_trend) = (
        extract_columns(rows_by_component[number], "price_date", "log_value")
        for number in sorted(rows_by_component)
    )
    lines = [
        charts.make_line(
            f"Cycle {number}{', the fastest' if number == 1 else ''}, in % of the price",
            dates,
            100 * np.expm1(log_values),
            charts.BLUE,
            1.2,
        )
        for number, (_, log_values) in enumerate(cycles, 1)
    ]
    lines.append(charts.make_line("Trend, as a price", dates, np.exp(log_trend)))
    return charts.stack_panels([(line.name, [line]) for line in lines], 50)


def extract_columns(rows: ChartRows, first: str, second: str) -> tuple[list[Any], list[Any]]:
    return [row[first] for row in rows], [row[second] for row in rows]


def make_month_bands(months: ChartRows, open_months: ChartRows, *levels: int) -> list[charts.Trace]:
    """Make a band per level over `months`, from the first of `open_months`.

    The bands have zero width at any final month after it.
    """
    start_index = months.index(open_months[0]) if open_months else len(months)
    return _make_interval_bands(months[start_index:], "month", *levels)


def _make_interval_bands(rows: ChartRows, date_column: str, *levels: int) -> list[charts.Trace]:
    return [
        charts.make_band(
            f"{level}% range",
            [row[date_column] for row in rows],
            *extract_columns(rows, f"lo_{level}", f"hi_{level}"),
            _BAND_OPACITY[level],
        )
        for level in levels
    ]
