"""Imports that differ slightly from the feed, on one date or on a run of dates."""

import re
import shlex
from datetime import date, timedelta

import pytest

from metalcast.domain.observations import Observation, SourcePriority
from metalcast.domain.prices import Prices
from metalcast.quality.validator import PriceValidator
from metalcast.settings import load_settings
from tests.support.homes import list_sessions, make_metal_prices, scale_prices

DAYS = list_sessions(date(2024, 7, 8), date(2024, 7, 22))
PRICES = make_metal_prices(first=date(2024, 3, 1))
# A contango below the 1% at which single dates conflict.
PRICES["lme_zinc_3m"] = scale_prices(PRICES["lme_zinc"], 1.004)
CASH = PRICES["lme_zinc"]
CASH_VALUES, FIRST_INDEX = list(CASH.values()), list(CASH).index(DAYS[0])
OTHER_METAL = make_metal_prices(seed=5, first=date(2024, 3, 1))["lme_zinc"]
WRONG_COLUMNS = {
    "3-month": PRICES["lme_zinc_3m"],
    "other metal": scale_prices(OTHER_METAL, 1.006 * CASH[DAYS[0]] / OTHER_METAL[DAYS[0]]),
    "shifted early": dict(zip(DAYS, CASH_VALUES[FIRST_INDEX + 1 :], strict=False)),
    "shifted late": dict(zip(DAYS, CASH_VALUES[FIRST_INDEX - 1 :], strict=False)),
    "frozen": dict.fromkeys(DAYS, CASH_VALUES[FIRST_INDEX - 1]),
    "scaled": scale_prices(CASH, 1.008),
}


def select_days(rows, days=DAYS):
    return {day: rows[day] for day in days}


def validate_cash(fetched, imported, import_batch):
    """Return the accepted and the held cash prices. The feed's prices are batch 2."""

    def get_observations(name):
        observations = [
            Observation(day, price, "westmetall", batch=2)
            for day, price in fetched.get(name, {}).items()
        ] + [
            Observation(day, price, "file", rank=SourcePriority.FILE, batch=import_batch)
            for day, price in imported.get(name, {}).items()
        ]
        return sorted(observations, key=lambda o: (o.day, o.batch))

    validator = PriceValidator(
        load_settings().build_catalog({}), get_observations, lambda _: Prices.create_empty()
    )
    results = validator.validate_series("lme_zinc")
    return (
        dict(result.observation[:2] for result in results if result.known_from),
        dict(result.observation[:2] for result in results if result.needs_review),
    )


@pytest.fixture(params=[1, 3], ids=["import first", "feed first"])
def import_batch(request):
    return request.param


@pytest.mark.parametrize("date_count", [3, 11])
@pytest.mark.parametrize("column", WRONG_COLUMNS)
def test_wrong_import_loses_to_feed_and_is_held(column, date_count, import_batch):
    wrong = select_days(WRONG_COLUMNS[column], DAYS[:date_count])
    assert validate_cash(PRICES, {"lme_zinc": wrong}, import_batch) == (CASH, wrong)


@pytest.mark.parametrize("date_count", [1, 3, 11])
@pytest.mark.parametrize("column", WRONG_COLUMNS)
def test_correct_import_wins_over_wrong_feed(column, date_count, import_batch):
    days = DAYS[:date_count]
    fetched = PRICES | {"lme_zinc": CASH | select_days(WRONG_COLUMNS[column], days)}
    accepted, held = validate_cash(fetched, {"lme_zinc": select_days(CASH, days)}, import_batch)
    assert accepted == CASH
    # A feed that arrives later and differs by over 1% is reported.
    assert import_batch == 1 or held == {}


def test_import_with_swapped_columns_loses_to_feed(import_batch):
    swapped = {"lme_zinc": select_days(PRICES["lme_zinc_3m"]), "lme_zinc_3m": select_days(CASH)}
    assert validate_cash(PRICES, swapped, import_batch) == (CASH, swapped["lme_zinc"])


def test_long_conflict_without_related_series_keeps_feed(import_batch):
    wrong = select_days(WRONG_COLUMNS["scaled"])
    assert validate_cash({"lme_zinc": CASH}, {"lme_zinc": wrong}, import_batch) == (CASH, wrong)


def test_rounded_import_is_not_held(import_batch):
    rounded = {day: round(price / 2) * 2.0 for day, price in CASH.items()}
    assert validate_cash(PRICES, {"lme_zinc": rounded}, import_batch) == (rounded, {})


def test_imported_copy_of_3_month_price_is_held_without_feed_prices():
    cash, wrong = (
        {d: p for d, p in CASH.items() if d not in DAYS},
        select_days(PRICES["lme_zinc_3m"]),
    )
    assert validate_cash(PRICES | {"lme_zinc": cash}, {"lme_zinc": wrong}, 3) == (cash, wrong)


@pytest.fixture
def wrong_import(nights, home):
    """The 3-month price, imported as cash during an outage after which the feed returns."""
    nights.prices = dict(PRICES)
    nights.run(DAYS[0] - timedelta(days=3))
    wrong = select_days(PRICES["lme_zinc_3m"])
    home.load({"lme_zinc": wrong})
    nights.run()
    assert (home.read_accepted_prices(), home.read_held_prices()) == (CASH, wrong)
    return wrong


def test_undo_command_in_hold_reason_withdraws_import(home, wrong_import):
    reason = home.read_view("quarantine", series_id="lme_zinc")[0]["reason"]
    assert "those of lme_zinc_3m" in reason
    [command] = re.findall(r"`metalcast ([^`]+)`", reason)
    home.run_cli(*shlex.split(command))
    assert (home.read_accepted_prices(), home.read_held_prices()) == (CASH, {})


def test_deciding_one_date_keeps_rest_of_run_and_revise_overrides_it(home, wrong_import):
    home.run_cli("prices", "reject", "lme_zinc", DAYS[0])
    assert (home.read_accepted_prices(), list(home.read_held_prices())) == (CASH, DAYS[1:])
    revised = select_days(wrong_import, DAYS[1:])
    home.load({"lme_zinc": revised}, "--revise")
    assert (home.read_accepted_prices(), home.read_held_prices()) == (CASH | revised, {})
