"""The commands that messages about spend and the home offer work as printed."""

from datetime import date

from tests.support.homes import (
    LAST_DAY,
    HomeDriver,
    make_metal_prices,
    truncate_prices,
    write_prices,
)
from tests.support.offered_commands import parse_offered_command, run_offered_command
from tests.support.spend_settings import configure_spend, make_rates, read_spend_rows

EXPOSURE = '[exposures.sheet]\nseries = "lme_zinc"\nquantity = 10\n'
EURO_BOOK = EXPOSURE + '[spend]\ncurrency = "EUR"'
FIRST_DAY = date(2024, 3, 1)


def test_offered_runs_create_and_update_workbook_and_spend(nights, home, tmp_path):
    nights.day = LAST_DAY
    nights.sites.prices.update(nights.prices)
    run_offered_command(nights, home.run_cli("workbook", tmp_path / "spend.xlsx", code=1).err)
    home.run_cli("workbook", tmp_path / "spend.xlsx")
    without_exposures = home.run_cli("spend", code=1).err
    configure_spend(home, EXPOSURE)
    without_spend = home.run_cli("spend", code=1).err
    assert parse_offered_command(without_exposures) == parse_offered_command(without_spend)
    run_offered_command(nights, without_spend)
    assert read_spend_rows(home)["2025"]["quantity"] == 120
    configure_spend(home, EXPOSURE.replace("10", "20"))
    run_offered_command(nights, home.run_cli("spend").err)
    assert read_spend_rows(home)["2025"]["quantity"] == 240
    assert home.run_cli("spend").err == ""


def test_offered_fetch_downloads_missing_rates(nights, home):
    nights.prices |= make_rates()
    nights.run()
    configure_spend(home, EURO_BOOK)
    warning = nights.run(LAST_DAY, "--no-fetch").err
    assert read_spend_rows(home)["2025"]["forecast"] is None
    run_offered_command(nights, warning[warning.index("Spend needs the rates") :])
    assert read_spend_rows(home)["2025"]["forecast"] > 0


def test_offered_status_explains_failed_rate(nights, home):
    nights.prices |= make_rates()
    configure_spend(home, EURO_BOOK)
    nights.run(date(2024, 8, 12))
    nights.sites.fail("ecb", "500")
    nights.run()
    result = run_offered_command(nights, home.run_cli("spend").out, code=None)
    assert "ecb_usd is failed" in result.err
    assert "500" in result.err


def test_offered_run_restores_earlier_spend_after_currency_is_set(nights, home):
    override = '[series.cobalt]\ncurrency = "USD"\n'
    home.load({"cobalt": nights.prices["lme_zinc"]}, "--currency", "US$")
    configure_spend(home, override + EXPOSURE.replace("lme_zinc", "cobalt"))
    nights.run()
    expected_output = home.run_cli("spend", "--as-of", LAST_DAY).out
    configure_spend(home, EXPOSURE.replace("lme_zinc", "cobalt"))
    nights.run(code=1)
    error = home.run_cli("spend", "--as-of", LAST_DAY, code=1).err
    configure_spend(home, override + EXPOSURE.replace("lme_zinc", "cobalt"))
    run_offered_command(nights, error)
    assert home.run_cli("spend", "--as-of", LAST_DAY).out == expected_output


def test_offered_import_adds_unknown_series(home, tmp_path):
    prices = make_metal_prices(first=FIRST_DAY)["lme_zinc"]
    path = write_prices(tmp_path / "prices.csv", prices.items())
    error = home.run_cli("show", "--series", "cobalt", code=1).err
    home.run_cli(*parse_offered_command(error, FILE=path, ID="cobalt"))
    assert home.read_accepted_prices("cobalt") == prices


def test_offered_copy_fills_empty_shared_warehouse(home, postgres):
    prices = truncate_prices(make_metal_prices(first=FIRST_DAY), date(2024, 4, 1))
    home.load(prices)
    home.url = postgres.create_database()
    home.run_cli(*parse_offered_command(home.run_cli("status", code=1).err, URL=home.url))
    assert home.read_accepted_prices() == prices["lme_zinc"]


def test_offered_init_enables_writes_from_home_without_settings(postgres, tmp_path):
    url = postgres.create_database()
    prices = truncate_prices(make_metal_prices(first=FIRST_DAY), date(2024, 4, 1))
    assert HomeDriver(tmp_path / "server", url).opened
    laptop = HomeDriver(tmp_path / "laptop", url)
    (laptop.directory / "metalcast.toml").unlink()
    laptop.run_cli(*parse_offered_command(laptop.load(prices, code=1).err))
    laptop.load(prices)
    assert laptop.read_accepted_prices() == prices["lme_zinc"]
