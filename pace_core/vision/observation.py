"""The observation of a frame: its landmarks and a grey crop of each eye.

Profiles store this vector, so its format is fixed: (landmark_count, 3) in frame widths from the frame's
centre, then (2, 48, 64) grey levels from 0 to 255. Each crop is two eye widths wide and aligned with the eye
line. The crop on the image's right is mirrored, so that both have the nose on their right.
"""

import numpy as np

from pace_core._native import lib
from pace_core.arrays import Float32Array
from pace_core.vision.head import HeadGeometry
from pace_core.vision.image import Image
from pace_core.vision.landmarker import Landmarks

CROP_SHAPE = (lib.PACE_CROP_HEIGHT, lib.PACE_CROP_WIDTH)
CROP_COLUMN_COUNT = 2 * CROP_SHAPE[0] * CROP_SHAPE[1]
EYE_WIDTH_PX = 32  # in a crop


def create_observation(image: Image, landmarks: Landmarks, head: HeadGeometry) -> Float32Array:
    observation = np.empty(landmarks.size + CROP_COLUMN_COUNT, np.float32)
    normalised_landmarks, crops = split_observation(observation)
    np.multiply(landmarks - (image.width / 2, image.height / 2, 0), 1 / image.width, out=normalised_landmarks)
    for crop, centre, mirrored in zip(crops, head.eye_centres, (False, True), strict=True):
        image.sample_grey_patch(centre, head.eye_width / EYE_WIDTH_PX, crop, mirrored)
    return observation


def split_observation(vector: Float32Array) -> tuple[Float32Array, Float32Array]:
    """Return views of one observation's landmarks and crops."""
    return vector[:-CROP_COLUMN_COUNT].reshape(-1, 3), vector[-CROP_COLUMN_COUNT:].reshape(2, *CROP_SHAPE)
