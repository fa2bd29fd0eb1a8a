"""Stationary periods of gaze in the three seconds before an event.

This is Table 2 of Huang et al., "Building a personalized, auto-calibrating eye tracker from user
interactions" (CHI 2016), with optional corrections as settings. It is implemented in csrc/stationary.c.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass

import numpy as np

from pace_core._native import ffi, lib
from pace_core.errors import InputError, LimitError

WINDOW_S = lib.PACE_WINDOW_SAMPLES / lib.PACE_WINDOW_RATE_HZ
SAMPLE_TIMES_S = np.arange(1 - lib.PACE_WINDOW_SAMPLES, 1) * (1 / lib.PACE_WINDOW_RATE_HZ)
MAX_COLUMNS = lib.PACE_STATIONARY_MAX_COLUMNS
MAX_FRAMES = lib.PACE_STATIONARY_MAX_FRAMES
MAX_EPSILON_STEPS = 1000
# Holds a window at 120 fps; the workspace grows for a faster tracker.
INITIAL_FRAME_CAPACITY = 512

_DOUBLES = ffi.typeof("double[]")


@dataclass(frozen=True, slots=True)
class SearchSettings:
    """The defaults correct the paper's search; `PUBLISHED` switches the corrections off.

    cutoff_hz, gaussian: the low-pass is a Gaussian with -3 dB at the cut-off, or else a brick wall.
    mirrored: filter the window followed by its mirror image, so that its start does not leak into its end.
    epsilon_step, epsilon_steps: the slope threshold, in feature ranges per sample, rises by this step
        at most this many times, until a period longer than `min_duration_s` ends in the last `recent_s`.
    noise_floor: the slope threshold is at least this many standard deviations of the slope's noise.
    refine: move the bounds to the steps in the raw frames, and fit the lines to those frames.
    max_gap_s: no period spans a longer time without a frame that shows the eyes.
    """

    cutoff_hz: float = 3.0
    gaussian: bool = True
    mirrored: bool = True
    epsilon_step: float = 0.001
    epsilon_steps: int = 10
    min_duration_s: float = 0.08
    recent_s: float = 0.5
    noise_floor: float = 3.0
    refine: bool = True
    max_gap_s: float = 0.21  # one dropped frame at 10 fps

    def __post_init__(self) -> None:
        for name in ("cutoff_hz", "epsilon_step", "min_duration_s", "recent_s", "max_gap_s"):
            if not 0 < getattr(self, name) < math.inf:
                raise InputError(f"{name} must be a positive number, not {getattr(self, name)}")
        if not 0 <= self.noise_floor < math.inf:
            raise InputError(f"noise_floor must be 0 or more, not {self.noise_floor}")
        if not (isinstance(self.epsilon_steps, int) and 1 <= self.epsilon_steps <= MAX_EPSILON_STEPS):
            raise InputError(f"epsilon_steps must be 1 to {MAX_EPSILON_STEPS}, not {self.epsilon_steps}")


DEFAULT_SETTINGS = SearchSettings()
# The paper names no cut-off; at 3 Hz its search finds a period in few windows of real video.
PUBLISHED = SearchSettings(cutoff_hz=1.0, gaussian=False, mirrored=False, noise_floor=0.0, refine=False)


@dataclass(frozen=True, slots=True, eq=False)
class Period:
    """A fixation or a pursuit, with at least one frame that shows the eyes. `value`, (columns,), is the value
    at `end_s` of the line fitted to each feature."""

    start_s: float
    end_s: float
    value: np.ndarray


@functools.cache
def load_line_fit() -> Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]:
    """Import numba and return the compiled `line_fit.fit_lines`. The first call is slow, so a caller of
    `StationarySearch.periods` that cannot wait calls this beforehand, from any thread."""
    from pace_core.signals.line_fit import fit_lines

    fit_lines(np.zeros(1), np.zeros((1, 1)), np.zeros((1, 2)))
    return fit_lines


class StationarySearch:
    """Searches windows of `columns` features. It owns a workspace, so it serves one thread at a time."""

    def __init__(self, columns: int, settings: SearchSettings = DEFAULT_SETTINGS) -> None:
        if columns < 1:
            raise InputError(f"columns must be at least 1, not {columns}")
        if columns > MAX_COLUMNS:
            raise LimitError(f"columns must be at most {MAX_COLUMNS}, not {columns}")
        self.columns, self.settings = columns, settings
        self._bounds = np.zeros((lib.PACE_STATIONARY_MAX_PERIODS, 2))
        self._filtered = np.zeros((0 if settings.refine else len(SAMPLE_TIMES_S), columns))
        self._bounds_pointer = ffi.from_buffer(_DOUBLES, self._bounds)
        self._filtered_pointer = ffi.NULL if settings.refine else ffi.from_buffer(_DOUBLES, self._filtered)
        self._allocate_workspace(INITIAL_FRAME_CAPACITY)

    def periods(self, times: np.ndarray, values: np.ndarray, end_s: float) -> list[Period]:
        """Return every period in the `WINDOW_S` up to `end_s`, oldest first, on the clock of `times`.

        `times`, (n,), are seconds that never decrease. `values`, (n, columns), are in any units, with NaN
        where the eyes were lost. Raises InputError otherwise, and LimitError above `MAX_FRAMES`.
        """
        times, values = np.ascontiguousarray(times, np.float64), np.ascontiguousarray(values, np.float64)
        bounds = self.find_bounds(times, values, end_s)
        if not len(bounds):
            return []
        if not self.settings.refine:
            times, values = end_s + SAMPLE_TIMES_S, self._filtered
        fitted = load_line_fit()(times, values, bounds)
        return [Period(start, end, fitted[index]) for index, (start, end) in enumerate(bounds.tolist())]

    def find_bounds(self, times: np.ndarray, values: np.ndarray, end_s: float) -> np.ndarray:
        """Return only the start and end of each of `periods`, (periods, 2), valid until the next search."""
        times, values = np.ascontiguousarray(times, np.float64), np.ascontiguousarray(values, np.float64)
        if times.ndim != 1 or values.shape != (len(times), self.columns):
            raise InputError(
                f"times must be (n,) and values (n, {self.columns}), not {times.shape} and {values.shape}"
            )
        if len(times) > self._capacity:
            self._allocate_workspace(len(times))
        inputs = ffi.from_buffer(_DOUBLES, times), ffi.from_buffer(_DOUBLES, values), len(times), end_s
        count = lib.pace_stationary_find(
            self._workspace, *inputs, self._bounds_pointer, self._filtered_pointer
        )
        if count < 0:
            raise InputError("times and end_s must be finite, and times must never decrease")
        return self._bounds[:count]

    def _allocate_workspace(self, frame_count: int) -> None:
        if frame_count > MAX_FRAMES:
            raise LimitError(f"a window holds at most {MAX_FRAMES} frames, not {frame_count}")
        capacity = 1 << (frame_count - 1).bit_length()
        settings = ffi.new("pace_stationary_settings *", asdict(self.settings))
        workspace = lib.pace_stationary_create(self.columns, capacity, settings)
        if workspace == ffi.NULL:
            raise MemoryError(
                f"cannot allocate a workspace for {frame_count} frames of {self.columns} columns"
            )
        self._workspace, self._capacity = ffi.gc(workspace, lib.pace_stationary_destroy), capacity
