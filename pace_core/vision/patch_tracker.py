"""Propagates landmarks between frames by Lucas-Kanade tracking of the skin around each eye, and of the nose.

The nose is nearer the camera than the eyes, so the three shifts also give small changes of yaw and pitch.
"""

import math
from dataclasses import dataclass
from operator import sub
from typing import Any

import numpy as np

from pace_core._native import ffi, lib
from pace_core.vision.head import HeadGeometry
from pace_core.vision.image import Image, compute_patch_transform
from pace_core.vision.landmarker import Landmarks

PATCH_SHAPE, EYE_WIDTH_PX = (lib.PACE_PATCH_HEIGHT, lib.PACE_PATCH_WIDTH), 16
EYE_MASK_RADII_PX = (0.5 * EYE_WIDTH_PX, 0.33 * EYE_WIDTH_PX)  # excludes the iris and the lid edges
NOSE_DEPTH_RATIO = 0.9  # the nose patch's mean depth over the tip's, both from the eyes
MAX_SHIFT_PX = 4  # of a patch between frames; after a larger one the mesh has to run anyway
MAX_RESIDUAL = 0.3  # a fraction of the variance; above it the patch no longer matches its template


@dataclass(frozen=True, slots=True)
class PatchTrackingResult:
    landmarks: Landmarks
    pose_change: float  # since the reference frame: the largest rotation in radians, or relative scale change
    eye_motion: float  # inside the eye openings since the reference frame, in eye widths


def _compute_search_bottom(patch: Any) -> float:
    """Return the y of a patch's lowest corner, plus the distance that it may move in one frame."""
    *_, across, down, origin = patch.transform
    height, width = PATCH_SHAPE
    return origin + max(across * width, 0) + max(down * height, 0) + MAX_SHIFT_PX * math.hypot(across, down)


class PatchTracker:
    def __init__(self, nose_index: int) -> None:
        self._nose_index = nose_index
        self._patches = [ffi.new("pace_patch *") for _ in range(3)]
        for patch, radii in zip(self._patches, (EYE_MASK_RADII_PX, EYE_MASK_RADII_PX, (0, 0)), strict=True):
            lib.pace_patch_init(patch, *radii)

    def set_reference(self, image: Image, landmarks: Landmarks, head: HeadGeometry) -> None:
        x, y, z = landmarks[self._nose_index].tolist()
        # Offsets from the midpoint of the eyes, in pixels. Those used as divisors must not be 0.
        self._eye_offset = head.eye_centres[1] - head.eye_midpoint or 1
        self._nose_offset = complex(x, y) - head.eye_midpoint
        self._nose_depth = NOSE_DEPTH_RATIO * (z - head.eye_depth) or 1
        self._origin = np.array([head.eye_midpoint.real, head.eye_midpoint.imag, head.eye_depth])
        self._landmarks = landmarks - self._origin
        for patch, centre in zip(self._patches, (*head.eye_centres, complex(x, y)), strict=True):
            transform = compute_patch_transform(centre, head.eye_width / EYE_WIDTH_PX, PATCH_SHAPE)
            lib.pace_patch_set_template(patch, image.get_native(), transform)
        self._reference_positions = self._get_positions()

    def track_landmarks(self, image: Image) -> PatchTrackingResult | None:
        """Return None if any patch is lost."""
        native = image.get_native(max(map(_compute_search_bottom, self._patches)))
        for patch in self._patches:
            if not (lib.pace_patch_track(patch, native) and patch.residual < MAX_RESIDUAL):
                return None
        left, right, nose = map(sub, self._get_positions(), self._reference_positions)
        # A point p at depth z moves by translation + similarity · p + tilt · z.
        translation, similarity = (left + right) / 2, (right - left) / (2 * self._eye_offset)
        tilt = (nose - translation - similarity * self._nose_offset) / self._nose_depth
        scale, roll = 1 + similarity.real, similarity.imag
        motion = [[scale, roll, -tilt.real], [-roll, scale, -tilt.imag], [tilt.real, tilt.imag, scale]]
        landmarks = self._landmarks @ np.array(motion)
        landmarks += np.add(self._origin, (translation.real, translation.imag, 0))
        eye_motion = (self._patches[0].mask_motion + self._patches[1].mask_motion) / (2 * EYE_WIDTH_PX)
        return PatchTrackingResult(landmarks, max(abs(similarity), abs(tilt)), eye_motion)

    def _get_positions(self) -> list[complex]:
        return [complex(patch.transform[2], patch.transform[5]) for patch in self._patches]
