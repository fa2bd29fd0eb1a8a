"""Fixations, blinks, data loss, and agreement with a reference tracker. `n` is the number of samples."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pace_core.errors import InputError
from pace_core.recordings.gaze_file import UNKNOWN_LOSS_REASON, Gaze
from pace_core.samples import Reason
from pace_core.screen import Screen

NO_SAMPLES = "no_samples"  # the loss reason of a gap
GAP_STEPS, GAP_S = 3, 0.1  # an interval above both is a gap in the data, not frame rate jitter
MIN_FIXATION_S = 0.06  # the usual lower bound in eye tracking
MIN_BLINK_S, MAX_BLINK_S = 0.05, 0.5  # in a file without reasons, a loss of this duration counts as a blink
FILTER_RATE_HZ = 60  # the fixation filter is tuned for camera frame rates


@dataclass(frozen=True)
class Intervals:
    """Arrays of shape (k,): `start` and `duration` in seconds, and the mean position in pixels."""

    start: np.ndarray
    duration: np.ndarray
    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class Agreement:
    """Gaze against a reference at the k times `t` (seconds) where both are valid. `error_px` has shape (k,).
    `bias_px` (gaze minus reference) and Pearson's `correlation` (NaN for a constant signal) are per axis."""

    t: np.ndarray
    error_px: np.ndarray
    bias_px: tuple[float, float]
    correlation: tuple[float, float]


def compute_gap_threshold(gaze: Gaze) -> float:
    return max(GAP_STEPS * gaze.step_s, GAP_S)


def compute_sample_durations(gaze: Gaze) -> np.ndarray:
    """Return the seconds from each sample to the next, shape (n,); `gaze.step_s` before a gap or the end."""
    steps = np.diff(gaze.t, append=math.inf)
    return np.where(steps > compute_gap_threshold(gaze), gaze.step_s, steps)


def compute_duration(gaze: Gaze) -> float:
    return float(gaze.t[-1] - gaze.t[0]) + gaze.step_s


def compute_data_loss(gaze: Gaze) -> dict[str, float]:
    """Return the seconds without gaze, by reason."""
    durations = compute_sample_durations(gaze)
    reasons, lost_durations = gaze.reason[~gaze.valid], durations[~gaze.valid]
    loss_s = {reason: float(lost_durations[reasons == reason].sum()) for reason in sorted(set(reasons))}
    gaps_s = compute_duration(gaze) - float(durations.sum())
    return loss_s | ({NO_SAMPLES: gaps_s} if gaps_s > GAP_S / 2 else {})


def find_fixations(gaze: Gaze, screen: Screen) -> Intervals:
    """Use the file's fixation ids, or else those of the engine's fixation filter."""
    if (ids := gaze.fixation) is None:
        gaze = _interpolate_dropouts(gaze)
        ids = _detect_fixation_ids(gaze, screen)
    return _find_intervals(gaze, ids, MIN_FIXATION_S, math.inf)


def find_blinks(gaze: Gaze) -> Intervals:
    """Return the runs of samples with reason `blink`, or the short losses in a file without reasons."""
    if gaze.has_reasons:
        return _find_intervals(gaze, np.where(gaze.reason == Reason.BLINK.value, 0, -1), 0, math.inf)
    is_lost = gaze.reason == UNKNOWN_LOSS_REASON
    return _find_intervals(gaze, np.where(is_lost, 0, -1), MIN_BLINK_S, MAX_BLINK_S)


def interpolate_gaze(gaze: Gaze, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return x and y in pixels at `times` (seconds), shape (k,): linear, and NaN across a loss or a gap."""
    tolerance_s = 0.01 * gaze.step_s + 1e-6  # files round their times
    before = np.clip(np.searchsorted(gaze.t, times + tolerance_s, "right") - 1, 0, None)
    after = np.minimum(before + 1, len(gaze.t) - 1)
    elapsed, step = times - gaze.t[before], gaze.t[after] - gaze.t[before]
    is_exact = np.abs(elapsed) <= tolerance_s
    is_between = (elapsed > 0) & (step > 0) & (step <= compute_gap_threshold(gaze))
    weight = np.divide(elapsed, step, out=np.full(len(times), np.nan), where=is_between)
    x, y = (v[before] + np.where(is_exact, 0, weight * (v[after] - v[before])) for v in (gaze.x, gaze.y))
    return x, y


def compute_agreement(gaze: Gaze, reference: Gaze) -> Agreement:
    """Compare at the sample times of `gaze`. Raises InputError if the two are never valid together."""
    x, y = interpolate_gaze(reference, gaze.t)
    both = gaze.valid & ~np.isnan(x)
    if not both.any():
        is_excluded = any(each.unusable_counts and not each.valid.any() for each in (gaze, reference))
        remedy = "one has no usable sample" if is_excluded else "check --reference-time-offset"
        raise InputError(f"the gaze and the reference are never valid at the same time: {remedy}")
    dx, dy = gaze.x[both] - x[both], gaze.y[both] - y[both]
    correlation = _compute_pearson_r(gaze.x[both], x[both]), _compute_pearson_r(gaze.y[both], y[both])
    return Agreement(gaze.t[both], np.hypot(dx, dy), (float(dx.mean()), float(dy.mean())), correlation)


def _compute_pearson_r(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.corrcoef(first, second)[0, 1]) if np.ptp(first) and np.ptp(second) else math.nan


def _mark_run_starts(gaze: Gaze, ids: np.ndarray) -> np.ndarray:
    return np.r_[True, (ids[1:] != ids[:-1]) | (np.diff(gaze.t) > compute_gap_threshold(gaze))]


def _find_intervals(gaze: Gaze, ids: np.ndarray, min_s: float, max_s: float) -> Intervals:
    """Return the gapless runs of one non-negative id in `ids`, shape (n,), that last `min_s` to `max_s`."""
    starts = np.flatnonzero(_mark_run_starts(gaze, ids))
    counts = np.diff(starts, append=len(ids))
    durations = np.add.reduceat(compute_sample_durations(gaze), starts)
    keep = (ids[starts] >= 0) & (durations >= min_s - 1e-3) & (durations <= max_s)
    x, y = (np.add.reduceat(values, starts)[keep] / counts[keep] for values in (gaze.x, gaze.y))
    return Intervals(gaze.t[starts][keep], durations[keep], x, y)


def _interpolate_dropouts(gaze: Gaze) -> Gaze:
    """Fill each loss of unknown reason that is shorter than MIN_BLINK_S, so that it splits no fixation."""
    rows, valid_rows = np.flatnonzero(gaze.reason == UNKNOWN_LOSS_REASON), np.flatnonzero(gaze.valid)
    after = np.searchsorted(valid_rows, rows)
    is_inner = (after > 0) & (after < len(valid_rows))
    rows, after = rows[is_inner], after[is_inner]
    durations = gaze.t[valid_rows[after]] - gaze.t[valid_rows[after - 1] + 1]
    if not len(rows := rows[durations < MIN_BLINK_S - 1e-3]):
        return gaze
    x, y = gaze.x.copy(), gaze.y.copy()
    for values in (x, y):
        values[rows] = np.interp(gaze.t[rows], gaze.t[valid_rows], values[valid_rows])
    return replace(gaze, x=x, y=y)


def _detect_fixation_ids(gaze: Gaze, screen: Screen) -> np.ndarray:
    from pace_core.signals.fixations import fixation_ids

    # Samples above FILTER_RATE_HZ are averaged in groups, and each takes its group's id.
    group_size = max(1, math.ceil(1 / (gaze.step_s * FILTER_RATE_HZ) - 0.05)) if gaze.step_s else 1
    starts = np.flatnonzero(_mark_run_starts(gaze, gaze.valid) | (np.arange(len(gaze.t)) % group_size == 0))
    counts = np.diff(starts, append=len(gaze.t))
    x, y = (np.add.reduceat(values, starts) / counts for values in (gaze.x, gaze.y))
    return np.repeat(fixation_ids(gaze.t[starts], x, y, screen), counts)
