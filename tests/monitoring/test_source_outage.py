"""A series' state and alerts while its source is down and its prices are imported."""

from datetime import date

import pytest

from tests.support.homes import truncate_prices

MONDAY, TUESDAY, WEDNESDAY, THURSDAY = (date(2024, 8, day) for day in range(12, 16))
FRIDAY, SATURDAY = date(2024, 8, 9), date(2024, 8, 10)


def import_prices(nights, day):
    with nights.travel_after(day):
        nights.home.load(truncate_prices(nights.prices, day))


@pytest.mark.parametrize("arguments", [(), ("--no-fetch",)])
def test_imports_keep_series_current_and_failed_source_alerts_once(
    nights, alert_webhook, arguments
):
    nights.run(MONDAY)
    nights.sites.fail("westmetall", "500")
    for day in (TUESDAY, WEDNESDAY):
        nights.run(day, code=1)
        assert nights.read_state()["state"] == "failed"
        import_prices(nights, day)
        nights.run(day, *arguments)
        status = nights.read_state()
        assert (status["state"], status["last_origin_date"]) == ("degraded", day)
        assert "westmetall: lme_zinc" in status["detail"]
        assert len(alert_webhook.messages) == 1

    nights.sites.clear_faults("westmetall")
    nights.run(THURSDAY)
    assert nights.read_state()["state"] == "ok"
    [_, recovery] = alert_webhook.messages
    assert "lme_zinc: recovered" in recovery


def test_weekend_outage_fails_series_only_once_price_is_missing(nights, alert_webhook):
    nights.run(FRIDAY)
    nights.sites.fail("westmetall", "500")
    assert "Warning: westmetall: lme_zinc" in nights.run(SATURDAY).err
    assert nights.read_state()["state"] == "degraded"
    assert len(alert_webhook.messages) == 1
    nights.run(MONDAY, code=1)
    assert nights.read_state()["state"] == "failed"
    assert len(alert_webhook.messages) == 1


def test_importing_closes_sends_no_recovery_for_their_failed_source(nights, alert_webhook):
    nights.run(MONDAY)
    nights.sites.fail("sina", "500")
    nights.run(TUESDAY)
    import_prices(nights, TUESDAY)
    nights.run(TUESDAY, "--no-fetch")
    nights.run(WEDNESDAY)
    [alert] = alert_webhook.messages
    assert "sina: lme_zinc_close" in alert
