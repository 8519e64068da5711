"""Invalid spend settings, or an error while computing spend, fail only spend."""

from datetime import date
from unittest.mock import patch

import pytest
from python_calamine import CalamineWorkbook

from metalcast.report.serving import render_page_response
from tests.support.homes import (
    LAST_DAY,
    make_metal_prices,
    travel_to_morning_after,
    truncate_prices,
)
from tests.support.nights import NightlyRunner
from tests.support.offered_commands import run_offered_command
from tests.support.price_sites import PriceSites
from tests.support.spend_settings import configure_spend, make_rates, read_spend_rows

AMOUNT = "48271"
EXPOSURE = f'[exposures.sheet]\nseries = "lme_zinc"\nquantity = {AMOUNT}\n'
FIRST_DAY = date(2024, 3, 1)
INVALID_SETTINGS = {
    "'2025-Q5' is neither": EXPOSURE + f'[spend]\nbudgets = {{ "2025-Q5" = {AMOUNT} }}',
    "'NUMBER' is neither": EXPOSURE + f"[spend]\nbudgets = {{ {AMOUNT} = 2025 }}",
    "series.lme_zinc.budgets: ": EXPOSURE + f"[series.lme_zinc.budgets]\nMarch = {AMOUNT}",
    "lme_zinc.budget: unknown key": EXPOSURE + f"[series.lme_zinc.budget]\n2025 = {AMOUNT}",
    "exposure: unknown key": EXPOSURE.replace("exposures", "exposure"),
    "thousands separators": EXPOSURE.replace(AMOUNT, "48,271"),
    "no series 'cobalt'": EXPOSURE.replace("lme_zinc", "cobalt"),
    "switched off": EXPOSURE.replace("zinc", "lead"),
    "no rate for CLP": EXPOSURE + '[spend]\ncurrency = "CLP"',
}


def render_page(home):
    with patch.dict("os.environ", home.environment):
        return render_page_response()


def test_invalid_spend_setting_fails_only_spend(home):
    home.enable_only("lme_zinc")
    configure_spend(home, EXPOSURE)
    home.load(make_metal_prices(first=FIRST_DAY))
    home.run()
    expected_forecast = read_spend_rows(home)["2025"]["forecast"]
    for cause, text in INVALID_SETTINGS.items():
        configure_spend(home, text)
        assert cause in home.run_cli("status", code=None).err
        error = home.run(code=1).err
        assert cause in error
        assert AMOUNT not in error.replace(",", "")
        assert home.read_view("status", state="failed") == []
        rows = home.read_view("spend")
        assert {(row["state"], cause in row["detail"]) for row in rows} == {("failed", True)}
        assert read_spend_rows(home)["2025"]["forecast"] == expected_forecast


def test_invalid_spend_settings_alert_once_and_offered_command_recovers(
    nights, home, alert_webhook
):
    configure_spend(home, EXPOSURE)
    nights.run(date(2024, 8, 13))
    alert_webhook.messages.clear()
    configure_spend(home, EXPOSURE.replace("quantity", "quantiy"))
    nights.run(date(2024, 8, 14), code=1)
    error = nights.run(code=1).err
    assert (home.read_next_day_forecast()["origin_date"], nights.read_state()["state"]) == (
        LAST_DAY,
        "ok",
    )
    row = read_spend_rows(home)["2025"]
    assert (row["state"], row["origin_date"]) == ("failed", date(2024, 8, 13))
    [alert] = alert_webhook.messages
    assert "1 new problem" in alert
    assert "spend failed" in alert
    assert "sheet.quantiy: unknown key" in alert
    assert AMOUNT not in alert

    configure_spend(home, EXPOSURE)
    run_offered_command(nights, error)
    row = read_spend_rows(home)["2025"]
    assert row["state"] != "failed"
    assert row["origin_date"] == LAST_DAY
    [_, recovery] = alert_webhook.messages
    assert "recovered from spend failed" in recovery
    incidents = home.read_view("incidents", topic=["spend", "spend failed"])
    assert [bool(incident["ended_at"]) for incident in incidents] == [True, True]


@travel_to_morning_after(LAST_DAY)
def test_invalid_spend_settings_keep_commands_working_and_mark_last_spend(home, tmp_path):
    prices = make_metal_prices(first=FIRST_DAY)
    configure_spend(home, EXPOSURE)
    home.load(truncate_prices(prices, date(2024, 8, 14)))
    home.run()
    configure_spend(home, EXPOSURE + "[spend.budgets]\n2025-13 = 1")

    def assert_spend_is_marked():
        assert "OUT OF DATE: Total spend by year" in home.run_cli("spend").out
        home.run_cli("workbook", tmp_path / "spend.xlsx")
        workbook = CalamineWorkbook.from_path(tmp_path / "spend.xlsx")
        for name in ("Summary", "Spend"):
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            assert "OUT OF DATE" in str(sheet.to_python())
        page, status_code = render_page(home)
        assert status_code == 200
        assert "These figures are out of date" in page
        assert "2025-13" in page

    assert_spend_is_marked()
    home.load(prices)
    assert LAST_DAY in home.read_accepted_prices()
    home.run_cli("prices", "reject", "lme_zinc", "2024-05-02")
    assert date(2024, 5, 2) not in home.read_accepted_prices()
    assert "lme_zinc" in home.run_cli("show").out
    assert "failed" in home.run_cli("export", "spend").out
    assert "Total spend" in home.run_cli("spend", "--as-of", "2024-08-14").out
    assert_spend_is_marked()


def test_invalid_settings_without_earlier_spend_are_reported_and_block_series_removal(home):
    configure_spend(home, EXPOSURE.replace("lme_zinc", "cobalt") + 'pricing = "later"')
    prices = {"cobalt": make_metal_prices(first=FIRST_DAY)["lme_zinc"]}
    assert "sheet.pricing" in home.load(prices, "--currency", "USD").err
    assert "sheet.pricing" in home.run_cli("spend", code=1).err
    assert "sheet.pricing" in render_page(home)[0]
    assert "sheet.pricing" in home.run_cli("series", "remove", "cobalt", "--yes", code=1).err
    assert home.read_accepted_prices("cobalt") == prices["cobalt"]


@pytest.fixture
def any_nights(any_home):
    with PriceSites() as sites:
        yield NightlyRunner(any_home, sites)


def test_storage_error_keeps_last_spend_until_retry(any_nights):
    nights, home = any_nights, any_nights.home
    configure_spend(home, EXPOSURE)
    nights.run()
    expected_vintages, previous_row = (
        home.read_view("spend_vintages"),
        read_spend_rows(home)["2025"],
    )
    # The first tables of a vintage are written, and then this index rejects a row.
    with home.opened.warehouse.begin_write() as connection:
        connection.exec_driver_sql(
            "CREATE UNIQUE INDEX one_vintage ON spend_forecasts (exposure_id, period)"
        )
    configure_spend(home, EXPOSURE.replace(AMOUNT, f"{AMOUNT}0"))
    error = nights.run(code=1).err
    assert "Spend was not updated: computing it raised" in error
    assert AMOUNT not in error
    assert home.read_view("status", state="failed") == []
    assert home.read_view("spend_vintages") == expected_vintages
    failed_row = read_spend_rows(home)["2025"]
    assert (failed_row["state"], failed_row["forecast"]) == ("failed", previous_row["forecast"])
    assert failed_row["updated_at"] > previous_row["updated_at"]

    with home.opened.warehouse.begin_write() as connection:
        connection.exec_driver_sql("DROP INDEX one_vintage")
    run_offered_command(nights, error)
    recovered_row = read_spend_rows(home)["2025"]
    assert recovered_row["state"] != "failed"
    assert recovered_row["forecast"] == pytest.approx(10 * previous_row["forecast"])


@pytest.mark.parametrize("currency", ["RMB", "GBp"])
def test_earlier_exposure_in_currency_without_rate_does_not_fail_spend(home, currency):
    prices = make_metal_prices(first=FIRST_DAY)
    home.enable_only("lme_zinc")
    home.load(prices | make_rates() | make_rates("cny", 6, 7.8) | make_rates("gbp", 7, 0.85))
    home.load({"cobalt": prices["lme_zinc"]}, "--currency", currency)
    override = '[series.cobalt]\ncurrency = "CNY"\n'
    configure_spend(
        home, EXPOSURE + override + '[exposures.cells]\nseries = "cobalt"\nquantity = 5'
    )
    home.run()
    configure_spend(home, EXPOSURE)
    home.run()
    assert (
        read_spend_rows(home)["2025"]["forecast"]
        == read_spend_rows(home, "sheet")["2025"]["forecast"]
    )
    assert home.read_view("changes", subject_id="sheet", comparison="previous_run")
    assert home.read_view("changes", subject_id="cells") == []
