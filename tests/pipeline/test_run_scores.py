"""The scores that runs and backtests store."""

from datetime import timedelta

import numpy as np
import pytest

from tests.support.homes import (
    LAST_DAY,
    make_metal_prices,
    travel_to_morning_after,
    truncate_prices,
)


def test_live_score_uses_last_vintage_that_was_not_late(any_home):
    prices, origin = make_metal_prices(), LAST_DAY - timedelta(days=1)
    any_home.load(truncate_prices(prices, origin))
    for hour, offset in ((5, 0), (9, 5), (15, 10)):
        with travel_to_morning_after(origin, hour):
            any_home.run_cli(
                "prices",
                "correct",
                "lme_zinc_close",
                origin,
                prices["lme_zinc_close"][origin] + offset,
            )
            any_home.run()
    any_home.load(prices)
    with travel_to_morning_after(LAST_DAY):
        any_home.run()
    _, on_time, late = any_home.read_view(
        "vintages", model="headline", origin_date=origin, horizon=1
    )
    assert (on_time["is_late"], late["is_late"]) == (False, True)
    [score] = any_home.read_view("scores", model="headline", kind="live", score_window="all")
    assert score["n"] == 1
    assert score["mae"] == pytest.approx(abs(on_time["forecast"] - prices["lme_zinc"][LAST_DAY]))


def test_stored_scores_match_stored_forecasts(any_home):
    any_home.load(make_metal_prices())
    any_home.run_cli("backtest", "--from", "2023-05-01", "--to", "2023-11-15")
    assert "Leaderboard" in any_home.run_cli("backtest", "--from", "2023-05-01").out
    for window, row_slice in (("all", slice(None)), ("last_250", slice(-250, None))):
        rows = any_home.read_view("forecasts", model="headline", horizon=5)
        rows = [row for row in rows if row["actual"]][row_slice]
        actual, forecast, origin_price, lower, upper = (
            np.array([row[name] for row in rows])
            for name in ("actual", "forecast", "origin_price", "lo_80", "hi_80")
        )
        [score] = any_home.read_view("scores", model="headline", horizon=5, score_window=window)
        ratio = np.sum(np.log(forecast / actual) ** 2) / np.sum(np.log(origin_price / actual) ** 2)
        assert (score["n"], score["mse_ratio"]) == (len(rows), pytest.approx(ratio))
        assert score["coverage_80"] == pytest.approx(np.mean((lower <= actual) & (actual <= upper)))

    prices = {
        row["price_date"]: row["price"]
        for row in any_home.read_view("prices", series_id="lme_zinc")
    }
    next_months = [
        (row["forecast"], row["actual"], prices[row["origin_date"]])
        for row in any_home.read_view("monthly_vintages")
        if row["actual"]
        and row["month"] == (row["origin_date"].replace(day=1) + timedelta(31)).replace(day=1)
    ]
    forecast, actual, last_price = np.log(next_months).T
    [score] = any_home.read_view("monthly_scores", months_ahead=1)
    assert score["mse_ratio"] == pytest.approx(
        np.sum((forecast - actual) ** 2) / np.sum((last_price - actual) ** 2)
    )
