"""Series definitions in the settings, and extreme values."""

from datetime import date

import pytest

from metalcast.settings import load_settings
from tests.support.homes import LAST_DAY, make_metal_prices, write_prices


@pytest.mark.parametrize("label", [{"currency": "EUR"}, {"unit": "lb"}, {"unit": "100 t"}])
def test_other_currency_or_unit_for_feed_prices_is_rejected(nights, home, label):
    nights.run()
    home.configure("series.lme_zinc", **label)
    assert "nothing converts them" in nights.run(code=1).err
    home.configure("series.lme_zinc", source="file", path="zinc.csv")
    assert "nothing converts them" in nights.run(code=1).err
    assert "USD/t" in home.run_cli("average", "lme_zinc", "--month", "2024-07").out


def test_configured_dates_extend_built_in_dates(home):
    home.configure("series.lme_nickel", disruptions=["2024-01-05"])
    home.configure("calendars.lme", open=["2024-05-06"])
    settings = load_settings(home.directory)
    assert {date(2022, 3, 8), date(2024, 1, 5)} <= settings.build_catalog().get_disruptions(
        "lme_nickel_close"
    )
    assert {date(2022, 9, 19), date(2024, 5, 6)} == set(settings.calendars["lme"].open)


@pytest.mark.parametrize("column", [{}, {"column": 2}])
def test_built_in_series_can_use_file_source(nights, home, column):
    home.configure("series.lme_zinc", source="file", path="zinc.csv", **column)
    write_prices(home.directory / "zinc.csv", nights.prices["lme_zinc"].items())
    nights.run()
    assert home.read_accepted_prices() == nights.prices["lme_zinc"]


def test_import_completes_declared_series(home):
    home.configure("series.cobalt", currency="USD")
    home.load({"cobalt": {LAST_DAY: 15}}, "--unit", "lb")
    [series] = home.read_view("series", series_id="cobalt")
    assert (series["currency"], series["unit"]) == ("USD", "lb")
    assert "already has" in home.load({"cobalt": {LAST_DAY: 15}}, "--currency", "EUR", code=1).err


def test_excessive_keep_days_is_rejected(home):
    home.configure("operation", keep_days=999_999)
    assert "operation.keep_days" in home.run(code=1).err


def test_tiny_prices_keep_significant_digits(home):
    prices = make_metal_prices(first=date(2024, 4, 1))["lme_zinc"]
    home.load({"dust": {day: f"{price / 5e7:.10f}" for day, price in prices.items()}})
    assert f"at {prices[LAST_DAY] / 5e7:.8f}" in home.run().out
    assert " 0.00 " not in home.run_cli("average", "dust", "--month", "2024-09").out


def test_r2_is_null_for_single_month(home):
    home.load(make_metal_prices())
    home.run_cli("backtest", "--from", "2023-08-01", "--to", "2023-08-29")
    assert {row["r2"] for row in home.read_view("monthly_scores")} == {None}
