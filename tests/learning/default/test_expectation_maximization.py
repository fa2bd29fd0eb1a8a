"""The E and M steps and RANSAC, against their definitions and data with known parameters."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal, multivariate_t

from pace_core import Layout
from pace_core.learning.default import expectation_maximization as em
from pace_core.learning.default import ransac
from pace_core.learning.default.model import PriorMean
from tests.learning.simulated_tracker import SIZE_IN_DIAGONALS, create_records

PRIOR_MEAN = PriorMean(Layout(), SIZE_IN_DIAGONALS)
HYPER = em.Hyperparameters(np.ones((2, 2)))


def create_data(count, outlier_count=0, noise=0.01, seed=0):
    """Return records, their features and the true gaze. The first `outlier_count` points are unrelated."""
    rng = np.random.default_rng(seed)
    gaze, unrelated = (rng.random((2, count, 2)) - 0.5) * SIZE_IN_DIAGONALS
    points = np.where(np.arange(count)[:, None] < outlier_count, unrelated, rng.normal(gaze, noise))
    return create_records(points), list((gaze @ [[3, 1], [-1, 2]] + 5).astype(np.float32)[:, None]), gaze


def test_e_step_follows_bayes_rule():
    records = create_records(np.zeros((2, 2)), priors=[0.7, 0.3, 0, 0], is_target=[False, True])
    records["attention"][0] = 0.5
    residuals = np.tile([[0.05, 0.02], [0.0, -0.01], [0, 0], [0, 0]], (2, 1, 1))
    hyper = replace(HYPER, noise_variance=3e-4, inlier_rate=0.6)
    em.update_responsibilities(records, np.array([0.5, 1.0]), residuals, np.array([1e-4, 6e-4]), hyper)
    for record, rate, variance, weight in zip(records, (0.3, 0.98), (4e-4, 9e-4), (0.5, 1), strict=True):
        joint = rate * np.array([0.7, 0.3]) * multivariate_t([0, 0], variance, df=4).pdf(residuals[0, :2])
        responsibilities = joint / (joint.sum() + (1 - rate) * 2.3)
        irls_weights = responsibilities * 6 / (4 + (residuals[0, :2] ** 2).sum(axis=1) / variance)
        assert record["inlier_probability"] == pytest.approx(responsibilities.sum())
        assert record["candidate_weights"] == pytest.approx([*irls_weights / irls_weights.sum(), 0, 0])
        assert record["regression_weight"] == pytest.approx(weight * irls_weights.sum())


def test_extreme_outlier_keeps_a_minimum_weight_and_its_priors():
    records = create_records(np.zeros((1, 2)), priors=[0.7, 0.3, 0, 0])
    residuals = np.array([[[1e9, 0], [1e8, 0], [0, 0], [0, 0]]])
    em.update_responsibilities(records, np.ones(1), residuals, np.zeros(1), HYPER)
    assert records["regression_weight"] == 1e-4
    assert records["candidate_weights"][0] == pytest.approx([0.7, 0.3, 0, 0])


def test_em_step_matches_its_definition(monkeypatch):
    monkeypatch.setattr(em, "PREDICTION_BATCH_SIZE", 7)
    records, features, _ = create_data(20, outlier_count=3)
    records["epoch"][12:], records["regression_weight"] = 1, np.linspace(0.2, 1, 20)
    records["sample_weight"] = weights = np.linspace(1, 0.5, 20)
    records["inlier_probability"] = np.linspace(0.6, 1, 20)
    records["attention"][[0, 1, 10]] = 0.1
    hyper = em.Hyperparameters(np.array([[2.0, 0.5], [0.7, 3.0]]), 1e-3, 0.6)
    posterior, expected = em.Posterior(PRIOR_MEAN, records, features, hyper), records.copy()
    noise_variances = 1e-3 / records["regression_weight"]
    precisions = np.array([gp.inverse_cholesky.T @ gp.inverse_cholesky for gp in posterior.processes])
    alpha, diagonal = np.einsum("aij,ja->ia", precisions, records["point"]), np.einsum("aii->ia", precisions)
    variances = (1 / diagonal).mean(axis=1) - noise_variances
    assert posterior.predict_leave_one_out(records) == pytest.approx(records["point"] - alpha / diagonal)

    scatter = records["regression_weight"] @ ((alpha * noise_variances[:, None]) ** 2).mean(axis=1)
    dof = weights * records["inlier_probability"] @ (noise_variances / (noise_variances + variances))
    noise_variance = (scatter + 3 * 0.03**2) / (dof + 3)
    residuals = np.repeat((alpha / diagonal)[:, None], 4, axis=1)
    em.update_responsibilities(
        expected, weights, residuals, variances, replace(hyper, noise_variance=noise_variance)
    )
    terms = np.array([process.compute_gradient_terms(1) for process in posterior.processes])

    updated = posterior.run_em_step(records, features, hyper)
    assert updated.noise_variance == pytest.approx(noise_variance)
    assert records["regression_weight"] == pytest.approx(expected["regression_weight"], rel=0.03)
    inlier_count = weights @ expected["inlier_probability"]
    watched_count = weights @ np.maximum(expected["attention"], expected["inlier_probability"])
    assert updated.inlier_rate == pytest.approx((inlier_count + 7.5) / (watched_count + 10), rel=1e-3)
    assert updated.variance_factors == pytest.approx(
        (hyper.variance_factors * terms[:, 0] + 3) / (terms[:, 1] + 3)
    )


def test_em_recovers_the_noise_the_outliers_and_the_mapping():
    records, features, gaze = create_data(75, outlier_count=25, noise=0.02)
    hyper = HYPER
    for _ in range(3):
        posterior, hyper = em.run_em(PRIOR_MEAN, records, features, hyper, 2)
    assert np.sqrt(hyper.noise_variance) == pytest.approx(0.02, rel=0.2)
    assert hyper.inlier_rate == pytest.approx(2 / 3, abs=0.06) and posterior.processes[0].capacity == 77
    assert records["inlier_probability"][:25].mean() < 0.2 and records["inlier_probability"][25:].mean() > 0.9
    assert posterior.create_model(records).predict(np.concatenate(features))[0] == pytest.approx(
        gaze, abs=0.02
    )


@pytest.mark.parametrize(
    ("count", "epoch", "prior_error", "expected_calls"),
    [
        (4, 0, None, ["step"] * 3),
        (5, 0, None, ["ransac"] + ["step"] * 3),
        (59, 0, None, ["ransac"] + ["step"] * 3),
        (60, 0, None, ["step"] * 3),
        (20, 1, None, ["step"] * 3),
        (20, 0, 0.1, ["step"] * 3),
        (150, 0, None, ["step"]),
        (151, 0, None, []),
    ],
)
def test_em_effort_depends_on_the_training_set(monkeypatch, count, epoch, prior_error, expected_calls):
    calls = []
    monkeypatch.setattr(em, "fit_ransac", lambda *args: calls.append("ransac") or ransac.fit_ransac(*args))
    monkeypatch.setattr(em.Posterior, "run_em_step", lambda *args: calls.append("step") or args[-1])
    records, features, _ = create_data(count, outlier_count=1)
    records["epoch"][-1] = epoch
    em.run_em(PriorMean(Layout(prior_error=prior_error), SIZE_IN_DIAGONALS), records, features, HYPER, 0)
    assert calls == expected_calls
    assert (records["inlier_probability"][0] < 0.1) == ("ransac" in calls)


def test_process_fits_only_what_the_prior_mean_leaves():
    gaze = np.random.default_rng(0).random((10, 2)).astype(np.float32)
    records = create_records((gaze - 0.5) * SIZE_IN_DIAGONALS)
    prior_mean = PriorMean(Layout(prior=lambda features: features), SIZE_IN_DIAGONALS)
    model = em.Posterior(prior_mean, records, list(gaze[:, None]), HYPER).create_model(records)
    assert model.predict(np.float32([[1.5, -1]]))[0][0] == pytest.approx([0.8, -0.9], abs=1e-4)


def test_model_uses_the_offset_of_its_epoch_and_by_default_the_latest():
    records, features, gaze = create_data(20, noise=0)
    records["epoch"][-1] = 1
    records["point"][-1] += 0.1
    model = em.Posterior(PRIOR_MEAN, records, features, HYPER).create_model(records)
    assert model.predict(np.concatenate(features))[0] == pytest.approx(gaze + 0.09, abs=0.015)
    assert replace(model, epoch=0).predict(np.concatenate(features))[0] == pytest.approx(gaze, abs=0.015)


def test_ransac_variance_is_the_regularised_scatter_of_its_inliers():
    records, features, _ = create_data(50, noise=0.02)
    directions, priors = np.concatenate(features), HYPER.compute_mixture_priors(records)
    residuals, variance = ransac.fit_ransac(records, directions, priors, SIZE_IN_DIAGONALS)
    squared = (residuals[:, 0] ** 2).sum(axis=1)
    assert variance == pytest.approx(((squared * 3 / (4 + squared / variance)).sum() + 8e-4) / 52, rel=0.1)
    rescaled = ransac.fit_ransac(records, directions * np.float32([1e3, 1e-3]), priors, SIZE_IN_DIAGONALS)
    assert rescaled[0] == pytest.approx(residuals, abs=1e-3)


def test_added_record_is_weighted_by_its_prediction_and_then_fitted():
    layout = Layout(prior=lambda features: features / 10)
    records, features, _ = create_data(13)
    records["epoch"][8:], records["sample_weight"][-1], records["priors"][-1] = 1, 0.5, (0.6, 0.4, 0, 0)
    features[-1] = np.vstack([features[-1] + 0.3, features[-1]])
    posterior = em.Posterior(PriorMean(layout, SIZE_IN_DIAGONALS), records[:12], features[:12], HYPER, 1)
    predictions = posterior.create_model(records).predict(features[-1])[0]
    variances = np.array([gp.predict_variance(features[-1][:1], 1)[0] for gp in posterior.processes])
    model, expected = posterior.create_model(records), records[-1:].copy()

    assert posterior.predict_variance(features[-1][:1], 1) == pytest.approx([variances.mean()])
    posterior.add_last_record(records, features[-1], HYPER)
    residuals = np.vstack([records["point"][-1] - predictions, np.zeros((2, 2))])
    em.update_responsibilities(
        expected, np.array([0.5]), residuals[None], variances.mean(keepdims=True), HYPER
    )
    assert records["regression_weight"][-1] == pytest.approx(expected["regression_weight"][0])
    # Its leave-one-out prediction is that of the model without it, at the weighted mean of its candidates.
    mean_features = (records["candidate_weights"][-1:, :2] @ features[-1]).astype(np.float32)
    influence, variance, residual = np.array(
        [gp.compute_leave_one_out()[:, -1] for gp in posterior.processes]
    ).T
    assert records["point"][-1] - residual - influence == pytest.approx(
        model.predict(mean_features)[0][0], abs=1e-4
    )
    assert variance * residual / influence == pytest.approx([0.03**2 / records["regression_weight"][-1]] * 2)


@pytest.mark.parametrize(
    ("sign", "prior_error", "expected"), [(1, None, 0.8), (-1, None, -0.8), (-1, 0.1, 0.8)]
)
def test_uncalibrated_prior_is_mirrored_if_the_points_say_so(sign, prior_error, expected):
    gaze = np.array([[0.1, 0.1], [0.2, 0.2], [0.3, 0.1], [0.9, 0.0]])  # the last is an outlier
    records = create_records(gaze * [[1], [1], [1], [-1]], regression_weight=[1, 1, 1, 1e-4])
    layout = Layout(prior=lambda features: features * (sign, -1) + 5, prior_error=prior_error)
    posterior = em.Posterior(
        PriorMean(layout, SIZE_IN_DIAGONALS), records, list(np.float32(gaze[:, None])), HYPER
    )
    assert posterior.create_model(records).prior_mean.scale.tolist() == [expected, 0.6]


@pytest.mark.parametrize("seed", range(4))
def test_ransac_finds_the_map_with_outliers_and_wrong_candidates(seed):
    records, features, gaze = create_data(20, outlier_count=8, seed=seed)
    records["priors"][10:14] = records["candidate_weights"][10:14] = 0.5, 0.5, 0, 0
    features[10:14] = [np.vstack([rows + 0.8, rows]) for rows in features[10:14]]
    priors = HYPER.compute_mixture_priors(records)
    residuals, variance = ransac.fit_ransac(records, np.concatenate(features), priors, SIZE_IN_DIAGONALS)
    true_candidates = residuals[np.arange(20), (records["priors"][:, 1] > 0).astype(int)]
    assert true_candidates == pytest.approx(records["point"] - gaze, abs=0.025)
    assert not residuals[:, 2:].any() and 0.008 < np.sqrt(variance) < 0.016


def test_ransac_does_not_collapse_onto_a_repeatedly_clicked_button():
    records, features, gaze = create_data(30)
    records["point"][:18] = 0.3, 0.2
    priors = HYPER.compute_mixture_priors(records)
    residuals, _ = ransac.fit_ransac(records, np.concatenate(features), priors, SIZE_IN_DIAGONALS)
    assert records["point"] - residuals[:, 0] == pytest.approx(gaze, abs=0.04)


@pytest.mark.parametrize(("are_keys", "expected_scale"), [(False, 1), (True, 4)])
def test_ransac_penalises_gaze_off_the_screen_except_for_keys(are_keys, expected_scale):
    gaze = (np.random.default_rng(0).random((26, 2)) - 0.5) * SIZE_IN_DIAGONALS
    gaze[:14] /= 4  # these fit a magnified map, which sends the other 12 off the screen
    records = create_records(np.vstack([4 * gaze[:14], gaze[14:]]))
    records["is_key"][14:] = are_keys
    priors = HYPER.compute_mixture_priors(records)
    residuals, _ = ransac.fit_ransac(records, gaze.astype(np.float32), priors, SIZE_IN_DIAGONALS)
    assert records["point"] - residuals[:, 0] == pytest.approx(expected_scale * gaze, abs=0.08)


def test_marginal_density_is_a_gaussian_fitted_to_the_gaze():
    gaze, points = np.random.default_rng(0).normal(1, (0.1, 0.3), (2, 9, 2))
    expected = multivariate_normal(gaze.mean(axis=0), np.cov(gaze.T, bias=True) + 0.01 * np.eye(2)).pdf(
        points
    )
    assert ransac._compute_marginal_density(gaze[None], np.array([[0.01]]), points)[0] == pytest.approx(
        expected
    )
