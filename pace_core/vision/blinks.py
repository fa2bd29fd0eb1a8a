"""Blink detection. A blink closes the lids faster and further than a downward saccade does.

The closing and reopening frames count as part of it, because a half-covered iris gives a wrong gaze.
"""

import math
from collections import deque

from pace_core.vision.head import HeadGeometry

# The encoder's closed probability also rises on a downward gaze, and the landmarks' lids also meet on narrow
# eyes, so both must agree on either pair of (minimum probability, maximum lid gap in eye widths).
CLOSURE_THRESHOLDS = ((0.05, 0.11), (0.8, 0.2))
FORESHORTENING = 1.2  # relative loss of lid gap per unit of the face normal's downward component
CLOSING_WINDOW_S, CLOSING_RATIO = 0.11, 0.62  # a saccade down the whole screen narrows the lids to about 0.7
REOPENING_TIMEOUT_S, REOPENED_RATIO = 0.16, 0.8  # a blink ends at this ratio of the baseline, or on timeout


class BlinkDetector:
    def __init__(self) -> None:
        self._history: deque[tuple[float, float]] = deque(maxlen=32)  # (time in seconds, lid opening)
        self._baseline_opening, self._last_closed_s = 0.0, -math.inf

    def is_blink(self, t: float, closed_probability: float, lid_opening: float, head: HeadGeometry) -> bool:
        """Classify the next frame. `closed_probability` and `lid_opening` (any unit) are the encoder's."""
        while self._history and self._history[0][0] < t - CLOSING_WINDOW_S:
            self._history.popleft()
        self._history.append((t, lid_opening))
        max_opening = max(opening for _, opening in self._history)
        if t - self._last_closed_s > REOPENING_TIMEOUT_S:
            self._baseline_opening = max_opening
        lid_gap = (sum(head.lower_lid_offsets) - sum(head.upper_lid_offsets)) / 2
        gap_scale = 1 - FORESHORTENING * max(head.face_normal.imag, 0)
        for min_probability, max_gap in CLOSURE_THRESHOLDS:
            if closed_probability > min_probability and lid_gap < max_gap * gap_scale:
                self._last_closed_s = t
                return True
        if t - self._last_closed_s <= REOPENING_TIMEOUT_S:
            return lid_opening < REOPENED_RATIO * self._baseline_opening
        return lid_opening < CLOSING_RATIO * max_opening
