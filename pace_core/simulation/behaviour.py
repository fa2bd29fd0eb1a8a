"""The gaze, clicks, blinks and head motion of a simulated user. Points are (2,) screen fractions."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

# People fixate a target for about half a second before they click it, and look away soon after.
PRE_CLICK_RANGE_S, POST_CLICK_RANGE_S = (0.4, 0.7), (0.05, 0.2)
FIXATION_RANGE_S = (0.2, 0.45)
# A saccade lasts 21 ms plus 2.2 ms per degree (the main sequence), and a screen is about 45 degrees wide.
SACCADE_BASE_S, SACCADE_S_PER_SCREEN = 0.021, 0.1
LONG_SACCADE_PROBABILITY, SHORT_SACCADE_STD = 0.3, 0.12  # most saccades end near the previous fixation
CLICK_STD = 0.004  # a click is within a button's size of the gaze point
SCREEN_MARGIN = 0.03
BLINK_S = 0.22
# The sway of a seated person: standard deviations of yaw, pitch, roll (degrees) and x, y, z (mm).
SWAY_STD = np.array([3.0, 2.0, 1.5, 14.0, 6.0, 14.0])
MIN_SWAY_HZ, MAX_SWAY_HZ, SINUSOID_COUNT = 0.02, 0.3, 4
# The head follows the eyes by about a fifth of their angle; degrees per screen width and height.
HEAD_GAIN_DEG, HEAD_LAG_S = np.array([-9.0, -5.0]), 0.35


@dataclass(frozen=True, slots=True)
class GazeSegment:
    """A saccade from `source` to `target`, then a fixation. Times are in s; `click` is (time, point)."""

    start: float
    saccade_end: float
    end: float
    source: np.ndarray
    target: np.ndarray
    initial_head_point: np.ndarray
    click: tuple[float, np.ndarray] | None

    def compute_gaze(self, t: float) -> np.ndarray:
        progress = min(1.0, (t - self.start) / (self.saccade_end - self.start))
        return self.source + (self.target - self.source) * (1 - math.cos(math.pi * progress)) / 2

    def compute_head_point(self, t: float) -> np.ndarray:
        """Return the point that the head faces: a critically damped step response towards `target`."""
        phase = 2 * (t - self.start) / HEAD_LAG_S
        return self.target + (self.initial_head_point - self.target) * (1 + phase) * math.exp(-phase)


def generate_segments(
    rng: np.random.Generator, click_interval_s: float, stray: float
) -> Iterator[GazeSegment]:
    """Yield consecutive segments without end. A fraction `stray` of the clicks is uniformly distributed."""
    t, target, head_point = 0.0, np.full(2, 0.5), np.full(2, 0.5)
    next_click_t = click_interval_s * rng.uniform(0.5, 1.5)
    while True:
        has_click = next_click_t - t < sum(PRE_CLICK_RANGE_S) / 2 + FIXATION_RANGE_S[0]
        far_point, stray_point = rng.uniform(SCREEN_MARGIN, 1 - SCREEN_MARGIN, (2, 2))
        near_point = np.clip(target + rng.normal(0, SHORT_SACCADE_STD, 2), SCREEN_MARGIN, 1 - SCREEN_MARGIN)
        source = target
        target = far_point if has_click or rng.random() < LONG_SACCADE_PROBABILITY else near_point
        saccade_end = t + SACCADE_BASE_S + SACCADE_S_PER_SCREEN * math.dist(source, target)
        end, click = saccade_end + rng.uniform(*FIXATION_RANGE_S), None
        if has_click:
            click_t = saccade_end + rng.uniform(*PRE_CLICK_RANGE_S)
            click_point = np.clip(target + rng.normal(0, CLICK_STD, 2), 0, 1)
            click = click_t, stray_point if rng.random() < stray else click_point
            end = click_t + rng.uniform(*POST_CLICK_RANGE_S)
            next_click_t = click_t + click_interval_s * rng.uniform(0.5, 1.5)
        segment = GazeSegment(t, saccade_end, end, source, target, head_point, click)
        yield segment
        t, head_point = end, segment.compute_head_point(end)


class BlinkSchedule:
    """Blinks at random intervals with mean `interval_s`."""

    def __init__(self, rng: np.random.Generator, interval_s: float) -> None:
        self._intervals = iter(lambda: interval_s * rng.uniform(0.3, 1.7), None)
        self._start = next(self._intervals)

    def compute_closure(self, t: float) -> float:
        """Return 0 (open) to 1 (closed); eyelids close faster than they open. `t` must not decrease."""
        while t > self._start + BLINK_S:
            self._start += BLINK_S + next(self._intervals)
        return float(np.interp((t - self._start) / BLINK_S, (0, 0.25, 0.55, 1), (0, 1, 1, 0)))


class HeadMotion:
    """Sway in each of the head's six coordinates: a sum of sinusoids with a 1/f power spectrum."""

    def __init__(self, rng: np.random.Generator) -> None:
        bands = (np.arange(SINUSOID_COUNT) + rng.random((6, SINUSOID_COUNT))) / SINUSOID_COUNT
        self._radians_per_s = 2 * np.pi * MIN_SWAY_HZ * (MAX_SWAY_HZ / MIN_SWAY_HZ) ** bands
        self._phases = rng.uniform(0, 2 * np.pi, (6, SINUSOID_COUNT))
        gains = self._radians_per_s**-0.5
        self._amplitudes = SWAY_STD[:, None] * math.sqrt(2) * gains / np.linalg.norm(gains, axis=1)[:, None]

    def compute_pose(self, t: float, head_point: np.ndarray) -> np.ndarray:
        """Return the fields of `Head`, (6,), at time `t` for a head that faces `head_point`."""
        pose = (self._amplitudes * np.sin(self._radians_per_s * t + self._phases)).sum(axis=1)
        pose[:2] += HEAD_GAIN_DEG * (head_point - 0.5)
        return pose
