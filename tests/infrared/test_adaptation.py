from dataclasses import replace

import numpy as np
import pytest

from pace_core import InputError
from pace_core.infrared import adapt, adaptation_point
from pace_core.simulation.infrared import HEAD, SimulatedEye, protocol

HEADS, TARGETS = protocol(10, (6, 5), seed=1, reach=0.8)
# For `linear_model`, the training subject's vector at this target is (30, 40) from POSITION.
TARGET, POSITION = (310, 820), [10, 20, 500]


def build_vector(length, rotation_deg=0):
    angle = np.arctan2(40, 30) + np.radians(rotation_deg)
    return [length * np.cos(angle), length * np.sin(angle), *POSITION]


@pytest.mark.parametrize("size", [0.85, 0.9, 0.95, 1.05, 1.1, 1.15])
def test_one_target_adapts_the_model_to_another_eye_size(model, rig, size):
    eye, target, head = SimulatedEye(size), adaptation_point(model), HEAD + np.array([30, -20, 40])
    vectors = eye.vectors(rig, np.tile(head, (20, 1)), np.tile(target, (20, 1)), noise_px=0.1)
    adapted = adapt(model, vectors, target)
    assert adapted.k == pytest.approx(1 / size, rel=0.02)
    assert (adapted.x, adapted.y) == (model.x, model.y)
    test_vectors = eye.vectors(rig, HEADS, TARGETS)
    assert adapted.compute_errors(test_vectors, TARGETS).mean(axis=0).max() < 3
    assert model.compute_errors(test_vectors, TARGETS).mean(axis=0).min() > 3


@pytest.mark.parametrize(("k", "rotation_deg"), [(0.61, 0), (1.59, 0), (1.25, 24), (1.25, -24)])
def test_k_is_the_ratio_of_lengths_whatever_the_previous_k(linear_model, k, rotation_deg):
    adapted = adapt(replace(linear_model, k=1.3), build_vector(50 / k, rotation_deg), TARGET)
    assert adapted.k == pytest.approx(k)


def test_k_is_the_median_of_the_usable_rows(linear_model):
    usable = [build_vector(40), build_vector(50), build_vector(10, 180)]
    unusable = [build_vector(3.9), build_vector(3.9), [1, 1, 10, 20, 900], [np.nan] * 5]
    assert adapt(linear_model, unusable + usable, TARGET).k == pytest.approx(1.25)


def test_adaptation_point_is_the_corner_with_the_longest_vector(linear_model):
    assert adaptation_point(linear_model) == (-400, 900)


@pytest.mark.parametrize(
    ("vector", "target", "message"),
    [
        (build_vector(3.9), TARGET, r"3.9 px long, too short to divide by.*\(-400, 900\)"),
        ([4.5, 0, *POSITION], (49, 20), "3.9 px long, too short to divide by"),
        (build_vector(50 / 0.59), TARGET, "k would be 0.59"),
        (build_vector(50 / 1.61), TARGET, "k would be 1.61"),
        (build_vector(50, 26), TARGET, "by 26 degrees"),
        (build_vector(50, -26), TARGET, "by 26 degrees"),
        ([30, 40, 10, 20, 900], TARGET, "outside the positions"),
        ([np.nan] * 5, TARGET, "needs a row"),
    ],
)
def test_unreliable_adaptation_is_rejected(linear_model, vector, target, message):
    with pytest.raises(InputError, match=message):
        adapt(linear_model, vector, target)
