import numpy as np
import pytest

from pace_core import InputError
from pace_core.infrared import PinholeCamera, StereoRig
from pace_core.simulation.infrared import protocol

MATRIX = np.array([[1000.0, 0, 320], [0, 1000, 240], [0, 0, 1]])
# Parallel cameras, the second 100 mm to the right: the disparity is 100,000 / depth.
PARALLEL_RIG = StereoRig(PinholeCamera(MATRIX), PinholeCamera(MATRIX, translation=np.array([-100.0, 0, 0])))


def test_projection_applies_pose_then_radial_distortion():
    rotation = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])
    camera = PinholeCamera(MATRIX, np.array([-0.2, 0, 0, 0]), rotation, np.array([10.0, 20, 100]))
    assert camera.centre == pytest.approx([-20, 10, -100])
    # The point is at (50, 100, 500) in camera coordinates, so r² = 0.05 and the distortion factor is 0.99.
    assert camera.project([80, -40, 400])[0] == pytest.approx([320 + 99, 240 + 198])
    assert camera.undistort([419, 438])[0] == pytest.approx([420, 440], abs=1e-3)


def test_vector_is_pupil_minus_glint_and_the_triangulated_pupil():
    vectors = PARALLEL_RIG.compute_vectors([(360, 180)], [(357, 185)], [(160, 180)])
    assert vectors[0] == pytest.approx([3, -5, 20, -30, 500])


def test_skew_rays_give_their_midpoint_and_gap():
    points, gaps = PARALLEL_RIG.triangulate([(420, 241)], [(220, 239)])
    assert [*points[0], gaps[0]] == pytest.approx([50, 0, 500, 1], abs=0.06)


def test_triangulation_inverts_projection_with_lens_distortion(rig):
    expected = protocol(50, (1, 1), seed=0)[0]
    points, gaps = rig.triangulate(rig.first.project(expected), rig.second.project(expected))
    assert np.abs(points - expected).max() < 0.01
    assert gaps.max() < 0.01


@pytest.mark.parametrize("second_x", [320, 400], ids=["parallel", "diverging"])
def test_rays_that_do_not_converge_give_nan(second_x):
    assert np.isnan(PARALLEL_RIG.triangulate([(320, 240)], [(second_x, 240)])[0]).all()


@pytest.mark.parametrize("depth", [-1000, 1000])
def test_intersection_behind_one_camera_gives_nan(depth):
    # The point (50, 0, depth / 2) lies between the two cameras' planes.
    rig = StereoRig(PinholeCamera(MATRIX), PinholeCamera(MATRIX, translation=np.array([0.0, 0, -depth])))
    x = 100_000 / depth
    assert np.isnan(rig.triangulate([(320 + x, 240)], [(320 - x, 240)])[0]).all()


def test_frame_sizes_must_equal_the_calibrated_size(rig):
    frame = np.zeros((480, 640), np.uint8)
    rig.check_frame_sizes(frame, np.dstack([frame] * 3))
    with pytest.raises(InputError, match="images of 640x480, but the second camera's are 640x479"):
        rig.check_frame_sizes(frame, frame[1:])


@pytest.mark.parametrize(("width", "height"), [(920, 480), (490, 480), (640, 690)])
def test_principal_point_must_be_near_the_centre_without_a_calibrated_size(width, height):
    valid_frame = np.zeros((370, 910), np.uint8)
    PARALLEL_RIG.check_frame_sizes(valid_frame, valid_frame)
    with pytest.raises(InputError, match=f"about 640x480, but the first camera's are {width}x{height}"):
        PARALLEL_RIG.check_frame_sizes(np.zeros((height, width), np.uint8), valid_frame)
