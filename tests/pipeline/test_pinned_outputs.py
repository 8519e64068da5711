"""The views hold the pinned values. UPDATE_PINNED_OUTPUTS=1 records an intended change."""

import json
import os
from datetime import date, timedelta
from pathlib import Path

import pytest

from tests.support.homes import add_quotes, list_sessions, make_gold_prices, make_metal_prices
from tests.support.snapshots import TOLERANCE, read_snapshot, run_nights, summarize_frame
from tests.support.spend_settings import configure_spend, make_rates

PINNED_OUTPUTS = Path(__file__).with_name("pinned_outputs.json")
# They cross the end of a quarter, at which the models retrain.
RUN_DATES = list_sessions(date(2024, 6, 27), date(2024, 7, 1))
SPEND_SETTINGS = """
[spend]
currency = "EUR"
budgets = { "2024" = 4_000_000 }

[exposures.galvanising]
series = "lme_zinc"
quantity = 200
pricing = "M-1"
premium = 90
hedges = [{ from = "2024-01", to = "2024-12", quantity = 80, price = 1400 }]

[exposures.contacts]
series = "gold_london"
quantity = 30
"""


def test_views_after_three_nights_equal_the_pinned_outputs(home):
    prices = add_quotes(make_metal_prices()) | make_gold_prices() | make_rates()
    prices["lme_zinc"][date(2024, 3, 5)] *= 10
    del prices["lme_zinc"][date(2024, 5, 14)]
    home.use_models("eemd_lstm", "arima", "svr", "ridge")
    home.enable_only("lme_zinc", "gold_london")
    home.configure("series.lme_zinc.budgets", **{"2024": 1300})
    configure_spend(home, SPEND_SETTINGS)
    run_nights(home, prices, RUN_DATES)

    frames = read_snapshot(home, RUN_DATES[-1] + timedelta(days=1))
    actual = {name: summarize_frame(frame) for name, frame in frames.items()}
    if os.environ.get("UPDATE_PINNED_OUTPUTS"):
        PINNED_OUTPUTS.write_text(json.dumps(actual, indent=1) + "\n")
    expected = json.loads(PINNED_OUTPUTS.read_text())
    for summary in expected.values():
        for key, value in summary.items():
            summary[key] = pytest.approx(value, TOLERANCE) if isinstance(value, float) else value
    assert actual == expected
