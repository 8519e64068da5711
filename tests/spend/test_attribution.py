"""The attribution of forecast changes in `bi_changes`."""

import shutil
from collections import defaultdict
from datetime import date

import pytest
from pytest import approx  # noqa: PT013

from metalcast.domain.attribution import CAUSES
from tests.spend.books import LOCKED_COST, PRICES, make_book, run_with_book
from tests.support.homes import LAST_DAY, HomeDriver, truncate_prices
from tests.support.spend_settings import configure_spend, make_rates, read_spend_rows

EURO_BOOK = make_book("EUR")
PREVIOUS_DAY = date(2024, 8, 14)


@pytest.fixture(scope="module")
def updated_home(tmp_path_factory):
    """Return a home that ran on two consecutive days. Tests must not modify it."""
    home = HomeDriver(tmp_path_factory.mktemp("updated"))
    run_with_book(home, EURO_BOOK, truncate_prices(PRICES, PREVIOUS_DAY))
    home.previous_total = read_total(home)
    home.load(PRICES)
    home.run()
    return home


def read_total(home):
    return read_spend_rows(home)["2025"]["forecast"]


def read_change(home, subject_id, comparison="previous_run"):
    (row,) = home.read_view("changes", subject_id=subject_id, period="2025", comparison=comparison)
    return row


def test_causes_sum_to_change_and_unedited_settings_contribute_zero(updated_home):
    rows = updated_home.read_view("changes")
    assert {row["comparison"] for row in rows} == {"previous_run", "week", "month"}
    for row in rows:
        assert sum(row[cause] for cause in CAUSES) == approx(row["change"], abs=1e-6)
        assert row["settings"] == 0


def test_fixing_effects_of_exposures_sum_to_that_of_total(updated_home):
    differences = defaultdict(float)
    for row in updated_home.read_view("changes", subject_type="exposure"):
        sign = -1 if row["exposure_id"] == "total" else 1
        differences[row["comparison"], row["period"]] += sign * row["fixing"]
    assert {comparison for comparison, _ in differences} == {"previous_run", "week", "month"}
    assert list(differences.values()) == approx([0] * len(differences), abs=1e-6)


def test_compared_forecasts_equal_issued_spend(updated_home):
    row = read_change(updated_home, "total")
    assert row["forecast_then"] == approx(updated_home.previous_total)
    assert row["forecast_now"] == approx(read_total(updated_home))


@pytest.mark.parametrize(
    ("comparison", "day"), [("previous_run", PREVIOUS_DAY), ("month", date(2024, 7, 15))]
)
def test_fixing_effect_on_price_equals_difference_of_fixings(updated_home, comparison, day):
    expected = PRICES["lme_zinc"][LAST_DAY] - PRICES["lme_zinc"][day]
    assert read_change(updated_home, "lme_zinc", comparison)["fixing"] == approx(expected)


def test_late_move_effect_exceeds_that_of_baseline_models(updated_home):
    row = read_change(updated_home, "lme_zinc")
    assert abs(row["late_move"]) > abs(row["models"])


def test_fully_hedged_exposure_changes_only_with_exchange_rate(updated_home):
    row, rates = read_change(updated_home, "locked"), PRICES["ecb_usd"]
    expected = LOCKED_COST / rates[LAST_DAY] - LOCKED_COST / rates[PREVIOUS_DAY]
    assert (row["change"], row["exchange_rate"]) == approx((expected, expected))


def test_edited_exposure_is_attributed_to_settings(updated_home, home):
    shutil.copytree(updated_home.directory, home.directory, dirs_exist_ok=True)
    home.configure("forecast", **updated_home.settings["forecast"])
    configure_spend(
        home, EURO_BOOK.replace("plain", "renamed").replace("quantity = 7", "quantity = 9")
    )
    home.run()
    expected = read_total(home) - read_total(updated_home)
    total = read_change(home, "total")
    assert expected > 0
    assert (total["settings"], total["change"]) == approx((expected, expected))
    assert read_change(home, "plain")["forecast_now"] == 0
    assert read_change(home, "renamed")["forecast_then"] == 0


def test_morning_edition_differs_from_early_edition_by_late_move(home):
    day, next_day = date(2024, 7, 31), date(2024, 8, 1)
    close = PRICES["lme_zinc_close"][day]
    quotes = {"lme_zinc_0500": {next_day: close}, "lme_zinc_0900": {next_day: close * 1.01}}
    configure_spend(home, EURO_BOOK)
    home.load(truncate_prices(PRICES, day) | quotes | make_rates())
    home.run("--as-of", day, "--edition", "early")
    early = read_spend_rows(home, "plain")
    home.run("--as-of", day, "--edition", "morning")
    morning = read_spend_rows(home, "plain")
    assert (morning["2025"]["edition"], morning["2025"]["as_of_date"]) == ("morning", next_day)
    assert morning["2025"]["forecast"] == approx(1.01 * early["2025"]["forecast"], rel=2e-3)
    assert morning["2024-07"]["actual"] == early["2024-07"]["actual"] > 0
    row = read_change(home, "plain")
    assert row["forecast_then"] == approx(early["2025"]["forecast"])
    assert (row["fixing"], row["exchange_rate"]) == (0, 0)
    assert row["late_move"] == approx(row["change"], rel=0.1)
