"""The gold study's protocol in two interpretations: a literal one, and one whose models work."""

from dataclasses import dataclass, replace
from itertools import product
from typing import Self

import numpy as np
from sklearn.linear_model import Ridge
from sklearn.svm import SVR

from metalcast.arrays import Floats
from metalcast.models.neural.architecture import EncoderType, Optimiser
from metalcast.progress import ProgressTracker
from metalcast.studies.next_value import Predictor, build_windows, train_network

TEST_FRACTION = 0.3
LOOK_BACK = 8
SEED_COUNT = 5
_GRID_BATCH_SIZES, _GRID_ITERATIONS = (32, 63, 128), (1000, 4000, 12_000)
_GRID_VALIDATION_FRACTION = 0.2
_NETWORKS: dict[str, EncoderType] = {"CNN-LSTM": "cnn_lstm", "LSTM": "lstm"}
_REGRESSORS = {"SVR": SVR, "Ridge": Ridge}


@dataclass(frozen=True)
class Interpretation:
    """A choice for each detail that the study does not specify."""

    # Whether a window's last value is subtracted from the window and from its target.
    subtracts_last_price: bool
    # The study trains "12,000 times", and does not say whether it counts epochs or steps.
    counts_steps: bool
    batch_size: int = 63
    iterations: int = 12_000
    # Whether the z-scores' mean and standard deviation include the test prices, which leaks.
    scales_by_all_prices: bool = False

    @property
    def iteration_unit(self) -> str:
        return "steps" if self.counts_steps else "epochs"

    def reduce_iterations(self, divisor: int) -> Self:
        return replace(self, iterations=self.iterations // divisor)


LITERAL = Interpretation(subtracts_last_price=False, counts_steps=False)
RELATIVE = Interpretation(subtracts_last_price=True, counts_steps=True)


def forecast_test_days(
    model: str,
    interpretation: Interpretation,
    values: Floats,
    split: int,
    seed: int,
    track: ProgressTracker,
) -> Floats:
    """Train on `values[:split]`, and forecast each later value from the window before it."""
    scaling_values = values if interpretation.scales_by_all_prices else values[:split]
    mean, std = float(scaling_values.mean()), float(scaling_values.std())
    z_scores = (values - mean) / std
    windows = build_windows(z_scores, LOOK_BACK, LOOK_BACK, len(values))
    offsets = windows[:, -1] if interpretation.subtracts_last_price else np.zeros(len(windows))
    inputs, targets = windows - offsets[:, None], z_scores[LOOK_BACK:] - offsets
    training, test = slice(split - LOOK_BACK), slice(split - LOOK_BACK, None)
    predict = _train_model(model, interpretation, inputs[training], targets[training], seed, track)
    return (offsets[test] + predict(inputs[test])) * std + mean


def forecast_with_all_models(
    interpretation: Interpretation, values: Floats, split: int, seeds: range, track: ProgressTracker
) -> dict[str, list[Floats]]:
    """Return the test days' forecasts by model: one per seed for a network, and otherwise one."""
    return {
        model: [
            forecast_test_days(model, interpretation, values, split, seed, track)
            for seed in (seeds if model in _NETWORKS else seeds[:1])
        ]
        for model in (*_NETWORKS, *_REGRESSORS)
    }


def search_grid(
    base: Interpretation, training_values: Floats, divisor: int, seed: int, track: ProgressTracker
) -> dict[Interpretation, float]:
    """Return the CNN-LSTM's validation MSE for each batch size and iteration count.

    The validation set is the end of `training_values`. Iteration counts are divided by `divisor`.
    """
    split = round(len(training_values) * (1 - _GRID_VALIDATION_FRACTION))
    mse_by_candidate = {}
    for batch_size, iterations in product(_GRID_BATCH_SIZES, _GRID_ITERATIONS):
        candidate = replace(base, batch_size=batch_size, iterations=iterations // divisor)
        forecasts = forecast_test_days("CNN-LSTM", candidate, training_values, split, seed, track)
        mse_by_candidate[candidate] = float(np.mean((forecasts - training_values[split:]) ** 2))
    return mse_by_candidate


def _train_model(
    model: str,
    interpretation: Interpretation,
    inputs: Floats,
    targets: Floats,
    seed: int,
    track: ProgressTracker,
) -> Predictor:
    if model in _REGRESSORS:
        predict: Predictor = _REGRESSORS[model]().fit(inputs, targets).predict
        return predict
    optimiser = Optimiser(interpretation.batch_size, learning_rate=0.0001, beta_1=0.6, beta_2=0.999)
    iterations = interpretation.iterations
    step_count = (
        iterations
        if interpretation.counts_steps
        else optimiser.count_steps(iterations, len(inputs))
    )
    return train_network(_NETWORKS[model], optimiser, inputs, targets, step_count, seed, track)
