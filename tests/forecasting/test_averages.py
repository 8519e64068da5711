from datetime import date

import numpy as np

from metalcast.forecasting.averages import compute_window_average, get_month_span
from metalcast.forecasting.fixings import build_fixings
from metalcast.forecasting.signals import Market
from tests.support.markets import SERIES, WEEKDAYS, make_accepted_prices

DATES = np.array(["2024-02-01", "2024-02-06", "2024-02-08"], "datetime64[D]")
DISRUPTIONS = {date(2024, 2, 2), date(2024, 2, 5)}
MARKET = Market(SERIES, WEEKDAYS, make_accepted_prices(DATES, [10, 20, 30]), (), DISRUPTIONS)


def test_disrupted_session_takes_next_valid_price():
    average = compute_window_average(build_fixings(MARKET), None, DATES[:2], threshold=17)
    assert (average.actual, average.p_above) == (17.5, 1)


def test_missing_session_leaves_average_without_actual():
    average = compute_window_average(build_fixings(MARKET), None, get_month_span(DATES[0]))
    assert (average.sessions_total, average.sessions_fixed, average.actual) == (6, 5, None)
    assert average.average_so_far == 20
