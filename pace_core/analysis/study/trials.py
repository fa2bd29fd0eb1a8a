"""Each event of a recording, measured against a reference tracker's gaze."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from pace_core.learning.default.candidates import CandidateSelector
from pace_core.learning.history import Window
from pace_core.learning.paper.candidates import SEARCH_SETTINGS, LastPeriodSelector
from pace_core.learning.paper.learner import VALIDATION_THRESHOLD
from pace_core.recordings.gaze_file import Gaze
from pace_core.samples import EventKind
from pace_core.screen import Screen
from pace_core.signals.stationary import SAMPLE_TIMES_S, WINDOW_S

# The methods that select a time before an event. "best" needs the reference, so it is only a lower bound.
METHODS = ("naive", "paper", "default", "best")


@dataclass(frozen=True, slots=True, eq=False)
class Trial:
    """Pixels from the gaze to an event's point, NaN where unknown: `displacement`, (300,), at
    `SAMPLE_TIMES_S`, and `errors` at the time that each of `METHODS` selects."""

    kind: EventKind
    displacement: np.ndarray
    errors: tuple[float, ...]
    gate_px: float


def measure_trials(gaze: Gaze, screen: Screen) -> Iterator[Trial]:
    """Yield a trial for each event on the screen. The gaze itself replaces a webcam's features."""
    points, threshold_px = np.column_stack([gaze.x, gaze.y]), VALIDATION_THRESHOLD * screen.diagonal
    select_paper, select_default = LastPeriodSelector(2), CandidateSelector(2)
    for event in gaze.log.events:
        if not screen.contains(event.x, event.y):
            continue
        rows = slice(gaze.t.searchsorted(event.t - WINDOW_S), gaze.t.searchsorted(event.t, "right"))
        window = Window(event.t, gaze.t[rows], points[rows], ())
        indices = window.select_valid_indices()
        times = window.times[indices]
        distances = np.linalg.norm(window.directions[indices] - (event.x, event.y), axis=1)
        selected_times = [
            event.t,
            next((period.end_s for period in select_paper(event.kind, window)), math.nan),
            next(
                ((period.start_s + period.end_s) / 2 for period in select_default(event.kind, window)),
                math.nan,
            ),
        ]
        errors = _sample_nearest(
            times, distances, np.array(selected_times), SEARCH_SETTINGS.max_gap_s
        ).tolist()
        displacement = _sample_nearest(times, distances, event.t + SAMPLE_TIMES_S, gaze.step_s).astype(
            np.float32
        )
        yield Trial(
            event.kind, displacement, (*errors, min(distances.tolist(), default=math.nan)), threshold_px
        )


def _sample_nearest(
    times: np.ndarray, values: np.ndarray, query_times: np.ndarray, max_gap_s: float
) -> np.ndarray:
    """Return the value nearest to each of `query_times`, (m,), or NaN where none is within `max_gap_s`."""
    if not len(times):
        return np.full(len(query_times), np.nan)
    nearest = ((times[:-1] + times[1:]) / 2).searchsorted(query_times)
    return np.where(abs(times[nearest] - query_times) <= max_gap_s, values[nearest], np.nan)
