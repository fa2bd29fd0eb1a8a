import numpy as np
import pytest

from pace_core import EventKind
from pace_core.learning.default import training_set
from pace_core.learning.default.training_set import balance_sample_weights, compute_sample_weight
from tests.learning.simulated_tracker import create_records

FAR = (0.3, 0.3)


@pytest.mark.parametrize(
    ("kind", "previous_points", "expected"),
    [
        ("click", [], 1),
        ("key", [], 0.3),
        ("target", [(0, 0)] * 3, 1),
        ("click", [(0, 0.021)], 1),
        ("click", [(0, 0.014)], 1.5**-0.5),
        ("click", [FAR, FAR, (0.012, 0)], 0.1 * 1.5**-0.5),
        ("key", [(0, 0), (0, 0)], 0.03 * 2**-0.5),
        ("click", [(0, 0)] + [FAR] * 29, 1.5**-0.5),
        ("click", [(0, 0)] + [FAR] * 30, 1),
    ],
)
def test_sample_weight_discounts_repeats_and_neighbours(kind, previous_points, expected):
    point = np.array([0.1, -0.2])
    previous = create_records(np.reshape(previous_points, (-1, 2)) + point, sample_weight=0.5)
    assert compute_sample_weight(EventKind(kind), point, previous) == pytest.approx(expected)


@pytest.mark.parametrize(("key_count", "expected_key_weight"), [(2, 0.5), (40, 2 / 40)])
def test_keys_together_weigh_at_most_a_quarter_of_the_others_plus_one(key_count, expected_key_weight):
    is_key = np.arange(8 + key_count) >= 8
    records = create_records(np.zeros((len(is_key), 2)), is_key=is_key, sample_weight=0.5)
    assert balance_sample_weights(records) == pytest.approx(np.where(is_key, expected_key_weight, 0.5))


@pytest.mark.parametrize(
    ("changes", "expected_index"),
    [
        ({}, 0),
        ({"sample_weight": [1, 1, 0.9, 1, 1, 1]}, 2),
        ({"inlier_probability": [1, 0.9, 1, 1, 1, 1]}, 1),
        ({"sample_weight": [1, 1, 1, 1, 0.1, 0.1]}, 0),  # the newest two are protected
        ({"sample_weight": [1, 0.5, 1, 1, 1, 1], "inlier_probability": [1, 1, 0.6, 1, 1, 1]}, 2),
        ({"sample_weight": [1, 1, 0.3, 1, 1, 1], "serial": [0, 5000, 5001, 5002, 5003, 5004]}, 0),
        ({"sample_weight": [1, 1, 0.2, 1, 1, 1], "serial": [0, 5000, 5001, 5002, 5003, 5004]}, 2),
        ({"x": [0, 1, 2, 1.3, 4, 5]}, 1),
        ({"x": [0, 1, 2, 1.3, 4, 5], "sample_weight": [0.3, 1, 1, 1, 1, 1]}, 1),
        ({"x": [0, 1, 2, 1.3, 4, 5], "sample_weight": [0.2, 1, 1, 1, 1, 1]}, 0),
        ({"x": [0, 1, 2, 1.3, 4, 5], "conditions": [41, 59, 50, 50, 50, 50]}, 0),
        ({"x": [0, 1, 2, 1.3, 4, 5], "conditions": [59, 41, 50, 50, 50, 50]}, 0),
        ({"x": [0, 1, 2, 1.3, 4, 5], "context": [0, 1, 0, 0, 0, 0]}, 0),
        ({"x": [0, 1, 2, 1.3, 4, 5], "is_key": [0, 1, 0, 0, 0, 0]}, 0),
        ({"x": [0, 1, 2, 1.3, 4, 5], "conditions": [50, 59, 50, 50, 50, 50]}, 0),
        ({"x": [0, 1, 2, 1.3, 4, 5], "conditions": [50, 41, 50, 50, 50, 50]}, 0),
        ({"x": [0, 1, 2, 1.3, 4, 5], "conditions": [10, 45, 50, 55, 50, 90]}, 1),
    ],
)
def test_eviction_removes_the_least_informative_record(monkeypatch, changes, expected_index):
    monkeypatch.setattr(training_set, "CAPACITY", 5)
    monkeypatch.setattr(training_set, "PROTECTED_COUNT", 2)
    fields = dict(changes)
    cells, conditions = np.array(fields.pop("x", range(6))), np.float32(fields.pop("conditions", [1] * 6))
    records = create_records(np.column_stack([0.1 * cells + 0.05, np.zeros(6)]), **fields)
    retained = training_set.select_retained_indices(records, np.column_stack([conditions, np.full(6, 1e3)]))
    assert retained.tolist() == [index for index in range(6) if index != expected_index]


@pytest.mark.parametrize(
    ("contexts", "expected"),
    [
        ([0, 1] + [0] * 100, []),
        ([0, 1] + [0] * 101, [1]),
        ([0] + [1] * 50 + [0] * 150, []),
        ([0] + [1] * 50 + [0] * 151, [1]),
        ([0] + [1] * 500, []),  # the owner's never expires
        ([0, 2, 1, 3, 4, 5, 6, 7], []),
        ([0, 2, 1, 3, 4, 5, 6, 7, 8], [2]),
    ],
)
def test_context_expires_after_an_absence_or_above_max_contexts(contexts, expected):
    records = create_records(np.zeros((len(contexts), 2)), context=contexts)
    assert training_set.find_expired_contexts(records) == expected
