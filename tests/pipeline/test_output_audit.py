"""The output suite runs before vintages are written, and withholds only what it must."""

from dataclasses import replace
from datetime import date, timedelta

import pytest

from metalcast.forecasting.vintage_builder import VintageBuilder
from metalcast.pipeline.stages import publish
from tests.support import plugin_package
from tests.support.homes import (
    LAST_DAY,
    make_metal_prices,
    travel_to_morning_after,
    truncate_prices,
)

PREVIOUS_DAY = LAST_DAY - timedelta(days=1)
PRICES = make_metal_prices(first=date(2024, 4, 1)) | make_metal_prices(
    "lme_tin", seed=2, first=date(2024, 4, 1)
)
POSITIVE = "output: forecasts are finite and positive"
# The estimate is finite, so only the output suite sees that its price underflows to zero.
PLUGIN_SOURCE = """
from metalcast import Estimate, Model

class Underflow(Model):
    def predict(self, fit, history):
        return Estimate(0.0, -1000.0)
"""


def run_night(home, day=LAST_DAY, code=0):
    with travel_to_morning_after(day):
        return home.run(code=code)


def corrupt_zinc_vintages(monkeypatch, model=None):
    """Negate zinc's forecasts from `model`, or from every model."""
    build_vintage = VintageBuilder.build_vintage

    def build_corrupt_vintage(*arguments):
        vintage = build_vintage(*arguments)
        is_zinc = vintage.origin_price == PRICES["lme_zinc"][vintage.origin_date]
        if not is_zinc or model not in (None, vintage.model):
            return vintage
        rows = [row | {"forecast": -row["forecast"]} for row in vintage.forecasts]
        return replace(vintage, forecasts=rows)

    monkeypatch.setattr(VintageBuilder, "build_vintage", build_corrupt_vintage)


def list_failed_expectations(home):
    rows = home.read_view("validations", success=False)
    return {(row["series_id"], row["expectation"]) for row in rows}


@pytest.mark.parametrize(
    ("any_home", "model"), [("sqlite", "headline"), ("postgresql", None)], indirect=["any_home"]
)
def test_failed_series_keeps_previous_forecast_until_cause_is_fixed(any_home, monkeypatch, model):
    any_home.load(truncate_prices(PRICES, PREVIOUS_DAY))
    run_night(any_home, PREVIOUS_DAY)
    any_home.load(PRICES)
    previous_vintages = any_home.read_view("vintages", series_id="lme_zinc")

    with monkeypatch.context() as patch:
        corrupt_zinc_vintages(patch, model)
        assert POSITIVE in run_night(any_home, code=1).err
    assert any_home.read_view("vintages", series_id="lme_zinc") == previous_vintages
    assert any_home.read_next_day_forecast()["origin_date"] == PREVIOUS_DAY
    assert any_home.read_next_day_forecast("lme_tin")["origin_date"] == LAST_DAY
    status = any_home.read_status("lme_zinc")
    assert status["state"] == "failed"
    assert POSITIVE in status["detail"]
    assert ("lme_zinc", POSITIVE) in list_failed_expectations(any_home)

    run_night(any_home)
    assert any_home.read_next_day_forecast()["origin_date"] == LAST_DAY
    assert any_home.read_status("lme_zinc")["state"] != "failed"
    assert list_failed_expectations(any_home) == set()


def test_failed_blended_model_is_left_out_of_headline_until_cause_is_fixed(home, monkeypatch):
    home.load(PRICES)
    zinc_model = {"series_id": "lme_zinc", "model": "late_close"}
    with monkeypatch.context() as patch:
        corrupt_zinc_vintages(patch, "late_close")
        assert "late_close failed the output audit for lme_zinc" in run_night(home, code=1).err
        fallback_vintages = home.read_view("vintages")
        run_night(home, code=1)
    assert home.read_view("vintages") == fallback_vintages
    assert home.read_next_day_forecast()["origin_date"] == LAST_DAY
    assert home.read_view("vintages", **zinc_model) == home.read_view("weights", **zinc_model) == []
    assert POSITIVE in home.read_status("lme_zinc")["detail"]
    assert list_failed_expectations(home) == {("lme_zinc", POSITIVE)}

    run_night(home)
    assert home.read_view("weights", origin_date=LAST_DAY, **zinc_model)
    assert "late_close" not in home.read_status("lme_zinc")["detail"]
    assert list_failed_expectations(home) == set()


def test_failed_trial_model_only_warns(home, tmp_path, monkeypatch):
    plugin_package.install(tmp_path / "package", monkeypatch, PLUGIN_SOURCE, underflow="Underflow")
    home.load(PRICES)
    error_output = run_night(home).err
    assert "Warning: underflow failed the output audit for lme_zinc" in error_output
    assert home.read_view("vintages", model="underflow") == []
    backtests = home.read_view("vintages", model="headline", kind="backtest", horizon=1)
    assert len(backtests) == 2 * 4
    assert home.read_next_day_forecast()["origin_date"] == LAST_DAY
    assert ("lme_zinc", POSITIVE) in list_failed_expectations(home)


@pytest.mark.parametrize(
    ("batch_vintage_count", "expected_batches"),
    [(2000, [["lme_tin", "lme_zinc"]]), (1, [["lme_tin"], ["lme_zinc"]])],
)
def test_series_share_an_audit_until_batch_is_full(
    home, monkeypatch, batch_vintage_count, expected_batches
):
    audit_vintages, batches = publish.audit_vintages, []

    def record_batch(vintages):
        batches.append(sorted(vintages))
        return audit_vintages(vintages)

    monkeypatch.setattr(publish, "audit_vintages", record_batch)
    monkeypatch.setattr(publish, "_BATCH_VINTAGE_COUNT", batch_vintage_count)
    home.load(PRICES)
    run_night(home)
    assert sorted(filter(None, batches)) == expected_batches
