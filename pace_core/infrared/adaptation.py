"""One-point personal adaptation, k = Vr / Vn (Zhu, Ji and Bennett, section 4.2).

k is a scalar: eye size scales dx and dy alike, and at most targets one of them is too small to divide by.
"""

import itertools
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from pace_core.arrays import FloatArray
from pace_core.errors import InputError
from pace_core.infrared.model import GazeModel, select_labelled_rows

MIN_VECTOR_PX = 4.0  # here, 0.1 px of error is 2.5% of k: a few mm at the far side of the screen
# Human eyes differ by far less, so another ratio or direction means that the user looked elsewhere.
MIN_K, MAX_K, MAX_ANGLE_DEG = 0.6, 1.6, 25.0
_MAX_ROWS = 1000  # more would add time and no precision
_MAX_NEWTON_STEPS = 8  # the mapping is nearly linear, so fewer usually suffice
_DELTA_PX = 0.01  # the finite-difference step and the tolerance: a tenth of the measurement noise


def adapt(model: GazeModel, vectors: ArrayLike, target: ArrayLike) -> GazeModel:
    """Return `model` with `k` set for a user whose (n, 5) `vectors` were measured while fixating `target`.

    `target` is (2,) or (n, 2), in the model's units. The head may be anywhere that the model covers.
    Raises InputError if the pupil-glint vector is too short, or is inconsistent with the target.
    """
    rows, targets = select_labelled_rows(vectors, target)
    if not len(rows):
        raise InputError("adaptation needs a row in which the eye was seen looking at the target")
    indices = np.flatnonzero(model.covers_positions(rows[:, 2:]))
    if not len(indices):
        raise InputError("the head was outside the positions that the model was trained on")
    indices = indices[:: 1 + len(indices) // _MAX_ROWS]
    measured, reference = rows[indices, :2], _solve_vectors(model, targets[indices], rows[indices, 2:])
    lengths = np.linalg.norm([measured, reference], axis=2).min(axis=0)
    is_long_enough = lengths >= MIN_VECTOR_PX
    if is_long_enough.mean() < 0.5:
        x, y = adaptation_point(model)
        raise InputError(
            f"the pupil-glint vector is {np.median(lengths):.1f} px long, too short to divide by "
            f"(under {MIN_VECTOR_PX:g} px): look at a point far from the light, such as ({x:g}, {y:g})"
        )
    # The modulus of the complex ratio is k, and its argument is the angle between the two vectors.
    ratios = (reference[is_long_enough] @ [1, 1j]) / (measured[is_long_enough] @ [1, 1j])
    k, angle_deg = float(np.median(np.abs(ratios))), np.median(np.abs(np.angle(ratios, deg=True)))
    if not MIN_K < k < MAX_K or angle_deg > MAX_ANGLE_DEG:
        raise InputError(
            f"the eye does not seem to have looked at the target (k would be {k:.2f}, with the vector "
            f"rotated by {angle_deg:.0f} degrees): check the target's units, and that this is the model's rig"
        )
    return replace(model, k=k)


def adaptation_point(model: GazeModel) -> tuple[float, float]:
    """Return the corner of `model.area` with the longest vector, from the centre of `model.volume`."""
    corners = np.array(list(itertools.product(*model.area.T)))
    vectors = _solve_vectors(model, corners, np.tile(model.volume.mean(axis=0), (len(corners), 1)))
    x, y = corners[np.linalg.norm(vectors, axis=1).argmax()]
    return float(x), float(y)


def _solve_vectors(model: GazeModel, targets: FloatArray, positions: FloatArray) -> FloatArray:
    """Return Vr, (n, 2) px: the training subject's vectors for (n, 2) `targets` and (n, 3) `positions`.

    The paper stores one Vr, which fixes the head position. Newton's method on F(V, P) = S gives it for any.
    """
    unscaled = replace(model, k=1.0)
    rows = np.hstack([np.tile(model.x.mean[:2], (len(targets), 1)), positions])
    for _ in range(_MAX_NEWTON_STEPS):
        predictions = unscaled.predict(rows)
        differences = [unscaled.predict(rows + delta) - predictions for delta in _DELTA_PX * np.eye(2, 5)]
        jacobians = np.stack(differences, axis=2) / _DELTA_PX
        step = (np.linalg.pinv(jacobians) @ (targets - predictions)[:, :, None])[:, :, 0]
        rows[:, :2] += np.clip(step, -2 * model.x.scale[:2], 2 * model.x.scale[:2])
        if np.abs(step).max() < _DELTA_PX:
            break
    return rows[:, :2]
