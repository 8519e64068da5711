from datetime import date, timedelta

import pytest
import time_machine

from tests.support.homes import (
    LAST_DAY,
    list_sessions,
    make_gold_prices,
    make_metal_prices,
    truncate_prices,
    write_prices,
)
from tests.support.price_sites import COMMON_FAULTS, WESTMETALL_FAULTS, PriceSites
from tests.support.servers import find_free_port

TOKEN = "webhook-token-123"


def make_all_prices():
    return make_metal_prices() | make_gold_prices()


class ThreeSeriesRunner:
    """Runs a home of three series against loopback sites that publish each day after it ends."""

    def __init__(self, home, sites):
        self.home, self.sites, self.prices = home, sites, make_all_prices()
        home.variables |= sites.environment
        home.enable_only("lme_zinc", "gold_london", "gold_shanghai")

    def run(self, day, *arguments, code=0):
        self.sites.prices.update(truncate_prices(self.prices, day))
        with time_machine.travel(f"{day + timedelta(days=1)}T04:30:00+00:00"):
            return self.home.run_cli(*(arguments or ["run"]), code=code)


@pytest.fixture
def nights(home):
    with PriceSites() as sites:
        yield ThreeSeriesRunner(home, sites)


@pytest.fixture
def alerts(home, httpserver):
    httpserver.expect_request(f"/{TOKEN}").respond_with_json({})
    home.configure("operation", alert_urls=[f"json://127.0.0.1:{httpserver.port}/{TOKEN}"])
    return lambda: [request.get_json() for request, _ in httpserver.log]


@pytest.fixture(scope="session")
def httpserver_listen_address():
    return "127.0.0.1", 0


def test_first_run_backfills_and_second_fetches_only_current_year(nights, home):
    nights.run(LAST_DAY - timedelta(days=1))
    assert len(home.read_view("latest")) == 3 * 63
    nights.sites.requests.clear()
    nights.run(LAST_DAY)
    assert {request.year for request in nights.sites.requests} == {2024, None}
    assert {row["origin_date"] for row in home.read_view("latest")} == {LAST_DAY}
    assert len(home.read_view("prices")) == sum(map(len, make_all_prices().values()))


def test_bar_before_fixing_time_is_not_stored(nights, home):
    nights.sites.prices.update(make_all_prices())
    with time_machine.travel(f"{LAST_DAY}T14:00:00+00:00"):
        home.run_cli("fetch", "--series", "lme_zinc")
    assert {row["series_id"] for row in home.read_view("prices", price_date=LAST_DAY)} == {
        "lme_zinc",
        "lme_zinc_3m",
    }
    assert home.read_view("prices", series_id="gold_london") == []


def test_feed_fault_is_reported_and_leaves_prices_unchanged(nights, home):
    nights.run(date(2024, 8, 14), "fetch")
    stored = home.read_view("prices")
    home.configure("fetch", timeout=0.3, attempts=1)
    for fault in (*COMMON_FAULTS, *WESTMETALL_FAULTS):
        nights.sites.fail("westmetall", fault)
        nights.sites.fail("sina", "500")
        error = nights.run(LAST_DAY, "fetch", "--series", "lme_zinc", code=1).err
        assert "Error: westmetall: lme_zinc" in error, fault
        assert "Warning: sina: lme_zinc_close" in error
        assert home.read_view("prices") == stored
    assert b"<table" in (home.directory / "replies" / "lme_zinc-2024-08-16.txt").read_bytes()


def test_interrupted_backfill_resumes(nights, home):
    nights.sites.fail("westmetall", "truncated", symbol="LME_Zn_cash", year=2023)
    nights.run(LAST_DAY, "fetch", code=1)
    nights.sites.clear_faults("westmetall")
    nights.sites.requests.clear()
    nights.run(LAST_DAY, "fetch")
    assert [r.symbol for r in nights.sites.requests if r.year == 2023] == ["LME_Zn_cash"]
    assert home.read_status("lme_zinc")["state"] != "failed"


def test_unreachable_sites_error_offers_import_and_demo(home):
    closed = f"http://127.0.0.1:{find_free_port()}"
    home.variables = {f"METALCAST_{feed}_URL": closed for feed in ("WESTMETALL", "SINA", "SGE")}
    error = home.run_cli("run", code=1).err
    assert "metalcast import" in error
    assert "metalcast demo" in error
    home.load(make_metal_prices())
    home.run()
    assert home.read_status("lme_zinc")["state"] != "failed"


@pytest.mark.parametrize(
    ("feed", "code", "affected"),
    [("sge", 1, "gold_shanghai"), ("sina", 0, "lme_zinc"), ("westmetall", 1, "lme_zinc")],
)
def test_week_long_outage_sends_one_alert_and_one_recovery(
    nights, home, alerts, feed, code, affected
):
    nights.run(date(2024, 8, 5))
    nights.sites.fail(feed, "500")
    for day in (date(2024, 8, 6) + timedelta(days=n) for n in range(7)):
        nights.run(day, code=code)
        unaffected = "gold_shanghai" if feed == "westmetall" else "lme_zinc"
        assert home.read_status(unaffected)["last_origin_date"] == list_sessions(last=day)[-1]
    [alert] = alerts()
    for expected in (
        f"{affected}: ",
        f"Cause: {feed}: ",
        "BI shows: the forecast from",
        "What to do",
    ):
        assert expected in alert["message"]
    nights.sites.clear_faults(feed)
    nights.run(date(2024, 8, 13))
    nights.run(date(2024, 8, 14))
    assert [message["type"] for message in alerts()] == ["failure", "success"]
    assert f"{affected}: recovered" in alerts()[1]["message"]


def test_holidays_send_no_alert(nights, alerts):
    for offset in range(13):
        nights.run(date(2024, 3, 27) + timedelta(days=offset))
    assert alerts() == []


def test_stale_feed_fails_only_run_that_fetches(nights, home, alerts):
    nights.prices["gold_shanghai"] = truncate_prices(make_gold_prices(), date(2024, 8, 12))[
        "gold_shanghai"
    ]
    nights.run(date(2024, 8, 13))
    assert "gold_shanghai is stale: 2 sessions" in nights.run(date(2024, 8, 14), code=1).err
    assert "Warning: gold_shanghai is stale" in nights.run(LAST_DAY, "run", "--no-fetch").err
    assert len(alerts()) == 1


def test_held_price_alerts_once_and_undelivered_alert_is_retried(nights, home, alerts, caplog):
    nights.prices["gold_london"][date(2024, 8, 13)] /= 10
    home.variables["METALCAST_ALERT_URLS"] = f"json://127.0.0.1:{find_free_port()}/{TOKEN}"
    result = nights.run(date(2024, 8, 13))
    assert "could not be delivered" in result.err
    assert TOKEN not in result.err + result.out + caplog.text
    del home.variables["METALCAST_ALERT_URLS"]
    nights.run(date(2024, 8, 14))
    nights.run(LAST_DAY)
    [alert] = alerts()
    assert "gold_london: price held on 2024-08-13" in alert["message"]


def test_run_after_week_of_downtime_issues_one_live_forecast_and_backtests_gap(nights, home):
    nights.run(date(2024, 8, 6))
    nights.run(LAST_DAY)
    rows = home.read_view("vintages", series_id="lme_zinc", model="headline", horizon=1)
    kinds = [row["kind"] for row in rows if row["origin_date"] >= date(2024, 8, 6)]
    assert kinds == ["live", *["backtest"] * 6, "live"]


def test_source_priority_is_operator_then_file_then_feed(nights, home):
    day = date(2024, 8, 13)
    feed_price = nights.prices["lme_zinc"][day]

    def fetch_and_read_price():
        nights.prices["lme_zinc"][day] += 0.5
        nights.run(LAST_DAY, "fetch")
        return [
            (r["price"], r["source"])
            for r in home.read_view("prices", series_id="lme_zinc", price_date=day)
        ]

    assert fetch_and_read_price() == [(pytest.approx(feed_price + 0.5), "westmetall")]
    home.load({"lme_zinc": {day: feed_price + 7}})
    assert fetch_and_read_price() == [(feed_price + 7, "file")]
    home.run_cli("prices", "correct", "lme_zinc", day, feed_price + 9)
    home.load({"lme_zinc": {day: feed_price + 8}})
    assert fetch_and_read_price() == [(feed_price + 9, "operator")]
    home.run_cli("prices", "reject", "lme_zinc", day)
    assert fetch_and_read_price() == []
    home.run_cli("prices", "accept", "lme_zinc", day)
    assert fetch_and_read_price() == [(feed_price + 9, "operator")]


def test_file_source_reads_glob_at_each_run(nights, home):
    home.configure("series.cobalt", source="file", path="in/cobalt-*.csv", calendar="lme")
    assert "no file matches" in nights.run(LAST_DAY, code=1).err
    rows = list(make_metal_prices()["lme_zinc"].items())
    (home.directory / "in").mkdir()
    write_prices(home.directory / "in" / "cobalt-1.csv", rows[:-1])
    write_prices(home.directory / "in" / "cobalt-2.csv", [(rows[-2][0], rows[-2][1] + 1), rows[-1]])
    nights.run(LAST_DAY)
    nights.run(LAST_DAY)
    assert home.read_status("cobalt")["last_origin_date"] == LAST_DAY
    assert len(home.read_view("price_revisions", series_id="cobalt")) == len(rows)
    assert home.read_view("prices", series_id="cobalt")[-2]["price"] == rows[-2][1] + 1
