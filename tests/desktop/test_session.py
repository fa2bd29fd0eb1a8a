"""The screen lock and sleep, on real buses with mock services."""

import os
import queue
import shutil
import socket
import subprocess
import threading
from contextlib import ExitStack, suppress

import pytest
from jeepney import DBusAddress, HeaderFields, MessageType, message_bus, new_method_return, new_signal
from jeepney.io.blocking import open_dbus_connection

from pace_core.desktop import session
from pace_core.desktop.session import LOCKED, SLEEPING, watch_session
from tests.helpers import TIMEOUT_S, wait_until
from tests.live.test_controls import FakeCamera, run_daemon

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("dbus-daemon"), reason="needs dbus-daemon"),
]
LOGIND = "org.freedesktop.login1"


class MockService:
    """Owns `name`, and answers as logind or a screensaver does. `inhibitors` are the peers of its locks."""

    def __init__(self, bus, name, **flags):
        self.name, self.flags, self.inhibitors = name, flags, queue.Queue()
        self._connection = open_dbus_connection(bus, enable_fds=True)
        self._connection.send_and_get_reply(message_bus.RequestName(name))
        self._thread = threading.Thread(target=self._answer_calls)
        self._thread.start()

    def set_flag(self, flag, value):
        self.flags[flag] = value
        path, interface, *signal = {
            "GetActive": ("/ScreenSaver", self.name, "ActiveChanged", "b", (value,)),
            "PreparingForSleep": (
                "/org/freedesktop/login1",
                f"{LOGIND}.Manager",
                "PrepareForSleep",
                "b",
                (value,),
            ),
            "LockedHint": (
                "/org/freedesktop/login1/session/_32",
                "org.freedesktop.DBus.Properties",
                "PropertiesChanged",
                "sa{sv}as",
                (f"{LOGIND}.Session", {flag: ("b", value)}, []),
            ),
        }[flag]
        self._connection.send(new_signal(DBusAddress(path, interface=interface), *signal))

    def close(self):
        with suppress(OSError):
            self._connection.sock.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._connection.close()

    def _answer_calls(self):
        with suppress(OSError):
            while call := self._connection.receive():
                if call.header.message_type is MessageType.method_call:
                    self._answer_call(call, call.header.fields[HeaderFields.member])

    def _answer_call(self, call, member):
        if member == "Inhibit":
            assert (call.body[0], call.body[3]) == ("sleep", "delay")
            peer, lock = socket.socketpair()
            with lock:
                self._connection.send(new_method_return(call, "h", (lock,)))
            self.inhibitors.put(peer)
        elif member == "Get":
            self._connection.send(new_method_return(call, "v", (("b", self.flags.get(call.body[1], False)),)))
        else:
            self._connection.send(new_method_return(call, "b", (self.flags.get(member, False),)))


@pytest.fixture
def start_service(home, monkeypatch):
    monkeypatch.setattr(session, "START_TIMEOUT_S", TIMEOUT_S)
    with ExitStack() as stack:

        def start(bus, name, **flags):
            address = f"unix:path={home}/{bus}"
            command = ["dbus-daemon", "--session", "--print-address", f"--address={address}"]
            if os.environ.get(f"DBUS_{bus}_BUS_ADDRESS") != address:
                start.bus = stack.enter_context(
                    subprocess.Popen(command, stdout=-1, stderr=subprocess.DEVNULL)
                )
                stack.callback(start.bus.kill)
                start.bus.stdout.readline()
                monkeypatch.setenv(f"DBUS_{bus}_BUS_ADDRESS", address)
            stack.callback((service := MockService(bus, name, **flags)).close)
            return service

        yield start


@pytest.mark.parametrize(
    ("bus", "name", "flag"),
    [
        ("SYSTEM", LOGIND, "LockedHint"),
        ("SESSION", "org.gnome.ScreenSaver", "GetActive"),
        ("SESSION", "org.freedesktop.ScreenSaver", "GetActive"),
    ],
)
def test_lock_is_reported_at_the_start_and_on_change_and_ends_with_its_service_or_bus(
    start_service, bus, name, flag
):
    service, reasons = start_service(bus, name, **{flag: True}), queue.Queue()
    with watch_session(reasons.put):
        assert reasons.get_nowait() == LOCKED
        for is_locked in (False, True):
            service.set_flag(flag, is_locked)
            assert reasons.get(timeout=TIMEOUT_S) == (LOCKED if is_locked else "")
        service.close()
        assert reasons.get(timeout=TIMEOUT_S) == ""
        start_service(bus, name, **{flag: True})
        assert reasons.get(timeout=TIMEOUT_S) == LOCKED
        start_service.bus.kill()
        assert reasons.get(timeout=TIMEOUT_S) == ""


def test_daemon_releases_the_camera_before_sleep_and_reopens_it_after_the_unlock(start_service, monkeypatch):
    monkeypatch.setattr("pace_core.camera.capture.RELEASE_TIMEOUT_S", TIMEOUT_S)
    logind, screensaver = start_service("SYSTEM", LOGIND), start_service("SESSION", "org.gnome.ScreenSaver")
    with run_daemon(camera := FakeCamera()) as client:
        wait_until(lambda: camera.is_open)
        with logind.inhibitors.get(timeout=TIMEOUT_S) as inhibitor:
            inhibitor.settimeout(TIMEOUT_S)
            logind.set_flag("PreparingForSleep", True)
            assert inhibitor.recv(1) == b"" and not camera.is_open
        wait_until(lambda: client.status()["camera"] == SLEEPING)
        screensaver.set_flag("GetActive", True)
        logind.set_flag("PreparingForSleep", False)
        wait_until(lambda: client.status()["camera"] == LOCKED)
        screensaver.set_flag("GetActive", False)
        wait_until(lambda: client.status()["camera"] == "ok")
    with logind.inhibitors.get(timeout=TIMEOUT_S) as inhibitor:
        inhibitor.settimeout(TIMEOUT_S)
        assert inhibitor.recv(1) == b""
