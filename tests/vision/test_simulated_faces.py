"""The real networks, against the simulator's ground truth."""

import cmath
import math

import cv2
import numpy as np
import pytest

from pace_core import Screen
from pace_core.samples import Reason
from pace_core.simulation import Face, Head, Webcam
from pace_core.vision.head import HeadEstimator
from pace_core.vision.image import Image
from pace_core.vision.mesh import EYE_INDICES, MeshLandmarker
from pace_core.vision.webcam import WebcamProcessor

SCREEN_CENTRE = (960, 540)
FOCAL_LENGTH_PX, CAMERA_TILT = 1.4 * 480, math.atan2(85, 600)


def project_eye_midpoint(head):
    """Return the pinhole projection for an unrotated head. At rest the eyes are at (0, 70, 600) mm."""
    depth_and_height = complex(600 + head.z, 70 + head.y) * cmath.rect(1, -CAMERA_TILT)
    return 319.5 + 239.5j + FOCAL_LENGTH_PX * complex(head.x, depth_and_height.imag) / depth_and_height.real


@pytest.fixture(scope="module")
def render():
    webcam = Webcam(Screen(1920, 1080))
    return lambda gaze=SCREEN_CENTRE, **state: Image(webcam.render(Face(gaze, **state)))


@pytest.fixture(scope="module")
def landmarker():
    return MeshLandmarker()


@pytest.fixture(scope="module")
def process():
    processor = WebcamProcessor()

    def process(image):
        processor.reset()
        return processor.process_frame(image, 0)

    return process


def locate_face(landmarker, image):
    (region,) = landmarker.detect_faces(image)
    region = landmarker.compute_region(landmarker.locate_landmarks(image, region))
    return landmarker.locate_landmarks(image, region)


@pytest.mark.parametrize("head", [Head(x=-90, y=30), Head(x=60, y=-50, z=-120)])
def test_detector_and_mesh_find_the_true_position(render, landmarker, head):
    image, px_per_mm = render(head=head), FOCAL_LENGTH_PX / (600 + head.z)
    (region,) = landmarker.detect_faces(image)
    assert (region.centre - project_eye_midpoint(head)) / px_per_mm == pytest.approx(30j, abs=15)
    assert region.side / px_per_mm == pytest.approx(155, abs=25)
    geometry = HeadEstimator(landmarker.topology).estimate_geometry(locate_face(landmarker, image))
    assert geometry.eye_midpoint == pytest.approx(project_eye_midpoint(head), abs=2.5)
    assert (geometry.eye_centres[1] - geometry.eye_centres[0]) / px_per_mm == pytest.approx(63, abs=4)


def test_mesh_topology_is_symmetric_and_anatomically_ordered(render, landmarker):
    topology, landmarks = landmarker.topology, locate_face(landmarker, render(gaze=(960, 0)))
    points = landmarks[:, 0] + 1j * landmarks[:, 1] - project_eye_midpoint(Head())
    pairs = [topology.outer_corners, topology.upper_lids, topology.lower_lids, topology.irises]
    for left, right in [*pairs, topology.inner_corners, topology.horizontal_axis, EYE_INDICES]:
        assert (np.take(points, left).real < 0).all()
        assert np.take(points, left) == pytest.approx(-np.take(points, right).conjugate(), abs=6)
    for eye, sign in enumerate((-1, 1)):
        outer, upper, lower, iris = (np.take(points, pair[eye]) for pair in pairs)
        inner = points[topology.inner_corners[eye]]
        assert sign * inner.real + 10 < sign * iris.real < sign * outer.real - 10
        assert upper.imag.max() + 2 < iris.imag < lower.imag.min() - 2
        assert iris == pytest.approx((upper.mean() + lower.mean()) / 2, abs=2.5)
    top, bottom = (np.take(points, indices).mean() for indices in topology.vertical_axis)
    assert (top.real, bottom.real, points[topology.nose_tip].real) == pytest.approx((0, 0, 0), abs=2)
    for indices in topology.vertical_axis:
        axis_points = np.take(points, indices)
        assert abs(axis_points + axis_points.conjugate()[:, None]).min(axis=0).max() < 4
    assert top.imag < 0 < bottom.imag
    assert landmarks[topology.nose_tip, 2] < landmarks[:, 2].min() + 5


@pytest.mark.parametrize("angles", [(15, 0, 0), (0, 12, 0), (0, 0, -15)])
def test_pose_follows_the_simulated_head(render, process, angles):
    rest, turned = (process(render(head=head)).head for head in (Head(), Head(*angles)))
    change = (turned.yaw - rest.yaw, turned.pitch - rest.pitch, turned.roll - rest.roll)
    # The mesh underestimates the yaw and pitch of a rendered face by over a third.
    assert change == pytest.approx(angles, rel=0.45, abs=3)


def test_uncalibrated_prior_follows_the_gaze(render, process):
    start, right, down = (
        process(render(gaze)).features[:2] for gaze in ((192, 108), (1728, 108), (192, 972))
    )
    # Calibration corrects the gain, so only its sign and order of magnitude are fixed.
    assert right - start == pytest.approx((0.8, 0), rel=0.6, abs=0.25)
    assert down - start == pytest.approx((0, 0.8), rel=0.6, abs=0.25)


def test_closed_eyes_are_a_blink_and_a_downward_gaze_is_not(render, process):
    assert process(render(closure=1)).reason is Reason.BLINK
    assert process(render((960, 1080))).reason is Reason.OK


@pytest.mark.parametrize(("left", "top"), [(0, 0), (520, 440), (1680, 900)])
def test_face_of_a_twentieth_of_the_width_is_found_and_tracked(render, left, top):
    processor = WebcamProcessor()
    thumbnail = cv2.resize(render().pixels[80:400, 107:533], (240, 180), interpolation=cv2.INTER_AREA)
    frame = np.full((1080, 1920, 3), 40, np.uint8)
    frame[top : top + 180, left : left + 240] = thumbnail
    for t in (0, 0.1, 0.5, 2):
        head = processor.process_frame(Image(frame), t).head
        assert (1920 * head.x - left, 1080 * head.y - top) == pytest.approx((120, 85), abs=6)


def test_empty_frame_has_no_face(render, landmarker):
    empty_image = Image(np.full((480, 640), 128, np.uint8))
    assert landmarker.detect_faces(empty_image) == []
    assert landmarker.locate_landmarks(empty_image, *landmarker.detect_faces(render())) is None
