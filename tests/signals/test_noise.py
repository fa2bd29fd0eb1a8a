import math

import numpy as np
import pytest

from pace_core.signals.noise import NoiseEstimator


def estimate_std(initial_std, differences):
    estimator = NoiseEstimator(initial_std)
    for difference in differences:
        estimator.add_difference(difference)
    return estimator.std


@pytest.mark.parametrize(
    ("differences", "expected"),
    [
        pytest.param([], 1, id="prior"),
        pytest.param([-1.2], 0.96, id="lower bound of 0.8 medians"),
        pytest.param([0.9], math.sqrt((1 + 0.9**2 / 2) / 2), id="mean of the prior and half the square"),
        pytest.param([0.9, -0.95], math.sqrt((1 + 0.9**2 / 2 + 0.95**2 / 2) / 3), id="running mean"),
        pytest.param([1, 4], 1.4, id="inlier at 4 medians, and upper bound of 1.4"),
        pytest.param([1, -4.01], math.sqrt(0.75), id="outlier over 4 medians"),
    ],
)
def test_std_matches_hand_calculation(differences, expected):
    assert estimate_std(1, differences) == pytest.approx(expected)


@pytest.mark.parametrize(("count", "expected"), [(75, 0.8), (76, 0)])
def test_median_covers_the_last_150_differences(count, expected):
    assert estimate_std(1, [1] * 400 + [0] * count) == pytest.approx(expected)


def test_newest_difference_has_weight_of_at_least_one_in_150():
    # Constant differences leave the standard deviation at its lower bound.
    assert estimate_std(1, [1] * 400 + [3]) ** 2 == pytest.approx(0.64 + (4.5 - 0.64) / 150)


@pytest.mark.parametrize("initial_std", [0.05, 500])
def test_std_converges_to_white_noise_despite_saccades(initial_std):
    rng = np.random.default_rng(0)
    differences = np.diff(rng.normal(0, 5, 601))
    differences[::20] += 300
    assert estimate_std(initial_std, differences) == pytest.approx(5, rel=0.15)
