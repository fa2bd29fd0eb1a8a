"""A candidate: a period before an event in which the user may have looked at the event's point."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from pace_core.arrays import Float32Array
from pace_core.learning.history import Window
from pace_core.samples import EventKind

MAX_CANDIDATES = 4  # per event


@dataclass(frozen=True, slots=True)
class Candidate:
    """The period holds at least one frame with eyes. `prior` is its probability from timing alone."""

    start_s: float
    end_s: float
    prior: float

    def compute_observation(self, window: Window) -> Float32Array:
        """Return the observation to train on, (columns,): the period's mean. Runs on the trainer's thread."""
        observations = window.stack_observations(window.select_valid_indices(self.start_s, self.end_s))
        return observations.mean(axis=0, dtype=np.float64).astype(np.float32)


SelectCandidates = Callable[[EventKind, Window], Sequence[Candidate]]
