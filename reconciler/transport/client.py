"""The HTTP client for every service: authentication, retries, and concurrency and rate limits."""

import json
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import lru_cache, partial
from typing import Any
from urllib.parse import quote, urlsplit

import httpx

from reconciler import __version__
from reconciler.model.errors import (
    FbrError,
    IndeterminateWriteError,
    RunInterruptedError,
    ServiceError,
    ServiceUnavailableError,
    WriteTimeoutError,
)
from reconciler.runtime.clock import compute_backoff
from reconciler.runtime.context import CIRCUIT_BREAKER_THRESHOLD, Runtime
from reconciler.runtime.threads import call_off_main_thread
from reconciler.transport.auth import Credential
from reconciler.transport.concurrency_limit import GATEWAY_TIMEOUT_STATUSES, Slot
from reconciler.transport.pool import ConnectionPool, SslContextFactory, get_shared_pool
from reconciler.transport.rate_limit import Permit, ThrottledWriteError
from reconciler.transport.response import FailureReason, Response, TransportError
from reconciler.transport.tls import create_ssl_context

_MAX_ATTEMPTS = 5  # An attempt that times out counts as two.
_MAX_RENEWALS = 2
_MAX_WAIT_SECONDS = 150.0  # For rate limits: longer than two intervals of a per-minute quota.
_DEFAULT_HEADERS = {
    "User-Agent": f"fbr/{__version__}",
    "Accept": "application/json",
    "Accept-Encoding": "gzip",
}
# These failures are not retried.
_PERMANENT_FAILURE_HINTS = {
    FailureReason.UNTRUSTED_CERTIFICATE: (
        "add the CA certificate to the system's store, or set SSL_CERT_FILE to its path"
    ),
    FailureReason.TOO_LARGE: "FBR_MAX_REPLY_MB raises the limit",
}


@dataclass(frozen=True, kw_only=True)
class _Call:
    """The arguments of one call, which may take several attempts."""

    method: str
    url: str
    options: Mapping[str, Any]  # `headers`, `params`, `json` or `data`, as in `httpx.Request`
    required_permission: str | None = None
    is_write: bool = False
    guard: Callable[[], None] | None = None
    final_statuses: Collection[int] = ()
    expects_text: bool = False
    on_headers: Callable[[Mapping[str, str]], None] | None = None

    def __str__(self) -> str:
        return f"{self.method} {urlsplit(self.url).path}"


@dataclass(frozen=True, kw_only=True)
class _Attempt:
    """The response to one attempt, and how its request was sent."""

    response: Response
    authorization: str
    permit: Permit
    in_flight: int


@dataclass(eq=False)
class _AttemptError(Exception):
    """One attempt received no usable response."""

    message: str
    _: KW_ONLY
    status: int | None = None
    may_have_been_sent: bool = True
    timed_out: bool = False
    retry_after: float = 0


class HttpClient:
    """A client for one service, with one credential.

    Clients with the same runtime and origin share a `ConnectionPool` and its limits. If several
    pass `ssl_context_factory` for one origin, it must return equivalent contexts.
    """

    def __init__(
        self,
        base_url: str,
        credential: Credential,
        runtime: Runtime,
        *,
        headers: Mapping[str, str] | None = None,
        ssl_context_factory: SslContextFactory | None = None,
    ) -> None:
        self.base_url = base_url
        self.credential = credential
        self.headers = _DEFAULT_HEADERS | dict(headers or {})
        self._runtime = runtime
        self._has_custom_tls = ssl_context_factory is not None
        self._ssl_context_factory = ssl_context_factory or partial(
            create_ssl_context, runtime.get_setting("REQUESTS_CA_BUNDLE"), env=runtime.env
        )
        self._pools: dict[str, ConnectionPool] = {}
        self._get_pool(base_url)  # Report invalid limits before the first request.
        self._consecutive_failures = 0
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True
        for pool in list(self._pools.values()):
            pool.close()

    def read_json(
        self,
        path: str,
        *,
        method: str = "GET",
        required_permission: str | None = None,
        final_statuses: Collection[int] = (),
        on_headers: Callable[[Mapping[str, str]], None] | None = None,
        **options: Any,
    ) -> Any:
        """Send an idempotent request and return its JSON body.

        `required_permission` is reported after a 403. `final_statuses` are 5xx statuses with which the
        service rejects only this request. They are not retried, and do not count towards the circuit breaker.
        `on_headers` receives the headers of a 2xx response.
        """
        call = _Call(
            method=method,
            url=self._resolve_url(path),
            options=options,
            required_permission=required_permission,
            final_statuses=final_statuses,
            on_headers=on_headers,
        )
        return self._send_with_retries(call)

    def read_text(self, path: str) -> str:
        """Send a GET request and return its body as a string."""
        call = _Call(method="GET", url=self._resolve_url(path), options={}, expects_text=True)
        return str(self._send_with_retries(call))

    def find_json(self, path: str, **options: Any) -> Any:
        """Call `read_json`, but return None if the service itself, rather than a proxy, returns 404."""
        try:
            return self.read_json(path, **options)
        except ServiceError as error:
            if error.status == 404:
                return None
            raise

    def send_write(
        self,
        method: str,
        path: str,
        *,
        guard: Callable[[], None] | None = None,
        required_permission: str | None = None,
        **options: Any,
    ) -> Any:
        """Send a write and return its JSON body, or None if the body is empty.

        A failed write is retried only if it certainly had no effect; else `IndeterminateWriteError`
        is raised.
        `guard` runs immediately before each attempt, and cancels the write by raising. `json` may be a
        function, for a body that depends on a read: it is called after `guard`.
        """
        call = _Call(
            method=method,
            url=self._resolve_url(path),
            options=options,
            required_permission=required_permission,
            is_write=True,
            guard=guard,
        )
        return self._send_with_retries(call)

    def _resolve_url(self, path: str) -> str:
        """Append `path` to the base URL, unless it is an absolute URL."""
        return path if "://" in path else self.base_url + path

    def _send_with_retries(self, call: _Call) -> Any:
        """Return the parsed response to `call`, retrying each failure that is transient and safe to retry."""
        attempt_count = 0
        while True:
            try:
                return self._parse_response(call, self._send_until_accepted(call, is_retry=attempt_count > 0))
            except _AttemptError as failure:
                if call.is_write and failure.may_have_been_sent:
                    self._runtime.clock.sleep(
                        min(failure.retry_after, _MAX_WAIT_SECONDS), self._runtime.stop_event
                    )
                    error_type = WriteTimeoutError if failure.timed_out else IndeterminateWriteError
                    raise error_type(failure.message) from None
                is_client_timeout = failure.timed_out and failure.status is None
                attempt_count += 2 if is_client_timeout else 1
                if attempt_count >= _MAX_ATTEMPTS or failure.retry_after > _MAX_WAIT_SECONDS:
                    self._consecutive_failures += 1
                    raise ServiceUnavailableError(failure.message) from None
                self._runtime.sleep_unless_stopped(max(failure.retry_after, compute_backoff(attempt_count)))

    def _send_until_accepted(self, call: _Call, *, is_retry: bool) -> Response:
        """Send `call`, and resend it after a rate limit or a 401. A request rejected so has no effect.

        A 503 may be a rate limit too, but it does not prove that a write had no effect.
        """
        rate_limiter = self._get_pool(call.url).rate_limiter
        renewal_count = 0
        while True:
            attempt = call_off_main_thread(partial(self._send_attempt, call, is_retry=is_retry))
            response = attempt.response
            if response.is_rate_limit:
                if rate_limiter.handle_rejection(attempt.permit) + response.retry_after > _MAX_WAIT_SECONDS:
                    message = (
                        f"{self._describe_response(call, response)}; this is a rate limit: try again later"
                    )
                    raise ServiceUnavailableError(message, status=429)
                self._runtime.sleep_unless_stopped(response.retry_after)
                continue
            if response.status < 500 or response.status in call.final_statuses:
                rate_limiter.handle_acceptance(attempt.permit)
            elif response.status != 503 or response.retry_after > _MAX_WAIT_SECONDS:
                rate_limiter.handle_failure()
            elif rate_limiter.handle_unavailable(attempt.permit, in_flight=attempt.in_flight):
                if call.is_write:
                    self._runtime.clock.sleep(response.retry_after, self._runtime.stop_event)
                    raise ThrottledWriteError(self._describe_response(call, response))
                self._runtime.sleep_unless_stopped(response.retry_after)
                continue
            if response.status != 401 or renewal_count == _MAX_RENEWALS:
                return response
            renewed_header = call_off_main_thread(
                partial(self.credential.get_header, rejected_header=attempt.authorization)
            )
            if renewed_header == attempt.authorization:
                return response
            renewal_count += 1

    def _send_attempt(self, call: _Call, *, is_retry: bool) -> _Attempt:
        """Send one request, after acquiring a concurrency slot and a permit from the rate limiter."""
        self._check_circuit_breaker(call)
        self.credential.get_header()  # Before acquiring a slot, because a token request may need one.
        pool = self._get_pool(call.url)
        with pool.limiter.acquire_slot(is_write=call.is_write, is_retry=is_retry) as slot:
            self._check_may_send(call, slot)
            if call.is_write:
                pool.rate_limiter.reserve_permit()
                if slot.was_queued and pool.rate_limiter.has_outage:
                    raise ServiceUnavailableError(
                        f"{call} was not sent: the service keeps returning HTTP 503"
                    )
            if call.guard:
                call.guard()
            authorization = self.credential.cached_header
            request = self._build_request(call, authorization)
            permit = pool.rate_limiter.acquire_permit(is_write=call.is_write)

            def send_request() -> Response:
                self._check_may_send(call, slot)
                return self._send_logged_request(pool, request)

            try:
                response = pool.limiter.send_request(slot, send_request, is_throttled=permit.rate is not None)
            except TransportError as error:
                pool.rate_limiter.handle_failure()
                raise self._convert_error(call, error) from None
            finally:
                if self._is_closed:  # A prefetched page can complete after `close`.
                    pool.close()
        return _Attempt(
            response=response, authorization=authorization, permit=permit, in_flight=slot.total_in_flight
        )

    def _get_pool(self, url: str) -> ConnectionPool:
        origin = _get_origin(url)
        if origin not in self._pools:
            self._pools[origin] = get_shared_pool(url, self._runtime, has_custom_tls=self._has_custom_tls)
        return self._pools[origin]

    def _check_circuit_breaker(self, call: _Call) -> None:
        if self._consecutive_failures >= CIRCUIT_BREAKER_THRESHOLD:
            raise ServiceUnavailableError(
                f"{call} was not sent: the last {CIRCUIT_BREAKER_THRESHOLD} requests failed"
            )

    def _check_may_send(self, call: _Call, slot: Slot) -> None:
        """Raise if an interrupt or an outage occurred while `call` was queued."""
        if call.is_write and slot.was_queued and self._runtime.stop_event.is_set():
            raise RunInterruptedError
        self._check_circuit_breaker(call)
        if slot.should_fail_fast:
            self._consecutive_failures += 1
            raise ServiceUnavailableError(f"{call} was not sent: the preceding requests timed out")

    def _build_request(self, call: _Call, authorization: str) -> httpx.Request:
        options = dict(call.options)
        headers = self.headers | options.pop("headers", {})
        if authorization:
            headers["Authorization"] = authorization
        if "json" in options:  # Encode as ASCII, which can represent the lone surrogates that services store.
            body = options.pop("json")
            options["content"] = json.dumps(body() if callable(body) else body, separators=(",", ":"))
            headers["Content-Type"] = "application/json"
        url = call.url if "params" in options else _parse_url(call.url)  # httpx reparses it with `params`
        return httpx.Request(call.method, url, headers=headers, **options)

    def _send_logged_request(self, pool: ConnectionPool, request: httpx.Request) -> Response:
        start_time = time.monotonic()
        result = "no response"
        try:
            response = pool.send_request(request, self._ssl_context_factory)
            result = str(response.status)
            return response
        finally:
            if log := self._runtime.log:
                milliseconds = (time.monotonic() - start_time) * 1000
                line = f"{request.method} {request.url} -> {result} in {milliseconds:.0f} ms"
                log(self.credential.redact_secrets(line))

    def _convert_error(self, call: _Call, error: TransportError) -> Exception:
        host = urlsplit(call.url).netloc
        if error.reason is FailureReason.TIMEOUT:
            message = f"{call} timed out waiting for {host}"
        else:
            message = f"{call} received no complete response from {host}: {error}"
        message = self.credential.redact_secrets(message)
        if hint := _PERMANENT_FAILURE_HINTS.get(error.reason):
            is_indeterminate = call.is_write and error.may_have_been_sent
            error_type = IndeterminateWriteError if is_indeterminate else ServiceUnavailableError
            return error_type(f"{message}; {hint}")
        return _AttemptError(
            message,
            may_have_been_sent=error.may_have_been_sent,
            timed_out=error.reason is FailureReason.TIMEOUT,
        )

    def _parse_response(self, call: _Call, response: Response) -> Any:
        """Return the parsed body. Raise `ServiceError` for a rejection, `_AttemptError` if inconclusive."""
        if (response.status >= 500 or response.status == 408) and response.status not in call.final_statuses:
            raise _AttemptError(
                self._describe_response(call, response),
                status=response.status,
                timed_out=response.status in GATEWAY_TIMEOUT_STATUSES,
                retry_after=response.retry_after,
            )
        if not 200 <= response.status < 300:
            self._consecutive_failures = 0
            # An HTML 404 comes from a proxy or a wrong URL, so it does not prove that a record is absent.
            is_html_404 = response.status == 404 and "html" in response.headers.get("content-type", "")
            raise ServiceError(
                self._describe_response(call, response), status=None if is_html_404 else response.status
            )
        if call.on_headers:
            call.on_headers(response.headers)
        if call.expects_text:
            return response.body.decode(errors="replace")
        try:
            body = None if call.is_write and not response.body else json.loads(response.body)
        except ValueError, RecursionError:
            message = f"{call} returned HTTP {response.status} with a body that is not valid JSON"
            raise _AttemptError(message, status=response.status, retry_after=response.retry_after) from None
        self._consecutive_failures = 0
        return body

    def _describe_response(self, call: _Call, response: Response) -> str:
        text = f"{call} returned HTTP {response.status}"
        if detail := self.credential.redact_secrets(response.error_message):
            text += f" ({' '.join(detail.split())[:300]})"
        if 300 <= response.status < 400:
            return f"{text}: fbr follows no redirect; check the service's URL"
        if response.status == 401:
            hint = "; it may have expired" if self.credential.cached_header else ""
            return f"{text}: the service does not accept {self.credential.name}{hint}"
        if response.status == 403 and not response.is_rate_limit:
            permission = call.required_permission or "a permission that it lacks"
            return f"{text}: {self.credential.name} needs {permission}"
        return text


def parse_base_url(name: str, text: str) -> str:
    """Parse `text`, the value of the setting `name`, as a base URL without a login or a trailing slash."""
    try:
        url = httpx.URL(text.strip())
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise FbrError(f"{name} must be a URL that starts with https:// or http://")
    return str(url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")


def quote_path_segment(text: str) -> str:
    """Percent-encode the untrusted `text` as one path segment."""
    return text.replace(".", "%2E") if text in (".", "..") else quote(text, safe="", errors="replace")


@contextmanager
def validate_response_shape(
    expected_shape: str, error_type: type[ServiceError] = ServiceUnavailableError
) -> Iterator[None]:
    """Raise `error_type` if the block fails to parse a response, so that it is never treated as empty."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise error_type(f"the service's response is not {expected_shape}") from error


@lru_cache
def _parse_url(url: str) -> httpx.URL:
    return httpx.URL(url)


def _get_origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"
