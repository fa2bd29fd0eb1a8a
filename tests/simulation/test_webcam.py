"""The images are measured with the face mesh, which was trained on real people."""

import numpy as np
import pytest

from pace_core import InputError, Screen
from pace_core.simulation import Face, Head, Webcam
from pace_core.vision.image import Image
from pace_core.vision.mesh import MeshLandmarker

SCREEN = Screen(1920, 1080)
CENTRE = (960, 540)


@pytest.fixture(scope="module")
def mesh():
    return MeshLandmarker()


@pytest.fixture(scope="module")
def webcam():
    return Webcam(SCREEN)


@pytest.fixture(scope="module")
def find_landmarks(mesh):
    def find_points(frame):
        image = Image(frame, "bgr")
        (region,) = mesh.detect_faces(image)
        return mesh.locate_landmarks(image, mesh.compute_region(mesh.locate_landmarks(image, region)))[:, :2]

    return find_points


def compute_iris_offset(points):
    return points[[468, 473]].mean(axis=0) - points[[33, 133, 362, 263]].mean(axis=0)


def compute_eyelid_gap(points):
    return (points[[145, 374], 1] - points[[159, 386], 1]).mean()


@pytest.mark.parametrize("identity", range(5))
def test_irises_and_eyelids_follow_the_gaze_for_every_identity(webcam, find_landmarks, identity):
    left, right, top, bottom = (
        find_landmarks(webcam.render(Face(gaze, identity=identity, glasses=identity == 4)))
        for gaze in ((0, 540), (1920, 540), (960, 0), (960, 1080))
    )
    # The camera faces the user, so the screen's left is the image's right.
    assert compute_iris_offset(left)[0] > compute_iris_offset(right)[0] + 5
    assert compute_iris_offset(bottom)[1] > compute_iris_offset(top)[1] + 1
    assert compute_eyelid_gap(bottom) < compute_eyelid_gap(top) - 1


def test_gaze_stays_on_target_while_the_head_rotates(webcam, find_landmarks):
    straight, turned = (find_landmarks(webcam.render(Face(CENTRE, Head(yaw=yaw)))) for yaw in (0, 15))
    assert turned[1, 0] > straight[1, 0] + 15
    assert compute_iris_offset(turned)[0] < compute_iris_offset(straight)[0] - 1.5


def test_closure_narrows_the_eyelid_gap(webcam, find_landmarks):
    open_gap, closed_gap = (
        compute_eyelid_gap(find_landmarks(webcam.render(Face(CENTRE, closure=closure)))) for closure in (0, 1)
    )
    assert closed_gap < 0.4 * open_gap


def test_camera_rotation_moves_the_face_right_and_up(find_landmarks):
    before, after = (
        find_landmarks(Webcam(SCREEN, bump=bump).render(Face(CENTRE)))[1] for bump in ((0, 0), (4, 2))
    )
    assert after - before == pytest.approx(672 * np.tan(np.radians([4, -2])), abs=3)


def test_every_rendered_face_is_detected(webcam, mesh):
    faces = [Face(CENTRE, Head(x=-120)), Face(CENTRE, Head(x=140, z=100), identity=1)]
    assert [len(mesh.detect_faces(Image(webcam.render(*faces[:n]), "bgr"))) for n in range(3)] == [0, 1, 2]


def test_light_mirror_and_noise_transform_the_image():
    def render_image(**settings):
        return Webcam(SCREEN, (320, 240), **{"noise": 0, **settings}).render(Face((0, 0))).astype(float)

    reference = render_image()
    assert np.array_equal(render_image(mirrored=True), reference[:, ::-1])
    assert np.abs(render_image(light=0.5) - reference / 2).max() <= 0.5
    assert (render_image(noise=3) - reference).std() == pytest.approx(3, rel=0.05)


def test_head_may_leave_the_image_but_not_approach_the_screen(webcam):
    for x in range(0, 700, 35):
        assert webcam.render(Face(CENTRE, Head(x=x, y=-x / 2, roll=x / 20))).shape == (480, 640, 3)
    with pytest.raises(InputError, match="from the screen"):
        webcam.render(Face(CENTRE, Head(z=-500)))
