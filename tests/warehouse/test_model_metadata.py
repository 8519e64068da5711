from datetime import date, timedelta
from unittest.mock import patch

import numpy as np
import pytest

from metalcast.decomposition import eemd
from metalcast.models.history import History
from metalcast.models.protocol import Estimate, Fit, HeldOut, Model
from metalcast.models.registry import MODELS
from tests.support.homes import LAST_DAY, make_metal_prices, truncate_prices

DAY_BEFORE = LAST_DAY - timedelta(1)


class ComponentModelStub(Model):
    """A stub for eemd_lstm that needs no TensorFlow.

    On 100 held-out origins, the actual returns are half of its predictions.
    """

    uses_components = True

    def train(self, history: History) -> Fit:
        return Fit(held_out=HeldOut(np.full((100, 4), 2.0), np.ones((100, 4))))

    def predict(self, fit: Fit, history: History) -> Estimate:
        return Estimate(0.0, 0.001)


@pytest.fixture
def decomposing_home(home, monkeypatch):
    monkeypatch.setitem(MODELS, "eemd_lstm", ComponentModelStub)
    home.use_models("eemd_lstm")
    return home


def count_decompositions(action, *arguments):
    with patch.object(eemd, "decompose", wraps=eemd.decompose) as decompose:
        action(*arguments)
    return decompose.call_count


def assert_decomposes_window(home, prices, origin):
    rows = home.read_view("decomposition")
    days = [day for day in prices if day <= origin][-64:]
    assert [row["price_date"] for row in rows[::3]] == days
    assert {row["origin_date"] for row in rows} == {origin}
    assert [(row["component"], row["is_trend"]) for row in rows[:3]] == [
        (1, False),
        (2, False),
        (3, True),
    ]
    sums = np.reshape([row["log_value"] for row in rows], (64, 3)).sum(axis=1)
    assert np.exp(sums) == pytest.approx([prices[day] for day in days], rel=1e-6)


def test_decomposition_follows_latest_origin_and_is_computed_once(decomposing_home):
    home, prices = decomposing_home, make_metal_prices()
    zinc = prices["lme_zinc"]
    home.load(truncate_prices(prices, DAY_BEFORE))
    home.run("--as-of", DAY_BEFORE)
    assert_decomposes_window(home, zinc, DAY_BEFORE)

    quote = {LAST_DAY + timedelta(1): prices["lme_zinc_close"][LAST_DAY] * 1.001}
    home.load(prices | {"lme_zinc_0900": quote})
    assert count_decompositions(home.run, "--as-of", LAST_DAY) == 1
    assert count_decompositions(home.run, "--as-of", LAST_DAY, "--edition", "morning") == 0
    assert home.read_view("latest")[0]["edition"] == "morning"
    home.run("--as-of", "2024-07-10")
    assert_decomposes_window(home, zinc, LAST_DAY)

    home.run_cli("prices", "reject", "lme_zinc", LAST_DAY)
    assert home.read_view("decomposition") == []
    home.run("--as-of", LAST_DAY)
    assert_decomposes_window(home, zinc, DAY_BEFORE)

    home.use_models()
    home.run("--as-of", LAST_DAY)
    assert home.read_view("decomposition") == []


def test_training_view_has_shrinkage_factor_per_quarter_and_horizon(decomposing_home):
    home = decomposing_home
    home.load(make_metal_prices())
    home.run_cli("backtest", "--from", "2024-06-27", "--to", "2024-07-01")
    # The slope is 0.5. The sample of 100 halves it, and overlapping horizons reduce it further.
    assert [tuple(row.values()) for row in home.read_stable_columns("training")] == [
        ("lme_zinc", "eemd_lstm", quarter, horizon, pytest.approx(0.5 / (1 + horizon)))
        for quarter in (date(2024, 4, 1), date(2024, 7, 1))
        for horizon in (1, 5, 21, 63)
    ]


def test_disabled_model_stays_in_models_view(decomposing_home):
    home = decomposing_home
    home.load(make_metal_prices())
    home.run_cli("backtest", "--from", "2024-07-01", "--to", "2024-07-01")

    def read_model_columns(name):
        return tuple(home.read_stable_columns("models", model=name)[0].values())[1:]

    description = "A stub for eemd_lstm that needs no TensorFlow."
    assert read_model_columns("eemd_lstm") == (description, True, False, True)
    assert read_model_columns("headline")[1:] == (False, False, True)
    home.use_models()
    home.run()
    assert read_model_columns("eemd_lstm") == (description, False, False, False)


def test_every_built_in_model_has_one_line_description():
    assert all(model.__doc__.splitlines()[0].endswith(".") for model in MODELS.values())
