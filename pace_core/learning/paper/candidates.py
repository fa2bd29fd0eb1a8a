"""The period that Huang et al. (CHI 2016) train on, by their Table 2, and their naive baseline's frame."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from pace_core._native import ffi, lib
from pace_core.arrays import Float32Array, FloatArray
from pace_core.learning.candidates import Candidate
from pace_core.learning.history import Window
from pace_core.samples import EventKind
from pace_core.signals.stationary import PUBLISHED, SAMPLE_TIMES_S, StationarySearch, load_line_fit

# The priors of a period that contains the event, and of an earlier one. Only the former trains a first model.
CURRENT_PERIOD_PRIOR, EARLIER_PERIOD_PRIOR = 1.0, 0.5
# The paper does not specify its filter. A sharp cut-off finds no recent period in most windows of real video.
SEARCH_SETTINGS = replace(PUBLISHED, cutoff_hz=2.0, gaussian=True, mirrored=True)


@dataclass(frozen=True, slots=True)
class FilteredCandidate(Candidate):
    def compute_observation(self, window: Window) -> Float32Array:
        """Return the value at `end_s` of lines fitted to the resampled, low-passed observations.

        All three steps are linear, so applying their transposes in reverse order gives one weight per frame.
        That costs as much as one column, where an observation has thousands.
        """
        indices, sample_times = window.select_valid_indices(), window.end_s + SAMPLE_TIMES_S
        bounds = np.array([[self.start_s, self.end_s]])
        sample_weights = _apply_lowpass(load_line_fit()(sample_times, np.eye(len(sample_times)), bounds)[0])
        fractions, previous = np.modf(np.interp(sample_times, window.times[indices], np.arange(len(indices))))
        weights = np.zeros(len(indices) + 1)
        np.add.at(weights, previous.astype(int), sample_weights * (1 - fractions))
        np.add.at(weights, previous.astype(int) + 1, sample_weights * fractions)
        return (weights[:-1] / weights.sum() @ window.stack_observations(indices)).astype(np.float32)


def _apply_lowpass(samples: FloatArray) -> Float32Array:
    """Filter one window of samples, (300,). The filter's matrix is symmetric, so it is its own transpose."""
    settings, block = SEARCH_SETTINGS, np.zeros((len(samples), lib.PACE_WINDOW_LANES), np.float32)
    block[:, 0] = samples
    lowpass = lib.pace_lowpass_create(settings.cutoff_hz, settings.gaussian, settings.mirrored)
    pointer = ffi.from_buffer("float[]", block)
    lib.pace_lowpass_apply(ffi.gc(lowpass, lib.pace_lowpass_destroy), pointer, pointer)
    return block[:, 0]


class LastPeriodSelector:
    """Returns a window's last stationary period."""

    def __init__(self, columns: int) -> None:
        self._search = StationarySearch(columns, SEARCH_SETTINGS)

    def __call__(self, kind: EventKind, window: Window) -> Sequence[Candidate]:
        bounds = self._search.find_bounds(window.times, window.directions, window.end_s).tolist()
        if not bounds:
            return ()
        start_s, end_s = bounds[-1]
        is_current = end_s >= window.end_s - SEARCH_SETTINGS.recent_s
        return [
            FilteredCandidate(start_s, end_s, CURRENT_PERIOD_PRIOR if is_current else EARLIER_PERIOD_PRIOR)
        ]


def select_last_frame(kind: EventKind, window: Window) -> Sequence[Candidate]:
    """Return the last frame with eyes, unless it is over `max_gap_s` before the event."""
    t = float(window.times[window.select_valid_indices()[-1]])
    return [Candidate(t, t, CURRENT_PERIOD_PRIOR)] if window.end_s - t <= SEARCH_SETTINGS.max_gap_s else ()
