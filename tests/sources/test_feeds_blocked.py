"""A firewall in front of the Shanghai Gold Exchange."""

import re

import pytest

from tests.support.feed_fetching import fetch_all, serve_filled_sites
from tests.support.homes import make_gold_prices
from tests.support.price_sites import Response

BLOCK_TEXT = "您的访问被防火墙拦截"
BLOCK_PAGE = f"<html><body>{BLOCK_TEXT}</body></html>".encode()


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (Response(BLOCK_PAGE), "blocked by"),
        (Response(BLOCK_PAGE, 403), "blocked with"),
        (Response(BLOCK_PAGE, 405), "blocked by"),
        (Response(b"<meta charset='gbk'><div>" + BLOCK_TEXT.encode("gbk")), "blocked by"),
        (Response(b"Your request has been blocked."), "blocked by"),
        ("timeout", "timed out"),
    ],
    ids=["page", "403", "405", "fragment", "text", "timeout"],
)
def test_block_error_names_setting_that_disables_series(response, cause):
    with serve_filled_sites() as sites:
        sites.fail("sge", response)
        timeout = 0.05 if response == "timeout" else 30
        [failure] = fetch_all(sites.url, "sge", attempts=1, timeout=timeout)
    assert cause in failure.message
    assert "`enabled = false` under `[series.gold_shanghai]`" in failure.message


def test_setting_from_alert_stops_failures(nights, home, alert_webhook):
    home.configure("series.gold_london", enabled=True)
    home.configure("series.lme_zinc", enabled=False)
    del home.settings["series.gold_shanghai"]
    home.configure("series.gold_london", quotes=[])
    nights.prices = make_gold_prices()
    nights.sites.fail("sge", Response(BLOCK_PAGE))
    nights.run(code=1)

    setting, table = re.search(r"set `(.+?)` under `(.+?)`", str(alert_webhook.messages)).groups()
    with (home.directory / "metalcast.toml").open("a") as settings_file:
        settings_file.write(f"\n{table}\n{setting}\n")
    nights.sites.requests.clear()
    nights.run()
    assert "sge" not in {request.source for request in nights.sites.requests}
    assert nights.read_state("gold_london")["state"] == "ok"
