"""Tracks through AT-SPI when a password field has the focus. It requests only roles, states and the tree."""

import asyncio
import threading
import time
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from jeepney import DBusErrorResponse
from jeepney.io.asyncio import open_dbus_router
from jeepney.wrappers import unwrap_msg

from pace_core.desktop import atspi
from pace_core.desktop.atspi import ATSPI, PASSWORD_ROLE, ROOT_PATH, Widget

POLL_INTERVAL_S = 0.1  # of a focused password field's state, as a program may lose the focus with no signal
HANG_TIMEOUT_S = 5.0  # a field counts as focused for this long after its program's last reply
MARGIN_S = 0.3  # extends each interval at both ends: input and focus changes arrive with different latencies
HISTORY_S = 60.0
SEARCH_TIMEOUT_S = 1.0  # the constructor waits this long for the initial search, which then continues
MAX_SEARCHED_WIDGETS = 5000  # for each program

_SIGNALS = (("StateChanged", "focused"), ("PropertyChange", "accessible-role"))
_ACTIVE, _FOCUSED, _SHOWING, _MANAGES_DESCENDANTS = (1 << bit for bit in (1, 12, 25, 31))


@dataclass(eq=False, slots=True)
class _Interval:
    start: float
    end: float


class PasswordFocusTracker:
    """Runs on its own thread until closed. Calls are concurrent, so a hung program delays no other.
    With no accessibility bus it finds no field."""

    def __init__(self) -> None:
        self._intervals: tuple[_Interval, ...] = ()  # replaced, never mutated, so readers need no lock
        self._tasks: set[asyncio.Task[None]] = set()
        self._last_focused: Widget | None = None
        self._is_ready = threading.Event()
        self._loop = asyncio.new_event_loop()
        self._main_task = self._loop.create_task(self._track_focus())
        threading.Thread(target=self._run_loop, name="pace-focus", daemon=True).start()
        self._is_ready.wait(atspi.START_TIMEOUT_S)

    def was_focused(self, t: float) -> bool:
        return any(interval.start <= t <= interval.end for interval in self._intervals)

    def close(self) -> None:
        with suppress(RuntimeError):  # the loop has already ended
            self._loop.call_soon_threadsafe(self._main_task.cancel)

    def _run_loop(self) -> None:
        # The caret source uses the same bus, and reports its absence or loss.
        with suppress(Exception, asyncio.CancelledError), asyncio.Runner(loop_factory=lambda: self._loop):
            self._loop.run_until_complete(self._main_task)
        self._is_ready.set()

    async def _track_focus(self) -> None:
        start = time.monotonic()
        signals: asyncio.Queue[Any] = asyncio.Queue()
        async with open_dbus_router(atspi.get_bus_address()) as self._router:
            for member, detail in _SIGNALS:
                rule, requests = atspi.create_subscription(member, detail)
                self._router.filter(rule, queue=signals)
                for request in requests:
                    unwrap_msg(await self._router.send_and_get_reply(request))
            for program in await self._call_method((f"{ATSPI}.Registry", ROOT_PATH), "GetChildren"):
                self._start_task(self._search_program(program, start))
            self._loop.call_later(SEARCH_TIMEOUT_S, self._is_ready.set)
            searches = asyncio.gather(*self._tasks, return_exceptions=True)
            searches.add_done_callback(lambda _: self._is_ready.set())
            while True:
                signal = await signals.get()
                widget = atspi.get_sender(signal)
                if signal.body[:2] == ("focused", 1):
                    self._last_focused = widget
                if widget == self._last_focused and signal.body[:2] != ("focused", 0):
                    self._start_task(self._watch_widget(widget, time.monotonic()))

    async def _search_program(self, program: Widget, start: float) -> None:
        """Watch the widgets in `program`'s active window that were focused before the subscription."""
        stack = [(window, _ACTIVE) for window in await self._call_method(program, "GetChildren")]
        for _ in range(MAX_SEARCHED_WIDGETS):
            if not stack:
                return
            widget, required_state = stack.pop()
            with suppress(DBusErrorResponse):  # the widget was destroyed
                state = await self._get_state(widget)
                if state & _FOCUSED:
                    self._last_focused = self._last_focused or widget
                    self._start_task(self._watch_widget(widget, start))
                if state & required_state and not state & _MANAGES_DESCENDANTS:
                    stack += [(child, _SHOWING) for child in await self._call_method(widget, "GetChildren")]

    async def _watch_widget(self, widget: Widget, start: float) -> None:
        """Record the focus of `widget` from `start`. It counts as a password field until its role is known,
        and stays one if the user reveals its text, which changes the role."""
        now = time.monotonic()
        interval = _Interval(start, now + HANG_TIMEOUT_S)
        self._intervals = (*(other for other in self._intervals if other.end > now - HISTORY_S), interval)
        try:
            if await self._call_method(widget, "GetRole") != PASSWORD_ROLE:
                self._intervals = tuple(other for other in self._intervals if other is not interval)
                return
            interval.start -= MARGIN_S
            window, was_active = await self._find_window(widget), False
            while await self._get_state(widget) & _FOCUSED:
                # Chromium keeps the state in an inactive window. A popup may never become active.
                if await self._get_state(window) & _ACTIVE:
                    was_active = True
                elif was_active or self._last_focused != widget:
                    return
                interval.end = time.monotonic() + HANG_TIMEOUT_S
                if interval not in self._intervals:  # it expired during a hang
                    self._intervals += (interval,)
                await asyncio.sleep(POLL_INTERVAL_S)
        finally:
            interval.end = min(interval.end, time.monotonic() + MARGIN_S)

    async def _find_window(self, widget: Widget) -> Widget:
        """Return the topmost ancestor of `widget` below its program."""
        with suppress(DBusErrorResponse):
            for _ in range(atspi.MAX_WIDGET_DEPTH):
                _, parent = await self._send_request(atspi.create_call(widget, *atspi.GET_PARENT))
                if parent[1] in (ROOT_PATH, "/org/a11y/atspi/null"):
                    break
                widget = parent
        return widget

    async def _get_state(self, widget: Widget) -> int:
        return (await self._call_method(widget, "GetState"))[0]

    async def _call_method(self, widget: Widget, name: str) -> Any:
        return await self._send_request(atspi.create_call(widget, f"{ATSPI}.Accessible.{name}"))

    async def _send_request(self, request: Any) -> Any:
        return unwrap_msg(await self._router.send_and_get_reply(request))[0]

    def _start_task(self, coroutine: Coroutine[Any, Any, None]) -> None:
        task = self._loop.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._discard_task)

    def _discard_task(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # a program that exits or sends an invalid reply ends only its own task
