"""A running, robust estimate of the measurement noise in one coordinate of a stream."""

import math
from bisect import bisect_left, insort
from collections import deque

WINDOW_LENGTH = 150  # enough differences for 10% precision, and few enough to track a change of lighting
MAX_INLIER_MEDIANS = 4.0  # covers 99% of white noise's differences; larger ones are treated as saccades
# White noise's standard deviation is about one median difference. Tight bounds shorten the response time.
MIN_STD_MEDIANS, MAX_STD_MEDIANS = 0.8, 1.4


class NoiseEstimator:
    """Estimates `std` from differences between consecutive frames, in their unit. The median rejects
    saccades, and half the mean square of the inliers is the variance."""

    def __init__(self, initial_std: float) -> None:
        self.std = initial_std
        self._window, self._sorted_window = deque([initial_std]), [initial_std]
        self._inlier_count = 1

    def add_difference(self, difference: float) -> None:
        magnitude = abs(difference)
        if len(self._window) == WINDOW_LENGTH:
            del self._sorted_window[bisect_left(self._sorted_window, self._window.popleft())]
        self._window.append(magnitude)
        insort(self._sorted_window, magnitude)
        median = self._sorted_window[len(self._sorted_window) // 2]
        variance = self.std**2
        if magnitude <= MAX_INLIER_MEDIANS * median:
            self._inlier_count += self._inlier_count < WINDOW_LENGTH
            variance += (magnitude * magnitude / 2 - variance) / self._inlier_count
        self.std = min(max(math.sqrt(variance), MIN_STD_MEDIANS * median), MAX_STD_MEDIANS * median)
