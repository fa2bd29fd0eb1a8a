"""Dark-pupil images of a simulated eye, with eyelids, eyelashes, a spurious reflection and sensor noise."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from pace_core.arrays import FloatArray
from pace_core.infrared.stereo import PinholeCamera, StereoRig
from pace_core.simulation.infrared import SimulatedEye, normalise

SKIN, SCLERA, IRIS, EYELASH, PUPIL = 110, 140, 65, 30, 14  # grey levels
PUPIL_MM, IRIS_MM, GLINT_MM = 2.0, 5.4, 0.22  # radii
HALF_WIDTH_MM, HALF_HEIGHT_MM = 14.0, 5.5  # of the opening between the eyelids
NOISE_STD = 1.5  # grey levels


def render_pair(
    rig: StereoRig,
    eye: SimulatedEye,
    heads: Sequence[FloatArray],
    point: Sequence[float] | FloatArray,
    openness: float = 1.0,
    seed: int = 0,
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """Return both cameras' (height, width) frames of an eye at each of `heads`, (3,) mm, looking at `point`,
    (2,) mm. `openness` ranges from 0 (closed) to 1."""
    assert rig.size is not None
    rng = np.random.default_rng(seed)
    frames = []
    for camera in (rig.first, rig.second):
        frame = np.full(rig.size[::-1], SKIN, np.float32)
        for head in heads:
            _draw_eye(frame, camera, eye, eye.compute_pose(np.array([head]), np.array([point])), openness)
        frame += NOISE_STD * rng.standard_normal(frame.shape, np.float32)
        frames.append(np.clip(frame + 0.5, 0, 255).astype(np.uint8))
    return frames[0], frames[1]


def _draw_eye(
    frame: np.ndarray, camera: PinholeCamera, eye: SimulatedEye, pose: Sequence[FloatArray], openness: float
) -> None:
    cornea, axis = pose
    horizontal = normalise(np.cross(axis[0], [0.0, 1.0, 0.0]))
    radii = PUPIL_MM * np.array([horizontal, np.cross(axis[0], horizontal)])
    centre, *rim = eye.project_pupil(camera, cornea, axis, np.vstack([np.zeros(3), radii, -radii]))
    px_per_mm = camera.matrix[0, 0] / np.linalg.norm(cornea - camera.centre)

    left, top = np.clip(centre - 17 * px_per_mm, 0, frame.shape[::-1]).astype(int)
    right, bottom = np.clip(centre + 17 * px_per_mm, 0, frame.shape[::-1]).astype(int)
    if left == right or top == bottom:
        return
    pixels = np.stack(np.meshgrid(np.arange(left, right), np.arange(top, bottom)), axis=-1)
    patch = np.full(pixels.shape[:2], SCLERA, np.float64)

    def fill_shape(grey: float, signed_distance_mm: FloatArray) -> None:
        patch[:] += (grey - patch) * np.clip(signed_distance_mm * px_per_mm + 0.5, 0, 1)

    def add_reflection(position: FloatArray, peak: float) -> None:
        patch[:] += peak * np.exp(-(((pixels - position) / (GLINT_MM * px_per_mm)) ** 2).sum(axis=-1) / 2)

    to_iris_plane = np.linalg.inv((np.array(rim[:2]) - rim[2:]) / (2 * PUPIL_MM))
    radius_mm = np.linalg.norm((pixels - centre) @ to_iris_plane, axis=-1)
    fill_shape(IRIS, IRIS_MM - radius_mm)
    fill_shape(PUPIL, PUPIL_MM - radius_mm)
    add_reflection(eye.project_glint(camera, cornea)[0], 300)

    x_mm, y_mm = np.moveaxis((pixels - centre) / px_per_mm, -1, 0)
    lower = HALF_HEIGHT_MM * (1 - (x_mm / HALF_WIDTH_MM) ** 2)
    upper = lower * (1 - 2 * openness)
    fill_shape(SKIN, np.maximum(upper - y_mm, y_mm - lower))
    lash_length = 0.3 + 1.5 * np.maximum(np.sin(4 * x_mm + y_mm), 0) ** 4
    fill_shape(EYELASH, np.minimum(np.minimum(upper - y_mm, y_mm - upper + lash_length), lower))
    add_reflection(centre + px_per_mm * np.array([2.0, HALF_HEIGHT_MM]), 120)
    frame[top:bottom, left:right] = cv2.GaussianBlur(patch, (0, 0), 0.6)
