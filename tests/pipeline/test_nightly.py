"""What a run publishes, and what it recomputes after its inputs change."""

import logging
from datetime import date, timedelta

import numpy as np
import pytest
from sqlalchemy import select

from metalcast import clock
from metalcast.models.neural.eemd_lstm import EemdLstm
from metalcast.models.protocol import Estimate
from metalcast.models.registry import MODELS
from metalcast.pipeline.context import RunContext
from metalcast.pipeline.request import build_nightly_request
from metalcast.warehouse.schema import tables
from tests.support.homes import (
    LAST_DAY,
    LEARNED_MODELS,
    HomeDriver,
    list_sessions,
    make_metal_prices,
    travel_to_morning_after,
    truncate_prices,
)


def read_all_tables(home):
    """Return the rows of every table but the run history, by table name."""
    with home.opened.warehouse.begin_read() as connection:
        return {
            name: connection.execute(select(table)).all()
            for name, table in tables.metadata.tables.items()
            if name not in ("runs", "last_stamp")
        }


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def published_home(request, tmp_path_factory):
    """A home after one live run of every built-in model. Tests only read it."""
    is_sqlite = request.param == "sqlite"
    url = None if is_sqlite else request.getfixturevalue("postgres").create_database()
    home = HomeDriver(tmp_path_factory.mktemp("published"), url)
    home.use_models(*LEARNED_MODELS)
    home.load(make_metal_prices())
    with travel_to_morning_after(LAST_DAY):
        assert "lme_zinc" in home.run().out
    return home


def read_log_returns(home):
    """Return the latest origin's forecasts, by model and horizon."""
    return {
        (row["model"], row["horizon"]): np.log(row["forecast"] / row["origin_price"])
        for row in home.read_view("forecasts", origin_date=LAST_DAY)
    }


def test_live_headline_targets_next_63_sessions(published_home):
    latest = published_home.read_view("latest")
    expected_dates = list_sessions(date(2024, 8, 16), date(2025, 1, 1))[:63]
    assert [row["target_date"] for row in latest] == expected_dates
    assert {(row["kind"], row["is_late"], row["as_of_date"]) for row in latest} == {
        ("live", False, LAST_DAY)
    }


def test_every_model_is_published_and_scored(published_home):
    assert len(read_log_returns(published_home)) == 2 * 63 + (len(MODELS) - 1) * 4
    scores = published_home.read_view("scores", horizon=1, kind="backtest", score_window="all")
    assert {row["model"]: row["n"] for row in scores} == dict.fromkeys([*MODELS, "headline"], 4)


def test_stored_component_forecasts_sum_to_stored_eemd_lstm_forecast(published_home):
    rows, log_returns = published_home.read_view("components"), read_log_returns(published_home)
    components = np.reshape([row["log_return"] for row in rows], (3, 63))
    assert components.all()
    expected = [log_returns["eemd_lstm", horizon] for horizon in range(1, 64)]
    np.testing.assert_allclose(components.sum(axis=0), expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize("horizon", [1, 5, 21, 63])
def test_stored_weights_reproduce_headline(published_home, horizon):
    log_returns = read_log_returns(published_home)
    weights = published_home.read_view("weights", origin_date=LAST_DAY, horizon=horizon)
    blended = sum(row["weight"] * log_returns[row["model"], horizon] for row in weights)
    assert sum(row["weight"] for row in weights) == pytest.approx(1)
    assert blended == pytest.approx(log_returns["headline", horizon])


def test_rerun_writes_nothing_and_new_price_causes_no_retraining(any_home, caplog):
    any_home.use_models("eemd_lstm")
    any_home.load(truncate_prices(make_metal_prices(), LAST_DAY - timedelta(days=1)))
    any_home.run()
    counts_before, rows_before = any_home.count_cache_entries(), read_all_tables(any_home)
    any_home.run()
    assert read_all_tables(any_home) == rows_before

    any_home.load(make_metal_prices())
    with caplog.at_level(logging.INFO, "metalcast"):
        any_home.run_cli("--verbose", "run", "--no-fetch")
    added_counts = {
        kind: count - counts_before[kind] for kind, count in any_home.count_cache_entries().items()
    }
    assert added_counts["tail"] == added_counts["prediction/eemd_lstm/0"] == 1
    assert not any(count for kind, count in added_counts.items() if kind.startswith("fit"))
    assert "lme_zinc eemd_lstm component 3: updated" in caplog.text
    assert "retrained" not in caplog.text


def test_revised_price_adds_vintage_and_recomputes_only_later_origins(home, reference_home):
    prices = make_metal_prices()
    for driver in (home, reference_home):
        driver.use_models("eemd_lstm")
    home.load(prices)
    home.run()
    counts_before, first_vintage = home.count_cache_entries(), home.read_view("latest")
    day = date(2024, 8, 13)
    old_price = prices["lme_zinc"][day]
    prices["lme_zinc"][day] = old_price + 10
    home.load({"lme_zinc": {day: old_price + 10}})
    home.run()
    assert home.count_cache_entries()["tail"] - counts_before["tail"] == 3
    assert home.count_cache_entries()["fit/eemd_lstm/0"] == counts_before["fit/eemd_lstm/0"]
    assert [
        row["price"]
        for row in home.read_view("price_revisions", series_id="lme_zinc", price_date=day)
    ] == [old_price, old_price + 10]
    assert home.read_view("vintages", vintage_id=first_vintage[0]["vintage_id"]) == [
        row | {"is_withdrawn": False} for row in first_vintage
    ]
    reference_home.load(prices)
    reference_home.run()
    assert home.read_stable_columns("forecasts") == reference_home.read_stable_columns("forecasts")
    assert home.read_stable_columns("scores") == reference_home.read_stable_columns("scores")


def test_too_short_series_fails_while_others_publish(any_home):
    any_home.use_models("ridge")
    too_short, short_history = (
        make_metal_prices("lme_tin", first=date(2024, 8, 1)),
        make_metal_prices("lme_lead", first=date(2024, 2, 1)),
    )
    any_home.load(make_metal_prices() | too_short | short_history)
    error = any_home.run(code=1).err
    assert "lme_tin has 11 accepted prices" in error
    assert "Traceback" not in error
    assert {row["series_id"] for row in any_home.read_view("latest")} == {"lme_zinc", "lme_lead"}
    assert any_home.read_view("forecasts", series_id="lme_lead", model="ridge") == []
    assert any_home.read_status("lme_tin")["state"] == "failed"


def test_failed_component_leaves_headline_from_other_models(home, monkeypatch):
    last_day = clock.get_yesterday()
    home.use_models("eemd_lstm")
    home.load(make_metal_prices(first=last_day - timedelta(days=650), last=last_day))
    predict = EemdLstm.predict

    def predict_nan_for_one_component(self, fit, history):
        return Estimate(np.nan) if history.component.number == 1 else predict(self, fit, history)

    with monkeypatch.context() as patch:
        patch.setattr(EemdLstm, "predict", predict_nan_for_one_component)
        assert "eemd_lstm failed for lme_zinc" in home.run(code=1).err
        fallback_vintages = home.read_view("vintages")
        home.run(code=1)
    assert home.read_view("vintages") == fallback_vintages
    assert len(home.read_view("latest")) == 63
    assert home.read_view("components") == home.read_view("weights", model="eemd_lstm") == []
    assert home.read_status("lme_zinc")["state"] == "degraded"
    assert "other than eemd_lstm" in home.read_status("lme_zinc")["detail"]

    home.run()
    assert "eemd_lstm" not in home.read_status("lme_zinc")["detail"]
    assert home.read_view("weights", model="eemd_lstm")


def test_pyemd_sifter_gives_forecast_close_to_compiled_sifter(home, reference_home):
    for driver, sifter in ((home, "pyemd"), (reference_home, "compiled")):
        driver.use_models("eemd_lstm")
        driver.configure("eemd", sifter=sifter, trials=2, sifts=2)
        driver.load(make_metal_prices())
        driver.run()
    assert home.read_stable_columns("components") != reference_home.read_stable_columns(
        "components"
    )
    [pyemd_row], [compiled_row] = (
        driver.read_view("forecasts", model="eemd_lstm", horizon=1, kind="live")
        for driver in (home, reference_home)
    )
    assert pyemd_row["forecast"] == pytest.approx(compiled_row["forecast"], rel=0.01)


def test_three_years_of_prices_suffice_for_every_model_by_default(home):
    (home.directory / "metalcast.toml").unlink()
    home.load(make_metal_prices(first=date(2021, 7, 1), last=date(2024, 6, 28)))
    plan = RunContext(home.opened, build_nightly_request("test")).get_plan("lme_zinc")
    assert plan.walk.list_models_at(plan.walk.origins[-1]) == list(MODELS)
    assert len({pending.origin for pending in plan.pending}) == 251
