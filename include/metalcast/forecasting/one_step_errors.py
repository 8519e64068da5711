"""The distribution of the error at horizon 1, given the late move that an edition has observed."""

import numpy as np

from metalcast.arrays import DAY, Floats
from metalcast.domain.editions import Edition
from metalcast.domain.horizons import HORIZONS
from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.forecasting.residuals import (
    compute_calibration_factor,
    compute_centred_quantiles,
    compute_recency_weights,
    standardise_returns,
)
from metalcast.forecasting.walk_forward import WARM_UP_ROWS
from metalcast.models.signal_regression import predict_signal_returns

# The variance of a weekday on which this market is closed, relative to a session's. It is large
# because the metal trades elsewhere, and small once a late price has observed that day.
CLOSED_DAY_VARIANCE = 0.7
_OBSERVED_CLOSED_DAY_VARIANCE = 0.1
_MIN_LATE_RESIDUALS = 40
# The prior for an edition's error scale is the evening's, times the fraction of the hours to the
# fixing that remain, to this power. It has the weight of `_PRIOR_ERROR_COUNT` observed errors.
_HOURS_EXPONENT = 0.3
_PRIOR_ERROR_COUNT = 15
# The next fixing followed nearly all real late moves that were held, with an error of about this
# fraction of the move.
_HELD_MOVE_RELATIVE_ERROR = 0.35
# One path in ten discards an uncorroborated late move: enough for the 95% range to cover no move.
# They have odd indices, and so are distinct from the paths that take a held price.
_NO_MOVE_PATHS = slice(5, None, 10)


class OneStepErrorModel:
    """Errors at one origin and edition. Arrays cover the rows from `WARM_UP_ROWS` to the origin."""

    def __init__(self, timeline: PointInTimeSeries, origin: int, edition: Edition) -> None:
        self._timeline, self._origin = timeline, origin
        self._late_moves = timeline.get_late_moves(edition)
        rows = slice(WARM_UP_ROWS, origin + 1)
        self.history = history = timeline.history[rows]
        # From each row to the next session; NaN where that has no price.
        self.next_returns = history.changes(
            history.log_prices, np.arange(len(history)), HORIZONS[:1]
        )[:, 0]
        self._evening_forecasts = predict_signal_returns(
            history, history.log_prices, history.late_move
        )
        evening_known_at = timeline.get_late_moves(Edition.EVENING).as_of_values.known_at
        is_newer = self._late_moves.as_of_values.known_at > evening_known_at
        quoted_moves = self._late_moves.moves[rows]
        self._is_quoted = is_newer[rows] & ~np.isnan(quoted_moves)
        # The move to a quote counts in full, without a fitted coefficient.
        self._edition_forecasts = np.where(self._is_quoted, quoted_moves, self._evening_forecasts)

    @property
    def edition_log_return(self) -> float:
        """The log return that the edition adds to the evening's forecast."""
        return float(self._edition_forecasts[-1] - self._evening_forecasts[-1])

    def compute_error_quantiles(self, volatility: float, count: int) -> Floats:
        """Return the log error of each of `count` paths, at a daily `volatility`."""
        history, origin_date = self.history, self._timeline.dates[self._origin]
        residuals = returns = standardise_returns(self.next_returns, history)
        late_residuals = standardise_returns(
            np.where(history.has_late_move, self.next_returns - self._evening_forecasts, np.nan),
            history,
        )
        uses_late_residuals = len(late_residuals) >= _MIN_LATE_RESIDUALS and (
            history.has_late_move[-1] or self._is_quoted[-1]
        )
        target, observed_until = self._timeline.calendar.get_next_sessions(origin_date), origin_date
        if uses_late_residuals or self._is_quoted[-1]:
            observed_until = min(self._late_moves.as_of_values.dates[self._origin], target - DAY)
        if uses_late_residuals:
            residuals = late_residuals
        closed_days, observed_days = np.busday_count(
            origin_date + DAY, [target, observed_until + DAY]
        )
        # A closed day adds variance in units of whole returns, which exceed the residuals.
        variance_ratio = (returns.var() + 1e-9) / (residuals.var() + 1e-9)
        scale = self._estimate_scale(residuals, uses_late_residuals) if self._is_quoted[-1] else 1.0
        variance = scale**2 * (1 + variance_ratio * _OBSERVED_CLOSED_DAY_VARIANCE * observed_days)
        variance += variance_ratio * CLOSED_DAY_VARIANCE * (closed_days - observed_days)
        errors = _compute_scaled_quantiles(residuals, count, volatility, variance)
        if self._late_moves.is_uncorroborated[self._origin]:
            unconditional_errors = _compute_scaled_quantiles(
                returns, count, volatility, 1 + CLOSED_DAY_VARIANCE * closed_days
            )
            # The move since the fixing or, if that is larger, a quote's move since the close.
            late_return = max(float(self._edition_forecasts[-1]), self.edition_log_return, key=abs)
            errors[_NO_MOVE_PATHS] = unconditional_errors[_NO_MOVE_PATHS] - late_return
        # On every second path, a held close or quote is correct.
        jump = self._late_moves.held_moves[self._origin] - self._edition_forecasts[-1]
        if not np.isnan(jump):
            widening = np.hypot(1, _HELD_MOVE_RELATIVE_ERROR * jump / (errors.std() + 1e-9))
            errors[::2] = jump + errors[::2] * widening
        return errors

    def _estimate_scale(self, evening_residuals: Floats, uses_late_residuals: bool) -> float:
        """Return the edition's mean absolute error over the evening's, shrunk toward the prior."""
        known_at = self._late_moves.as_of_values.known_at[self._origin]
        remaining_time = self._timeline.next_fixed_at[self._origin] - known_at
        evening_time = np.timedelta64(18 if uses_late_residuals else 24, "h")
        prior = min(1.0, remaining_time / evening_time) ** _HOURS_EXPONENT
        residuals = standardise_returns(
            np.where(self._is_quoted, self.next_returns - self._edition_forecasts, np.nan),
            self.history,
        )
        weights = compute_recency_weights(len(residuals))
        evening_error = (
            compute_calibration_factor(evening_residuals) * np.abs(evening_residuals).mean() + 1e-9
        )
        total = weights @ np.abs(residuals) / evening_error + _PRIOR_ERROR_COUNT * prior
        return float(total / (weights.sum() + _PRIOR_ERROR_COUNT))


def _compute_scaled_quantiles(
    residuals: Floats, count: int, volatility: float, variance_factor: float
) -> Floats:
    quantiles = compute_centred_quantiles(residuals, count) * compute_calibration_factor(residuals)
    scaled: Floats = quantiles * volatility * np.sqrt(variance_factor)
    return scaled
