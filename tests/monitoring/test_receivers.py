"""Each receiver gets each alert and recovery once, within its service's length limit."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import cycle

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.pushover import NotifyPushover
from hypothesis import given
from hypothesis import strategies as st

from metalcast.domain.faults import AlertTopic
from metalcast.monitoring.alerts.conditions import ActiveAlert, AlertState
from metalcast.monitoring.alerts.message import build_message
from metalcast.monitoring.alerts.notifier import send_alerts
from metalcast.warehouse.stores.alerts import ALL_RECEIVERS, AlertKey, add_sent_alerts
from tests.support import receivers
from tests.support.homes import LAST_DAY, list_sessions, truncate_prices, write_prices

MONDAY, TUESDAY, WEDNESDAY = (date(2024, 8, day) for day in (12, 13, 14))


def get_titles(receiver):
    return [message.splitlines()[0].removeprefix("metalcast: ") for message in receiver.messages]


def test_unavailable_receiver_is_retried_without_duplicates_for_others(nights, home, alert_webhook):
    with receivers.make_webhook() as flaky:
        home.configure("operation", alert_urls=[flaky.url, "nonsense://x", alert_webhook.url])
        nights.run(MONDAY)
        flaky.is_up = False
        nights.sites.fail("westmetall", "500")
        assert "receiver 1 of 3" in nights.run(TUESDAY, code=1).err
        nights.run(TUESDAY, code=1)
        flaky.is_up = True
        nights.run(WEDNESDAY, code=1)
        flaky.is_up = False
        nights.sites.clear_faults("westmetall")
        nights.run()
        assert get_titles(alert_webhook) == ["1 new problem", "1 recovered"]
        flaky.is_up = True
        nights.run()
    assert get_titles(alert_webhook) == get_titles(flaky) == ["1 new problem", "1 recovered"]


def test_alert_sent_before_upgrade_is_not_repeated(nights, home, alert_webhook):
    nights.run(MONDAY)
    with home.opened.warehouse.begin_write() as connection:
        add_sent_alerts(connection, ALL_RECEIVERS, [AlertKey("lme_zinc", AlertTopic.OUTAGE)])
    nights.sites.fail("westmetall", "500")
    nights.run(TUESDAY, code=1)
    nights.sites.clear_faults("westmetall")
    nights.run(WEDNESDAY)
    nights.run()
    assert get_titles(alert_webhook) == ["1 recovered"]


def test_failed_signal_does_not_mask_later_model_failure(nights, home, alert_webhook, monkeypatch):
    nights.run(MONDAY)
    nights.sites.fail("sina", "500")
    nights.run(TUESDAY)
    with monkeypatch.context() as patch:
        patch.setattr("metalcast.models.baselines.LateBasis.predict", lambda *_: 1 / 0)
        nights.run(WEDNESDAY, code=1)
    nights.run(WEDNESDAY)
    assert "late_basis" in alert_webhook.messages[1]
    assert get_titles(alert_webhook) == ["1 new problem"] * 2
    nights.sites.clear_faults("sina")
    nights.run()
    assert get_titles(alert_webhook)[2:] == ["1 recovered"]


def test_failed_quote_feed_alerts_once_and_leaves_state_ok(nights, home, alert_webhook):
    home.configure("series.custom_0900", role="signal", source="file", path="quotes.csv")
    home.configure("series.lme_zinc", quotes=["custom_0900"])
    nights.run(MONDAY)
    nights.run(TUESDAY)
    [alert] = alert_webhook.messages
    assert "lme_zinc: quotes missing, because of custom_0900" in alert
    assert "with state ok" in alert
    write_prices(
        home.directory / "quotes.csv",
        truncate_prices(nights.prices, WEDNESDAY)["lme_zinc_close"].items(),
    )
    nights.run(WEDNESDAY)
    assert "recovered from quotes missing" in alert_webhook.messages[1]


def test_alert_of_total_outage_is_accepted_by_every_service(
    nights, home, alert_webhook, monkeypatch
):
    series_ids = [
        name.removeprefix("series.") for name in home.settings if name.startswith("series.")
    ]
    for series_id in series_ids:
        home.configure(f"series.{series_id}", enabled=True)
    with (
        receivers.make_discord() as chat,
        receivers.make_pushover() as push,
        receivers.serve_smtp() as mail,
    ):
        monkeypatch.setattr(NotifyDiscord, "notify_url", f"http://{chat.address}/api/webhooks")
        monkeypatch.setattr(NotifyPushover, "notify_url", f"http://{push.address}/1/messages.json")
        urls = [f"discord://{'1' * 18}/{'t' * 68}", f"pover://{'u' * 30}@{'a' * 30}", mail.url]
        home.configure("operation", alert_urls=[*urls, alert_webhook.url])
        for source in ("westmetall", "sina", "sge"):
            nights.sites.fail(source, "500")
        assert "could not be delivered" not in nights.run(code=1).err
    for receiver in (chat, push, mail, alert_webhook):
        [message] = receiver.messages
        assert all(series_id in message for series_id in series_ids)
        assert "HTTP 500" in message
    assert len(alert_webhook.messages[0]) > 2000
    assert mail.messages[0].count("What to do") == len(series_ids) == 8
    assert "What to do" in push.messages[0]


@given(st.lists(st.text(max_size=3000), min_size=1, max_size=60), st.integers(100, 8000))
def test_body_fits_max_length_and_names_first_series(causes, max_length):
    state = AlertState()
    for index, (cause, topic) in enumerate(zip(causes, cycle(AlertTopic))):
        state.active_alerts[AlertKey(f"metal_{index}", topic)] = ActiveAlert(cause, "Nothing.")
        state.bi_states[f"metal_{index}"] = "nothing."
    body = build_message(state, set()).format_body(max_length)
    assert len(body) <= max_length
    assert "metal_0" in body


@pytest.fixture
def held_state():
    """An alert state with a held price on each of several hundred sessions, oldest first."""
    keys = [AlertKey("lme_zinc", AlertTopic.PRICE_HELD, f" on {day}") for day in list_sessions()]
    return AlertState(
        active_alerts={key: ActiveAlert(f"{key.name} is an outlier.", "Review.") for key in keys},
        evaluated_topics={"lme_zinc": (AlertTopic.PRICE_HELD,)},
        bi_states={"lme_zinc": "nothing."},
    )


def test_held_prices_of_one_series_share_one_entry(held_state):
    [entry] = build_message(held_state, set()).alerts
    assert f"held on {LAST_DAY}, and {len(held_state.active_alerts) - 1} before it" in entry.text
    assert entry.text.count("is an outlier") == 1


def test_later_held_price_raises_new_alert(held_state):
    *sent_keys, _ = held_state.active_alerts
    assert f"held on {LAST_DAY}\n" in build_message(held_state, set(sent_keys)).format_body(1000)


def test_held_prices_of_one_series_share_one_recovery(held_state):
    sent_keys = set(held_state.active_alerts)
    held_state.active_alerts.clear()
    assert build_message(held_state, sent_keys).title == "metalcast: 1 recovered"


def test_concurrent_runs_send_one_alert(home, alert_webhook):
    opened, state = home.opened, AlertState()
    state.add_run_failure(LAST_DAY, "A cause.", "nothing.")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: send_alerts(opened.settings, opened.warehouse, state), range(4)))
    assert len(alert_webhook.messages) == 1


def test_heartbeat_is_called_only_after_live_run_with_no_series_down(nights, home, monitor):
    nights.run(MONDAY)
    assert monitor.messages == [f"/{receivers.TOKEN}"]
    nights.run(TUESDAY, "--as-of", date(2024, 8, 1))
    home.configure("series.lme_tin", enabled=True)
    nights.run(TUESDAY, code=1)
    nights.run(TUESDAY, "--series", "lme_zinc")
    assert len(monitor.messages) == 1


def test_failed_heartbeat_warns_without_its_url(home, nights, monitor, caplog):
    caplog.set_level("INFO")
    monitor.is_up = False
    warning = nights.run().err
    assert "heartbeat could not be delivered" in warning
    log_messages = [record.getMessage() for record in caplog.records if record.name != "werkzeug"]
    assert receivers.TOKEN not in warning + "".join(log_messages)
