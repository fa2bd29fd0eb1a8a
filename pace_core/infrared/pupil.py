"""Subpixel detection of dark pupils in an infrared frame."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from pace_core._native import ffi, lib
from pace_core.infrared.spots import find_dark_spots

_MAX_SPOTS = 12  # two eyes at a few scales each, plus nostrils and eye corners
_MIN_SUPPORT = 0.5  # with less of the boundary visible, the centre is poorly constrained
_MIN_AXIS_RATIO = 0.5  # that of a pupil viewed 60 degrees off axis
_MIN_DARK_INTERIOR = 0.4  # a glint may cover part of a pupil; an iris or lashes are less uniform still
_MAX_DARK_EXTERIOR = 0.12  # a strip of iris between nearly closed lids stays dark to both sides
# Small dark spots are common among lashes, so the minimum contrast rises by (penalty / radius)².
_MIN_CONTRAST, _CONTRAST_PENALTY_PX = 1.1, 4.5
_MAX_UNDERSHOOT = 0.5  # nothing near a pupil is darker than it by more than this fraction of its contrast
_WORKING_RADIUS_PX = 10  # larger discs are downsampled to about this, so that each costs the same
_BLUR_RADII = 0.06  # the Gaussian sigma that removes sensor noise and preserves the boundary
_MIN_INNER_SCORE_RATIO = 0.25  # an inner disc that scores less, relative to the outer one, is iris texture
_SAMPLE_STRIDE = 4  # for order statistics; the smallest pupil still covers about five samples
_BLACK_RANK = 2  # darker samples may be dead pixels
_SHADOW_QUANTILE = 0.1  # low, so that bright surroundings do not hide a faint spot
_BLACK_BRIGHTNESS = 0.5  # of the range from black to the reference, which limits the ratios of noise
_MIN_LEVEL_RANGE = 8  # grey levels; a smaller range is sensor noise


@dataclass(frozen=True, slots=True)
class Pupil:
    """In pixels, with (0, 0) at the centre of the top left pixel. `support` is the fraction of the boundary
    that has inlier edges. `contrast` is the ratio of iris to pupil brightness, up to 3 for a black pupil."""

    x: float
    y: float
    radius: float
    support: float
    contrast: float

    @property
    def score(self) -> float:
        return self.support * math.log(self.contrast)


def find_pupils(grey: NDArray[np.uint8]) -> list[Pupil]:
    """Return the pupils in `grey`, (height, width), by descending score, after non-maximum suppression."""
    samples = np.sort(grey[::_SAMPLE_STRIDE, ::_SAMPLE_STRIDE].astype(np.int32), axis=None)  # int32 has SIMD
    black, shadow = int(samples[_BLACK_RANK]), int(samples[int(_SHADOW_QUANTILE * len(samples))])
    spots = find_dark_spots(grey, _compute_zero_level(black, shadow), _MAX_SPOTS)
    discs = [disc for spot in spots if (disc := _fit_disc(grey, black, *spot))]
    # A low-contrast pupil may yield no spot of its own, so search inside each disc too.
    discs += [inner for disc in discs if (inner := _fit_disc(grey, black, disc.x, disc.y, disc.radius / 2))]
    discs.sort(key=lambda disc: -disc.score)
    pupils: list[Pupil] = []
    for disc in discs:
        overlaps = any(math.hypot(disc.x - p.x, disc.y - p.y) < disc.radius + p.radius for p in pupils)
        if not overlaps and not any(_is_iris(disc, other) for other in discs):
            pupils.append(disc)
    return pupils


def crop_patch(grey: NDArray[np.uint8], x: float, y: float, radius: float) -> tuple[np.ndarray, int, int]:
    """Return the view of `grey`, (height, width), within `radius` pixels of (x, y), and its left and top."""
    left, top = max(0, int(x - radius)), max(0, int(y - radius))
    return grey[top : int(y + radius) + 2, left : int(x + radius) + 2], left, top


def _compute_zero_level(black: float, reference: float) -> float:
    """Return the grey level from which brightness is counted. It follows the gain and offset of `black` and
    of the brighter `reference`, so a ratio of brightnesses is independent of both."""
    return black - _BLACK_BRIGHTNESS * max(reference - black, _MIN_LEVEL_RANGE)


def _fit_disc(grey: NDArray[np.uint8], black: int, x: float, y: float, radius: float) -> Pupil | None:
    patch, left, top = crop_patch(grey, x, y, 3 * radius)
    stride = max(1, min(int(radius / _WORKING_RADIUS_PX), *patch.shape))
    height, width = patch.shape[0] // stride, patch.shape[1] // stride
    patch = patch[: height * stride, : width * stride]
    downsampled = cv2.resize(patch.astype(np.float32), (width, height), interpolation=cv2.INTER_AREA)
    blurred = cv2.GaussianBlur(downsampled, (0, 0), max(0.5, _BLUR_RADII * radius / stride))
    x0, y0 = left + (stride - 1) / 2, top + (stride - 1) / 2
    fit, initial_circle = ffi.new("pace_pupil *"), ((x - x0) / stride, (y - y0) / stride, radius / stride)
    if not lib.pace_pupil_fit(ffi.from_buffer("float[]", blurred), width, height, *initial_circle, fit):
        return None
    radius = stride * math.sqrt(fit.major * fit.minor)
    if (
        fit.support < _MIN_SUPPORT
        or fit.minor < _MIN_AXIS_RATIO * fit.major
        or fit.dark_exterior > _MAX_DARK_EXTERIOR
        or fit.dark_interior < _MIN_DARK_INTERIOR
        or fit.pupil_level - blurred.min() > _MAX_UNDERSHOOT * (fit.iris_level - fit.pupil_level)
        or not (0 <= fit.x < width and 0 <= fit.y < height)
    ):
        return None
    # The reference is local, so that a lamp or a window elsewhere in the frame does not lower the contrast.
    zero_level = _compute_zero_level(min(black, fit.pupil_level), fit.iris_level)
    contrast = (fit.iris_level - zero_level) / (fit.pupil_level - zero_level)
    if contrast < _MIN_CONTRAST + (_CONTRAST_PENALTY_PX / radius) ** 2:
        return None
    return Pupil(x0 + stride * fit.x, y0 + stride * fit.y, radius, fit.support, contrast)


def _is_iris(disc: Pupil, inner: Pupil) -> bool:
    """Return whether `inner` has the size and position of a pupil within the iris `disc`."""
    max_offset = min(0.4 * disc.radius, 0.85 * disc.radius - inner.radius)
    return (
        inner.radius > 0.12 * disc.radius
        and math.hypot(disc.x - inner.x, disc.y - inner.y) < max_offset
        and inner.score > _MIN_INNER_SCORE_RATIO * disc.score
    )
