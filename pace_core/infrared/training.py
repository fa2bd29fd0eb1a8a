"""Training of a gaze model on one subject who fixates known targets from many head positions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pace_core.arrays import FloatArray
from pace_core.errors import InputError, LimitError
from pace_core.infrared.geometry import RigGeometry
from pace_core.infrared.model import GazeModel, check_edges, select_labelled_rows
from pace_core.infrared.svr import KERNELS, fit_svr, select_parameters
from pace_core.screen import Screen

MIN_ROWS, MAX_ROWS = 30, 1_000_000  # ten rows for each fold; a bound on the time and memory of sorting
MAX_FITTED_ROWS = 5000  # libsvm's time is quadratic in the rows, and consecutive frames are redundant
_MAX_GROUPS = 30  # clusters of head positions: ten for each fold of the cross-validation
_MIN_POSITION_SCALE_MM = 20.0  # with the head still, standardising the position would amplify its noise
_MIN_DISTANCE_MM = 10.0  # no camera is this close to the eye, so smaller positions are in metres


@dataclass(frozen=True, slots=True, eq=False)
class TrainingResult:
    """A model, and the number of rows that it was fitted to. MAX_FITTED_ROWS excluded `excess_row_count`."""

    model: GazeModel
    row_count: int
    excess_row_count: int = 0


def train(
    vectors: ArrayLike,
    targets: ArrayLike,
    kernel: str = "auto",
    edges: tuple[float, ...] | None = None,
    *,
    rig: RigGeometry | None = None,
    screen: Screen | None = None,
) -> TrainingResult:
    """Regress (n, 2) `targets`, in any unit, on (n, 5) `vectors`. Rows with NaN are omitted.

    `kernel` is "linear", "poly", "rbf", or "auto" for the best on each axis. `edges`, `rig` and `screen`
    are as in GazeModel. Needs the `ir` extra. The model does not depend on the order of the rows.
    """
    check_edges(edges)
    if kernel not in ("auto", *KERNELS):
        raise InputError(f"unknown kernel {kernel!r:.40}: use auto, {', '.join(KERNELS)}")
    rows, points = select_labelled_rows(vectors, targets)
    _check_training_rows(rows, points)
    canonical_order = np.lexsort((*points.T, *rows.T))
    indices = canonical_order[np.random.default_rng(0).permutation(len(rows))[:MAX_FITTED_ROWS]]
    rows, points = rows[indices], points[indices]
    scale = np.maximum(rows.std(axis=0), [0, 0, *[_MIN_POSITION_SCALE_MM] * 3])
    groups = _assign_groups(rows[:, 2:], points)

    kernels = KERNELS if kernel == "auto" else (kernel,)
    axes, errors = [], np.empty(2)
    for axis, outputs in enumerate(points.T):
        trials = (select_parameters(rows, outputs, groups, name, scale) for name in kernels)
        errors[axis], parameters = min(trials, key=lambda trial: trial[0])
        axes.append(fit_svr(rows, outputs, parameters, scale))
    volume, area = (np.array([values.min(axis=0), values.max(axis=0)]) for values in (rows[:, 2:], points))
    model = GazeModel(axes[0], axes[1], volume, area, errors, edges, rig=rig, screen=screen)
    return TrainingResult(model, len(rows), len(canonical_order) - len(rows))


def _check_training_rows(rows: FloatArray, points: FloatArray) -> None:
    if len(rows) > MAX_ROWS:
        raise LimitError(f"{len(rows):,} rows are over the limit of {MAX_ROWS:,} for training")
    if len(rows) < MIN_ROWS:
        raise InputError(f"training needs {MIN_ROWS} rows with both an eye and a target, and has {len(rows)}")
    if not np.ptp(points, axis=0).all() or len(np.unique(points, axis=0)) < 3:
        raise InputError("training needs at least three targets, spread both across and down the screen")
    if not np.ptp(rows[:, :2], axis=0).all():
        raise InputError("dx or dy is the same in every row: the eye was not measured")
    if np.abs(rows[:, 2:]).max() < _MIN_DISTANCE_MM:
        raise InputError(f"px, py and pz are all under {_MIN_DISTANCE_MM:g}: they must be in mm, not metres")
    if max(np.abs(rows).max(), np.abs(points).max()) > 1e9:
        raise InputError("a value is over 1e9: leave the cells of a lost eye empty")


def _assign_groups(positions: FloatArray, points: FloatArray) -> NDArray[np.intp]:
    """Return (n,) labels from farthest-point clustering of the (n, 3) `positions` in mm, or, if the head
    was still, one label for each distinct row of the (n, 2) `points`."""
    if np.ptp(positions, axis=0).max() < 2 * _MIN_POSITION_SCALE_MM:
        return np.unique(points, axis=0, return_inverse=True)[1].ravel()
    distances = np.linalg.norm(positions - positions[0], axis=1)[None]
    while len(distances) < _MAX_GROUPS and (nearest := distances.min(axis=0)).max() > _MIN_POSITION_SCALE_MM:
        distances = np.vstack([distances, np.linalg.norm(positions - positions[nearest.argmax()], axis=1)])
    return distances.argmin(axis=0)
