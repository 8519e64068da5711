"""Base URL, proxy and TLS configuration of the HTTP client."""

import os
import ssl
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from threading import Lock

import httpx

from metalcast.sources.feeds.errors import SiteError

PROXY_VARIABLES = "https_proxy, http_proxy and all_proxy"
_MAX_PORT = 65535
# Loading the CA certificates is slow, so concurrent sources share one context.
_SSL_CONTEXT_LOCK = Lock()
CERTIFICATE_REMEDY = (
    "If your company inspects HTTPS, add its certificate authority to the system's store, or set "
    "SSL_CERT_FILE to a PEM file that contains it."
)


def open_http_client(base_url: str, url_variable: str) -> httpx.AsyncClient:
    """Return a client without timeouts. Errors omit URLs, which may contain a password."""
    url = _parse_base_url(base_url, url_variable)
    ssl_context = get_ssl_context()
    try:
        return httpx.AsyncClient(
            # httpx logs each URL, so the credentials are kept out of it.
            base_url=url.copy_with(userinfo=b""),
            auth=(url.username, url.password) if url.userinfo else None,
            headers={"User-Agent": "metalcast"},
            verify=ssl_context,
            timeout=None,
        )
    except ValueError, httpx.InvalidURL:
        raise SiteError(
            "the proxy URL is invalid",
            f"Check no_proxy, and write {PROXY_VARIABLES} as http://HOST:PORT or "
            "socks5://HOST:PORT, with special characters in a password %-encoded.",
        ) from None


def is_certificate_error(error: BaseException) -> bool:
    return any(isinstance(cause, ssl.SSLCertVerificationError) for cause in _iter_causes(error))


def describe_transport_error(error: BaseException) -> str:
    """Prefer the operating system's message, because httpx's is often empty or vague."""
    codes = (cause.errno for cause in _iter_causes(error) if isinstance(cause, ConnectionError))
    return (
        os.strerror(code)
        if (code := next(filter(None, codes), None))
        else str(error) or "the connection was closed"
    )


def _iter_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or error.__context__


def _parse_base_url(text: str, url_variable: str) -> httpx.URL:
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    # An @ after the host means that a password's / ? or # has ended the host early.
    has_unencoded_password = "@" in str(url.copy_with(userinfo=b""))
    has_host = url.host and (url.port or 0) <= _MAX_PORT
    if url.scheme not in ("http", "https") or not has_host or has_unencoded_password:
        raise SiteError(
            "the address is not an http or https URL",
            f"Correct or unset {url_variable}; special characters in a password must be %-encoded.",
        )
    return url


def get_ssl_context() -> ssl.SSLContext:
    """Return a context that trusts httpx's bundled CAs and the system store (for corporate CAs)."""
    ca_file = ssl.get_default_verify_paths().cafile
    variables = map(os.environ.get, ("SSL_CERT_FILE", "SSL_CERT_DIR"))
    with _SSL_CONTEXT_LOCK:
        return _create_ssl_context(ca_file and Path(ca_file).stat().st_ctime_ns, *variables)


@lru_cache(maxsize=1)
def _create_ssl_context(*_cache_key: object) -> ssl.SSLContext:
    try:
        context = httpx.create_ssl_context()
    except OSError:
        raise SiteError(
            "SSL_CERT_FILE does not name a readable PEM file of certificates",
            "Correct or unset it.",
        ) from None
    context.load_default_certs()
    return context
