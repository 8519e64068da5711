"""The wording of the page's notices, and the result of each command that they offer."""

import shlex
from datetime import timedelta

import pytest
import time_machine

from metalcast import clock
from metalcast.domain.faults import FaultKind
from tests.report.faulty_home import DAYS, write_report
from tests.report.test_notice_contents import find_notice
from tests.support.homes import add_quotes, make_metal_prices, truncate_prices, write_prices
from tests.support.price_sites import PriceSites

SPAN = {"first": DAYS[-80], "last": DAYS[-1]}


@pytest.fixture
def prices():
    return make_metal_prices(**SPAN)


@pytest.fixture
def sites(home, prices):
    with PriceSites() as sites:
        sites.prices.update(prices)
        home.variables |= sites.environment
        home.enable_only("lme_zinc")
        home.configure("series.lme_zinc", quotes=[])
        home.configure("fetch", first_year=SPAN["first"].year, attempts=1)
        yield sites


@pytest.fixture
def run_remediation(home, visit, tmp_path):
    """Run a notice's commands as printed, with `files` at PATH. Return the page afterwards."""

    def run_remediation(kind, files=None):
        directory = tmp_path / "price files"
        directory.mkdir(exist_ok=True)
        for series_id, by_day in (files or {}).items():
            write_prices(directory / f"{series_id}.csv", by_day.items())
        notice = find_notice(visit(write_report(home)), kind)
        commands = notice.locator(".remediation code", has_text="metalcast ").all_inner_texts()
        assert commands
        for command in commands:
            program, *arguments = shlex.split(command.replace("PATH", shlex.quote(str(directory))))
            assert program == "metalcast"
            home.run_cli(*arguments)
        return visit(write_report(home))

    return run_remediation


def get_titles(page, severity):
    return page.locator(f"#attention .{severity} h3").all_inner_texts()


def test_import_for_failed_source_leaves_warning_and_no_alarm(home, sites, prices, run_remediation):
    home.configure("exposures.sheet", series="lme_zinc", quantity=10)
    home.load(truncate_prices(prices, DAYS[-2]))
    sites.fail("westmetall", "500")
    home.run_cli("run", code=1)
    for kind in (FaultKind.FETCH, FaultKind.FETCH_BYPASSED):
        page = run_remediation(kind, prices)
        assert get_titles(page, "alarm") == []
        assert "westmetall: lme_zinc" in page.inner_text("#attention .warning")
        assert home.read_next_day_forecast()["origin_date"] == DAYS[-1]
        assert home.read_status("lme_zinc")["state"] == "degraded"
        assert {row["state"] for row in home.read_view("spend", period=str(DAYS[-1].year + 1))} == {
            "degraded"
        }


@pytest.mark.usefixtures("sites")
def test_stale_prices_remediation_clears_notice(home, prices, run_remediation):
    home.load(truncate_prices(prices, DAYS[-6]))
    assert get_titles(run_remediation(FaultKind.STALE_PRICES, prices), "alarm") == []
    assert home.read_next_day_forecast()["origin_date"] == DAYS[-1]


def test_failed_signal_remediation_adds_close_to_forecast(home, sites, prices, run_remediation):
    sites.fail("sina", "500")
    home.run_cli("run")
    assert home.read_next_day_forecast()["newest_price_at"].hour < 15
    page = run_remediation(FaultKind.SIGNAL_FEED, prices)
    assert home.read_next_day_forecast()["newest_price_at"].hour > 15
    assert find_notice(page, FaultKind.INPUT).count() == 0


def test_missing_input_remediation_clears_notice(home, sites, prices, run_remediation):
    sites.prices["lme_zinc_close"] = truncate_prices(prices, DAYS[-2])["lme_zinc_close"]
    home.run_cli("run")
    assert find_notice(run_remediation(FaultKind.INPUT, prices), FaultKind.INPUT).count() == 0


def test_missing_rates_remediation_makes_spend_known(home, sites, prices, run_remediation):
    home.configure("spend", currency="EUR")
    home.configure("exposures.sheet", series="lme_zinc", quantity=10)
    home.load(prices)
    home.run()
    days = (clock.get_yesterday() - timedelta(days=age) for age in reversed(range(120)))
    rates = {"ecb_usd": {day: 1.1 + day.day % 7 / 1000 for day in days if day.weekday() < 5}}
    sites.prices.update(rates)
    page = run_remediation(FaultKind.SPEND_INPUT, rates)
    assert get_titles(page, "alarm") == []
    assert page.locator("#spend .total").last.inner_text().endswith("EUR")


@pytest.mark.usefixtures("sites")
def test_run_clears_no_forecast_and_outdated_notices(home, prices, run_remediation):
    assert (
        find_notice(run_remediation(FaultKind.NO_FORECAST, prices), FaultKind.NO_FORECAST).count()
        == 0
    )
    corrected = round(prices["lme_zinc"][DAYS[-1]] * 1.001, 2)
    home.run_cli("prices", "correct", "lme_zinc", DAYS[-1], corrected)
    assert find_notice(run_remediation(FaultKind.OUTDATED), FaultKind.OUTDATED).count() == 0
    assert home.read_next_day_forecast()["origin_price"] == corrected


@pytest.mark.usefixtures("sites")
def test_run_clears_stale_forecast_and_failed_run_notices(home, prices, run_remediation):
    home.load(prices)
    home.run("--as-of", DAYS[-5])
    assert get_titles(run_remediation(FaultKind.STALE_FORECAST), "alarm") == []
    home.configure("eemd", trials=-1)
    home.run(code=1)
    home.configure("eemd", trials=4)
    assert get_titles(run_remediation(FaultKind.RUN), "alarm") == []


@pytest.mark.usefixtures("sites")
def test_run_clears_failed_spend_notice(home, prices, run_remediation, visit):
    home.configure("exposures.sheet", series="lme_zinc", quantity=10)
    home.load(prices)
    home.run()
    home.configure("exposures.sheet", quantity="ten")
    home.run(code=None)
    assert "out of date" in visit(write_report(home)).inner_text("#spend .banner")
    home.configure("exposures.sheet", quantity=10)
    page = run_remediation(FaultKind.SPEND)
    assert page.locator("#attention .alarm, #spend .banner").count() == 0


def test_run_clears_failed_forecast_notice(home, sites, prices, run_remediation):
    sites.prices.update(
        {name: dict([*by_day.items()][-5:]) for name, by_day in prices.items()},
    )
    home.run_cli("run", code=1)
    home.load({name: dict([*by_day.items()][:-5]) for name, by_day in prices.items()})
    assert get_titles(run_remediation(FaultKind.FORECAST), "alarm") == []


def test_outage_of_every_source_shows_one_item_per_source(home, visit):
    with PriceSites() as sites:
        home.variables |= sites.environment
        home.configure("fetch", first_year=DAYS[-1].year, attempts=1)
        for source in ("westmetall", "sina", "sina_quotes", "sge"):
            sites.fail(source, "403")
        home.run_cli("run", code=1)
    page = visit(write_report(home))
    # Westmetall has two: it also serves London gold, which is a signal of Shanghai gold.
    assert page.locator("#attention li").count() == 5
    assert page.inner_text("#attention").count("HTTP 403") == 5
    for series_id in home.opened.catalog.list_forecast_ids():
        assert f": {series_id}: blocked" in page.text_content("#attention")


def test_held_close_notice_mentions_wider_range(home, prices, visit):
    home.enable_only("lme_zinc")
    prices["lme_zinc_close"][DAYS[-1]] = round(prices["lme_zinc_close"][DAYS[-1]] * 1.25, 2)
    home.load(prices)
    home.run()
    assert home.read_next_day_forecast()["hi_80"] > 1.15 * home.read_next_day_forecast()["forecast"]
    page = visit(write_report(home))
    assert (
        "can widen its range and the spend at risk"
        in find_notice(page, FaultKind.HELD).inner_text()
    )
    assert "no forecast or average uses" not in page.inner_text("main")


@pytest.mark.parametrize(
    ("factor", "expected"),
    [(1, "Morning edition"), (1.5, "Morning edition without its quote, which was held")],
)
def test_morning_edition_label_mentions_held_quote(home, visit, factor, expected):
    home.enable_only("lme_zinc")
    prices = add_quotes(make_metal_prices(**SPAN))
    today = DAYS[-1]
    quotes = {name: by_day for name, by_day in prices.items() if name.endswith("00")}
    quotes["lme_zinc_0900"][today] = round(quotes["lme_zinc_0900"][today] * factor, 2)
    with time_machine.travel(f"{today}T09:40:00+00:00"):
        home.load(truncate_prices(prices, DAYS[-2]) | quotes)
        output = home.run().out
    assert visit(write_report(home)).inner_text(".edition").startswith(f"{expected}: prices to")
    assert f"{expected}, newest price taken" in output
