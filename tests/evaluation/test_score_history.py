"""The monthly scores in `bi_score_history`."""

from collections import defaultdict
from datetime import date

import numpy as np
import pytest

from tests.support.homes import LAST_DAY, make_metal_prices, truncate_prices


def test_monthly_scores_match_forecasts_after_old_price_is_corrected(home):
    prices, corrected_date = make_metal_prices(), date(2024, 5, 31)
    home.configure("forecast", backtest_origins=70)
    for as_of in (date(2024, 7, 30), LAST_DAY):
        home.load(truncate_prices(prices, as_of))
        home.run("--as-of", as_of)
    corrected_price = home.read_accepted_prices()[corrected_date] + 9
    home.run_cli("prices", "correct", "lme_zinc", corrected_date, corrected_price)

    errors_by_key = defaultdict(list)
    for row in home.read_view("forecasts", horizon=[1, 5, 21, 63]):
        if row["actual"]:
            key = row["model"], row["horizon"], row["target_date"].replace(day=1)
            errors_by_key[key].append(abs(row["forecast"] - row["actual"]))
    scores = {
        (row["model"], row["horizon"], row["month"]): (row["n"], row["mae"])
        for row in home.read_view("score_history")
    }
    assert scores == {
        key: (len(errors), pytest.approx(np.mean(errors))) for key, errors in errors_by_key.items()
    }
    assert len({month for *_, month in errors_by_key}) == 5
