"""Prequential estimation of a model's error: every event is predicted before it is trained on.

Some events are made while looking elsewhere, so the residuals are fitted as a mixture by
expectation-maximisation. The inliers give the error. The outliers' density is that of the predictions for the
other events, so a model that always predicts the most clicked button gains no likelihood.
Lengths are in screen diagonals.
"""

from dataclasses import dataclass

import numpy as np

from pace_core.arrays import FloatArray
from pace_core.learning.candidates import MAX_CANDIDATES
from pace_core.learning.student_t import OUTLIER_DENSITY, compute_irls_weight, compute_student_t_density

MAX_ENTRIES = 120
HALF_LIFE = 40  # entries
MAX_HALF_LIFE_FRACTION = 1 / 3  # of the entries: the first ones are from a model that knew much less
REPEAT_RADIUS, REPEAT_HISTORY = 0.03, 3  # an event this near one of the latest entries is no new evidence
MIN_LOG_LIKELIHOOD_RATIO = 6.0  # of the mixture against outliers alone, for a usable model
MAX_USABLE_ERROR = 0.2
BASELINE_ERROR = 0.3  # the error of always predicting the screen's centre
DEGREES_OF_FREEDOM = 2  # with lighter tails, the model's own large errors would be classed as outliers
# The scale of one pseudo-residual, as a fraction of the prior error. It regularises the first few estimates.
PSEUDO_RESIDUAL_FRACTION = 0.15
EM_ITERATIONS = 8
ENTRY = np.dtype(
    [
        ("point", np.float64, 2),
        ("predictions", np.float64, (MAX_CANDIDATES, 2)),
        ("priors", np.float64, MAX_CANDIDATES),
        ("novelty", np.float64),
    ]
)


@dataclass(frozen=True, slots=True)
class ErrorEstimate:
    """`error` is the expected distance from the true gaze for a frame of `mean_novelty`."""

    error: float = BASELINE_ERROR
    mean_novelty: float = 1.0
    usable: bool = False

    def compute_frame_error(self, novelty: float) -> float:
        """Return one frame's expected error, which depends on its `novelty` once the model is usable."""
        return self.error * novelty / self.mean_novelty if self.usable else self.error


class PrequentialEvaluator:
    def __init__(self, prior_error: float = BASELINE_ERROR) -> None:
        self._prior_error = prior_error
        self.entries = np.zeros(0, ENTRY)

    def add_event(
        self, point: FloatArray, predictions: FloatArray, priors: FloatArray, novelty: float
    ) -> bool:
        """Record `point`, (2,), with its candidates' `predictions`, (k, 2), and `priors`, (k,).

        Returns False, and records nothing, if `point` repeats a recent one.
        """
        if (np.linalg.norm(self.entries["point"][-REPEAT_HISTORY:] - point, axis=1) < REPEAT_RADIUS).any():
            return False
        entry = np.zeros(1, ENTRY)
        entry["point"], entry["novelty"] = point, novelty
        entry["predictions"][0, : len(predictions)], entry["priors"][0, : len(priors)] = predictions, priors
        self.entries = np.append(self.entries[1 - MAX_ENTRIES :], entry)
        return True

    def retain_events(self, points: FloatArray) -> None:
        """Keep only the entries at `points`, (n, 2)."""
        self.entries = self.entries[(self.entries["point"][:, None] == points).all(axis=2).any(axis=1)]

    def estimate_error(self) -> ErrorEstimate:
        entries = self.entries
        if len(entries) < 3:
            return ErrorEstimate(self._prior_error)
        points, predictions = entries["point"][:, None], entries["predictions"]
        ages = np.arange(len(entries))[::-1]
        weights = 0.5 ** (ages / min(HALF_LIFE, MAX_HALF_LIFE_FRACTION * len(entries)))  # (n,)
        weights *= (0.5 ** (ages / HALF_LIFE)).sum() / weights.sum()
        squared = ((predictions - points) ** 2).sum(axis=-1)  # (n, candidates)
        cross_squared = ((predictions[:, 0] - points) ** 2).sum(axis=-1)  # (n, n): point i, prediction j
        cross_weights = np.where(np.eye(len(entries), dtype=bool), 0, weights)
        cross_weights /= cross_weights.sum(axis=1, keepdims=True)
        pseudo_residual = PSEUDO_RESIDUAL_FRACTION * self._prior_error
        inlier_rate, variance = 0.7, float(np.median(squared[:, 0])) / 2 + pseudo_residual**2
        for iteration in range(EM_ITERATIONS):
            if iteration % (EM_ITERATIONS // 2) == 0:  # a kernel density estimate: quadratic, so done twice
                kernels = compute_student_t_density(cross_squared, variance, DEGREES_OF_FREEDOM)
                outlier_density = np.maximum(OUTLIER_DENSITY, (cross_weights * kernels).sum(axis=1))
            # E step: each candidate's responsibility, times its event's weight.
            inlier_density = compute_student_t_density(squared, variance, DEGREES_OF_FREEDOM)
            responsibilities = inlier_rate * entries["priors"] * inlier_density
            density = responsibilities.sum(axis=1) + (1 - inlier_rate) * outlier_density
            responsibilities *= (weights / density)[:, None]
            # M step, with two pseudo-events at an inlier rate of 0.75, and one pseudo-residual.
            inlier_count = responsibilities.sum()
            inlier_rate = (inlier_count + 1.5) / (weights.sum() + 2)
            irls_weights = compute_irls_weight(squared, variance, DEGREES_OF_FREEDOM)
            scatter = (responsibilities * irls_weights * squared).sum() / 2
            variance = float((scatter + pseudo_residual**2) / (inlier_count + 1))
        log_likelihood_ratio = float(np.log(density / outlier_density).sum())
        inlier_error = ((responsibilities * np.sqrt(squared)).sum() + 2 * pseudo_residual) / (
            inlier_count + 1
        )
        # Without evidence that the inliers exist, the estimate moves towards the mean of all residuals.
        null_error = max(self._prior_error, float(np.average(np.sqrt(squared[:, 0]), weights=weights)))
        confidence = np.clip(log_likelihood_ratio / MIN_LOG_LIKELIHOOD_RATIO, 0, 1)
        error = float(confidence * inlier_error + (1 - confidence) * null_error)
        usable = log_likelihood_ratio >= MIN_LOG_LIKELIHOOD_RATIO and error <= MAX_USABLE_ERROR
        return ErrorEstimate(error, float(np.average(entries["novelty"], weights=weights)), usable)
