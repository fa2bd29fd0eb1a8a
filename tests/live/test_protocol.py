"""The protocol, the local socket and the client, with a stub tracker."""

import asyncio
import json
import math
import os
import socket
import threading
import time
from contextlib import ExitStack

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pace_core import Event, EventKind, HeadPose, InputError, PaceError, Reason, Sample, limits
from pace_core.live import Client, local_socket
from pace_core.live.client import get_default_socket_path
from pace_core.live.controls import Controls
from pace_core.live.hub import Hub
from pace_core.live.local_socket import LocalSocket
from pace_core.live.messages import Command, CommandKind, Marker, OwnClick, TrackerStatus
from pace_core.live.outputs import run_outputs
from pace_core.live.protocol import ClientSession
from tests.helpers import SCREEN, TIMEOUT_S, StubCapture, complete_commands, wait_until


@pytest.fixture
def hub(home):
    """A hub on the local socket. Its requests are appended to `hub.taken`."""
    hub, done = Hub(SCREEN), threading.Event()
    hub.taken, hub.controls = [], Controls(hub, StubCapture(), None)

    def take_requests():
        while not done.wait(0.005):
            requests = hub.take_requests()
            hub.taken += [request for request in requests if request != Command(CommandKind.UPDATE_STATUS)]
            hub.update_status(TrackerStatus())
            complete_commands(requests)

    tracker = threading.Thread(target=take_requests)
    tracker.start()
    with run_outputs(hub, [LocalSocket(home / "pace.sock")]):
        yield hub
    done.set()
    tracker.join()


class RawClient:
    def __init__(self, home):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(home / "pace.sock"))
        self.socket.settimeout(TIMEOUT_S)
        self.lines = self.socket.makefile("rb")
        self.hello = self.read_message()

    def read_message(self):
        return json.loads(self.lines.readline(), parse_constant=pytest.fail)

    def send_request(self, line):
        self.socket.sendall((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n")
        return self.read_message()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lines.close()
        self.socket.close()


def test_client_requests_reach_tracker_in_order(hub, home):
    now = time.monotonic()
    hub.clock = lambda: now
    with Client() as client:
        client.learning(False)
        client.event("target", -5, 7.5, now - 1)
        client.marker('<b>"é"\n')
        client.own_click(1, 2)
        client.pause()
        client.resume()
        client.pause()
        client.reset()
        status = client.status()
    assert wait_until(lambda: len(hub.taken) == 8)
    assert hub.taken == [
        Command(CommandKind.LEARN, False),
        Event(EventKind.TARGET, -5, 7.5, now - 1),
        Marker('<b>"é"\n', now),
        OwnClick(1, 2, now),
        *(Command(CommandKind.PAUSE, paused) for paused in (True, False, True)),
        Command(CommandKind.RESET, False),
    ]
    assert (status["paused"], status["learning"], status["clients"]) == (True, False, 1)
    assert (home / "pace.sock").stat().st_mode & 0o777 == 0o600


def test_client_receives_published_samples_unchanged(hub):
    head = HeadPose(1, 2, 3, 0.5, 0.5, 0.2)
    sample = Sample(1.5, Reason.OK, 3.0, 4.0, False, 50.0, 1.2, 7, head, 9, Reason.EYES_HIDDEN)
    done = threading.Event()

    def publish_samples():
        while not done.wait(0.01):
            hub.publish(sample)
            hub.publish(Sample(2.0, Reason.BLINK))

    threading.Thread(target=publish_samples).start()
    try:
        with Client() as client:
            samples = client.samples()
            received = next(each for each in samples if each.valid)
            assert received == sample and received.advice == Reason.EYES_HIDDEN.advice
            client.marker("inside the loop")
            invalid = next(samples)
    finally:
        done.set()
    assert invalid.reason is Reason.BLINK and math.isnan(invalid.x)


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        ({"type": "event", "kind": "tap", "x": 1, "y": 1}, "unknown event kind"),
        ({"type": "event", "kind": "click", "x": "1", "y": 1}, '"x" must be a number'),
        ({"type": "event", "kind": "click", "x": True, "y": 1}, '"x" must be a number'),
        ({"type": "event", "kind": "click", "x": 10**400, "y": 1}, '"x" must be a number'),
        ({"type": "event", "kind": "click", "x": math.nan, "y": 1}, "finite"),
        ({"type": "event", "kind": "click", "x": 1, "y": 1, "t": 1.8e12}, "samples' clock"),
        ({"type": "event", "kind": "click", "x": 1, "y": 1, "age": 3}, "last 2 s"),
        ({"type": "marker", "text": "x" * 4097}, "4096 characters"),
        ({"type": "marker", "text": "\ud800"}, "Unicode"),
        ({"type": "learning", "on": "off"}, "true or false"),
        ({"type": "dance"}, "unknown message type"),
    ],
)
def test_invalid_request_is_refused_without_disconnecting(hub, home, message, cause):
    with RawClient(home) as client:
        reply = client.send_request(message | {"id": 5})
        assert (reply["type"], reply["id"]) == ("error", 5) and cause in reply["message"]
        assert client.send_request({"type": "status"})["type"] == "status"
    assert hub.taken == []


@pytest.mark.parametrize("line", [b"GET / HTTP/1.1", b"[1]", b"\xff\xfe\x00", b"[" * 9000, b" " * 20_000])
def test_malformed_or_oversized_message_disconnects_client(hub, home, line):
    with RawClient(home) as client:
        assert client.send_request(line)["fatal"]
        wait_until(lambda: hub.get_status()["clients"] == 0)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9) | st.just("click"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=2), inner, max_size=2),
    max_leaves=3,
)
types = st.sampled_from(["event", "marker", "own_click", "learning", "status", "subscribe", "unsubscribe"])
fields = dict.fromkeys(["id", "kind", "x", "y", "t", "age", "text", "on", "detail"], values)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow], max_examples=150)
@given(st.fixed_dictionaries({"type": types | values}, optional=fields) | st.binary(max_size=40))
def test_any_message_receives_one_strict_json_reply(hub, home, message):
    with RawClient(home) as client:
        assert client.send_request(message)["type"] in ("ok", "error", "status")


def test_rate_limit_disconnects_only_the_offending_client(hub, home):
    with RawClient(home) as flooding_client, Client() as other:
        flooding_client.socket.sendall(b'{"type":"status","detail":true}\n' * 1000)
        while (reply := flooding_client.read_message())["type"] == "status":
            assert other.status()["clients"] >= 1
        assert reply["fatal"] and "too many messages" in reply["message"]


def test_client_count_is_limited(hub):
    with ExitStack() as stack:
        for _ in range(limits.MAX_CLIENTS):
            stack.enter_context(Client())
        with pytest.raises(InputError, match="too many clients"):
            Client()
    wait_until(lambda: hub.get_status()["clients"] == 0)
    Client().close()


def test_stalled_client_is_disconnected_without_affecting_others(hub, home):
    with RawClient(home) as stalled, RawClient(home) as reading:
        for client in (stalled, reading):
            assert client.send_request({"type": "subscribe"}) == {"type": "ok"}
        for first in range(0, 20_000, 200):
            for t in range(first, first + 200):
                hub.publish(Sample(t, Reason.NO_FACE))
            assert [reading.read_message()["t"] for _ in range(200)] == list(range(first, first + 200))
            if hub.get_status()["clients"] == 1:
                break
        assert hub.get_status()["clients"] == 1


def test_local_socket_replaces_only_a_stale_socket(hub, home):
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(home / "stale.sock"))
    with pytest.raises(PaceError, match="no daemon is listening"):
        Client(home / "stale.sock")
    with run_outputs(Hub(SCREEN), [LocalSocket(home / "stale.sock")]):
        client = Client(home / "stale.sock")
    with client, pytest.raises(PaceError, match=r"broken|closed"):
        client.status()
    (home / "notes").write_text("mine")
    for name, cause in (
        ("pace.sock", "another daemon"),
        ("notes", "cannot listen"),
        ("x" * 200, "too long"),
    ):
        with pytest.raises(PaceError, match=cause), run_outputs(Hub(SCREEN), [LocalSocket(home / name)]):
            pass
    assert (home / "notes").read_text() == "mine"
    Client().close()


def test_hello_states_protocol_clock_and_screen(hub, home):
    hub.clock = lambda: 12.5
    with RawClient(home) as client:
        assert client.hello.pop("screen")["width"] == 1920
        assert client.hello == {"type": "hello", "protocol": 1, "t": 12.5}
        assert client.send_request({"type": "marker", "text": "a", "age": 0.5, "id": "m"}) == {
            "type": "ok",
            "id": "m",
        }
    assert wait_until(lambda: hub.taken) == [Marker("a", 12.0)]


@pytest.mark.parametrize("local", [True, False])
def test_local_status_is_sent_only_to_local_clients(local):
    hub, replies = Hub(SCREEN), []
    hub.local_status["web"], hub.controls = "secret", Controls(hub, StubCapture(), None)

    async def send(text):
        replies.append(json.loads(text))

    async def generate_requests():
        yield '{"type": "status"}'

    asyncio.run(ClientSession(hub, "test", send, pytest.fail, local).run(generate_requests()))
    assert replies[1]["type"] == "status" and ("web" in replies[1]) is local


@pytest.mark.parametrize("message", [{"type": "reset", "all": True}, {"type": "use_profile", "profile": "a"}])
def test_only_local_clients_reach_other_setups_and_profiles(hub, message):
    replies = []

    async def send(text):
        replies.append(json.loads(text))

    async def generate_requests():
        yield json.dumps(message)

    asyncio.run(ClientSession(hub, "web", send, pytest.fail).run(generate_requests()))
    assert "only a client of the local socket" in replies[1]["message"] and hub.taken == []


def test_relative_runtime_directory_is_ignored(home, monkeypatch):
    monkeypatch.chdir(home)
    monkeypatch.setenv("XDG_RUNTIME_DIR", ".")
    assert get_default_socket_path().parent.name == f"pace-{os.getuid()}"


def test_second_daemon_falls_back_to_a_socket_named_by_its_pid(hub, home):
    second = Hub(SCREEN)
    second.controls = hub.controls
    with run_outputs(second, [LocalSocket()]), Client(second.notices[0].split()[-1]) as client:
        assert client.status()["socket"] == str(home / f"pace-{os.getpid()}.sock")
    assert [path.name for path in home.glob("*.sock")] == ["pace.sock"]


def test_local_socket_is_skipped_without_unix_sockets(monkeypatch):
    monkeypatch.setattr(local_socket, "socket", object())
    hub = Hub(SCREEN)
    with run_outputs(hub, [LocalSocket()]):
        assert "no local socket" in hub.notices[0] and not hub.local_status
