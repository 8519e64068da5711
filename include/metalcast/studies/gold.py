"""The gold study's tables and figures: a CNN-LSTM against LSTM, SVR and ridge."""

from dataclasses import replace

import numpy as np
from scipy.stats import kurtosis, sem, skew

from metalcast.arrays import Dates, Floats
from metalcast.evaluation.metrics import compute_price_errors
from metalcast.progress import ProgressTracker
from metalcast.report import charts
from metalcast.report.study_page import Study, StudySection
from metalcast.report.tables import TextTable
from metalcast.studies.gold_protocol import (
    LITERAL,
    LOOK_BACK,
    RELATIVE,
    SEED_COUNT,
    TEST_FRACTION,
    Interpretation,
    forecast_test_days,
    forecast_with_all_models,
    search_grid,
)
from metalcast.studies.prices import StudyPrices

# Each model's forecasts of the test days, one per seed.
ForecastsByModel = dict[str, list[Floats]]

_QUICK_DIVISOR = 100

# MAE, MSE and R², from the study's table 2.
_PUBLISHED_SCORES = {
    "CNN-LSTM": ("2.1758", "9.4822", "0.9487"),
    "LSTM": ("5.1034", "34.5230", "0.8131"),
    "SVR": ("16.3863", "291.8686", "-0.5801"),
    "Ridge": ("2.5065", "12.3962", "0.9329"),
}
_ASSUMPTIONS = (
    "It names London gold in dollars, but its minimum, maximum and median are those of Chinese "
    "spot gold in CNY per gram. Its figures compare only with a file of that price, 2021 to 2024.",
    "It gives no split. Its MSE and R² imply that the last 30% is the test set.",
    f"It gives no look-back, filter count or dropout rate. We use {LOOK_BACK} days, 32 filters of "
    "width 3, pooling by 2 and dropout of 0.2, all fixed before any test score was seen.",
    "It takes z-scores before it splits, which lets the test prices set the scale. Ours use the "
    "training part's mean and deviation; one row shows the CNN-LSTM on the study's.",
    'It trains "12,000 times", and does not say what a window is measured from. Read literally, '
    "that is epochs, on z-scored levels. The other reading counts gradient steps, and subtracts "
    "each window's last z-score from the window and from the value that follows.",
    "It does not describe its baselines. LSTM is LSTM(32), trained like the CNN-LSTM; SVR and "
    "ridge have scikit-learn's defaults. All see the same windows and forecast one day ahead.",
)


def reproduce_study(
    prices: StudyPrices, quick: bool, seed: int, grid_search: bool, track: ProgressTracker
) -> Study:
    """Run both interpretations; with `grid_search`, tune batch size and iterations first."""
    values, divisor = prices.values, _QUICK_DIVISOR if quick else 1
    split, seeds = round(len(values) * (1 - TEST_FRACTION)), range(seed, seed + SEED_COUNT)
    relative, literal = RELATIVE.reduce_iterations(divisor), LITERAL.reduce_iterations(divisor)
    grid_sections = []
    if grid_search:
        grids = [
            search_grid(base, values[:split], divisor, seed, track) for base in (RELATIVE, LITERAL)
        ]
        relative, literal = (min(grid, key=grid.__getitem__) for grid in grids)
        grid_sections = [_build_grid_section(grids[0] | grids[1])]

    dates, actual, no_change = prices.dates[split:], values[split:], values[split - 1 : -1]
    relative_forecasts = forecast_with_all_models(relative, values, split, seeds, track)
    relative_forecasts["No change"] = [no_change]
    literal_forecasts = forecast_with_all_models(literal, values, split, seeds[:1], track)
    literal_forecasts |= {
        "No change": [no_change],
        "CNN-LSTM on daily changes": [
            no_change
            + forecast_test_days("CNN-LSTM", literal, np.diff(values), split - 1, seed, track)
        ],
        "CNN-LSTM, scaled by all prices (leaks)": [
            forecast_test_days(
                "CNN-LSTM", replace(literal, scales_by_all_prices=True), values, split, seed, track
            )
        ],
    }
    sections = [
        StudySection(
            "Results, with each window measured from its last price",
            f"{len(actual)} test days from {dates[0]}, in price units; "
            f"{_describe_training(relative)}. The networks' scores are means over {SEED_COUNT} "
            "seeds. We chose this reading after the literal one, below, had failed on the study's "
            "test days, so those days are no clean test of it. "
            f"{_compare_with_no_change(relative_forecasts, actual)}",
            _build_results_table(relative_forecasts, actual),
            _plot_forecasts(relative_forecasts, dates, actual),
        ),
        StudySection("MSE by seed", table=_build_seed_table(relative_forecasts, actual, seeds)),
        StudySection(
            "Results, read literally",
            f"The same days, from windows of price levels; {_describe_training(literal)}, "
            f"seed {seed}. "
            f"{np.mean(actual > values[:split].max()):.0%} of the test prices are above every "
            "training price, where networks and SVR that are fed levels cannot follow.",
            _build_results_table(literal_forecasts, actual),
            _plot_forecasts(literal_forecasts, dates, actual),
        ),
        *grid_sections,
        StudySection("Descriptive statistics", table=_build_statistics_table(values)),
        StudySection(
            "The prices",
            figure=charts.make_figure([charts.make_line("Price", prices.dates, values)]),
        ),
        StudySection("How we read what the study leaves open", points=_ASSUMPTIONS),
    ]
    return Study("The gold study: CNN-LSTM", prices.describe(seed), quick, sections)


def _describe_training(interpretation: Interpretation) -> str:
    return (
        f"batch {interpretation.batch_size}, "
        f"{interpretation.iterations:,} {interpretation.iteration_unit}"
    )


def _compute_mean_score(metric: str, runs: list[Floats], actual: Floats) -> float:
    """Return the mean of the runs' scores; scoring their mean forecast would score an ensemble."""
    return float(np.mean([compute_price_errors(run, actual)[metric] or 0 for run in runs]))


def _compare_with_no_change(forecasts: ForecastsByModel, actual: Floats) -> str:
    """List the models that no-change beats, and give each other's lead with its standard error."""
    squared_errors = {
        name: np.square(np.array(runs) - actual).mean(axis=0) for name, runs in forecasts.items()
    }
    benchmark = squared_errors.pop("No change")
    gains = {name: benchmark - errors for name, errors in squared_errors.items()}
    worse_models = [name for name, gain in gains.items() if gain.mean() < 0]
    sentences = (
        [f"No-change has a lower MSE than {', '.join(worse_models)}."] if worse_models else []
    )
    sentences += [
        f"{name} leads no-change by {gain.mean():.2g}, with a standard error of {sem(gain):.2g}."
        for name, gain in gains.items()
        if name not in worse_models
    ]
    return " ".join(sentences)


def _build_results_table(forecasts: ForecastsByModel, actual: Floats) -> TextTable:
    rows = []
    for name, runs in forecasts.items():
        scores = [
            f"{_compute_mean_score(metric, runs, actual):.4f}" for metric in ("mae", "mse", "r2")
        ]
        rows.append([name, *scores, *_PUBLISHED_SCORES.get(name, ("", "", ""))])
    metrics = ("MAE", "MSE", "R²")
    return TextTable(
        ["Model", *(f">{name}" for name in metrics), *(f">Published {name}" for name in metrics)],
        rows,
    )


def _build_seed_table(forecasts: ForecastsByModel, actual: Floats, seeds: range) -> TextTable:
    rows = [
        [name, *(f"{_compute_mean_score('mse', [run], actual):.4f}" for run in runs)]
        for name, runs in forecasts.items()
        if len(runs) == len(seeds)
    ]
    return TextTable(["Model", *(f">Seed {seed}" for seed in seeds)], rows)


def _plot_forecasts(forecasts: ForecastsByModel, dates: Dates, actual: Floats) -> charts.Figure:
    """Plot the actual prices and the study's four models at the first seed."""
    lines = [
        charts.make_line(name, dates, forecasts[name][0], colour, width=1.2)
        for name, colour in zip(_PUBLISHED_SCORES, charts.PALETTE, strict=False)
    ]
    return charts.make_figure([charts.make_line("Actual", dates, actual), *lines], 400)


def _build_grid_section(errors: dict[Interpretation, float]) -> StudySection:
    rows = [
        [
            "From the last price" if candidate.subtracts_last_price else "Literal",
            _describe_training(candidate),
            f"{mse:.4f}",
        ]
        for candidate, mse in errors.items()
    ]
    text = "The CNN-LSTM, on the last fifth of the training part; the test set plays no part."
    return StudySection("Grid search", text, TextTable(["Reading", "Training", ">MSE"], rows))


def _build_statistics_table(values: Floats) -> TextTable:
    """Tabulate the descriptive statistics of `values` beside the study's table 1."""
    metrics = {
        "Prices": (len(values), "730"),
        "Maximum": (values.max(), "483.33"),
        "Minimum": (values.min(), "354.2"),
        "Mean": (values.mean(), "407.8"),
        "Median": (np.median(values), "394.56"),
        "Variance": (values.var(ddof=1), "1369.974"),
        "Excess kurtosis": (kurtosis(values, bias=False), "-0.998"),
        "Skewness": (skew(values, bias=False), "0.652"),
        "Coefficient of variation": (values.std(ddof=1) / values.mean(), "0.091"),
    }
    rows = [
        [name, f"{round(value, 3):.10g}", published] for name, (value, published) in metrics.items()
    ]
    return TextTable(["Statistic", ">This file", ">Published"], rows)
