"""Outlier and screening rules on a simulated series with one reference series."""

from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from metalcast.domain.calendars import Calendar
from metalcast.domain.catalog import CalendarRules, Catalog, Series
from metalcast.domain.observations import Observation, ReasonCode
from metalcast.domain.prices import Prices
from metalcast.quality.validator import PriceValidator

DAYS = Calendar(set()).list_sessions_after(np.datetime64("2024-01-01"), 100).tolist()
CATALOG = Catalog(
    [Series(id="cash", name="", against="forward"), Series(id="forward", name="", role="signal")],
    {"weekdays": CalendarRules()},
)


def make_observations(*shocks):
    """Return a random walk. Each shock is an index or slice, and a factor for its prices."""
    prices = 100 * np.exp(np.cumsum(np.random.default_rng(0).normal(0, 0.005, len(DAYS))))
    for indices, factor in shocks:
        prices[indices] *= factor
    return [Observation(day, price, "feed") for day, price in zip(DAYS, prices, strict=True)]


def validate_cash(cash, forward=()):
    observations = {"cash": cash, "forward": forward}
    validator = PriceValidator(CATALOG, observations.get, lambda _: Prices.create_empty())
    return validator.validate_series("cash")


def get_reason_codes(results):
    return {index: r.reason_code for index, r in enumerate(results) if not r.known_from}


@pytest.mark.parametrize("factor", [0.1, 0.32, 0.8, 1.2, 10])
@pytest.mark.parametrize("index", [0, 1, 4, 5, 50, 99])
def test_single_outlier_is_held_at_any_index(index, factor):
    results = validate_cash(make_observations((index, factor)), make_observations())
    expected = ReasonCode.INITIAL_OUTLIER if index < 5 else ReasonCode.REFERENCE_DIVERGENCE
    assert get_reason_codes(results) == {index: expected}


def test_jump_shared_by_reference_is_accepted_on_its_date():
    results = validate_cash(make_observations((99, 1.44)), make_observations((99, 1.47)))
    assert results[99].known_from == DAYS[99]


def test_jump_without_reference_is_held():
    results = validate_cash(make_observations((99, 1.44)))
    assert get_reason_codes(results) == {99: ReasonCode.UNCONFIRMED_JUMP}


def test_jump_confirmed_by_next_price_is_known_from_next_date():
    results = validate_cash(make_observations((np.s_[50:], 1.3)))
    assert [result.known_from for result in results[49:52]] == [DAYS[49], DAYS[51], DAYS[51]]


def test_other_unit_stays_held_despite_agreeing_reference():
    observations = make_observations((np.s_[40:90], 2.2046))
    assert list(get_reason_codes(validate_cash(observations, observations))) == list(range(40, 90))


def test_stuck_source_is_held_from_sixth_identical_price():
    observations = make_observations()
    repeats = [o._replace(price=observations[79].price) for o in observations[80:90]]
    results = validate_cash(observations[:80] + repeats)
    assert get_reason_codes(results) == dict.fromkeys(range(84, 90), ReasonCode.STUCK_SOURCE)


def test_series_that_usually_repeats_is_accepted():
    observations = make_observations()
    assessments = [
        o._replace(price=observations[i // 20].price) for i, o in enumerate(observations)
    ]
    assert get_reason_codes(validate_cash(assessments)) == {}


@pytest.mark.parametrize(("change", "expected"), [(0, {9: ReasonCode.CLOSED_DAY_COPY}), (0.1, {})])
def test_price_on_closed_day_is_set_aside_only_if_unchanged(change, expected):
    observations = make_observations()[:9]
    saturday = Observation(date(2024, 1, 13), observations[-1].price + change, "feed")
    results = validate_cash([*observations, saturday])
    assert get_reason_codes(results) == expected
    assert not results[-1].needs_review


SHOCKS = st.lists(st.tuples(st.integers(0, 99), st.integers(1, 40), st.floats(0.3, 3)), max_size=6)


@given(SHOCKS, SHOCKS, st.integers(5, 99))
def test_results_known_at_cutoff_do_not_depend_on_later_prices(cash_shocks, forward_shocks, cutoff):
    cash, forward = (
        make_observations(
            *((np.s_[start : start + size], factor) for start, size, factor in shocks)
        )
        for shocks in (cash_shocks, cash_shocks[:2] + forward_shocks)
    )

    def select_known(results):
        return [r for r in results if r.known_from and r.known_from < DAYS[cutoff]]

    complete = validate_cash(cash, forward)
    assert select_known(complete) == select_known(validate_cash(cash[:cutoff], forward[:cutoff]))
    known_dates = [result.known_from for result in complete if result.known_from]
    assert known_dates == sorted(known_dates)
