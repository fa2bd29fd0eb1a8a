"""A context: the evidence about the model for one person in one view.

All contexts share the Gaussian process. A context gets its own offset when a challenger proves one.
"""

from collections import deque
from itertools import compress

import numpy as np

from pace_core.arrays import Float32Array
from pace_core.layout import Layout
from pace_core.learning.checked_model import ContextModel, Regressor
from pace_core.learning.default.attention import AttentionFilter
from pace_core.learning.default.drift import Change, DriftDetector, Residuals
from pace_core.learning.default.training_set import Records, select_inliers
from pace_core.learning.error_estimation import BASELINE_ERROR, ENTRY, MAX_ENTRIES, PrequentialEvaluator
from pace_core.learning.familiarity import Appearance, Poses, Region
from pace_core.learning.learner import Snapshot
from pace_core.learning.student_t import OUTLIER_DENSITY

EVALUATION_LAG = 4  # an event is predicted by the model from this many events earlier, without its neighbours
MIN_DISTANCE_COUNT = 4  # held-out events, for a typical residual
MIN_REFUTING_COUNT, REFUTING_ERROR = 8, 0.9 * BASELINE_ERROR
APPEARANCE_REFIT_GROWTH = 1 / 20
KEY_APPEARANCE_WEIGHT = 0.01  # a typist may be looking at the keyboard
ORIENTATION_COUNT = 5  # this many inliers confirm an orientation, and this many latest events vote on it
# A flip that events had to prove shows that the appearance misleads, as after a lamp is moved to the other
# side. It is then not asked for the orientation during this many events.
OVERRULE_DURATION = 100


class Context:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self.evaluator = PrequentialEvaluator(layout.prior_error or BASELINE_ERROR)
        self.estimate = self.evaluator.estimate_error()
        self._drift_detector, self._attention_filter = DriftDetector(), AttentionFilter()
        self._recent_models: deque[ContextModel] = deque(maxlen=EVALUATION_LAG)
        self._distances = np.zeros((0, 2))  # of held-out events: the appearance residual and pose distance
        self._appearance: Appearance | None = None
        self._poses: Poses | None = None
        self._unfitted_count = self._overruled_count = 0

    @property
    def attention(self) -> float:
        """The probability that the next event is watched. Only a validated model can tell."""
        return self._attention_filter.attention if self.estimate.usable else 1.0

    @property
    def is_refuted(self) -> bool:
        """Whether many held-out events were predicted no better than by the screen's centre."""
        return len(self.evaluator.entries) >= MIN_REFUTING_COUNT and self.estimate.error >= REFUTING_ERROR

    def weigh_event(self, record: Records, residuals: Residuals, region: Region) -> Change | None:
        """Score the incumbent and the challengers on `record`, (1,). Return a challenger that wins."""
        attention_filter = self._attention_filter
        change = self._drift_detector.detect_change(record, residuals, attention_filter.attention, region)
        likelihood_ratio = (residuals.density / OUTLIER_DENSITY) ** record["sample_weight"][0]
        attention_filter.add_event(likelihood_ratio, record["point"][0] - residuals.values[0, 0])
        self._overruled_count = max(self._overruled_count - 1, 0)
        if change:
            self._attention_filter = AttentionFilter()
            self._overruled_count = OVERRULE_DURATION if change.is_flipped else 0
            self._recent_models.clear()
        elif attention_filter.refutes_model and self.estimate.usable:
            self._attention_filter, self.evaluator.entries = AttentionFilter(), self.evaluator.entries[:0]
            self.estimate = self.evaluator.estimate_error()
        return change

    def evaluate_event(self, record: Records, features: Float32Array, model: ContextModel) -> None:
        """Score `record`, (1,), with its oriented `features`, if it is evidence. `model` is the latest."""
        if record["attention"][0] < 0.5:
            return
        self._recent_models.append(model)
        lagged, priors = self._recent_models[0], record["priors"][0, : len(features)]
        predictions, novelty = lagged.regressor.predict(features)
        if not self.evaluator.add_event(record["point"][0], predictions, priors, novelty[0]):
            return
        self.estimate = self.evaluator.estimate_error()
        if lagged.appearance:
            pose_distance = lagged.poses.compute_distance(features[0]) if lagged.poses else 0
            distances = min(lagged.appearance.compute_residuals(features[0])), pose_distance
            self._distances = np.vstack([self._distances[1 - MAX_ENTRIES :], distances])

    def fit_familiarity(self, records: Records, rows: list[Float32Array]) -> None:
        """Update the appearance and the poses from `records` and their oriented features, (columns,) each."""
        if self._layout.pose:
            self._poses = Poses.fit(self._layout, list(compress(rows, select_inliers(records))))
        self._unfitted_count += 1
        if self._layout.appearance and self._unfitted_count >= APPEARANCE_REFIT_GROWTH * len(records):
            weights = records["sample_weight"] * np.where(records["is_key"], KEY_APPEARANCE_WEIGHT, 1)
            self._appearance, self._unfitted_count = Appearance.fit(self._layout, rows, weights), 0

    def create_model(
        self, regressor: Regressor, records: Records, region: Region, is_open: bool
    ) -> ContextModel:
        residual = pose_distance = 0.0
        if len(self._distances) >= MIN_DISTANCE_COUNT:  # the first ones are from a fit on too few examples
            recent = self._distances[min(len(self._distances) // 2, MAX_ENTRIES - len(self._distances)) :]
            residual, pose_distance = np.median(recent, axis=0).tolist()
        recent_flags = records["is_mirrored"][-ORIENTATION_COUNT:]
        counts = np.bincount(records["is_mirrored"][select_inliers(records)], minlength=2).tolist()
        return ContextModel(
            regressor,
            self.estimate,
            self._appearance,
            residual,
            is_open,
            bool(2 * recent_flags.sum() > len(recent_flags)),
            tuple(flag for flag in (False, True) if counts[flag] >= min(ORIENTATION_COUNT, max(counts))),
            not self._overruled_count,
            self._poses,
            pose_distance,
            region,
            self._drift_detector.suspected_offset,
        )

    def to_arrays(self) -> Snapshot:
        arrays = {"entries": self.evaluator.entries, "distances": self._distances}
        arrays["overruled_count"] = np.array(self._overruled_count)
        if self._appearance:
            arrays |= {"mean": self._appearance.mean, "basis": self._appearance.basis}
        return arrays | ({"poses": self._poses.values} if self._poses else {})

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Snapshot) -> "Context":
        context = cls(layout)
        context.evaluator.entries = arrays["entries"].astype(ENTRY, casting="no")
        context.estimate = context.evaluator.estimate_error()
        context._distances = np.vstack([context._distances, arrays["distances"]])
        context._overruled_count = int(arrays["overruled_count"])
        context._poses = Poses(layout, arrays["poses"]) if layout.pose else None
        context._appearance = (
            Appearance(layout, arrays["mean"], arrays["basis"]) if layout.appearance else None
        )
        return context
