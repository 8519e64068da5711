"""Corporate networks: proxies and private certificate authorities, all on loopback."""

import logging
import os
import select
import socket
import ssl
import threading
from contextlib import contextmanager
from socketserver import StreamRequestHandler, ThreadingTCPServer

import pytest
import trustme

from metalcast.sources.feeds import client, transport
from tests.support.feed_fetching import (
    collect_failures,
    collect_prices,
    fetch_all,
    serve_filled_sites,
)
from tests.support.price_sites import Response
from tests.support.servers import find_free_port


class Socks5Handler(StreamRequestHandler):
    """Accepts the user ann with the password hunter2, and relays to loopback only."""

    rbufsize = 0

    def handle(self):
        read = self.rfile.read
        read(read(2)[1])
        self.wfile.write(b"\5\2")
        user, password = read(read(2)[1]), read(read(1)[0])
        if (user, password) != (b"ann", b"hunter2"):
            self.wfile.write(b"\1\1")
            return
        self.wfile.write(b"\1\0")
        port = int.from_bytes(read(10)[-2:])
        self.server.relayed.append(port)
        with socket.create_connection(("127.0.0.1", port)) as site:
            self.wfile.write(b"\5\0\0\1" + bytes(6))
            peers = {site: self.request, self.request: site}
            while data := (ready := select.select(peers, [], [])[0][0]).recv(65536):
                peers[ready].sendall(data)


def make_fixed_handler(response):
    class Handler(StreamRequestHandler):
        def handle(self):
            self.request.recv(65536)
            self.wfile.write(response)
            self.rfile.read()

    return Handler


@contextmanager
def serve_tcp(handler):
    with ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads, server.relayed = True, []
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def authority(tmp_path, monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.delenv(name, raising=False)
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "company.pem")
    return authority


@pytest.fixture
def sites(authority):
    """The sites over HTTPS, with a certificate from the private authority."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with serve_filled_sites(context) as sites:
        yield sites


@pytest.fixture
def trusted_authority(authority, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "company.pem"))


def test_untrusted_authority_error_offers_working_remedy(sites, tmp_path, monkeypatch):
    [failure] = fetch_all(sites.url, "sge")
    assert "certificate is not trusted" in failure.message
    assert "set SSL_CERT_FILE" in failure.message
    assert sites.requests == []
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "company.pem"))
    assert collect_prices(fetch_all(sites.url, "sge")) == {
        "gold_shanghai": sites.prices["gold_shanghai"]
    }


def test_edited_certificate_file_is_reloaded(sites, authority, trusted_authority, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "company.pem")
    [failure] = fetch_all(sites.url, "sge")
    assert "certificate is not trusted" in failure.message
    authority.cert_pem.write_to_path(tmp_path / "company.pem", append=True)
    assert collect_prices(fetch_all(sites.url, "sge")) == {
        "gold_shanghai": sites.prices["gold_shanghai"]
    }


def test_authority_in_system_store_is_trusted(sites, tmp_path, monkeypatch):
    def load_mock_store(context):
        context.load_verify_locations(tmp_path / "company.pem")

    monkeypatch.setattr(ssl.SSLContext, "set_default_verify_paths", load_mock_store)
    # A process reads the store once.
    transport._create_ssl_context.cache_clear()
    assert collect_prices(fetch_all(sites.url, "sge")) == {
        "gold_shanghai": sites.prices["gold_shanghai"]
    }


def test_invalid_tls_record_is_retried(authority, trusted_authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    requests = []

    class InvalidRecordHandler(StreamRequestHandler):
        def handle(self):
            with context.wrap_socket(self.request.dup(), server_side=True) as encrypted:
                requests.append(encrypted.recv(65536))
                os.write(encrypted.fileno(), b"not a TLS record")

    with serve_tcp(InvalidRecordHandler) as server:
        [failure] = fetch_all(f"https://{server.address}", "sge")
    assert "garbled" in failure.message
    assert len(requests) == 3


@pytest.mark.parametrize("name", ["absent.pem", "notes.txt"])
def test_invalid_certificate_file_is_named(sites, tmp_path, monkeypatch, name):
    (tmp_path / "notes.txt").write_text("no certificate")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / name))
    [failure] = fetch_all(sites.url, "sge")
    assert "SSL_CERT_FILE does not name a readable PEM file" in failure.message


@pytest.mark.parametrize("scheme", ["socks5", "socks5h"])
def test_socks_proxy_relays_prices(sites, trusted_authority, monkeypatch, scheme):
    with serve_tcp(Socks5Handler) as socks:
        monkeypatch.setenv("all_proxy", f"{scheme}://ann:hunter2@{socks.address}")
        results = fetch_all(sites.url, "sge")
    assert collect_prices(results) == {"gold_shanghai": sites.prices["gold_shanghai"]}
    assert socks.relayed == [int(sites.url.rpartition(":")[2])]


@pytest.mark.parametrize(
    ("handler", "url", "cause"),
    [
        (Socks5Handler, "socks5://ann:hunter3@{}", "the proxy failed: Invalid username/password"),
        (make_fixed_handler(b"HTTP/1.1 400 No\r\n\r\n"), "socks5://{}", "the proxy failed"),
        (
            make_fixed_handler(b"HTTP/1.1 407 Log in\r\n\r\n"),
            "http://ann:hunter3@{}",
            "proxy failed: 407",
        ),
        (make_fixed_handler(b""), "socks5://{}", "no connection within"),
        (Socks5Handler, "socks4://ann:hunter3@{}", "socks5://HOST:PORT"),
        (Socks5Handler, "http://ann:hunter3/x@{}", "%-encoded"),
        (Socks5Handler, f"socks5://127.0.0.1:{find_free_port()}", "unreachable"),
    ],
    ids=["login", "not socks", "http login", "silent", "socks4", "unencoded", "down"],
)
def test_proxy_error_omits_password(
    sites, trusted_authority, monkeypatch, caplog, handler, url, cause
):
    caplog.set_level(logging.INFO)
    if "within" in cause:
        monkeypatch.setattr(client, "CONNECT_TIMEOUT_SECONDS", 0.05)
    with serve_tcp(handler) as server:
        monkeypatch.setenv("all_proxy", url.format(server.address))
        [failure] = fetch_all(sites.url, "sge")
    assert cause in failure.message
    assert "all_proxy" in failure.message
    assert "hunter" not in failure.message + caplog.text


def test_http_407_is_reported_as_proxy_failure():
    with serve_filled_sites() as sites:
        sites.fail("sge", Response(status=407))
        [failure] = collect_failures(fetch_all(sites.url, "sge"))
    assert "the proxy failed: HTTP 407" in failure.message
