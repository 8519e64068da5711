"""Each expectation of the input suite fails on a defective price, and quarantines it."""

from datetime import date, timedelta
from math import inf, nan

import pytest

from metalcast.domain.catalog import CalendarRules, Catalog, Series
from metalcast.domain.observations import Observation, ReasonCode
from metalcast.pipeline.stages.audit import audit_prices
from metalcast.quality.validator import validate_observations
from tests.support.homes import LAST_DAY, HomeDriver, make_metal_prices, write_prices

VALID = Observation(date(2024, 1, 2), 100.0, "sina")
QUOTE = VALID._replace(source="sina_quotes")
INVALID, DUPLICATE, OUTSIDE = (
    ReasonCode.INVALID_PRICE,
    ReasonCode.DUPLICATE_DATE,
    ReasonCode.OUTSIDE_RANGE,
)
# By series id: its observations, and the reason code of each result.
CASES = {
    "valid": ([VALID], [None]),
    "zero": ([VALID._replace(price=0.0)], [INVALID]),
    "negative_with_bar": ([VALID._replace(price=-1.0, low=99.0, high=101.0)], [INVALID]),
    "infinite": ([VALID._replace(price=inf)], [INVALID]),
    "nan": ([VALID._replace(price=nan)], [INVALID]),
    "input_negative": ([VALID._replace(price=-1.0)], [None]),
    "input_zero": ([VALID._replace(price=0.0)], [None]),
    "input_infinite": ([VALID._replace(price=-inf)], [INVALID]),
    "duplicate": ([VALID, VALID._replace(price=101.0)], [DUPLICATE, DUPLICATE]),
    "revised_by_later_delivery": ([VALID, VALID._replace(price=100.5, batch=2)], [None]),
    "duplicate_after_rejection": (
        [
            VALID,
            VALID._replace(price=101.0),
            Observation(VALID.day, 101.0, "operator", "reject", 2, 2, True),
        ],
        [None, ReasonCode.REJECTED],
    ),
    "close_near_bar": ([VALID._replace(low=100.4, high=102.0)], [None]),
    "close_below_bar": ([VALID._replace(low=100.6, high=102.0)], [OUTSIDE]),
    "close_above_bar": ([VALID._replace(low=98.0, high=99.4)], [OUTSIDE]),
    "quote_near_previous_price": ([QUOTE._replace(low=101.5, high=101.5)], [None]),
    "quote_far_from_previous_price": ([QUOTE._replace(low=102.5, high=102.5)], [OUTSIDE]),
}


@pytest.fixture(scope="module")
def results():
    series = [
        Series(id=name, name="", role="input" if name.startswith("input") else "forecast")
        for name in CASES
    ]
    observations = {name: rows for name, (rows, _) in CASES.items()}
    return validate_observations(Catalog(series, {"weekdays": CalendarRules()}), observations)


@pytest.mark.parametrize("case", CASES)
def test_price_is_quarantined_by_failed_expectation(results, case):
    assert [result.reason_code for result in results[case]] == CASES[case][1]


@pytest.fixture(scope="module")
def home_with_invalid_price(tmp_path_factory):
    """A home with a negative price on 2024-06-03, and a later import of one valid price."""
    home = HomeDriver(tmp_path_factory.mktemp("home"))
    prices = make_metal_prices()["lme_zinc"] | {date(2024, 6, 3): -5}
    home.load({"lme_zinc": prices})
    new_price = [(LAST_DAY + timedelta(days=1), prices[LAST_DAY] + 1)]
    home.run_cli("import", write_prices(home.directory / "lme_zinc.csv", new_price))
    return home


def test_validations_count_new_prices_and_unresolved_failures(home_with_invalid_price):
    rows = home_with_invalid_price.read_view("validations")
    assert {row["expectation"]: (row["rows_checked"], row["rows_failed"]) for row in rows} == {
        "input: prices are finite and positive": (2, 1),
        "input: dates are unique": (2, 0),
    }


def test_audit_logs_failed_expectation(home_with_invalid_price, caplog):
    audit_prices(home_with_invalid_price.opened)
    assert (
        "lme_zinc: -5.0 on 2024-06-03 fails `input: prices are finite and positive`"
        in caplog.messages
    )
