"""Two weeks of daily runs on simulated prices, one of which is mistyped."""

from datetime import timedelta

import time_machine

from metalcast import clock
from tests.support.homes import make_metal_prices, scale_prices, truncate_prices

METALS = {"aluminium": 1, "copper": 3.8, "lead": 0.8, "nickel": 6.5, "tin": 13, "zinc": 1.1}
_RUN_COUNT = 14
_MONTHLY_TONNES = {"copper": 400, "zinc": 900}


def simulate_nights(home):
    yesterday = clock.get_yesterday()
    prices = {}
    for seed, (name, price_factor) in enumerate(METALS.items()):
        market = make_metal_prices(f"lme_{name}", seed, yesterday - timedelta(900), yesterday)
        prices |= {
            series_id: scale_prices(by_day, price_factor) for series_id, by_day in market.items()
        }
        home.configure(f"series.lme_{name}", name=f"Simulated {name}")
    home.enable_only(*(f"lme_{name}" for name in METALS))
    home.configure("forecast", blend_origins=60, backtest_origins=300, paths=1000)
    _configure_exposures(home, prices, clock.get_now().year)

    mistyped_day = list(prices["lme_nickel"])[-5]
    for days_ago in reversed(range(_RUN_COUNT)):
        day = yesterday - timedelta(days_ago)
        known_prices = truncate_prices(prices, day)
        if day == mistyped_day:
            known_prices["lme_nickel"][day] *= 10
        run_time = f"{day + timedelta(1)}T05:30:00+00:00" if days_ago else clock.get_now()
        with time_machine.travel(run_time):
            home.load(known_prices)
            home.run()


def _configure_exposures(home, prices, year):
    monthly_cost = 0
    for name, tonnes in _MONTHLY_TONNES.items():
        home.configure(f"exposures.{name}", series=f"lme_{name}", quantity=tonnes)
        monthly_cost += tonnes * list(prices[f"lme_{name}"].values())[-1]
    budgets = {f"{year}-Q{quarter}": round(3.15 * monthly_cost, -5) for quarter in range(1, 5)}
    home.configure("spend.budgets", **budgets, **{str(year): sum(budgets.values())})
