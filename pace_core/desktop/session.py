"""Reports when the screen is locked or the machine sleeps, from logind and the desktops' screensavers."""

import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from jeepney import (
    DBusAddress,
    DBusErrorResponse,
    MatchRule,
    MessageFlag,
    Properties,
    message_bus,
    new_method_call,
)
from jeepney.io.blocking import DBusConnection, open_dbus_connection
from jeepney.wrappers import unwrap_msg

LOCKED = "the camera is released while the screen is locked"
SLEEPING = "the camera is released while the machine sleeps"
START_TIMEOUT_S, REPLY_TIMEOUT_S = 1.0, 5.0

_LOGIND, _LOGIND_PATH = "org.freedesktop.login1", "/org/freedesktop/login1"
_MANAGER = DBusAddress(_LOGIND_PATH, _LOGIND, f"{_LOGIND}.Manager")
# This process's session, or for a systemd user service the user's graphical one.
_SESSION = DBusAddress(f"{_LOGIND_PATH}/session/auto", _LOGIND, f"{_LOGIND}.Session")
# KDE's has the freedesktop name.
_SCREENSAVERS = [
    DBusAddress("/" + name.replace(".", "/"), name, name)
    for name in ("org.gnome.ScreenSaver", "org.freedesktop.ScreenSaver")
]


@contextmanager
def watch_session(on_change: Callable[[str], object]) -> Iterator[None]:
    """Call `on_change` from another thread with LOCKED, SLEEPING or "", first with the present state unless
    that is "". Sleep is delayed until it returns. Where a bus or a service is absent, it reports nothing."""
    reasons, lock = dict[_BusWatcher, str](), threading.Lock()

    def update_reason(watcher: _BusWatcher, reason: str) -> None:
        with lock:
            previous = next(filter(None, reasons.values()), "")
            reasons[watcher] = reason
            if (current := next(filter(None, reasons.values()), "")) != previous:
                on_change(current)

    with ExitStack() as cleanup:
        for watcher_class in (_LogindWatcher, _ScreensaverWatcher) if sys.platform == "linux" else ():
            cleanup.callback(watcher_class(update_reason).close)
        yield


class _BusWatcher:
    """A thread that reads the state again after each signal that matches `rules`, and after each change of
    the owner of one of `services`. In between it is blocked."""

    bus: str
    services: tuple[str, ...]
    rules: tuple[MatchRule, ...]

    def __init__(self, report: Callable[["_BusWatcher", str], None]) -> None:
        self._report, self._is_closed, self._is_ready = report, False, threading.Event()
        self._connection: DBusConnection | None = None
        threading.Thread(target=self._watch_bus, name="pace-session", daemon=True).start()
        self._is_ready.wait(START_TIMEOUT_S)

    def close(self) -> None:
        self._is_closed = True
        if self._connection:
            with suppress(OSError):
                self._connection.sock.shutdown(socket.SHUT_RDWR)

    def _watch_bus(self) -> None:
        # The errors of an absent or lost bus are of many types.
        with suppress(Exception), open_dbus_connection(self.bus, enable_fds=True) as connection:
            self._connection, owner_rules = connection, map(_create_owner_rule, self.services)
            with connection.filter(MatchRule(type="signal")) as signals, ExitStack() as resources:
                for rule in (*self.rules, *owner_rules):
                    self._call_method(message_bus.AddMatch(rule))
                while not self._is_closed:
                    with suppress(TimeoutError):  # a service that hangs is asked again
                        self._update_state(resources)
                        self._is_ready.set()
                        connection.recv_until_filtered(signals)
        if not self._is_closed:
            self._report(self, "")
        self._is_ready.set()

    def _update_state(self, resources: ExitStack) -> None:
        raise NotImplementedError

    def _call_method(self, request: Any) -> Any:
        """Return the reply's first value, or None if there is none or the service is absent or refuses."""
        assert self._connection
        request.header.flags |= MessageFlag.no_auto_start
        with suppress(DBusErrorResponse, IndexError):
            return unwrap_msg(self._connection.send_and_get_reply(request, timeout=REPLY_TIMEOUT_S))[0]
        return None


class _LogindWatcher(_BusWatcher):
    """The Lock and Unlock signals are only requests, and need not alternate, so it reads `LockedHint`."""

    bus, services = "SYSTEM", (_LOGIND,)
    rules = (
        MatchRule(type="signal", sender=_LOGIND, member="PrepareForSleep"),
        MatchRule(
            type="signal",
            sender=_LOGIND,
            member="PropertiesChanged",
            path_namespace=f"{_LOGIND_PATH}/session",
        ),
    )
    _inhibitor = None  # a file descriptor that delays sleep while it is open

    def _update_state(self, resources: ExitStack) -> None:
        if self._read_flag(_MANAGER, "PreparingForSleep"):
            self._report(self, SLEEPING)
            resources.close()
            self._inhibitor = None
            return
        self._report(self, LOCKED if self._read_flag(_SESSION, "LockedHint") else "")
        request = new_method_call(
            _MANAGER, "Inhibit", "ssss", ("sleep", "PACE", "Release the camera", "delay")
        )
        if self._inhibitor is None and (inhibitor := self._call_method(request)) is not None:
            self._inhibitor = resources.enter_context(inhibitor)

    def _read_flag(self, address: DBusAddress, name: str) -> bool:
        return self._call_method(Properties(address).get(name)) == ("b", True)


class _ScreensaverWatcher(_BusWatcher):
    bus, services = "SESSION", tuple(address.bus_name for address in _SCREENSAVERS)
    rules = tuple(MatchRule(type="signal", sender=name, member="ActiveChanged") for name in services)

    def _update_state(self, resources: ExitStack) -> None:
        is_active = any(self._call_method(new_method_call(address, "GetActive")) for address in _SCREENSAVERS)
        self._report(self, LOCKED if is_active else "")


def _create_owner_rule(service: str) -> MatchRule:
    rule = MatchRule(type="signal", sender=message_bus.bus_name, member="NameOwnerChanged")
    rule.add_arg_condition(0, service)
    return rule
