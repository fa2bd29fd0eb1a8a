"""Detection of the glint, which is the illuminator's reflection in the cornea."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from pace_core.infrared.pupil import Pupil, crop_patch

_SEARCH_RADII = 4.5  # the cornea ends about this many radii from the centre of a constricted pupil
# Highlights on skin are lower than both of these:
_MIN_HEIGHT = 50  # grey levels above the background, which a glint exceeds even where it saturates
_MIN_HEIGHT_RATIO = 0.8  # of the background's range from pupil to sclera, which applies at a low gain
_MIN_RELATIVE_HEIGHT = 0.6  # of the highest spot; lower ones are secondary reflections or wet lids
_CENTROID_THRESHOLD = 0.4  # of a spot's height, which excludes a pupil-iris edge beneath it
_MAX_ASPECT_RATIO = 3.5  # a longer streak is the tear line
_MAX_FLUX_RATIO = 4  # a spot with this many times less flux than another is noise


def find_glint(grey: NDArray[np.uint8], pupil: Pupil) -> tuple[float, float] | None:
    """Return the centroid in pixels of the bright spot nearest to `pupil` in `grey`, (height, width)."""
    patch, left, top = crop_patch(grey, pupil.x, pupil.y, _SEARCH_RADII * pupil.radius)
    side = 2 * max(4, round(0.6 * pupil.radius)) + 1
    background = cv2.morphologyEx(patch, cv2.MORPH_OPEN, np.ones((side, side), np.uint8))
    heights = np.asarray(cv2.subtract(patch, background), np.uint8)
    darkest, brightest, _, _ = cv2.minMaxLoc(background)
    min_height = min(_MIN_HEIGHT, max(1, _MIN_HEIGHT_RATIO * (brightest - darkest)))
    mask = (heights >= math.ceil(max(min_height, _MIN_RELATIVE_HEIGHT * int(heights.max())))).view(np.uint8)
    contours, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)

    spots = []
    for x, y, width, height in map(cv2.boundingRect, contours):
        if max(width, height) > _MAX_ASPECT_RATIO * min(width, height):
            continue
        radius = max(width, height) / 2 + 1
        spot, spot_left, spot_top = crop_patch(heights, x + (width - 1) / 2, y + (height - 1) / 2, radius)
        moments = cv2.moments(np.maximum(spot - np.float32(_CENTROID_THRESHOLD * spot.max()), 0))
        flux = moments["m00"]
        spots.append((flux, left + spot_left + moments["m10"] / flux, top + spot_top + moments["m01"] / flux))
    max_flux = max((flux for flux, _, _ in spots), default=0)
    candidates = [(x, y) for flux, x, y in spots if flux * _MAX_FLUX_RATIO >= max_flux]
    return min(candidates, key=lambda centroid: math.dist(centroid, (pupil.x, pupil.y)), default=None)
