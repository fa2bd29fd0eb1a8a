"""Recognises a quick run of clicks within a small region. It may be a PIN on an on-screen keypad."""

import math
from collections import deque
from itertools import pairwise

from pace_core.samples import Event, EventKind

RUN_LENGTH = 4  # presses: the shortest usual PIN
DOUBLE_CLICK_PRESSES = 3  # the desktop listener reports a triple click as a double click
MAX_INTERVAL_S = 3.0
# The diagonal of the presses' bounding box, in screen diagonals.
MAX_SPAN = 0.2  # a keypad of 120 px keys at 1080p
BUTTON_SPAN = 0.01


class ClickRunFilter:
    """Of presses on one button, the first example is kept: the user watched it, and it is no sequence."""

    def __init__(self, diagonal_px: float) -> None:
        self._diagonal_px = diagonal_px
        self._presses: deque[Event] = deque(maxlen=RUN_LENGTH)
        self._serials: deque[int | None] = deque(maxlen=RUN_LENGTH)  # of the presses, until they are hidden
        self._may_keep_example = True

    def add_click(self, click: Event, serial: int | None) -> list[int]:
        """Add a click, with the serial of its example if it has one. Return the serials to hide."""
        press_count = DOUBLE_CLICK_PRESSES if click.kind is EventKind.DOUBLE_CLICK else 1
        self._presses.extend([click] * press_count)
        self._serials.extend([None] * (press_count - 1) + [serial])
        xs, ys = [press.x for press in self._presses], [press.y for press in self._presses]
        span = math.hypot(max(xs) - min(xs), max(ys) - min(ys)) / self._diagonal_px
        is_quick = all(
            abs(later.t - earlier.t) <= MAX_INTERVAL_S for earlier, later in pairwise(self._presses)
        )
        if not (len(self._presses) == RUN_LENGTH and is_quick and span <= MAX_SPAN):
            self._may_keep_example = True
            return []
        serials = [each for each in self._serials if each is not None]
        self._serials.clear()
        keeps_first = self._may_keep_example and span <= BUTTON_SPAN
        self._may_keep_example = keeps_first and not serials
        return serials[1:] if keeps_first else serials
