"""Loopback mocks of alert services. Each enforces the real service's documented length limits."""

import re
from contextlib import contextmanager
from email import message_from_bytes, policy

from aiosmtpd.controller import Controller
from pytest_httpserver import HTTPServer
from werkzeug import Response

from tests.support.servers import find_free_port

TOKEN = "secret-token-123"


class Receiver:
    """An HTTP service. `parse_request` returns a request's text, or None to reject it with 400."""

    def __init__(self, parse_request):
        self.messages, self.is_up = [], True
        self._parse_request, self._server = parse_request, HTTPServer("127.0.0.1", 0)
        self._server.expect_request(re.compile(".*")).respond_with_handler(self._handle_request)

    def __enter__(self):
        self._server.start()
        self.address = f"127.0.0.1:{self._server.port}"
        self.url = f"json://{self.address}/{TOKEN}"
        return self

    def __exit__(self, *exception):
        self._server.stop()

    def _handle_request(self, request):
        if not self.is_up:
            return Response(status=503)
        if (text := self._parse_request(request)) is None:
            return Response("{}", 400)
        self.messages.append(text)
        return Response('{"status": 1}')


def make_webhook():
    return Receiver(lambda request: "{title}\n{message}".format(**request.get_json()))


def make_heartbeat_monitor():
    return Receiver(lambda request: request.path)


def make_discord():
    def parse_request(request):
        content = request.get_json()["content"]
        return content if 0 < len(content) <= 2000 else None

    return Receiver(parse_request)


def make_pushover():
    def parse_request(request):
        title, message = request.form["title"], request.form["message"]
        return f"{title}\n{message}" if len(title) <= 250 and 0 < len(message) <= 1024 else None

    return Receiver(parse_request)


class _Mailbox:
    def __init__(self):
        self.messages, self.port = [], find_free_port()
        addresses = "from=metalcast@example.com&to=alerts@example.com"
        self.url = f"mailto://127.0.0.1:{self.port}?{addresses}"

    async def handle_DATA(self, server, session, envelope):  # noqa: N802
        mail = message_from_bytes(envelope.content, policy=policy.default)
        self.messages.append(f"{mail['Subject']}\n{mail.get_body(('plain',)).get_content()}")
        return "250 OK"


@contextmanager
def serve_smtp():
    """Run an SMTP server. As the standard allows, it rejects lines of more than 1,000 bytes."""
    mailbox = _Mailbox()
    server = Controller(mailbox, hostname="127.0.0.1", port=mailbox.port)
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()
