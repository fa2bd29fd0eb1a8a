"""The platform module for Linux: X11, and the caret and the focus from AT-SPI. It never requests text."""

import os
from collections import deque
from contextlib import suppress
from typing import Any

from jeepney import DBusErrorResponse
from jeepney.io.blocking import DBusConnection, open_dbus_connection
from jeepney.wrappers import unwrap_msg
from Xlib import display as x_display
from Xlib import error as x_error

from pace_core.desktop import atspi
from pace_core.desktop.atspi import ATSPI, PASSWORD_ROLE, ROOT_PATH, START_TIMEOUT_S, Widget
from pace_core.desktop.caret import Rectangle, compute_caret_point
from pace_core.desktop.password_focus import PasswordFocusTracker
from pace_core.errors import PaceError

ACCESS_DENIED = "the display does not let programs listen: on X11, enable the RECORD extension"
CALL_TIMEOUT_S = 0.3  # a slower reply would be stale

_SCREEN_COORDINATES = 0


def check_session() -> None:
    """Raise PaceError unless this is an X11 session whose display accepts pynput's connection."""
    if os.environ.get("XDG_SESSION_TYPE") == "wayland" or os.environ.get("WAYLAND_DISPLAY"):
        raise PaceError("Wayland does not let programs listen to input: log in to an X11 session")
    if not os.environ.get("DISPLAY"):
        raise PaceError("there is no display: DISPLAY is not set")
    try:
        import pynput  # noqa: F401
    except ImportError as error:
        raise PaceError("the display cannot be reached: check DISPLAY and XAUTHORITY") from error


class CaretSource:
    """Not thread-safe. Raises PaceError if the accessibility bus is absent or disconnects."""

    def __init__(self) -> None:
        self._signals: deque[Any] = deque(maxlen=1)
        try:
            self._bus = open_dbus_connection(atspi.get_bus_address(), auth_timeout=START_TIMEOUT_S)
            rule, requests = atspi.create_subscription("TextCaretMoved")
            self._bus.filter(rule, queue=self._signals)
            for request in requests:
                _send_request(self._bus, request)
            self._display = x_display.Display()
        except (OSError, ValueError, RuntimeError, DBusErrorResponse, x_error.DisplayError) as error:
            raise PaceError(f"the accessibility bus does not answer ({error})") from error

    def wait_for_move(self, timeout_s: float) -> tuple[Widget, int] | None:
        """Return the widget whose caret moved and the new character offset, or None on timeout."""
        try:
            signal = self._bus.recv_until_filtered(self._signals, timeout=timeout_s)
        except TimeoutError:
            return None
        except OSError as error:
            raise PaceError("the accessibility bus has gone") from error
        if len(signal.body) < 2 or not isinstance(signal.body[1], int):
            return None
        return atspi.get_sender(signal), signal.body[1]

    def locate_caret(self, widget: Widget, offset: int) -> tuple[int, int] | None:
        """Return the result of `compute_caret_point`, or None for a password field or an invalid reply."""
        with suppress(OSError, ValueError, TypeError, DBusErrorResponse, x_error.XError):
            (role,) = self._call_method(widget, f"{ATSPI}.Accessible.GetRole")
            if role != PASSWORD_ROLE and offset >= 1:
                # Query the preceding letter: some toolkits have no rectangle for the end of the text.
                arguments = (offset - 1, _SCREEN_COORDINATES)
                letter = self._call_method(widget, f"{ATSPI}.Text.GetCharacterExtents", "iu", arguments)
                reported = self._get_reported_window(widget)
                return compute_caret_point(letter, reported, self._get_focused_window())
        return None

    def close(self) -> None:
        self._bus.close()
        with suppress(x_error.ConnectionClosedError):
            self._display.close()

    def _call_method(self, widget: Widget, qualified_name: str, *arguments: Any) -> Any:
        return _send_request(self._bus, atspi.create_call(widget, qualified_name, *arguments), CALL_TIMEOUT_S)

    def _get_reported_window(self, widget: Widget) -> Rectangle:
        """Return the widget's top-level window, as its toolkit reports it."""
        for _ in range(atspi.MAX_WIDGET_DEPTH):
            ((_, parent),) = self._call_method(widget, *atspi.GET_PARENT)
            if parent[1] == ROOT_PATH:
                break
            widget = parent
        return self._call_method(widget, f"{ATSPI}.Component.GetExtents", "u", (_SCREEN_COORDINATES,))[0]

    def _get_focused_window(self) -> Rectangle:
        """Return the top-level window with the keyboard focus, as the X server reports it."""
        root, window = self._display.screen().root, self._display.get_input_focus().focus
        if isinstance(window, int) or window == root:  # with no window manager, focus follows the pointer
            window = root.query_pointer().child or root
        while window != root and (parent := window.query_tree().parent) != root:
            window = parent
        geometry = window.get_geometry()
        return geometry.x, geometry.y, geometry.width, geometry.height


def _send_request(bus: DBusConnection, message: Any, timeout_s: float = START_TIMEOUT_S) -> Any:
    return unwrap_msg(bus.send_and_get_reply(message, timeout=timeout_s))


def open_caret_source() -> CaretSource:
    return CaretSource()


def open_focus_tracker() -> PasswordFocusTracker:
    return PasswordFocusTracker()
