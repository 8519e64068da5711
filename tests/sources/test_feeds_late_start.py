"""Westmetall fields that start after `fetch.first_year`, and its number formats."""

from datetime import date, timedelta

import pytest

from tests.support.feed_fetching import (
    collect_failures,
    collect_prices,
    fetch_all,
    serve_filled_sites,
)
from tests.support.homes import LAST_DAY, make_metal_prices
from tests.support.price_sites import Response

EMPTY_TABLE = Response(b"<html><body><table><tr></tr></table></body></html>")
MAINTENANCE_PAGE = Response(b"<html><body><table><tr><td>Back soon</td></tr></table></body></html>")


@pytest.fixture
def sites():
    with serve_filled_sites() as sites:
        yield sites


def fetch_zinc(nights, day=LAST_DAY, code=0):
    """Run `metalcast fetch` on the morning after `day`, and return the requested years."""
    nights.sites.requests.clear()
    with nights.travel_after(day):
        nights.home.run_cli("fetch", "--series", "lme_zinc_3m", code=code)
    return sorted(request.year for request in nights.sites.requests)


@pytest.mark.parametrize("response", ["empty_year", "wrong_year", "zero_rows", EMPTY_TABLE])
def test_empty_year_before_first_price_succeeds(sites, response, caplog):
    sites.fail("westmetall", response, year=2029)
    results = fetch_all(sites.url, "westmetall", ["lme_tin"])
    assert collect_failures(results) == []
    assert [result.complete_year for result in results] == [None, "2030", "2029"]
    assert caplog.messages == ["westmetall: lme_tin: the site has no prices before 2030."]


@pytest.mark.parametrize("response", ["500", "wrong_metal", "truncated", MAINTENANCE_PAGE])
def test_outage_before_first_price_fails(sites, response):
    sites.fail("westmetall", response, year=2029)
    [failure] = collect_failures(fetch_all(sites.url, "westmetall", ["lme_tin"], attempts=1))
    assert "2029" in failure.message


@pytest.mark.parametrize(
    ("year", "stored_dates"),
    [(2031, []), (2030, []), (2029, [date(2029, 1, 3)]), (2029, [date(2028, 1, 3)])],
)
def test_empty_year_from_first_price_onwards_fails(sites, year, stored_dates):
    sites.fail("westmetall", "empty_year", year=year)
    [failure] = collect_failures(
        fetch_all(sites.url, "westmetall", ["lme_tin"], stored_dates={"lme_tin": stored_dates})
    )
    assert str(year) in failure.message


def test_field_without_prices_fails_at_every_fetch(nights):
    nights.home.configure("fetch", first_year=2022)
    assert [fetch_zinc(nights, code=1) for _ in range(2)] == [[2022, 2023, 2024]] * 2


def test_years_before_first_price_are_requested_at_growing_intervals(nights):
    nights.home.configure("fetch", first_year=2021)
    nights.sites.prices.update(make_metal_prices(first=date(2023, 11, 1)))
    requested = [fetch_zinc(nights, LAST_DAY + timedelta(days)) for days in (0, 1, 7, 21, 35)]
    all_years = [2021, 2022, 2023, 2024]
    assert requested == [all_years, [2024], all_years, [2024], all_years]


def test_outage_resembling_late_start_is_backfilled(nights):
    prices = make_metal_prices(first=date(2023, 11, 1))
    nights.home.configure("fetch", first_year=2023)
    nights.sites.prices.update(prices)
    nights.sites.fail("westmetall", "empty_year", year=2023, times=1)
    fetch_zinc(nights)
    assert min(nights.home.read_accepted_prices("lme_zinc_3m")).year == 2024
    fetch_zinc(nights, LAST_DAY + timedelta(7))
    assert nights.home.read_accepted_prices("lme_zinc_3m") == prices["lme_zinc_3m"]


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("1.1042", [1.1042]),
        ("9,120.12345", [9120.12345]),
        ("0.856", [0.856]),
        ("1,234.567", [1234.567]),
        ("17.120", []),
        ("17.120,00", []),
        ("0,856", []),
    ],
)
def test_unambiguous_decimals_are_parsed(sites, cell, expected):
    page = (
        "<html><table><tr><th>date</th><th>Gold London Fixing</th></tr>"
        f"<tr><td>03. March 2031</td><td>{cell}</td></tr></table></html>"
    )
    sites.fail("westmetall", Response(page.encode()))
    results = fetch_all(sites.url, "westmetall", ["gold_london"], first_year=2031)
    assert list(collect_prices(results).get("gold_london", {}).values()) == expected
