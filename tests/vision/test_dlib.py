"""The dlib back end with the real library and model."""

import numpy as np
import pytest

from pace_core import Engine, InputError, Screen
from pace_core.simulation import Face, Head, SimulatedUser, Webcam
from pace_core.vision import dlib_landmarks
from pace_core.vision.dlib_landmarks import SYSTEM_MODEL_PATH, DlibLandmarker
from pace_core.vision.head import HeadEstimator
from pace_core.vision.image import Image

pytestmark = pytest.mark.slow
SCREEN = Screen(1920, 1080)


@pytest.fixture(scope="module")
def landmarker():
    pytest.importorskip("dlib")
    if not SYSTEM_MODEL_PATH.exists():
        pytest.skip("libdlib-data is not installed")
    return DlibLandmarker()


@pytest.mark.parametrize(
    ("size", "rotations"),
    [((640, 480), [(15, 0, 0), (0, 12, 0), (0, -12, 0), (0, 0, 15)]), ((1920, 1080), [(-15, 0, 0)])],
)
def test_pose_follows_the_simulated_head(landmarker, size, rotations):
    webcam = Webcam(SCREEN, size)

    def measure_angles(head):
        image = Image(webcam.render(Face((960, 540), head)))
        (region,) = landmarker.detect_faces(image)
        for _ in range(3):
            landmarks = landmarker.locate_landmarks(image, region)
            region = landmarker.compute_region(landmarks)
        pose = HeadEstimator(landmarker.topology).estimate_geometry(landmarks).compute_pose(*size)
        return np.array([pose.yaw, pose.pitch, pose.roll])

    rest_angles = measure_angles(Head())
    for angles in rotations:
        assert measure_angles(Head(*angles)) - rest_angles == pytest.approx(angles, abs=4)


def test_tracked_region_is_rejected_once_the_face_leaves(landmarker):
    webcam = Webcam(SCREEN)
    (region,) = landmarker.detect_faces(Image(webcam.render(Face((960, 540)))))
    for frame in (webcam.render(), np.zeros((480, 640), np.uint8), np.zeros((16, 8000), np.uint8)):
        assert landmarker.locate_landmarks(Image(frame), region) is None
        assert landmarker.detect_faces(Image(frame)) == []


def test_engine_learns_from_dlib_landmarks(landmarker, monkeypatch):
    # Reuse the fixture's model, which takes a second to load.
    monkeypatch.setattr(dlib_landmarks, "DlibLandmarker", {str(SYSTEM_MODEL_PATH): landmarker}.get)
    errors_px = []
    with Engine(SCREEN, background=False, landmarks=f"dlib:{SYSTEM_MODEL_PATH}") as engine:
        for shot in SimulatedUser(SCREEN, fps=10, stray=0, click_interval_s=0.8).frames(26):
            sample = engine.push_frame(shot.frame, shot.t)
            for event in shot.events:
                engine.push_event(event.kind, event.x, event.y, event.t)
            if shot.t > 20 and sample.valid:
                errors_px.append(np.hypot(sample.x - shot.gaze[0], sample.y - shot.gaze[1]))
    assert len(errors_px) > 45
    assert np.median(errors_px) < 0.1 * SCREEN.diagonal


def test_corrupt_model_file_is_named(landmarker, tmp_path):
    path = tmp_path / "modèle 68.dat"
    with SYSTEM_MODEL_PATH.open("rb") as model:
        for content in (b"", b"BZh91AY&SY" * 99, model.read(100_000)):
            path.write_bytes(content)
            with pytest.raises(InputError, match=r"modèle 68\.dat is not"):
                DlibLandmarker(str(path))


def test_model_with_another_point_count_is_rejected(landmarker, tmp_path):
    import dlib

    options, box = dlib.shape_predictor_training_options(), dlib.rectangle(0, 0, 19, 19)
    options.cascade_depth = options.num_trees_per_cascade_level = 1
    shape = dlib.full_object_detection(box, [dlib.point(i, i * i) for i in range(5)])
    predictor = dlib.train_shape_predictor([np.zeros((20, 20), np.uint8)], [[shape]], options)
    predictor.save(str(tmp_path / "5.dat"))
    with pytest.raises(InputError, match="predicts 5 points"):
        DlibLandmarker(str(tmp_path / "5.dat"))
