"""Limits that more than one package enforces or reports. Each input limit is several times real use."""

import time
from collections.abc import Callable

from pace_core.errors import LimitError

MIN_FRAME_SIDE_PX, MAX_FRAME_SIDE_PX = 16, 8192  # 8K video fits
MAX_MARKER_CHARS = 4_096
# The engine keeps this much extra frame history for late events.
MAX_EVENT_AGE_S = 2.0
# An event further ahead of the daemon's clock was stamped on another clock.
MAX_EVENT_LEAD_S = 0.5

MAX_MESSAGE_BYTES = 16_384
# Per client, which is disconnected above it. One marker per frame of a 240 Hz monitor fits.
MAX_MESSAGES_PER_S = 500
# A detailed status lists thousands of points, so it costs this many messages: ten per second.
DETAIL_COST = MAX_MESSAGES_PER_S / 10
# For all clients together. The fastest clicking is about 10 per second.
MAX_EVENTS_PER_S = 100
# Per output, so that connections to a port cannot exhaust the local socket's slots.
MAX_CLIENTS = 128
# Unread samples at which a client counts as stalled: 17 s at 60 fps, in addition to the socket buffers.
MAX_BACKLOG = 1_024
# Events, markers and commands queued for the tracker.
MAX_REQUESTS = 10_000

# Mean grey level of the eye crops. Outside this range the iris is lost in noise or saturation.
MIN_FACE_BRIGHTNESS, MAX_FACE_BRIGHTNESS = 50, 220
# Minimum distance of the eyes from the frame's edge, in frame fractions, so that a small move keeps the face.
MIN_FACE_MARGIN = 0.15


def check_frame_size(width: int, height: int, source: object) -> None:
    if max(width, height) > MAX_FRAME_SIDE_PX:
        raise LimitError(
            f"{source}: frames of {width}x{height} are over the limit of {MAX_FRAME_SIDE_PX} px a side"
        )


class RateLimiter:
    """A token bucket with a capacity of two seconds at `rate_per_s`."""

    def __init__(self, rate_per_s: float, clock: Callable[[], float] = time.monotonic) -> None:
        self._rate_per_s, self._clock = rate_per_s, clock
        self._tokens = self._capacity = 2.0 * rate_per_s
        self._refill_time = clock()

    def try_acquire(self, cost: float = 1.0) -> bool:
        now = self._clock()
        self._tokens = min(self._capacity, self._tokens + (now - self._refill_time) * self._rate_per_s)
        self._refill_time = now
        if self._tokens < cost:
            return False
        self._tokens -= cost
        return True
