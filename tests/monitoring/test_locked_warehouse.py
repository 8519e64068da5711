"""The alert of a failed run does not wait for the warehouse."""

import socket
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from metalcast.errors import MetalcastError
from metalcast.pipeline.lifecycle import close_failed_run
from metalcast.pipeline.request import build_nightly_request
from tests.support import receivers

CALLBACK_TIMEOUT_SECONDS = 50


@pytest.fixture
def webhook(any_home):
    with receivers.make_webhook() as receiver:
        any_home.configure("operation", alert_urls=[receiver.url])
        yield receiver


def test_held_write_lock_delays_no_alert_and_causes_no_duplicate(any_home, webhook):
    run_request, error = build_nightly_request("scheduled"), MetalcastError("The tasks timed out.")
    warehouse = any_home.opened.warehouse
    with patch.dict("os.environ", any_home.environment):
        with ThreadPoolExecutor() as pool, warehouse.begin_write():
            warnings = pool.submit(close_failed_run, run_request, error).result(
                CALLBACK_TIMEOUT_SECONDS
            )
            [alert] = webhook.messages
        assert close_failed_run(run_request, error) == []
    assert "The tasks timed out." in alert
    assert "locked" in warnings[0]
    assert webhook.messages == [alert]
    assert [row["outcome"] for row in any_home.read_view("runs")] == ["failed"]


def test_unresponsive_server_does_not_block_alert(home, alert_webhook):
    run_request, error = build_nightly_request("scheduled"), MetalcastError("The tasks timed out.")
    with ThreadPoolExecutor() as pool, socket.create_server(("127.0.0.1", 0)) as server:
        home.url = f"postgresql://user@127.0.0.1:{server.getsockname()[1]}/db?connect_timeout=600"
        with patch.dict("os.environ", home.environment):
            pool.submit(close_failed_run, run_request, error).result(CALLBACK_TIMEOUT_SECONDS)
    [alert] = alert_webhook.messages
    assert "was not written" in alert
