"""The ECB's rates. Generic faults are in test_feeds.py."""

import csv
from datetime import UTC, date, datetime

import pytest

from metalcast.domain.calendars import build_calendar
from metalcast.sources.feeds import ecb
from metalcast.sources.feeds.errors import ResponseFormatError
from tests.support.feed_fetching import SERIES, collect_failures, collect_prices, fetch_all
from tests.support.price_sites import PriceSites, Response

USD = "ecb_usd"
HEADER = "KEY,FREQ,CURRENCY,CURRENCY_DENOM,EXR_TYPE,EXR_SUFFIX,TIME_PERIOD,OBS_VALUE"
ROWS = [(date(2031, 3, 3), 1.1042), (date(2031, 3, 4), 1.1057)]
TARGET = build_calendar(ecb.TARGET_CALENDAR)
DAYS = TARGET.list_sessions_between(date(2029, 1, 1), date(2031, 4, 30)).tolist()


@pytest.fixture
def sites():
    with PriceSites() as sites:
        sites.prices[USD] = {day: round(1 + n / 1e4, 4) for n, day in enumerate(DAYS)}
        yield sites


def fetch_on(sites, day, stored_dates=(), hour=5, series=USD):
    now = datetime(day.year, day.month, day.day, hour, tzinfo=UTC)
    return fetch_all(sites.url, "ecb", [series], now=now, stored_dates={USD: stored_dates})


def list_start_periods(sites):
    return [request.query["startPeriod"] for request in sites.requests]


def list_days_before(day):
    return [other for other in DAYS if other < day]


def render_csv(*lines, header=HEADER):
    return "".join(
        [f"{header}\n", *(f"EXR.D.USD.EUR.SP00.A,D,USD,EUR,SP00,A,{x}\n" for x in lines)]
    )


def parse_rates(text):
    return ecb.parse_rates(text, SERIES[USD])


def test_first_fetch_requests_all_published_history(sites):
    day = date(2031, 3, 5)
    assert list(collect_prices(fetch_on(sites, day))[USD]) == list_days_before(day)
    assert max(collect_prices(fetch_on(sites, day, hour=15))[USD]) == day
    assert list_start_periods(sites) == ["1999-01-04"] * 2


def test_later_fetch_requests_missing_days_with_overlap(sites):
    results = fetch_on(sites, date(2031, 3, 5), list_days_before(date(2031, 3, 4)))
    assert list_start_periods(sites) == ["2031-02-21"]
    assert max(collect_prices(results)[USD]) == date(2031, 3, 4)


@pytest.mark.parametrize("day", [11, 12, 13, 14, 15])
def test_easter_sends_no_request(sites, day):
    assert fetch_on(sites, date(2031, 4, day), list_days_before(date(2031, 4, 11))) == []
    assert sites.requests == []


def test_late_rate_is_not_failure(sites):
    stored_dates = list_days_before(date(2031, 3, 4))
    sites.prices[USD] = {day: sites.prices[USD][day] for day in stored_dates}
    assert not collect_failures(fetch_on(sites, date(2031, 3, 5), stored_dates))


@pytest.mark.parametrize(
    ("gap", "expected"), [(date(2030, 6, 12), ["2030-06-01"]), (date(2029, 6, 12), [])]
)
def test_gap_is_requested_for_one_year(sites, gap, expected):
    day = date(2031, 3, 5)
    fetch_on(sites, day, set(list_days_before(day)) - {gap})
    assert list_start_periods(sites) == expected


def test_history_that_ended_years_ago_is_resumed(sites):
    stored_dates, day = list_days_before(date(2029, 2, 1)), date(2031, 3, 5)
    assert {*stored_dates, *collect_prices(fetch_on(sites, day, stored_dates))[USD]} == set(
        list_days_before(day)
    )


def test_dates_before_first_rate_are_not_requested(sites):
    day = date(2031, 3, 5)
    assert fetch_on(sites, day, list_days_before(day)[-20:]) == []


@pytest.mark.parametrize("empty", [Response(), Response(status=404), Response(HEADER.encode())])
def test_empty_response_fails_because_of_overlap(sites, empty):
    sites.fail("ecb", empty)
    [failure] = fetch_on(sites, date(2031, 3, 5), list_days_before(date(2031, 3, 4)))
    assert "Check the series' `symbol`" in failure.message


@pytest.mark.parametrize(
    ("symbol", "is_valid"), [("usd", True), ("USX", False), ("USD+JPY", False), ("../?#", False)]
)
def test_symbol_must_be_one_currency_code(sites, symbol, is_valid):
    series = SERIES[USD].model_copy(update={"symbol": symbol})
    assert (not collect_failures(fetch_on(sites, date(2031, 3, 5), series=series))) == is_valid


def test_columns_are_found_by_header_and_missing_rates_dropped(caplog):
    text = render_csv("2031-03-04,1.1057", "2031-03-05,NaN", "2031-03-06,", "2031-03-03,1.1042")
    reversed_columns = "".join(
        ",".join(line.split(",")[::-1]) + "\r\n" for line in text.splitlines()
    )
    assert parse_rates(text) == parse_rates(reversed_columns) == ROWS
    assert not caplog.records


@pytest.mark.parametrize("extra_fields", ["", ',A,"Dollar, 2:15 pm",0'])
def test_truncated_response_gives_no_wrong_rate(extra_fields):
    header = HEADER + (",OBS_STATUS,TITLE,UNIT_MULT" if extra_fields else "")
    text = render_csv(*(f"{day},{rate}{extra_fields}" for day, rate in ROWS), header=header)
    outcomes = set()
    for length in range(len(text) + 1):
        try:
            outcomes.add(tuple(parse_rates(text[:length])))
        except ResponseFormatError:
            outcomes.add("rejected")
    assert outcomes == {"rejected", tuple(ROWS[:1]), tuple(ROWS)}


@pytest.mark.parametrize(
    "text",
    [
        render_csv("2031-03-03,1,1042"),
        render_csv("2031-03,1.1042"),
        render_csv("2031-03-03,-1.1"),
        render_csv("2031-03-03,inf"),
        render_csv("2031-03-03,1.1042").replace(",", ";"),
        render_csv("2031-03-03,1.1042").replace("EXR.D.", "EXR.M."),
        render_csv("2031-03-03," + "1" * 200_000),
        render_csv("2031-03-03,1.1", header=HEADER.replace("KEY", "ID")),
        '<?xml version="1.0"?>\n<message/>\n',
    ],
    ids=range(9),
)
def test_unexpected_format_is_rejected(text):
    with pytest.raises(ResponseFormatError):
        parse_rates(text)


def test_real_rates_match_target_calendar(real_data):
    with (real_data / "rates" / "ecb_usd.csv").open() as file:
        days = [date.fromisoformat(row["date"]) for row in csv.DictReader(file)]
    assert TARGET.list_sessions_between(days[0], days[-1]).tolist() == days
