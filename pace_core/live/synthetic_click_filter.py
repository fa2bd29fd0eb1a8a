"""Distinguishes the user's clicks from those that software generated from PACE's own gaze."""

import math
from collections import deque

from pace_core import limits
from pace_core.learning.echo_filter import MAX_DWELL_S
from pace_core.samples import Event, EventKind

# Pointer coordinates are the gaze position rounded or truncated to whole pixels.
GAZE_TOLERANCE_PX = 1.0
# A page may round a declared click's position, and declare it just before or after it happens.
DECLARED_TOLERANCE_PX, DECLARED_TOLERANCE_S = 4.0, 1.0


class SyntheticClickFilter:
    def __init__(self) -> None:
        self._gaze: deque[tuple[float, float, float]] = deque()
        self._declared: deque[tuple[float, float, float]] = deque(maxlen=4 * limits.MAX_MESSAGES_PER_S)

    def record_gaze(self, x: float, y: float, t: float) -> None:
        self._gaze.append((x, y, t))
        while t - self._gaze[0][2] > MAX_DWELL_S + limits.MAX_EVENT_AGE_S:
            self._gaze.popleft()

    def record_declared_click(self, x: float, y: float, t: float) -> None:
        self._declared.append((x, y, t))

    def is_synthetic(self, event: Event) -> bool:
        if event.kind is EventKind.KEY:
            return False
        return any(
            0 <= event.t - t <= MAX_DWELL_S and max(abs(event.x - x), abs(event.y - y)) < GAZE_TOLERANCE_PX
            for x, y, t in self._gaze
        ) or any(
            abs(event.t - t) <= DECLARED_TOLERANCE_S
            and math.hypot(event.x - x, event.y - y) <= DECLARED_TOLERANCE_PX
            for x, y, t in self._declared
        )
