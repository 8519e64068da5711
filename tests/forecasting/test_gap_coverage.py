"""Under random damage to fixings, an `actual` is the true average and a range covers it."""

from collections import Counter, defaultdict
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from tests.support.homes import make_gold_prices, make_metal_prices

METALS = ("lme_copper", "lme_aluminium", "lme_zinc", "lme_lead", "lme_nickel", "lme_tin")
DAMAGE_KINDS = ("remove cash", "remove row", "typo", "squeeze", "freeze")


def damage_prices(prices, series_id, seed):
    """Return the damaged prices, the true fixings and the kind of damage by month."""
    rng = np.random.default_rng(seed)
    damaged, true_prices = (
        {name: dict(rows) for name, rows in prices.items()},
        dict(prices[series_id]),
    )
    row_ids = [name for name in (series_id, f"{series_id}_3m") if name in prices]
    previous_days = {day: before for before, day in pairwise(true_prices)}
    days_by_month, kinds = defaultdict(list), {}
    for day in true_prices:
        days_by_month[day.replace(day=1)].append(day)
    for month, days in list(days_by_month.items())[1:-1]:
        if rng.random() < 0.2:
            continue
        kind = kinds[month] = str(rng.choice(DAMAGE_KINDS))
        # Real prices repeat by chance, so validation can accept a shorter freeze than this.
        min_length = (2 if len(row_ids) == 2 else 3) if kind == "freeze" else 1
        length = 1 if kind in ("typo", "squeeze") else rng.integers(min_length, 6)
        start = rng.integers(len(days) - length + 1)
        for day in days[start : start + length]:
            if kind == "typo":
                damaged[series_id][day] *= rng.choice([0.1, 3, 10])
            elif kind == "squeeze":
                damaged[series_id][day] = true_prices[day] = round(true_prices[day] * 1.12, 2)
            elif kind == "freeze":
                for name in row_ids:
                    if previous_price := damaged[name].get(previous_days[day]):
                        damaged[name][day] = previous_price
            else:
                for name in row_ids[: 1 if kind == "remove cash" else None]:
                    damaged[name].pop(day, None)
    return damaged, true_prices, kinds


def measure_coverage(home, markets, seed):
    """Return the counts of final, incomplete and covered months. A wrong `actual` fails."""
    counts, all_damaged, expected = Counter(), {}, {}
    for index, (series_id, prices) in enumerate(markets.items()):
        damaged, true_prices, kinds = damage_prices(prices, series_id, [seed, index])
        all_damaged |= damaged
        expected[series_id] = true_prices, kinds
    home.load(all_damaged)
    wrong_actuals = []
    for series_id, (true_prices, kinds) in expected.items():
        for row in home.read_view("monthly", series_id=series_id):
            month = row["month"]
            average = np.mean([p for day, p in true_prices.items() if day.replace(day=1) == month])
            if row["actual"] is None:
                counts.update(incomplete=1, covered=int(row["lo_95"] <= average <= row["hi_95"]))
            else:
                counts.update(final=1)
                if row["actual"] != pytest.approx(average, rel=1e-9):
                    wrong_actuals.append(
                        (series_id, month, kinds.get(month), row["actual"] / average)
                    )
    assert wrong_actuals == []
    return counts


@pytest.mark.parametrize("seed", [1, 2])
def test_simulated_fixings_with_damage_keep_true_actuals_and_90_percent_coverage(home, seed):
    markets = {
        name: make_metal_prices(name, seed=10 * seed + index) for index, name in enumerate(METALS)
    }
    markets["gold_london"] = {
        name: make_gold_prices()[name] for name in ("gold_london", "gold_spot_close")
    }
    counts = measure_coverage(home, markets, seed)
    assert counts["final"] >= 20
    assert counts["covered"] >= 0.9 * counts["incomplete"] >= 60


def test_real_fixings_with_damage_keep_true_actuals_and_90_percent_coverage(home, real_data):
    def read_prices(name):
        prices = pd.read_csv(real_data / "prices" / f"{name}.csv", index_col="date")["price"]
        return {date.fromisoformat(day): price for day, price in prices["2022-07":].items()}

    markets = {
        name: {name + suffix: read_prices(name + suffix) for suffix in ("", "_3m", "_close")}
        for name in METALS
    }
    markets["gold_london"] = {n: read_prices(n) for n in ("gold_london", "gold_spot_close")}
    counts = measure_coverage(home, markets, seed=1)
    assert counts["covered"] >= 0.9 * counts["incomplete"] >= 60
