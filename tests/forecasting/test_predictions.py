import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.forecasting.serialization import (
    deserialize_estimates,
    deserialize_parameters,
    serialize_estimate,
    serialize_fit,
)
from metalcast.forecasting.signals import Market
from metalcast.models.protocol import Estimate, Fit
from tests.support.markets import DAYS, SERIES, WEEKDAYS, make_accepted_prices, predict_log_returns

SHAPES = arrays.array_shapes(min_dims=0, min_side=0)
DTYPES = arrays.scalar_dtypes() | arrays.unicode_string_dtypes() | st.just(np.dtype("i2,M8[D],f8"))
NAMES = st.sampled_from(["file", "allow_pickle", "lstm/kernel:0", "gewicht ü", ""])
LOG_RETURNS = st.floats(-1, 1) | arrays.arrays(float, 63, elements=st.floats(-1, 1))


@given(st.dictionaries(NAMES, arrays.arrays(DTYPES, SHAPES), max_size=4))
def test_fit_parameters_survive_round_trip(parameters):
    def describe(named_arrays):
        return {name: (a.dtype, a.shape, a.tobytes()) for name, a in named_arrays.items()}

    transposed = {name: values.T for name, values in parameters.items()}
    content, _ = serialize_fit(Fit(transposed))
    assert describe(deserialize_parameters(content)) == describe(transposed)


def test_fit_with_python_objects_is_refused():
    with pytest.raises(TypeError, match="only arrays of numbers"):
        serialize_fit(Fit({"model": np.array([object()])}))


@given(st.lists(st.tuples(LOG_RETURNS, LOG_RETURNS), min_size=1, max_size=5))
def test_estimates_of_mixed_shapes_survive_round_trip_in_float32(pairs):
    restored = deserialize_estimates(serialize_estimate(Estimate(*pair)) for pair in pairs)
    expected = np.float32([[np.broadcast_to(values, 63) for values in pair] for pair in pairs])
    np.testing.assert_array_equal(restored, expected.swapaxes(0, 1))


@pytest.mark.integration
@pytest.mark.parametrize("model", ["eemd_lstm", "lstm", "cnn_lstm", "arima", "svr", "ridge"])
def test_learned_model_beats_no_change_on_mean_reverting_prices(model):
    values = 100 * np.exp(np.random.default_rng(0).normal(0, 0.01, len(DAYS)))
    market = Market(SERIES, WEEKDAYS, make_accepted_prices(DAYS, values))
    origins = list(range(DAYS.searchsorted(np.datetime64("2023-04-01")), 899))
    eemd = {"window": 64, "components": 3, "trials": 4}
    by_origin = predict_log_returns(PointInTimeSeries(market, DAYS[-1]), model, origins, eemd=eemd)
    forecasts = [log_returns[0] for log_returns in by_origin.values()]
    outcomes = np.diff(np.log(values))[origins]
    assert np.mean((outcomes - forecasts) ** 2) < 0.9 * np.mean(outcomes**2)
