"""Profiles store observations, so these tests fix the format with literal offsets."""

import cmath
import math

import numpy as np
import pytest

from pace_core.vision.image import Image
from pace_core.vision.observation import create_observation, split_observation
from tests.vision.synthetic import EYE_WIDTH_PX, FACE, create_grid, create_landmarks, estimate_geometry


@pytest.mark.parametrize("roll", [0, 20])
@pytest.mark.parametrize("axis", [np.real, np.imag])
def test_observation_holds_normalised_landmarks_then_both_eye_crops(axis, roll):
    landmarks = create_landmarks(110 + 90j, roll=roll, depth=12)
    image = Image(axis(create_grid(240, 200)).astype(np.uint8))
    observation = create_observation(image, landmarks, estimate_geometry(landmarks))
    assert (observation.dtype, observation.shape) == (np.float32, (FACE.size + 6144,))
    assert observation[: FACE.size] == pytest.approx(((landmarks - (120, 100, 0)) / 240).ravel())

    offsets = (create_grid(64, 48) - (31.5 + 23.5j)) * EYE_WIDTH_PX / 32
    left_and_mirrored_right = np.array([-30 + offsets, 30 + offsets[:, ::-1]])
    positions = 110 + 90j + cmath.rect(1, math.radians(roll)) * left_and_mirrored_right
    np.testing.assert_allclose(observation[FACE.size :], axis(positions).ravel(), atol=1e-3)


def test_split_observation_returns_views():
    observation = np.arange(6 + 6144, dtype=np.float32)
    landmarks, crops = split_observation(observation)
    assert landmarks.tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (crops.shape, crops[1, 2, 3]) == ((2, 48, 64), 6 + 3072 + 2 * 64 + 3)
    assert np.shares_memory(landmarks, observation) and np.shares_memory(crops, observation)
