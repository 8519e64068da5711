"""A run that fails as a whole alerts once, and shows in BI until a run succeeds."""

from datetime import date
from unittest.mock import patch

import pytest

from metalcast.warehouse.connection import build_sqlite_url
from tests.support import receivers
from tests.support.homes import LAST_DAY, HomeDriver
from tests.support.nights import NightlyRunner
from tests.support.price_sites import PriceSites
from tests.support.servers import PASSWORD, find_free_port

pytestmark = pytest.mark.integration

MONDAY, TUESDAY, WEDNESDAY = (date(2024, 8, day) for day in (12, 13, 14))
# (original text, its replacement, expected cause)
SETTINGS_ERRORS = {
    "syntax": ("[eemd]", "[eemd", "is not valid"),
    "unknown key": ("trials", "trails", "eemd.trails: unknown key"),
    "model": ('"arima"', '"arimma"', "arimma"),
    "calendar": ("[series.lme_tin]", '[series.lme_tin]\ncalendar = "lem"', "'lem'"),
    "alert_urls key": ("alert_urls", "alert_url", "alert_url: unknown key"),
    "alert_urls value": ('alert_urls = ["', "alert_urls = [", "is not valid"),
}


def replace_settings_text(home, original, replacement):
    path = home.directory / "metalcast.toml"
    assert original in path.read_text()
    path.write_text(path.read_text().replace(original, replacement))


def restore_settings(home):
    home.configure("eemd")


@pytest.fixture(scope="module")
def monitored_runner(tmp_path_factory):
    """A runner after one successful run, with its webhook and its heartbeat monitor."""
    home = HomeDriver(tmp_path_factory.mktemp("monitored"))
    with (
        PriceSites() as sites,
        receivers.make_webhook() as webhook,
        receivers.make_heartbeat_monitor() as monitor,
    ):
        heartbeat_url = f"http://{monitor.address}/{receivers.TOKEN}"
        home.configure("operation", alert_urls=[webhook.url], heartbeat_url=heartbeat_url)
        nights = NightlyRunner(home, sites)
        nights.run()
        yield nights, webhook, monitor


@pytest.mark.parametrize(
    ("original", "replacement", "cause"), SETTINGS_ERRORS.values(), ids=list(SETTINGS_ERRORS)
)
def test_invalid_settings_alert_once_and_fail_series_until_next_success(
    monitored_runner, original, replacement, cause
):
    nights, webhook, monitor = monitored_runner
    home = nights.home
    webhook.messages.clear()
    monitor.messages.clear()
    replace_settings_text(home, original, replacement)
    try:
        errors = [nights.run(code=1).err for _ in range(2)]
    finally:
        restore_settings(home)
    failed_status = home.read_status("lme_zinc")
    nights.run()

    assert all(cause in error for error in errors)
    alert, recovery = webhook.messages
    assert f"run failed, as of {LAST_DAY}" in alert
    assert cause in alert
    assert receivers.TOKEN not in alert
    assert failed_status["state"] == "failed"
    assert cause in failed_status["detail"]
    assert "recovered from run failed" in recovery
    assert home.read_status("lme_zinc")["state"] != "failed"
    assert len(monitor.messages) == 1


def test_saved_alert_urls_are_readable_only_by_owner(monitored_runner):
    nights, _, _ = monitored_runner
    assert (nights.home.directory / "alert-urls.json").stat().st_mode & 0o077 == 0


def test_invalid_settings_in_first_run_alert(nights, home, alert_webhook):
    replace_settings_text(home, "[eemd]", "[eemd")
    replace_settings_text(home, 'alert_urls = ["', 'alert_urls = [  # a comment\n  "')
    nights.run(code=1)
    assert len(alert_webhook.messages) == 1


def test_warehouse_outage_alerts_once_per_date_and_recovers_once(nights, home, postgres):
    home.url = reachable_url = postgres.create_database()
    with receivers.make_webhook() as alert_webhook:
        home.variables["METALCAST_ALERT_URLS"] = alert_webhook.url
        nights.run(MONDAY)
        home.url = reachable_url.replace(str(postgres.port), str(find_free_port()))
        for day in (TUESDAY, TUESDAY, WEDNESDAY, WEDNESDAY):
            nights.run(day, code=1)
        home.url = reachable_url
        nights.run()
        nights.run()
    tuesday_alert, wednesday_alert, recovery = alert_webhook.messages
    assert f"as of {TUESDAY}\nCause: The warehouse at" in tuesday_alert
    assert f"as of {WEDNESDAY}" in wednesday_alert
    assert recovery.count("recovered from") == 1
    assert PASSWORD not in tuesday_alert
    assert not any(
        receivers.TOKEN.encode() in path.read_bytes() for path in home.directory.glob("*.*")
    )


def test_corrupt_warehouse_file_alerts(nights, home, alert_webhook):
    (home.directory / "warehouse.sqlite").write_bytes(b"not a database" * 100)
    nights.run(code=1)
    [alert] = alert_webhook.messages
    assert "was not written" in alert


def test_unexpected_error_alerts_without_its_message(nights, home, alert_webhook):
    crash = patch("metalcast.pipeline.runner.run_stages", side_effect=KeyError(PASSWORD))
    with crash, pytest.raises(KeyError):
        nights.run()
    [alert] = alert_webhook.messages
    assert "KeyError" in alert
    assert PASSWORD not in alert + home.read_status("lme_zinc")["detail"]


def test_recovery_is_sent_only_after_forecast_is_published(nights, home, alert_webhook):
    nights.run(MONDAY)
    replace_settings_text(home, "trials", "trails")
    nights.run(TUESDAY, code=1)
    restore_settings(home)
    nights.sites.fail("westmetall", "500")
    nights.run(TUESDAY, code=1)
    assert len(alert_webhook.messages) == 2
    assert "recovered" not in alert_webhook.messages[1]
    nights.sites.clear_faults("westmetall")
    nights.run(TUESDAY)
    assert alert_webhook.messages[2].startswith("metalcast: 2 recovered")


def test_invalid_request_or_failed_past_run_sends_no_alert(nights, home, alert_webhook):
    nights.run()
    nights.run(LAST_DAY, "--series", "lme_zink", code=1)
    nights.run(LAST_DAY, "--as-of", "2030-01-01", code=1)
    replace_settings_text(home, "trials", "trails")
    nights.run(LAST_DAY, "--as-of", MONDAY, code=1)
    home.run_cli("backtest", "--from", MONDAY, code=1)
    restore_settings(home)
    assert alert_webhook.messages == []
    assert home.read_status("lme_zinc")["state"] != "failed"


def test_demo_with_invalid_settings_ignores_real_warehouse_and_receivers(
    nights, home, reference_home
):
    nights.run()
    (reference_home.directory / "metalcast.toml").write_text("simulated = true\n[eemd")
    reference_home.url = str(build_sqlite_url(home.directory))
    with receivers.make_webhook() as alert_webhook, nights.travel_after(LAST_DAY):
        reference_home.variables["METALCAST_ALERT_URLS"] = alert_webhook.url
        reference_home.run_cli("run", code=1)
    assert alert_webhook.messages == []
    assert home.read_status("lme_zinc")["state"] != "failed"


def test_run_without_settings_file_leaves_shared_status_unchanged(nights, home, reference_home):
    nights.run()
    (reference_home.directory / "metalcast.toml").unlink()
    reference_home.url = str(build_sqlite_url(home.directory))
    assert "has none" in reference_home.run(code=1).err
    assert home.read_status("lme_zinc")["state"] != "failed"
