"""In-memory markets, for tests of the forecasting core."""

import numpy as np

from metalcast.domain.calendars import Calendar
from metalcast.domain.catalog import Series
from metalcast.domain.prices import Prices
from metalcast.forecasting.cache import MemoryCache
from metalcast.forecasting.point_in_time import PointInTimeSeries
from metalcast.forecasting.predictions import Predictions
from metalcast.forecasting.signals import Market, Signal, SignalRole
from metalcast.forecasting.walk_forward import WalkForward
from metalcast.models.registry import MODELS
from metalcast.orchestration.demo import simulate_market
from metalcast.settings import FileSettings

WEEKDAYS = Calendar(set())
DAYS = WEEKDAYS.list_sessions_after(np.datetime64("2020-01-01"), 900)
SERIES, CLOSE = Series(id="metal", name=""), Series(id="close", name="", role="signal")


def make_accepted_prices(dates, values):
    return Prices(dates, np.asarray(values, float), dates)


def make_timeline(seed=0, calendar=WEEKDAYS, row_count=800, close_count=800, volatility=0.012):
    fixings, closes = simulate_market(len(DAYS), seed, 10_000, volatility)
    prices = make_accepted_prices(DAYS[:row_count], fixings[:row_count])
    close_prices = make_accepted_prices(DAYS[:close_count], closes[:close_count])
    signals = [
        Signal(CLOSE, SignalRole.CLOSE, close_prices),
        Signal(SERIES, SignalRole.AGAINST, prices),
    ]
    return PointInTimeSeries(Market(SERIES, calendar, prices, signals), DAYS[-1])


def make_walk(timeline, model_name, **options):
    settings = FileSettings(**options)
    return WalkForward(timeline, settings, {model_name: MODELS[model_name](settings)})


def predict_log_returns(timeline, model_name, origins, **options):
    """Return the model's log returns, [horizons], by origin."""
    walk = make_walk(timeline, model_name, **options)
    predictions = Predictions(walk, MemoryCache())
    if walk.models[model_name].uses_components:
        predictions.decompose(model_name, origins)
    for part in range(walk.models[model_name].parts):
        predictions.predict(model_name, part, origins)
    by_origin = predictions.read_log_returns(model_name, origins)
    return {origin: parts.sum(axis=0) for origin, parts in by_origin.items()}
