"""Sina's quotes: one price a day, at a time of day. Generic faults are in test_feeds.py."""

import json
from datetime import UTC, date, datetime, time, timedelta

import httpx
import pytest
import time_machine
from hypothesis import given
from hypothesis import strategies as st

from metalcast.domain.calendars import Calendar
from metalcast.domain.sources import FEED_URLS, get_feed_urls
from metalcast.settings import FetchSettings
from metalcast.sources.feeds import sina_quotes
from metalcast.sources.feeds.errors import ResponseFormatError
from metalcast.sources.feeds.request import FetchedPrices, FetchScope
from tests.support.feed_fetching import SERIES, collect_failures, collect_prices, fetch_all
from tests.support.price_sites import PriceSites, Response
from tests.support.quote_site import BEIJING, HOUR, LONDON, MINUTE

EARLY, MORNING = ZINC = ["lme_zinc_0500", "lme_zinc_0900"]
MONDAY, TUESDAY, WEDNESDAY = (date(2031, 3, day) for day in (3, 4, 5))
WEEKDAYS = Calendar(set()).list_sessions_between(date(2030, 10, 1), date(2031, 11, 30)).tolist()


def to_utc(day, london_time):
    return datetime.combine(day, time.fromisoformat(london_time), LONDON).astimezone(UTC)


class QuoteFetcher:
    """Fetches zinc's quotes repeatedly, and stores them between fetches like a home."""

    def __init__(self, sites):
        self.sites, self.calendar = sites, Calendar(set())
        self.stored = {key: {} for key in ZINC}
        for base, key in zip((2500, 2900), ZINC, strict=True):
            sites.prices[key] = {day: base + n / 2 for n, day in enumerate(WEEKDAYS)}

    def fetch_at(self, day, london_time, expect_failure=False):
        """Return the new dates by series, and assert that each is correct and delivered once."""
        now = to_utc(day, london_time)
        self.sites.now = lambda: now
        self.sites.requests.clear()
        options = {"stored_dates": self.stored, "calendars": dict.fromkeys(ZINC, self.calendar)}
        results = fetch_all(self.sites.url, "sina_quotes", ZINC, now=now, attempts=1, **options)
        assert bool(collect_failures(results)) == expect_failure
        new_dates = {}
        for result in results:
            for quote_day, price in result.rows if isinstance(result, FetchedPrices) else ():
                assert quote_day not in self.stored[result.series_id]
                assert price == self.sites.prices[result.series_id][quote_day]
                self.stored[result.series_id][quote_day] = price
                new_dates.setdefault(result.series_id, []).append(quote_day)
        return new_dates

    @property
    def requested_endpoints(self):
        return ["bars" if "type" in request.query else "minutes" for request in self.sites.requests]

    def close_market(self, day):
        for key in ZINC:
            del self.sites.prices[key][day]


@pytest.fixture
def sites():
    with PriceSites() as sites:
        yield sites


@pytest.fixture
def fetcher(sites):
    """A fetcher that is up to date after Monday's morning run."""
    fetcher = QuoteFetcher(sites)
    fetcher.fetch_at(MONDAY, "09:30")
    return fetcher


def test_first_fetch_backfills_eleven_weeks_with_two_requests(fetcher):
    assert fetcher.requested_endpoints == ["minutes", "bars"]
    assert [(len(days), max(days)) for days in fetcher.stored.values()] == [(55, MONDAY)] * 2


def test_new_quote_takes_one_request_and_rerun_takes_none(fetcher):
    assert (fetcher.fetch_at(TUESDAY, "04:59"), fetcher.requested_endpoints) == ({}, [])
    assert (fetcher.fetch_at(TUESDAY, "05:30"), fetcher.requested_endpoints) == (
        {EARLY: [TUESDAY]},
        ["minutes"],
    )
    assert (fetcher.fetch_at(TUESDAY, "09:30"), fetcher.requested_endpoints) == (
        {MORNING: [TUESDAY]},
        ["minutes"],
    )
    assert (fetcher.fetch_at(TUESDAY, "09:45"), fetcher.requested_endpoints) == ({}, [])


def test_morning_fetch_fills_missed_early_quote(fetcher):
    assert fetcher.fetch_at(TUESDAY, "09:30") == {EARLY: [TUESDAY], MORNING: [TUESDAY]}
    assert fetcher.requested_endpoints == ["minutes"]


def test_bars_fill_month_long_gap(fetcher):
    day = date(2031, 4, 3)
    assert sorted(fetcher.fetch_at(day, "09:30")[EARLY]) == [
        d for d in WEEKDAYS if MONDAY < d <= day
    ]


def test_failed_backfill_keeps_todays_quote_and_is_retried(sites):
    fetcher = QuoteFetcher(sites)
    render_original = sites._render_sina_quotes
    sites._render_sina_quotes = lambda request, fault: (
        "?" if "type" in request.query else render_original(request, fault)
    )
    assert fetcher.fetch_at(MONDAY, "05:30", expect_failure=True) == {EARLY: [MONDAY]}
    del sites._render_sina_quotes
    fetcher.fetch_at(MONDAY, "09:30")
    assert [len(days) for days in fetcher.stored.values()] == [55, 55]


@pytest.mark.parametrize(
    ("response", "is_failure"),
    [
        ("500", True),
        (Response(b"var t=(null);"), False),
        (Response(b'var t=({"minLine_1d":[]});'), False),
    ],
)
def test_bars_replace_missing_minute_line(fetcher, sites, response, is_failure):
    sites.fail("sina_quotes", response, times=1)
    assert fetcher.fetch_at(TUESDAY, "05:30", expect_failure=is_failure) == {EARLY: [TUESDAY]}


def test_incomplete_minute_is_skipped_for_complete_bar(fetcher):
    assert fetcher.fetch_at(TUESDAY, "05:00:20") == {EARLY: [TUESDAY]}
    assert fetcher.requested_endpoints == ["minutes", "bars"]


def test_future_timestamp_does_not_complete_last_minute():
    text = render_minute_line([(f"{MONDAY} 12:40:00", 5), (f"{TUESDAY} 12:39:00", 6)])
    assert parse_quotes(text, now=to_utc(MONDAY, "05:30")) == []


@pytest.mark.parametrize(
    ("minutes", "is_in_time"), [(15, True), (30, False), (45, False), (200, False)]
)
def test_delayed_feed_delivers_correct_quote_at_later_fetch(fetcher, sites, minutes, is_in_time):
    sites.quote_delay = minutes * MINUTE
    assert fetcher.fetch_at(TUESDAY, "05:30") == ({EARLY: [TUESDAY]} if is_in_time else {})
    fetcher.fetch_at(TUESDAY, "09:30")
    assert TUESDAY in fetcher.stored[EARLY]
    fetcher.fetch_at(WEDNESDAY, "05:30")
    assert TUESDAY in fetcher.stored[MORNING]


def test_previous_session_is_not_used_on_holiday(fetcher):
    fetcher.close_market(TUESDAY)
    fetcher.calendar = Calendar({TUESDAY})
    assert (fetcher.fetch_at(TUESDAY, "09:30"), fetcher.requested_endpoints) == ({}, ["minutes"])
    assert (fetcher.fetch_at(WEDNESDAY, "05:30"), fetcher.requested_endpoints) == (
        {EARLY: [WEDNESDAY]},
        ["minutes"],
    )


def test_trading_on_holiday_gives_quote(fetcher):
    fetcher.calendar = Calendar({TUESDAY})
    assert fetcher.fetch_at(TUESDAY, "05:30") == {EARLY: [TUESDAY]}


def test_unexpected_closure_succeeds_and_is_requested_for_two_weeks(fetcher):
    fetcher.close_market(TUESDAY)
    assert fetcher.fetch_at(TUESDAY, "09:30") == {}
    fetcher.fetch_at(date(2031, 3, 18), "09:30")
    fetcher.fetch_at(date(2031, 3, 19), "09:30")
    assert fetcher.requested_endpoints == ["minutes"]


def test_weekend_sends_no_request(fetcher):
    fetcher.fetch_at(date(2031, 3, 7), "09:30")
    assert (fetcher.fetch_at(date(2031, 3, 8), "09:30"), fetcher.requested_endpoints) == ({}, [])


def test_stored_quote_is_not_revised_by_bars(fetcher, sites):
    sites.prices[EARLY] = {day: price + 3 for day, price in sites.prices[EARLY].items()}
    assert sorted(fetcher.fetch_at(WEDNESDAY, "05:30")[EARLY]) == [TUESDAY, WEDNESDAY]
    assert fetcher.requested_endpoints == ["minutes", "bars"]


def test_ban_stops_further_requests(sites):
    sites.fail("sina_quotes", "456")
    assert len(collect_failures(fetch_all(sites.url, "sina_quotes"))) == 4
    assert len(sites.requests) == 1


def test_mock_site_follows_clock_and_serves_symbols_without_quotes(sites):
    sites.prices["gold_spot_0900"] = {MONDAY: 2000, TUESDAY: 2010}
    with time_machine.travel(now := to_utc(TUESDAY, "05:30")):
        results = fetch_all(sites.url, "sina_quotes", now=now + 5 * HOUR)
    assert not collect_failures(results)
    assert {k: v for k, v in collect_prices(results).items() if v} == {
        "gold_spot_0900": {MONDAY: 2000}
    }


@pytest.mark.parametrize(
    ("environment", "hosts"),
    [
        ({}, ["stock2.finance.sina.com.cn", "gu.sina.cn"]),
        ({"METALCAST_SINA_URL": "http://127.0.0.1:1/"}, ["127.0.0.1", "127.0.0.1"]),
    ],
)
def test_url_variable_replaces_both_hosts(environment, hosts):
    base = get_feed_urls(environment)["sina_quotes"]
    feed_requests = build_quote_requests(SERIES[EARLY], to_utc(MONDAY, "09:30"), base)
    assert [httpx.URL(base).join(request.url).host for request in feed_requests] == hosts


def build_quote_requests(series, now, base=FEED_URLS["sina_quotes"]):
    """Return the unsent requests for the minute line and the bars."""
    return list(
        sina_quotes.build_requests(FetchScope([series], {}, {}, base, FetchSettings(), now))
    )


def render_minute_line(ticks):
    rows = [
        [timestamp[11:16], str(price), "1", "0", str(price), timestamp]
        for timestamp, price in ticks
    ]
    rows[0] = [ticks[0][0][:10], "7", "lme", "", *rows[0]]
    return f"var t=({json.dumps({'minLine_1d': rows})});"


def render_bars(ticks):
    return (
        f"var t=({json.dumps([{'d': timestamp, 'c': str(price)} for timestamp, price in ticks])});"
    )


def parse_quotes(text, series=SERIES[EARLY], now=datetime(2032, 1, 1, tzinfo=UTC)):
    return build_quote_requests(series, now)["minLine" not in text].parse_prices(text, series)


@pytest.mark.parametrize("render", [render_minute_line, render_bars])
@pytest.mark.parametrize(
    ("day", "beijing_hour"),
    [("2031-03-14", 13), ("2031-03-28", 13), ("2031-03-31", 12), ("2031-10-24", 12),
     ("2031-10-27", 13)],
)  # fmt: skip
def test_quote_time_follows_london_daylight_saving(render, day, beijing_hour):
    text = render([(f"{day} {hour}:00:00", hour) for hour in range(10, 16)])
    assert parse_quotes(text) == [(date.fromisoformat(day), beijing_hour)]


@pytest.mark.parametrize("monday", [date(2031, 3, 31), date(2031, 10, 27)])
def test_backfill_across_daylight_saving_change_misses_no_day(sites, monday):
    new_dates = QuoteFetcher(sites).fetch_at(monday, "09:30")
    expected = [day for day in WEEKDAYS if day <= monday][-55:]
    assert [sorted(new_dates[key])[-55:] for key in ZINC] == [expected] * 2


@pytest.mark.parametrize(("last_trade", "rows"), [("12:00", [(MONDAY, 5)]), ("11:59", [])])
def test_tick_older_than_one_hour_gives_no_quote(last_trade, rows):
    assert (
        parse_quotes(
            render_minute_line([(f"{MONDAY} {last_trade}:00", 5), (f"{MONDAY} 13:01:00", 6)])
        )
        == rows
    )


@pytest.mark.parametrize(("london_time", "rows"), [("05:30", []), ("07:00", [(MONDAY, 6)])])
def test_last_tick_of_session_counts_after_max_delay(london_time, rows):
    text = render_minute_line([(f"{MONDAY} 12:59:00", 5), (f"{MONDAY} 13:00:00", 6)])
    assert parse_quotes(text, now=to_utc(MONDAY, london_time)) == rows


@given(
    at=st.times().map(lambda tick_time: tick_time.replace(microsecond=0, fold=0)),
    zone=st.sampled_from(["Europe/London", "America/New_York", "Asia/Kolkata", "Pacific/Auckland"]),
    day=st.dates(date(2031, 3, 1), date(2031, 11, 30)),
)
def test_quote_is_last_minute_before_fixing_time_in_any_zone(at, zone, day):
    series = SERIES[EARLY].model_copy(update={"fixing_time": at, "timezone": zone})
    minute = series.get_fixing_datetime(day).astimezone(BEIJING).replace(second=0)
    ticks = [(f"{minute + n * MINUTE:%F %T}", 100 + n) for n in range(-70, 70)]
    assert parse_quotes(render_minute_line(ticks), series) == [(day, 100)]


@pytest.mark.parametrize("label_offset", [timedelta(0), HOUR], ids=["end", "start"])
def test_bars_labelled_by_start_or_end_give_same_quote(label_offset):
    hours = [datetime(2031, 3, 3, 9, tzinfo=BEIJING) + n * HOUR for n in range(32)]
    minutes, hourly = build_quote_requests(SERIES[EARLY], to_utc(TUESDAY, "09:30"))
    today = [(f"{tick_time:%F %T}", tick_time.hour) for tick_time in hours[24:]]
    assert minutes.parse_prices(render_minute_line(today), SERIES[EARLY]) == [(TUESDAY, 13)]
    ticks = [(f"{tick_time - label_offset:%F %T}", tick_time.hour) for tick_time in hours]
    assert hourly.parse_prices(render_bars(ticks), SERIES[EARLY]) == [(MONDAY, 13)]


@pytest.mark.parametrize("render", [render_minute_line, render_bars])
def test_truncated_response_is_rejected(render):
    text = render([(f"{MONDAY} {hour}:00:00", hour) for hour in range(12, 15)])
    for length in range(text.rindex("]")):
        with pytest.raises(ResponseFormatError, match="truncated"):
            parse_quotes(text[:length])


@pytest.mark.parametrize(
    "text",
    [
        'var t=({"minLine_1d":[["13:00","5","1","0","0","5","2031-03-03 13:00:00"]]});',
        'var t=({"minLine_1d":[["13:00","5","1","0","5","2031-03-03"]]});',
        'var t=({"minLine_1d":[["13:00","nan","1","0","0","2031-03-03 13:00:00"]]});',
        'var t=({"minLine_1d":["13:00"]});',
        'var t=([{"d":"2031-03-03","c":"5"}]);',
        'var t=([{"d":null,"c":"5"}]);',
        'var t=([{"d":"2031-03-03 13:00:00","c":"-5"}]);',
        'var t=([{"d":"9999-12-31 23:30:00","c":"5"}]);',
    ],
)
def test_unexpected_format_is_rejected(text):
    with pytest.raises(ResponseFormatError):
        parse_quotes(text)
