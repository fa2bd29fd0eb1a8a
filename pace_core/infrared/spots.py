"""Multiscale detection of round dark spots, which are the candidates for a pupil."""

import math
from functools import reduce

import cv2
import numpy as np
from cv2.typing import MatLike
from numpy.typing import NDArray

_MAX_BRIGHTNESS = 320  # white, counted from a zero level below 0
_LOG_GAIN = 255 / math.log(_MAX_BRIGHTNESS)
_MIN_RESPONSE = int(_LOG_GAIN * math.log(1.125))  # 11% darker; the faintest real pupils are about 25% darker
# Two rings, as (axial, diagonal) offsets in a level's pixels, cover the octave between two pyramid levels.
_RINGS, _PADDING = ((3, 2), (4, 3)), 4
_RING_RADII = 1.4  # a ring responds most where it lies just outside the spot
_LEVEL_COUNT = 5  # the last level is a 32nd of the frame, for pupils up to about 100 px in radius
_KERNEL = np.ones((3, 3), np.uint8)


def find_dark_spots(
    grey: NDArray[np.uint8], zero_level: float, max_count: int
) -> list[tuple[float, float, float]]:
    """Return approximate (x, y, radius) in pixels of the spots in `grey`, (height, width), strongest first.

    A spot is darker than its ring in every direction, which excludes lashes, brows and closed lids.
    Darkness is a ratio of brightnesses, which are counted from the grey level `zero_level`.
    """
    peaks: list[tuple[int, float, float, float]] = []
    level: MatLike = grey
    log_table = (_LOG_GAIN * np.log(np.clip(np.arange(256) - zero_level, 1, _MAX_BRIGHTNESS)) + 0.5).astype(
        np.uint8
    )
    for scale in (2 << octave for octave in range(_LEVEL_COUNT)):
        height, width = level.shape[0] // 2, level.shape[1] // 2
        if min(height, width) <= _PADDING:
            break
        level = cv2.resize(level[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        level = cv2.morphologyEx(level, cv2.MORPH_OPEN, _KERNEL)  # removes glints
        centre = cv2.GaussianBlur(cv2.LUT(level, log_table), (3, 3), 0)
        padded = cv2.copyMakeBorder(centre, *(_PADDING,) * 4, cv2.BORDER_REPLICATE)
        for axial, diagonal in _RINGS:
            response = cv2.subtract(_compute_ring_minimum(padded, axial, diagonal), centre)
            indices = np.flatnonzero((response >= cv2.dilate(response, _KERNEL)) & (response > _MIN_RESPONSE))
            for index in indices[np.argsort(response.ravel()[indices], kind="stable")[-max_count:]].tolist():
                row, column = divmod(index, width)
                x, y = (column + 0.5) * scale - 0.5, (row + 0.5) * scale - 0.5
                peaks.append((int(response[row, column]), x, y, axial * scale / _RING_RADII))

    spots: list[tuple[float, float, float]] = []
    for _, x, y, radius in sorted(peaks, reverse=True):
        if not any(r * 0.7 < radius < r / 0.7 and math.hypot(x - u, y - v) < r for u, v, r in spots):
            spots.append((x, y, radius))
            if len(spots) == max_count:
                break
    return spots


def _compute_ring_minimum(padded: MatLike, axial: int, diagonal: int) -> MatLike:
    """Return the minimum of eight ring samples round each pixel, in the shape of the unpadded level."""
    height, width = padded.shape[0] - 2 * _PADDING, padded.shape[1] - 2 * _PADDING
    offsets = [(0, axial), (axial, 0), (diagonal, diagonal), (diagonal, -diagonal)]
    offsets += [(-dy, -dx) for dy, dx in offsets]
    return reduce(cv2.min, (padded[_PADDING + dy :, _PADDING + dx :][:height, :width] for dy, dx in offsets))
