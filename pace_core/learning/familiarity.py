"""How far a frame is from a context's training examples: in appearance, in head pose and on the screen."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pace_core._native import ffi, lib
from pace_core.arrays import Float32Array, FloatArray
from pace_core.layout import Layout

# Coverage is the narrowest extent of the grid cells that have a point, as a fraction of the screen. Over this
# range, the distance from the region that is assumed of every frame falls from NARROW_DISTANCE to 0.
COVERAGE_RANGE, NARROW_DISTANCE, CELL_COUNT = (0.15, 0.7), 0.4, 20


def _borrow_floats(values: ArrayLike) -> Any:
    return ffi.from_buffer("float[]", np.ascontiguousarray(values, np.float32))


class Appearance:
    """The principal subspace of each block of `Layout.appearance`: `mean` is (blocks, size), and `basis` is
    (blocks, size, components)."""

    def __init__(self, layout: Layout, mean: Float32Array, basis: Float32Array) -> None:
        columns = np.array(layout.appearance, np.int32)
        if mean.shape != columns.shape or basis.shape != (*columns.shape, lib.PACE_COMPONENT_COUNT):
            raise ValueError(f"the shapes {mean.shape} and {basis.shape} do not fit {columns.shape} columns")
        self.mean, self.basis = mean, basis
        ones = np.ones((1, max(sum(group.size for group in layout.groups), columns.max() + 1)), np.float32)
        signs = (layout.orient(ones, True) - layout.orient(0 * ones, True))[0, columns]
        self._columns, self._subspace = (
            ffi.from_buffer("int32_t[]", columns),
            (_borrow_floats(mean), _borrow_floats(basis), *columns.shape),
        )
        self._signs = _borrow_floats(abs(signs)), _borrow_floats(signs)

    @classmethod
    def fit(cls, layout: Layout, rows: Sequence[Float32Array], weights: FloatArray) -> "Appearance":
        """`rows` lists n feature vectors, and `weights` is (n,)."""
        columns = np.array(layout.appearance)
        blocks = np.array([row.take(columns) for row in rows])
        mean = np.average(blocks, axis=0, weights=weights).astype(np.float32)
        deviations = ((blocks - mean) * np.sqrt(weights, dtype=np.float32)[:, None, None]).swapaxes(0, 1)
        eigenvectors = np.linalg.eigh(deviations.swapaxes(1, 2) @ deviations)[1]
        return cls(layout, mean, eigenvectors[..., -lib.PACE_COMPONENT_COUNT :].copy())

    def compute_residuals(self, features: Float32Array) -> list[float]:
        """Return the residual of `features`, (columns,), and that of their mirror image. A residual is the
        geometric mean, over the blocks, of the distance from the subspace."""
        row = _borrow_floats(features)
        return [
            lib.pace_compute_subspace_residual(row, self._columns, signs, *self._subspace)
            for signs in self._signs
        ]


class Poses:
    """`values`, (n, len(layout.pose)), are the training examples' pose columns."""

    def __init__(self, layout: Layout, values: Float32Array) -> None:
        if values.shape[1:] != (len(layout.pose),):
            raise ValueError(f"the shape {values.shape} does not fit {len(layout.pose)} pose columns")
        self.values, scales = values, np.array([1 / unit for _, unit in layout.pose])
        columns = ffi.new("int32_t[]", [column for column, _ in layout.pose])
        self._arguments = (
            columns,
            _borrow_floats(scales),
            _borrow_floats(values * scales),
            len(values),
            len(scales),
        )

    @classmethod
    def fit(cls, layout: Layout, rows: Sequence[Float32Array]) -> "Poses":
        columns = np.array([column for column, _ in layout.pose], np.intp)
        return cls(
            layout, np.array([row.take(columns) for row in rows], np.float32).reshape(-1, len(columns))
        )

    def compute_distance(self, features: Float32Array) -> float:
        """Return the distance of `features`, (columns,), from the nearest few, in `Layout.pose` units."""
        return lib.pace_compute_neighbour_distance(_borrow_floats(features), *self._arguments)


@dataclass(frozen=True, slots=True)
class Region:
    """The rectangle in which the gaze has been taught, in diagonals from the screen's centre."""

    left: float = -math.inf
    top: float = -math.inf
    right: float = math.inf
    bottom: float = math.inf
    min_distance: float = 0.0

    @classmethod
    def fit(cls, points: FloatArray, screen_size: FloatArray) -> "Region":
        """`points` is (n, 2). Along an axis on which they barely vary, the model maps every gaze into the
        rectangle, so each frame may be as far outside it as the screen extends."""
        cells = np.unique(np.round(points / screen_size * CELL_COUNT) @ (1, 1j)) / CELL_COUNT  # x + iy
        variance = np.linalg.eigvalsh(np.cov(cells.real, cells.imag, bias=True))[0]
        min_distance = float(np.interp(np.sqrt(12 * abs(variance)), COVERAGE_RANGE, (NARROW_DISTANCE, 0)))
        (left, top), (right, bottom) = points.min(axis=0).tolist(), points.max(axis=0).tolist()
        return cls(left, top, right, bottom, min_distance)

    def compute_distance(self, x: float, y: float) -> float:
        outside = math.hypot(max(self.left - x, x - self.right, 0), max(self.top - y, y - self.bottom, 0))
        return max(outside, self.min_distance)
