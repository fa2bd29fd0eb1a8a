"""Photos and live faces in simulated frames."""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

from pace_core import Engine, Screen
from pace_core.simulation import Face, Head, Webcam
from pace_core.vision.head import HeadEstimator
from pace_core.vision.image import Image
from pace_core.vision.liveness import LivenessDetector
from pace_core.vision.mesh import MeshLandmarker

SCREEN, FRAME_INTERVAL_S = Screen(1920, 1080), 0.3
USER = Face((960, 540), Head(x=-130))
BLINKING_USER, TURNED_USER = replace(USER, closure=1), Face((0, 540), Head(yaw=30, pitch=15, x=-130))
LARGE_FACE = Face((960, 540), Head(x=110, z=-100), identity=1)
LARGE_BLINKING_FACE = replace(LARGE_FACE, closure=1)


@pytest.fixture(scope="module")
def webcam():
    return Webcam(SCREEN)


@pytest.fixture
def push_scenes(webcam):
    """Push one frame for each tuple of faces. Return a letter for each: user, other face or none (-)."""
    times = iter(np.arange(100) * FRAME_INTERVAL_S)
    with Engine(SCREEN, background=False) as engine:

        def push_scenes(*scenes):
            heads = [engine.push_frame(webcam.render(*faces), next(times)).head for faces in scenes]
            return "".join("-" if head is None else "u" if head.x < 0.5 else "o" for head in heads)

        yield push_scenes


def test_photo_seen_first_is_replaced_by_a_smaller_user_and_is_not_tracked_again(push_scenes):
    photo, both = (LARGE_FACE,), (LARGE_FACE, USER)
    assert push_scenes(*[photo] * 6, *[both] * 4) == "oooooooouu"
    assert push_scenes((LARGE_FACE, BLINKING_USER), *[photo] * 36, both) == "u" + "-" * 36 + "u"


def test_blink_selects_a_user_who_was_in_the_first_frame_with_a_larger_photo(push_scenes):
    both = (LARGE_FACE, USER)
    assert push_scenes(both, both, (LARGE_FACE, BLINKING_USER), both) == "oouu"


def test_stationary_user_is_not_replaced_by_a_larger_live_bystander(push_scenes):
    scenes = [(USER, LARGE_FACE)] * 4 + [(USER, LARGE_BLINKING_FACE)] * 4
    assert push_scenes((USER,), (BLINKING_USER,), *scenes, (LARGE_FACE,), scenes[0]) == "u" * 10 + "-u"


@pytest.fixture(scope="module")
def check_frames(webcam):
    """Return a detector that has checked USER and then the frames."""
    landmarker = MeshLandmarker()
    estimator = HeadEstimator(landmarker.topology)

    def locate_head(image, jitter_px):
        (face,) = landmarker.detect_faces(image)
        landmarks = landmarker.locate_landmarks(image, face)
        return estimator.estimate_geometry(landmarks + jitter_px)

    def check_frames(*frames):
        detector = LivenessDetector()
        for index, frame in enumerate((webcam.render(USER), *frames)):
            image = Image(frame)
            detector.check_eyes(image, 0.6 * index, partial(locate_head, image, 3 if index else 0))
        return detector

    return check_frames


def occlude_eyes(frame):
    return cv2.line(frame, (100, 205), (250, 245), (40, 40, 40), 5)


DISTURBANCES = {
    "noise": lambda frame: frame + np.random.default_rng(0).normal(0, 20, (480, 640, 1)),
    "exposure": lambda frame: 150 * (frame / 255) ** 2,
    "flicker": lambda frame: frame * (1 + 0.2 * np.sin(np.arange(480) / 9))[:, None, None],
    "blur": lambda frame: cv2.blur(frame, (5, 5)),
    "bump": lambda frame: cv2.warpAffine(frame, cv2.getRotationMatrix2D((600, 0), 4, 1.03), (640, 480)),
}


@pytest.mark.parametrize("name", DISTURBANCES)
def test_disturbed_photo_is_not_live(check_frames, webcam, name):
    frame = np.clip(DISTURBANCES[name](webcam.render(USER)), 0, 255).astype(np.uint8)
    assert not check_frames(frame, frame, frame).is_live(2)


def test_passing_occlusions_are_not_evidence_of_life(check_frames, webcam):
    frame, occluded = webcam.render(USER), occlude_eyes(webcam.render(USER))
    assert not check_frames(occluded, occluded, frame, occluded, occluded).is_live(3)


@pytest.mark.parametrize("faces", [[BLINKING_USER], [replace(USER, gaze=(0, 540))], [TURNED_USER] * 3])
def test_blink_saccade_or_persistent_head_turn_is_evidence_until_the_timeout(check_frames, webcam, faces):
    detector = check_frames(*map(webcam.render, faces))
    assert detector.is_live(30) and not detector.is_live(32)
