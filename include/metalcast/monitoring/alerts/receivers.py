"""Parsing and validating the configured alert URLs with Apprise."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from metalcast.arrays import compute_fingerprint
from metalcast.settings import Settings

if TYPE_CHECKING:
    from apprise import NotifyBase

# Apprise would append a URL with `:/` or `//` for `://` to the previous one, secret included.
_BEFORE_MALFORMED_URL = re.compile(r"[\s,;]+(?=\w+(?::/|//)(?!/))")
_DELIMITERS = " \t\r\n,;"


class Receivers:
    """The receivers of `settings`. A receiver's id is the fingerprint of its URL.

    Apprise takes half a second to import, so it is imported only if a URL is configured.
    """

    def __init__(self, settings: Settings) -> None:
        # The label and the service of each valid receiver, by id.
        self.labels: dict[str, str] = {}
        self.services: dict[str, NotifyBase] = {}
        # A message for each invalid receiver.
        self.errors: list[str] = []
        entries = (entry.get_secret_value() for entry in settings.operation.alert_urls)
        urls = dict.fromkeys(url for entry in entries for url in _split_urls(entry))
        for position, url in enumerate(urls, 1):
            label, receiver_id = f"receiver {position} of {len(urls)}", compute_fingerprint(url)
            if (service := _create_service(url)) is not None:
                self.labels[receiver_id], self.services[receiver_id] = label, service
            else:
                self.errors.append(
                    f"Alert {label} is not a valid Apprise URL, so it gets no alerts. Correct its "
                    "scheme or its fields in operation.alert_urls or METALCAST_ALERT_URLS."
                )


def _split_urls(entry: str) -> Iterator[str]:
    from apprise.utils.parse import parse_urls

    for text in _BEFORE_MALFORMED_URL.split(entry.strip(_DELIMITERS)):
        urls = parse_urls(text)  # type: ignore[no-untyped-call]
        # Apprise drops any text before the first URL, which is an invalid receiver.
        if urls and (prefix := text.partition(urls[0])[0].strip(_DELIMITERS)):
            yield prefix
        yield from urls


def _create_service(url: str) -> NotifyBase | None:
    from apprise import Apprise

    # Some plugins' URL parsers raise, with the URL in the message.
    with disable_logger("apprise"), suppress(Exception):
        return Apprise.instantiate(url) if "://" in url else None
    return None


@contextmanager
def disable_logger(library: str) -> Iterator[None]:
    """Disable the logger of `library`, whose records can quote a URL with its token."""
    logger = logging.getLogger(library)
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled
