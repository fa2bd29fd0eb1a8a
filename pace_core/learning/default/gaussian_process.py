"""Gaussian process regression with a noise variance for each example, and O(n²) insertion of an example.

With K_y = K + diag(noise) = L Lᵀ it stores M = L⁻¹, so that K_y⁻¹ = MᵀM. Targets are in screen diagonals, and
variances in their square. Equation numbers are those of Rasmussen and Williams (2006).
"""

import numpy as np
from numpy.typing import NDArray

from pace_core.arrays import Float32Array, FloatArray
from pace_core.learning.default.kernel import Kernel, compute_rational_quadratic

MAX_DIRECT_INVERSE_SIZE = 48  # up to this size, LAPACK's general inverse is faster than recursion
TRIANGLE_BLOCK_SIZE = 128  # rows of a triangular matrix per product
COVARIANCE_BLOCK_SIZE = 192  # rows of K computed at once, which bounds the temporary arrays
RELATIVE_JITTER = 1e-5  # K is summed in float32, whose rounding must not make it indefinite
TRACE_PROBE_COUNT = 16  # random vectors for Hutchinson's trace estimator


def _multiply_lower_left(lower: FloatArray, other: FloatArray) -> FloatArray:
    """Return `lower @ other`, skipping most zeros of the lower triangular matrix."""
    ends = range(TRIANGLE_BLOCK_SIZE, len(lower) + TRIANGLE_BLOCK_SIZE, TRIANGLE_BLOCK_SIZE)
    return np.vstack([lower[end - TRIANGLE_BLOCK_SIZE : end, :end] @ other[:end] for end in ends])


def _multiply_lower_right(other: FloatArray, lower: FloatArray) -> FloatArray:
    """Return `other @ lower` in the same way."""
    starts = range(0, len(lower), TRIANGLE_BLOCK_SIZE)
    return np.hstack([other[:, i:] @ lower[i:, i : i + TRIANGLE_BLOCK_SIZE] for i in starts])


def _invert_cholesky(matrix: FloatArray) -> None:
    """Overwrite K_y, given by its lower triangle, with M. Block recursion makes the work matrix products."""
    if len(matrix) <= MAX_DIRECT_INVERSE_SIZE:
        matrix[:] = np.tril(np.linalg.inv(np.linalg.cholesky(matrix)))
        return
    half = len(matrix) // 2
    top, cross, bottom = matrix[:half, :half], matrix[half:, :half], matrix[half:, half:]
    _invert_cholesky(top)  # M₁₁
    cross[:] = _multiply_lower_left(top, cross.T).T  # L₂₁ = K₂₁ M₁₁ᵀ
    bottom -= cross @ cross.T  # the Schur complement
    _invert_cholesky(bottom)  # M₂₂
    np.negative(_multiply_lower_left(bottom, _multiply_lower_right(cross, top)), out=cross)  # -M₂₂ L₂₁ M₁₁
    matrix[:half, half:] = 0


class GaussianProcess:
    """A zero-mean process for one axis. `epochs`, `targets` and `noise_variances` are (n,).

    `embedded` is `kernel.embed` of the features; its rows after the first n are capacity for `add_example`.
    """

    def __init__(
        self,
        kernel: Kernel,
        embedded: tuple[Float32Array, Float32Array],
        epochs: NDArray[np.int64],
        targets: FloatArray,
        noise_variances: FloatArray,
    ) -> None:
        self.kernel, self.size, self.capacity = kernel, len(targets), len(embedded[1])
        self._linear, self._core = embedded
        self._epochs, self._targets, self._noise_variances = (
            np.resize(array, self.capacity) for array in (epochs, targets, noise_variances)
        )
        self._buffer = np.zeros((self.capacity, self.capacity))
        for start in range(0, self.size, COVARIANCE_BLOCK_SIZE):
            rows = slice(start, min(start + COVARIANCE_BLOCK_SIZE, self.size))
            block = self._compute_covariance(self._linear[rows], self._core[rows], epochs[rows], rows.stop)
            self._buffer[rows, : rows.stop] = block
        matrix = self.inverse_cholesky
        np.fill_diagonal(matrix, noise_variances + (1 + RELATIVE_JITTER) * matrix.diagonal())  # K_y, eq. 2.20
        _invert_cholesky(matrix)
        self.dual_coefficients = matrix.T @ (matrix @ targets)  # α = K_y⁻¹ y, (n,): eq. 2.27

    @property
    def inverse_cholesky(self) -> FloatArray:
        """M, (n, n)."""
        return self._buffer[: self.size, : self.size]

    @property
    def core(self) -> Float32Array:
        """c(x) of the training examples, (n, d)."""
        return self._core[: self.size]

    def predict_variance(self, features: Float32Array, epoch: int) -> FloatArray:
        """Return the posterior variance at `features`, (m, columns), as (m,), excluding observation noise."""
        return self._condition(*self.kernel.embed(features), epoch)[1]

    def add_example(self, features: Float32Array, epoch: int, target: float, noise_variance: float) -> None:
        """Add `features`, (columns,). L gains the row (vᵀ, s), so M gains (-vᵀM, 1) / s."""
        linear, core = self.kernel.embed(features[None])
        v, variance = self._condition(linear, core, epoch)
        row = np.append(-v[0] @ self.inverse_cholesky, 1) / np.sqrt(variance[0] + noise_variance)
        index = self.size
        self._buffer[index, : index + 1] = row
        self._linear[index], self._core[index], self._epochs[index] = linear[0], core[0], epoch
        self._targets[index], self._noise_variances[index] = target, noise_variance
        self.size += 1
        # K_y⁻¹ gains the outer product of the new row.
        self.dual_coefficients = np.append(self.dual_coefficients, 0) + row * (
            row @ self._targets[: self.size]
        )

    def compute_leave_one_out(self) -> FloatArray:
        """Return (3, n): each example's influence, leave-one-out variance without noise, and residual.

        The influence is the posterior mean minus the leave-one-out mean. By eq. 5.12, the latter is
        y_i - α_i / [K_y⁻¹]_ii, and its variance with noise is 1 / [K_y⁻¹]_ii.
        """
        precisions = np.einsum("ij,ij->j", self.inverse_cholesky, self.inverse_cholesky)
        noise_variances = self._noise_variances[: self.size]
        variances = np.maximum(1 / precisions - noise_variances, 0)
        return np.array(
            [self.dual_coefficients * variances, variances, self.dual_coefficients * noise_variances]
        )

    def compute_gradient_terms(self, group_count: int) -> FloatArray:
        """Return (2, groups + 1): αᵀ K_g α and tr(K_y⁻¹ K_g) for each group's linear term, then k_RQ.

        They are equal where the marginal likelihood's gradient for K_g's variance is zero (eq. 5.9). Their
        ratio is MacKay's fixed-point update of that variance.
        """
        signs = np.random.default_rng(self.size).choice((-1.0, 1.0), (self.size, TRACE_PROBE_COUNT))
        vectors = np.column_stack([self.dual_coefficients, self.inverse_cholesky.T @ signs]).astype(
            np.float32
        )
        forms = np.zeros((group_count + 1, 1 + TRACE_PROBE_COUNT))  # uᵀ K_g u for each of those vectors u
        np.add.at(forms, self.kernel.linear_groups, (self._linear[: self.size].T @ vectors) ** 2)
        for start in range(0, self.size, COVARIANCE_BLOCK_SIZE):
            rows = slice(start, start + COVARIANCE_BLOCK_SIZE)
            correlations = self._compute_correlations(self.core[rows], self.size)
            forms[-1] += self.kernel.rq_variance * (vectors[rows] * (correlations @ vectors)).sum(axis=0)
        return np.array([forms[:, 0], forms[:, 1:].mean(axis=1)])

    def compute_linear_weights(self) -> Float32Array:
        """Return the posterior mean's linear term (eq. 2.27) as weights on centred features, (columns,)."""
        weights = np.zeros_like(self.kernel.feature_mean)
        embedded_weights = self.dual_coefficients.astype(np.float32) @ self._linear[: self.size]
        weights[self.kernel.linear_columns] = embedded_weights * self.kernel.linear_scale
        return weights

    def compute_offsets(self, epochs: NDArray[np.int64]) -> FloatArray:
        """Return the constant and epoch terms of the posterior mean (eq. 2.27) for `epochs`, (m,)."""
        kernel, alpha = self.kernel, self.dual_coefficients
        epoch_sums = np.bincount(self._epochs[: self.size], alpha, epochs.max() + 1)
        return kernel.constant_variance * alpha.sum() + kernel.epoch_variance * epoch_sums[epochs]

    def _compute_correlations(self, core: Float32Array, count: int) -> Float32Array:
        return compute_rational_quadratic(core, self._core[:count], (self._core[:count] ** 2).sum(axis=1) / 2)

    def _compute_covariance(
        self, linear: Float32Array, core: Float32Array, epochs: NDArray[np.int64], count: int
    ) -> FloatArray:
        """Return k between m embedded rows and the first `count` examples, (m, count)."""
        covariance = self._compute_correlations(core, count)
        covariance *= self.kernel.rq_variance
        covariance += linear @ self._linear[:count].T
        covariance += np.float32(self.kernel.epoch_variance) * (epochs[:, None] == self._epochs[:count])
        return np.add(covariance, self.kernel.constant_variance, dtype=np.float64)

    def _condition(
        self, linear: Float32Array, core: Float32Array, epoch: int
    ) -> tuple[FloatArray, FloatArray]:
        """Return v = L⁻¹ k_*, (m, n), and the variance k(x_*, x_*) - vᵀv, (m,): eq. 2.26."""
        kernel = self.kernel
        v = (
            self._compute_covariance(linear, core, np.full(len(core), epoch), self.size)
            @ self.inverse_cholesky.T
        )
        prior = (
            (linear**2).sum(axis=1) + kernel.rq_variance + kernel.constant_variance + kernel.epoch_variance
        )
        return v, np.maximum(prior - (v**2).sum(axis=1), 0) + RELATIVE_JITTER * prior
