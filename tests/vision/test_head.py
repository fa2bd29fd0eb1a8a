import cmath
import math
from dataclasses import astuple

import numpy as np
import pytest

from tests.vision.synthetic import EYE_WIDTH_PX, FACE, create_landmarks, estimate_geometry


@pytest.mark.parametrize(("scale", "roll"), [(1, 0), (2.5, 30), (0.001, -100)])
def test_geometry_follows_a_similarity_transform(scale, roll):
    head = estimate_geometry(create_landmarks(200 + 120j, scale, roll=roll, depth=7))
    unit = cmath.rect(scale, math.radians(roll))
    assert head.eye_centres == pytest.approx((200 + 120j - 30 * unit, 200 + 120j + 30 * unit))
    assert head.eye_midpoint == pytest.approx(200 + 120j)
    assert head.eye_width == pytest.approx(EYE_WIDTH_PX * unit)
    assert (head.outer_corner_distance, head.eye_depth) == pytest.approx((90 * scale, 7))
    assert head.face_normal == pytest.approx(0, abs=1e-9)
    assert EYE_WIDTH_PX * np.array(head.iris_offsets) == pytest.approx([3 - 1j, 2 + 2j])
    assert EYE_WIDTH_PX * np.array(head.upper_lid_offsets) == pytest.approx([-4, -5])
    assert EYE_WIDTH_PX * np.array(head.lower_lid_offsets) == pytest.approx([3, 6])


@pytest.mark.parametrize("angles", [(25, 0, 0), (-10, 0, 0), (0, 20, 0), (0, -15, 0), (0, 0, 12)])
def test_pose_has_the_documented_signs_and_units(angles):
    pose = estimate_geometry(create_landmarks(160 + 360j, 2, *angles)).compute_pose(640, 480)
    assert astuple(pose) == pytest.approx((*angles, 0.25, 0.75, 180 / 640), abs=1e-6)


def test_combined_rotation_gives_the_rotated_normal_and_unchanged_sizes():
    angles = {"yaw": 30, "pitch": -20, "roll": 40}
    head = estimate_geometry(create_landmarks(depth=5, **angles))
    x, y, _ = create_landmarks(face=np.array([0.0, 0, -1]), **angles)
    assert head.face_normal == pytest.approx(complex(x, y))
    assert (abs(head.eye_width), head.outer_corner_distance) == pytest.approx((EYE_WIDTH_PX, 90))
    assert head.eye_depth == pytest.approx(5)


def test_degenerate_landmarks_give_a_finite_pose():
    assert astuple(estimate_geometry(0 * FACE).compute_pose(640, 480)) == (0,) * 6
    assert estimate_geometry(create_landmarks(yaw=90)).compute_pose(640, 480).yaw == pytest.approx(
        90, abs=1e-3
    )
