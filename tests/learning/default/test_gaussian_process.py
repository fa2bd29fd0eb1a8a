"""The kernel and the Gaussian process against their definitions and a dense solve."""

import numpy as np
import pytest

from pace_core.layout import Group, Layout
from pace_core.learning.default.gaussian_process import GaussianProcess
from pace_core.learning.default.kernel import create_kernels

GROUPS = (Group(2, (0.02, 0.01), 2.0), Group(1, (0.0, 0.03), 0.5), Group(3, (0.005, 0.004)))
LAYOUT = Layout(groups=GROUPS, core=3, bend=0.01)
FACTORS = np.array([[1.0, 2.0, 0.5, 3.0], [2.0, 1.0, 1.5, 0.5]])


class DenseReference:
    """The model of `Layout`'s documentation, in float64, standardised on `features`."""

    def __init__(self, features, axis):
        self.mean, self.axis = features.mean(axis=0, dtype=float), axis
        self.units = np.r_[2.0, 2.0, 0.5, features[:, 3:].std(axis=0) * np.sqrt(3)]

    def compute_terms(self, first, second):
        first, second = (first - self.mean) / self.units, (second - self.mean) / self.units
        variances = np.array([group.weights[self.axis] for group in GROUPS] + [0.01]) * FACTORS[self.axis]
        terms = [first[:, part] @ second[:, part].T for part in ([0, 1], [2], [3, 4, 5])]
        squared = (first[:, None, :3] - second[:, :3]) ** 2 @ [0.5, 0.5, 0.5]  # both core groups weigh 0.03
        return variances[:, None, None] * [*terms, (1 + squared / (2 * 2 * 2)) ** -2]

    def compute_covariance(self, first, first_epochs, second, second_epochs):
        same_epoch = first_epochs[:, None] == second_epochs
        return self.compute_terms(first, second).sum(axis=0) + 0.05 + 0.01 * same_epoch


class Problem:
    def __init__(self, count, axis=0, added_count=0):
        rng, fitted = np.random.default_rng(count), slice(count - added_count)
        self.features = rng.normal(3, (2, 2, 0.5, 1, 5, 9), (count, 6)).astype(np.float32)
        self.targets = (
            0.1 * np.sin(self.features[:, 0]) + 0.02 * self.features[:, 3] + rng.normal(0, 0.05, count)
        )
        self.epochs, self.noise = np.arange(count) * 3 // count, rng.uniform(0.002, 0.02, count)
        kernel = create_kernels(LAYOUT, self.features[fitted], FACTORS)[axis]
        padded = np.vstack([self.features[fitted], np.zeros((added_count, 6), np.float32)])
        self.process = GaussianProcess(
            kernel, kernel.embed(padded), self.epochs[fitted], self.targets[fitted], self.noise[fitted]
        )
        for i in range(count - added_count, count):
            self.process.add_example(self.features[i], self.epochs[i], self.targets[i], self.noise[i])
        self.reference = DenseReference(self.features[fitted], axis)
        self.covariance = self.reference.compute_covariance(*(self.features, self.epochs) * 2)
        self.noisy_covariance = self.covariance + np.diag(self.noise)
        self.alpha = np.linalg.solve(self.noisy_covariance, self.targets)


def assert_close(actual, expected, tolerance=2e-3):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * np.abs(expected).max())


@pytest.mark.parametrize(
    ("count", "axis", "added_count"), [(12, 0, 0), (30, 1, 20), (101, 1, 0), (310, 0, 7)]
)
def test_posterior_matches_a_dense_solve(count, axis, added_count):
    problem = Problem(count, axis, added_count)
    process, reference = problem.process, problem.reference
    assert (process.size, process.capacity) == (count, count)
    assert_close(process.dual_coefficients, problem.alpha)
    assert_close(process.inverse_cholesky, np.linalg.inv(np.linalg.cholesky(problem.noisy_covariance)))

    queries = problem.features[:5] + np.float32(0.7)
    linear = reference.compute_terms(queries, problem.features)[:3].sum(axis=0) @ problem.alpha
    assert_close((queries - process.kernel.feature_mean) @ process.compute_linear_weights(), linear)
    offsets = [(0.05 + 0.01 * (problem.epochs == epoch)) @ problem.alpha for epoch in range(4)]
    assert_close(process.compute_offsets(np.arange(4)), offsets)
    for epoch in (0, 2, 3):
        epochs = np.full(5, epoch)
        cross = reference.compute_covariance(queries, epochs, problem.features, problem.epochs)
        prior = reference.compute_covariance(queries, epochs, queries, epochs)
        variances = np.diag(prior - cross @ np.linalg.solve(problem.noisy_covariance, cross.T))
        assert_close(process.predict_variance(queries, epoch), variances, 5e-3)


def test_leave_one_out_matches_refitting_without_each_example():
    problem = Problem(25, added_count=5)
    fitted, means, variances = problem.covariance @ problem.alpha, [], []
    for i in range(25):
        others = np.arange(25) != i
        weights = np.linalg.solve(problem.noisy_covariance[others][:, others], problem.covariance[i, others])
        means.append(weights @ problem.targets[others])
        variances.append(problem.covariance[i, i] - weights @ problem.covariance[i, others])
    expected_rows = fitted - means, variances, problem.targets - fitted
    for actual, expected in zip(problem.process.compute_leave_one_out(), expected_rows, strict=True):
        assert_close(actual, expected)


def test_gradient_terms_match_the_quadratic_forms_and_traces(monkeypatch):
    monkeypatch.setattr("pace_core.learning.default.gaussian_process.TRACE_PROBE_COUNT", 2000)
    problem = Problem(200, axis=1)
    terms = problem.reference.compute_terms(problem.features, problem.features)
    forms, traces = problem.process.compute_gradient_terms(3)
    assert forms == pytest.approx(terms @ problem.alpha @ problem.alpha, rel=0.01)
    assert traces == pytest.approx(
        (terms * np.linalg.inv(problem.noisy_covariance)).sum(axis=(1, 2)), rel=0.1
    )


def test_duplicate_examples_without_noise_stay_positive_definite():
    features = np.tile(np.float32([[1, 2], [3, -1]]), (30, 1))
    kernel, epochs = create_kernels(Layout(), features, np.ones((2, 2)))[0], np.zeros(60, np.int64)
    process = GaussianProcess(kernel, kernel.embed(features), epochs, np.tile([0.1, 0.2], 30), np.zeros(60))
    assert np.isfinite(process.dual_coefficients).all() and (process.predict_variance(features, 0) > 0).all()


def test_ungrouped_columns_share_one_variance_and_constant_columns_are_ignored():
    features = np.random.default_rng(0).normal(5, (1, 1e-3, 0), (50, 3)).astype(np.float32)
    linear, core = create_kernels(Layout(), features, np.ones((2, 2)))[1].embed(features)
    assert linear.var(axis=0) == pytest.approx([0.1, 0.1, 0], rel=1e-3)
    assert core.var(axis=0) == pytest.approx([0.5, 0.5, 0], rel=1e-3)


def test_calibrated_prior_shrinks_every_term():
    features = np.random.default_rng(0).normal(size=(50, 1)).astype(np.float32)
    kernel = create_kernels(Layout(prior_error=0.1), features, np.ones((2, 2)))[0]
    variances = kernel.embed(features)[0].var(), kernel.constant_variance, kernel.epoch_variance
    assert variances == pytest.approx(0.02 * np.array([0.2, 0.05, 0.01]), rel=1e-3)
    assert kernel.rq_variance == pytest.approx(0.0003 * np.sqrt(0.02))
