"""Sends one request through `httpx.Client`, with a deadline and a size limit for the complete response."""

import re
import ssl
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

import httpcore
import httpx

from reconciler.model.errors import UsageError
from reconciler.runtime.context import Runtime
from reconciler.transport.response import FailureReason, Response, TransportError

_DEADLINE_FACTOR = 6  # A complete response may take this multiple of the timeout.
# Many servers close a connection that is idle for 5 seconds, and would drop a write sent at that moment.
_KEEPALIVE_SECONDS = 4.0
# httpx decompresses each chunk completely. Deflate expands a chunk of this size to 8.5 MB at most.
_COMPRESSED_CHUNK_BYTES = 8192

_NOT_SENT_ERRORS = (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, httpx.LocalProtocolError)
_CONNECTION_ERRORS = (httpx.NetworkError, httpx.RemoteProtocolError, httpx.ProxyError)


@dataclass(frozen=True, kw_only=True)
class ResponseLimits:
    """The timeout of each socket operation, in seconds, and the maximum size of a response body."""

    timeout: float
    max_megabytes: float

    @classmethod
    def from_runtime(cls, runtime: Runtime) -> ResponseLimits:
        return cls(
            timeout=_read_positive_number(runtime, "FBR_TIMEOUT", unit="seconds", default=20),
            max_megabytes=_read_positive_number(runtime, "FBR_MAX_REPLY_MB", unit="megabytes", default=100),
        )


class Connection:
    """An `httpx.Client` that sends one request at a time, and reconnects if the server closed the socket."""

    def __init__(
        self, *, ssl_context: ssl.SSLContext, proxy: httpx.Proxy | None, limits: ResponseLimits
    ) -> None:
        self._limits = limits
        transport = httpx.HTTPTransport(
            verify=ssl_context, proxy=proxy, limits=httpx.Limits(keepalive_expiry=_KEEPALIVE_SECONDS)
        )
        # httpx has no parameter for a deadline, for a network backend or for the pool.
        self._backend = _DeadlineBackend(transport._pool._network_backend)
        transport._pool._network_backend = self._backend
        transport._pool = _SingleConnectionPool(transport._pool)  # type: ignore[assignment]
        self._client = _StatelessClient(
            transport=transport,
            timeout=limits.timeout,
            trust_env=False,
            auth=httpx.Auth(),  # Otherwise a login in a URL would replace the Authorization header.
            follow_redirects=False,  # A redirect could send the credential to another host.
            event_hooks={"response": [_remove_location_header]},
        )

    def close(self) -> None:
        self._client.close()

    def send_request(self, request: httpx.Request) -> Response:
        """Return the complete response to `request`, or raise `TransportError`."""
        self._backend.deadline = time.monotonic() + _DEADLINE_FACTOR * self._limits.timeout
        try:
            with closing(self._client.send(request, stream=True)) as response:
                headers = dict(response.headers.multi_items())
                body = self._read_body(response, encoding=headers.get("content-encoding", "").lower())
        except httpx.RequestError as error:
            may_have_been_sent = not isinstance(error, _NOT_SENT_ERRORS)
            raise TransportError(
                _classify_error(error), str(error), may_have_been_sent=may_have_been_sent
            ) from None
        del response.stream  # It refers to `response`, so only the cyclic garbage collector would free them.
        return Response(status=response.status_code, headers=headers, body=body)

    def _read_body(self, response: httpx.Response, *, encoding: str) -> bytes:
        """Return the decompressed body. Other encodings, such as "gzip, gzip", have no bounded expansion."""
        if encoding not in ("gzip", "deflate"):
            return b"".join(self._limit_size(response.iter_raw()))
        chunks = self._limit_size(response.iter_raw(_COMPRESSED_CHUNK_BYTES))
        compressed = httpx.Response(response.status_code, headers=response.headers, content=chunks)
        return b"".join(self._limit_size(compressed.iter_bytes()))

    def _limit_size(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        byte_count = 0
        for chunk in chunks:
            byte_count += len(chunk)
            if byte_count > self._limits.max_megabytes * 1_000_000:
                raise TransportError(
                    FailureReason.TOO_LARGE, f"the body is larger than {self._limits.max_megabytes:g} MB"
                )
            yield chunk


class _NullCookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        """Ignore the cookies of `response`."""


class _StatelessClient(httpx.Client):
    """A client that stores no cookies. Parsing them costs CPU time even for a response that has none."""

    cookies = _NullCookies()  # type: ignore[override]


class _SingleConnectionPool:
    """Reuses one connection of `pool`, without the locks, the queue and the socket polls of a shared pool."""

    def __init__(self, pool: httpcore.ConnectionPool) -> None:
        self._create_connection = pool.create_connection  # direct, or through the pool's proxy
        self._connection: httpcore.ConnectionInterface | None = None

    def handle_request(self, request: httpcore.Request) -> httpcore.Response:
        connection = self._connection
        if connection is None or connection.is_closed() or connection.has_expired():
            self.close()
            connection = self._connection = self._create_connection(request.url.origin)
        return connection.handle_request(request)

    def close(self) -> None:
        if self._connection:
            self._connection.close()


class _DeadlineBackend(httpcore.NetworkBackend):
    """Opens streams whose reads time out at `deadline`, a time on the monotonic clock.

    The timeouts of httpx apply to each read, so a response that arrives byte by byte never exceeds them.
    """

    def __init__(self, backend: httpcore.NetworkBackend) -> None:
        self._backend = backend
        self.deadline = 0.0

    def connect_tcp(self, *arguments: Any, **options: Any) -> httpcore.NetworkStream:
        return _DeadlineStream(self._backend.connect_tcp(*arguments, **options), self)


class _DeadlineStream(httpcore.NetworkStream):
    """Also buffers writes until the next read: one send for both headers and body costs less CPU time."""

    def __init__(self, stream: httpcore.NetworkStream, backend: _DeadlineBackend) -> None:
        self._stream = stream
        self._write_buffer = b""
        self._backend = backend

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        pending, self._write_buffer = self._write_buffer, b""
        with suppress(httpcore.WriteError):  # A server may respond and close before it has read the request.
            self._stream.write(pending, timeout)
        remaining = self._backend.deadline - time.monotonic()
        if remaining <= 0:
            raise httpcore.ReadTimeout("deadline exceeded")
        return self._stream.read(max_bytes, remaining if timeout is None else min(timeout, remaining))

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._write_buffer += buffer

    def close(self) -> None:
        self._stream.close()

    def start_tls(self, *arguments: Any, **options: Any) -> httpcore.NetworkStream:
        return _DeadlineStream(self._stream.start_tls(*arguments, **options), self._backend)

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


def _remove_location_header(response: httpx.Response) -> None:
    """Remove the header: httpx parses it even for a redirect that it does not follow, and may raise."""
    if response.is_redirect:
        response.headers.pop("location", None)


def _classify_error(error: httpx.RequestError) -> FailureReason:
    if isinstance(error, httpx.TimeoutException):
        return FailureReason.TIMEOUT
    httpcore_arguments = error.__cause__.args if error.__cause__ else ()
    if any(isinstance(argument, ssl.SSLCertVerificationError) for argument in httpcore_arguments):
        return FailureReason.UNTRUSTED_CERTIFICATE
    return FailureReason.CONNECTION if isinstance(error, _CONNECTION_ERRORS) else FailureReason.MALFORMED


def _read_positive_number(runtime: Runtime, variable: str, *, unit: str, default: float) -> float:
    text = runtime.get_setting(variable)
    if not text:
        return default
    if not re.fullmatch(r"\d{1,6}(\.\d+)?", text) or float(text) == 0:
        raise UsageError(f"{variable} must be a number of {unit} above 0, not {text!r}")
    return float(text)
