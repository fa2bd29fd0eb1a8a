"""Renders an eye into a frame: eyelids on the skin, and behind them an eyeball that rotates in 3D."""

import math
from dataclasses import dataclass

import numpy as np

from pace_core.simulation.appearance import FaceAppearance

# Anatomy in mm; distances are from the eyeball's centre. The iris is where refraction makes it appear.
EYE_HALF_WIDTH, EYEBALL_DEPTH, IRIS_RADIUS, PUPIL_RADIUS = 14.0, 11.0, 5.9, 2.0
IRIS_DISTANCE, CORNEA_DISTANCE = 10.5, 5.5
# Eyelid displacement in mm per unit of the gaze's downward component: the upper lid nearly tracks the iris.
UPPER_LID_GAIN, LOWER_LID_GAIN = 8.5, 2.5
SCLERA_BGR, EYELASH_BGR = np.array([(205, 210, 220), (22, 22, 28)], np.float32)


@dataclass(frozen=True, slots=True)
class EyeRenderer:
    """Draws one face's eyes. `camera` and the gaze's `target` are (3,) mm in head coordinates."""

    appearance: FaceAppearance
    camera: np.ndarray
    target: np.ndarray
    closure: float
    mm_per_px: float

    def draw_eye(self, patch: np.ndarray, skin_points: np.ndarray, rays: np.ndarray, side: int) -> None:
        """Draw the eye on `side` (-1 or 1) into the BGR `patch`, (h, w, 3), whose pixels' `rays`, (h, w, 3),
        intersect the skin at `skin_points`, (h, w, 2) mm."""
        appearance, closure, sharpness = self.appearance, self.closure, 0.8 / self.mm_per_px
        centre = np.array([side * appearance.eye_offset, 0.0, EYEBALL_DEPTH])
        gaze = _to_unit(self.target - centre)

        u = (skin_points[..., 0] - float(centre[0])) * (side / EYE_HALF_WIDTH)
        v = skin_points[..., 1] + 0.7 * u - 0.6
        arch = 1 - u * u
        lower = 0.4 * appearance.eye_height + LOWER_LID_GAIN * float(gaze[1]) - 1.2 * closure
        upper = min(lower, -0.6 * appearance.eye_height + UPPER_LID_GAIN * float(gaze[1]))
        upper += closure * (lower - upper)
        below_upper = v - upper * arch * (1 - 0.15 * u)
        opening = _clip01(np.minimum(below_upper, lower * arch - v) * sharpness + 0.5 * (1 - closure))
        opening *= arch > 0

        radius = self._compute_plane_distance(rays, centre + IRIS_DISTANCE * gaze, gaze)
        iris = _clip01((IRIS_RADIUS - radius) * sharpness + 0.5)
        shade = _clip01((radius - PUPIL_RADIUS) * sharpness + 0.5) * (1.35 - 0.022 * radius * radius) + 0.12
        eyeball = ((1 - iris) * (0.62 + 0.38 * arch))[..., None] * SCLERA_BGR
        eyeball = eyeball + (iris * shade)[..., None] * appearance.iris_bgr
        eyeball *= np.clip(0.6 + 0.16 * below_upper, 0, 1)[..., None]
        cornea = centre + CORNEA_DISTANCE * gaze
        glint = self._compute_plane_distance(rays, cornea - (0, 0.8, 0), _to_unit(self.camera - cornea))
        eyeball += (150 * iris * _clip01((0.7 - glint) * sharpness + 0.3))[..., None]

        upper_lashes = _clip01((0.8 - np.abs(below_upper + 0.5)) * sharpness + 0.5) * _clip01(4 * arch + 0.5)
        lower_lashes = 0.25 * _clip01(1.2 - np.abs(v - lower * arch - 0.5)) * _clip01(4 * arch)
        colour = patch + opening[..., None] * (eyeball - patch)
        colour += np.maximum(0.9 * upper_lashes, lower_lashes)[..., None] * (EYELASH_BGR - colour)
        patch[:] = np.clip(colour + 0.5, 0, 255)

    def _compute_plane_distance(self, rays: np.ndarray, point: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """Return the distance, (h, w) mm, from `point` to each ray's intersection with a plane through it."""
        offset = point - self.camera
        ray_lengths = float(offset @ normal) / (rays @ normal.astype(np.float32))
        displacements = rays * ray_lengths[..., None] - offset.astype(np.float32)
        return np.sqrt(np.square(displacements) @ np.ones(3, np.float32))


def _clip01(values: np.ndarray) -> np.ndarray:
    """Faster than np.clip on small arrays."""
    return np.minimum(np.maximum(values, 0), 1)


def _to_unit(vector: np.ndarray) -> np.ndarray:
    return vector / math.sqrt(vector @ vector)
