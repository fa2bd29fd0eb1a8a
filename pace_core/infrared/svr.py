"""Single-output support vector regression (Zhu, Ji and Bennett, ICPR 2006, section 3.1).

Fitting uses scikit-learn's libsvm. Prediction needs only NumPy.
"""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pace_core.arrays import FloatArray
from pace_core.errors import MissingExtraError


@dataclass(frozen=True, slots=True)
class SvrParameters:
    """For standardised inputs and output. `cost` is the paper's C / N. The kernels of a and b are
    `linear`: a·b, `poly`: (gamma a·b + 1) ** degree, and `rbf`: exp(-gamma |a - b|²)."""

    kernel: str
    cost: float = 1.0
    epsilon: float = 0.01
    gamma: float = 0.1
    degree: int = 3


# Coordinate search from values that suit smooth gaze mappings: 3 to 7 trials, where a grid takes up to 27.
_SEARCH_SPACES: dict[str, tuple[SvrParameters, dict[str, tuple[Any, ...]]]] = {
    "linear": (SvrParameters("linear", cost=0.1), {"epsilon": (0.1,), "cost": (1.0,)}),
    "poly": (SvrParameters("poly"), {"degree": (2, 4), "epsilon": (0.003, 0.05), "cost": (0.1, 4.0)}),
    "rbf": (
        SvrParameters("rbf", cost=30.0, gamma=0.02),
        {"gamma": (0.008, 0.06), "epsilon": (0.003, 0.05), "cost": (5.0, 200.0)},
    ),
}
KERNELS = tuple(_SEARCH_SPACES)
_FOLD_COUNT = 3  # each fold costs a fit in every trial
_MAX_SEARCH_ROWS = 1200  # libsvm's time is quadratic in the rows; this many rank the parameters as all would
_MAX_ITERATIONS_PER_ROW = 40  # later iterations change the fit by far less than the noise
_BATCH_SIZE = 64  # rows predicted at once, so that their kernel matrix stays in the cache


@dataclass(frozen=True, slots=True, eq=False)
class Svr:
    """f(x) = Σ weights[i] K(support[i], z) + bias, where z = (x - mean) / scale."""

    settings: SvrParameters
    mean: FloatArray  # (columns,), in the inputs' units
    scale: FloatArray  # (columns,), in the inputs' units
    support: FloatArray  # (m, columns): the standardised support vectors
    weights: FloatArray  # (m,): the dual coefficients, in the output's unit
    bias: float

    def predict(self, rows: FloatArray) -> FloatArray:
        """Map (n, columns) inputs to (n,) outputs."""
        if len(rows) > _BATCH_SIZE:
            batches = np.split(rows, range(_BATCH_SIZE, len(rows), _BATCH_SIZE))
            return np.concatenate([self.predict(batch) for batch in batches])
        z = (rows - self.mean) / self.scale
        kernel = z @ self.support.T
        if self.settings.kernel == "poly":
            base = self.settings.gamma * kernel + 1
            kernel = base.copy()
            for _ in range(self.settings.degree - 1):  # many times faster than a power of negative numbers
                kernel *= base
        elif self.settings.kernel == "rbf":
            squares = np.einsum("ij,ij->i", self.support, self.support) + np.einsum("ij,ij->i", z, z)[:, None]
            kernel = np.exp(self.settings.gamma * (2 * kernel - squares))
        return kernel @ self.weights + self.bias


def fit_svr(rows: FloatArray, outputs: FloatArray, parameters: SvrParameters, scale: FloatArray) -> Svr:
    """Regress (n,) `outputs` on (n, columns) `rows`, which are centred and divided by (columns,) `scale`."""
    try:
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.svm import SVR
    except ImportError:
        raise MissingExtraError("training an infrared model", "ir") from None

    input_mean, output_mean, output_std = rows.mean(axis=0), outputs.mean(), outputs.std() or 1.0
    solver = SVR(
        kernel=parameters.kernel,
        C=parameters.cost,
        epsilon=parameters.epsilon,
        gamma=parameters.gamma,
        degree=parameters.degree,
        coef0=1.0,
        tol=min(0.005, parameters.epsilon),
        max_iter=_MAX_ITERATIONS_PER_ROW * max(len(rows), 100),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        solver.fit((rows - input_mean) / scale, (outputs - output_mean) / output_std)
    support, weights = solver.support_vectors_, solver.dual_coef_[0] * output_std
    if parameters.kernel == "linear":
        support, weights = (weights @ support)[None], np.ones(1)
    bias = float(solver.intercept_[0] * output_std + output_mean)
    return Svr(parameters, input_mean, scale, np.asfortranarray(support), weights, bias)


def select_parameters(
    rows: FloatArray, outputs: FloatArray, groups: NDArray[np.integer], kernel: str, scale: FloatArray
) -> tuple[float, SvrParameters]:
    """Return the least mean absolute error of `kernel` in grouped cross-validation, and its parameters.

    `groups` is (n,), with at least three distinct labels. The other arrays are as in `fit_svr`.
    """
    folds = np.unique(groups, return_inverse=True)[1] % _FOLD_COUNT
    indices = np.random.default_rng(0).permutation(len(rows))[:_MAX_SEARCH_ROWS]
    rows, outputs, folds = rows[indices], outputs[indices], folds[indices]

    def cross_validate(parameters: SvrParameters) -> tuple[float, SvrParameters]:
        total = 0.0
        for held_out in (folds == fold for fold in np.unique(folds)):
            fitted = fit_svr(rows[~held_out], outputs[~held_out], parameters, scale)
            total += np.abs(fitted.predict(rows[held_out]) - outputs[held_out]).sum()
        return float(total / len(rows)), parameters

    initial, alternatives = _SEARCH_SPACES[kernel]
    best = cross_validate(initial)
    for name, values in alternatives.items():
        trials = [cross_validate(replace(best[1], **{name: value})) for value in values]
        best = min(best, *trials, key=lambda trial: trial[0])
    return best
