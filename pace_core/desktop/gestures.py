"""Classifies presses and releases of the left button as clicks, double clicks and drag ends."""

import math
from dataclasses import replace

from pace_core.samples import Event, EventKind

# GTK's and Qt's default. Every event is delayed this long, so an application can also declare it synthetic.
DOUBLE_CLICK_S = 0.4
# The pointer moves a few pixels during a click; this allows for that on a HiDPI screen too.
CLICK_RADIUS_PX = 16


class GestureRecogniser:
    """A click has the time and position of its first press, and a drag end those of the release. Three or
    more quick clicks are one double click. Positions are in desktop pixels, and times in seconds."""

    def __init__(self) -> None:
        self._press: Event | None = None
        self._pending: Event | None = None
        self._pending_until = math.inf
        self._completed: list[Event] = []

    @property
    def deadline(self) -> float:
        """The time at which the pending event completes, unless the button changes state first."""
        return math.inf if self._press else self._pending_until

    def handle_press(self, x: float, y: float, t: float) -> None:
        last = self._pending
        if last and (last.kind is EventKind.DRAG_END or t > self._pending_until or not _is_near(last, x, y)):
            self._complete_pending()
        self._press = Event(EventKind.CLICK, x, y, t)

    def handle_release(self, x: float, y: float, t: float) -> None:
        press, self._press = self._press, None
        if press is None:
            return
        if _is_near(press, x, y):
            self._pending = replace(self._pending, kind=EventKind.DOUBLE_CLICK) if self._pending else press
        else:
            self._complete_pending()
            self._pending = Event(EventKind.DRAG_END, x, y, t)
        self._pending_until = t + DOUBLE_CLICK_S

    def pop_events(self, now: float) -> list[Event]:
        """Remove and return the events that no later input can change."""
        if now >= self.deadline:
            self._complete_pending()
        completed, self._completed = self._completed, []
        return completed

    def _complete_pending(self) -> None:
        if self._pending:
            self._completed.append(self._pending)
        self._pending, self._pending_until = None, math.inf


def _is_near(event: Event, x: float, y: float) -> bool:
    return math.hypot(x - event.x, y - event.y) <= CLICK_RADIUS_PX
