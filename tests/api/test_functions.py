import os
import re
import shlex
import subprocess
import sys
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import metalcast
from metalcast.decomposition import eemd
from metalcast.settings import EemdSettings
from tests.support import plugin_package
from tests.support.homes import (
    LAST_DAY,
    LEARNED_MODELS,
    SMALL_SETTINGS,
    make_metal_prices,
    scale_prices,
    write_prices,
)

SETTINGS = {name: SMALL_SETTINGS[name] for name in ("eemd", "training", "forecast")}


def to_series(prices_by_date, name=None):
    return pd.Series(list(prices_by_date.values()), pd.to_datetime(list(prices_by_date)), name=name)


ZINC = to_series(make_metal_prices()["lme_zinc"])


def test_package_import_loads_no_heavy_library():
    code = "import sys, metalcast; metalcast.MetalcastError; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "pydantic", "sqlalchemy"} & set(loaded)


def test_api_matches_pipeline_and_creates_no_home(home, monkeypatch, tmp_path):
    prices = make_metal_prices()
    prices["lme_zinc_close"] = scale_prices(prices["lme_zinc_close"], 1.1, LAST_DAY)
    home.use_models(*LEARNED_MODELS)
    home.load(prices)
    home.run("--as-of", LAST_DAY)
    cash, against, close = (to_series(rows, name) for name, rows in prices.items())
    monkeypatch.setenv("METALCAST_HOME", str(tmp_path / "unused"))
    options = {"close": close, "against": against, "calendar": "lme", "settings": SETTINGS}
    with pytest.warns(UserWarning, match="1 of `close` are held"):
        api_rows = pd.concat(
            [
                metalcast.backtest(cash, "2024-08-09", "2024-08-14", **options),
                metalcast.forecast(cash, **options),
            ]
        )
    assert not (tmp_path / "unused").exists()

    monkeypatch.setenv("METALCAST_HOME", str(home.directory))
    key = ["model", "origin_date", "horizon"]
    stored = metalcast.read("forecasts", series="lme_zinc")
    pd.testing.assert_frame_equal(
        api_rows.sort_values(key, ignore_index=True), stored[api_rows.columns], rtol=1e-12
    )
    scored = metalcast.scores(stored).set_index("model").mse_ratio.sort_index()
    expected = metalcast.read("scores").query("score_window == 'all'").set_index("model").mse_ratio
    pd.testing.assert_series_equal(scored, expected.sort_index())


def test_decompose_sorts_by_trading_day_and_returns_eemd_of_prices():
    components = metalcast.decompose(ZINC.iloc[::-1].tz_localize("Asia/Shanghai"))
    assert list(components.columns[-2:]) == ["component_5", "trend"]
    assert components.index.equals(ZINC.index)
    np.testing.assert_array_equal(components.T, eemd.decompose(ZINC.to_numpy(), EemdSettings()))


def test_models_are_scored_on_shared_origins():
    rows = metalcast.backtest(ZINC, "2024-06-01", models="late_basis", settings=SETTINGS)
    rows = rows[(rows.model != "late_basis") | (rows.origin_date >= "2024-08-01")]
    scored = metalcast.scores(rows, benchmark="late_basis").query("horizon == 1").set_index("model")
    assert set(scored.n) == {10}
    assert scored.mse_ratio["late_basis"] == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metalcast.forecast(ZINC.to_frame()), "take one column"),
        (lambda: metalcast.forecast(ZINC.reset_index(drop=True)), "not indexed by dates"),
        (lambda: metalcast.forecast(ZINC.set_axis(ZINC.index.strftime("%d/%m/%Y"))), "not indexed"),
        (lambda: metalcast.forecast(ZINC.astype(str)), "not numbers"),
        (lambda: metalcast.forecast(pd.concat([ZINC, ZINC[-1:]])), "several values for 2024-08-15"),
        (lambda: metalcast.forecast(ZINC, close=-ZINC), "`close` is not above zero"),
        (lambda: metalcast.forecast(ZINC[::5]), "Give daily prices"),
        (lambda: metalcast.forecast(ZINC[:59]), "needs 60"),
        (lambda: metalcast.forecast(ZINC * np.nan), "needs 60"),
        (lambda: metalcast.forecast(ZINC, against=ZINC), "Give both"),
        (lambda: metalcast.forecast(ZINC, calendar="mars"), "Choose from weekdays"),
        (lambda: metalcast.forecast(ZINC, models=["oracle"]), "no enabled model 'oracle'"),
        (lambda: metalcast.forecast(ZINC, inputs={"My Stocks": ZINC}), "Rename the input"),
        (lambda: metalcast.forecast(ZINC, settings={"eemd": {"trails": 2}}), "unknown key"),
        (lambda: metalcast.backtest(ZINC, "1 May"), "not a date"),
        (lambda: metalcast.backtest(ZINC, date(2030, 1, 1)), "run from 2023-03-27"),
        (lambda: metalcast.scores(ZINC.to_frame()), "missing the columns"),
        (lambda: metalcast.read("nothing"), "Choose from"),
        (lambda: metalcast.read("latest", series="zinc"), "Known series"),
    ],
)
def test_invalid_argument_raises_with_cause_and_remedy(call, message):
    with pytest.raises(metalcast.MetalcastError, match=message):
        call()


def test_manual_examples_run(home, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    blocks = re.findall(r"(?s)```(\w+)\n(.*?)```", page)
    prices = make_metal_prices(first=date(2023, 10, 2))
    log_returns = np.log(to_series(prices["lme_zinc_3m"])).diff().shift(-1).fillna(0)
    write_prices(tmp_path / "cobalt.csv", prices["lme_zinc_3m"].items())
    write_prices(tmp_path / "cobalt_close.csv", prices["lme_zinc_close"].items())
    write_prices(
        tmp_path / "stock_change.csv",
        zip(log_returns.index.date, (-400 * log_returns).round(), strict=True),
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("METALCAST_HOME", os.fspath(home.directory))
    namespace = {}
    for language, code in blocks:
        if language == "python":
            exec(code, namespace)
        elif language == "sh":
            for line in code.splitlines():
                home.run_cli(*shlex.split(line)[1:])
        elif "entry-points" in code:
            model = re.search(r"(?s)import numpy.*?(?=\nstock_change =)", page)[0]
            plugin_package.install(
                tmp_path / "site", monkeypatch, f"import metalcast\n{model}", stock_draw="StockDraw"
            )
        else:
            (home.directory / "metalcast.toml").write_text(code + "backtest_origins = 5\n")
    assert (
        metalcast.scores(namespace["rows"]).query("model == 'stock_draw'").mse_ratio.iloc[0] < 0.1
    )
    assert (tmp_path / "components.png").exists()
    assert len(namespace["latest"]) == 63
    assert home.read_view("weights", model="stock_draw", horizon=1)[-1]["weight"] > 0.5
