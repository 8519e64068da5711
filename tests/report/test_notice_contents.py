"""The contents of the page's notices, read in a browser."""

import os
import re
import shlex
from datetime import timedelta
from unittest.mock import patch

import pytest

from metalcast.domain.faults import FaultKind
from metalcast.report.serving import render_page_response
from metalcast.warehouse.stores.state import set_fault
from tests.report.faulty_home import DAYS, HELD_LEAD, OLD_HELD_CLOSE, write_report
from tests.support.homes import make_metal_prices


def find_notice(page, kind):
    return page.locator("#attention .issue", has=page.get_by_role("heading", name=kind.spec.title))


def get_row_text(page, series_id):
    return page.inner_text(f"[data-series={series_id}]")


@pytest.fixture
def zinc_prices(home):
    home.enable_only("lme_zinc")
    return make_metal_prices(first=DAYS[-80], last=DAYS[-1])


def test_notices_come_first_in_order_of_severity(report):
    assert report.locator("section").first.get_attribute("id") == "attention"
    titles = report.locator("#attention h3").all_inner_texts()
    assert titles[:4] == [
        kind.spec.title
        for kind in (FaultKind.STALE_PRICES, FaultKind.SPEND_INPUT, FaultKind.HELD, FaultKind.DRIFT)
    ]
    assert report.locator("#attention .remediation").count() == len(titles)


def test_series_behind_by_held_prices_has_no_stale_notice(report, faulty_home):
    assert {faulty_home.read_status(name)["state"] for name in ("lme_lead", "lme_tin")} == {"stale"}
    held_text, stale_text = (
        find_notice(report, kind).inner_text() for kind in (FaultKind.HELD, FaultKind.STALE_PRICES)
    )
    assert f"{faulty_home.read_held_prices('lme_lead')[DAYS[-1]]:,.10g} on {DAYS[-1]}" in held_text
    assert "price held" in get_row_text(report, "lme_lead")
    assert "LME lead" not in stale_text
    assert "LME tin" in stale_text
    assert "metalcast import" in stale_text


def test_every_held_price_is_listed(report):
    dates = report.locator("#affecting td:nth-child(2)").all_inner_texts()
    assert dates == [str(day) for day in reversed(HELD_LEAD)]


def test_superseded_held_close_is_listed_without_notice(report):
    assert "zinc" not in report.inner_text("#attention")
    assert "price held" not in get_row_text(report, "lme_zinc")
    assert str(OLD_HELD_CLOSE) in report.text_content("#older")


def test_drift_has_notice_while_state_is_ok(report, faulty_home):
    assert faulty_home.read_status("lme_copper")["state"] == "ok"
    assert "accuracy drift" in get_row_text(report, "lme_copper")
    for locator in (find_notice(report, FaultKind.DRIFT), report.locator("#series-lme_copper")):
        assert float(re.search(r"error is (\S+) of no-change's", locator.inner_text())[1]) > 0.9


def test_each_review_command_clears_held_notice(home, zinc_prices, visit):
    true_price = zinc_prices["lme_zinc_close"][DAYS[-1]]
    zinc_prices["lme_zinc_close"][DAYS[-1]] *= 10
    home.load(zinc_prices)
    held = find_notice(visit(write_report(home)), FaultKind.HELD)
    assert "It does not move the forecast of lme_zinc" in held.inner_text()

    commands = held.locator(".commands code").all_inner_texts()
    assert [command.split()[2] for command in commands] == ["accept", "reject", "correct"]
    for command in commands:
        assert FaultKind.HELD.spec.title in write_report(home).read_text("utf-8")
        home.run_cli(*shlex.split(command.replace("PRICE", str(true_price)))[1:])
        assert FaultKind.HELD.spec.title not in write_report(home).read_text("utf-8")
        home.run_cli("prices", "undo", "lme_zinc_close")


def test_held_fixing_has_notice_while_its_monthly_average_is_in_use(home, zinc_prices, visit):
    last_month = DAYS[-1].replace(day=1) - timedelta(days=1)
    recent_date = max(day for day in DAYS if day < last_month - timedelta(days=7))
    for day in (DAYS[-70], recent_date):
        zinc_prices["lme_zinc"][day] *= 10
    home.load(zinc_prices)
    page = visit(write_report(home))
    assert page.locator("#affecting td:nth-child(2)").all_inner_texts() == [str(recent_date)]
    assert str(DAYS[-70]) in page.text_content("#older")


def test_failed_quote_feed_is_note_and_failed_run_is_alarm(home, zinc_prices, visit):
    home.load(zinc_prices)
    home.run()
    with home.opened.warehouse.begin_write() as connection:
        set_fault(connection, "lme_zinc", FaultKind.QUOTE_FEED, "Sina is down.", "lme_zinc_0900")
    page = visit(write_report(home))
    assert "Nothing needs attention" in page.inner_text("#attention")
    assert "Sina is down." in find_notice(page, FaultKind.QUOTE_FEED).inner_text()

    with home.opened.warehouse.begin_write() as connection:
        set_fault(connection, "lme_zinc", FaultKind.RUN, "The <b>disk</b> is full.")
    page = visit(write_report(home))
    assert "Nothing needs attention" not in page.inner_text("#attention")
    assert "The <b>disk</b> is full." in find_notice(page, FaultKind.RUN).inner_text()


def test_held_rate_has_notice(home, zinc_prices, visit):
    home.configure("spend", currency="EUR")
    home.configure("exposures.sheet", series="lme_zinc", quantity=10)
    rates = {day: round(1.1 + step % 7 / 1000, 4) for step, day in enumerate(DAYS[-80:])}
    home.load(zinc_prices | {"ecb_usd": rates | {DAYS[-1]: 11.0}})
    held = find_notice(visit(write_report(home)), FaultKind.HELD).inner_text()
    assert f"metalcast prices reject ecb_usd {DAYS[-1]}" in held


def test_spend_is_unknown_if_series_has_no_forecast(home, zinc_prices, visit):
    home.configure("series.lme_tin", enabled=True)
    for metal_id in ("lme_zinc", "lme_tin"):
        home.configure(f"exposures.{metal_id}", series=metal_id, quantity=10)
    home.load(zinc_prices)
    home.run()
    page = visit(write_report(home))
    assert "lme_tin has no forecast" in find_notice(page, FaultKind.SPEND_INPUT).inner_text()
    assert set(page.locator("#spend .total").all_inner_texts()) == {"unknown"}


def test_prices_newer_than_forecast_give_stale_forecast_notice(home, zinc_prices, visit):
    home.load(zinc_prices)
    home.run("--as-of", DAYS[-5])
    page = visit(write_report(home))
    assert find_notice(page, FaultKind.STALE_PRICES).count() == 0
    assert f"Forecast from {DAYS[-5]}" in find_notice(page, FaultKind.STALE_FORECAST).inner_text()


@pytest.mark.parametrize("price_count", [0, 1])
def test_series_with_at_most_one_price_has_page(home, price_count):
    if price_count:
        home.load({"lme_zinc": {DAYS[-1]: 2500}})
    with patch.dict(os.environ, home.environment):
        html, status = render_page_response("lme_zinc")
    assert status == 200
    assert FaultKind.NO_FORECAST.spec.title in html
    assert html.count("<figure") >= price_count


def test_unknown_series_returns_404_without_panel(faulty_home, tmp_path, visit):
    with patch.dict(os.environ, faulty_home.environment):
        html, status = render_page_response("<i>lme_zink")
    (tmp_path / "page.html").write_text(html, "utf-8")
    page = visit(tmp_path / "page.html")
    assert status == 404
    assert "No series “<i>lme_zink”" in page.inner_text(".unknown")
    assert page.locator(".panel").count() == 0
    assert page.get_by_role("link", name="LME tin").get_attribute("href").startswith("?series=")
