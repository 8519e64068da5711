"""Runs on real prices, which are licensed and so read from METALCAST_REAL_DATA."""

from datetime import date

import pytest
import time_machine

from metalcast.sources.files.reader import read_price_file
from tests.support.homes import LEARNED_MODELS, HomeDriver, list_sessions
from tests.support.price_sites import PriceSites, Response


def read_nickel_prices(real_data, first=date(2020, 3, 1), last=date(2022, 5, 1)):
    return {
        path.stem: {day: price for day, price in read_price_file(path).rows if first <= day <= last}
        for path in (real_data / "prices").glob("lme_nickel*.csv")
    }


def test_few_real_prices_are_held_and_all_eight_series_are_forecast(home, real_data):
    home.run_cli("import", real_data / "prices")
    held = [
        (row["series_id"], row["price_date"])
        for row in home.read_view("quarantine", needs_review=True)
    ]
    accepted_late = [
        (row["series_id"], row["price_date"])
        for row in home.read_view("prices")
        if row["known_from"] > row["price_date"]
    ]
    closes = [
        row for row in home.read_view("price_revisions") if row["series_id"].endswith("_close")
    ]
    assert (
        len([name for name, _ in held + accepted_late if name.endswith("_close")])
        <= len(closes) / 1000
    )
    frozen_span = date(2009, 12, 23), date(2010, 1, 19)
    assert {
        (name, day)
        for name, day in held
        if "_close" not in name and not frozen_span[0] < day < frozen_span[1]
    } == {("lme_aluminium_3m", date(2008, 1, 30))}
    home.run()
    assert len(home.read_view("latest", origin_date=date(2024, 1, 4))) == 8 * 63
    [march] = home.read_view("monthly", series_id="lme_nickel", month=date(2022, 3, 1))
    assert round(march["actual"], 2) == round(march["forecast"], 2) == 31860.65


def test_nickel_squeeze_gives_bounded_forecasts_from_traded_sessions_only(home, real_data):
    home.use_models(*LEARNED_MODELS)
    home.load(read_nickel_prices(real_data))
    for day in list_sessions(date(2022, 3, 1), date(2022, 4, 15)):
        home.run("--as-of", day)
        if day == date(2022, 3, 15):
            [march] = home.read_view("monthly", month=date(2022, 3, 1))
            assert (march["sessions_fixed"], march["sessions_total"]) == (5, 23)
    for row in home.read_view("vintages"):
        assert 0.5 < row["forecast"] / row["origin_price"] < 2
    days = {
        row["origin_date"].day for row in home.read_view("weights") if row["origin_date"].month == 3
    }
    # The 25th repeats the price of the 24th, so it is accepted only with the next price.
    assert days == {1, 2, 3, 4, 7, 22, 24, 28, 29, 30, 31}
    assert (
        len(home.read_view("vintages", origin_date=date(2022, 3, 7), model="headline", horizon=1))
        == 1
    )


def test_squeeze_price_is_accepted_and_cancelled_close_changes_no_forecast(tmp_path, real_data):
    forecasts = []
    for last in (date(2022, 3, 7), date(2022, 3, 8)):
        home = HomeDriver(tmp_path / str(last))
        home.load(read_nickel_prices(real_data, last=last))
        home.run("--as-of", last)
        assert home.read_view("latest")[0]["origin_price"] == 42995
        forecasts.append([row["forecast"] for row in home.read_view("latest")])
    assert forecasts[0] == forecasts[1]


@pytest.mark.parametrize("position", ["oldest", "middle", "newest"])
def test_westmetall_typo_is_held(home, real_data, position):
    typo_day = date(2026, 1, 2)
    home.configure("fetch", first_year=2026)
    if position != "oldest":
        december = list_sessions(date(2025, 12, 1), date(2025, 12, 31), "london")
        home.load({"gold_london": {day: 4300 + 3 * day.day for day in december}})
    timestamp = "2026-01-02T20:00:00+00:00" if position == "newest" else "2026-09-21T20:00:00+00:00"
    with PriceSites() as sites, time_machine.travel(timestamp):
        sites.fail(
            "westmetall", Response((real_data / "responses/westmetall_gold_2026.html").read_bytes())
        )
        home.variables |= sites.environment
        home.run_cli("fetch", "--series", "gold_london")
    held = {row["price_date"]: row["price"] for row in home.read_view("quarantine")}
    assert held[typo_day] == 1386.85
    assert len(held) <= 3
