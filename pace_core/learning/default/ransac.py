"""RANSAC initialisation for a small training set, in which a few outliers can explain one another.

Each trial fits an affine map from the direction features to the screen on a minimal sample, and refines it by
expectation-maximisation. The trial with the highest likelihood ratio wins. Lengths are in screen diagonals.
"""

import numpy as np

from pace_core.arrays import Float32Array, FloatArray
from pace_core.learning.default.training_set import Records
from pace_core.learning.student_t import OUTLIER_DENSITY, compute_irls_weight, compute_student_t_density

TRIAL_COUNT, EM_ITERATIONS = 48, 3
INITIAL_NOISE_VARIANCE = 0.02**2
COEFFICIENT_VARIANCE = 0.05  # the prior on the map's coefficients, for standardised columns
MARGINAL_FRACTION = 0.7  # of outliers follow the gaze's marginal distribution; the rest are uniform
OFF_SCREEN_DEVIATION = 0.05  # how far outside the screen a fixation is still plausible
MAX_OFF_SCREEN_PENALTY = 3.0  # in log-likelihood, for one prediction


def fit_ransac(
    records: Records, directions: Float32Array, mixture_priors: FloatArray, screen_size: FloatArray
) -> tuple[FloatArray, float]:
    """Return the best map's residuals, (n, MAX_CANDIDATES, 2), and the inliers' variance.

    `directions` is (m, d) for all m candidates of the n `records`, and `mixture_priors` (n, MAX_CANDIDATES).
    """
    is_present, sample_weights = records["priors"] > 0, records["sample_weight"]
    record_indices, priors = np.nonzero(is_present)[0], mixture_priors[is_present]  # (m,)
    first_candidates = np.searchsorted(record_indices, np.arange(len(records)))
    standardised = (directions - directions.mean(axis=0)) / np.maximum(directions.std(axis=0), 1e-30)
    design, points = (
        np.column_stack([standardised, np.ones(len(directions))]),
        records["point"][record_indices],
    )

    prior_weights, rng = priors * sample_weights[record_indices], np.random.default_rng(len(records))
    samples = rng.choice(len(priors), (TRIAL_COUNT, design.shape[1]), p=prior_weights / prior_weights.sum())
    weights = np.zeros((TRIAL_COUNT, len(priors)))
    np.put_along_axis(weights, samples, 1, axis=1)
    weights[0] = prior_weights  # two trials start from every example, and from the current fit
    weights[1] = (records["candidate_weights"] * records["regression_weight"][:, None])[is_present]
    variance = np.full((TRIAL_COUNT, 1), INITIAL_NOISE_VARIANCE)
    for _ in range(EM_ITERATIONS):
        weighted = weights[:, None] * design.T
        ridge = variance[..., None] / COEFFICIENT_VARIANCE * np.eye(design.shape[1])
        gaze = design @ np.linalg.solve(weighted @ design + ridge, weighted @ points)  # (trials, m, 2)
        squared = ((points - gaze) ** 2).sum(axis=-1)
        responsibilities = priors * compute_student_t_density(squared, variance)
        marginal_density = _compute_marginal_density(gaze, variance, records["point"])  # (trials, n)
        outlier_density = MARGINAL_FRACTION * marginal_density + (1 - MARGINAL_FRACTION) * OUTLIER_DENSITY
        inlier_density = np.add.reduceat(responsibilities, first_candidates, axis=1)
        density = inlier_density + (1 - mixture_priors.sum(axis=1)) * outlier_density
        responsibilities *= (sample_weights / density)[:, record_indices]
        weights = responsibilities * compute_irls_weight(squared, variance)
        scatter = (weights * squared).sum(axis=1, keepdims=True) / 2
        variance = (scatter + 2 * INITIAL_NOISE_VARIANCE) / (responsibilities.sum(axis=1, keepdims=True) + 2)

    outside = (np.maximum(abs(gaze) - screen_size / 2, 0) ** 2).sum(axis=-1) / (2 * OFF_SCREEN_DEVIATION**2)
    # Keys are exempt from the penalty, because typists may look at the keyboard.
    penalties = np.minimum(outside, MAX_OFF_SCREEN_PENALTY) @ ~records["is_key"][record_indices]
    best = (np.log(density / outlier_density) @ sample_weights - penalties).argmax()
    residuals = np.zeros((*is_present.shape, 2))
    residuals[is_present] = points - gaze[best]
    return residuals, float(variance[best, 0])


def _compute_marginal_density(gaze: FloatArray, variance: FloatArray, points: FloatArray) -> FloatArray:
    """Return the density at `points`, (n, 2), of a Gaussian fitted to each trial's `gaze`, as (trials, n).

    Against it, a map that sends every gaze to the most clicked button gains no likelihood.
    """
    mean = gaze.mean(axis=1, keepdims=True)
    covariance = (gaze - mean).swapaxes(1, 2) @ (gaze - mean) / gaze.shape[1] + variance[..., None] * np.eye(
        2
    )
    mahalanobis = (((points - mean) @ np.linalg.inv(covariance)) * (points - mean)).sum(axis=-1)
    return np.exp(-mahalanobis / 2) / (2 * np.pi * np.sqrt(np.linalg.det(covariance)))[:, None]
