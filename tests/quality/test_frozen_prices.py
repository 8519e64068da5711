"""Fixings that a source repeats while the market moves."""

from datetime import date

import numpy as np
import pytest

from metalcast.domain.observations import Observation, ReasonCode
from metalcast.domain.prices import Prices
from metalcast.quality.validator import PriceValidator
from metalcast.settings import load_settings
from tests.support.homes import (
    list_sessions,
    make_gold_prices,
    make_metal_prices,
    scale_prices,
    truncate_prices,
)

ROW = ("lme_zinc", "lme_zinc_3m")
JULY = date(2024, 7, 1)
JULY_DAYS = list_sessions(date(2024, 7, 8), date(2024, 7, 31))


def freeze_prices(prices, series_ids, days):
    """Return `prices` with the price before `days` repeated on each of them."""
    result = dict(prices)
    for series_id in series_ids:
        rows = prices[series_id]
        result[series_id] = rows | dict.fromkeys(days, rows[max(d for d in rows if d < days[0])])
    return result


def apply_trend(prices, days, daily_factor=0.985):
    for day in days:
        prices = {name: scale_prices(rows, daily_factor, day) for name, rows in prices.items()}
    return prices


def validate_prices(prices, series_id):
    def get_observations(name):
        return [Observation(day, price, "feed") for day, price in prices.get(name, {}).items()]

    validator = PriceValidator(
        load_settings().build_catalog({}), get_observations, lambda _: Prices.create_empty()
    )
    return {result.observation.day: result for result in validator.validate_series(series_id)}


def get_held_days(results):
    return [day for day, result in results.items() if result.needs_review]


def make_chance_repeat(day):
    """Return prices with a tick of 1, whose closes agree that the row is unchanged on `day`."""
    prices = make_metal_prices(first=date(2024, 3, 1))
    rows = prices["lme_zinc"]
    previous_day = max(d for d in rows if d < day)
    prices = {n: scale_prices(p, rows[previous_day] / rows[day], day) for n, p in prices.items()}
    prices = {name: {d: float(round(p)) for d, p in rows.items()} for name, rows in prices.items()}
    prices = freeze_prices(prices, ROW, [day])
    fixing = prices["lme_zinc_3m"][day]
    prices["lme_zinc_close"] |= {previous_day: fixing + 3, day: fixing - 3}
    return prices


@pytest.mark.parametrize("session_count", [1, 2, 4, 12])
@pytest.mark.parametrize(
    "series_ids", [ROW, ROW[:1], ROW[1:], ("gold_london",), ("gold_shanghai",)], ids="+".join
)
def test_exactly_frozen_sessions_are_held(series_ids, session_count):
    days = JULY_DAYS[:session_count]
    prices = freeze_prices(
        apply_trend(make_metal_prices() | make_gold_prices(), days), series_ids, days
    )
    for series_id in series_ids:
        assert get_held_days(validate_prices(prices, series_id)) == days
        assert (
            get_held_days(validate_prices(truncate_prices(prices, days[0]), series_id)) == days[:1]
        )


def test_frozen_row_is_held_without_close():
    prices = freeze_prices(make_metal_prices(), ROW, JULY_DAYS[:2])
    del prices["lme_zinc_close"]
    assert get_held_days(validate_prices(prices, "lme_zinc")) == JULY_DAYS[:2]


def test_chance_repeat_is_accepted_from_next_price():
    day, next_day = JULY_DAYS[:2]
    prices = make_chance_repeat(day)
    assert get_held_days(validate_prices(truncate_prices(prices, day), "lme_zinc")) == [day]
    assert validate_prices(prices, "lme_zinc")[day].known_from == next_day


def test_repeat_is_accepted_on_its_date_if_3_month_price_changed_slightly():
    day = JULY_DAYS[0]
    prices = make_chance_repeat(day)
    prices["lme_zinc_3m"][day] += 1
    assert validate_prices(prices, "lme_zinc")[day].known_from == day


def test_repeat_does_not_confirm_outlier():
    prices = make_metal_prices()
    prices["lme_zinc"] = scale_prices(prices["lme_zinc"], 1.3, JULY_DAYS[0], JULY_DAYS[0])
    prices = freeze_prices(prices, ROW, JULY_DAYS[1:3])
    assert get_held_days(validate_prices(prices, "lme_zinc")) == JULY_DAYS[:3]


def test_holiday_copies_and_weekly_assessments_are_not_held():
    prices, holiday = make_metal_prices(), date(2024, 5, 27)
    copied = freeze_prices(prices, ROW, [holiday])
    copied = {name: dict(sorted(rows.items())) for name, rows in copied.items()}
    assert get_held_days(validate_prices(copied, "lme_zinc_3m")) == []
    days, values = zip(*prices["lme_zinc"].items(), strict=True)
    weekly = {day: values[index // 5 * 5] for index, day in enumerate(days)}
    results = validate_prices(prices | {"lme_zinc": weekly}, "lme_zinc")
    assert not any(result.reason_code == ReasonCode.FROZEN_FIXING for result in results.values())


@pytest.mark.parametrize("session_count", [1, 2, 5])
def test_prices_known_at_cutoff_do_not_depend_on_later_prices(session_count):
    prices = freeze_prices(make_chance_repeat(JULY_DAYS[0]), ROW, JULY_DAYS[:session_count])

    def get_known_days(results, cutoff):
        return [day for day, r in results.items() if r.known_from and r.known_from <= cutoff]

    complete = validate_prices(prices, "lme_zinc")
    for cutoff in JULY_DAYS[:7]:
        truncated = validate_prices(truncate_prices(prices, cutoff), "lme_zinc")
        assert get_known_days(truncated, cutoff) == get_known_days(complete, cutoff)


@pytest.mark.parametrize("session_count", [1, 8])
def test_feed_correction_releases_frozen_row(nights, home, session_count):
    days = JULY_DAYS[:session_count]
    expected = apply_trend(nights.prices, days)
    nights.prices = freeze_prices(expected, ROW, days)
    nights.run(date(2024, 8, 14))
    assert list(home.read_held_prices()) == list(home.read_held_prices("lme_zinc_3m")) == days
    assert home.read_view("monthly", month=JULY)[0]["actual"] is None

    nights.prices = expected
    nights.run()
    for series_id in ROW:
        assert (home.read_accepted_prices(series_id), home.read_held_prices(series_id)) == (
            expected[series_id],
            {},
        )
    average = np.mean([price for day, price in expected["lme_zinc"].items() if day.month == 7])
    assert home.read_view("monthly", month=JULY)[0]["actual"] == pytest.approx(average)


def test_correcting_one_frozen_session_keeps_others_held(home):
    days = JULY_DAYS[:4]
    expected = make_metal_prices(first=date(2024, 3, 1))
    home.load(freeze_prices(expected, ROW, days))
    home.run_cli("prices", "correct", "lme_zinc", days[0], expected["lme_zinc"][days[0]])
    assert list(home.read_held_prices()) == days[1:]
    home.run_cli("prices", "accept", "lme_zinc", days[2])
    assert list(home.read_held_prices()) == [days[1], days[3]]
