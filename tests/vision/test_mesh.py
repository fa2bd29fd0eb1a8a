"""The mesh's coordinate transforms, on fake networks. test_simulated_faces.py runs the real ones."""

import cmath
from unittest.mock import Mock

import numpy as np
import pytest

from pace_core.vision import mesh
from pace_core.vision.landmarker import Region
from tests.vision.synthetic import FakeNetwork, create_grid, create_ramp_image, decode_positions

REGION = Region(120 + 100j, cmath.rect(64, 0.3))
STEP = REGION.side * 1.5 / 192
EYE_CENTRES, EYE_DIRECTION = (60 + 80j, 130 + 84j), cmath.rect(1, -0.2)
IMAGE = create_ramp_image()


def to_frame(points):
    return REGION.centre + STEP * (points - (96 + 96j))


@pytest.fixture
def networks(monkeypatch):
    """The backbone gives each eye a rotated box of 32 by 16 px, and a feature map that holds coordinates."""
    points, depths = np.full(468, 100 + 150j), np.arange(468.0)
    for indices, centre, corners in zip(mesh.EYE_INDICES, EYE_CENTRES, ([33, 133], [362, 263]), strict=True):
        points[indices] = centre
        points[[*corners, *indices[-2:]]] += EYE_DIRECTION * np.array([-16, 16, -8j, 8j])
    feature_map, grid = np.zeros((1, 48, 48, 32)), create_grid(48, 48)
    feature_map[..., 0], feature_map[..., 31] = grid.real, grid.imag
    backbone = FakeNetwork(
        (1, 192, 192, 3), np.c_[points.real, points.imag, depths].ravel(), [0.01], feature_map
    )
    # An eye head's output spans its input with 64 units.
    heads = [FakeNetwork((1, 16, 16, 32), np.tile([48, 16], 71), np.tile([32, y], 5)) for y in (32, 64)]
    instances = iter([backbone, *heads])
    monkeypatch.setattr(mesh, "FaceDetector", Mock)
    monkeypatch.setattr(mesh, "extract_subgraphs", lambda model, subgraphs: subgraphs)
    monkeypatch.setattr(mesh, "Network", lambda model: next(instances))
    return backbone, *heads


def test_topology_uses_the_middle_of_each_refined_lid():
    """An eye head outputs the outer corner, 7 lower lid points, the inner corner, then 7 upper lid points."""
    topology, indices = mesh.TOPOLOGY, mesh.EYE_INDICES
    assert np.array_equal([topology.outer_corners, topology.inner_corners], indices[:, [0, 8]].T)
    assert np.array_equal([topology.lower_lids, topology.upper_lids], [indices[:, 3:6], indices[:, 11:14]])
    assert len(np.unique(indices)) == 2 * 71


def test_backbone_input_is_the_enlarged_region_as_rgb_from_zero_to_one(networks):
    mesh.MeshLandmarker().locate_landmarks(IMAGE, REGION)
    expected = to_frame(create_grid(192, 192) + (0.5 + 0.5j))
    np.testing.assert_allclose(decode_positions(networks[0].tensor[0]), expected, atol=1e-3)


def test_eye_head_input_is_the_enlarged_eye_box_of_the_feature_map(networks):
    mesh.MeshLandmarker().locate_landmarks(IMAGE, REGION)
    grid = create_grid(16, 16) / 16 - (0.5 + 0.5j)
    for head, centre in zip(networks[1:], EYE_CENTRES, strict=True):
        expected = (centre + EYE_DIRECTION * (48 * grid.real + 24j * grid.imag)) / 4
        np.testing.assert_allclose(head.tensor[0, ..., 0] + 1j * head.tensor[0, ..., 31], expected, atol=1e-3)


def test_landmarks_are_returned_in_frame_pixels(networks):
    landmarks = mesh.MeshLandmarker().locate_landmarks(IMAGE, REGION)
    points, depths = np.full(478, 100 + 150j), np.arange(478.0)
    for eye, iris in enumerate((slice(468, 473), slice(473, 478))):
        points[mesh.EYE_INDICES[eye]] = EYE_CENTRES[eye] + EYE_DIRECTION * (12 - 6j)
        points[iris] = EYE_CENTRES[eye] + EYE_DIRECTION * 12j * eye
        depths[iris] = mesh.EYE_INDICES[eye, :16].mean()
    np.testing.assert_allclose(
        landmarks, np.c_[to_frame(points).real, to_frame(points).imag, depths / 2], atol=1e-3
    )


@pytest.mark.parametrize("logit", [-0.01, np.nan])
def test_no_landmarks_are_returned_without_a_positive_face_logit(networks, logit):
    networks[0].outputs[1][0] = logit
    assert mesh.MeshLandmarker().locate_landmarks(IMAGE, REGION) is None


@pytest.mark.parametrize("far_corner", [70 + 100j, 110 + 50j])
def test_region_is_the_bounding_square_along_the_eye_line(networks, far_corner):
    points, direction = np.zeros(478, complex), cmath.rect(1, 0.4)
    points[[33, 263, 10, 152]] = -30, 30, -40 - 50j, far_corner
    points = 300 + 200j + direction * points
    region = mesh.MeshLandmarker().compute_region(np.c_[points.real, points.imag, np.ones(478)])
    assert region.centre == pytest.approx(300 + 200j + direction * (far_corner - 40 - 50j) / 2)
    assert region.side == pytest.approx(150 * direction)


def test_region_of_coincident_landmarks_is_empty(networks):
    assert mesh.MeshLandmarker().compute_region(np.ones((478, 3))) == Region(1 + 1j, 0)
