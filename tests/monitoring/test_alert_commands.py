"""The commands in alerts work as printed, and backfilled history raises no alert."""

import re
import shlex
from datetime import date

import pytest

from metalcast.domain.faults import AlertTopic
from metalcast.monitoring.alerts.conditions import ActiveAlert, AlertState
from metalcast.monitoring.alerts.message import build_message
from metalcast.warehouse.stores.alerts import AlertKey
from tests.support.homes import LAST_DAY, write_prices

MONDAY, OLD_DAY = date(2024, 8, 12), date(2024, 4, 10)


def run_printed_command(nights, alert, prefix, code=0, **placeholders):
    """Run the first command in `alert` that starts with `metalcast` and `prefix`."""
    match = re.search(f"`metalcast ({prefix}[^`]*)`", alert)
    assert match, alert
    arguments = [placeholders.get(word, word) for word in shlex.split(match[1])]
    with nights.travel_after(LAST_DAY, "04:45"):
        return nights.home.run_cli(*arguments, code=code)


@pytest.mark.parametrize("decision", ["accept", "reject", "correct"])
def test_held_price_commands_resolve_alert(nights, home, alert_webhook, decision):
    prices, day = nights.prices["lme_zinc"], date(2024, 8, 13)
    true_price, held_price = prices[day], round(prices[day] * 1.6, 2)
    prices[day] = held_price
    nights.run()
    [alert] = alert_webhook.messages
    assert str(day) in run_printed_command(nights, alert, "prices held").out
    run_printed_command(nights, alert, f"prices {decision} ", PRICE=true_price)
    run_printed_command(nights, alert, "run")
    expected_prices = {"accept": held_price, "reject": None, "correct": true_price}
    assert home.read_accepted_prices().get(day) == expected_prices[decision]
    assert day not in home.read_held_prices()
    assert f"recovered from price held on {day}" in alert_webhook.messages[1]


def test_failed_source_commands_publish_forecast(nights, home, alert_webhook, tmp_path):
    nights.run(MONDAY)
    nights.sites.fail("westmetall", "500")
    nights.run(code=1)
    [alert] = alert_webhook.messages
    path = write_prices(tmp_path / "download.csv", nights.prices["lme_zinc"].items())
    run_printed_command(nights, alert, "import PATH", PATH=path)
    run_printed_command(nights, alert, "run")
    assert home.read_next_day_forecast()["origin_date"] == LAST_DAY


def test_failed_run_command_publishes_forecast(nights, home, alert_webhook):
    home.configure("eemd", trials=3)
    nights.run(code=1)
    home.configure("eemd", trials=4)
    run_printed_command(nights, alert_webhook.messages[0], "run")
    assert home.read_next_day_forecast()["origin_date"] == LAST_DAY
    assert "recovered from run failed" in alert_webhook.messages[1]


def test_truncated_alert_commands_show_omitted_entries(nights):
    nights.prices["lme_zinc"][MONDAY] *= 1.6
    nights.run()
    state = AlertState(bi_states={"lme_zinc": "nothing."})
    key = AlertKey("lme_zinc", AlertTopic.OUTAGE)
    state.active_alerts[key] = ActiveAlert("A long cause. " * 100, "Nothing.")
    alert = build_message(state, set()).format_body(500)
    assert "lme_zinc" in run_printed_command(nights, alert, "status", code=None).out
    assert str(MONDAY) in run_printed_command(nights, alert, "prices held").out


def test_permanent_gap_fails_no_run_and_alerts_at_most_once(nights, home, alert_webhook):
    for day in (date(2024, 7, 30), date(2024, 7, 31)):
        del nights.prices["lme_zinc"][day]
    for day in (date(2024, 7, 29), date(2024, 8, 1), date(2024, 8, 2), LAST_DAY):
        nights.run(day, code=0)
    assert date(2024, 7, 31) not in home.read_accepted_prices()
    assert len(alert_webhook.messages) <= 1


def test_backfilled_held_price_raises_no_alert_but_later_revision_does(nights, home, alert_webhook):
    revised_day = date(2024, 5, 15)
    nights.prices["lme_zinc"][OLD_DAY] *= 1.6
    nights.run(MONDAY)
    assert OLD_DAY in home.read_held_prices()
    assert alert_webhook.messages == []

    nights.prices["lme_zinc"][revised_day] *= 1.6
    nights.run()
    [alert] = alert_webhook.messages
    assert f"lme_zinc: price held on {revised_day}\n" in alert
