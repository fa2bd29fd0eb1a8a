"""When the face tracker runs the patch tracker, the landmarker and the detector."""

from unittest.mock import Mock

import numpy as np
import pytest

from pace_core.vision import tracker as tracker_module
from pace_core.vision.image import Image
from pace_core.vision.landmarker import Region
from pace_core.vision.patch_tracker import PatchTrackingResult
from pace_core.vision.tile_search import TileSearch
from pace_core.vision.tracker import FaceTracker
from tests.vision.synthetic import FakeLandmarker, compute_texture, create_grid, create_landmarks

IMAGE = Image(np.zeros((48, 64), np.uint8))
USER, BYSTANDER = Region(200 + 200j, 100), Region(600 + 200j, 70)
DETECTOR, TILE, LANDMARKER = "detector", "tile", "landmarker"
LARGE_IMAGE = Image(np.zeros((1080, 1920), np.uint8))


class FakePatchTracker:
    """Returns its reference landmarks moved by `shift` pixels along x."""

    shift = pose_change = eye_motion = 0
    is_lost = False

    def set_reference(self, image, landmarks, head):
        self.landmarks = landmarks

    def track_landmarks(self, image):
        landmarks = np.add(self.landmarks, (self.shift, 0, 0))
        return None if self.is_lost else PatchTrackingResult(landmarks, self.pose_change, self.eye_motion)


class Scene:
    def __init__(self, *faces, **options):
        self.landmarker = FakeLandmarker(*faces)
        self.tracker = FaceTracker(self.landmarker, **options)

    def step(self, t, image=IMAGE):
        """Track one frame, set `position` to the eyes' midpoint or None, and return the networks that ran."""
        self.landmarker.calls, self.position = [], None
        if face := self.tracker.track_face(image, t):
            landmarks, head = face
            self.position = head.eye_midpoint
            assert self.position == pytest.approx(complex(*landmarks[:2, :2].mean(axis=0)))
        return self.landmarker.calls


@pytest.fixture
def patch_tracker(monkeypatch):
    instance = FakePatchTracker()
    monkeypatch.setattr(tracker_module, "PatchTracker", lambda nose_tip: instance)
    return instance


@pytest.fixture
def scene(patch_tracker):
    """USER is tracked, and both networks last ran at t=10."""
    scene = Scene(USER)
    scene.step(8.9)
    assert scene.step(10) == [LANDMARKER, DETECTOR]
    assert scene.position == USER.centre
    return scene


@pytest.mark.parametrize(
    ("t", "state", "expected_calls"),
    [
        (10.24, {"pose_change": 0.029, "eye_motion": 0.019}, []),
        (10.26, {}, [LANDMARKER]),
        (10.1, {"pose_change": 0.031}, [LANDMARKER]),
        (10.1, {"eye_motion": 0.021}, [LANDMARKER]),
        (10.1, {"is_lost": True}, [LANDMARKER]),
        (10.99, {}, [LANDMARKER]),
        (11.01, {}, [LANDMARKER, DETECTOR]),
    ],
)
def test_networks_run_only_past_a_threshold(scene, patch_tracker, t, state, expected_calls):
    vars(patch_tracker).update(state, shift=2)
    assert scene.step(t) == expected_calls
    assert scene.position == USER.centre + (0 if expected_calls else 2)


def test_landmarker_runs_on_every_frame_with_follow_disabled(patch_tracker):
    scene = Scene(USER, follow=False)
    assert [scene.step(t) for t in (0, 0.01, 0.02, 0.03)][2:] == [[LANDMARKER]] * 2


@pytest.mark.parametrize(
    ("face", "expected_calls", "expected_next_calls"),
    [
        (Region(USER.centre + 2.9, 100), [LANDMARKER], []),
        (Region(USER.centre + 3.1j, 100), [LANDMARKER], [LANDMARKER]),
        (Region(USER.centre, 105), [LANDMARKER], [LANDMARKER]),
        (Region(USER.centre + 9.9, 100), [LANDMARKER], [LANDMARKER]),
        (Region(USER.centre + 10.1, 100), [LANDMARKER, DETECTOR, LANDMARKER], []),
        (Region(USER.centre + 500j, 100), [LANDMARKER, DETECTOR, LANDMARKER], []),
    ],
)
def test_displaced_fit_is_repeated(scene, face, expected_calls, expected_next_calls):
    scene.landmarker.faces = [face]
    assert scene.step(10.3) == expected_calls
    assert scene.position == pytest.approx(face.centre)
    assert scene.step(10.31) == expected_next_calls


def test_landmarker_starts_from_the_patch_tracked_position(scene, patch_tracker):
    scene.landmarker.faces, patch_tracker.shift = [Region(USER.centre + 40, 100)], 40
    assert scene.step(10.3) == [LANDMARKER]


@pytest.mark.parametrize(("error", "fit_count"), [(9, 1), (11, 2)])
def test_inaccurate_detection_is_refined(patch_tracker, error, fit_count):
    scene = Scene(USER)
    scene.landmarker.detect_faces = lambda image: [Region(USER.centre + error, 100)]
    assert scene.step(0) == [LANDMARKER] * fit_count


def test_displaced_fit_is_kept_if_the_detector_and_the_refinement_fail(scene):
    fits = iter([create_landmarks(USER.centre + 20), None])
    scene.landmarker.faces, scene.landmarker.locate_landmarks = [], lambda image, region: next(fits)
    scene.step(10.3)
    assert scene.position == USER.centre + 20


def test_bystander_is_tracked_only_from_the_timeout_until_the_user_returns(patch_tracker):
    scene = Scene(BYSTANDER, USER)
    scene.step(10)
    scene.landmarker.faces = [BYSTANDER]
    assert (scene.step(10.3), scene.position) == ([LANDMARKER, DETECTOR], None)
    assert (scene.step(19.9), scene.position) == ([DETECTOR], None)
    scene.step(20.1)
    assert scene.position == BYSTANDER.centre
    scene.landmarker.faces = [BYSTANDER, USER]
    assert (scene.step(20.4), scene.position) == ([LANDMARKER, DETECTOR, LANDMARKER], USER.centre)


def test_tracked_face_is_kept_if_the_detector_finds_only_a_smaller_face(scene):
    small_face = Region(BYSTANDER.centre, 40)
    scene.landmarker.faces.append(small_face)
    scene.landmarker.detect_faces = lambda image: [small_face]
    scene.step(11.1)
    assert scene.position == USER.centre


@pytest.mark.parametrize("new_shape", [None, (48, 65), (49, 64)])
def test_reset_or_new_frame_size_discards_the_state(scene, new_shape):
    scene.landmarker.faces = [BYSTANDER]
    if new_shape is None:
        scene.tracker.reset()
    image = Image(np.zeros(new_shape, np.uint8)) if new_shape else IMAGE
    assert (scene.step(10.1, image), scene.position) == ([DETECTOR, LANDMARKER], BYSTANDER.centre)


def test_empty_scene_costs_one_tile_per_frame_after_the_first(patch_tracker):
    scene = Scene()
    assert scene.step(0, LARGE_IMAGE) == [DETECTOR] + [TILE] * 8
    assert [scene.step(t, LARGE_IMAGE) for t in (1, 2)] == [[DETECTOR, TILE]] * 2


def test_large_face_costs_no_tile(patch_tracker):
    scene = Scene(Region(900 + 500j, 310))
    assert [scene.step(t, LARGE_IMAGE) for t in (0, 2)] == [[DETECTOR, LANDMARKER], [LANDMARKER, DETECTOR]]


@pytest.mark.parametrize("centre", [5 + 5j, 1900 + 5j, 5 + 1075j, 1900 + 1075j, 960 + 540j])
def test_small_face_is_found_within_one_cycle_and_again_at_once(patch_tracker, centre):
    scene = Scene()
    for index in range(9):
        scene.step(index / 30, LARGE_IMAGE)
        scene.landmarker.small_faces = [Region(centre, 100)]
    assert scene.position == pytest.approx(centre)
    scene.landmarker.small_faces = [Region(centre + 15, 100)]
    scene.landmarker.locate_landmarks = Mock(side_effect=[None, create_landmarks(centre + 15)])
    scene.tracker.track_face(LARGE_IMAGE, 1)
    assert scene.landmarker.locate_landmarks.call_args.args[1].centre == centre + 15


@pytest.mark.parametrize(("side", "expected_side"), [(190, 100), (210, 210)])
def test_tile_corrects_a_detection_unless_it_found_a_part_of_a_larger_face(side, expected_side):
    landmarker = FakeLandmarker(Region(640 + 540j, side))
    landmarker.small_faces = [Region(650 + 540j, 100)]
    (face,) = TileSearch(landmarker, 1920, 1080).detect_faces(LARGE_IMAGE, None)
    assert face.side == expected_side


def test_tracking_a_small_face_searches_for_other_small_faces(patch_tracker):
    scene = Scene()
    scene.landmarker.small_faces = [USER]
    scene.step(0, LARGE_IMAGE)
    assert scene.step(2, LARGE_IMAGE) == [LANDMARKER, DETECTOR, TILE]


def test_real_patch_tracker_follows_a_shifted_image():
    scene = Scene(Region(100 + 60j, 100))
    for t, shift in ((0, 0), (0.1, 2 - 1j)):
        calls = scene.step(t, Image(compute_texture(create_grid(200, 170) - shift).astype(np.uint8)))
    assert (calls, scene.position) == ([], pytest.approx(102 + 59j, abs=0.1))
