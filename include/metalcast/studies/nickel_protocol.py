"""The nickel study's protocol, which decomposes before it splits, and a walk-forward variant."""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed
from statsmodels.tsa.arima.model import ARIMA

from metalcast.arrays import Floats, Integers
from metalcast.decomposition.eemd import compute_mean_peak_spacing
from metalcast.models.arima import fit_arma
from metalcast.models.neural.architecture import Optimiser
from metalcast.progress import ProgressTracker
from metalcast.studies.next_value import Predictor, build_windows, train_network
from metalcast.studies.whole_series_eemd import decompose_whole_series

TRAINING_FRACTION = 0.9
BATCH_SIZE = 32
LEARNING_RATE = 0.01
_MIN_LOOK_BACK = 2


@dataclass(frozen=True)
class ComputeBudget:
    epochs: int
    # The number of test days that get a walk-forward decomposition; None for all.
    walk_forward_day_count: int | None


FULL_BUDGET, QUICK_BUDGET = ComputeBudget(30, None), ComputeBudget(8, 12)


@dataclass(frozen=True)
class ProtocolResults:
    split: int  # the index of the first test day
    components: Floats  # [IMFs and residual, days]
    look_backs: list[int]  # per component
    component_forecasts: Floats  # [components, test days]
    forecasts: dict[str, Floats]  # by model, [test days]
    arima_order: tuple[int, int, int]
    walk_forward_days: Integers  # indices into the test days
    walk_forward_forecasts: Floats  # [components, walk-forward days]


def run_protocol(
    prices: Floats, budget: ComputeBudget, seed: int, track: ProgressTracker
) -> ProtocolResults:
    """Train one LSTM per component, and test it on whole-series and walk-forward decompositions."""
    split = round(TRAINING_FRACTION * len(prices))
    components = decompose_whole_series(prices, seed)
    look_backs = _select_look_backs(components, split)
    predictors = [
        _train_lstm(component, look_back, split, budget, seed, track)
        for component, look_back in zip(components, look_backs, strict=True)
    ]

    def predict_test_days(predict: Predictor, values: Floats, look_back: int) -> Floats:
        return predict(build_windows(values, look_back, split, len(prices)))

    component_forecasts = np.array(
        list(map(predict_test_days, predictors, components, look_backs, strict=True))
    )
    [price_look_back] = _select_look_backs(prices[None], split)
    price_predictor = _train_lstm(prices, price_look_back, split, budget, seed, track)
    arima_forecasts, arima_order = _forecast_with_arima(prices, split)

    test_count = len(prices) - split
    days = np.linspace(0, test_count - 1, budget.walk_forward_day_count or test_count)
    day_indices = np.unique(days.round().astype(int))
    decompositions = Parallel(n_jobs=-1, return_as="generator")(
        delayed(decompose_whole_series)(prices[: split + day], seed, len(components))
        for day in day_indices
    )
    walk_forward_forecasts = [
        [
            predict(component[None, -look_back:])[0]
            for predict, component, look_back in zip(
                predictors, decomposition, look_backs, strict=True
            )
        ]
        for decomposition in track(decompositions, "Decomposing day by day", len(day_indices))
    ]
    forecasts = {
        "EEMD-LSTM": component_forecasts.sum(axis=0),
        "LSTM": predict_test_days(price_predictor, prices, price_look_back),
        "ARIMA": arima_forecasts,
        "No change": prices[split - 1 : -1],
    }
    return ProtocolResults(
        split,
        components,
        look_backs,
        component_forecasts,
        forecasts,
        arima_order,
        day_indices,
        np.transpose(walk_forward_forecasts),
    )


def _select_look_backs(components: Floats, split: int) -> list[int]:
    """Return each component's mean peak spacing, rounded.

    As published, the residual and any component with under two cycles in `split` days take the
    previous component's look-back.
    """
    look_backs = [_MIN_LOOK_BACK]
    for index, component in enumerate(components):
        is_residual = 0 < index == len(components) - 1
        spacing = None if is_residual else compute_mean_peak_spacing(component)
        look_backs.append(round(spacing) if spacing and spacing < split / 2 else look_backs[-1])
    return look_backs[1:]


def _train_lstm(
    values: Floats,
    look_back: int,
    split: int,
    budget: ComputeBudget,
    seed: int,
    track: ProgressTracker,
) -> Predictor:
    """Train on `values[:split]`, scaled to -1..1 by the range of all `values`, as published."""
    midpoint, half_range = (values.min() + values.max()) / 2, np.ptp(values) / 2 or 1.0
    scaled = (values[:split] - midpoint) / half_range
    optimiser = Optimiser(BATCH_SIZE, LEARNING_RATE)
    inputs = build_windows(scaled, look_back, look_back, split)
    step_count = optimiser.count_steps(budget.epochs, len(inputs))
    predict = train_network("lstm", optimiser, inputs, scaled[look_back:], step_count, seed, track)
    return lambda windows: predict((windows - midpoint) / half_range) * half_range + midpoint


def _forecast_with_arima(prices: Floats, split: int) -> tuple[Floats, tuple[int, int, int]]:
    """Return one-step forecasts of `prices[split:]`, and the order fitted on `prices[:split]`."""
    differences = np.diff(prices)
    ar, ma = fit_arma(differences[: split - 1])
    process = ARIMA(differences, order=(len(ar), 0, len(ma)), trend="n")
    predicted = process.filter(np.r_[ar, ma, differences[: split - 1].var()]).fittedvalues
    return prices[split - 1 : -1] + predicted[split - 1 :], (len(ar), 1, len(ma))
