import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalcast.domain.calendars import Calendar
from metalcast.domain.catalog import Series
from metalcast.domain.editions import Edition
from metalcast.domain.horizons import HORIZONS
from metalcast.forecasting.one_step_errors import OneStepErrorModel
from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.forecasting.signals import Market, Signal, SignalRole
from metalcast.forecasting.simulation import build_path_simulation
from metalcast.models.baselines import LateClose
from metalcast.orchestration.demo import simulate_market, simulate_quotes
from metalcast.settings import FileSettings
from tests.support.markets import (
    DAYS,
    WEEKDAYS,
    make_accepted_prices,
    make_timeline,
    predict_log_returns,
)

ZERO_RETURNS = np.zeros(63)
HOLIDAY_CALENDAR = Calendar(set(DAYS[800:805].tolist()))


def get_next_day_interval(simulation):
    """Return the bounds of the 80% interval at horizon 1."""
    return simulation.compute_intervals(HORIZONS[:1])[0, :2]


def compute_next_day_width(**options):
    simulation = build_path_simulation(make_timeline(**options), 799, ZERO_RETURNS, 2000)
    lower, upper = get_next_day_interval(simulation)
    return np.log(upper / lower)


@given(st.integers(0, 99), st.integers(60, 800), st.sampled_from([0, 1e-4, 0.012, 0.04]))
def test_intervals_are_positive_nested_and_widening(seed, row_count, volatility):
    timeline = make_timeline(seed, row_count=row_count, volatility=volatility)
    simulation = build_path_simulation(timeline, row_count - 1, ZERO_RETURNS, 200)
    lo_80, hi_80, lo_95, hi_95 = simulation.compute_intervals(HORIZONS).T
    forecasts = simulation.point_forecast[:63]
    ordered = np.array([np.full(63, 1e-9), lo_95, lo_80, forecasts, hi_80, hi_95])
    assert (np.diff(ordered, axis=0) >= 0).all()
    assert np.isfinite(ordered).all()
    assert (np.diff([hi_80 - lo_80, hi_95 - lo_95]) >= 0).all()


def test_smoothing_evens_interval_growth_and_leaves_first_horizon_unchanged():
    simulation = build_path_simulation(make_timeline(), 799, ZERO_RETURNS, 2000)
    distances = np.log(simulation.compute_intervals(HORIZONS) / simulation.point_forecast[0])
    expected = np.sort(simulation.first_errors)[[200, 1800, 50, 1950]]
    np.testing.assert_allclose(distances[0], expected, rtol=1e-4)
    increments = np.diff(distances**2, axis=0)[4:]
    assert (np.abs(np.diff(increments, axis=0)) < 0.15 * increments[1:]).all()


def test_twelve_month_paths_are_prefix_of_two_year_paths():
    long, short = (
        build_path_simulation(make_timeline(), 799, ZERO_RETURNS, 200, months_ahead=month_count)
        for month_count in (24, 12)
    )
    assert (str(long.dates[0]), str(long.dates[-1])) == ("2023-01-26", "2025-01-31")
    np.testing.assert_array_equal(long.paths[: len(short.dates)], short.paths)


def test_missing_close_widens_interval():
    assert compute_next_day_width(close_count=799) > 1.25 * compute_next_day_width()


def test_closure_widens_interval_less_once_closes_cover_it():
    before_closure = compute_next_day_width(calendar=HOLIDAY_CALENDAR)
    after_closure = compute_next_day_width(calendar=HOLIDAY_CALENDAR, close_count=805)
    assert before_closure > after_closure > 1.2 * compute_next_day_width()


def test_late_move_uses_last_close_before_next_session():
    timeline = make_timeline(calendar=HOLIDAY_CALENDAR, close_count=900)
    assert timeline.get_late_moves(Edition.EVENING).as_of_values.dates[-1] == DAYS[804]


def test_missing_close_is_not_carried_forward():
    assert np.isnan(make_timeline(close_count=799).history.late_move[-1])


def test_interval_has_nominal_coverage_on_simulated_market():
    is_covered = []
    for timeline in map(make_timeline, range(4)):
        by_origin = predict_log_returns(timeline, "late_close", range(400, 799))
        for origin, log_returns in by_origin.items():
            simulation = build_path_simulation(timeline, origin, log_returns, 200, months_ahead=3)
            lower, upper = get_next_day_interval(simulation)
            is_covered.append(lower <= timeline.prices[origin + 1] <= upper)
    assert np.mean(is_covered) == pytest.approx(0.8, abs=0.03)


def test_morning_edition_without_quote_history_halves_error_and_keeps_coverage():
    days, errors, is_covered = DAYS[:700], [], []
    fixings, closes = simulate_market(len(days), 3, 10_000)
    quotes = simulate_quotes(fixings, closes, 3)[9]

    def make_signal(role, hour, values, rows=np.s_[:]):
        series = Series(id="x", name="", fixing_time=f"{hour:02}:00")
        return Signal(series, role, make_accepted_prices(days[rows], values[rows]))

    against = make_signal(SignalRole.AGAINST, 13, fixings)
    close = make_signal(SignalRole.CLOSE, 19, closes)
    for origin in range(300, 699):
        quote = make_signal(SignalRole.QUOTE, 9, quotes, np.s_[origin + 1 : origin + 2])
        market = Market(against.series, WEEKDAYS, against.prices, [against, close, quote])
        timeline = PointInTimeSeries(market, days[origin])
        evening = LateClose(FileSettings()).predict(None, timeline.history[20:]).log_returns
        morning = evening + OneStepErrorModel(timeline, origin, Edition.MORNING).edition_log_return
        errors.append(np.log(fixings[origin + 1] / fixings[origin]) - [evening, morning])
        lower, upper = get_next_day_interval(
            build_path_simulation(timeline, origin, np.full(63, morning), 200, Edition.MORNING, 3)
        )
        is_covered.append(lower <= fixings[origin + 1] <= upper)
    evening_error, morning_error = np.mean(np.square(errors), axis=0)
    assert morning_error < 0.5 * evening_error
    assert 0.75 < np.mean(is_covered) < 0.88
