"""Spend amounts and intervals, and their independence from later prices and the order of runs."""

from datetime import date, timedelta

import pytest
from pytest import approx  # noqa: PT013

from metalcast import clock
from tests.spend.books import LOCKED_COST, PRICES, make_book, make_exposure, run_with_book
from tests.support.homes import LAST_DAY, HomeDriver, make_metal_prices, truncate_prices
from tests.support.spend_settings import (
    compute_monthly_mean,
    configure_spend,
    get_interval_width,
    make_rates,
    read_spend_rows,
)

EURO_BOOK = make_book("EUR")
EXPOSURE_IDS = ("sheet", "cells", "locked", "plain")


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    """Return a home per spend currency. Tests must not modify them."""
    return {
        currency: run_with_book(HomeDriver(tmp_path_factory.mktemp(currency)), make_book(currency))
        for currency in ("USD", "EUR", "GBP")
    }


def read_spend_views(home):
    """Return the rows of the spend views, without the columns that depend on the run history."""
    return {
        view: [
            {column: value for column, value in row.items() if column != "spend_vintage_id"}
            for row in home.read_stable_columns(view)
        ]
        for view in ("spend", "changes", "periods", "forwards")
    }


@pytest.mark.parametrize("currency", ["USD", "EUR", "GBP"])
def test_final_month_equals_manual_calculation(homes, currency):
    zinc, usd_per_eur, gbp_per_eur = (
        compute_monthly_mean(PRICES[name], 2024, 2) for name in ("lme_zinc", "ecb_usd", "ecb_gbp")
    )
    rate = {"USD": 1, "EUR": 1 / usd_per_eur, "GBP": gbp_per_eur / usd_per_eur}[currency]
    expected = (200 * zinc + 100 * 2400 + 300 * 230) * rate
    row = read_spend_rows(homes[currency], "sheet")["2024-03"]
    assert (row["currency"], row["quantity"], row["hedged_quantity"]) == (currency, 300, 100)
    assert [row[c] for c in ("actual", "forecast", "lo_95", "hi_95")] == approx([expected] * 4)
    assert row["unhedged_forecast"] == approx(300 * (zinc + 230) * rate)


def test_month_has_actual_only_when_its_pricing_month_is_final(homes):
    assert read_spend_rows(homes["EUR"], "sheet")["2024-08"]["actual"]
    assert read_spend_rows(homes["EUR"], "cells")["2024-07"]["actual"] is None
    assert read_spend_rows(homes["EUR"], "cells")["2024-06"]["actual"]


@pytest.mark.parametrize("exposure_id", ["total", *EXPOSURE_IDS])
def test_months_sum_to_quarter_and_year(homes, exposure_id):
    rows = read_spend_rows(homes["EUR"], exposure_id)
    for period, months in {"2024": range(1, 13), "2024-Q3": (7, 8, 9)}.items():
        expected = sum(rows[f"2024-{month:02}"]["forecast"] for month in months)
        assert rows[period]["forecast"] == approx(expected)


def test_exposures_sum_to_total(homes):
    exposures = [read_spend_rows(homes["EUR"], exposure_id) for exposure_id in EXPOSURE_IDS]
    for period, row in read_spend_rows(homes["EUR"]).items():
        for column in ("forecast", "quantity", "unhedged_forecast"):
            assert row[column] == approx(sum(rows[period][column] for rows in exposures))


def test_total_has_ordered_intervals_and_budget_probabilities(homes):
    total = read_spend_rows(homes["EUR"])
    for row in total.values():
        assert row["lo_95"] <= row["lo_80"] <= row["forecast"] <= row["hi_80"] <= row["hi_95"]
    assert total["2025"]["hi_80"] < total["2025"]["forecast"] + total["2025"]["at_risk_95"]
    assert 0 < total["2025"]["p_above_budget"] < 1
    assert total["2024-Q1"]["p_above_budget"] == 1


def test_periods_span_first_priced_month_to_24_months_ahead(homes):
    total = read_spend_rows(homes["EUR"])
    assert max(name for name in total if total[name]["period_type"] == "month") == "2026-08"
    # January 2023 would be priced by a month before the first price.
    assert not {"2023", "2023-01"} & total.keys()


def test_unhedged_usd_exposure_equals_quantity_times_monthly_average(homes):
    rows = read_spend_rows(homes["USD"], "plain")
    for month in homes["USD"].read_view("monthly", series_id="lme_zinc")[-26:]:
        for column in ("forecast", "lo_80", "hi_95"):
            assert rows[f"{month['month']:%Y-%m}"][column] == approx(7 * month[column], rel=1e-5)


def test_full_hedge_in_usd_has_zero_risk(homes):
    row = read_spend_rows(homes["USD"], "locked")["2025"]
    assert (row["lo_95"], row["hi_95"], row["at_risk_95"]) == (LOCKED_COST, LOCKED_COST, 0)
    assert row["unhedged_at_risk_95"] > 20e3


def test_full_hedge_in_eur_has_only_exchange_rate_risk(homes):
    hedged, unhedged = (read_spend_rows(homes["EUR"], name)["2025"] for name in ("locked", "plain"))
    assert hedged["forecast"] == approx(LOCKED_COST / PRICES["ecb_usd"][LAST_DAY])
    hedged_width, unhedged_width = (
        get_interval_width(row) / row["forecast"] for row in (hedged, unhedged)
    )
    # The rate's volatility is a third of the metal's.
    assert 0.15 < hedged_width / unhedged_width < 0.5


def test_equal_purchase_and_sale_have_zero_total(home):
    book = make_exposure("in", "lme_zinc", 50) + make_exposure("out", "lme_zinc", -50)
    run_with_book(home, '[spend]\ncurrency = "EUR"\n' + book, make_metal_prices() | make_rates())
    assert get_interval_width(read_spend_rows(home, "out")["2025"]) > 1e5
    for row in read_spend_rows(home).values():
        assert [row[c] for c in ("forecast", "lo_95", "hi_95", "at_risk_95")] == [0] * 4


def test_stale_or_missing_source_sets_state_of_total(any_home):
    home, last_day = any_home, clock.get_yesterday()
    first_day, next_year = date(last_day.year - 1, 6, 1), str(last_day.year + 1)
    stale_lead = make_metal_prices("lme_lead", 2, first_day, last_day - timedelta(40))
    run_with_book(home, EURO_BOOK, make_metal_prices(first=first_day, last=last_day) | stale_lead)
    row = read_spend_rows(home)[next_year]
    assert (row["forecast"], row["state"]) == (None, "failed")
    assert "ecb_usd has no forecast" in home.run_cli("spend").out

    home.load(make_rates(last=last_day))
    row = read_spend_rows(home)[next_year]
    assert (row["state"], row["detail"]) == ("stale", "lme_lead is stale")
    assert read_spend_rows(home, "sheet")[next_year]["state"] in ("ok", "waiting")
    assert row["forecast"] > read_spend_rows(home, "cells")[next_year]["forecast"] > 0
    assert "lme_lead is stale" in home.run_cli("spend", "--as-of", last_day).out

    configure_spend(home, EURO_BOOK + make_exposure("solder", "lme_tin", 5))
    home.run()
    row = read_spend_rows(home)[next_year]
    assert (row["forecast"], row["hi_80"], row["at_risk_95"]) == (None, None, None)
    assert row["detail"] == "lme_lead is stale; lme_tin has no forecast"
    vintages = home.read_view("spend_vintages", exposure_id="total", period=next_year)
    assert [row["state"] for row in vintages] == ["failed", "stale", "failed"]


def test_spend_is_independent_of_order_of_runs_and_decisions(any_home, homes):
    home = run_with_book(any_home, EURO_BOOK, truncate_prices(PRICES, date(2024, 8, 13)))
    home.load(PRICES)
    home.run("--as-of", "2024-08-14")
    previous_spend = read_spend_views(home)["spend"]
    home.run()
    expected_vintages = home.read_stable_columns("spend_vintages")
    home.run()
    home.run_cli("backtest", "--from", "2024-08-01")
    assert home.read_stable_columns("spend_vintages") == expected_vintages

    for series_id in ("lme_zinc", "lme_lead"):
        home.run_cli("prices", "reject", series_id, LAST_DAY)
    assert read_spend_views(home)["spend"] == previous_spend
    vintages = home.read_view("spend_vintages", origin_date=LAST_DAY)
    assert {row["is_withdrawn"] for row in vintages} == {True}

    for series_id in ("lme_zinc", "lme_lead"):
        home.run_cli("prices", "undo", series_id)
    home.run("--as-of", "2024-08-05")
    assert read_spend_views(home) == read_spend_views(homes["EUR"])

    configure_spend(home, "")
    home.run()
    assert home.read_view("spend") == home.read_view("changes", subject_type="exposure") == []


def test_later_rates_and_prices_leave_earlier_spend_unchanged(home, reference_home):
    day = date(2024, 8, 7)
    run_with_book(reference_home, EURO_BOOK, truncate_prices(PRICES, day))
    reference_home.run("--as-of", day)
    run_with_book(home, EURO_BOOK, truncate_prices(PRICES, day) | make_rates())
    assert read_spend_views(home)["spend"] == read_spend_views(reference_home)["spend"]
    home.load(PRICES)
    home.run()
    for command in ("spend", "show --series lme_zinc", "average lme_zinc --month 2024-08"):
        lines = home.run_cli(*command.split(), "--as-of", day).out.splitlines()
        assert len(lines) > 6
        assert set(lines) <= set(reference_home.run_cli(*command.split()).out.splitlines())


def test_as_of_before_first_forecast_is_an_error(homes):
    result = homes["EUR"].run_cli("spend", "--as-of", "2023-01-05", code=1)
    assert "no forecast from 2023-01-05" in result.err


def test_pegged_rate_and_years_old_prices_give_valid_intervals(home):
    old_lead = make_metal_prices("lme_lead", 2, date(2018, 1, 2), date(2018, 12, 20))
    pegged_rate = {"ecb_usd": dict.fromkeys(PRICES["ecb_usd"], 1.25)}
    run_with_book(home, EURO_BOOK, make_metal_prices() | old_lead | pegged_rate)
    locked, cells = (read_spend_rows(home, name)["2025"] for name in ("locked", "cells"))
    assert locked["lo_95"] == locked["hi_95"] == approx(LOCKED_COST / 1.25)
    assert get_interval_width(cells) > 0.5 * cells["forecast"] > 0
    assert "lme_lead is stale" in read_spend_rows(home)["2025"]["detail"]
