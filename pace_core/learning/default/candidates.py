"""Behaviour-informed validation: the stationary periods in which the gaze was probably on the event."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from pace_core.arrays import Float32Array
from pace_core.learning.candidates import MAX_CANDIDATES, Candidate
from pace_core.learning.history import Window
from pace_core.samples import EventKind
from pace_core.signals.stationary import DEFAULT_SETTINGS, StationarySearch, load_line_fit

# The time at which gaze and point align best, in seconds from the event.
ALIGNMENT_TIMES = {
    EventKind.CLICK: NormalDist(-0.25, 0.15),  # the paper's peak for small targets
    EventKind.DOUBLE_CLICK: NormalDist(-0.3, 0.2),  # the second press comes later; not measured
    EventKind.DRAG_END: NormalDist(-0.1, 0.15),  # on recorded drags, the paper's -0.43 s is worse
    EventKind.KEY: NormalDist(-0.01, 0.15),  # the paper's peak; not measured
    EventKind.TARGET: NormalDist(-0.1, 0.1),  # a target is reported while it is still shown
}
MIN_PRIOR = 0.02  # less probable periods cost storage and almost never get any responsibility
MAX_PERIOD_AGE_S = 1.0  # a period that ended earlier is unrelated to the event
# The gaze keeps converging on a target during the fixation, so a line's end is nearer to it than the mean is.
# In a shorter period the slope is mostly noise, and before a click the mean is the better estimate.
MIN_LINE_FIT_DURATION_S = 0.5


@dataclass(frozen=True, slots=True)
class LineFitCandidate(Candidate):
    def compute_observation(self, window: Window) -> Float32Array:
        """Return the value at `end_s` of a line fitted to each column of the period's observations."""
        indices = window.select_valid_indices(self.start_s, self.end_s)
        observations = window.stack_observations(indices).astype(np.float64)
        bounds = np.array([[self.start_s, self.end_s]])
        return load_line_fit()(window.times[indices], observations, bounds)[0].astype(np.float32)


class CandidateSelector:
    """Returns a window's most probable stationary periods, by descending prior."""

    def __init__(self, columns: int) -> None:
        self._search = StationarySearch(columns)

    def __call__(self, kind: EventKind, window: Window) -> Sequence[Candidate]:
        bounds, margin_s = (
            self._search.find_bounds(window.times, window.directions, window.end_s).tolist(),
            0.0,
        )
        if (
            len(window.times) > 2
            and (interval_s := float(np.median(np.diff(window.times)))) > DEFAULT_SETTINGS.max_gap_s
        ):
            # The frame rate is too low for any period, so each frame stands for the time around it.
            bounds = [(t, t) for t in window.times[window.select_valid_indices()].tolist()]
            margin_s = interval_s / 2
        bounds = [(start, end) for start, end in bounds if end > window.end_s - MAX_PERIOD_AGE_S]
        cdf = ALIGNMENT_TIMES[kind].cdf
        masses = [
            cdf(end + margin_s - window.end_s) - cdf(start - margin_s - window.end_s) for start, end in bounds
        ]
        total_mass = math.fsum(masses) or 1.0
        candidates = []
        for (start, end), mass in zip(bounds, masses, strict=True):
            fits_line = kind is EventKind.TARGET and end - start > MIN_LINE_FIT_DURATION_S
            candidates.append((LineFitCandidate if fits_line else Candidate)(start, end, mass / total_mass))
        candidates.sort(key=lambda candidate: -candidate.prior)
        return [candidate for candidate in candidates[:MAX_CANDIDATES] if candidate.prior >= MIN_PRIOR]
