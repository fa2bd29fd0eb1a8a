"""The web server, through HTTP and WebSocket clients."""

import contextlib
import http.client
import json
import socket
from urllib.parse import urlsplit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from websocket import ABNF, WebSocketException

from pace_core import InputError, limits, serve
from pace_core.serve.web import MAX_CONNECTIONS
from tests.helpers import TIMEOUT_S, wait_until
from tests.serve.fakes import run_fake_daemon
from tests.serve.web_clients import get_url, open_websocket, read_message, send_get, send_request

UPGRADE_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


def test_client_reads_gaze_sends_events_and_gets_no_local_status(daemon):
    with open_websocket(daemon) as client:
        assert read_message(client, "hello")["screen"]["origin"] == [1920, 100]
        send_request(client, type="subscribe")
        sample = read_message(client, "sample")
        send_request(client, type="event", kind="click", x=2000, y=200, age=0.1)
        status = send_request(client, "status", type="status")
    assert (sample["x"], sample["y"]) == daemon.gaze
    assert status["events_seen"] == 1 and not {"web", "web_once", "socket"} & set(status)


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/?TOKEN", {}, 200),
        ("/", {}, 403),
        ("/?token=", {}, 403),
        ("/?token=%C3%A9", {}, 403),
        ("/?TOKENx", {}, 403),
        ("/?TOKEN", {"Host": "rebound.example"}, 403),
        ("/?TOKEN", {"Host": "localhost.example"}, 403),
        ("/page/page.js", {}, 200),
        ("/page/page.js", {"Host": "rebound.example"}, 403),
        ("/page/index.html", {}, 404),
        ("/page/..%2Fweb.py", {}, 404),
        ("/open/invalid", {}, 403),
        ("/ws", UPGRADE_HEADERS, 403),
        ("/targets?mode=calibrate", UPGRADE_HEADERS, 403),
        ("/ws?TOKEN", {}, 400),
        ("/ws?TOKEN", UPGRADE_HEADERS, 101),
        ("/ws?TOKEN", UPGRADE_HEADERS | {"Origin": "http://localhost:8000"}, 101),
        ("/ws?TOKEN", UPGRADE_HEADERS | {"Origin": "https://site.example"}, 403),
        ("/ws?TOKEN", UPGRADE_HEADERS | {"Origin": "http://127.0.0.1.site.example"}, 403),
        ("/ws?TOKEN", UPGRADE_HEADERS | {"Origin": "null"}, 403),
    ],
)
def test_token_host_and_origin_are_checked(daemon, path, headers, status):
    assert send_get(daemon, path, **headers).status == status


def test_ticket_is_exchanged_for_the_token_once(daemon):
    path = urlsplit(daemon.hub.local_status["web_once"]["url"]).path + "?mode=validate"
    assert send_get(daemon, path).headers["Location"] == f"/?mode=validate&{get_url(daemon).query}"
    assert send_get(daemon, path).status == 403
    assert send_get(daemon, urlsplit(daemon.hub.local_status["web_once"]["url"]).path).status == 303


def test_environment_sets_the_token_and_the_allowed_origins(home, monkeypatch):
    monkeypatch.setenv("PACE_WEB_TOKEN", "0123456789abcdef")
    monkeypatch.setenv("PACE_WEB_ORIGINS", "https://Lab.example/, https://other.example")
    with run_fake_daemon(home) as daemon:
        headers = UPGRADE_HEADERS | {"Origin": "https://lab.example"}
        assert send_get(daemon, "/ws", **headers, Authorization="Bearer 0123456789abcdef").status == 101
        assert send_get(daemon, "/ws", **headers).status == 403


@pytest.mark.parametrize(("name", "value"), [("PACE_WEB_TOKEN", "x" * 15), ("PACE_WEB_ORIGINS", "*")])
def test_unsafe_environment_value_is_rejected(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=name):
        serve.create_outputs(None, 0, False)


@pytest.mark.parametrize(
    ("send_invalid", "max_repeats"),
    [
        (lambda client: client.send("<b>"), 1),
        (lambda client: client.send(json.dumps({"type": "x" * limits.MAX_MESSAGE_BYTES})), 1),
        (lambda client: client.sock.sendall(b"\xff" * 20), 1),
        (lambda client: client.send('{"type":"unsubscribe"}'), 200 * limits.MAX_MESSAGES_PER_S),
        (lambda client: client.ping(), 200 * limits.MAX_MESSAGES_PER_S),
    ],
    ids=["not json", "too long", "invalid frame", "message flood", "ping flood"],
)
def test_invalid_client_is_disconnected_and_others_are_unaffected(daemon, send_invalid, max_repeats):
    with open_websocket(daemon) as valid_client, open_websocket(daemon) as invalid_client:
        send_request(valid_client, type="subscribe")
        read_message(invalid_client, "hello")
        with contextlib.suppress(OSError, WebSocketException):
            for _ in range(max_repeats):
                send_invalid(invalid_client)
                if daemon.hub.get_status()["clients"] == 1:
                    break
        wait_until(lambda: daemon.hub.get_status()["clients"] == 1)
        assert send_request(valid_client, "status", type="status")["clients"] == 1


def test_ping_is_answered_with_its_payload(daemon):
    with open_websocket(daemon) as client:
        read_message(client, "hello")
        client.ping("payload")
        frame = client.recv_frame()
    assert (frame.opcode, frame.data) == (ABNF.OPCODE_PONG, b"payload")


@pytest.mark.parametrize(
    ("path", "media_type"),
    [("/?TOKEN", "html"), ("/page/page.css", "css"), ("/page/limits.js", "javascript")],
)
def test_files_have_their_media_type_and_the_security_headers(daemon, path, media_type):
    headers = send_get(daemon, path).headers
    assert headers.get_content_type() == f"text/{media_type}"
    assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
    assert (headers["Referrer-Policy"], headers["Cache-Control"]) == ("no-referrer", "no-store")


def test_stalled_client_is_disconnected(daemon):
    with open_websocket(daemon) as stalled:
        send_request(stalled, type="subscribe")
        wait_until(
            lambda: (
                [daemon.hub.publish(daemon.create_sample()) for _ in range(300)]
                and not daemon.hub.get_status()["clients"]
            )
        )


def test_idle_connections_are_limited(daemon):
    url = get_url(daemon)
    with contextlib.ExitStack() as stack:
        for _ in range(MAX_CONNECTIONS):
            connection = stack.enter_context(contextlib.closing(http.client.HTTPConnection(url.netloc)))
            connection.request("HEAD", "/page/dom.js")
            connection.getresponse()
        extra = stack.enter_context(socket.create_connection((url.hostname, url.port), TIMEOUT_S))
        assert extra.recv(1) == b""


def test_fuzzed_requests_are_rejected_without_a_server_error(daemon):
    url = get_url(daemon)
    paths = st.sampled_from([b"/", b"/ws?token=", b"/open/", b"/targets?mode=", b"/?token=%"])

    @given(
        paths, st.binary(max_size=12), st.sampled_from([b"Origin", b"Authorization"]), st.binary(max_size=12)
    )
    def send_fuzzed_request(path, suffix, name, value):
        with socket.create_connection((url.hostname, url.port), TIMEOUT_S) as connection:
            connection.sendall(
                b"GET %b%b HTTP/1.1\r\nHost: localhost\r\n%b: %b\r\n\r\n" % (path, suffix, name, value)
            )
            assert connection.recv(12)[-3:] in (b"400", b"403")

    send_fuzzed_request()


def test_stop_closes_every_connection(home):
    with contextlib.ExitStack() as stack:
        with run_fake_daemon(home) as daemon:
            clients = [
                stack.enter_context(open_websocket(daemon, path))
                for path in ("/ws?", "/targets?mode=validate")
            ]
            read_message(clients[1], "target")
        for client in clients:
            with pytest.raises((WebSocketException, ConnectionError)):
                read_message(client, "nonexistent")
    assert daemon.hub.get_status()["frozen_by_clients"] == 0
