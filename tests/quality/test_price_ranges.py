"""Closes and quotes from a feed are checked against their own response and the official price."""

import csv
import itertools
from datetime import date, timedelta
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

import metalcast
from metalcast.sources.files.reader import read_price_file
from metalcast.warehouse.schema import tables
from tests.support.homes import (
    LAST_DAY,
    add_quotes,
    list_sessions,
    make_metal_prices,
    truncate_prices,
)
from tests.support.price_sites import OFFICIAL_IDS, PriceSites, build_bar

CLOSE, OFFICIAL, QUOTE = "lme_zinc_close", "lme_zinc_3m", "lme_zinc_0500"
PREVIOUS_DAY = LAST_DAY - timedelta(days=1)


def fetch_prices(nights, *arguments, day=LAST_DAY, utc="04:30"):
    nights.sites.prices.update(truncate_prices(nights.prices, day))
    with nights.travel_after(day, utc):
        nights.home.run_cli("fetch", *arguments)


def serve_close(nights, close_ratio, bar_ratios, day=LAST_DAY):
    """Serve a close and its bar as ratios to that day's official price, and return the close."""
    official = nights.prices[OFFICIAL][day]
    nights.prices[CLOSE][day] = round(official * close_ratio, 2)
    nights.sites.bars[CLOSE][day] = tuple(official * ratio for ratio in bar_ratios)
    return nights.prices[CLOSE][day]


def get_forecast_ratio(home, column="forecast"):
    row = home.read_next_day_forecast()
    return row[column] / row["origin_price"]


def compute_large_log_return(prices):
    """Return a log return of 3.8 recent volatilities, which is too small to be held."""
    log_returns = np.abs(np.diff(np.log(list(prices[OFFICIAL].values())[-100:])))
    return 3.8 * np.sqrt(np.pi / 2) * log_returns.mean()


@pytest.mark.parametrize(
    ("close_ratio", "bar_ratios", "reason"),
    [
        (1.016, (0.99, 1.01), "+0.6% outside its daily bar"),
        (0.98, (0.975, 0.988), f"{OFFICIAL} of that day"),
    ],
    ids=["close outside its bar", "bar misses the official price"],
)
def test_contradicted_close_moves_neither_headline_nor_spend(
    nights, home, close_ratio, bar_ratios, reason
):
    home.configure("exposures.sheet", series="lme_zinc", quantity=100)
    close = serve_close(nights, close_ratio, bar_ratios)
    nights.run()
    assert get_forecast_ratio(home) == pytest.approx(1, abs=0.003)
    expected_spend = 100 * nights.prices["lme_zinc"][LAST_DAY]
    spend = [row for row in home.read_view("spend") if row["period"] == "2024-10"]
    assert spend[0]["forecast"] == pytest.approx(expected_spend, rel=0.003)
    assert home.read_held_prices(CLOSE) == {LAST_DAY: close}
    assert reason in nights.read_state()["detail"]


@pytest.mark.parametrize("order", [(CLOSE, OFFICIAL), (OFFICIAL, CLOSE)], ids=str)
def test_bar_that_misses_official_price_is_held_in_either_arrival_order(nights, home, order):
    close = serve_close(nights, 1.02, (1.012, 1.025))
    fetch_prices(nights, day=PREVIOUS_DAY)
    for series_id in order:
        assert home.read_held_prices(CLOSE) == {}
        fetch_prices(nights, "--series", series_id)
    assert home.read_held_prices(CLOSE) == {LAST_DAY: close}


def test_corrected_close_is_accepted_and_undo_holds_wrong_one_again(nights, any_home):
    home = any_home
    nights = type(nights)(home, nights.sites)
    # The wrong close is the nearer one to the official price, so only its bar contradicts it.
    wrong_close = serve_close(nights, 0.99, (0.999, 1.035))
    fetch_prices(nights)
    assert home.read_held_prices(CLOSE) == {LAST_DAY: wrong_close}
    corrected_close = serve_close(nights, 1.03, (0.999, 1.035))
    fetch_prices(nights)
    assert (home.read_held_prices(CLOSE), home.read_accepted_prices(CLOSE)[LAST_DAY]) == (
        {},
        corrected_close,
    )
    home.run_cli("prices", "undo", CLOSE)
    assert home.read_held_prices(CLOSE) == {LAST_DAY: wrong_close}


def test_corrected_bar_releases_its_close_without_revision(nights, home):
    close = serve_close(nights, 1.02, (0.99, 1.01))
    fetch_prices(nights)
    assert home.read_held_prices(CLOSE) == {LAST_DAY: close}
    revisions = home.read_view("price_revisions")
    serve_close(nights, 1.02, (0.99, 1.025))
    fetch_prices(nights)
    assert home.read_accepted_prices(CLOSE)[LAST_DAY] == close
    assert home.read_view("price_revisions") == revisions


def test_accept_decision_persists_across_fetches_until_undone(nights, home):
    close = serve_close(nights, 1.02, (0.99, 1.01))
    fetch_prices(nights)
    home.run_cli("prices", "accept", CLOSE, LAST_DAY)
    nights.run()
    assert get_forecast_ratio(home) > 1.012
    home.run_cli("prices", "undo", CLOSE)
    assert home.read_held_prices(CLOSE) == {LAST_DAY: close}


def test_closes_stored_without_bars_gain_them_at_next_fetch_without_revisions(nights, home):
    day = date(2024, 6, 12)
    close = serve_close(nights, 1.016, (0.99, 1.01), day)
    nights.sites.bars[CLOSE] |= dict.fromkeys(nights.prices[CLOSE], (0, 0))
    fetch_prices(nights)
    assert home.read_held_prices(CLOSE) == {}
    revisions = home.read_view("price_revisions")
    nights.sites.bars.clear()
    serve_close(nights, 1.016, (0.99, 1.01), day)
    fetch_prices(nights)
    assert home.read_held_prices(CLOSE) == {day: close}
    assert home.read_view("price_revisions") == revisions
    query = tables.observations.select().where(tables.observations.c.series_id == CLOSE)
    with home.opened.warehouse.begin_read() as connection:
        assert all(row.low < row.high for row in connection.execute(query))


def test_bars_of_another_instrument_are_not_checked_against_official_price(nights, home):
    for day, close in nights.prices[CLOSE].items():
        nights.prices[CLOSE][day] = round(close * 1.03, 2)
        nights.sites.bars[CLOSE][day] = build_bar(close * 1.03, nights.prices[OFFICIAL][day] * 1.03)
    fetch_prices(nights)
    assert home.read_accepted_prices(CLOSE) == nights.prices[CLOSE]


@pytest.mark.parametrize("run_length", [10, 20])
def test_run_of_bars_dated_session_early_is_held_until_feed_corrects_it(nights, home, run_length):
    closes, officials = dict(nights.prices[CLOSE]), nights.prices[OFFICIAL]
    days = list_sessions(date(2024, 6, 3), LAST_DAY)[: run_length + 1]
    for day, next_day in itertools.pairwise(days):
        nights.prices[CLOSE][day] = closes[next_day]
        nights.sites.bars[CLOSE][day] = build_bar(
            closes[day], officials[next_day], closes[next_day]
        )
    fetch_prices(nights)
    assert set(days[:-1]) <= set(home.read_held_prices(CLOSE))
    assert len(home.read_held_prices(CLOSE)) <= run_length + 8
    nights.prices[CLOSE] = closes
    nights.sites.bars.clear()
    fetch_prices(nights)
    assert home.read_accepted_prices(CLOSE) == closes


def test_twenty_real_closes_dated_session_early_in_file_are_held(home, real_data):
    prices = {
        series_id: {
            day: price
            for day, price in read_price_file(real_data / f"prices/{series_id}.csv").rows
            if day.year == 2018
        }
        for series_id in (OFFICIAL, CLOSE)
    }
    days = [day for day in prices[CLOSE] if day >= date(2018, 8, 15)][:21]
    prices[CLOSE] |= {day: prices[CLOSE][next_day] for day, next_day in pairwise(days)}
    home.load(prices)
    assert set(days[:-1]) <= set(home.read_held_prices(CLOSE))


def serve_quotes(nights):
    nights.prices = add_quotes(nights.prices)
    nights.sites.prices.update(truncate_prices(nights.prices, PREVIOUS_DAY))
    for series_id in (QUOTE, "lme_zinc_0900"):
        nights.sites.prices[series_id] = nights.prices.pop(series_id)
    return nights.sites.prices[QUOTE][LAST_DAY]


def test_quote_outside_range_is_held_until_feed_corrects_it(nights, home):
    quote = serve_quotes(nights)
    # Toward the fixing, where no limit on the size of a move would hold it.
    ratio = 0.97 if quote > nights.prices[OFFICIAL][PREVIOUS_DAY] else 1.03
    nights.sites.bad_ticks[QUOTE][LAST_DAY] = bad_tick = round(quote * ratio, 2)
    nights.run(PREVIOUS_DAY)
    assert home.read_next_day_forecast()["edition"] == "evening"
    assert home.read_held_prices(QUOTE) == {LAST_DAY: bad_tick}
    nights.sites.bad_ticks.clear()
    nights.run(PREVIOUS_DAY)
    assert home.read_next_day_forecast()["edition"] == "early"
    assert (home.read_held_prices(QUOTE), home.read_accepted_prices(QUOTE)[LAST_DAY]) == ({}, quote)


def test_backfilled_quote_far_from_previous_hour_is_held(nights, home):
    serve_quotes(nights)
    day = date(2024, 8, 7)
    bad_tick = round(nights.sites.prices[QUOTE][day] * 1.03, 2)
    nights.sites.bad_ticks[QUOTE][day] = bad_tick
    fetch_prices(nights, day=PREVIOUS_DAY)
    [row] = home.read_view("quarantine", series_id=QUOTE)
    assert (row["price_date"], row["price"]) == (day, bad_tick)
    assert "the feed's price just before it" in row["reason"]


def test_corroborated_quote_overrides_wrong_close_inside_its_bar(nights, home):
    serve_quotes(nights)
    log_return = compute_large_log_return(nights.prices)
    serve_close(nights, np.exp(log_return), (0.99, np.exp(log_return)), PREVIOUS_DAY)
    nights.sites.prices[QUOTE][LAST_DAY] = round(nights.prices[OFFICIAL][PREVIOUS_DAY] * 0.972, 2)
    nights.run(PREVIOUS_DAY)
    assert get_forecast_ratio(home) == pytest.approx(0.972, abs=0.005)


@pytest.mark.parametrize("sign", [-1, 1])
def test_large_move_from_file_keeps_range_that_covers_no_move(home, sign):
    prices = make_metal_prices(first=date(2024, 3, 1))
    log_return = sign * compute_large_log_return(prices)
    prices[CLOSE][LAST_DAY] = round(prices[OFFICIAL][LAST_DAY] * np.exp(log_return), 2)
    home.load(prices)
    home.run()
    assert np.log(get_forecast_ratio(home)) == pytest.approx(log_return, rel=0.35)
    assert get_forecast_ratio(home, "lo_95") < 1 < get_forecast_ratio(home, "hi_95")


def test_large_move_through_python_api_keeps_range_that_covers_no_move():
    prices = make_metal_prices(first=date(2024, 3, 1))
    prices[CLOSE][LAST_DAY] = prices[OFFICIAL][LAST_DAY] * np.exp(compute_large_log_return(prices))
    cash, official, close = (
        pd.Series(list(by_day.values()), pd.to_datetime(list(by_day))) for by_day in prices.values()
    )
    rows = metalcast.forecast(cash, close, official, "lme", models=["late_close"])
    row = rows.query("model == 'headline' and horizon == 1").iloc[0]
    assert row["lo_95"] < cash.iloc[-1] < row["forecast"] / 1.02


def test_large_move_counts_in_full_once_its_bar_corroborates_it(nights, home):
    ratio = np.exp(compute_large_log_return(nights.prices))
    serve_close(nights, ratio, (0.99, ratio))
    nights.run()
    forecast_ratio = get_forecast_ratio(home)
    assert get_forecast_ratio(home, "lo_95") < 1
    serve_close(nights, ratio, (0.99, ratio * 1.004))
    nights.run()
    assert get_forecast_ratio(home) == forecast_ratio
    assert get_forecast_ratio(home, "lo_95") > 1


def test_at_most_two_real_closes_in_thousand_are_held_with_their_real_bars(home, real_data):
    close_ids = [path.stem for path in (real_data / "ohlc").glob("*.csv")]
    with PriceSites() as sites:
        home.variables |= sites.environment
        for close_id in close_ids:
            with (real_data / f"ohlc/{close_id}.csv").open() as file:
                for row in csv.DictReader(file):
                    day = date.fromisoformat(row["date"])
                    sites.prices[close_id][day] = float(row["close"])
                    sites.bars[close_id][day] = float(row["low"]), float(row["high"])
            official_id = OFFICIAL_IDS[close_id]
            home.run_cli("import", real_data / f"prices/{official_id}.csv")
            home.run_cli("fetch", "--series", close_id)
    held_count = sum(len(home.read_held_prices(close_id)) for close_id in close_ids) + sum(
        row["known_from"] > row["price_date"]
        for row in home.read_view("prices", series_id=close_ids)
    )
    close_count = sum(len(sites.prices[close_id]) for close_id in close_ids)
    assert close_count > 15_000
    assert held_count <= 0.002 * close_count, held_count
    assert (
        "outside its daily bar"
        in home.read_view("quarantine", series_id="lme_lead_close", price_date=date(2019, 6, 4))[0][
            "reason"
        ]
    )
