"""The nickel study's tables and figures, as published and with walk-forward decompositions."""

import numpy as np

from metalcast.arrays import Floats, Integers
from metalcast.decomposition.eemd import compute_mean_peak_spacing
from metalcast.evaluation.metrics import compute_price_errors
from metalcast.progress import ProgressTracker
from metalcast.report import charts
from metalcast.report.study_page import Study, StudySection
from metalcast.report.tables import TextTable
from metalcast.studies.nickel_protocol import (
    BATCH_SIZE,
    FULL_BUDGET,
    LEARNING_RATE,
    QUICK_BUDGET,
    ProtocolResults,
    run_protocol,
)
from metalcast.studies.prices import StudyPrices
from metalcast.studies.whole_series_eemd import TRIAL_COUNT

_MAX_HIGH_FREQUENCY_PERIOD = 21  # sessions
_ASSUMPTIONS = (
    "It gives the split both as 8:2 and as 90/10. We use 90/10.",
    f"EEMD is PyEMD's with {TRIAL_COUNT} trials and its default noise, serial and seeded. The "
    "residual is the input minus the IMFs.",
    "A look-back is the IMF's mean peak spacing, uncapped. The residual, and any IMF too slow to "
    "show two cycles in the training part, take the look-back before, as in the study.",
    "Its MSE of about 0.0003 implies scaled values. The networks see each component scaled to "
    "-1..1 over the whole series, and a scaled MSE is the MSE over the squared range.",
    f"It gives no training budget. We use Adam at {LEARNING_RATE}, batch {BATCH_SIZE} and "
    f"{FULL_BUDGET.epochs} epochs. The plain LSTM gets the same, with the price's own peak "
    "spacing as its look-back.",
    f"It does not say how it groups components. Cycles of up to {_MAX_HIGH_FREQUENCY_PERIOD} "
    "days are high frequency here, the other IMFs low frequency, and the residual is the trend.",
    "Our copy of the study omits the values in its tables, so none are quoted.",
)


def reproduce_study(prices: StudyPrices, quick: bool, seed: int, track: ProgressTracker) -> Study:
    results = run_protocol(prices.values, QUICK_BUDGET if quick else FULL_BUDGET, seed, track)
    names = [f"IMF {number}" for number in range(1, len(results.components))] + ["Residual"]
    groups = _group_by_frequency(results)
    test_dates, actual = prices.dates[results.split :], prices.values[results.split :]
    test_components = results.components[:, results.split :]

    def plot_whole_series(labels: list[str], rows: list[Floats]) -> charts.Figure:
        lines = [
            charts.make_line(label, prices.dates, row, width=1)
            for label, row in zip(labels, rows, strict=True)
        ]
        return charts.stack_panels([(line.name, [line]) for line in lines], 90)

    def plot_against_actual(labels: list[str], row_groups: list[list[int]]) -> charts.Figure:
        panels = [
            [
                charts.make_line("Actual", test_dates, test_components[rows].sum(axis=0), width=1),
                charts.make_line(
                    "Forecast",
                    test_dates,
                    results.component_forecasts[rows].sum(axis=0),
                    charts.BLUE,
                    width=1,
                ),
            ]
            for rows in row_groups
        ]
        return charts.stack_panels(list(zip(labels, panels, strict=True)), 90)

    walk_forward = results.walk_forward_forecasts.sum(axis=0)
    comparison = [
        charts.make_line("Actual", test_dates, actual),
        charts.make_line(
            "EEMD-LSTM as published", test_dates, results.forecasts["EEMD-LSTM"], charts.BLUE
        ),
        charts.make_dots(
            "EEMD-LSTM day by day",
            test_dates[results.walk_forward_days],
            walk_forward,
            charts.ORANGE,
        ),
    ]
    sections = [
        StudySection(
            "MSE per model",
            "The study decomposes the whole series before splitting it, so every test input "
            "holds later prices. Day by day, the same trained networks get a decomposition that "
            "ends at each origin. Every network keeps the study's scaling by the whole series' "
            "range; only ARIMA and no-change use no later price at all.",
            _build_model_table(results, prices.values),
        ),
        StudySection(
            "The sum of all components, on the test days",
            figure=charts.make_figure(comparison, 400),
        ),
        StudySection(
            "Look-back and MSE per component",
            "All against the whole series' components; scaled by each one's range.",
            _build_component_table(results, names, groups),
        ),
        StudySection(
            "The decomposition",
            figure=plot_whole_series(["Price", *names], [prices.values, *results.components]),
        ),
        StudySection(
            "High frequency, low frequency and trend",
            figure=plot_whole_series(
                list(groups), [results.components[rows].sum(axis=0) for rows in groups.values()]
            ),
        ),
        StudySection(
            "Each component's forecast, as published",
            figure=plot_against_actual(names, [[row] for row in range(len(names))]),
        ),
        StudySection(
            "Each group's forecast, as published",
            figure=plot_against_actual(list(groups), list(groups.values())),
        ),
        StudySection("How we read what the study leaves open", points=_ASSUMPTIONS),
    ]
    return Study("The nickel study: EEMD-LSTM", prices.describe(seed), quick, sections)


def _group_by_frequency(results: ProtocolResults) -> dict[str, list[int]]:
    """Return the components' row indices by frequency group."""
    *imfs, _ = results.components
    high_frequency_mask = [
        (compute_mean_peak_spacing(imf) or np.inf) <= _MAX_HIGH_FREQUENCY_PERIOD for imf in imfs
    ]
    return {
        "High": [row for row, is_high in enumerate(high_frequency_mask) if is_high],
        "Low": [row for row, is_high in enumerate(high_frequency_mask) if not is_high],
        "Trend": [len(imfs)],
    }


def _compute_mse(forecast: Floats, actual: Floats) -> float:
    return compute_price_errors(forecast, actual)["mse"] or 0.0


def _build_model_table(results: ProtocolResults, prices: Floats) -> TextTable:
    actual, no_change = prices[results.split :], results.forecasts["No change"]
    labels = {"EEMD-LSTM": "EEMD-LSTM as published (leaks)", "ARIMA": f"ARIMA{results.arima_order}"}
    all_days: Integers = np.arange(len(actual))
    runs = [
        (labels.get(name, name), forecast, all_days) for name, forecast in results.forecasts.items()
    ]
    walk_forward = results.walk_forward_forecasts.sum(axis=0)
    runs.insert(1, ("EEMD-LSTM day by day", walk_forward, results.walk_forward_days))
    rows = []
    for name, forecast, days in runs:
        mse, benchmark = (
            _compute_mse(forecast, actual[days]),
            _compute_mse(no_change[days], actual[days]),
        )
        ratio = f"{mse / benchmark:.3f}" if benchmark else ""
        rows.append(
            [name, str(len(days)), f"{mse / np.ptp(prices) ** 2:.3e}", f"{mse:,.2f}", ratio]
        )
    return TextTable(
        ["Model", ">Days", ">MSE, scaled", ">MSE, price units", ">Over no-change"], rows
    )


def _build_component_table(
    results: ProtocolResults, names: list[str], groups: dict[str, list[int]]
) -> TextTable:
    group_by_row = {row: group for group, group_rows in groups.items() for row in group_rows}
    rows, days = [], results.walk_forward_days
    for row, component in enumerate(results.components):
        actual = component[results.split :]
        mse = _compute_mse(results.component_forecasts[row], actual)
        rows.append(
            [
                names[row],
                group_by_row[row],
                str(results.look_backs[row]),
                f"{mse / (np.ptp(component) or 1) ** 2:.3e}",
                f"{mse:,.2f}",
                f"{_compute_mse(component[results.split - 1 : -1], actual):,.2f}",
                f"{_compute_mse(results.walk_forward_forecasts[row], actual[days]):,.2f}",
            ]
        )
    headers = ("Look-back", "MSE, scaled", "MSE, price units", "No change", "Day by day")
    return TextTable(["Component", "Group", *(f">{header}" for header in headers)], rows)
