"""WebcamProcessor, on a fake landmarker and a fake encoder."""

import math
from dataclasses import astuple

import numpy as np
import pytest

from pace_core.errors import InputError
from pace_core.samples import Reason
from pace_core.vision import dlib_landmarks, webcam
from pace_core.vision.image import Image
from pace_core.vision.landmarker import Region
from pace_core.vision.webcam import FrameResult, WebcamProcessor, create_landmarker
from tests.vision.synthetic import FACE, FakeLandmarker, compute_texture, create_grid

IMAGE = Image(np.tile(np.repeat(np.uint8([60, 100]), [80, 240]), (200, 1)))


@pytest.fixture
def landmarker(monkeypatch, fake_encoder):
    instance = FakeLandmarker(Region(80 + 100j, 100))
    monkeypatch.setattr(webcam, "MeshLandmarker", lambda: instance)
    fake_encoder.output[:, 10:13] = 5, 5, -10  # open eyes
    return instance


@pytest.mark.parametrize(("options", "column_count"), [({}, 2716), ({"geometric": True}, 12)])
def test_result_holds_the_pose_the_observation_and_its_features(landmarker, options, column_count):
    processor = WebcamProcessor(**options)
    result = processor.process_frame(IMAGE, 0)
    assert result.reason is Reason.OK
    assert astuple(result.head) == pytest.approx((0, 0, 0, 0.25, 0.5, 90 / 320))
    assert (result.observation.shape, result.features.shape) == ((FACE.size + 6144,), (column_count,))
    assert np.array_equal(result.features, processor.layout.extract_features(result.observation[None])[0])


def test_brightness_is_the_mean_of_the_crops_and_nan_without_a_face(landmarker):
    processor = WebcamProcessor()
    assert math.isnan(processor.brightness)
    processor.process_frame(IMAGE, 0)
    assert processor.brightness == pytest.approx(80)
    landmarker.faces = []
    assert processor.process_frame(IMAGE, 1) == FrameResult(Reason.NO_FACE)
    assert math.isnan(processor.brightness)


@pytest.mark.parametrize("geometric", [False, True])
def test_blink_has_a_pose_and_no_observation(landmarker, fake_encoder, geometric):
    processor = WebcamProcessor(geometric=geometric)
    landmarker.shape = FACE * (1, 0.5, 1)  # a lid gap that is a blink only if the encoder agrees
    pose = processor.process_frame(IMAGE, 0).head
    assert processor.process_frame(IMAGE, 1).reason is Reason.OK
    fake_encoder.output[:, 12] = 10
    assert processor.process_frame(IMAGE, 2) == FrameResult(Reason.BLINK, pose)


def test_reset_discards_the_blink_and_tracker_state(landmarker, fake_encoder):
    processor = WebcamProcessor()
    processor.process_frame(IMAGE, 0)
    fake_encoder.output[:, 10:12] = 2
    assert processor.process_frame(IMAGE, 0.03).reason is Reason.BLINK
    processor.reset()
    landmarker.calls.clear()
    assert processor.process_frame(IMAGE, 0.06).reason is Reason.OK
    assert landmarker.calls == ["detector", "landmarker"]


@pytest.mark.parametrize(("options", "fit_count"), [({}, 1), ({"follow": False}, 3)])
def test_follow_option_reaches_the_tracker(landmarker, options, fit_count):
    processor, image = (
        WebcamProcessor(**options),
        Image(compute_texture(create_grid(160, 200)).astype(np.uint8)),
    )
    for t in (0, 0.03, 0.06):
        processor.process_frame(image, t)
    assert landmarker.calls.count("landmarker") == fit_count


@pytest.mark.parametrize(
    ("name", "model_file"), [("dlib", None), ("dlib:", None), ("dlib:C:/a.dat", "C:/a.dat")]
)
def test_dlib_name_may_include_a_model_file(monkeypatch, name, model_file):
    monkeypatch.setattr(dlib_landmarks, "DlibLandmarker", lambda model_file: [model_file])
    assert create_landmarker(name) == [model_file]


@pytest.mark.parametrize("name", ["", "dlib68", "mesh:file"])
def test_unknown_landmarker_is_rejected(name):
    with pytest.raises(InputError, match=f"unknown landmarks '{name}'"):
        create_landmarker(name)
