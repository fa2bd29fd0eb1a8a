"""Converts the desktop's mouse and keyboard input to events, on any platform."""

import math
import queue
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from typing import Any, Self

from pace_core.desktop.gestures import GestureRecogniser
from pace_core.errors import PaceError
from pace_core.samples import Event, EventKind

# The platform module defines `check_session`, `open_caret_source`, `open_focus_tracker` and `ACCESS_DENIED`.
PLATFORM_MODULE = "pace_core.desktop.linux" if sys.platform == "linux" else "pace_core.desktop.generic"

OK = "ok"
MIN_KEY_INTERVAL_S = 0.5  # with the caret's grid, too little information to reconstruct text
# The caret moves within a few ms of its key press, and either may be reported first.
KEY_TO_CARET_S = 0.25
CARET_TO_KEY_S = 0.05
START_TIMEOUT_S = 10.0  # pynput waits indefinitely if the display denies access
POLL_INTERVAL_S = 0.25  # bounds the delay of a shutdown
_SHORTCUT_MODIFIERS = {"ctrl", "ctrl_l", "ctrl_r", "alt", "alt_l", "cmd", "cmd_l", "cmd_r"}


class InputListener:
    """Calls `deliver` from its own threads while entered. `mouse` and `caret` are "ok", or the reason why
    that input is unavailable. Which key was pressed is not stored, and never leaves `handle_key_press`.
    No event is delivered while a password field has the focus, or if one had it at the event's time."""

    def __init__(self, deliver: Callable[[Event], None], learn_injected: bool = False) -> None:
        self.mouse = self.caret = "off"
        self._deliver, self._learn_injected = deliver, learn_injected
        self._button_changes: queue.SimpleQueue[tuple[bool, float, float, float] | None] = queue.SimpleQueue()
        self._is_modifier_down = self._is_stopping = False
        self._letter_time = -math.inf
        self._letter_typed = threading.Event()
        self._focus_tracker: Any = None
        self._listeners: list[Any] = []
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        try:
            platform = import_module(PLATFORM_MODULE)
            self._focus_tracker = platform.open_focus_tracker()  # first: it needs no X11 session
            platform.check_session()
            from pynput import keyboard, mouse

            self._start_listener(mouse.Listener(on_click=self.handle_button), platform.ACCESS_DENIED)
            self._start_thread(self._run_mouse_loop)
            self.mouse = OK
            caret_source = platform.open_caret_source()
            key_listener = keyboard.Listener(self.handle_key_press, self.handle_key_release)
            self._start_listener(key_listener, platform.ACCESS_DENIED)
            self._start_thread(self._run_caret_loop, caret_source)
            self.caret = OK
        except (PaceError, ImportError) as error:
            self.caret = str(error)
            self.mouse = OK if self.mouse == OK else str(error)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_stopping = True
        self._button_changes.put(None)
        for listener in self._listeners:
            self._start_thread(_call_ignoring_errors, listener.stop)  # `stop` blocks if the display hangs
        for thread in self._threads:
            thread.join(2 * POLL_INTERVAL_S)
        if tracker := self._focus_tracker:
            self._focus_tracker = None
            tracker.close()

    def was_password_focused(self, t: float) -> bool:
        """Return whether a password field had the focus at `t`, a `time.monotonic()` of the last minute.
        Thread-safe and non-blocking. False unless the listener is entered."""
        tracker = self._focus_tracker
        return tracker is not None and tracker.was_focused(t)

    def handle_button(self, x: float, y: float, button: Any, pressed: bool, injected: bool) -> None:
        """Queue a change of the left button. pynput's callbacks must not block, or they stall the desktop."""
        if button.name == "left" and (self._learn_injected or not injected):
            self._button_changes.put((pressed, float(x), float(y), time.monotonic()))

    def handle_key_press(self, key: Any, injected: bool) -> None:
        self._is_modifier_down |= getattr(key, "name", None) in _SHORTCUT_MODIFIERS
        is_letter = (getattr(key, "char", None) or "").isalpha() and not self._is_modifier_down
        if is_letter and (self._learn_injected or not injected):
            self._letter_time = time.monotonic()
            self._letter_typed.set()

    def handle_key_release(self, key: Any) -> None:
        if getattr(key, "name", None) in _SHORTCUT_MODIFIERS:
            self._is_modifier_down = False  # any modifier, as Shift can rename one between press and release

    def _start_listener(self, listener: Any, denied_message: str) -> None:
        listener.run = partial(_call_ignoring_errors, listener.run)
        listener.start()
        waiter = threading.Thread(target=listener.wait, daemon=True)  # `wait` has no timeout
        waiter.start()
        waiter.join(START_TIMEOUT_S)
        self._listeners.append(listener)
        if waiter.is_alive() or not getattr(listener, "IS_TRUSTED", True):
            raise PaceError(denied_message)

    def _start_thread(self, target: Callable[..., None], *arguments: Any) -> None:
        self._threads.append(threading.Thread(target=target, args=arguments, name="pace-input", daemon=True))
        self._threads[-1].start()

    def _deliver_unless_secret(self, event: Event) -> None:
        if not (any(map(self.was_password_focused, (event.t, time.monotonic()))) or self._is_stopping):
            self._deliver(event)

    def _run_mouse_loop(self) -> None:
        recogniser = GestureRecogniser()
        while not self._is_stopping:
            timeout_s = min(max(recogniser.deadline - time.monotonic(), 0), POLL_INTERVAL_S)
            with suppress(queue.Empty):
                if change := self._button_changes.get(timeout=timeout_s):
                    (recogniser.handle_press if change[0] else recogniser.handle_release)(*change[1:])
            now = time.monotonic() if self._button_changes.empty() else -math.inf  # handle a backlog first
            for event in recogniser.pop_events(now):
                self._deliver_unless_secret(event)
            if not (self._is_stopping or self._listeners[0].is_alive()):
                self.mouse = self.caret = "the display has gone: start PACE again"
                return

    def _run_caret_loop(self, source: Any) -> None:
        earliest = -math.inf
        try:
            with closing(source):
                while not self._is_stopping:
                    move = source.wait_for_move(POLL_INTERVAL_S)
                    t = self._wait_for_letter(earliest) if move else None
                    if t and (point := source.locate_caret(*move)):
                        earliest = t + MIN_KEY_INTERVAL_S
                        self._deliver_unless_secret(Event(EventKind.KEY, point[0], point[1], t))
        except Exception as error:  # from the bus or the display; clicks may still work
            self.caret = str(error)

    def _wait_for_letter(self, earliest: float) -> float | None:
        """Return the time of the letter that just moved the caret, or None if none came since `earliest`."""
        if time.monotonic() < earliest:
            return None
        self._letter_typed.clear()
        earliest = max(earliest, time.monotonic() - KEY_TO_CARET_S)
        if self._letter_time < earliest:
            self._letter_typed.wait(CARET_TO_KEY_S)
        return self._letter_time if self._letter_time >= earliest else None


def _call_ignoring_errors(function: Callable[[], None]) -> None:
    with suppress(Exception):  # pynput raises once the display disconnects, which `_run_mouse_loop` reports
        function()
