"""Subpixel iris localisation in visible light, for landmarkers that have no iris points."""

import cv2
import numpy as np

from pace_core.arrays import Float32Array
from pace_core.vision.image import Image, Points, compute_centre

EYE_WIDTH_PX, PATCH_SHAPE = 32, (32, 48)  # the patch is aligned with the eye line
IRIS_RADIUS_PX = 0.2 * EYE_WIDTH_PX  # an iris is about 12 mm wide, and an eye 29 mm
MAX_OFFSET_X_PX, MAX_OFFSET_Y_PX = 10, 5  # of the iris from the centre of the eye opening
EDGE_SIGMA_PX, LID_SIGMA_PX = 1.0, 2.0  # the blur of the iris edge, and the uncertainty of the lid position
DISC_WEIGHT = 4.0  # of a dark interior, relative to a sharp edge
CLIP_PERCENTILE = 85  # brighter pixels in the eye opening are clipped, which removes glare
FRACTION_BITS = 4  # of the fixed-point vertices that cv2.fillPoly takes


def _create_templates() -> tuple[Float32Array, Float32Array]:
    """Return a disc and the x component of its edge normal, each of shape (19, 19)."""
    y, x = np.mgrid[-9:10, -9:10].astype(np.float32)
    distance = np.hypot(x, y) + 1e-6
    disc = 1 / (1 + np.exp((distance - IRIS_RADIUS_PX * 0.8) / EDGE_SIGMA_PX))
    edge = np.exp(-(((distance - IRIS_RADIUS_PX) / EDGE_SIGMA_PX) ** 2) / 2)
    edge /= edge.sum() * distance
    return disc / disc.sum(), edge * x


DISC_TEMPLATE, EDGE_TEMPLATE = _create_templates()


def locate_iris(image: Image, outline: Points, eye_width: complex) -> complex:
    """Return the best match of a dark disc within the lid polygon `outline`, shape (n,).
    `eye_width` is a vector along the eye line. All are in frame pixels."""
    eye_centre, step = complex(outline.mean()), eye_width / EYE_WIDTH_PX
    patch = image.sample_grey_patch(eye_centre, step, np.empty(PATCH_SHAPE, np.float32))
    polygon = 2**FRACTION_BITS * ((outline - eye_centre) / step + compute_centre(PATCH_SHAPE))
    vertices = polygon.view(np.float64).reshape(-1, 2).round().astype(np.int32)
    mask = cv2.fillPoly(np.zeros(PATCH_SHAPE, np.uint8), [vertices], (255,), cv2.LINE_AA, FRACTION_BITS)
    visibility = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), LID_SIGMA_PX) / 255
    levels = np.sort(patch[mask > 0])
    if not len(levels):
        return eye_centre
    darkness = np.maximum(levels[len(levels) * CLIP_PERCENTILE // 100] - patch, 0)
    # Only horizontal gradients are matched, because the vertical ones come from the lids.
    scores = DISC_WEIGHT * cv2.filter2D(darkness * visibility, -1, DISC_TEMPLATE)
    scores -= cv2.filter2D(cv2.Sobel(darkness, -1, 1, 0) * visibility, -1, EDGE_TEMPLATE)
    top, left = PATCH_SHAPE[0] // 2 - MAX_OFFSET_Y_PX, PATCH_SHAPE[1] // 2 - MAX_OFFSET_X_PX
    row, column = divmod(int(scores[top:-top, left:-left].argmax()), 2 * MAX_OFFSET_X_PX)
    x, y = left + column, top + row
    peak = complex(_interpolate_peak(scores[y], x), _interpolate_peak(scores[:, x], y))
    return eye_centre + (peak - compute_centre(PATCH_SHAPE)) * step


def _interpolate_peak(scores: np.ndarray, index: int) -> float:
    """Return the maximum's position, within 0.5 of `index`, on the parabola through three of the `scores`."""
    before, peak, after = scores[index - 1 : index + 2].tolist()
    curvature = before - 2 * peak + after
    return index + (min(max((before - after) / (2 * curvature), -0.5), 0.5) if curvature < 0 else 0.0)
