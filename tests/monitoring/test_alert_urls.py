"""Alert URLs are split as Apprise splits them, and validated when a run starts."""

import pytest

from tests.support import receivers
from tests.support.homes import LAST_DAY

OTHER_TOKEN = "other-token-456"


@pytest.mark.parametrize(
    ("location", "separator", "has_invalid_settings"),
    [
        ("environment", ", ", False),
        ("environment", ",", True),
        ("list", ";", False),
        ("string", ",", False),
        ("string", " , ", True),
    ],
)
def test_each_url_in_one_string_gets_separate_alert(
    home, location, separator, has_invalid_settings
):
    with receivers.make_heartbeat_monitor() as first, receivers.make_heartbeat_monitor() as second:
        urls = first.url + separator + f"json://{second.address}/{OTHER_TOKEN}"
        if location == "environment":
            home.variables["METALCAST_ALERT_URLS"] = urls
        else:
            home.configure("operation", alert_urls=[urls] if location == "list" else urls)
        home.configure("eemd", trials=3 if has_invalid_settings else 4)
        error = home.run(code=1).err
    assert ("eemd.trials" if has_invalid_settings else "no prices yet") in error
    assert (first.messages, second.messages) == ([f"/{receivers.TOKEN}"], [f"/{OTHER_TOKEN}"])


@pytest.mark.parametrize(
    ("template", "invalid_position"),
    [
        ("{valid},jsno://127.0.0.1/{token}", 2),
        ("{valid} json:/127.0.0.1/{token}", 2),
        ("{token}, {valid}", 1),
    ],
)
def test_invalid_url_is_reported_at_start_and_blocks_no_other_alert(
    home, template, invalid_position
):
    with receivers.make_heartbeat_monitor() as receiver:
        urls = template.format(valid=receiver.url, token=OTHER_TOKEN)
        home.configure("operation", alert_urls=[urls])
        error = home.run(code=1).err
    assert error.startswith(f"Warning: Alert receiver {invalid_position} of 2 is not a valid")
    assert OTHER_TOKEN not in error
    assert receiver.messages == [f"/{receivers.TOKEN}"]


def test_run_without_valid_url_publishes_but_fails_until_corrected(
    nights, home, alert_webhook, monitor
):
    nights.run()
    home.configure("operation", alert_urls=[alert_webhook.url.replace("json", "jsno")])
    error = nights.run(code=1).err
    assert "No alert can be sent" in error
    assert receivers.TOKEN not in error
    assert home.read_next_day_forecast()["origin_date"] == LAST_DAY
    assert len(monitor.messages) == 1

    home.configure("operation", alert_urls=[alert_webhook.url])
    assert "receiver" not in nights.run().err
    assert len(monitor.messages) == 2
