"""A fitted model. It is immutable, so that the frame loop can use one while the next is being trained.

The gaze is in screen diagonals from the screen's centre.
"""

from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from pace_core.arrays import Float32Array, FloatArray
from pace_core.layout import Layout
from pace_core.learning.default.boosting import create_forest_inputs
from pace_core.learning.default.kernel import compute_rational_quadratic
from pace_core.learning.forest import NODE, Forest
from pace_core.learning.learner import Snapshot

# A frame's error grows as this power of 1 - k_RQ with the nearest training example, plus a floor that stands
# for every other cause.
NOVELTY_EXPONENT, NOVELTY_FLOOR = 0.35, 0.01
LOG_ERROR_WEIGHT = 0.6  # `Layout.log_error` explains only a part of the error


@dataclass(frozen=True)
class PriorMean:
    """The mean function, `Layout.prior`. `scale`, (2,), is the screen's size, negated if mirrored."""

    layout: Layout
    scale: FloatArray

    def evaluate(self, features: Float32Array) -> FloatArray:
        """Map (n, columns) to (n, 2)."""
        if self.layout.prior is None:
            return np.zeros((len(features), 2))
        return (self.layout.prior(features) - 0.5) * self.scale

    def predict(self, features: Float32Array) -> tuple[FloatArray, FloatArray]:
        return self.evaluate(features), np.ones(len(features))


@dataclass(frozen=True)
class Model:
    """The posterior mean of both axes (Rasmussen and Williams, eq. 2.38), plus the forests' correction."""

    prior_mean: PriorMean
    feature_mean: Float32Array  # (columns,)
    linear_weights: Float32Array  # (2, columns)
    offsets: FloatArray  # (epochs, 2)
    core_scale: Float32Array  # (d,)
    training_core: Float32Array  # (examples, d)
    dual_coefficients: Float32Array  # (examples, 2), times the kernel's `rq_variance`
    forests: tuple[Forest, ...] = ()
    epoch: int = -1  # selects the offset

    def predict_posterior(self, features: Float32Array) -> tuple[FloatArray, Float32Array, FloatArray]:
        """Map (n, columns) to the posterior mean, (n, 2), the scaled core, (n, d), and the novelty, (n,)."""
        centred = features - self.feature_mean
        core = centred[:, : len(self.core_scale)] * self.core_scale
        correlations = compute_rational_quadratic(core, self.training_core, self._half_norms)
        gaze = (
            centred @ self.linear_weights.T + correlations @ self.dual_coefficients + self.offsets[self.epoch]
        )
        gaze += self.prior_mean.evaluate(features)
        novelty = (NOVELTY_FLOOR + 1 - correlations.max(axis=1)) ** NOVELTY_EXPONENT
        if (column := self.prior_mean.layout.log_error) is not None:
            novelty *= np.exp(LOG_ERROR_WEIGHT * features[:, column])
        return gaze, core, novelty

    def predict(self, features: Float32Array) -> tuple[FloatArray, FloatArray]:
        gaze, core, novelty = self.predict_posterior(features)
        inputs = create_forest_inputs(gaze, core)
        if self.forests:
            gaze += np.array([forest.predict(inputs) for forest in self.forests]).T
        return gaze, novelty

    @cached_property
    def _half_norms(self) -> Float32Array:
        return (self.training_core**2).sum(axis=1) / 2

    def to_arrays(self) -> Snapshot:
        arrays = {name: getattr(self, name) for name in _ARRAY_FIELDS} | {
            "prior_scale": self.prior_mean.scale
        }
        for axis, forest in enumerate(self.forests):
            arrays |= {f"nodes{axis}": forest.nodes, f"roots{axis}": forest.roots}
        return arrays

    @classmethod
    def from_arrays(cls, layout: Layout, arrays: Snapshot) -> "Model":
        forests = tuple(
            Forest(arrays[f"nodes{axis}"].astype(NODE, casting="no"), arrays[f"roots{axis}"])
            for axis in range(2 if "nodes0" in arrays else 0)
        )
        values = {name: arrays[name] for name in _ARRAY_FIELDS}
        return cls(PriorMean(layout, arrays["prior_scale"]), **values, forests=forests, epoch=-1)


_ARRAY_FIELDS = [field.name for field in fields(Model)[1:-2]]
