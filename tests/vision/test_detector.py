"""Decoding of BlazeFace's output, on a fake network. test_simulated_faces.py runs the real one."""

import numpy as np
import pytest

from pace_core.vision import detector
from pace_core.vision.image import Image
from tests.vision.synthetic import FakeNetwork, create_grid, create_ramp_image, decode_positions

IMAGE = Image(np.zeros((192, 256), np.uint8))  # two pixels for each of the network's


@pytest.fixture
def network(monkeypatch):
    instance = FakeNetwork((1, 128, 128, 3), np.zeros((1, 896, 16)), np.full((1, 896, 1), -0.01))
    monkeypatch.setattr(detector, "Network", lambda model: instance)
    return instance


def set_detection(network, anchor_index, logit, offset=(0, 0), size=20, eye_line=(10, 0)):
    boxes, logits = network.outputs
    boxes[0, anchor_index, :8] = (*offset, size, size, -3, -4, eye_line[0] - 3, eye_line[1] - 4)
    logits[0, anchor_index] = logit


def detect_in_network_pixels():
    faces = detector.FaceDetector().detect_faces(IMAGE)
    return np.array([((face.centre - (127.5 + 95.5j)) / 2 + (64 + 64j), face.side / 2) for face in faces])


@pytest.mark.parametrize(("width", "height"), [(256, 192), (192, 256)])
def test_input_is_the_frame_padded_with_black_as_rgb_from_minus_one_to_one(network, width, height):
    assert detector.FaceDetector().detect_faces(create_ramp_image(width, height)) == []
    expected = 2 * (create_grid(128, 128) - (63.5 + 63.5j)) + complex(width - 1, height - 1) / 2
    positions = decode_positions((network.tensor[0] + 1) / 2)
    np.testing.assert_allclose(positions[16:-16, 16:-16], expected[16:-16, 16:-16], atol=1e-3)
    assert (network.tensor[..., 2] == -1).all()
    is_outside = abs(expected.real / (width - 1) - 0.5) > 0.5
    is_outside |= abs(expected.imag / (height - 1) - 0.5) > 0.5
    assert np.array_equal((network.tensor[0] == -1).all(axis=2), is_outside)


@pytest.mark.parametrize(
    ("anchor_index", "anchor"),
    [(0, 4 + 4j), (2 * (16 * 3 + 5) + 1, 44 + 28j), (512 + 6 * (8 * 2 + 7), 120 + 40j), (895, 120 + 120j)],
)
def test_box_is_decoded_relative_to_its_anchor(network, anchor_index, anchor):
    set_detection(network, anchor_index, 0.01, offset=(1, -2), size=30, eye_line=(8, 6))
    np.testing.assert_allclose(detect_in_network_pixels(), [(anchor + 1 - 2j, 24 + 18j)], atol=1e-4)


def test_overlapping_boxes_are_averaged_in_order_of_score(network):
    set_detection(network, 0, 1, offset=(11, 0), size=8)
    set_detection(network, 1, 3, size=20)
    set_detection(network, 32, 2, offset=(0, 1), size=40)
    np.testing.assert_allclose(detect_in_network_pixels(), [(4 + 8.5j, 30), (15 + 4j, 8)], atol=1e-4)


def test_suppression_terminates_on_a_nan_box(network):
    set_detection(network, 0, 1, size=np.nan)
    assert len(detect_in_network_pixels()) == 1
