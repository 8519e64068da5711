"""An HTTP client for one site, with rate limiting, retries, timeouts and a response size limit."""

import asyncio
import math
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from time import monotonic, sleep

import httpx
import stamina
from socksio import SOCKSError

from metalcast import clock
from metalcast.domain.sources import get_url_variable
from metalcast.settings import FetchSettings
from metalcast.sources.feeds.errors import (
    BLOCKED_REMEDY,
    FORMAT_REMEDY,
    IMPORT_COMMAND,
    RETRY_REMEDY,
    ResponseError,
    SiteError,
    check_not_challenge,
)
from metalcast.sources.feeds.request import FeedRequest
from metalcast.sources.feeds.transport import (
    CERTIFICATE_REMEDY,
    PROXY_VARIABLES,
    describe_transport_error,
    is_certificate_error,
    open_http_client,
)

# Short, so that a machine without a network fails within a minute.
CONNECT_TIMEOUT_SECONDS = 6.0
MAX_CONNECT_ATTEMPTS = 2
MAX_WAIT_SECONDS = 60.0
MAX_TIMED_OUT_REQUESTS = 2
# Consecutive failures. Westmetall needs seven requests per year, which must not reach this limit.
MAX_FAILED_REQUESTS = 10
# Sina returns 456 to a banned IP address.
BLOCKING_STATUSES = (401, 403, 451, 456)

# stamina would log every retry; a failure is reported once, after the last attempt.
stamina.instrumentation.set_on_retry_hooks([])


class _TransientError(Exception):
    """A retry may succeed."""


class _UnreachableError(_TransientError):
    """No connection was established, to the site or through the proxy."""


class _TimedOutError(_TransientError):
    """The connection was established, but the response took longer than `fetch.timeout`."""


class _ThrottledError(_TransientError):
    def __init__(self, cause: str, retry_after: float | None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


def parse_retry_after(header: str, now: datetime) -> float | None:
    """Return the delay in seconds of a Retry-After header, which is a number or an HTTP date."""
    if header.isdecimal():
        return float(header)
    with suppress(ValueError, OverflowError):
        retry_at = parsedate_to_datetime(header)
        return max(0, (retry_at.replace(tzinfo=retry_at.tzinfo or UTC) - now).total_seconds())
    return None


class SiteClient:
    """Errors name the URL's environment variable, never the URL, which may contain a password."""

    def __init__(self, source: str, base_url: str, settings: FetchSettings) -> None:
        self._url_variable = get_url_variable(source)
        self._settings = settings
        self._last_request_time = -math.inf
        self._failure_count = self._timeout_count = self._connect_failure_count = 0
        self._http = open_http_client(base_url, self._url_variable)
        # Only asyncio can put a deadline on a DNS lookup, or on a slowly streamed body.
        self._loop = asyncio.new_event_loop()

    def close(self) -> None:
        self._loop.run_until_complete(self._http.aclose())
        self._loop.run_until_complete(self._loop.shutdown_asyncgens())
        self._loop.close()

    def download(self, request: FeedRequest) -> bytes:
        self._connect_failure_count = 0
        call_with_retries = stamina.RetryingCaller(
            attempts=self._settings.attempts,
            timeout=None,
            wait_initial=self._settings.interval,
            wait_jitter=self._settings.interval / 2,
            wait_max=MAX_WAIT_SECONDS,
        )
        try:
            body = call_with_retries(self._get_backoff, self._attempt_request, request)
        except _TransientError as error:
            raise self._record_failure(error) from None
        self._failure_count = self._timeout_count = 0
        return body

    def _get_backoff(self, error: BaseException) -> bool | float:
        """Return whether to retry, or the delay in seconds, as stamina expects."""
        if isinstance(error, _UnreachableError):
            self._connect_failure_count += 1
            return self._connect_failure_count < MAX_CONNECT_ATTEMPTS
        if isinstance(error, _ThrottledError) and error.retry_after is not None:
            return error.retry_after if error.retry_after <= MAX_WAIT_SECONDS else False
        return isinstance(error, _TransientError)

    def _record_failure(self, error: _TransientError) -> ResponseError | SiteError:
        """Count a request whose attempts are exhausted, and return the error to raise."""
        if isinstance(error, _UnreachableError):
            return SiteError(
                f"the site is unreachable ({error})",
                f"Check the network, any proxy ({PROXY_VARIABLES}) and {self._url_variable}. "
                f"Without a network, {IMPORT_COMMAND} loads prices from a file and "
                "`metalcast demo` needs none.",
            )
        self._failure_count += 1
        self._timeout_count += isinstance(error, _TimedOutError)
        is_site_failure = (
            isinstance(error, _ThrottledError)
            or self._timeout_count >= MAX_TIMED_OUT_REQUESTS
            or self._failure_count >= MAX_FAILED_REQUESTS
        )
        return (SiteError if is_site_failure else ResponseError)(str(error), RETRY_REMEDY)

    def _attempt_request(self, request: FeedRequest) -> bytes:
        if (delay := self._last_request_time + self._settings.interval - monotonic()) > 0:
            sleep(delay)
        self._last_request_time = monotonic()
        try:
            response, body = self._loop.run_until_complete(self._send_request(request))
        except (httpx.ProxyError, SOCKSError) as error:
            raise _UnreachableError(f"the proxy failed: {error}") from None
        except httpx.ConnectError as error:
            if is_certificate_error(error):
                raise SiteError(
                    f"the site's certificate is not trusted ({error})", CERTIFICATE_REMEDY
                ) from None
            raise _UnreachableError(describe_transport_error(error)) from None
        except (httpx.RequestError, ssl.SSLError) as error:
            raise _TransientError(
                f"the response is truncated or garbled ({describe_transport_error(error)})"
            ) from None
        self._check_status(response, body)
        return body

    async def _send_request(self, request: FeedRequest) -> tuple[httpx.Response, bytes]:
        deadline = asyncio.timeout(CONNECT_TIMEOUT_SECONDS)
        timeout_error: _TransientError = _UnreachableError(
            f"no connection within {CONNECT_TIMEOUT_SECONDS:g} s"
        )

        async def extend_deadline_on_connect(event: str, _details: object) -> None:
            nonlocal timeout_error
            if event.endswith("send_request_headers.started") and not deadline.expired():
                deadline.reschedule(self._loop.time() + self._settings.timeout)
                timeout_error = _TimedOutError(
                    f"timed out: no complete response within {self._settings.timeout:g} s "
                    "(fetch.timeout)"
                )

        stream = self._http.stream(
            "POST" if request.form else "GET",
            request.url,
            params=request.query,
            data=request.form,
            headers={"Referer": request.referer} if request.referer else None,
            extensions={"trace": extend_deadline_on_connect},
        )
        try:
            async with deadline, stream as response:
                return response, await self._read_body(response)
        except TimeoutError, httpx.TimeoutException:
            raise timeout_error from None

    async def _read_body(self, response: httpx.Response) -> bytes:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            if len(body) + len(chunk) > self._settings.max_reply_mb * 1e6:
                raise ResponseError(
                    f"the response is larger than {self._settings.max_reply_mb:g} MB",
                    "If that is expected, raise fetch.max_reply_mb in metalcast.toml.",
                )
            body += chunk
        return bytes(body)

    def _check_status(self, response: httpx.Response, body: bytes) -> None:
        status = response.status_code
        if status == HTTPStatus.OK:
            return
        cause = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()
        if status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            raise _UnreachableError(f"the proxy failed: {cause}")
        if status in BLOCKING_STATUSES:
            raise SiteError(f"blocked with {cause}", BLOCKED_REMEDY, body)
        if status in (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE):
            check_not_challenge(body.decode("utf-8", "replace"), body)
            retry_after = parse_retry_after(
                response.headers.get("Retry-After", ""), clock.get_now()
            )
            if retry_after is not None:
                raise _ThrottledError(
                    f"{cause}, with a Retry-After of {retry_after:.0f} s", retry_after
                )
        if status == HTTPStatus.TOO_MANY_REQUESTS:
            raise _ThrottledError(cause, None)
        if response.is_server_error or status == HTTPStatus.REQUEST_TIMEOUT:
            raise _TransientError(cause)
        if response.is_redirect:
            raise ResponseError(
                f"redirected with {cause}",
                f"If the site has moved, set {self._url_variable} to its new URL.",
                body,
            )
        if status != HTTPStatus.NOT_FOUND:
            # Firewalls send their block pages with statuses such as 405, 412 and 418.
            check_not_challenge(body.decode("utf-8", "replace"), body)
        raise ResponseError(cause, FORMAT_REMEDY, body)
