"""Distinguishes a clock that restarts from rows that are merely unsorted."""

import numpy as np

from pace_core.recordings.tables import Labels
from pace_core.recordings.units import MAX_UNSORTED_FRACTION, compute_median_step

MIN_RESTART_S = 0.1  # a smaller backward step is jitter, as between two eye cameras


def find_restarts(t: np.ndarray, trials: Labels | None) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the seconds, shape (n,), that make each clock continue one sample after the previous one, and
    the rows at which a clock restarts within a trial. Return None if `t`, shape (n,), has one clock."""
    order: slice | np.ndarray = slice(None)
    if trials is not None and _are_interleaved(trials):
        order = np.lexsort((t, _rank_labels(trials)))
    times = t[order]
    if not (times[1:] < times[:-1]).any():
        return None
    steps, step_s = np.diff(times), compute_median_step(times)
    is_new_trial = np.zeros(len(steps), bool) if trials is None else np.diff(trials.codes[order]) != 0

    def compute_sampled_duration(intervals: np.ndarray) -> float:
        return float(intervals[(intervals > 0) & (intervals < 1.5 * step_s)].sum())

    # Sorting shortens the sampled time only if two runs of rows cover the same times.
    overlap_s = compute_sampled_duration(steps) - compute_sampled_duration(np.diff(np.sort(t)))
    is_restart = steps < np.where(is_new_trial, 0, -MIN_RESTART_S)
    if overlap_s < step_s / 2 or not is_restart.any():
        return None
    shifts_s = np.empty(len(t))
    shifts_s[order] = np.r_[0, np.where(is_restart, step_s - steps, 0).cumsum()]
    return shifts_s, np.arange(len(t))[order][1:][is_restart & ~is_new_trial]


def find_thousands_point(t: np.ndarray) -> int | None:
    """Return the row at which integer times go from 983 to 1.017, if they do. It would read as a restart."""
    head = t[:5000]
    for row in np.flatnonzero(np.diff(head) < 0)[:1] + 1:
        if (
            head[row - 1] > 500
            and 1 <= head[row] < 1.5
            and not (head[:row] % 1).any()
            and (head[row:] % 1).any()
        ):
            return int(row)
    return None


def _are_interleaved(trials: Labels) -> bool:
    """Return whether the rows of different trials alternate, as after sorting by time."""
    change_count = int(np.count_nonzero(np.diff(trials.codes)))
    return change_count > max(MAX_UNSORTED_FRACTION * len(trials.codes), 2 * len(trials.values))


def have_overlapping_times(t: np.ndarray, trials: Labels) -> bool:
    """Return whether the times of sparse events restart: trials overlap, or ascending trials go back."""
    starts = np.flatnonzero(np.diff(trials.codes, prepend=-1))
    if len(starts) < 2 or not (np.diff(t) < 0).any():
        return False
    first_times, last_times = np.minimum.reduceat(t, starts), np.maximum.reduceat(t, starts)
    order = np.argsort(first_times)
    ranks = _rank_labels(trials)[starts]
    goes_back = (
        (np.diff(ranks) > 0).all() and all(map(str.isdigit, trials.values)) and (np.diff(order) < 0).any()
    )
    return bool(goes_back or (first_times[order][1:] < last_times[order][:-1]).any())


def _rank_labels(labels: Labels) -> np.ndarray:
    """Return (n,) ranks in which "trial 9" precedes "trial 10"."""
    order = sorted(range(len(labels.values)), key=lambda i: (len(labels.values[i]), labels.values[i]))
    return np.argsort(order)[labels.codes]
