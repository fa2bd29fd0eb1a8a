"""The tracker's frame rate, latency and learning curve, in bounded memory."""

import math
from collections import deque

from pace_core.samples import Status

# Long enough for a percentile, and short enough to show a stall.
RATE_WINDOW_S = 2.0
# A plotted learning curve is a few hundred pixels wide.
MAX_HISTORY_LENGTH = 512


class TrackerMetrics:
    def __init__(self, start_time: float) -> None:
        self.frame_count = 0
        self.error_history: tuple[tuple[float, int, float], ...] = ()
        self._start_time = start_time
        self._recent_frames: deque[tuple[float, float]] = deque()  # capture time and latency, in seconds
        self._recorded_version = 0
        self._version_stride = 1

    def record_frame(self, capture_time: float, now: float) -> None:
        """`now` is the time of the frame's sample, or NaN if none is published."""
        self.frame_count += 1
        self._recent_frames.append((capture_time, now - capture_time))

    def record_model(self, status: Status, now: float) -> None:
        """Extend `error_history`, and decimate it by two when it exceeds MAX_HISTORY_LENGTH."""
        if math.isnan(status.expected_error_px):
            self.error_history, self._version_stride = (), 1
        elif not self.error_history or status.model_version >= self._recorded_version + self._version_stride:
            self._recorded_version = status.model_version
            elapsed_s = round(now - self._start_time, 1)
            self.error_history += ((elapsed_s, status.events_used, status.expected_error_px),)
            if len(self.error_history) > MAX_HISTORY_LENGTH:
                self.error_history = self.error_history[::2]
                self._version_stride *= 2

    def compute_rate_and_latency(self, now: float) -> tuple[float, float, float]:
        """Return fps, and the median and 99th percentile of latency in ms, over the last RATE_WINDOW_S."""
        frames = self._recent_frames
        while frames and frames[0][0] < now - RATE_WINDOW_S:
            frames.popleft()
        if not frames or frames[-1][0] == frames[0][0]:
            return 0.0, math.nan, math.nan
        latencies_ms = sorted(1000 * value for _, value in frames if not math.isnan(value)) or [math.nan]
        fps = (len(frames) - 1) / (frames[-1][0] - frames[0][0])
        return fps, latencies_ms[len(latencies_ms) // 2], latencies_ms[int(0.99 * len(latencies_ms))]
