"""What the HTTP client must not do implicitly, and the lifetime of a connection pool."""

import gc
import socket
import sys
import threading
import weakref
from contextlib import closing
from unittest import mock

import pytest

from reconciler.model.errors import ServiceError
from reconciler.runtime.context import Runtime
from reconciler.transport.auth import Credential, Token
from reconciler.transport.client import HttpClient
from reconciler.transport.pool import get_shared_pool
from tests.fakes.server import FakeResponse


def open_anonymous_client(url):
    runtime = Runtime({})
    return closing(HttpClient(url, Credential("no token", lambda: Token(""), runtime), runtime))


def test_no_cookie_is_sent_back(server):
    server.inject_fault(FakeResponse(200, {}, {"Set-Cookie": "session=1; Path=/"}), times=2)
    with open_anonymous_client(server.origin) as http:
        http.read_json("/first")
        http.read_json("/second")
    assert "cookie" not in server.requests[1].headers


def test_neither_netrc_nor_a_login_in_the_url_is_sent(server, tmp_path, monkeypatch):
    netrc = tmp_path / "netrc"
    netrc.write_text("machine 127.0.0.1 login me password hunter2\n")
    monkeypatch.setenv("NETRC", str(netrc))
    server.inject_fault(FakeResponse(200, {}))
    with open_anonymous_client(server.origin.replace("//", "//me:hunter2@")) as http:
        http.read_json("/")
    assert "authorization" not in server.requests[0].headers


@pytest.mark.parametrize("location", ["/other", "http://127.0.0.1:invalid/", "http:relative"])
def test_a_redirect_is_an_error_whatever_its_location(server, location):
    server.inject_fault(FakeResponse(307, {}, {"Location": location}))
    with open_anonymous_client(server.origin) as http, pytest.raises(ServiceError) as error:
        http.send_write("POST", "/", json={})
    assert (error.value.status, len(server.requests)) == (307, 1)


def test_a_pool_is_shared_within_a_runtime_and_released_with_it(server):
    runtime = Runtime({})
    pool = weakref.ref(get_shared_pool(f"{server.origin}/a", runtime, has_custom_tls=False))
    assert get_shared_pool(f"{server.origin}/b", runtime, has_custom_tls=False) is pool()
    assert get_shared_pool(server.origin, Runtime({}), has_custom_tls=False) is not pool()
    del runtime
    gc.collect()
    assert pool() is None


@pytest.mark.skipif(sys.platform != "linux", reason="other systems may discard received data after a reset")
def test_a_rejection_that_arrives_before_the_body_is_sent_is_reported():
    def reject_request():
        connection, _ = listener.accept()
        with connection:
            connection.recv(1024)
            connection.sendall(b"HTTP/1.1 413 -\r\nContent-Length: 0\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=reject_request, daemon=True).start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with open_anonymous_client(url) as http, pytest.raises(ServiceError) as error:
            http.send_write("POST", "/", json="x" * 20_000_000)
    assert error.value.status == 413


@pytest.mark.parametrize("header", [b"", b"Connection: close\r\n"], ids=["unannounced", "announced"])
def test_a_write_is_not_sent_on_a_connection_that_the_server_closed(header):
    def respond_once_per_connection():
        for number in range(2):
            connection, _ = listener.accept()
            with connection:
                connection.recv(65536)
                connection.sendall(b"HTTP/1.1 200 -\r\n%bContent-Length: 1\r\n\r\n%d" % (header, number))
            closed_event.set()

    closed_event = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=respond_once_per_connection, daemon=True).start()
        with open_anonymous_client(f"http://127.0.0.1:{listener.getsockname()[1]}") as http:
            assert http.send_write("POST", "/", json={}) == 0
            assert closed_event.wait(10)
            assert http.send_write("POST", "/", json={}) == 1


def test_consecutive_requests_reuse_one_connection(server):
    server.inject_fault(FakeResponse(200, {}), times=3)
    with mock.patch("socket.create_connection", wraps=socket.create_connection) as create_connection:
        with open_anonymous_client(server.origin) as http:
            assert [http.read_json("/") for _ in range(3)] == [{}] * 3
        assert create_connection.call_count == 1
