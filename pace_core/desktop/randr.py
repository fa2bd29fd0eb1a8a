"""Notification of monitor changes on X11."""

from contextlib import suppress
from typing import Any

from Xlib import display as x_display
from Xlib import error as x_error
from Xlib.ext import randr

_EVENT_MASK = randr.RRScreenChangeNotifyMask | randr.RRCrtcChangeNotifyMask | randr.RROutputChangeNotifyMask


class MonitorWatcher:
    """Avoids polling screeninfo, which leaks memory and starts processes in each call."""

    def __init__(self) -> None:
        self._display: Any = None

    def poll_changes(self) -> bool:
        """Return whether the monitors may have changed since the last call. Connecting counts as a change."""
        if self._display is None:
            with suppress(x_error.DisplayError, x_error.ConnectionClosedError, OSError):
                self._display = x_display.Display()
                if self._display.has_extension("RANDR"):
                    self._display.screen().root.xrandr_select_input(_EVENT_MASK)
                    self._display.sync()
            return self._display is not None
        try:
            return bool([self._display.next_event() for _ in range(self._display.pending_events())])
        except x_error.ConnectionClosedError:
            self._display = None
            return True

    def close(self) -> None:
        if self._display is not None:
            with suppress(x_error.ConnectionClosedError):
                self._display.close()
