"""Build vintages from predictions: one per model, and the headline that blends them."""

from dataclasses import replace
from datetime import timedelta
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from metalcast.arrays import Floats, Integers
from metalcast.domain.editions import Edition
from metalcast.domain.horizons import HORIZONS, KEY_HORIZONS
from metalcast.domain.vintages import HEADLINE, RANGE_QUANTILES, LatePrice, Vintage
from metalcast.forecasting.averages import (
    build_forward_rows,
    build_monthly_rows,
    build_open_period_rows,
)
from metalcast.forecasting.blend import blend_log_returns, fit_blend_weights
from metalcast.forecasting.fixings import build_fixings
from metalcast.forecasting.one_step_errors import OneStepErrorModel
from metalcast.forecasting.signals import SignalRole
from metalcast.forecasting.simulation import (
    BACKTEST_MONTHS_AHEAD,
    MONTHS_AHEAD,
    build_path_simulation,
)
from metalcast.forecasting.walk_forward import MIN_PRICE_COUNT, WalkForward

# By model name and origin: the log returns, [parts, horizons].
LogReturnsByModel = dict[str, dict[int, Floats]]
# The blend is shrunk toward the first of these models that has not failed.
_ANCHOR_MODELS = ("late_close", "no_change")


class VintageBuilder:
    """Builds vintages from `log_returns`, which omits any model with a missing prediction."""

    def __init__(self, walk: WalkForward, log_returns: LogReturnsByModel) -> None:
        self._walk, self._timeline, self._log_returns = walk, walk.timeline, log_returns
        self._blended_models = [name for name in walk.blended_models if log_returns.get(name)]
        self._get_edition_return = lru_cache(maxsize=4)(
            lambda *arguments: OneStepErrorModel(walk.timeline, *arguments).edition_log_return
        )

    def build_vintage(
        self, model_name: str, origin: int, edition: Edition, is_full: bool
    ) -> Vintage:
        """Return the vintage of one model, or of `HEADLINE`, at the key horizons.

        With `is_full`, the headline and a model that `uses_components` have every horizon.
        """
        if model_name == HEADLINE:
            return self._build_headline(origin, edition, is_full)
        is_full = is_full and self._walk.models[model_name].uses_components
        parts = self._get_part_returns(model_name, origin, edition)
        prices = self._timeline.prices[origin] * np.exp(parts.sum(axis=0))
        horizons = HORIZONS if is_full else KEY_HORIZONS
        vintage = self._assemble_vintage(model_name, origin, edition, horizons, prices)
        # bi_components has no column for the model, so only one model can fill it.
        if is_full and model_name == "eemd_lstm":
            vintage.components.extend(
                {"component": component, "horizon": horizon, "log_return": log_return}
                for component, log_returns in enumerate(parts.tolist(), 1)
                for horizon, log_return in enumerate(log_returns, 1)
            )
        return vintage

    def _get_part_returns(self, model_name: str, origin: int, edition: Edition) -> Floats:
        """Return the model's log returns in `edition`: [parts, horizons]."""
        parts = self._log_returns[model_name][origin]
        if edition is Edition.EVENING or not self._walk.models[model_name].follows_late_move:
            return parts
        # The move since the close is not decomposed, so it is added to the trend.
        return np.vstack([parts[:-1], parts[-1] + self._get_edition_return(origin, edition)])

    @cached_property
    def _anchor_model(self) -> str:
        return next(
            (name for name in _ANCHOR_MODELS if name in self._blended_models),
            self._blended_models[0],
        )

    @cached_property
    def _forecast_matrix(self) -> Floats:
        """The forecast log returns: [rows, blended models, key horizons]."""
        matrix = np.zeros((len(self._timeline), len(self._blended_models), len(KEY_HORIZONS)))
        for column, name in enumerate(self._blended_models):
            # Rows at which a model had too little history keep the anchor's forecast.
            for by_origin in (self._log_returns[self._anchor_model], self._log_returns[name]):
                parts = np.array(list(by_origin.values()))
                matrix[list(by_origin), column] = parts.sum(axis=1)[:, KEY_HORIZONS - 1]
        return matrix

    def _fit_weights(self, origin: int, edition: Edition) -> tuple[list[str], Floats]:
        """Return the names of the blended models, and their weights: [key horizons, models]."""
        walk = self._walk
        names = [name for name in self._blended_models if origin in self._log_returns[name]]
        if edition is not Edition.EVENING:
            # The forecasts of the other models are hours out of date.
            names = [name for name in names if walk.models[name].follows_late_move] or names
        rows = np.array(walk.list_origins_before(origin, walk.settings.forecast.blend_origins), int)
        return names, fit_blend_weights(
            self._timeline.history[: origin + 1],
            rows,
            self._forecast_matrix[rows][:, [self._blended_models.index(name) for name in names]],
            names.index(self._anchor_model) if self._anchor_model in names else 0,
        )

    def _build_headline(self, origin: int, edition: Edition, is_full: bool) -> Vintage:
        timeline, market = self._timeline, self._timeline.market
        names, weights = self._fit_weights(origin, edition)
        model_returns = [self._get_part_returns(n, origin, edition).sum(axis=0) for n in names]
        horizons = HORIZONS if is_full else KEY_HORIZONS
        months_ahead = MONTHS_AHEAD if is_full else BACKTEST_MONTHS_AHEAD
        simulation = build_path_simulation(
            timeline,
            origin,
            blend_log_returns(weights, np.array(model_returns)),
            self._walk.settings.forecast.paths,
            edition,
            months_ahead,
        )
        # A backtest is dated on its origin's evening, so it excludes prices that were held later.
        held_until = timeline.as_of if is_full and origin == len(timeline) - 1 else None
        # Only a full vintage has the average of the current year.
        max_prices = MIN_PRICE_COUNT + (366 if is_full else 0)
        fixings = build_fixings(market, timeline.dates[origin], held_until, max_prices)
        months = simulation.dates[0].astype("datetime64[M]") + np.arange(months_ahead + 1)
        prices, intervals = simulation.point_forecast, simulation.compute_intervals(horizons)
        return replace(
            self._assemble_vintage(HEADLINE, origin, edition, horizons, prices, intervals),
            weights=[
                {"horizon": horizon, "model": name, "weight": weight}
                for horizon, row in zip(KEY_HORIZONS.tolist(), weights.tolist(), strict=True)
                for name, weight in zip(names, row, strict=True)
            ],
            monthly_forecasts=build_monthly_rows(market.series, fixings, simulation, months),
            period_forecasts=build_open_period_rows(market, fixings, simulation) if is_full else [],
            forwards=build_forward_rows(timeline, origin, fixings, simulation) if is_full else [],
        )

    def _assemble_vintage(
        self,
        model_name: str,
        origin: int,
        edition: Edition,
        horizons: Integers,
        prices: Floats,
        intervals: Floats | None = None,
    ) -> Vintage:
        """`prices` has every step from the first; `intervals` is [horizons, quantiles]."""
        timeline = self._timeline
        targets = timeline.calendar.list_sessions_after(timeline.dates[origin], len(HORIZONS))
        no_bounds: list[Any] = [[None] * len(RANGE_QUANTILES)] * len(horizons)
        rows = [
            {"horizon": horizon, "target_date": target, "forecast": price}
            | dict(zip(RANGE_QUANTILES, bounds, strict=True))
            for horizon, target, price, bounds in zip(
                horizons.tolist(),
                targets[horizons - 1].tolist(),
                prices[horizons - 1].tolist(),
                no_bounds if intervals is None else intervals.tolist(),
                strict=True,
            )
        ]
        late_moves, quote = timeline.get_late_moves(edition), None
        late_prices, newest_price_at = late_moves.as_of_values, timeline.fixed_at[origin]
        if not np.isnan(late_moves.moves[origin]):
            newest_price_at = late_prices.known_at[origin]
            signals = timeline.market.select_signals(SignalRole.CLOSE, SignalRole.QUOTE)
            signal = signals[late_prices.signal_indices[origin]]
            if edition is not Edition.EVENING and signal.role is SignalRole.QUOTE:
                day, price = late_prices.dates[origin].item(), float(late_prices.values[origin])
                quote = LatePrice(signal.series.id, day, price)
        return Vintage(
            model_name,
            edition,
            self._walk.days[origin],
            float(timeline.prices[origin]),
            timeline.evenings[origin].item() + timedelta(days=edition.days_after),
            newest_price_at.item(),
            quote,
            rows,
        )
