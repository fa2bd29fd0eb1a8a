"""Expectation-maximisation (EM) around the Gaussian process.

An event's point is an outlier, or a Student-t draw around the gaze of one of its candidates. The E step
computes the responsibilities from leave-one-out residuals, and the M step updates the hyperparameters.
Lengths are in screen diagonals. `features` lists a (candidates, columns) array for each of the n records.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pace_core.arrays import Float32Array, FloatArray
from pace_core.learning.candidates import MAX_CANDIDATES
from pace_core.learning.default.gaussian_process import GaussianProcess
from pace_core.learning.default.kernel import create_kernels
from pace_core.learning.default.model import Model, PriorMean
from pace_core.learning.default.ransac import fit_ransac
from pace_core.learning.default.training_set import Records, balance_sample_weights
from pace_core.learning.student_t import OUTLIER_DENSITY, compute_irls_weight, compute_student_t_density

# The hyperparameters' prior values, and the number of pseudo-events that each is worth.
PRIOR_NOISE_VARIANCE, NOISE_PSEUDO_COUNT = 0.03**2, 3.0
PRIOR_INLIER_RATE, INLIER_PSEUDO_COUNT = 0.75, 10.0
FACTOR_PSEUDO_COUNT = 3.0  # for a variance factor of 1
TARGET_INLIER_RATE = 0.98  # the user was asked to look at a target
MIN_REGRESSION_WEIGHT = 1e-4  # keeps an outlier's noise variance finite
MAX_FITS, FIT_BUDGET = 4, 300  # per refit, fits × examples is within the budget: small sets gain most from EM
RANSAC_SIZES = range(5, 60)  # a larger training set outvotes its outliers
PREDICTION_BATCH_SIZE = 256  # examples; bounds the temporary arrays


@dataclass(frozen=True)
class Hyperparameters:
    variance_factors: FloatArray  # (2, groups + 1): see `create_kernels`
    noise_variance: float = PRIOR_NOISE_VARIANCE  # of an inlier, on each axis
    inlier_rate: float = PRIOR_INLIER_RATE  # of watched events

    def compute_watched_priors(self, records: Records) -> FloatArray:
        """Return each candidate's prior probability of being the inlier if watched, (n, MAX_CANDIDATES)."""
        rates = np.where(records["is_target"], TARGET_INLIER_RATE, self.inlier_rate)
        return records["priors"] * rates[:, None]

    def compute_mixture_priors(self, records: Records) -> FloatArray:
        return self.compute_watched_priors(records) * records["attention"][:, None]


def update_responsibilities(
    records: Records,
    weights: FloatArray,
    residuals: FloatArray,
    variances: FloatArray,
    hyper: Hyperparameters,
) -> None:
    """The E step, in place. `residuals`, (n, MAX_CANDIDATES, 2), are from predictions made without the
    record, `variances`, (n,), are those predictions', and `weights`, (n,), are the sample weights."""
    priors, variances = hyper.compute_mixture_priors(records), variances[:, None] + hyper.noise_variance
    squared = (residuals**2).sum(axis=-1)
    responsibilities = priors * compute_student_t_density(squared, variances)
    responsibilities /= (responsibilities.sum(axis=1) + (1 - priors.sum(axis=1)) * OUTLIER_DENSITY)[:, None]
    irls_weights = responsibilities * compute_irls_weight(squared, variances)
    nonzero_weights = irls_weights + 1e-30 * priors  # the priors decide if every density underflows
    records["inlier_probability"] = responsibilities.sum(axis=1)
    records["candidate_weights"] = nonzero_weights / nonzero_weights.sum(axis=1, keepdims=True)
    records["regression_weight"] = np.maximum(weights * irls_weights.sum(axis=1), MIN_REGRESSION_WEIGHT)


def _average_candidates(records: Records, features: list[Float32Array], spare_count: int = 0) -> Float32Array:
    """Return each record's weighted mean of its candidates, (n + spare_count, columns); spare rows are 0."""
    means = np.zeros((len(features) + spare_count, features[0].shape[1]), np.float32)
    for mean, weights, rows in zip(means, records["candidate_weights"].astype("f4"), features, strict=False):
        mean[:] = rows[0] if len(rows) == 1 else weights[: len(rows)] @ rows
    return means


class Posterior:
    """A Gaussian process per axis for the records' current weights, with capacity for `spare_count` more."""

    def __init__(
        self,
        prior_mean: PriorMean,
        records: Records,
        features: list[Float32Array],
        hyper: Hyperparameters,
        spare_count: int = 0,
    ) -> None:
        padded_inputs = _average_candidates(records, features, spare_count)
        inputs = padded_inputs[: len(records)]
        self._prior_mean = _orient_prior_mean(prior_mean, inputs, records)
        targets = records["point"] - self._prior_mean.evaluate(inputs)
        noise_variances = hyper.noise_variance / records["regression_weight"]
        kernels = create_kernels(prior_mean.layout, inputs, hyper.variance_factors)
        embeddings = [kernel.embed(padded_inputs) for kernel in kernels]
        del padded_inputs, inputs  # lowers the peak memory while the n×n matrices are allocated
        self.processes = [
            GaussianProcess(kernel, embedded, records["epoch"], axis_targets, noise_variances)
            for kernel, embedded, axis_targets in zip(kernels, embeddings, targets.T, strict=True)
        ]

    def create_model(self, records: Records) -> Model:
        first = self.processes[0]
        return Model(
            self._prior_mean,
            first.kernel.feature_mean,
            np.array([process.compute_linear_weights() for process in self.processes]),
            self._compute_offsets(np.arange(records["epoch"].max() + 1)),
            first.kernel.core_scale,
            first.core.copy(),
            np.array([gp.kernel.rq_variance * gp.dual_coefficients for gp in self.processes], np.float32).T,
        )

    def predict_variance(self, features: Float32Array, epoch: int) -> FloatArray:
        """Return the mean of both axes' variances at `features`, (m, columns), as (m,), excluding noise."""
        return np.mean([process.predict_variance(features, epoch) for process in self.processes], axis=0)

    def add_last_record(self, records: Records, features: Float32Array, hyper: Hyperparameters) -> None:
        """Run the E step on the last record, with `features`, (candidates, columns), and condition on it."""
        record, residuals = records[-1:], np.zeros((1, MAX_CANDIDATES, 2))
        epoch, point = int(record["epoch"][0]), record["point"][0]
        model = replace(self.create_model(records), epoch=epoch)
        residuals[0, : len(features)] = point - model.predict_posterior(features)[0]
        variance = self.predict_variance(features[:1], epoch)
        update_responsibilities(record, balance_sample_weights(records)[-1:], residuals, variance, hyper)
        inputs = _average_candidates(record, [features])
        for process, target in zip(self.processes, point - self._prior_mean.evaluate(inputs)[0], strict=True):
            process.add_example(
                inputs[0], epoch, target, hyper.noise_variance / record["regression_weight"][0]
            )

    def predict_leave_one_out(self, records: Records) -> FloatArray:
        """Return each record's point as the other records predict it, (n, 2)."""
        influences, _, residuals = self._compute_leave_one_out()
        return records["point"] - residuals - influences

    def run_em_step(
        self, records: Records, features: list[Float32Array], hyper: Hyperparameters
    ) -> Hyperparameters:
        """Update the records' responsibilities in place, and return the new hyperparameters."""
        influences, axis_variances, residuals = self._compute_leave_one_out()
        variances, weights = axis_variances.mean(axis=1), balance_sample_weights(records)
        # The noise variance is the weighted scatter over the degrees of freedom, Σ (1 - leverage).
        signal_to_noise = variances * records["regression_weight"] / hyper.noise_variance
        dof = float((weights * records["inlier_probability"] / (1 + signal_to_noise)).sum())
        scatter = float(records["regression_weight"] @ (residuals**2).sum(axis=1) / 2)
        noise_variance = (scatter + NOISE_PSEUDO_COUNT * PRIOR_NOISE_VARIANCE) / (dof + NOISE_PSEUDO_COUNT)
        hyper = replace(hyper, noise_variance=noise_variance)

        model, predictions = self.create_model(records), np.zeros((len(records), MAX_CANDIDATES, 2))
        batches = (
            features[i : i + PREDICTION_BATCH_SIZE] for i in range(0, len(features), PREDICTION_BATCH_SIZE)
        )
        posterior_means = [model.predict_posterior(np.concatenate(batch))[0] for batch in batches]
        predictions[records["priors"] > 0] = np.concatenate(posterior_means)
        # Use each record's own epoch, and remove its influence on its candidates' predictions.
        predictions += (model.offsets[records["epoch"]] - model.offsets[model.epoch] - influences)[:, None]
        update_responsibilities(records, weights, records["point"][:, None] - predictions, variances, hyper)

        inlier_count = weights @ records["inlier_probability"] + INLIER_PSEUDO_COUNT * PRIOR_INLIER_RATE
        group_count = hyper.variance_factors.shape[1] - 1
        fit_terms, traces = np.stack(
            [gp.compute_gradient_terms(group_count) for gp in self.processes], axis=1
        )
        factors = (hyper.variance_factors * fit_terms + FACTOR_PSEUDO_COUNT) / (traces + FACTOR_PSEUDO_COUNT)
        watched_count = weights @ np.maximum(records["attention"], records["inlier_probability"])
        return Hyperparameters(
            factors, noise_variance, float(inlier_count / (watched_count + INLIER_PSEUDO_COUNT))
        )

    def _compute_leave_one_out(self) -> FloatArray:
        return np.stack([process.compute_leave_one_out() for process in self.processes], axis=-1)

    def _compute_offsets(self, epochs: NDArray[np.int64]) -> FloatArray:
        return np.column_stack([process.compute_offsets(epochs) for process in self.processes])


def run_em(
    prior_mean: PriorMean,
    records: Records,
    features: list[Float32Array],
    hyper: Hyperparameters,
    spare_count: int,
) -> tuple[Posterior, Hyperparameters]:
    """Alternate fits and EM steps within FIT_BUDGET, ending with a fit. `records` is updated in place."""
    layout = prior_mean.layout
    if len(records) in RANSAC_SIZES and not records["epoch"].any() and not layout.prior_is_calibrated:
        directions = layout.select_directions(np.concatenate(features))
        residuals, variance = fit_ransac(
            records, directions, hyper.compute_mixture_priors(records), prior_mean.scale
        )
        weights, ransac_hyper = balance_sample_weights(records), replace(hyper, noise_variance=variance)
        update_responsibilities(records, weights, residuals, np.zeros(len(records)), ransac_hyper)
    for _ in range(min(FIT_BUDGET // len(records), MAX_FITS) - 1):
        hyper = Posterior(prior_mean, records, features, hyper).run_em_step(records, features, hyper)
    return Posterior(prior_mean, records, features, hyper, spare_count), hyper


def _orient_prior_mean(prior_mean: PriorMean, inputs: Float32Array, records: Records) -> PriorMean:
    """Negate an uncalibrated prior's x if it is anticorrelated with the points: the image is mirrored."""
    if prior_mean.layout.prior is None or prior_mean.layout.prior_is_calibrated:
        return prior_mean
    weights, means = (
        records["regression_weight"] / records["regression_weight"].sum(),
        prior_mean.evaluate(inputs),
    )
    covariance = weights @ ((means - weights @ means) * records["point"])
    return replace(prior_mean, scale=prior_mean.scale * (np.copysign(1, covariance[0]), 1))
