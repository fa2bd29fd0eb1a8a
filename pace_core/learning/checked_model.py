"""The model that the frame loop uses. It selects each frame's context, and checks the frame against it.

Everything here is immutable. Lengths are in screen diagonals, and the gaze is from the screen's centre.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np

from pace_core.arrays import Float32Array, FloatArray
from pace_core.layout import Layout
from pace_core.learning.error_estimation import BASELINE_ERROR, ErrorEstimate
from pace_core.learning.familiarity import Appearance, Poses, Region
from pace_core.samples import Reason

# A frame's appearance excess is 0 at its context's typical residual, and 1 where it becomes unfamiliar: at
# this ratio or `Layout.appearance_margin`, whichever is less. About 2% of a user's own frames exceed 1.
MAX_APPEARANCE_RATIO = 2.4
STAY_EXCESS, RETURN_EXCESS = 1.4, 0.8  # the limit after a frame of the same context, and after any other
ORIENTATION_RATIO = 0.9  # an orientation is evident if its residual is under this fraction of the other's
MAX_POSE_EXCESS = 1.15  # over the typical distance: about 12° of roll, or a quarter of the camera's distance
MAX_REGION_DISTANCE = 0.25
# The error that is added, in quadrature, per unit of each excess. These fit transformed stills of real faces.
APPEARANCE_ERROR, POSE_ERROR, REGION_ERROR = 0.07, 0.05, 0.3
HARMLESS_EXCESS = 0.2  # of the appearance: the validated error already includes it
MIN_UNFAMILIAR_ERROR_FACTOR = 2.0
_UNFAMILIAR_REASONS = Reason.UNFAMILIAR_APPEARANCE, Reason.UNFAMILIAR_POSE


class Regressor(Protocol):
    def predict(self, features: Float32Array) -> tuple[FloatArray, FloatArray]:
        """Map (n, columns) to the gaze, (n, 2), and the novelty, (n,), to which the error is proportional."""


@dataclass(frozen=True)
class ContextModel:
    """The calibration of one person in one view."""

    regressor: Regressor
    estimate: ErrorEstimate
    appearance: Appearance | None = None
    typical_residual: float = 0.0  # of the appearance, on held-out events; 0 while the context is new
    is_open: bool = False  # it is new and in use, so it takes the frames that no other context knows
    # The orientations, as `Match.is_mirrored`: that of recent events, and those that events have confirmed.
    is_mirrored: bool = False
    confirmed_orientations: tuple[bool, ...] = (False,)
    detects_orientation: bool = True
    poses: Poses | None = None
    typical_pose_distance: float = 0.0
    region: Region = field(default_factory=Region)
    suspected_offset: float = 0.0  # the length of an offset that recent events suggest but have not proved


class Match(NamedTuple):
    """A frame's context, as an index. `excess` is that of its appearance."""

    context_index: int = 0
    is_mirrored: bool = False  # `Layout.mirror` is applied before the regressor and the checks
    excess: float = 0.0
    is_familiar: bool = True


class Prediction(NamedTuple):
    gaze: FloatArray  # (2,)
    error: float
    unusable_reason: Reason | None
    match: Match


@dataclass(frozen=True)
class CheckedModel:
    layout: Layout
    contexts: tuple[ContextModel, ...]

    def match_context(self, features: Float32Array, previous: Match | None = None) -> Match:
        """Return the nearest context that finds `features`, (columns,), familiar; else an open context; else
        the nearest one, as unfamiliar. The `previous` frame's match adds hysteresis."""
        ranking = []
        for index, context in enumerate(self.contexts):
            if index and not (context.typical_residual or context.is_open):
                continue
            residuals = context.appearance.compute_residuals(features) if context.appearance else [0.0]
            residual = min(residuals)
            if not context.typical_residual:
                ranking.append((1, residual, Match(index, context.is_mirrored)))
                continue
            margin = min((MAX_APPEARANCE_RATIO - 1) * context.typical_residual, self.layout.appearance_margin)
            excess, max_excess = (residual - context.typical_residual) / margin, 1.0
            is_mirrored = context.is_mirrored
            if previous and previous.context_index == index and previous.is_familiar:
                max_excess = STAY_EXCESS
                is_mirrored = previous.is_mirrored if context.detects_orientation else is_mirrored
            elif previous:
                max_excess = RETURN_EXCESS
            is_familiar = excess <= max_excess
            if context.detects_orientation and is_familiar and residual < ORIENTATION_RATIO * max(residuals):
                is_mirrored = residual == residuals[1]
            match = Match(index, is_mirrored, excess, is_familiar)
            ranking.append((0 if is_familiar else 2, residual, match))
        return min(ranking)[-1]

    def get_estimate(self, features: Float32Array | None) -> ErrorEstimate:
        """Return the estimate for a typical frame of the context of `features`, or of the best one."""
        if features is None:
            context = min(self.contexts, key=lambda context: context.estimate.error)
        else:
            context = self.contexts[self.match_context(features).context_index]
        estimate, distance = context.estimate, context.region.min_distance
        error = math.hypot(estimate.error, REGION_ERROR * distance, context.suspected_offset)
        usable = estimate.usable and distance <= MAX_REGION_DISTANCE and not context.suspected_offset
        return ErrorEstimate(min(error, max(estimate.error, BASELINE_ERROR)), estimate.mean_novelty, usable)

    def predict(self, features: Float32Array) -> FloatArray:
        """Map (n, columns) to the gaze, (n, 2)."""
        if not self.layout.appearance:
            context = self.contexts[0]
            return context.regressor.predict(self.layout.orient(features, context.is_mirrored))[0]
        return np.array([self.predict_frame(row).gaze for row in features])

    def predict_frame(self, features: Float32Array, previous: Match | None = None) -> Prediction:
        """`features` is (columns,)."""
        match = self.match_context(features, previous)
        context = self.contexts[match.context_index]
        is_confirmed = match.is_mirrored in context.confirmed_orientations
        is_mirrored = match.is_mirrored if is_confirmed else not match.is_mirrored
        oriented = self.layout.orient(features[None], is_mirrored)
        gaze, novelty = context.regressor.predict(oriented)
        pose_distance = context.poses.compute_distance(oriented[0]) if context.poses else 0.0
        region_distance = context.region.compute_distance(*gaze[0].tolist())
        base_error = context.estimate.compute_frame_error(float(novelty[0]))
        error = math.hypot(
            base_error,
            APPEARANCE_ERROR * max(match.excess - HARMLESS_EXCESS, 0),
            POSE_ERROR * math.sqrt(max(pose_distance**2 - context.typical_pose_distance**2, 0)),
            REGION_ERROR * region_distance,
            context.suspected_offset,
        )
        reason = None
        is_new = match.context_index > 0 and not context.typical_residual
        if is_new or not match.is_familiar or not is_confirmed:
            reason, error = Reason.UNFAMILIAR_APPEARANCE, max(error, MIN_UNFAMILIAR_ERROR_FACTOR * base_error)
        elif not context.estimate.usable:
            reason = Reason.LEARNING
        elif context.suspected_offset:
            reason = Reason.CONTRADICTED
        elif pose_distance > MAX_POSE_EXCESS + context.typical_pose_distance:
            reason = Reason.UNFAMILIAR_POSE
        elif region_distance > MAX_REGION_DISTANCE:
            reason = Reason.OUTSIDE_REGION
        is_owner_state = match.context_index == 0 and reason not in _UNFAMILIAR_REASONS
        if reason and self.layout.diagnose and not is_owner_state:  # a dim room is normal for its owner
            reason = self.layout.diagnose(features) or reason
        return Prediction(gaze[0], min(error, max(base_error, BASELINE_ERROR)), reason, match)
