"""Helpers that configure and read spend, with simulated metal prices and exchange rates."""

from datetime import date

import numpy as np

from metalcast.orchestration.demo import simulate_market
from tests.support.homes import LAST_DAY, list_sessions, make_metal_prices


def make_rates(currency="usd", seed=5, initial_rate=1.1, last=LAST_DAY):
    days = list_sessions(last=last, calendar="target")
    values = simulate_market(len(days), seed, 100 * initial_rate, 0.004)[0] / 100
    return {f"ecb_{currency}": dict(zip(days, values.round(4).tolist(), strict=True))}


def make_market_prices():
    return (
        make_metal_prices()
        | make_metal_prices("lme_lead", seed=2)
        | make_rates()
        | make_rates("gbp", 6, 0.85)
    )


def configure_spend(home, text):
    """Rewrite the settings file with the TOML `text` appended, replacing any earlier `text`."""
    home.configure("forecast")
    with (home.directory / "metalcast.toml").open("a") as settings:
        settings.write("\n" + text)


def read_spend_rows(home, exposure_id="total"):
    return {row["period"]: row for row in home.read_view("spend", exposure_id=exposure_id)}


def compute_monthly_mean(prices, year, month):
    return np.mean([p for day, p in prices.items() if day.replace(day=1) == date(year, month, 1)])


def get_interval_width(row):
    return row["hi_80"] - row["lo_80"]
