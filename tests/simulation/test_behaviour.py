"""Known answers for the motion models and the rotation convention."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

from pace_core.simulation.behaviour import BlinkSchedule, GazeSegment, HeadMotion
from pace_core.simulation.face import compute_rotation_matrix

FORWARD, UP = (0, 0, -1), (0, -1, 0)  # the face points at the camera; y points down


@pytest.mark.parametrize(
    ("angles", "vector", "expected"),
    [
        ((90, 0, 0), FORWARD, (1, 0, 0)),
        ((0, 90, 0), FORWARD, UP),
        ((0, 0, 90), UP, (1, 0, 0)),
        ((90, 0, 90), FORWARD, (0, 1, 0)),
        ((90, 90, 0), FORWARD, UP),
    ],
)
def test_rotation_applies_pitch_up_then_yaw_right_then_roll_clockwise(angles, vector, expected):
    assert compute_rotation_matrix(*angles) @ vector == pytest.approx(expected)


def test_gaze_follows_a_half_cosine_and_the_head_lags():
    source, target = np.array([0.0, 1.0]), np.array([0.8, 0.6])
    segment = GazeSegment(1.0, 1.06, 2.0, source, target, initial_head_point=source, click=None)
    for t, fraction in [(1.0, 0), (1.02, 0.25), (1.03, 0.5), (1.06, 1), (1.5, 1)]:
        assert segment.compute_gaze(t) == pytest.approx(source + fraction * (target - source))
    for t, fraction in [(1.0, 0), (1.175, 1 - 2 / math.e), (9.0, 1)]:
        assert segment.compute_head_point(t) == pytest.approx(source + fraction * (target - source))


def test_blinks_close_in_55_ms_and_open_in_99_ms():
    blinks = BlinkSchedule(SimpleNamespace(uniform=lambda low, high: (low + high) / 2), interval_s=4)
    times = [3.9, 4.0275, 4.055, 4.121, 4.1705, 4.22, 8.2, 8.275]
    assert [blinks.compute_closure(t) for t in times] == pytest.approx([0, 0.5, 1, 1, 0.5, 0, 0, 1], abs=1e-9)


def test_head_sways_with_the_stated_deviations_and_follows_the_gaze():
    motion, centre = HeadMotion(np.random.default_rng(0)), np.full(2, 0.5)
    poses = np.array([motion.compute_pose(t, centre) for t in np.arange(0, 2000, 0.9)])
    assert poses.std(axis=0) == pytest.approx([3, 2, 1.5, 14, 6, 14], rel=0.05)
    # The screen's right is the image's left, and its bottom is a negative pitch.
    assert motion.compute_pose(0, np.ones(2)) - poses[0] == pytest.approx([-4.5, -2.5, 0, 0, 0, 0])
