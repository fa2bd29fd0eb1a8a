"""The Gaussian process's covariance function for one screen axis, in squared screen diagonals:

    k(x, x') = l(x)·l(x') + rq_variance · k_RQ(c(x), c(x')) + constant_variance + epoch_variance · [e = e']

l(x) are the scaled features, c(x) the scaled core columns, and e the epoch. Equation numbers are those of
Rasmussen and Williams, Gaussian Processes for Machine Learning (2006).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pace_core.arrays import Float32Array, FloatArray
from pace_core.layout import Group, Layout

UNGROUPED_VARIANCE = 0.2  # of the linear term, for a layout without groups
CONSTANT_VARIANCE = 0.05  # the mean function may be off by about a quarter of the diagonal
EPOCH_VARIANCE = 0.01  # a moved camera shifts the gaze by about a tenth of the diagonal
SQUARED_LENGTH_SCALE = 2.0  # the expected squared distance between two standardised core vectors
CALIBRATED_VARIANCE_FACTOR = 0.02  # a calibrated mean function leaves this fraction of the variance


def compute_rational_quadratic(
    core: Float32Array, others: Float32Array, half_norms: Float32Array
) -> Float32Array:
    """Return (1 + r² / (2αℓ²))^-α with α = 2 (eq. 4.19), which needs no exponential.

    `core` is (m, d), `others` (n, d), `half_norms` (n,) is |others|² / 2, and the result is (m, n).
    """
    base = core @ others.T
    base -= half_norms
    base -= (core * core).sum(axis=1, keepdims=True) / 2  # -r² / 2
    base *= -1 / (2 * SQUARED_LENGTH_SCALE)
    base += 1
    base *= base
    return np.reciprocal(base, out=base)


@dataclass(frozen=True)
class Kernel:
    feature_mean: Float32Array  # (columns,)
    linear_columns: NDArray[np.intp]  # (l,): the columns of the linear term
    linear_scale: Float32Array  # (l,)
    linear_groups: NDArray[np.intp]  # (l,): each column's index in `Layout.groups`
    core_scale: Float32Array  # (d,), for the leading columns
    rq_variance: float
    constant_variance: float
    epoch_variance: float

    def embed(self, features: Float32Array) -> tuple[Float32Array, Float32Array]:
        """Map (n, columns) to l(x), (n, l), and c(x), (n, d)."""
        linear, core = features.take(self.linear_columns, axis=1), slice(len(self.core_scale))
        linear -= self.feature_mean[self.linear_columns]
        linear *= self.linear_scale
        return linear, (features[:, core] - self.feature_mean[core]) * self.core_scale


def create_kernels(layout: Layout, features: Float32Array, variance_factors: FloatArray) -> list[Kernel]:
    """Return the kernels for x and y, with one mean and core scale from `features`, (n, columns).

    `variance_factors`, (2, groups + 1), multiply each group's weight and, last, `Layout.bend`.
    """
    groups = layout.groups or (Group(features.shape[1], (UNGROUPED_VARIANCE, UNGROUPED_VARIANCE)),)
    factor = CALIBRATED_VARIANCE_FACTOR if layout.prior_is_calibrated else 1.0
    sizes, weights = [group.size for group in groups], np.array([group.weights for group in groups])
    column_groups = np.repeat(np.arange(len(groups)), sizes)
    units = np.concatenate(
        list(map(_compute_units, groups, np.split(features, np.cumsum(sizes)[:-1], axis=1)))
    )
    core_groups = column_groups[: layout.core]
    core_fractions = weights.sum(axis=1) / weights[: core_groups[-1] + 1].sum()
    core_scale = (np.sqrt(core_fractions[core_groups]) / units[: layout.core]).astype(np.float32)
    mean = features.mean(axis=0, dtype=np.float64).astype(np.float32)
    kernels = []
    for axis_weights, axis_factors in zip(weights.T, variance_factors, strict=True):
        columns = np.flatnonzero(axis_weights[column_groups])
        deviations = np.sqrt(factor * axis_weights * axis_factors[:-1])[column_groups]
        scale = (deviations / units)[columns].astype(np.float32)
        rq_variance = float(layout.bend * axis_factors[-1] * factor**0.5)
        variances = rq_variance, CONSTANT_VARIANCE * factor, EPOCH_VARIANCE * factor
        kernels.append(Kernel(mean, columns, scale, column_groups[columns], core_scale, *variances))
    return kernels


def _compute_units(group: Group, features: Float32Array) -> FloatArray:
    """Return each column's divisor, (size,), which gives the group a total variance of 1; inf if constant."""
    if group.unit is not None:
        return np.full(group.size, group.unit)
    deviations = features.std(axis=0, dtype=np.float64)
    varies = deviations > 1e-6 * abs(features[0])  # a smaller deviation is float32 rounding
    return np.where(varies, deviations * np.sqrt(max(varies.sum(), 1)), np.inf)
