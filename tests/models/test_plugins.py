"""Models that another package installs, and their input series."""

from datetime import date

import numpy as np
import pytest

from tests.support import plugin_package
from tests.support.homes import LAST_DAY, HomeDriver, make_metal_prices, truncate_prices

pytestmark = pytest.mark.integration

PLUGIN_SOURCE = """
import sys
import numpy as np
from metalcast import Estimate, Fit, Model, ModelOptions

class Momentum(Model):
    class Options(ModelOptions):
        share: float = 0.1

    def predict(self, fit, history):
        stocks = np.nan_to_num(history.inputs.get("stocks", [0])[-1])
        return Estimate(self.options.share * history.recent_moves[-1, -1] + 1e-4 * stocks)

class Peeking(Model):
    def predict(self, fit, history):
        arrays = (history.log_prices, history.recent_moves, *history.inputs.values())
        row_count = sum(len(array if array.base is None else array.base) for array in arrays)
        return Estimate(1e-6 * row_count)

def define_model(name, action):
    globals()[name] = type(name, (Model,), {"predict": lambda self, fit, history: action(history)})

define_model("Raising", lambda history: 1 / 0)
define_model("Exiting", lambda history: sys.exit(3))
define_model("Writing", lambda history: history.log_prices.fill(0))
define_model("Priced", lambda history: Estimate(np.exp(history.log_prices[-1])))
define_model("Short", lambda history: Estimate(np.zeros(5)))
define_model("Unknown", lambda history: Estimate(np.nan))
define_model("Bare", lambda history: "up")
NotAModel = 3
"""
FAILING_MODELS = [
    "Raising",
    "Exiting",
    "Writing",
    "Priced",
    "Short",
    "Unknown",
    "Bare",
    "NotAModel",
    "Absent",
]
BACKTEST_END = date(2024, 8, 7)


@pytest.fixture
def install_models(tmp_path, monkeypatch):
    def install(*targets):
        names = {target.lower(): target for target in targets}
        plugin_package.install(tmp_path / "site", monkeypatch, PLUGIN_SOURCE, **names)

    return install


def make_prices():
    return make_metal_prices(first=date(2024, 3, 1))


def test_model_on_trial_is_scored_and_leaves_headline_unchanged(home, install_models):
    home.load(make_prices())
    home.run()
    expected_headlines = home.read_view("latest")
    install_models("Momentum")
    home.run()
    assert home.read_view("latest") == expected_headlines
    assert home.read_view("weights", model="momentum") == []
    assert home.read_view("scores", model="momentum", horizon=1)[0]["n"] == 4
    output = home.run_cli("show", "--model", "momentum", "--benchmark", "late_close").out
    assert "over late_close's, on the same origins" in output
    assert "late_basis" not in output


def test_promoted_model_joins_blend_with_its_new_options(home, install_models):
    install_models("Momentum")
    home.load(make_prices())
    home.run()
    filters = {"model": "momentum", "origin_date": LAST_DAY}
    trial_forecast = home.read_view("forecasts", **filters)[0]["forecast"]
    home.configure("models.momentum", share=0.2)
    home.configure("forecast", promoted_models=["momentum"])
    home.run()
    assert home.read_view("forecasts", **filters)[0]["forecast"] != trial_forecast
    assert len(home.read_view("weights", **filters)) == 4


def test_failing_models_on_trial_only_warn(nights, home, install_models, alert_webhook):
    nights.run()
    expected_forecasts = home.read_view("forecasts")
    install_models(*FAILING_MODELS)
    warnings = nights.run().err
    assert [
        name for name in FAILING_MODELS if f"Warning: {name.lower()} failed" not in warnings
    ] == []
    assert home.read_view("forecasts") == expected_forecasts
    assert (nights.read_state()["state"], alert_webhook.messages) == ("ok", [])


def test_failing_promoted_model_degrades_series_and_keeps_headline(nights, home, install_models):
    nights.run()
    expected_forecast = home.read_next_day_forecast()["forecast"]
    install_models("Raising")
    home.configure("forecast", promoted_models=["raising"])
    assert "ZeroDivisionError" in nights.run(code=1).err
    assert nights.read_state()["state"] == "degraded"
    assert home.read_next_day_forecast()["forecast"] == expected_forecast


def test_installed_model_sees_no_later_price_or_input(tmp_path, install_models):
    install_models("Momentum", "Peeking")
    stocks = {day: day.day - 10 for day in make_prices()["lme_zinc"]}
    backtests = []
    for last in (BACKTEST_END, LAST_DAY):
        home = HomeDriver(tmp_path / str(last))
        home.configure("series.stocks", role="input")
        home.configure("series.lme_zinc", inputs=["stocks"])
        home.load(truncate_prices(make_prices() | {"stocks": stocks}, last))
        assert home.read_accepted_prices("stocks") == truncate_prices({"": stocks}, last)[""]
        home.run_cli("backtest", "--from", "2024-08-01", "--to", BACKTEST_END)
        backtests.append([row | {"actual": None} for row in home.read_stable_columns("forecasts")])
    assert {"momentum", "peeking"} < {row["model"] for row in backtests[0]}
    assert backtests[0] == backtests[1]


@pytest.mark.parametrize(("fixing_time", "expected"), [("17:00:00", 15), ("21:00:00", 14)])
def test_input_is_visible_from_its_fixing_time(home, install_models, fixing_time, expected):
    install_models("Momentum")
    home.configure("models.momentum", share=0)
    home.configure(
        "series.stocks", role="input", timezone="America/New_York", fixing_time=fixing_time
    )
    home.configure("series.lme_zinc", inputs=["stocks"])
    home.load(make_prices() | {"stocks": {day: day.day for day in make_prices()["lme_zinc"]}})
    home.run("--as-of", LAST_DAY)
    row = home.read_view("forecasts", model="momentum", origin_date=LAST_DAY)[0]
    assert np.log(row["forecast"] / row["origin_price"]) == pytest.approx(1e-4 * expected)
