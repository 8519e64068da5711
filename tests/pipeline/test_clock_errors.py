"""Runs under a system clock that is wrong, and the runs after it is corrected."""

from datetime import date, timedelta

import pytest

from tests.support.homes import add_quotes, list_sessions, truncate_prices

FIRST_ORIGIN, SECOND_ORIGIN, THIRD_ORIGIN = list_sessions(date(2024, 8, 12), date(2024, 8, 14))
ONE_DAY = timedelta(days=1)


def run_morning_edition(nights, origin, clock_error=timedelta(0)):
    """Run at 09:30 London time after `origin`, with the prices known by then."""
    nights.sites.prices.update(truncate_prices(nights.prices, origin))
    quotes = {name: nights.prices[name] for name in ("lme_zinc_0500", "lme_zinc_0900")}
    nights.sites.prices.update(truncate_prices(quotes, origin + ONE_DAY))
    with nights.travel_after(origin + clock_error, "08:30"):
        nights.home.run_cli("run", code=None if clock_error else 0)
    row = nights.home.read_next_day_forecast()
    return row["origin_date"], row["as_of_date"], row["edition"]


@pytest.fixture(autouse=True)
def first_run(nights):
    nights.prices = add_quotes(nights.prices)
    run_morning_edition(nights, FIRST_ORIGIN)


@pytest.mark.parametrize("days_ahead", [3, 365])
@pytest.mark.parametrize("origin", [SECOND_ORIGIN, THIRD_ORIGIN])
def test_run_after_clock_was_ahead_issues_its_own_date_and_edition(nights, days_ahead, origin):
    _, as_of_date, _ = run_morning_edition(nights, SECOND_ORIGIN, timedelta(days=days_ahead))
    assert as_of_date > THIRD_ORIGIN + ONE_DAY

    assert run_morning_edition(nights, origin) == (origin, origin + ONE_DAY, "morning")
    vintage_id = nights.home.read_next_day_forecast()["vintage_id"]
    run_morning_edition(nights, origin)
    assert nights.home.read_next_day_forecast()["vintage_id"] == vintage_id


def test_run_with_clock_behind_issues_no_older_live_forecast(nights):
    expected_vintages = nights.home.read_stable_columns("vintages", kind="live")
    with nights.travel_after(FIRST_ORIGIN - timedelta(days=30)):
        nights.home.run(code=None)
    assert nights.home.read_stable_columns("vintages", kind="live") == expected_vintages
