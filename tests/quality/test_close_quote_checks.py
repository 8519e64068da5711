"""A wrong close leaves the headline unchanged, and a large one widens the intervals."""

from datetime import date, timedelta

import numpy as np
import pytest

from metalcast.sources.files.reader import read_price_file
from tests.support.homes import (
    LAST_DAY,
    list_sessions,
    make_gold_prices,
    make_metal_prices,
    scale_prices,
    truncate_prices,
)

WEEK = list_sessions(date(2024, 8, 9), LAST_DAY)


def make_short_metal_prices():
    return make_metal_prices(first=date(2024, 1, 2))


def generate_forecast_changes(home, days, series_id="lme_zinc"):
    """Run each of `days`, and yield the absolute relative change of its next-day forecast."""
    for day in days:
        home.run("--as-of", day, "--series", series_id)
        row = home.read_next_day_forecast(series_id)
        assert row["origin_date"] == day
        yield abs(row["forecast"] / row["origin_price"] - 1)


@pytest.mark.parametrize("sign", [-1, 1])
def test_close_of_other_metal_is_not_confirmed_by_next_close(home, sign):
    prices = make_short_metal_prices()
    for day, premium in zip(WEEK, (0.107, 0.084, 0.055, 0.041, 0.03), strict=True):
        prices["lme_zinc_close"][day] = round(prices["lme_zinc_3m"][day] * (1 + sign * premium), 2)
    home.load(prices)
    assert max(generate_forecast_changes(home, WEEK)) < 0.005
    assert list(home.read_held_prices("lme_zinc_close")) == WEEK


@pytest.mark.parametrize("factor", [0.1, 0.9, 1.1, 10])
def test_spike_in_close_is_held_and_degrades_state(nights, home, factor):
    previous_day = LAST_DAY - timedelta(days=1)
    nights.prices["lme_zinc_close"] = scale_prices(
        nights.prices["lme_zinc_close"], factor, previous_day, previous_day
    )
    nights.run(previous_day)
    row = home.read_next_day_forecast()
    assert row["forecast"] == pytest.approx(row["origin_price"], rel=0.005)
    assert 0.7 < row["lo_95"] / row["origin_price"] < row["hi_95"] / row["origin_price"] < 1.3
    state = nights.read_state()
    assert state["state"] == "degraded"
    assert f"of lme_zinc_close on {previous_day} is held" in state["detail"]
    nights.run(LAST_DAY)
    assert nights.read_state()["state"] == "ok"
    assert list(home.read_held_prices("lme_zinc_close")) == [previous_day]


def test_stuck_close_in_falling_market_is_held(home):
    prices = make_short_metal_prices()
    stuck = prices["lme_zinc_close"][WEEK[0]]
    for index, day in enumerate(WEEK[1:], 1):
        prices["lme_zinc_close"][day] = stuck
        prices["lme_zinc_3m"][day] = round(stuck * 0.978**index, 2)
        prices["lme_zinc"][day] = round(prices["lme_zinc_3m"][day] / 1.01, 2)
    home.load(prices)
    assert max(generate_forecast_changes(home, WEEK[1:])) < 0.005
    quarantined = home.read_view("quarantine")
    assert quarantined
    assert all("stuck" in row["reason"] for row in quarantined)


def test_real_evening_crash_is_inside_interval_and_accepted_next_day(home):
    previous_day, prices = LAST_DAY - timedelta(days=1), make_gold_prices()
    crashed = {
        "gold_london": scale_prices(prices["gold_london"], 0.9, LAST_DAY),
        "gold_spot_close": scale_prices(prices["gold_spot_close"], 0.9, previous_day),
    }
    home.load(truncate_prices(crashed, previous_day))
    home.run("--as-of", previous_day)
    original = home.read_next_day_forecast("gold_london")
    assert original["forecast"] == pytest.approx(original["origin_price"], rel=0.005)
    assert original["lo_95"] < crashed["gold_london"][LAST_DAY] < original["lo_80"] * 1.05

    home.load(crashed)
    home.run("--as-of", LAST_DAY)
    assert home.read_next_day_forecast("gold_london")["origin_date"] == LAST_DAY
    assert home.read_view("quarantine") == []
    [stored] = home.read_view("forecasts", model="headline", origin_date=previous_day, horizon=1)
    assert stored["vintage_id"] == original["vintage_id"]


def test_close_with_constant_premium_is_accepted(home):
    prices = make_short_metal_prices()
    home.load(prices | {"lme_zinc_close": scale_prices(prices["lme_zinc_close"], 1.03)})
    assert home.read_view("quarantine") == []


@pytest.mark.parametrize(
    ("series_ids", "factor"),
    [(["lme_zinc"], 1.07), (["lme_zinc_3m"], 0.93), (["lme_zinc", "lme_zinc_3m"], 0.8)],
    ids=["cash", "3-month", "both, from one page"],
)
def test_persistent_divergence_from_reference_series_stays_held(home, series_ids, factor):
    prices = make_short_metal_prices()
    home.load(prices | {name: scale_prices(prices[name], factor, WEEK[1]) for name in series_ids})
    assert {name: list(home.read_held_prices(name)) for name in series_ids} == dict.fromkeys(
        series_ids, WEEK[1:]
    )


@pytest.mark.parametrize("signal_id", ["lme_zinc_close", "lme_zinc_3m"])
@pytest.mark.parametrize("is_signal_first", [True, False], ids=["before the fixings", "after them"])
def test_signal_dated_one_session_early_gives_no_skill(home, signal_id, is_signal_first):
    prices = make_short_metal_prices()
    days, values = zip(*prices.pop(signal_id).items(), strict=True)
    early = {signal_id: dict(zip(days, values[1:], strict=False))}
    for delivery in (early, prices) if is_signal_first else (prices, early):
        home.load(delivery)
    assert len(home.read_accepted_prices(signal_id)) < 0.05 * len(days)
    home.run_cli("backtest", "--from", "2024-06-01")
    assert min(row["mse_ratio"] for row in home.read_view("scores", horizon=1)) > 0.95


@pytest.mark.parametrize(("days", "direction"), [(-1, "early"), (1, "late")])
def test_shifted_weeks_are_refused_from_file_and_feed(nights, home, days, direction):
    shifted = {d + timedelta(days): p for d, p in nights.prices["lme_zinc_close"].items()}
    assert f"a day {direction}" in home.load({"lme_zinc_close": shifted}, code=1).err
    nights.prices["lme_zinc_close"] = shifted
    assert f"a day {direction}" in nights.run().err
    assert home.read_accepted_prices("lme_zinc_close") == {}
    assert nights.read_state()["state"] == "degraded"


def test_shifted_weeks_in_separate_imports_are_held(home):
    shifted = [
        (day - timedelta(1), price) for day, price in make_metal_prices()["lme_zinc"].items()
    ][-24:]
    for start in range(0, 24, 6):
        home.load({"cobalt": dict(shifted[start : start + 6])})
    assert home.read_accepted_prices("cobalt") == {}


def test_real_aluminium_close_leaves_zinc_forecast_unchanged(home, real_data):
    def read_real_prices(name):
        rows = read_price_file(real_data / f"prices/{name}.csv").rows
        return {day: price for day, price in rows if day.year >= 2023}

    prices = {
        name: read_real_prices(name) for name in ("lme_zinc", "lme_zinc_3m", "lme_zinc_close")
    }
    aluminium, days = read_real_prices("lme_aluminium_close"), list(prices["lme_zinc"])[-12:]
    prices["lme_zinc_close"] |= {day: aluminium[day] for day in days}
    home.load(prices)
    assert np.max(list(generate_forecast_changes(home, days))) < 0.025
