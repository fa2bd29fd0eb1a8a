import copy

import numpy as np
import pytest

from pace_core.errors import InputError
from pace_core.screen import Screen
from pace_core.signals.noise import NoiseEstimator
from pace_core.signals.smoothing import GazeFilter

SCREEN = Screen(1920, 1080)


class MatrixKalmanFilter:
    """The textbook equations for the state (x, y, vx, vy), in screen diagonals and seconds."""

    def __init__(self, point, noise_variances):
        self.state, self.covariance = np.r_[point, 0, 0], np.diag([*noise_variances, 0.08**2, 0.08**2])

    def predict_and_update(self, dt, point, noise_variances):
        """Return the log likelihood of `point`."""
        transition, observation = np.kron([[1, dt], [0, 1]], np.eye(2)), np.eye(2, 4)
        process_noise = 0.07**2 * np.kron([[dt**3 / 3, dt**2 / 2], [dt**2 / 2, dt]], np.eye(2))
        state = transition @ self.state
        covariance = transition @ self.covariance @ transition.T + process_noise
        innovation = point - observation @ state
        precision = np.linalg.inv(observation @ covariance @ observation.T + np.diag(noise_variances))
        gain = covariance @ observation.T @ precision
        self.state, self.covariance = state + gain @ innovation, (np.eye(4) - gain @ observation) @ covariance
        return (np.log(np.linalg.det(precision / (2 * np.pi))) - innovation @ precision @ innovation) / 2


def filter_with_matrices(times, points):
    """Return the (n, 2) smoothed points and (n,) saccade scores for (n, 2) `points` in screen diagonals.

    Each hypothesis carries its unnormalised log posterior, where `GazeFilter` keeps only their difference.
    """
    estimators = NoiseEstimator(0.04), NoiseEstimator(0.04)
    fixation, saccade = MatrixKalmanFilter(points[0], [0.04**2 + 0.003**2] * 2), None
    fixation_log_posterior, saccade_log_posterior = 0, -np.inf
    smoothed, scores, squared_residual = [points[0]], [0], 0
    for dt, previous, point in zip(np.diff(times), points[:-1], points[1:], strict=True):
        noise_variances = np.array([estimator.std**2 + 0.003**2 for estimator in estimators])
        for estimator, difference in zip(estimators, point - previous, strict=True):
            estimator.add_difference(difference)
        residual = np.linalg.norm(point - smoothed[-1])
        previous_term = 0.25 * squared_residual * (dt < 0.05)
        squared_residual = (residual / (0.022 + 2.9 * np.sqrt(noise_variances.mean()))) ** 2
        scores.append(squared_residual + previous_term)

        cauchy_density = 0.1 / (2 * np.pi * (residual**2 + 0.1**2) ** 1.5)
        new_log_posterior = max(fixation_log_posterior, saccade_log_posterior)
        new_log_posterior += np.log(max(dt, 0.001) * cauchy_density)
        fixation_log_posterior += fixation.predict_and_update(dt, point, noise_variances)
        if saccade:
            saccade_log_posterior += saccade.predict_and_update(dt, point, noise_variances)
        if new_log_posterior > saccade_log_posterior:
            saccade, saccade_log_posterior = MatrixKalmanFilter(point, noise_variances), new_log_posterior
        log_posteriors = np.array([fixation_log_posterior, saccade_log_posterior])
        weights = np.exp(log_posteriors - log_posteriors.max())
        smoothed.append(np.average([fixation.state[:2], saccade.state[:2]], axis=0, weights=weights))
        if saccade_log_posterior > fixation_log_posterior + 1:
            fixation, fixation_log_posterior = saccade, saccade_log_posterior
            saccade, saccade_log_posterior = None, -np.inf
    return np.array(smoothed), np.array(scores)


def filter_noisy_gaze(gaze, noise_px, fps=30, repeat_count=1, seed=0):
    """Return the smoothed pixels and the ids for (n, 2) `gaze`, with `repeat_count` copies of each frame."""
    gaze_filter = GazeFilter(SCREEN)
    noisy = gaze + np.random.default_rng(seed).normal(0, noise_px, gaze.shape)
    frames = np.repeat(noisy, repeat_count, axis=0).tolist()
    outputs = [gaze_filter.update(1.8e9 + i / fps, x, y) for i, (x, y) in enumerate(frames)]
    return np.array([output[:2] for output in outputs]), [output[2] for output in outputs]


@pytest.mark.parametrize("noise_px", [(3, 8), (40, 15)])
def test_filter_matches_the_matrix_implementation(noise_px):
    rng, count = np.random.default_rng(0), 400
    times = np.cumsum(rng.choice([0, 0.008, 0.033, 0.1], count, p=[0.05, 0.15, 0.7, 0.1]))
    saccades = rng.normal(0, 5 * max(noise_px), (count, 2)) * (rng.random((count, 1)) < 0.1)
    points = 500 + saccades.cumsum(axis=0) + np.outer(times, [60, -30]) + rng.normal(0, noise_px, (count, 2))
    gaze_filter = GazeFilter(SCREEN)
    outputs = np.array(
        [
            (*gaze_filter.update(t, *point)[:2], gaze_filter.saccade_score)
            for t, point in zip(times, points, strict=True)
        ]
    )
    expected_points, expected_scores = filter_with_matrices(times, points / SCREEN.diagonal)
    np.testing.assert_allclose(outputs[:, :2], expected_points * SCREEN.diagonal, rtol=0, atol=1e-6)
    np.testing.assert_allclose(outputs[:, 2], expected_scores, rtol=1e-6)


def test_duplicate_frames_are_skipped_for_110_ms():
    gaze_filter = GazeFilter(SCREEN)
    for t, x in [(0, 500), (0.1, 520), (0.2, 490)]:
        output = gaze_filter.update(t, x, 500)
    without_duplicates = copy.deepcopy(gaze_filter)
    assert gaze_filter.update(0.25, 490, 500) == gaze_filter.update(0.309, 490, 500) == output
    assert gaze_filter.update(0.311, 490, 500) == without_duplicates.update(0.311, 490, 500) != output
    assert gaze_filter.update(0.32, 490, 500) != gaze_filter.update(0.33, 490, 500)


@pytest.mark.parametrize(("fps", "repeat_count"), [(10, 1), (30, 1), (30, 2), (120, 1)])
@pytest.mark.parametrize("noise_px", [10, 40, 100])
def test_filter_reduces_noise_during_a_fixation(noise_px, fps, repeat_count):
    points, ids = filter_noisy_gaze(np.full((600, 2), 500.0), noise_px, fps, repeat_count)
    assert points[50:].std() < 0.75 * noise_px
    assert np.diff(points[50:], axis=0).std() < 0.5 * np.sqrt(2) * noise_px
    assert ids[-1] <= 3 and ids.count(None) < 0.05 * len(ids)


@pytest.mark.parametrize(("noise_px", "amplitude"), [(0, 100), (5, 100), (40, 400)])
def test_large_saccade_is_detected_in_its_first_frame(noise_px, amplitude):
    gaze = np.repeat([[500.0, 500], [500 + amplitude, 500]], 60, axis=0)
    points, ids = filter_noisy_gaze(gaze, noise_px)
    assert np.abs(points[60] - gaze[60]).max() <= 3 * noise_px + 1
    assert ids[60] is None and ids[70] == ids[50] + 1


def test_saccade_near_the_noise_level_is_detected_within_a_few_frames():
    gaze = np.repeat([[500.0, 500], [660, 500]], 40, axis=0)
    runs = [filter_noisy_gaze(gaze, 40, seed=seed) for seed in range(30)]
    assert np.mean([points[43, 0] for points, _ in runs]) == pytest.approx(660, abs=20)
    assert np.mean([max(filter(None, ids[:50])) > max(filter(None, ids[:40])) for _, ids in runs]) > 0.7


def test_pursuit_has_no_lag_and_one_id():
    gaze = np.column_stack([100 + 10 * np.arange(150.0), np.full(150, 500)])
    points, ids = filter_noisy_gaze(gaze, 20)
    assert abs((points - gaze)[30:, 0].mean()) < 5
    assert len(set(ids[30:]) - {None}) == 1


def test_single_outlier_does_not_end_a_noisy_fixation():
    gaze = np.full((90, 2), 500.0)
    gaze[60] = 900
    ids = filter_noisy_gaze(gaze, 5)[1]
    assert ids[60] is None and ids[70] == ids[50]


@pytest.mark.parametrize(("initial_px", "final_px"), [(2, 60), (60, 2)])
def test_filter_adapts_to_a_change_of_noise(initial_px, final_px):
    noise_px = np.repeat([[initial_px], [final_px]], 300, axis=0)
    points, ids = filter_noisy_gaze(np.full((600, 2), 500.0), noise_px)
    assert points[500:].std() < 0.6 * final_px and ids[500:].count(None) < 5


@pytest.mark.parametrize(("interrupt", "resume_s"), [(True, 1.1), (False, 60), (False, -60)])
def test_hypotheses_are_discarded_after_an_interrupt_or_a_clock_jump(interrupt, resume_s):
    gaze_filter = GazeFilter(SCREEN)
    for i in range(30):
        gaze_filter.update(i / 30, 500, 500)
    gaze_filter.update(1, 525, 500)  # leaves a saccade hypothesis pending
    if interrupt:
        gaze_filter.interrupt()
    assert gaze_filter.update(resume_s, 505, 500)[:2] == pytest.approx((505, 500))
    # Two measurements of equal variance at one time give their mean.
    assert gaze_filter.update(resume_s, 507, 500)[:2] == pytest.approx((506, 500), abs=1e-3)
    assert gaze_filter.saccade_score == pytest.approx((2 / (0.0307 * SCREEN.diagonal)) ** 2)


@pytest.mark.parametrize("sample", [(0, np.nan, 500), (0, 500, -np.inf), (np.inf, 500, 500), (0, -1e51, 500)])
def test_invalid_sample_is_rejected_without_changing_the_state(sample):
    gaze_filter = GazeFilter(SCREEN)
    gaze_filter.update(0, 500, 500)
    with pytest.raises(InputError, match="finite"):
        gaze_filter.update(*sample)
    assert gaze_filter.update(0, 502, 500)[:2] == pytest.approx((501, 500), abs=0.01)
