from pathlib import Path

import numpy as np

from bench.peers.trackers import Contender
from pace_core import Engine, Reason, Screen

SCREEN = Screen(1920, 1080)


class Tracker(Contender):
    """With a profile, a frame is tracked if it gives a gaze position or a blink; without one, a face."""

    def __init__(self, profile: Path | None) -> None:
        self._engine = Engine(SCREEN, profile)
        self._untracked_reasons = {Reason.NO_FACE, Reason.LEARNING} if profile else {Reason.NO_FACE}

    def track_frame(self, frame: np.ndarray, t: float) -> bool:
        return self._engine.push_frame(frame, t).reason not in self._untracked_reasons

    def push_click(self, x: float, y: float, t: float) -> None:
        self._engine.push_event("click", x, y, t)

    def count_used_events(self) -> int:
        """Wait for pending training, then return the size of the training set."""
        self._engine.wait()
        return self._engine.status().events_used
