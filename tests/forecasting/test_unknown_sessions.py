"""A session that traded without an accepted price keeps every average over it from being final."""

from datetime import date, timedelta

import holidays
import pytest
from sqlalchemy import text

from metalcast import clock
from metalcast.warehouse.bi.rows import read_status
from tests.support.homes import (
    LAST_DAY,
    list_sessions,
    make_gold_prices,
    make_metal_prices,
    travel_to_morning_after,
    truncate_prices,
)
from tests.support.spend_settings import (
    compute_monthly_mean,
    configure_spend,
    make_rates,
    read_spend_rows,
)

FIRST_DAY, JUNE = date(2024, 1, 2), date(2024, 6, 1)
GAP = (date(2024, 6, 11), date(2024, 6, 12))
EXPOSURE = '[spend]\ncurrency = "USD"\n[exposures.sheet]\nseries = "lme_zinc"\nquantity = 10\n'


def remove_dates(prices, series_ids, dates):
    return prices | {
        name: {day: price for day, price in prices[name].items() if day not in dates}
        for name in series_ids
    }


def get_month(home, month=JUNE, series_id="lme_zinc"):
    [row] = home.read_view("monthly", series_id=series_id, month=month)
    return row


def assert_estimated(row, true_average):
    assert row["actual"] is None
    assert row["lo_95"] < true_average < row["hi_95"]


def test_two_missing_fixings_are_estimated_in_every_interface_until_imported(any_home):
    home, prices = any_home, make_metal_prices(first=FIRST_DAY)
    true_average = compute_monthly_mean(prices["lme_zinc"], 2024, 6)
    configure_spend(home, EXPOSURE)
    home.load(remove_dates(prices, ["lme_zinc"], GAP))
    home.run()

    june = get_month(home)
    assert_estimated(june, true_average)
    assert (june["sessions_fixed"], june["sessions_total"]) == (18, 20)
    assert june["forecast"] == pytest.approx(true_average, rel=1e-5)
    assert home.read_view("periods", period="2024-Q2")[0]["actual"] is None
    for options in ((), ("--as-of", LAST_DAY)):
        output = home.run_cli("average", "lme_zinc", "--month", "2024-06", *options).out
        assert "18 of 20" in output
        assert f"{june['forecast']:,.2f}" in output
    reason = "lme_zinc has no accepted price for 2024-06-11, 2024-06-12"
    rows = read_spend_rows(home)
    assert_estimated(rows["2024-06"], 10 * true_average)
    assert [name for name, row in rows.items() if reason in row["detail"]] == [
        name for name in rows if name in ("2024-06", "2024-Q2", "2024")
    ]

    for options in ((), ("--as-of", LAST_DAY)):
        assert reason in " ".join(home.run_cli("spend", *options).out.split())

    home.load({"lme_zinc": {day: prices["lme_zinc"][day] for day in GAP}})
    assert get_month(home)["actual"] == pytest.approx(true_average)
    assert read_spend_rows(home)["2024-06"]["actual"] == pytest.approx(10 * true_average)
    assert reason not in read_spend_rows(home)["2024"]["detail"]


@pytest.mark.parametrize("last_day", [date(2024, 6, 28), date(2024, 7, 1), date(2024, 7, 2)])
def test_held_squeeze_is_inside_interval_from_first_run(home, last_day):
    prices, squeeze_day = make_metal_prices(first=FIRST_DAY), date(2024, 6, 28)
    unsqueezed_average = compute_monthly_mean(prices["lme_zinc"], 2024, 6)
    prices["lme_zinc"][squeeze_day] = round(1.12 * prices["lme_zinc"][squeeze_day], 2)
    true_average = compute_monthly_mean(prices["lme_zinc"], 2024, 6)
    budget = (unsqueezed_average + 2 * true_average) / 3
    home.configure("series.lme_zinc.budgets", **{"2024-06": budget})
    configure_spend(home, EXPOSURE)
    home.load(truncate_prices(prices, last_day))
    home.run()

    assert squeeze_day in home.read_held_prices()
    june = get_month(home)
    assert_estimated(june, true_average)
    assert_estimated(june, unsqueezed_average)
    assert 0.1 < june["p_above_budget"] < 0.6
    row = read_spend_rows(home)["2024-06"]
    assert_estimated(row, 10 * true_average)
    assert "no accepted price for 2024-06-28" in row["detail"]
    output = home.run_cli("average", "lme_zinc", "--month", "2024-06").out
    assert "19 of 20" in output


def test_open_month_covers_held_price_and_narrows_once_it_is_rejected(home):
    prices, held_day, august = (
        make_metal_prices(first=FIRST_DAY),
        date(2024, 8, 6),
        date(2024, 8, 1),
    )
    true_price = prices["lme_zinc"][held_day]
    prices["lme_zinc"][held_day] *= 10
    home.load(prices)
    home.run()
    before = get_month(home, august)
    assert before["hi_95"] > before["forecast"] + 8.9 * true_price / before["sessions_total"]
    assert before["hi_80"] < 1.1 * before["forecast"]

    home.run_cli("prices", "reject", "lme_zinc", held_day)
    home.run()
    after = get_month(home, august)
    assert after["hi_95"] < 1.1 * after["forecast"]
    assert after["sessions_total"] == before["sessions_total"] == 21


def test_vintage_ignores_price_that_is_held_after_its_cutoff(home, reference_home):
    prices, cutoff = (
        remove_dates(make_metal_prices(first=FIRST_DAY), ["lme_zinc"], GAP),
        date(2024, 6, 20),
    )
    prices["lme_zinc"][date(2024, 6, 21)] *= 3
    outputs = []
    for driver, variant in ((home, prices), (reference_home, truncate_prices(prices, cutoff))):
        driver.load(variant)
        driver.run("--as-of", cutoff)
        outputs.append(
            driver.run_cli("average", "lme_zinc", "--month", "2024-06", "--as-of", cutoff).out
        )
    assert outputs[0] == outputs[1]
    first, second = (get_month(driver) for driver in (home, reference_home))
    assert all(first[name] == second[name] for name in ("forecast", "lo_95", "hi_95"))


def test_related_price_that_arrives_later_reopens_month_and_reissues_vintage(home):
    prices, day = make_metal_prices(first=FIRST_DAY), date(2024, 8, 1)
    home.load(remove_dates(prices, prices, [GAP[0], day]))
    home.run()
    assert get_month(home)["actual"]
    assert get_month(home, day)["sessions_total"] == 20

    home.load({"lme_zinc_3m": {d: prices["lme_zinc_3m"][d] for d in (GAP[0], day)}})
    assert_estimated(get_month(home), compute_monthly_mean(prices["lme_zinc"], 2024, 6))
    home.run()
    assert get_month(home, day)["sessions_total"] == 21


def test_related_prices_on_holiday_and_copies_in_closure_show_no_trading(home):
    prices = remove_dates(make_metal_prices(first=FIRST_DAY), ["lme_zinc"], GAP[:1])
    for name in ("lme_zinc_3m", "lme_zinc_close"):
        prices[name][GAP[0]] = prices[name][date(2024, 6, 10)]
        prices[name][date(2024, 5, 6)] = prices[name][date(2024, 5, 3)]
    prices["lme_zinc_close"][date(2024, 5, 27)] = prices["lme_zinc_close"][date(2024, 5, 24)] + 1
    home.load({name: dict(sorted(rows.items())) for name, rows in prices.items()})
    for month in (5, 6):
        expected = compute_monthly_mean(prices["lme_zinc"], 2024, month)
        assert get_month(home, date(2024, month, 1))["actual"] == pytest.approx(expected)


@pytest.mark.parametrize("series_id", ["gold_london", "gold_shanghai"])
@pytest.mark.parametrize("has_related_series", [True, False])
def test_missing_gold_session_leaves_its_month_open(home, series_id, has_related_series):
    prices = (
        make_gold_prices() if has_related_series else {series_id: make_gold_prices()[series_id]}
    )
    home.load(remove_dates(prices, [series_id], GAP[:1]))
    assert_estimated(
        get_month(home, JUNE, series_id), compute_monthly_mean(prices[series_id], 2024, 6)
    )


def test_without_holiday_list_short_gap_is_closure_unless_price_was_rejected(home):
    prices = make_metal_prices(first=FIRST_DAY)["lme_zinc"]
    home.load({"scrap": prices})
    home.run_cli("prices", "reject", "scrap", GAP[0])
    may = get_month(home, date(2024, 5, 1), "scrap")
    assert may["actual"] == pytest.approx(compute_monthly_mean(prices, 2024, 5))
    assert_estimated(get_month(home, JUNE, "scrap"), compute_monthly_mean(prices, 2024, 6))


def test_listing_missing_session_as_closed_makes_its_month_final(home):
    prices = remove_dates(make_gold_prices(), ["gold_shanghai"], GAP[:1])
    home.enable_only("gold_shanghai")
    home.load({"gold_shanghai": prices["gold_shanghai"]})
    assert get_month(home, JUNE, "gold_shanghai")["actual"] is None
    home.configure("calendars.shanghai", closed=[str(GAP[0])])
    home.run()
    expected = compute_monthly_mean(prices["gold_shanghai"], 2024, 6)
    assert get_month(home, JUNE, "gold_shanghai")["actual"] == pytest.approx(expected)


def test_month_without_any_price_or_related_price_has_no_average(home):
    prices = make_metal_prices(first=FIRST_DAY)
    june = list_sessions(JUNE, date(2024, 6, 30))
    home.load({"lme_zinc": remove_dates(prices, ["lme_zinc"], june)["lme_zinc"]})
    assert home.read_view("monthly", month=JUNE) == []
    assert (
        "no accepted price" in home.run_cli("average", "lme_zinc", "--month", "2024-06", code=1).err
    )


def test_missing_exchange_rate_keeps_spend_from_being_final(home):
    prices = make_metal_prices(first=FIRST_DAY) | make_rates()
    configure_spend(home, EXPOSURE.replace("USD", "EUR") + 'pricing = "M-1"\n')
    home.load(remove_dates(prices, ["ecb_usd"], GAP[:1]))
    home.run()
    rows = read_spend_rows(home)
    expected = (
        10
        * compute_monthly_mean(prices["lme_zinc"], 2024, 6)
        / compute_monthly_mean(prices["ecb_usd"], 2024, 6)
    )
    assert_estimated(rows["2024-07"], expected)
    assert "ecb_usd has no accepted price for 2024-06-11" in rows["2024-07"]["detail"]
    assert rows["2024-06"]["actual"]


def test_only_spend_that_unknown_session_prices_is_degraded(home):
    last_day = clock.get_yesterday()
    prices = make_metal_prices(first=last_day - timedelta(days=200), last=last_day)
    missing_day = list(prices["lme_zinc"])[-50]
    configure_spend(home, EXPOSURE)
    home.load(remove_dates(prices, ["lme_zinc"], [missing_day]))
    home.run()
    months = [row for row in read_spend_rows(home).values() if row["period_type"] == "month"]
    assert [(row["period"], row["state"]) for row in months if row["state"] != "ok"] == [
        (f"{missing_day:%Y-%m}", "degraded")
    ]


def test_gap_that_is_never_filled_fails_no_run_and_sends_no_alert(nights, alert_webhook):
    del nights.prices["lme_zinc"][date(2024, 8, 6)]
    for day in (5, 6, 7, 15):
        nights.run(date(2024, 8, day))
    assert nights.read_state()["state"] == "ok"
    assert not alert_webhook.messages
    assert get_month(nights.home, date(2024, 8, 1))["sessions_total"] == 21


def test_first_run_under_new_rules_corrects_stored_months_and_spend(home):
    configure_spend(home, EXPOSURE)
    home.load(remove_dates(make_metal_prices(first=FIRST_DAY), ["lme_zinc"], GAP))
    home.run()
    with home.opened.warehouse.begin_write() as connection:
        for statement in (
            "UPDATE past_months SET actual = 1, forecast = 1, sessions_total = sessions_fixed",
            "UPDATE spend_forecasts SET actual = 1, detail = NULL",
            "UPDATE spend_vintages SET inputs_key = 'released'",
            "UPDATE series_state SET rules_key = 'released', validated_key = 'released'",
            "DELETE FROM properties WHERE name = 'restated_key'",
        ):
            connection.execute(text(statement))
    home.run()
    assert get_month(home)["actual"] is None
    assert read_spend_rows(home)["2024-06"]["actual"] is None


def get_announced_year():
    return max(holidays.financial_holidays("XSHG").special_public_holidays)


def test_shanghai_sessions_are_certain_up_to_last_announced_year(home):
    calendar, year = home.opened.get_calendar("gold_shanghai"), get_announced_year()
    announced = calendar.list_sessions_between(date(year, 1, 1), date(year, 12, 20))
    unannounced = calendar.list_sessions_between(date(year + 1, 1, 1), date(year + 1, 12, 20))
    assert calendar.is_certain(announced).all()
    assert not calendar.is_certain(unannounced).all()


def load_shanghai_gold(home, missing_dates, last_day):
    days = list_sessions(date(last_day.year - 1, 10, 10), last_day, "shanghai")
    prices = dict(zip(days, make_gold_prices()["gold_shanghai"].values(), strict=False))
    with travel_to_morning_after(last_day):
        home.load({"gold_shanghai": {d: p for d, p in prices.items() if d not in missing_dates}})
    return prices


def list_sessions_around_new_year(home):
    """Return the uncertain sessions on both sides of the first unannounced Spring Festival."""
    calendar, year = home.opened.get_calendar("gold_shanghai"), get_announced_year() + 1
    days = calendar.list_sessions_between(date(year, 1, 10), date(year, 3, 5))
    return days[~calendar.is_certain(days)].tolist()


def test_feed_that_stops_before_unannounced_holiday_is_stale_after_five_sessions(any_home):
    uncertain = list_sessions_around_new_year(any_home)
    load_shanghai_gold(any_home, uncertain, uncertain[-1])
    with any_home.opened.warehouse.begin_read() as connection:
        states = [read_status(connection, day)["gold_shanghai"]["state"] for day in uncertain[4:6]]
    assert states == ["waiting", "stale"]


def test_long_gap_around_unannounced_holiday_gives_no_actual(home):
    uncertain = list_sessions_around_new_year(home)
    prices = load_shanghai_gold(home, uncertain, date(uncertain[0].year, 4, 20))
    for month in {day.replace(day=1) for day in uncertain}:
        row = get_month(home, month, "gold_shanghai")
        assert row["actual"] is None
        assert row["sessions_total"] == sum(day.replace(day=1) == month for day in prices)


def test_three_month_price_is_compared_with_cash_for_same_delivery_date(home):
    # The prompt date is Wednesday 2024-08-28, and the Monday before is a holiday.
    home.load(make_metal_prices(first=FIRST_DAY, last=date(2024, 5, 28)))
    home.run()
    assert home.read_view("forwards")[0]["target_date"] == date(2024, 8, 23)
