"""Holds frames while nobody reads the gaze, so that only those before an event are decoded and tracked."""

import math
from collections import deque

from pace_core.jpeg import Frame

# The frames of this long before an event are tracked. It covers the fixation that precedes a click.
LOOKBACK_S = 1.5
# A desktop click arrives 0.4 s after its release, and has the time of its press.
RETENTION_S = LOOKBACK_S + 1.0
MAX_BYTES = 128 << 20  # holds RETENTION_S of raw grey 720p at 60 fps
# Other frames are tracked at this interval, to follow the user's face and to keep the status current.
SPARSE_INTERVAL_S = 1.0

TimedFrame = tuple[Frame, float]


class FrameBacklog:
    """Frames leave in order of time, since an engine's clock cannot go back."""

    def __init__(self) -> None:
        self._frames: deque[TimedFrame] = deque()
        self._byte_count, self._returned_time = 0, -math.inf

    def add_frame(self, frame: Frame, t: float) -> None:
        self._frames.append((frame.copy(), t))  # the ring reuses a buffer of pixels
        self._byte_count += frame.nbytes

    def pop_expired(self, now: float) -> TimedFrame | None:
        """Drop the frames that no event can need, but return one in each SPARSE_INTERVAL_S."""
        while self._frames and (self._frames[0][1] < now - RETENTION_S or self._byte_count > MAX_BYTES):
            if self._frames[0][1] >= self._returned_time + SPARSE_INTERVAL_S:
                return self._pop_frame(is_returned=True)
            self._pop_frame()
        return None

    def pop_next(self, start_s: float, end_s: float) -> TimedFrame | None:
        """Return the oldest frame from `start_s` to `end_s`, and drop the earlier ones."""
        while self._frames and self._frames[0][1] < start_s:
            self._pop_frame()
        return self._pop_frame(is_returned=True) if self._frames and self._frames[0][1] <= end_s else None

    def clear(self) -> None:
        self._frames.clear()
        self._byte_count = 0

    def _pop_frame(self, is_returned: bool = False) -> TimedFrame:
        frame, t = self._frames.popleft()
        self._byte_count -= frame.nbytes
        self._returned_time = t if is_returned else self._returned_time
        return frame, t
