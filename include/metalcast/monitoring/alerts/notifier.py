"""Delivering alert messages with Apprise, and calling the heartbeat URL."""

import fcntl
import os
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from metalcast.monitoring.alerts.conditions import AlertState
from metalcast.monitoring.alerts.message import AlertMessage, build_message
from metalcast.monitoring.alerts.receivers import Receivers, disable_logger
from metalcast.monitoring.alerts.sent_log import SentAlertLog
from metalcast.settings import Settings
from metalcast.warehouse.connection import Warehouse

if TYPE_CHECKING:
    from apprise import NotifyBase

# In characters. It applies even if the service accepts a longer body.
_MAX_BODY_LENGTH = 8000
# Reserved for the markup that a service adds when it sends title and body as one text.
_TITLE_MARKUP_LENGTH = 16
_HEARTBEAT_TIMEOUT_SECONDS = 15
_SENDER_LOCK_TIMEOUT_SECONDS = 8


def send_alerts(settings: Settings, warehouse: Warehouse | None, state: AlertState) -> list[str]:
    """Send each receiver its new alerts and recoveries in one message.

    Return a warning for each failed delivery, which the next run retries.
    """
    receivers = Receivers(settings)
    if not receivers.labels:
        return []
    sent_log = SentAlertLog(settings.home, warehouse, list(receivers.labels))
    with _hold_sender_lock(settings.home):
        sent_keys = sent_log.read_keys()
        messages = {
            receiver_id: message
            for receiver_id, keys in sent_keys.items()
            if (message := build_message(state, keys))
        }
        failed_ids = _send_messages(receivers, messages) if messages else []
        notified = {name: keys for name, keys in sent_keys.items() if name not in failed_ids}
        sent_log.update_keys(
            added={name: state.active_alerts.keys() - keys for name, keys in notified.items()},
            removed={name: set(filter(state.has_ended, keys)) for name, keys in notified.items()},
        )
    return [
        f"An alert could not be delivered to {receivers.labels[receiver_id]}, and the next run "
        "will retry. Check operation.alert_urls or METALCAST_ALERT_URLS, and that the receiver "
        "is up."
        for receiver_id in failed_ids
    ]


def call_heartbeat(url: str) -> list[str]:
    """Send a GET request to `url`, and return a warning if it fails."""
    import httpx

    from metalcast.sources.feeds.transport import get_ssl_context

    try:
        with disable_logger("httpx"):
            httpx.get(
                url,
                timeout=_HEARTBEAT_TIMEOUT_SECONDS,
                follow_redirects=True,
                verify=get_ssl_context(),
            ).raise_for_status()
    except Exception as error:
        # The exception's message is omitted, because it quotes the URL, which is a secret.
        return [
            f"The heartbeat could not be delivered ({type(error).__name__}). Check "
            "operation.heartbeat_url or METALCAST_HEARTBEAT_URL, and that the monitor is up."
        ]
    return []


def _send_messages(receivers: Receivers, messages: dict[str, AlertMessage]) -> list[str]:
    """Send concurrently, so that one receiver's timeout delays no other. Return the failed ids."""
    services = [receivers.services[receiver_id] for receiver_id in messages]
    with disable_logger("apprise"), ThreadPoolExecutor(len(messages)) as pool:
        results = pool.map(_send_message, services, messages.values())
        return [
            receiver_id
            for receiver_id, is_sent in zip(messages, results, strict=True)
            if not is_sent
        ]


def _send_message(service: NotifyBase, message: AlertMessage) -> bool:
    import apprise

    # By default Apprise sends an oversized message, which the service rejects. Markup, or a limit
    # in bytes, can make a body too long even after `format_body`.
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
    max_length = min(service.body_maxlen or _MAX_BODY_LENGTH, _MAX_BODY_LENGTH)
    notify_type = apprise.NotifyType.FAILURE if message.alerts else apprise.NotifyType.SUCCESS
    return bool(
        apprise.Apprise(service).notify(
            title=message.title,
            body=message.format_body(max_length - len(message.title) - _TITLE_MARKUP_LENGTH),
            notify_type=notify_type,
            body_format=apprise.NotifyFormat.TEXT,
        )
    )


@contextmanager
def _hold_sender_lock(home: Path) -> Iterator[None]:
    """Lock the directory `home`, so that concurrent runs do not send the same alert."""
    with ExitStack() as stack:
        # On an error or a timeout, proceed unlocked: a duplicate alert is better than none.
        with suppress(OSError):
            descriptor = os.open(home, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            deadline = time.monotonic() + _SENDER_LOCK_TIMEOUT_SECONDS
            while time.monotonic() < deadline:
                with suppress(BlockingIOError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                time.sleep(0.05)
        yield
