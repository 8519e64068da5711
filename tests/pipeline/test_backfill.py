"""Missing sessions are requested again, are never shown as known, and block no run."""

from datetime import date, timedelta

import numpy as np
import pytest

from tests.support.homes import LAST_DAY, list_sessions, make_gold_prices, make_metal_prices

SEPTEMBER = date(2023, 9, 1)


def drop_date_range(by_day, first, last):
    return {day: price for day, price in by_day.items() if not first <= day <= last}


def run_and_list_years(nights, day=LAST_DAY):
    nights.sites.requests.clear()
    nights.run(day)
    return {request.year for request in nights.sites.requests} - {None}


def test_incomplete_year_has_no_actual_and_is_requested_until_complete(nights, home):
    complete_prices = make_metal_prices()
    home.configure("fetch", first_year=2023)
    nights.prices = complete_prices | {
        "lme_zinc": drop_date_range(
            complete_prices["lme_zinc"], date(2023, 9, 8), date(2023, 11, 20)
        )
    }
    nights.run()
    true_average = np.mean(
        [p for day, p in complete_prices["lme_zinc"].items() if day.replace(day=1) == SEPTEMBER]
    )
    [september] = home.read_view("monthly", month=SEPTEMBER)
    assert (september["sessions_fixed"], september["actual"]) == (5, None)
    assert september["lo_95"] < true_average < september["hi_95"]
    [october] = home.read_view("monthly", month=date(2023, 10, 1))
    assert (october["sessions_fixed"], october["actual"]) == (0, None)
    october_prices = [
        p for day, p in complete_prices["lme_zinc"].items() if f"{day:%Y-%m}" == "2023-10"
    ]
    assert october["lo_95"] < np.mean(october_prices) < october["hi_95"]
    assert (
        f"{september['lo_95']:,.2f} to"
        in home.run_cli("average", "lme_zinc", "--month", "2023-09").out
    )

    assert all(2023 in run_and_list_years(nights) for _ in range(5))
    nights.prices = complete_prices
    nights.run()
    assert home.read_view("monthly", month=SEPTEMBER)[0]["actual"] == pytest.approx(true_average)
    assert run_and_list_years(nights) == {2024}


def test_incomplete_year_without_request_date_is_requested_again(nights, home):
    home.configure("fetch", first_year=2023)
    prices = nights.prices = make_metal_prices()
    prices["lme_zinc"] = drop_date_range(prices["lme_zinc"], date(2023, 9, 8), date(2023, 11, 20))
    nights.run()
    with home.opened.warehouse.begin_write() as connection:
        # As after a migration from format 0001.
        connection.exec_driver_sql("UPDATE finished_periods SET asked_on = NULL")
    assert 2023 in run_and_list_years(nights)


def test_skipped_session_closes_month_and_is_requested_four_times(nights, home):
    skipped = date(2023, 9, 12)
    home.configure("fetch", first_year=2023)
    nights.prices = {
        name: drop_date_range(rows, skipped, skipped) for name, rows in make_metal_prices().items()
    }
    assert [2023 in run_and_list_years(nights) for _ in range(5)] == [True] * 4 + [False]
    [september] = home.read_view("monthly", month=SEPTEMBER)
    known_prices = [
        p for day, p in nights.prices["lme_zinc"].items() if day.replace(day=1) == SEPTEMBER
    ]
    assert september["actual"] == pytest.approx(np.mean(known_prices))


def test_month_with_held_price_has_no_actual_until_decision(home):
    prices, day = make_metal_prices()["lme_zinc"], date(2023, 9, 12)
    home.load({"lme_zinc": prices | {day: 10 * prices[day]}})
    assert home.read_view("monthly", month=SEPTEMBER)[0]["actual"] is None
    home.run_cli("prices", "correct", "lme_zinc", day, prices[day])
    assert home.read_view("monthly", month=SEPTEMBER)[0]["actual"]


def test_skipped_session_followed_by_typo_fails_no_run(nights):
    thursday, friday = date(2024, 8, 8), date(2024, 8, 9)
    del nights.prices["lme_zinc"][thursday]
    nights.prices["lme_zinc"][friday] /= 3
    for offset in range(5):
        nights.run(thursday + timedelta(days=offset))
        assert ("is held" in nights.read_state()["detail"]) == (offset in (1, 2, 3))


def test_extended_china_holiday_fails_no_run_and_closes_month(nights, home):
    home.enable_only()
    home.configure("series.gold_shanghai", enabled=True, close="", against="", quotes=[])
    days = list_sessions(date(2027, 9, 1), date(2028, 2, 29), "shanghai")
    prices = dict(zip(days, make_gold_prices()["gold_shanghai"].values(), strict=False))
    nights.prices = {"gold_shanghai": drop_date_range(prices, date(2028, 1, 24), date(2028, 2, 2))}
    assert len(prices) - len(nights.prices["gold_shanghai"]) >= 3
    for day in (date(2028, 1, 31), date(2028, 2, 2), date(2028, 2, 3), date(2028, 2, 15)):
        nights.run(day)
    assert home.read_view("monthly", month=date(2028, 1, 1))[0]["actual"]


def test_seven_day_market_keeps_weekends(home):
    days = [date(2024, 4, 1) + timedelta(number) for number in range(133)]
    prices = dict(zip(days, make_metal_prices()["lme_zinc"].values(), strict=False))
    assert days[-1].weekday() == 6
    assert "calendar daily" in home.load({"coin": prices}).out
    home.run()
    july, august = home.read_view("monthly", month=[date(2024, 7, 1), date(2024, 8, 1)])
    assert july["actual"] == pytest.approx(np.mean([p for d, p in prices.items() if d.month == 7]))
    assert (august["sessions_fixed"], august["sessions_total"]) == (11, 31)
    assert f"{august['forecast']:,.2f}" in home.run_cli("average", "coin", "--month", "2024-08").out
