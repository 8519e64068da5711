"""Quarterly and yearly average prices and the 3-month price, in a home without exposures."""

from datetime import date
from statistics import mean

import pytest

from tests.spend.books import PRICES
from tests.support.homes import LAST_DAY, HomeDriver, make_metal_prices


@pytest.fixture(scope="module")
def budget_home(tmp_path_factory):
    home = HomeDriver(tmp_path_factory.mktemp("budgets"))
    home.configure("series.lme_zinc.budgets", **{"2025": 2500, "2025-Q2": 1, "2025-01": 2800})
    home.load(make_metal_prices())
    home.run()
    return home


@pytest.fixture(scope="module")
def periods(budget_home):
    return {row["period"]: row for row in budget_home.read_view("periods")}


def test_open_year_is_session_weighted_mean_of_its_months(budget_home, periods):
    months = [row for row in budget_home.read_view("monthly") if row["month"].year == 2024]
    weighted_sum = sum(row["forecast"] * row["sessions_total"] for row in months)
    year = periods["2024"]
    assert year["forecast"] == pytest.approx(weighted_sum / year["sessions_total"])


def test_past_year_is_mean_of_its_prices(periods):
    expected = mean(price for day, price in PRICES["lme_zinc"].items() if day.year == 2023)
    assert periods["2023"]["actual"] == pytest.approx(expected)


def test_period_without_budget_derives_it_from_its_months(periods):
    assert [periods[f"2025-Q{n}"]["budget_price"] for n in (1, 2, 3)] == [2600, 1, 2500]
    assert (periods["2025"]["budget_price"], periods["2025-Q2"]["p_above_budget"]) == (2500, 1)


def test_partly_forecast_periods_are_omitted(periods):
    assert [name for name in periods if name.startswith("2026")] == ["2026-Q1", "2026-Q2"]


def test_forward_probability_equals_that_of_average_command(budget_home):
    (forward,) = budget_home.read_view("forwards")
    assert forward["forward_price"] == PRICES["lme_zinc_3m"][LAST_DAY]
    assert forward["target_date"] == date(2024, 11, 13)
    options = ("--from", "2024-11-13", "--to", "2024-11-13", "--above", forward["forward_price"])
    output = budget_home.run_cli("average", "lme_zinc", *options).out
    assert f"{forward['p_above_forward']:.1%}" in output


def test_home_without_exposures_has_no_spend(budget_home):
    assert budget_home.read_view("spend") == []
