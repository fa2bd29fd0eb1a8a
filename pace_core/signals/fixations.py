"""Fixation ids for recorded gaze."""

import math

import numpy as np

from pace_core.samples import NO_FIXATION
from pace_core.screen import Screen
from pace_core.signals.smoothing import MAX_SACCADE_INTERVAL_S, GazeFilter

# A saccade's first frame has a small residual, so the next frame's saccade score is added with this weight.
NEXT_SCORE_WEIGHT, SCORE_THRESHOLD = 0.35, 1.1
MAX_NEXT_SCORE = 3.0  # weighted, it is under the threshold, so a frame with no residual keeps its id


def fixation_ids(times: np.ndarray, x: np.ndarray, y: np.ndarray, screen: Screen) -> np.ndarray:
    """Return the (n,) ids of `GazeFilter`, corrected with one frame of look-ahead; `NO_FIXATION` for None.

    `times` is (n,) seconds. `x` and `y` are (n,) unsmoothed pixels, with NaN where the eyes were lost.
    """
    gaze_filter = GazeFilter(screen)
    ids, scores = np.full(len(times), NO_FIXATION), np.zeros(len(times))
    for row, (t, x_px, y_px) in enumerate(zip(times.tolist(), x.tolist(), y.tolist(), strict=True)):
        if not math.isfinite(x_px + y_px):
            gaze_filter.interrupt()
        elif (fixation_id := gaze_filter.update(t, x_px, y_px)[2]) is not None:
            ids[row] = fixation_id
        scores[row] = gaze_filter.saccade_score
    next_scores = np.minimum(scores[1:], MAX_NEXT_SCORE) * (np.diff(times) < MAX_SACCADE_INTERVAL_S)
    ids[:-1][scores[:-1] + NEXT_SCORE_WEIGHT * next_scores > SCORE_THRESHOLD] = NO_FIXATION
    return ids
