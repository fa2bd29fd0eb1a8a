"""Luminance in the limited range of video, where black is 16 and white is 235."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

GAIN = 255 / (235 - 16)
OFFSET = -16 * GAIN


@dataclass(frozen=True, slots=True)
class LimitedRangeFrame:
    """A decoder's luminance plane, (height, width). An engine converts only the patches that it samples."""

    levels: NDArray[np.uint8]


def expand_pixels(levels: np.ndarray) -> np.ndarray:
    """Return uint8 grey levels from 0 to 255."""
    return cv2.addWeighted(levels, GAIN, levels, 0, OFFSET)


def expand_patch(levels: NDArray[np.float32], maximum: float) -> None:
    """Convert `levels`, on a scale from 0 to `maximum`, in place."""
    levels *= GAIN
    levels += OFFSET * maximum / 255
    np.minimum(np.maximum(levels, 0, out=levels), maximum, out=levels)
