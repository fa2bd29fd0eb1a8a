import numpy as np
import pytest
from scipy.stats import multivariate_t

from pace_core.learning.error_estimation import ErrorEstimate, PrequentialEvaluator

# A low-discrepancy sequence, so that no point repeats a recent one.
POINTS = (np.arange(200)[:, None] * (0.7549, 0.5698) % 1 - 0.5) * (0.87, 0.49)
ANGLES = np.random.default_rng(1).uniform(0, 2 * np.pi, 200)
UNIT_VECTORS = np.column_stack([np.cos(ANGLES), np.sin(ANGLES)])


def estimate_error(points, predictions):
    evaluator = PrequentialEvaluator()
    for point, prediction in zip(points, predictions, strict=False):
        evaluator.add_event(point, prediction[None], np.ones(1), 1.0)
    return evaluator.estimate_error()


@pytest.mark.parametrize(("count", "noise"), [(3, 0.02), (7, 0.05), (12, 0.3), (30, 0.04)])
def test_estimate_matches_a_plain_implementation(count, noise):
    rng, evaluator, indices = np.random.default_rng(count), PrequentialEvaluator(0.2), range(count)
    points, priors = POINTS[:count] * 0.6, np.array([0.7, 0.3])
    predictions = rng.normal(points[:, None], [[noise], [0.2]], (count, 2, 2))
    novelties = rng.uniform(0.3, 1, count)
    for i in indices:
        assert evaluator.add_event(points[i], predictions[i], priors, novelties[i])

    ages = count - 1 - np.arange(count)
    weights = 0.5 ** (3 * ages / count)
    weights *= (0.5 ** (ages / 40)).sum() / weights.sum()
    residuals = predictions - points[:, None]
    distances = np.linalg.norm(residuals, axis=2)
    rate, variance = 0.7, np.median(distances[:, 0] ** 2) / 2 + 0.03**2
    for iteration in range(8):
        density = multivariate_t([0, 0], variance, df=2).pdf
        if iteration in (0, 4):
            others = [np.delete(indices, i) for i in indices]
            kde = [
                np.average(density(predictions[j, 0] - points[i]), weights=weights[j])
                for i, j in enumerate(others)
            ]
            outlier_density = np.maximum(kde, 2.3)
        joint = rate * priors * density(residuals)
        mixture = joint.sum(axis=1) + (1 - rate) * outlier_density
        mass = joint * (weights / mixture)[:, None]
        rate = (mass.sum() + 1.5) / (weights.sum() + 2)
        variance = ((mass * 2 * distances**2 / (2 + distances**2 / variance)).sum() + 0.03**2) / (
            mass.sum() + 1
        )
    ratio = np.log(mixture / outlier_density).sum()
    null_error = max(0.2, np.average(distances[:, 0], weights=weights))
    error = np.interp(ratio, [0, 6], [null_error, ((mass * distances).sum() + 0.06) / (mass.sum() + 1)])

    estimate = evaluator.estimate_error()
    assert (estimate.error, estimate.usable) == (pytest.approx(error), ratio >= 6)
    assert estimate.mean_novelty == pytest.approx(np.average(novelties, weights=weights))


def test_outliers_are_excluded_from_the_error():
    predictions = np.where(np.arange(200)[:, None] % 4, POINTS + 0.03 * UNIT_VECTORS, POINTS[::-1])
    estimate = estimate_error(POINTS, predictions)
    assert estimate.usable and estimate.error == pytest.approx(0.035, abs=0.007)


def test_only_the_latest_120_events_count():
    predictions = POINTS + np.where(np.arange(200) < 80, 0.1, 0.02)[:, None] * UNIT_VECTORS
    assert estimate_error(POINTS, predictions) == estimate_error(POINTS[80:], predictions[80:])
    assert estimate_error(POINTS, predictions) != estimate_error(POINTS[81:], predictions[81:])


def test_model_is_unusable_without_evidence():
    assert estimate_error(POINTS[:2], POINTS) == ErrorEstimate(0.3, 1.0, False)
    repeats = np.tile(POINTS[:3], (20, 1))
    assert estimate_error(repeats, repeats) == estimate_error(POINTS[:3], POINTS)
    assert not estimate_error(POINTS[:50], np.zeros((50, 2))).usable
    constant = estimate_error(np.zeros((50, 2)), np.zeros((50, 2)))
    assert not constant.usable and constant.error == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("index", "distance", "expected"), [(1, 0.029, False), (1, 0.031, True), (0, 0, True)]
)
def test_event_near_one_of_the_latest_three_is_not_recorded(index, distance, expected):
    evaluator = PrequentialEvaluator()
    for point in (*POINTS[:4], POINTS[index] + (0, distance)):
        is_recorded = evaluator.add_event(point, point[None], np.ones(1), 1.0)
    assert is_recorded == expected and len(evaluator.entries) == 4 + expected


def test_model_is_unusable_above_the_maximum_error(monkeypatch):
    monkeypatch.setattr("pace_core.learning.error_estimation.OUTLIER_DENSITY", 1e-3)
    estimates = [estimate_error(9 * POINTS, 9 * POINTS + error * UNIT_VECTORS) for error in (0.18, 0.22)]
    assert [estimate.usable for estimate in estimates] == [True, False]


def test_frame_error_scales_with_novelty_only_for_a_usable_model():
    assert ErrorEstimate(0.1, 0.5, True).compute_frame_error(1.5) == pytest.approx(0.3)
    assert ErrorEstimate(0.1, 0.5, False).compute_frame_error(1.5) == 0.1
