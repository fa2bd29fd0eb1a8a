"""The distances from a training set, against plain NumPy."""

import numpy as np
import pytest

from pace_core import InputError, Layout
from pace_core.learning.familiarity import Appearance, Poses, Region
from tests.learning.simulated_tracker import SIZE_IN_DIAGONALS

SIGNS = np.float32([-1, 1, 1] * 13)
LAYOUT = Layout(
    appearance=tuple(tuple(range(start, 39, 3))[::-1] for start in (1, 0, 2)),
    pose=((7, 0.5), (2, 4)),
    mirror=lambda features: features * SIGNS,
)
ROWS = np.random.default_rng(0).normal(1, 1, (41, 39)).astype(np.float32)


def test_residual_is_the_geometric_mean_distance_from_the_weighted_principal_subspaces():
    rows, query, weights = ROWS[:-1], ROWS[-1], np.linspace(0.01, 1, 40)
    distances = []
    for columns in map(list, LAYOUT.appearance):
        mean = np.average(rows[:, columns], axis=0, weights=weights)
        complement = np.linalg.svd((rows[:, columns] - mean) * np.sqrt(weights)[:, None])[2][8:]
        deviations = np.array([query, query * SIGNS])[:, columns] - mean
        distances.append(np.linalg.norm(deviations @ complement.T, axis=1))
    residuals = Appearance.fit(LAYOUT, list(rows), weights).compute_residuals(query)
    assert residuals == pytest.approx(np.prod(distances, axis=0) ** (1 / 3), rel=1e-3)


@pytest.mark.parametrize("count", [1, 5])
def test_row_in_the_subspace_has_no_residual_despite_rounding(count):
    appearance = Appearance.fit(LAYOUT, list(ROWS[:count]), np.ones(count))
    assert all(0 <= appearance.compute_residuals(row)[0] < 0.01 for row in ROWS[:count])


@pytest.mark.parametrize("count", [0, 1, 4, 5, 6, 40])
def test_pose_distance_is_the_root_mean_square_of_the_nearest_five(count):
    squared = (((ROWS[:count] - ROWS[-1])[:, [7, 2]] / (0.5, 4)) ** 2).sum(axis=1)
    expected = np.sqrt(np.sort(squared)[:5].mean()) if count else 0
    assert Poses.fit(LAYOUT, list(ROWS[:count])).compute_distance(ROWS[-1]) == pytest.approx(
        expected, rel=1e-5
    )


def test_negative_pose_column_is_rejected_or_counts_from_the_end():
    try:
        poses = Poses.fit(Layout(pose=((-1, 1.0),)), [ROWS[1]])
    except InputError:
        return
    assert poses.compute_distance(ROWS[1]) == 0  # a view, so an index of -1 in C reads ROWS[0, -1]


@pytest.mark.parametrize(
    ("point", "expected"),
    [((0.3, -0.3), 0), ((0.5, 0), 0.2), ((-0.5, 0), 0.1), ((0, 0.5), 0.3), ((0.6, -0.7), 0.5)],
)
def test_region_distance_is_from_the_bounding_rectangle(point, expected):
    points = np.array([(-0.4, 0.2), (0.3, 0.1), (0, -0.3)])
    assert Region.fit(points, SIZE_IN_DIAGONALS).compute_distance(*point) == pytest.approx(expected)
    assert Region().compute_distance(*point) == 0


@pytest.mark.parametrize(
    ("fractions", "expected"),
    [
        ([(0, 0)], 0.4),
        ([(x, x) for x in (-0.5, 0, 0.5)], 0.4),
        ([(x, y) for x in (-0.5, 0.5) for y in (0, 0.05)], 0.4),
        ([(x, y) for x in (-0.5, 0.5) for y in (0, 0.2)], 0.4 * (0.7 - 0.1 * 12**0.5) / 0.55),
        ([(x, y) for x in (-0.5, 0.5) for y in (0, 0.45)] + [(0.5, 0.45)] * 200, 0),
    ],
    ids=["point", "diagonal", "toolbar", "band", "repeated corner"],
)
def test_narrow_region_has_a_minimum_distance(fractions, expected):
    region = Region.fit(fractions * SIZE_IN_DIAGONALS, SIZE_IN_DIAGONALS)
    assert region.compute_distance(0, 0) == pytest.approx(expected)
