"""The likelihood of an event's point given the gaze: a Student-t inlier, or a uniform outlier.

Lengths are in screen diagonals. Arguments broadcast against each other.
"""

import numpy as np

from pace_core.arrays import FloatArray

DEGREES_OF_FREEDOM = 4
OUTLIER_DENSITY = 2.3  # of the uniform distribution on a 16:9 screen, per squared diagonal


def compute_student_t_density(
    squared_residual: FloatArray, variance: FloatArray | float, dof: float = DEGREES_OF_FREEDOM
) -> FloatArray:
    """Return the isotropic bivariate density, where `variance` is the squared scale of each axis."""
    return (1 + squared_residual / (dof * variance)) ** -(dof / 2 + 1) / (2 * np.pi * variance)


def compute_irls_weight(
    squared_residual: FloatArray, variance: FloatArray | float, dof: float = DEGREES_OF_FREEDOM
) -> FloatArray:
    """Return the weight with which iteratively reweighted least squares maximises that likelihood."""
    return (dof + 2) / (dof + squared_residual / variance)
