"""The selection rules. Liveness is faked: a face is live from the time that the test says so."""

import pytest

from pace_core.vision import face_selector
from pace_core.vision.face_selector import FaceSelector
from pace_core.vision.landmarker import Region

USER, SMALL, LARGE = Region(200 + 200j, 100), Region(500 + 200j, 45), Region(200 + 600j, 150)


class Scene:
    """A face's region stands for its head geometry."""

    def __init__(self, monkeypatch):
        self.live_faces, self.false_detections = live_faces, false_detections = set(), set()

        class FakeLivenessDetector:
            has_templates, head = False, None

            def check_eyes(self, image, t, locate_head):
                self.head = locate_head()
                self.has_templates = self.head is not None

            def is_live(self, t):
                return self.head in live_faces

        monkeypatch.setattr(face_selector, "LivenessDetector", FakeLivenessDetector)
        self.selector = FaceSelector(lambda image, face: None if face in false_detections else face)

    def select_face(self, t, *faces):
        if selected := self.selector.select_face(None, t, list(faces)):
            self.selector.record_fit(None, t, selected, selected)
        return selected


@pytest.fixture
def scene(monkeypatch):
    return Scene(monkeypatch)


@pytest.fixture
def user_scene(scene):
    """The live USER was last tracked at t=1, with LARGE in view."""
    scene.live_faces.add(USER)
    assert scene.select_face(0, USER) == scene.select_face(1, LARGE, USER) == USER
    return scene


def test_largest_face_is_selected_until_another_is_live(scene):
    assert scene.select_face(0) is None
    assert scene.select_face(1, USER, LARGE, SMALL) == LARGE
    assert scene.selector.is_contested
    scene.live_faces.add(SMALL)
    assert scene.select_face(2, USER, LARGE, SMALL) == SMALL
    assert not scene.selector.is_contested


@pytest.mark.parametrize(("t", "side", "is_replaced"), [(1.5, 49, False), (1.5, 51, True), (1.4, 129, False)])
def test_arriving_face_replaces_a_static_face_of_up_to_twice_its_size(scene, t, side, is_replaced):
    face = Region(SMALL.centre, side)
    scene.select_face(0, USER)
    assert not scene.selector.is_contested
    assert scene.select_face(t, USER, face) == (face if is_replaced else USER)


@pytest.mark.parametrize(("side", "is_selected"), [(49, False), (51, True)])
def test_much_smaller_face_replaces_an_absent_user_only_when_it_is_live(user_scene, side, is_selected):
    face = Region(SMALL.centre, side)
    assert (user_scene.select_face(2, face) == face) == is_selected
    user_scene.live_faces.add(face)
    assert user_scene.select_face(3, face) == face


def test_false_detection_is_not_selected(scene):
    scene.false_detections.add(LARGE)
    assert scene.select_face(0, USER, LARGE) == USER


def test_live_user_is_not_replaced_by_a_larger_live_face(user_scene):
    user_scene.live_faces.add(LARGE)
    assert {user_scene.select_face(t, LARGE, USER) for t in range(2, 50)} == {USER}


@pytest.mark.parametrize(("t", "expected"), [(9.9, USER), (10.1, LARGE)])
def test_replaced_face_is_restored_if_it_shows_life_before_the_timeout(scene, t, expected):
    scene.select_face(0, USER)
    scene.live_faces.add(LARGE)
    assert scene.select_face(1, USER, LARGE) == LARGE
    scene.live_faces.add(USER)
    assert scene.select_face(t, USER, LARGE) == expected


def test_static_bystander_of_a_live_user_is_never_selected(user_scene):
    assert {user_scene.select_face(t, LARGE) for t in range(2, 50)} == {None}
    assert user_scene.select_face(50, LARGE, USER) == USER


def test_static_bystander_of_a_static_user_is_selected_after_the_timeout(scene):
    scene.select_face(0, USER, SMALL)
    assert [scene.select_face(t, SMALL) for t in (9.9, 10.1)] == [None, SMALL]


def test_live_bystander_is_selected_from_the_timeout_until_a_larger_live_face_arrives(user_scene):
    moved = Region(LARGE.centre + 10, 150)
    user_scene.live_faces.add(moved)
    assert [user_scene.select_face(t, moved) for t in (10.9, 11.1, 12)] == [None, moved, moved]
    assert user_scene.selector.is_contested
    face = Region(USER.centre + 900, 200)
    user_scene.live_faces.add(face)
    assert user_scene.select_face(13, moved, face) == face


def test_new_face_is_selected_until_the_user_returns(user_scene):
    user_scene.live_faces.update((SMALL, LARGE))
    assert user_scene.select_face(2, LARGE, SMALL) == user_scene.select_face(3, LARGE, SMALL) == SMALL
    assert user_scene.selector.is_contested
    assert user_scene.select_face(4, LARGE, SMALL, USER) == USER


def test_bystander_is_remembered_while_moving_or_undetected_until_the_track_timeout(user_scene):
    assert user_scene.select_face(2) is None
    for shift in (80, 160, 240):
        assert user_scene.select_face(30, face := Region(LARGE.centre + shift, 150)) is None
    assert user_scene.select_face(60.1, face) == face
