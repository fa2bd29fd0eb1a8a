"""The generalised gaze mapping function, S = F(k V, P) (Zhu, Ji and Bennett, section 3)."""

import json
import math
from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import ArrayLike

from pace_core.arrays import FloatArray
from pace_core.errors import InputError
from pace_core.infrared.geometry import RigGeometry, check_same_monitor, convert_screen_to_numbers
from pace_core.infrared.svr import Svr
from pace_core.screen import Screen

FORMAT, VERSION = "pace-infrared-model", 1
COLUMNS = ("dx", "dy", "px", "py", "pz")  # of a vector: pupil minus glint in pixels, and the pupil in mm
VOLUME_MARGIN_MM = 60.0  # further outside the training positions, extrapolation is unreliable
# Targets in pixels span this fraction of the screen and barely overhang it; those in other units do not.
_MIN_TARGET_SPAN, _MAX_TARGET_OVERHANG = 0.4, 0.02
_MAX_MARGIN_DIFFERENCE = 0.15  # between opposite sides of the targets, as a fraction of the screen


@dataclass(frozen=True, slots=True, eq=False)
class GazeModel:
    """One SVR for each screen axis. The field names, and those of `Svr`, are the keys of a model file."""

    x: Svr
    y: Svr
    volume: FloatArray  # (2, 3) mm: the minimum and maximum pupil position in training
    area: FloatArray  # (2, 2): the minimum and maximum target, in the targets' units
    error: FloatArray  # (2,): the mean absolute error at held-out head positions, in the targets' units
    edges: tuple[float, ...] | None = None  # the screen's left, top, right, bottom; None for pixel targets
    k: float = 1.0  # scales a user's pupil-glint vectors to those of the training subject
    rig: RigGeometry | None = None  # of the training vectors; None if unknown
    screen: Screen | None = None  # of the training targets; None if unknown

    def __post_init__(self) -> None:
        check_edges(self.edges)

    def predict(self, vectors: ArrayLike) -> FloatArray:
        """Map `vectors`, (n, 5) or (5,), to (n, 2) points in the targets' units."""
        rows = convert_to_rows(vectors, len(COLUMNS), "vectors")
        rows[:, :2] *= self.k
        points = np.empty((len(rows), 2))
        points[:, 0], points[:, 1] = self.x.predict(rows), self.y.predict(rows)
        return points

    def compute_errors(self, vectors: ArrayLike, targets: ArrayLike) -> FloatArray:
        """Return the (m, 2) absolute errors of the finite rows of (n, 5) `vectors` and (n, 2) `targets`."""
        rows, points = select_labelled_rows(vectors, targets)
        return np.abs(self.predict(rows) - points)

    def covers_positions(self, positions: FloatArray) -> np.ndarray:
        """Return whether each pupil position, (..., 3) mm, is within `VOLUME_MARGIN_MM` of `volume`."""
        low, high = self.volume
        return ((positions > low - VOLUME_MARGIN_MM) & (positions < high + VOLUME_MARGIN_MM)).all(axis=-1)

    def compute_vector_scale(self, rig: RigGeometry | None) -> FloatArray:
        """See `RigGeometry.compute_vector_scale`. The factors are 1 if either geometry is unknown."""
        return self.rig.compute_vector_scale(rig) if self.rig and rig else np.ones(len(COLUMNS))

    def get_corners(self, screen: Screen) -> tuple[FloatArray, FloatArray]:
        """Return the screen's top left and bottom right, each (2,) in the targets' units.

        Raises InputError if the targets do not belong to `screen`.
        """
        if self.edges is not None:
            return np.array(self.edges[:2]), np.array(self.edges[2:])
        if self.screen is not None:
            check_same_monitor(self.screen, screen)
            screen = self.screen
        start, end = np.array([screen.to_pixels(0, 0), screen.to_pixels(1, 1)], np.float64)
        low, high = (self.area - start) / (end - start)
        is_off_screen = low.min() < -_MAX_TARGET_OVERHANG or high.max() > 1 + _MAX_TARGET_OVERHANG
        # Evidence of a larger screen. It is not applied to released models, which have no `rig`.
        is_off_centre = self.rig and not self.screen and np.abs(low + high - 1).max() > _MAX_MARGIN_DIFFERENCE
        if is_off_screen or is_off_centre or (high - low).min() < _MIN_TARGET_SPAN:
            (left, top), (right, bottom) = self.area
            raise InputError(
                f"the model's targets run from ({left:g}, {top:g}) to ({right:g}, {bottom:g}), which are "
                f"not pixels across this {screen.width}x{screen.height} screen: give --edges "
                "LEFT,TOP,RIGHT,BOTTOM, the screen's edges in the targets' units, or give pace ir train the "
                "--screen on which they were measured"
            )
        return start, end


def serialise_model(model: GazeModel) -> str:
    """Return the JSON of a model file. Its hash names a setup in profiles, so the text must not change."""
    content = {"format": FORMAT, "version": VERSION, **asdict(model)}
    del content["rig"], content["screen"]  # omitted if unknown, as in released files
    if model.rig:
        content["rig"] = model.rig.to_numbers()
    if model.screen:
        content["screen"] = convert_screen_to_numbers(model.screen)
    return json.dumps(content, default=np.ndarray.tolist, allow_nan=False)


def check_edges(edges: tuple[float, ...] | None) -> None:
    if edges is not None and (
        len(edges) != 4 or not all(map(math.isfinite, edges)) or edges[0] == edges[2] or edges[1] == edges[3]
    ):
        raise InputError(f"the edges must be the left, top, right and bottom of a rectangle, not {edges}")


def convert_to_rows(values: ArrayLike | list[ArrayLike], column_count: int, name: str) -> FloatArray:
    """Copy `values` to an (n, column_count) array. `name` is for the error message."""
    try:
        rows = np.array(values, np.float64, ndmin=2)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be rows of {column_count} numbers") from None
    if rows.shape[1:] != (column_count,):
        raise InputError(f"{name} must be rows of {column_count} numbers, not of shape {rows.shape}")
    return rows


def select_labelled_rows(vectors: ArrayLike, targets: ArrayLike) -> tuple[FloatArray, FloatArray]:
    """Return the (m, 5) vectors and (m, 2) targets where both are finite. A single target is broadcast."""
    rows, points = convert_to_rows(vectors, len(COLUMNS), "vectors"), convert_to_rows(targets, 2, "targets")
    if len(points) not in (1, len(rows)):
        raise InputError(f"there are {len(rows)} vectors but {len(points)} targets")
    is_finite = np.isfinite(rows).all(axis=1) & np.isfinite(points).all(axis=1)
    return rows[is_finite], np.broadcast_to(points, (len(rows), 2))[is_finite]
