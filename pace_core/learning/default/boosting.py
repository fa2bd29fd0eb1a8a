"""Gradient-boosted forests on the Gaussian process's leave-one-out residuals."""

import numpy as np

from pace_core.arrays import Float32Array, FloatArray
from pace_core.learning.forest import Forest, train_forest

TREE_COUNT = 40
PARAMETERS = {
    "learning_rate": 0.05,
    "num_leaves": 6,
    "min_data_in_leaf": 8,
    "lambda_l2": 8,
    "max_bin": 31,
    "extra_trees": True,  # random thresholds sum to a smooth correction, which does not snap to buttons
    "boost_from_average": False,
}


def create_forest_inputs(predictions: FloatArray, core: Float32Array) -> Float32Array:
    return np.concatenate([predictions, core], axis=1, dtype=np.float32)


def fit_residual_forests(
    predictions: FloatArray, core: Float32Array, points: FloatArray, weights: FloatArray
) -> tuple[Forest, ...]:
    """Return a forest per axis for `points - predictions`, (n, 2) in diagonals; `core` is (n, d)."""
    inputs, residuals = create_forest_inputs(predictions, core), points - predictions
    return tuple(train_forest(inputs, targets, weights, TREE_COUNT, PARAMETERS) for targets in residuals.T)
