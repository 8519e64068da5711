"""Price paths around the headline, by filtered historical simulation."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil

import numpy as np

from metalcast.arrays import DAY, ONE_MONTH, Dates, Floats, Integers
from metalcast.domain.editions import Edition
from metalcast.domain.horizons import HORIZONS, KEY_HORIZONS
from metalcast.domain.vintages import RANGE_QUANTILES
from metalcast.forecasting.one_step_errors import CLOSED_DAY_VARIANCE, OneStepErrorModel
from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.forecasting.residuals import (
    compute_calibration_factor,
    compute_centred_quantiles,
    standardise_returns,
)
from metalcast.models.history import History

MONTHS_AHEAD = 24
# A backtest's headline stops here: later months would double its cost, and are seldom scored.
BACKTEST_MONTHS_AHEAD = 12
MAX_STEPS = 31 * (MONTHS_AHEAD + 1)

_PROBABILITIES = np.array(list(RANGE_QUANTILES.values()))
_VARIANCE_PERSISTENCE = 0.985
_LONG_RUN_SESSIONS = 1250
_WEEKLY_SAMPLE_COUNT = 4000
_PRIOR_WEEK_COUNT = 250
_MAX_DAILY_VOLATILITY = 0.25
# Each session widens an interval by at least this factor, which is far below the average.
_MIN_INTERVAL_GROWTH = 1.002
# The bandwidth, in log horizon, of the Gaussian kernel that smooths the intervals.
_SMOOTHING_BANDWIDTH = 0.2
# Step counts are rounded up to a multiple of this, so that origins share cached permutations.
_STEP_BLOCK_SIZE = 280


@dataclass(frozen=True)
class PathSimulation:
    """The parameters of the paths to the end of a month. Shorter paths are a prefix of longer."""

    dates: Dates  # [steps]: the sessions after the origin
    point_forecast: Floats  # [steps]: the headline's price; constant beyond the last horizon
    first_errors: Floats  # [paths]: quantiles of the first step's log error
    innovations: Floats  # [paths]: quantiles of each later step's, in units of its volatility
    step_volatilities: Floats  # [steps]

    @cached_property
    def paths(self) -> Floats:
        """Prices: [steps, paths]."""
        step_count = _STEP_BLOCK_SIZE * ceil(len(self.dates) / _STEP_BLOCK_SIZE)
        indices = _draw_permutations(len(self.innovations), step_count)[: len(self.dates)]
        steps = self.innovations.astype(np.float32).take(indices, mode="wrap")
        steps *= self.step_volatilities[:, None].astype(np.float32)
        steps[0] = self.first_errors
        # A cumulative sum over contiguous rows, without a second array.
        for step in range(1, len(steps)):
            steps[step] += steps[step - 1]
        paths: Floats = np.exp(steps, out=steps)
        paths *= self.point_forecast[:, None].astype(np.float32)
        return paths

    @property
    def step_deviations(self) -> Floats:
        """The standard deviation of each step's log error."""
        later_deviations = self.step_volatilities[1:] * self.innovations.std()
        return np.append(self.first_errors.std(), later_deviations)

    def compute_intervals(self, horizons: Integers) -> Floats:
        """Return the prices at `RANGE_QUANTILES`: [horizons, quantiles].

        They are smoothed over horizons and made to widen monotonically, against sampling noise.
        """
        forecasts = self.point_forecast[: len(HORIZONS), None]
        bounds = compute_prediction_intervals(forecasts[:, 0], self.paths[: len(HORIZONS)])
        deviations = np.sqrt(np.cumsum(self.step_deviations[: len(HORIZONS), None] ** 2, 0)) + 1e-9
        distances = _build_smoother() @ (np.log(bounds / forecasts) / deviations) * deviations
        growth = _MIN_INTERVAL_GROWTH ** HORIZONS[:, None]
        distances = np.maximum.accumulate(np.abs(distances) / growth) * growth
        signs = np.where(_PROBABILITIES < 0.5, -1, 1)
        intervals: Floats = (forecasts * np.exp(signs * distances))[horizons - 1]
        return intervals


def compute_prediction_intervals(point_forecasts: Floats, outcomes: Floats) -> Floats:
    """Return `RANGE_QUANTILES` of `outcomes`, [rows, paths], as [rows, quantiles].

    Each interval is extended where necessary to contain its row's point forecast.
    """
    bounds = np.sort(outcomes, axis=1)[:, (_PROBABILITIES * outcomes.shape[1]).astype(int)]
    column = point_forecasts[:, None]
    return np.where(_PROBABILITIES < 0.5, np.minimum(bounds, column), np.maximum(bounds, column))


def build_path_simulation(
    timeline: PointInTimeSeries,
    origin: int,
    log_returns: Floats,
    path_count: int,
    edition: Edition = Edition.EVENING,
    months_ahead: int = MONTHS_AHEAD,
) -> PathSimulation:
    """Centre paths on `log_returns`, [horizons], to `months_ahead` past the first target month."""
    error_model, origin_date = OneStepErrorModel(timeline, origin, edition), timeline.dates[origin]
    calendar, history = timeline.calendar, error_model.history
    first_month = calendar.get_next_sessions(origin_date).astype("datetime64[M]")
    last_date = (first_month + (months_ahead + 1) * ONE_MONTH).astype("datetime64[D]") - DAY
    session_count = len(calendar.list_sessions_between(origin_date + DAY, last_date))
    # A market that trades once a week has fewer sessions in those months than there are horizons.
    dates = calendar.list_sessions_after(origin_date, max(session_count, len(HORIZONS)))
    padded_returns = np.pad(log_returns, (0, len(dates) - len(HORIZONS)), mode="edge")

    residuals = standardise_returns(error_model.next_returns, history)
    variances = _forecast_daily_variances(history, len(dates))
    closed_days = np.busday_count(np.r_[origin_date, dates[:-1]] + DAY, dates)
    return PathSimulation(
        dates=dates,
        point_forecast=timeline.prices[origin] * np.exp(padded_returns),
        first_errors=error_model.compute_error_quantiles(np.sqrt(variances[0]), path_count),
        innovations=compute_centred_quantiles(residuals, path_count)
        * compute_calibration_factor(residuals)
        * _estimate_weekly_scale(history, residuals),
        step_volatilities=np.sqrt(variances * (1 + CLOSED_DAY_VARIANCE * closed_days)),
    )


def _estimate_weekly_scale(history: History, residuals: Floats) -> float:
    """Return the mean absolute weekly return over that of summed independent daily `residuals`.

    The ratio corrects for autocorrelation, and is shrunk toward 1.
    """
    rows, week = np.arange(len(history)), KEY_HORIZONS[1:2]
    log_returns = history.changes(history.log_prices, rows, week)[:, 0]
    observed = np.abs(standardise_returns(log_returns / np.sqrt(week), history))
    indices = _draw_permutations(_WEEKLY_SAMPLE_COUNT, week[0])
    draws = compute_centred_quantiles(residuals, _WEEKLY_SAMPLE_COUNT)[indices]
    expected = np.abs(draws.sum(axis=0) / np.sqrt(week)).mean() + 1e-9
    total = observed.sum() + _PRIOR_WEEK_COUNT * expected
    return float(total / (len(observed) + _PRIOR_WEEK_COUNT) / expected)


def _forecast_daily_variances(history: History, step_count: int) -> Floats:
    """Return variances that decay geometrically from the origin's to the long-run variance."""
    volatility = np.minimum(history.volatility[-_LONG_RUN_SESSIONS:], _MAX_DAILY_VOLATILITY)
    long_run = np.mean(volatility) ** 2
    persistence = _VARIANCE_PERSISTENCE ** np.arange(step_count)
    variances: Floats = long_run + persistence * (volatility[-1] ** 2 - long_run)
    return variances


@lru_cache(maxsize=1)
def _build_smoother() -> Floats:
    """Return Gaussian kernel weights, [horizons, horizons], that leave horizon 1 unchanged."""
    kernel = np.exp(-((np.log(HORIZONS / HORIZONS[:, None]) / _SMOOTHING_BANDWIDTH) ** 2) / 2)
    kernel[0, 1:] = 0
    return kernel / kernel.sum(axis=1, keepdims=True)


@lru_cache(maxsize=4)
def _draw_permutations(path_count: int, step_count: int) -> Integers:
    """Return one permutation of the quantile indices per step (Latin hypercube sampling).

    All series share them, so paths of different series must pass through `spend.copula` before
    they are added.
    """
    indices = np.tile(np.arange(path_count), (step_count, 1))
    return np.random.default_rng(0).permuted(indices, axis=1, out=indices)
