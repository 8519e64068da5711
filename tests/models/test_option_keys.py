"""A plug-in's options are keyed by content."""

import subprocess
import sys
import threading
from typing import Any

import numpy as np
import pandas as pd
import pytest
from pydantic import BaseModel, Field, PrivateAttr, SecretStr

import metalcast
from metalcast.arrays import compute_fingerprint
from tests.support import plugin_package
from tests.support.homes import LAST_DAY, make_metal_prices
from tests.support.nights import FIRST_DAY

PLUGIN_SOURCE = """
import numpy as np
from pydantic import Field
from metalcast import Estimate, Model, ModelOptions

class Drift(Model):
    class Options(ModelOptions):
        rate: float = Field(0.0, repr=False)

    def predict(self, fit, history):
        return Estimate(self.options.rate)
"""
FINGERPRINT_SCRIPT = """
import re, types
from metalcast import ModelOptions
from metalcast.arrays import compute_fingerprint

class Kernel:
    def __init__(self):
        self.owner, self.pattern, self.transform = self, re.compile("x"), lambda x: x in {"a", "b"}

class Options(ModelOptions):
    metals: frozenset[str] = frozenset(["tin", "zinc", "lead", "nickel", "copper"])
    kernel: object = Kernel()

print(compute_fingerprint(Options()))
"""


class Options(metalcast.ModelOptions):
    value: Any = None


class HiddenField(BaseModel):
    value: float = Field(repr=False)


class PrivateAttribute(BaseModel):
    _value: float = PrivateAttr()

    def __init__(self, value):
        super().__init__()
        self._value = value


class ConstantRepr:
    def __init__(self, value):
        self.value = value

    def __repr__(self):
        return "ConstantRepr()"


def make_long_array(value):
    return np.r_[np.zeros(1000), value, np.zeros(1000)]


VALUE_FACTORIES = {
    "long array": make_long_array,
    "tenth decimal": lambda value: np.array([1 + value * 1e-10]),
    "object array": lambda value: make_long_array(value).astype(object),
    "array shape": lambda value: np.zeros(4).reshape(value, -1),
    "data frame": lambda value: pd.DataFrame({"weight": make_long_array(value)}),
    "hidden field": lambda value: {"nested": [HiddenField(value=value)]},
    "private attribute": PrivateAttribute,
    "secret": lambda value: SecretStr(str(value)),
    "constant repr": ConstantRepr,
    "set": lambda value: {"tin", value},
    "closure": lambda value: lambda price: price * value,
}


@pytest.mark.parametrize("make_value", VALUE_FACTORIES.values(), ids=VALUE_FACTORIES)
def test_options_have_same_key_only_if_content_is_equal(make_value):
    options = [Options(value=make_value(value)) for value in (1, 1, 2)]
    first_key, equal_key, changed_key = map(compute_fingerprint, options)
    assert first_key == equal_key != changed_key


def test_explicit_default_value_keeps_key():
    assert compute_fingerprint(Options(value=None)) == compute_fingerprint(Options())


def test_sets_and_objects_have_same_key_in_every_process(monkeypatch):
    keys = set()
    for hash_seed in "12":
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        keys.add(subprocess.check_output([sys.executable, "-c", FINGERPRINT_SCRIPT]))
    assert len(keys) == 1


def test_changed_hidden_option_recomputes_forecast(home, tmp_path, monkeypatch):
    plugin_package.install(tmp_path / "site", monkeypatch, PLUGIN_SOURCE, drift="Drift")
    home.load(make_metal_prices(first=FIRST_DAY))
    for rate in (0.01, 0.02):
        home.configure("models.drift", rate=rate)
        home.run()
        [row] = home.read_view("forecasts", model="drift", origin_date=LAST_DAY, horizon=1)
        assert np.log(row["forecast"] / row["origin_price"]) == pytest.approx(rate)


def test_option_without_readable_state_is_rejected():
    class Locking(metalcast.Model):
        Options = Options

        def predict(self, fit, history):
            return metalcast.Estimate(0.0)

    prices = pd.Series(make_metal_prices()["lme_zinc"])
    settings = {"models": {"locking": {"value": threading.Lock()}}}
    with pytest.raises(metalcast.MetalcastError, match="options of locking cannot be part"):
        metalcast.forecast(prices, models=[Locking], settings=settings)
