"""Validation of the spend settings, and fetching of the exchange rates that they need."""

import re
from datetime import date
from pathlib import Path

import pytest

from metalcast.domain.exposures import Exposure
from metalcast.errors import MetalcastError
from metalcast.settings import load_settings
from tests.support.homes import make_metal_prices
from tests.support.spend_settings import configure_spend, make_rates, read_spend_rows

AMOUNT = "48271"
EXPOSURE = f'[exposures.sheet]\nseries = "lme_zinc"\nquantity = {AMOUNT}\n'
HEDGED_EXPOSURE = (
    EXPOSURE + f'hedges = [{{ from = "2027-01", to = "2027-06", quantity = 9, price = {AMOUNT} }}]'
)
INVALID_SETTINGS = {
    EXPOSURE.replace(
        "zinc", "zink"
    ): "exposures.sheet.series in metalcast.toml: there is no series",
    EXPOSURE.replace("zinc", "zinc_3m"): "lme_zinc_3m is a signal",
    EXPOSURE + "[series.lme_zinc]\nenabled = false": "switched off",
    EXPOSURE.replace("lme_zinc", "custom") + "[series.custom]": "custom has no currency",
    EXPOSURE.replace("lme_zinc", "custom") + '[series.custom]\ncurrency = "GBp"': "no rate for GBp",
    EXPOSURE + '[spend]\ncurrency = "CLP"': "no rate for CLP",
    EXPOSURE + '[spend]\ncurrency = "euros"': "spend.currency: .*three-letter",
    EXPOSURE + f'[spend]\nbudgets = {{ "2028-Q5" = {AMOUNT} }}': "'2028-Q5' is neither",
    EXPOSURE.replace("sheet", "Total"): "kept for the sum",
    EXPOSURE.replace("quantity", "quantiy"): "sheet.quantiy: unknown key",
    EXPOSURE.replace("quantity", "premium"): "give a `quantity`",
    EXPOSURE.replace(AMOUNT, f'"{AMOUNT} t"'): "sheet.quantity: .*number",
    EXPOSURE.replace(AMOUNT, "true"): "sheet.quantity: .*number",
    EXPOSURE.replace(AMOUNT, "nan"): "sheet.quantity",
    EXPOSURE + 'pricing = "M - 1"': "sheet.pricing",
    EXPOSURE + f'quantities = {{ "2027" = {AMOUNT} }}': "sheet.quantities.2027.*write a month",
    HEDGED_EXPOSURE.replace('"2027-01"', "2027-01-01"): "hedges.0.from: .*write a month",
    HEDGED_EXPOSURE.replace("2027-01", "2027-07"): "`from` is after `to`",
    HEDGED_EXPOSURE.replace("price = ", "price = -"): "hedges.0.price",
    HEDGED_EXPOSURE.replace("= 9", "= -9"): "hedges of 2027-01 have the opposite sign",
}


@pytest.mark.parametrize(("text", "cause"), INVALID_SETTINGS.items(), ids=INVALID_SETTINGS.values())
def test_invalid_setting_is_reported_without_amounts(tmp_path, text, cause):
    (tmp_path / "metalcast.toml").write_text(text)
    settings = load_settings(tmp_path)
    catalog = settings.build_catalog()
    with pytest.raises(MetalcastError, match=cause) as raised:
        settings.book.get_rates_by_series(catalog)
    assert AMOUNT not in str(raised.value)


def test_rates_are_fetched_only_when_needed_and_alert_on_failure(nights, home, alert_webhook):
    def pop_requested_symbols():
        symbols = {r.symbol for r in nights.sites.requests if r.source == "ecb"}
        nights.sites.requests.clear()
        return symbols

    nights.prices |= make_rates() | make_rates("gbp", 6, 0.85)
    configure_spend(home, EXPOSURE)
    nights.run(date(2024, 8, 12))
    assert pop_requested_symbols() == set()
    configure_spend(home, EXPOSURE + '[spend]\ncurrency = "GBP"')
    nights.run(date(2024, 8, 13))
    assert pop_requested_symbols() == {"USD", "GBP"}
    assert read_spend_rows(home)["2025"]["forecast"] > 0
    alert_webhook.messages.clear()

    nights.sites.fail("ecb", "500")
    assert "Warning: ecb" in nights.run(date(2024, 8, 14)).err
    (alert,) = alert_webhook.messages
    assert "ecb_gbp" in alert
    assert AMOUNT not in alert.replace(",", "")
    row = read_spend_rows(home)["2025"]
    assert (row["state"], row["origin_date"]) == ("failed", date(2024, 8, 14))
    assert "ecb_gbp is failed" in row["detail"]
    nights.sites.clear_faults("ecb")
    nights.run()
    assert "recovered" in alert_webhook.messages[1]


def test_imported_rate_is_signal_and_exposed_series_cannot_be_removed(home):
    home.load(
        make_rates("sek", initial_rate=11) | {"cobalt": make_metal_prices()["lme_zinc"]},
        "--dry-run",
    )
    home.load(make_rates("sek", initial_rate=11))
    home.load({"cobalt": make_metal_prices()["lme_zinc"]}, "--currency", "sek")
    assert home.read_view("series", series_id="ecb_sek")[0]["role"] == "signal"
    assert "exposures.NAME" in home.run_cli("spend", code=1).err
    configure_spend(home, EXPOSURE.replace("lme_zinc", "cobalt") + '[spend]\ncurrency = "EUR"')
    assert "no spend yet" in home.run_cli("spend", code=1).err
    home.run()
    assert home.read_view("series", series_id="ecb_usd") == []
    assert read_spend_rows(home)["2025"]["forecast"] > 0
    assert "An exposure buys" in home.run_cli("series", "remove", "cobalt", "--yes", code=1).err
    configure_spend(home, EXPOSURE.replace("lme_zinc", "cobalt"))
    assert "has changed since" in home.run_cli("spend").err


def test_manual_lists_every_key_and_has_valid_example(tmp_path):
    manual = (Path(__file__).parents[2] / "docs/spend.md").read_text()
    for key, field in Exposure.model_fields.items():
        assert re.search(rf"\| `{key}` \|[^|]*\| {re.escape(field.description)} \|", manual)
    (tmp_path / "metalcast.toml").write_text(re.search(r"(?s)```toml(.*?)```", manual)[1])
    assert load_settings(tmp_path).build_catalog().list_rate_ids(["lme_copper"]) == ["ecb_usd"]
