"""Finds the points that a tracker writes in place of lost gaze."""

import numpy as np

MAX_COORDINATE = 32_767  # the largest 16-bit integer; four 8K monitors are narrower
MAX_DESKTOP_PX = 9_000  # the assumed size of an unknown screen, so that 9999 is outside it
MIN_REPEAT_COUNT = 3
MIN_FROZEN_COUNT, MIN_FROZEN_S = 5, 0.05
MIN_REVERSAL_FRACTION = 0.25  # of the steps in x; white noise reverses 2 in 3, and smoothed gaze few


def mark_sentinels(
    x: np.ndarray, y: np.ndarray, corner: tuple[float, float], far_corner: tuple[float, float]
) -> np.ndarray:
    """Return the (n,) mask of sentinels among points in the unit of the screen's two corners.

    A sentinel has a coordinate of MAX_COORDINATE or more, or is at or beyond a corner. There, either x and y
    equal one conventional value, or it is a repeated point that outnumbers its neighbours, which noisy gaze
    does not produce. Gaze that was rebuilt from fixations does, so such a point must also recur, have x equal
    to y, be the corner, or be far beyond it.
    """
    (left, top), (right, bottom) = corner, far_corner
    is_outside_x, is_outside_y = (x <= left) | (x >= right), (y <= top) | (y >= bottom)
    rows = np.flatnonzero(is_outside_x | is_outside_y)
    is_in_corner, points = is_outside_x[rows] & is_outside_y[rows], x[rows] + 1j * y[rows]
    magnitudes = np.maximum(abs(points.real), abs(points.imag))
    is_conventional = (points.real == points.imag) & (np.isin(magnitudes, (0, 1, 99)) | (magnitudes >= 999))
    is_found = (magnitudes >= MAX_COORDINATE) | (is_in_corner & is_conventional)
    values, counts = np.unique(points[is_in_corner & ~is_found], return_counts=True)
    for index in np.argsort(-counts)[:4]:
        value, is_value = values[index], points == values[index]
        neighbour_count = counts[abs(values - value) < 0.02 * (right - left)].sum()
        x_margin = max(left - value.real, value.real - right) / (right - left)
        y_margin = max(top - value.imag, value.imag - bottom) / (bottom - top)
        is_typical = (np.diff(rows[is_value]) > 1).any() or value.real == value.imag
        if counts[index] >= max(MIN_REPEAT_COUNT, neighbour_count // 2 + 1) and (
            is_typical or max(x_margin, y_margin) < 0.002 or min(x_margin, y_margin) >= 0.5
        ):
            is_found |= is_value
    is_sentinel = np.zeros(len(x), bool)
    is_sentinel[rows[is_found]] = True
    return is_sentinel


def mark_frozen_runs(t: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the (n,) mask of runs of one exact point in otherwise noisy gaze: a sentinel inside the screen,
    or the last valid point, held. A run has MIN_FROZEN_COUNT samples, lasts MIN_FROZEN_S of `t` in seconds,
    and is too long to be chance. Lost points are NaN."""
    is_frozen = np.zeros(len(x), bool)
    is_repeat = (x[1:] == x[:-1]) & (y[1:] == y[:-1])
    starts, ends = np.flatnonzero(np.diff(is_repeat, prepend=False, append=False)).reshape(-1, 2).T
    is_long = (ends - starts + 1 >= MIN_FROZEN_COUNT) & (t[ends] - t[starts] >= MIN_FROZEN_S)
    if not is_long.any():
        return is_frozen
    starts, ends, steps = starts[is_long], ends[is_long], np.diff(x)
    for start, end in zip(starts, ends, strict=True):
        steps[max(start - 1, 0) : end + 1] = np.nan
    products = steps[1:] * steps[:-1]
    products, is_moving = products[~np.isnan(products)], ~np.isnan(steps)
    if len(products) < 20 or np.mean(products < 0) < MIN_REVERSAL_FRACTION:
        return is_frozen
    is_unlikely = len(x) * np.mean(is_repeat[is_moving]) ** (ends - starts) < 1e-3
    for start, end in zip(starts[is_unlikely], ends[is_unlikely], strict=True):
        is_frozen[start : end + 1] = True
    return is_frozen
