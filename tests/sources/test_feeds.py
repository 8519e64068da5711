"""`fetch_feed` against the loopback sites: backfill, faults, retries and URLs."""

import gzip
import logging
import socket
import threading
from base64 import b64encode
from datetime import UTC, date, datetime

import pytest

from metalcast.sources.feeds import client
from metalcast.sources.feeds.request import FetchedPrices, FetchFailure
from tests.support.feed_fetching import (
    NOW,
    SERIES,
    collect_failures,
    collect_prices,
    fetch_all,
    list_source_ids,
    serve_filled_sites,
    start_fetch,
)
from tests.support.price_sites import CHALLENGE, SOURCES, Response

NICKEL = ["lme_nickel", "lme_nickel_3m"]


@pytest.fixture
def sites():
    with serve_filled_sites() as sites:
        yield sites


@pytest.fixture
def backoffs(monkeypatch):
    waits = []
    monkeypatch.setattr("time.sleep", waits.append)
    return waits


def list_requested_years(sites):
    return [request.year for request in sites.requests]


@pytest.mark.parametrize("source", SOURCES)
def test_healthy_site_delivers_every_price(sites, source):
    results = fetch_all(sites.url, source)
    assert not collect_failures(results)
    assert collect_prices(results) == {key: sites.prices[key] for key in list_source_ids(source)}
    assert all(result.rows == sorted(result.rows) for result in results)


def test_cash_and_three_month_share_requests_newest_year_first(sites):
    results = fetch_all(sites.url, "westmetall", [*NICKEL, "gold_london"])
    assert list_requested_years(sites) == [2031, 2031, 2030, 2030, 2029, 2029]
    periods = [result.complete_year for result in results if result.series_id == "lme_nickel"]
    assert periods == [None, "2030", "2029"]


def test_interrupted_backfill_skips_complete_years(sites):
    complete_years = {}
    run = start_fetch(sites.url, "westmetall", NICKEL)
    for result in (next(run) for _ in range(4)):
        if result.complete_year:
            complete_years.setdefault(result.series_id, set()).add(result.complete_year)
    run.close()
    fetch_all(sites.url, "westmetall", NICKEL, complete_years=complete_years)
    assert list_requested_years(sites) == [2031, 2030, 2031, 2029]


def test_shared_page_is_parsed_only_for_incomplete_series(sites):
    results = fetch_all(
        sites.url, "westmetall", NICKEL, complete_years={"lme_nickel": {"2029", "2030"}}
    )
    assert [result.series_id for result in results] == [*NICKEL, *["lme_nickel_3m"] * 2]


@pytest.mark.parametrize(("day", "period"), [((1, 31), None), ((2, 1), "2030")])
def test_previous_year_is_complete_only_after_january(sites, day, period):
    now = datetime(2031, *day, 5, tzinfo=UTC)
    results = fetch_all(sites.url, "westmetall", ["lme_tin"], now=now)
    assert [result.complete_year for result in results] == [None, period, "2029"]


@pytest.mark.parametrize("fault", ["empty_year", "wrong_year"])
@pytest.mark.parametrize(
    ("day", "result_type"), [(2, FetchedPrices), (7, FetchedPrices), (8, FetchFailure)]
)
def test_empty_new_year_is_allowed_for_one_week(sites, fault, day, result_type):
    sites.fail("westmetall", fault)
    now = datetime(2031, 1, day, 5, tzinfo=UTC)
    results = fetch_all(sites.url, "westmetall", ["lme_tin"], now=now)
    assert [type(result) for result in results] == [result_type, FetchFailure, FetchFailure]
    assert not any(collect_prices(results).values())


@pytest.mark.parametrize("fault", ["challenge", "truncated", "wrong_metal"])
def test_other_faults_fail_in_first_week_of_year(sites, fault):
    sites.fail("westmetall", fault, year=2031)
    now = datetime(2031, 1, 2, 5, tzinfo=UTC)
    assert isinstance(fetch_all(sites.url, "westmetall", ["lme_tin"], now=now)[0], FetchFailure)


@pytest.mark.parametrize(
    ("series_id", "hour", "minute"),
    [("lme_tin", 13, 0), ("lme_tin_close", 19, 0), ("gold_spot_close", 22, 0),
     ("gold_shanghai", 7, 30)],
)  # fmt: skip
def test_bar_before_fixing_time_is_omitted(sites, series_id, hour, minute):
    def fetch_newest_date(now):
        return max(
            collect_prices(fetch_all(sites.url, SERIES[series_id].source, [series_id], now=now))[
                series_id
            ]
        )

    end = datetime(2031, 3, 3, hour, minute, tzinfo=UTC)
    assert fetch_newest_date(end.replace(hour=hour - 1, minute=59)) == date(2031, 2, 3)
    assert fetch_newest_date(end) == date(2031, 3, 3)


COMMON_CAUSES = {
    "timeout": "timed out",
    "429": "HTTP 429",
    "500": "HTTP 500",
    "403": "blocked with HTTP 403",
    "456": "blocked with HTTP 456",
    "challenge": "blocked",
    "truncated": "truncated",
    "changed_columns": "have changed",
    "zero_rows": "no prices",
}


@pytest.mark.parametrize(
    ("source", "fault", "cause"),
    [
        *((source, *pair) for source in SOURCES for pair in COMMON_CAUSES.items()),
        ("westmetall", "wrong_metal", "another metal"),
        ("westmetall", "wrong_year", "wrong year"),
        ("westmetall", "empty_year", "empty"),
        ("ecb", "wrong_currency", "another currency"),
    ],
)
def test_fault_delivers_nothing_and_names_source_series_cause_and_remedy(
    sites, source, fault, cause
):
    sites.fail(source, fault)
    results = fetch_all(sites.url, source, attempts=1, timeout=0.05 if fault == "timeout" else 30)
    assert not any(collect_prices(results).values())
    assert not any(getattr(result, "complete_year", None) for result in results)
    assert {failure.series_id for failure in collect_failures(results)} == set(
        list_source_ids(source)
    )
    for failure in collect_failures(results):
        assert failure.message.startswith(f"{source}: {failure.series_id}")
        assert cause in failure.message
        assert "`metalcast import FILE --series ID`" in failure.message
        assert (failure.response_body is None) == (fault in ("timeout", "429", "500"))
    sites.clear_faults(source)
    assert not collect_failures(fetch_all(sites.url, source))


@pytest.mark.parametrize(
    ("fault", "requests"),
    [
        ("403", 1),
        ("456", 1),
        ("challenge", 1),
        (Response(CHALLENGE, 503), 1),
        ("429", 3),
        ("500", 30),
    ],
)
def test_site_failure_stops_further_requests(sites, fault, requests):
    sites.fail("westmetall", fault)
    results = fetch_all(sites.url, "westmetall")
    assert len(sites.requests) == requests
    assert {failure.series_id for failure in results} == set(list_source_ids("westmetall"))


def test_second_timeout_fails_source(sites):
    sites.fail("sina", "timeout")
    results = fetch_all(sites.url, "sina", timeout=0.05, attempts=1)
    assert [failure.series_id for failure in results] == list_source_ids("sina")
    assert {request.symbol for request in sites.requests} <= {"NID", "SND"}


def test_block_fails_only_series_with_pending_requests(sites):
    sites.fail("westmetall", "403", year=2030)
    complete_years = {"lme_tin": {"2029", "2030"}}
    results = fetch_all(
        sites.url, "westmetall", ["lme_tin", "lme_zinc"], complete_years=complete_years
    )
    assert set(collect_prices(results)) == {"lme_tin", "lme_zinc"}
    assert [failure.series_id for failure in collect_failures(results)] == ["lme_zinc"]


@pytest.mark.parametrize("fault", ["500", "truncated", Response(status=404), Response(status=302)])
def test_failed_symbol_does_not_affect_others(sites, fault):
    sites.fail("sina", fault, symbol="NID")
    results = fetch_all(sites.url, "sina")
    assert [failure.series_id for failure in collect_failures(results)] == ["lme_nickel_close"]
    assert len(collect_prices(results)) == len(list_source_ids("sina")) - 1


@pytest.mark.parametrize("fault", ["500", "empty_year"])
def test_failed_year_does_not_affect_others(sites, fault):
    sites.fail("westmetall", fault, year=2030)
    results = fetch_all(sites.url, "westmetall")
    assert all("2030" in failure.message for failure in collect_failures(results))
    for series_id in list_source_ids("westmetall"):
        assert {day.year for day in collect_prices(results)[series_id]} == {2029, 2031}


@pytest.mark.parametrize("fault", ["500", "429", Response(b"{", headers={"Content-Length": "99"})])
def test_transient_fault_is_retried_without_logging(sites, fault, caplog, capsys):
    sites.fail("sge", fault, times=2)
    assert collect_prices(fetch_all(sites.url, "sge")) == {
        "gold_shanghai": sites.prices["gold_shanghai"]
    }
    assert len(sites.requests) == 3
    assert not caplog.records
    assert capsys.readouterr() == ("", "")


def test_backoff_doubles(sites, backoffs, monkeypatch):
    monkeypatch.setattr(client, "sleep", lambda seconds: None)
    sites.fail("sge", "500")
    fetch_all(sites.url, "sge", interval=1, attempts=4)
    assert [int(wait) for wait in backoffs] == [1, 2, 4]


@pytest.mark.parametrize("status", [429, 503])
def test_retry_after_sets_delay(sites, backoffs, status):
    sites.fail("sge", Response(status=status, headers={"Retry-After": "17"}), times=1)
    assert not collect_failures(fetch_all(sites.url, "sge"))
    assert backoffs == [17]


def test_long_retry_after_fails_source_without_waiting(sites, backoffs):
    sites.fail("sina", Response(status=429, headers={"Retry-After": "3600"}))
    assert all("3600 s" in failure.message for failure in fetch_all(sites.url, "sina"))
    assert (len(sites.requests), backoffs) == (1, [])


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("12", 12),
        ("Wed, 05 Mar 2031 05:30:20 GMT", 20),
        ("Wed Mar  5 05:30:20 2031", 20),
        ("Wed, 05 Mar 2031 05:00:00 GMT", 0),
        ("soon", None),
        ("-1", None),
        ("", None),
    ],
)
def test_retry_after_accepts_seconds_or_date(header, seconds):
    assert client.parse_retry_after(header, NOW) == seconds


def test_rate_limit_sleeps_for_rest_of_interval(sites, monkeypatch):
    seconds, delays = [0.0], []

    def record_sleep(length):
        delays.append(length)
        seconds[0] += length

    monkeypatch.setattr(client, "monotonic", lambda: seconds[0])
    monkeypatch.setattr(client, "sleep", record_sleep)
    run = start_fetch(sites.url, "sina", interval=2)
    for storage_seconds in (0.5, 3, 0, 0):
        next(run)
        seconds[0] += storage_seconds
    run.close()
    assert delays == [1.5, 2]


@pytest.mark.parametrize(
    "response",
    [
        Response(b" " * 200_000),
        Response(gzip.compress(b" " * 200_000), headers={"Content-Encoding": "gzip"}),
    ],
    ids=["plain", "gzip"],
)
def test_oversized_response_fails_without_retry(sites, response):
    sites.fail("sge", response)
    [failure] = fetch_all(sites.url, "sge", max_reply_mb=0.1)
    assert "larger than 0.1 MB" in failure.message
    assert len(sites.requests) == 1


def test_slowly_streamed_response_times_out(sites):
    sites.fail("sge", Response([b" "] * 500))
    [failure] = fetch_all(sites.url, "sge", timeout=0.2, attempts=1)
    assert "timed out" in failure.message


@pytest.fixture
def closed_url():
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unlistened.getsockname()[1]}"


@pytest.mark.parametrize("source", SOURCES)
def test_unreachable_site_fails_each_series_once_and_offers_import_and_demo(
    closed_url, source, backoffs
):
    results = fetch_all(closed_url, source)
    assert [failure.series_id for failure in results] == list_source_ids(source)
    for phrase in ("unreachable (Connection refused)", "metalcast import", "metalcast demo"):
        assert all(phrase in failure.message for failure in results)
    assert len(backoffs) == 1


def test_blocked_dns_lookup_counts_as_unreachable(closed_url, monkeypatch):
    released = threading.Event()

    def block_lookup(*arguments, **options):
        released.wait()
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", block_lookup)
    monkeypatch.setattr(client, "CONNECT_TIMEOUT_SECONDS", 0.05)
    [failure] = fetch_all(closed_url.replace("127.0.0.1", "localhost"), "sge")
    released.set()
    assert "unreachable (no connection within" in failure.message


def test_credentials_are_sent_but_not_logged(sites, closed_url, caplog):
    caplog.set_level(logging.DEBUG)
    sites.fail("sge", "500")
    for url in (sites.url, closed_url, "http://127.0.0.1:port", "ftp://127.0.0.1"):
        [failure] = fetch_all(url.replace("//", "//ann:hunter2@"), "sge")
        assert "hunter2" not in failure.message + caplog.text
    expected = "Basic " + b64encode(b"ann:hunter2").decode()
    assert sites.requests[0].headers["Authorization"] == expected


@pytest.mark.parametrize("password", ["40404/hunter2", "40404?hunter2", "40404#hunter2"])
def test_unencoded_password_is_rejected_and_not_logged(sites, caplog, password):
    caplog.set_level(logging.DEBUG)
    [failure] = fetch_all(sites.url.replace("//", f"//127.0.0.1:{password}@"), "sge")
    assert "%-encoded" in failure.message
    assert not any(part in failure.message + caplog.text for part in ("40404", "hunter2"))


@pytest.mark.parametrize(
    "url", ["127.0.0.1", "http://", "http://127.0.0.1:port", "http://127.0.0.1:99999"]
)
def test_malformed_url_error_names_variable(url):
    [failure] = fetch_all(url, "sge")
    assert "Correct or unset METALCAST_SGE_URL" in failure.message
