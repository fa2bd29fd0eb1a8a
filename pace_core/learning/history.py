"""The recent frames, and the window of them that precedes an event."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from pace_core.arrays import Float32Array, FloatArray
from pace_core.limits import MAX_EVENT_AGE_S
from pace_core.signals.stationary import WINDOW_S

MAX_HISTORY_FRAMES = 5_000  # five seconds at 1 kHz; bounds memory when the clock does not advance


@dataclass(frozen=True, slots=True)
class Window:
    """The n frames before an event at `end_s`: `times`, (n,) in seconds, their direction features,
    (n, columns), and their observations. Where the eyes were lost, these are NaN and None."""

    end_s: float
    times: FloatArray
    directions: FloatArray
    observations: tuple[Float32Array | None, ...]

    def select_valid_indices(self, start_s: float = -np.inf, end_s: float = np.inf) -> np.ndarray:
        """Return the indices of the frames with eyes from `start_s` to `end_s`, both included."""
        is_inside = (self.times >= start_s) & (self.times <= end_s)
        return np.flatnonzero(is_inside & ~np.isnan(self.directions[:, 0]))

    def stack_observations(self, indices: np.ndarray) -> Float32Array:
        """Return the observations of these frames, (len(indices), observation columns)."""
        return np.array([self.observations[index] for index in indices])


class FrameHistory:
    def __init__(self) -> None:
        self._frames: deque[tuple[float, Float32Array | None, Float32Array | None]] = deque(
            maxlen=MAX_HISTORY_FRAMES
        )

    @property
    def latest_time(self) -> float:
        return self._frames[-1][0] if self._frames else -np.inf

    def add_frame(self, t: float, direction: Float32Array | None, observation: Float32Array | None) -> None:
        self._frames.append((t, direction, observation))
        while self._frames[0][0] < t - WINDOW_S - MAX_EVENT_AGE_S:
            self._frames.popleft()

    def get_window(self, end_s: float) -> Window | None:
        """Return None if `end_s` is older than MAX_EVENT_AGE_S, or no frame of the window has eyes."""
        frames = [frame for frame in self._frames if end_s - WINDOW_S <= frame[0] <= end_s]
        first_valid = next((direction for _, direction, _ in frames if direction is not None), None)
        if first_valid is None or end_s < self.latest_time - MAX_EVENT_AGE_S:
            return None
        times, directions, observations = zip(*frames, strict=True)
        missing = np.full_like(first_valid, np.nan)
        rows = [missing if direction is None else direction for direction in directions]
        return Window(end_s, np.array(times), np.array(rows, np.float64), observations)
