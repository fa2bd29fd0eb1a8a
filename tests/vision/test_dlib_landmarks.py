"""The coordinate transforms of the dlib back end, on a fake dlib. test_dlib.py runs the real one."""

import cmath
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from pace_core.errors import InputError, LimitError, MissingExtraError
from pace_core.vision import dlib_landmarks
from pace_core.vision.dlib_landmarks import DlibLandmarker
from pace_core.vision.dlib_shape import HEAD_MM, RIGID_INDICES, TOPOLOGY, estimate_depths
from pace_core.vision.head import HeadEstimator
from pace_core.vision.image import Image
from pace_core.vision.landmarker import Region
from tests.vision.synthetic import create_grid, create_landmarks

IMAGE = Image(create_grid(256, 128).real.astype(np.uint8))
REGION = Region(120 + 60j, 76j)


class FakeDlib:
    """The detector returns `boxes` as (centre, width), and the predictor `points`, in patch pixels."""

    def __init__(self):
        self.boxes, self.points = [(55.5 + 55.5j, 76)], HEAD_MM[:, :2] + 127.5

    def rectangle(self, *edges):
        return edges

    def shape_predictor(self, path):
        self.path = path
        return self.predict_shape

    def predict_shape(self, patch, box):
        self.predictor_input = (patch, box)
        parts = [SimpleNamespace(x=x, y=y) for x, y in self.points]
        return SimpleNamespace(num_parts=len(parts), parts=lambda: parts)

    def get_frontal_face_detector(self):
        return SimpleNamespace(run=self.run_detector)

    def run_detector(self, patch, upsample_count, min_score):
        self.detector_input = (patch.shape, patch.dtype, upsample_count, min_score)
        return [self.create_box(*box) for box in self.boxes], None, None

    def create_box(self, centre, width):
        return SimpleNamespace(
            dcenter=lambda: SimpleNamespace(x=centre.real, y=centre.imag), width=lambda: width
        )


@pytest.fixture
def dlib(monkeypatch, tmp_path):
    instance = FakeDlib()
    (tmp_path / "model.dat").write_bytes(b"model")
    monkeypatch.setitem(sys.modules, "dlib", instance)
    monkeypatch.setattr(dlib_landmarks, "SYSTEM_MODEL_PATH", tmp_path / "model.dat")
    return instance


def test_depths_are_exact_for_the_generic_head():
    landmarks = create_landmarks(300, 1.7, 25, -15, 10, face=HEAD_MM)
    assert estimate_depths(landmarks[:, 0] + 1j * landmarks[:, 1]) == pytest.approx(landmarks[:, 2])
    assert not estimate_depths(np.zeros(68, complex)).any()


def test_topology_matches_the_generic_head():
    head = HeadEstimator(TOPOLOGY).estimate_geometry(np.vstack([HEAD_MM, [(-30, 0, 0), (35, 0, 0)]]))
    assert head.eye_centres == (-31.5 + 0.5j, 31.5 + 0.5j)
    assert (head.outer_corner_distance, head.face_normal.real) == pytest.approx((90, 0))
    assert abs(head.face_normal.imag) < 0.15
    assert head.eye_width * np.array(head.iris_offsets) == pytest.approx([1.5 - 0.5j, 3.5 - 0.5j])
    lid_offsets = head.eye_width * np.array([*head.upper_lid_offsets, *head.lower_lid_offsets])
    assert lid_offsets == pytest.approx([-4.5, -4.5, 3.5, 3.5])
    assert HEAD_MM[:, 2].argmin() == TOPOLOGY.nose_tip


def test_index_sets_are_mirror_symmetric():
    for indices in (*TOPOLOGY.vertical_axis, RIGID_INDICES):
        assert HEAD_MM[list(indices), 0].sum() == 0
    for pair in (TOPOLOGY.upper_lids, TOPOLOGY.lower_lids, TOPOLOGY.horizontal_axis):
        left, right = (HEAD_MM[list(indices)].mean(axis=0) for indices in pair)
        assert left == pytest.approx(right * (-1, 1, 1))


def test_detections_are_scaled_to_the_frame(dlib):
    dlib.boxes = [(319.5 + 159.5j, 100), (419.5 + 109.5j, 80)]
    faces = DlibLandmarker().detect_faces(IMAGE)
    np.testing.assert_allclose(
        [(face.centre, face.side) for face in faces], [(127.5 + 63.5j, 40), (167.5 + 43.5j, 32)]
    )
    assert dlib.detector_input == ((320, 640), np.uint8, 0, -0.4)


def test_detections_are_scaled_to_the_tile(dlib):
    dlib.boxes = [(419.5 + 319.5j, 80)]
    assert DlibLandmarker().detect_faces(IMAGE, Region(200 + 64j, 64)) == [Region(210 + 64j, 8)]


@pytest.mark.parametrize(("drift", "centre"), [(0, 120 + 60j), (11, 120 + 60j), (12, 120 + 72j)])
def test_landmarks_are_fitted_in_the_tracked_region_until_it_drifts(dlib, monkeypatch, drift, centre):
    monkeypatch.setattr(dlib_landmarks, "locate_iris", lambda image, outline, width: outline.mean() + width)
    dlib.boxes = [(55.5 + 55.5j + drift, 76), (0j, 10)]
    landmarks = DlibLandmarker().locate_landmarks(IMAGE, REGION)
    eye_centres = np.array([HEAD_MM[36:42].mean(axis=0), HEAD_MM[42:48].mean(axis=0)])
    irises = eye_centres + 0.46 * (eye_centres[1] - eye_centres[0])
    expected = create_landmarks(centre, 76 / 192, roll=90, face=np.vstack([HEAD_MM, irises]))
    np.testing.assert_allclose(landmarks, expected, atol=1e-6)
    assert dlib.detector_input == ((112, 112), np.uint8, 0, -0.6)
    patch, box = dlib.predictor_input
    assert box == (32, 32, 223, 223)
    np.testing.assert_allclose(patch, 120 - (create_grid(256, 256).imag - 127.5) * 76 / 192, atol=1)


@pytest.mark.parametrize("state", [{"boxes": []}, {"points": np.zeros((68, 2))}])
def test_no_landmarks_are_returned_without_a_detection_or_distinct_eyes(dlib, state):
    vars(dlib).update(state)
    assert DlibLandmarker().locate_landmarks(IMAGE, REGION) is None


def test_region_is_a_multiple_of_the_standard_deviation_above_the_mean(dlib):
    landmarks = create_landmarks(
        300 + 200j, 2, roll=np.degrees(0.5), face=np.vstack([HEAD_MM, np.ones((2, 3))])
    )
    region, direction = DlibLandmarker().compute_region(landmarks), cmath.rect(2, 0.5)
    side_mm = 2.78 * np.sqrt(HEAD_MM[:, :2].var(axis=0).sum())
    assert region.side == pytest.approx(direction * side_mm)
    assert region.centre == pytest.approx(
        300 + 200j + direction * 1j * (HEAD_MM[:, 1].mean() - 0.04 * side_mm)
    )


def test_model_path_expands_the_home_directory(dlib, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "other.dat").touch()
    DlibLandmarker("~/other.dat")
    assert dlib.path == str(tmp_path / "other.dat")


def test_missing_model_file_is_reported_with_advice(dlib, tmp_path):
    with pytest.raises(InputError, match=r"absent\.dat.*libdlib-data"):
        DlibLandmarker(str(tmp_path / "absent.dat"))


def test_model_file_over_one_gibibyte_is_rejected(dlib, tmp_path):
    os.truncate(tmp_path / "model.dat", 2**30)  # sparse
    DlibLandmarker()
    os.truncate(tmp_path / "model.dat", 2**30 + 1)
    with pytest.raises(LimitError, match=r"model\.dat"):
        DlibLandmarker()


def test_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "dlib", None)
    with pytest.raises(MissingExtraError, match=r"\[dlib\]"):
        DlibLandmarker()
