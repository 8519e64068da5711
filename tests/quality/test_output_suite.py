"""Each expectation of the output suite fails on a defective vintage, and only for its series."""

import multiprocessing
from dataclasses import replace
from datetime import UTC, date, datetime
from math import inf, nan

import pytest

from metalcast.domain.editions import Edition
from metalcast.domain.horizons import HORIZONS, KEY_HORIZONS
from metalcast.domain.observations import ExpectationResult, describe_failures
from metalcast.domain.vintages import HEADLINE, LIVE, Vintage, VintageMetadata
from metalcast.quality.output_suite import audit_vintages
from metalcast.quality.suite_runner import start_suite_worker
from metalcast.warehouse.stores.validations import write_expectation_results
from tests.support.servers import wait_until

POSITIVE = "output: forecasts are finite and positive"
ORDERED = "output: intervals are ordered"
WEIGHTS = "output: weights sum to one"
COMPLETE = "output: every horizon is present"
ROW = {"lo_95": 90.0, "lo_80": 95.0, "forecast": 100.0, "hi_80": 105.0, "hi_95": 110.0}
ORIGIN_DATE = date(2024, 8, 15)
METADATA = VintageMetadata(LIVE, "", is_full=True)
VALID_HEADLINE = Vintage(
    HEADLINE,
    Edition.EVENING,
    ORIGIN_DATE,
    100.0,
    ORIGIN_DATE,
    datetime(2024, 8, 15, 18, tzinfo=UTC),
    None,
    forecasts=[ROW | {"horizon": horizon} for horizon in HORIZONS.tolist()],
    weights=[
        {"horizon": horizon, "model": model, "weight": 0.5}
        for horizon in KEY_HORIZONS.tolist()
        for model in ("arima", "no_change")
    ],
    monthly_forecasts=[ROW],
)


def make_headline(**first_row):
    first, *others = VALID_HEADLINE.forecasts
    return replace(VALID_HEADLINE, forecasts=[first | first_row, *others])


def make_model_vintage(forecast=100.0, horizons=KEY_HORIZONS):
    rows = [dict.fromkeys(ROW) | {"horizon": int(h), "forecast": forecast} for h in horizons]
    return replace(VALID_HEADLINE, model="arima", forecasts=rows, weights=[], monthly_forecasts=[])


CASES = {
    "valid headline": (VALID_HEADLINE, {}),
    "valid model": (make_model_vintage(), {}),
    "zero-width interval": (make_headline(**dict.fromkeys(ROW, 100.0)), {}),
    "zero forecast": (make_model_vintage(0.0), {POSITIVE: 4}),
    "infinite forecast": (make_model_vintage(inf), {POSITIVE: 4}),
    "NaN forecast": (make_headline(forecast=nan), {POSITIVE: 1, ORDERED: 1}),
    "crossed bounds": (make_headline(lo_95=96.0), {ORDERED: 1}),
    "forecast outside interval": (make_headline(forecast=106.0), {ORDERED: 1}),
    "missing bound": (make_headline(hi_80=None), {ORDERED: 1}),
    "infinite bound": (make_headline(hi_95=inf), {ORDERED: 1}),
    "crossed monthly bounds": (
        replace(VALID_HEADLINE, monthly_forecasts=[ROW | {"hi_95": 101.0}]),
        {ORDERED: 1},
    ),
    "missing weight": (replace(VALID_HEADLINE, weights=VALID_HEADLINE.weights[1:]), {WEIGHTS: 1}),
    "excess weight": (replace(VALID_HEADLINE, weights=VALID_HEADLINE.weights * 2), {WEIGHTS: 4}),
    "no weights": (replace(VALID_HEADLINE, weights=[]), {WEIGHTS: 4}),
    "repeated horizon": (make_headline(horizon=2), {COMPLETE: 1}),
    "missing key horizon": (make_model_vintage(horizons=[1, 5, 63]), {COMPLETE: 1}),
    "no forecasts": (make_model_vintage(horizons=[]), {COMPLETE: 1}),
}


@pytest.fixture(scope="module")
def results():
    return audit_vintages({name: [(vintage, METADATA)] for name, (vintage, _) in CASES.items()})


@pytest.mark.parametrize("case", CASES)
def test_defective_vintage_fails_only_its_expectation(results, case):
    failures = {r.expectation: r.rows_failed for r in results[case] if not r.success}
    assert failures == CASES[case][1]


def test_results_count_only_applicable_rows(results):
    assert {r.expectation: r.rows_checked for r in results["valid model"]} == {
        POSITIVE: 4,
        COMPLETE: 1,
    }
    assert describe_failures(results["crossed bounds"]) == f"1 of 64 rows fail `{ORDERED}`"


def test_series_without_vintages_has_no_results():
    assert audit_vintages({"lme_zinc": []}) == {}


def test_writing_one_suite_keeps_rows_of_other_suite(home, results):
    input_result = ExpectationResult("input: dates are unique", 3, 2)
    with home.opened.warehouse.begin_write() as connection:
        write_expectation_results(connection, "lme_zinc", results["no weights"])
        write_expectation_results(connection, "lme_zinc", [input_result])
        write_expectation_results(connection, "lme_zinc", results["valid model"])
    stored = {row["expectation"]: row["success"] for row in home.read_view("validations")}
    assert stored == {input_result.expectation: False, POSITIVE: True, COMPLETE: True}


@pytest.mark.parametrize("is_worker_killed", [False, True])
def test_suite_worker_gives_same_results_as_this_process(results, is_worker_killed):
    earlier_children = set(multiprocessing.active_children())
    with start_suite_worker():
        [worker] = set(multiprocessing.active_children()) - earlier_children
        if is_worker_killed:
            worker.kill()
        actual = audit_vintages({"NaN forecast": [(CASES["NaN forecast"][0], METADATA)]})
    assert actual == {"NaN forecast": results["NaN forecast"]}
    wait_until(lambda: not worker.is_alive(), "the worker to exit", 30)
