"""One LSTM(32) per EEMD component, forecasting the change in that component's end value."""

import numpy as np

from metalcast.arrays import Floats, Integers, NamedArrays
from metalcast.decomposition.eemd import TAIL_LENGTH, compute_mean_peak_spacing
from metalcast.models.history import Component
from metalcast.models.neural.recurrent import RecurrentModel
from metalcast.models.supervised import Samples

# Each look-back compiles a separate graph, so there are only three.
LOOK_BACKS = np.array([8, 16, TAIL_LENGTH])


class EemdLstm(RecurrentModel):
    """The late move, plus one LSTM for each EEMD component of the price."""

    encoder = "lstm"
    uses_components = True

    def fit_input_scaling(self, samples: Samples, rows: Integers) -> NamedArrays:
        """Select the look-back nearest to the mean peak spacing, and fit the inputs' scales."""
        spacing = compute_mean_peak_spacing(_get_component(samples).tails[rows]) or TAIL_LENGTH
        look_back = LOOK_BACKS[np.abs(np.log(LOOK_BACKS / spacing)).argmin()]
        sequences, side_inputs = _build_raw_inputs(samples, rows, look_back)
        return {
            "look_back": np.array(look_back),
            "sequence_std": np.array(sequences.std() + 1e-6),
            "side_input_std": side_inputs.std(axis=0) + 1e-6,
        }

    def build_inputs(
        self, parameters: NamedArrays, samples: Samples, rows: Integers
    ) -> tuple[Floats, Floats]:
        sequences, side_inputs = _build_raw_inputs(samples, rows, int(parameters["look_back"]))
        return sequences / parameters["sequence_std"], side_inputs / parameters["side_input_std"]


def _build_raw_inputs(samples: Samples, rows: Integers, look_back: int) -> tuple[Floats, Floats]:
    """Return the component's tail and each non-trend component's end value, in volatilities."""
    component, volatility = _get_component(samples), samples.history.volatility[rows, None]
    sequences = component.tails[rows, -look_back:]
    if component.is_trend:
        # Only the trend contains the price level, and forecasts must not depend on it.
        sequences = sequences - sequences[:, -1:]
    return sequences / volatility, component.ends[rows, :-1] / volatility


def _get_component(samples: Samples) -> Component:
    assert samples.history.component
    return samples.history.component
