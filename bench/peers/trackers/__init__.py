"""One module per contender, each with a `Tracker` that calls the library as its own examples do.

A frame is a BGR image, uint8 with shape (height, width, 3), and `t` is its capture time in seconds.
"""

import re
import time
from abc import ABC, abstractmethod
from pathlib import Path

import numpy as np


class Contender(ABC):
    _video = ""

    @abstractmethod
    def track_frame(self, frame: np.ndarray, t: float) -> bool:
        """Run the whole pipeline on one frame. Return True if no stage was skipped."""

    def time_frames(self, frames: list[np.ndarray], times: list[float]) -> tuple[float, int]:
        """Track `frames`. Return the CPU seconds over all threads, and the number of frames tracked."""
        start_time = time.process_time()
        tracked_count = sum(map(self.track_frame, frames, times))
        return time.process_time() - start_time, tracked_count

    def time_playback(self, video: str, duration_s: float) -> float:
        """Read and track `video` in real time, from where the last call ended. Return the CPU seconds."""
        import cv2

        if video != self._video:
            self._video, self._capture = video, cv2.VideoCapture(video)
        fps, start_time, start_cpu_s = (
            self._capture.get(cv2.CAP_PROP_FPS),
            time.monotonic(),
            time.process_time(),
        )
        for index in range(round(duration_s * fps)):
            time.sleep(max(0.0, start_time + index / fps - time.monotonic()))
            if (frame := self._capture.read()[1]) is None:
                self._capture.set(cv2.CAP_PROP_POS_FRAMES, 0)
                frame = self._capture.read()[1]
            self.track_frame(frame, start_time + index / fps)
        return time.process_time() - start_cpu_s

    def get_peak_memory(self) -> int:
        """Return the peak resident size in bytes. `getrusage` would include the parent process's peak."""
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])


class GazePeer(Contender):
    """A tracker that extracts features from a frame and fits its own regressor to them."""

    is_calibrated = False

    @abstractmethod
    def extract_features(self, frame: np.ndarray, t: float) -> np.ndarray | None:
        """Return the features, shape (d,) in the peer's own units, or None if there is no face."""

    @abstractmethod
    def fit(self, features: np.ndarray, points: np.ndarray) -> None:
        """Fit the regressor to `features`, shape (n, d), and `points`, shape (n, 2) in any one unit."""

    @abstractmethod
    def predict(self, features: np.ndarray) -> np.ndarray:
        """Map `features`, shape (d,), to a point, shape (2,) in the unit of the fitted points."""

    def track_frame(self, frame: np.ndarray, t: float) -> bool:
        features = self.extract_features(frame, t)
        if features is not None and self.is_calibrated:
            self.predict(features)
        return features is not None

    def calibrate(self, features: np.ndarray, points: np.ndarray) -> None:
        """Call `fit`, and include the prediction in `track_frame` from now on."""
        self.fit(features, points)
        self.is_calibrated = True

    def predict_batch(self, features: np.ndarray) -> np.ndarray:
        """Apply `predict` to each row: shape (n, d) to (n, 2)."""
        return np.array([self.predict(row) for row in features], float)
