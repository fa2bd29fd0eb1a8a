"""Tables of infrared measurements: dx, dy, px, py, pz, with times or targets."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from pace_core.arrays import FloatArray
from pace_core.errors import InputError, LimitError
from pace_core.files import StrPath
from pace_core.infrared.geometry import RigGeometry, parse_screen_numbers
from pace_core.infrared.model import COLUMNS
from pace_core.recordings.tables import Column, Table, read_table
from pace_core.recordings.units import TIME_ALIASES, Units
from pace_core.screen import Screen

MAX_DISTINCT_VALUES = 100  # of rigs or screens in one table; each takes a pass over the rows
_Value = TypeVar("_Value")


@dataclass(frozen=True, slots=True, eq=False)
class LabelledVectors:
    vectors: FloatArray  # (n, 5): dx, dy in pixels and px, py, pz in mm; NaN where the eye was lost
    targets: FloatArray  # (n, 2), in the table's unit; NaN where unknown
    held_out: NDArray[np.bool_]  # (n,): the test rows
    rig: RigGeometry | None = None  # of `vectors`; None if the table does not state it
    screen: Screen | None = None  # of `targets`; likewise
    # Counts the rows with NaN by their first reason: no_eye, no_target, or other_screen (target removed).
    omitted_counts: Counter[str] = field(default_factory=Counter)


def read_looks(
    path: StrPath, target: tuple[float, ...] | None = None, rig: RigGeometry | None = None
) -> LabelledVectors:
    """Read dx, dy, px, py, pz, and target_x, target_y unless one `target` is given for all rows.

    target_z is an alias of target_y. Rows whose `split` is "test" are held out. Vectors are rescaled
    to `rig`, by default the table's commonest. Only the targets on its commonest screen are kept.
    """
    target_columns = [
        Column("target_x", allow_missing=True),
        Column("target_y", ("target_z",), allow_missing=True),
    ]
    split_column = Column("split", is_text=True, required=False)
    screen_column = Column("pace_screen", is_text=True, required=False)
    columns = [split_column, *([*target_columns, screen_column] if target is None else [])]
    vectors, table, rig = _read_vectors(path, rig, *columns)
    if target is None:
        targets = np.column_stack([table["target_x"], table["target_y"]])
    else:
        targets = np.tile(target, (len(table), 1))
    splits = table["split"] if "split" in table else [""] * len(table)
    screens = _group_rows(table, "pace_screen", parse_screen_numbers)
    reasons = np.where(np.isnan(targets).any(axis=1), "no_target", "").astype(object)
    for _, is_on_screen in screens[1:]:
        targets[is_on_screen], reasons[is_on_screen] = np.nan, "other_screen"
    reasons[np.isnan(vectors).any(axis=1)] = "no_eye"
    held_out = np.array([split.lower() == "test" for split in splits])
    screen = screens[0][0] if screens else None
    return LabelledVectors(vectors, targets, held_out, rig, screen, Counter(filter(None, reasons)))


def read_measurements(
    path: StrPath, units: Units, fps: float | None = None, rig: RigGeometry | None = None
) -> tuple[FloatArray, FloatArray]:
    """Return (n,) sorted times in seconds, and their (n, 5) vectors. A table with no column t needs `fps`.
    `rig` is as in `read_looks`."""
    vectors, table, _ = _read_vectors(path, rig, Column("t", TIME_ALIASES, required=False, is_time=True))
    if fps is not None:
        if not 0.001 < fps < 1e6:
            raise InputError(f"--fps must be a positive rate, not {fps:g}")
        return np.arange(len(table)) / fps, vectors
    if "t" not in table:
        raise InputError(f"{path} has no column t: add one in seconds, or give --fps")
    units.check_rate(table)
    times = units.convert_times(table)
    order = np.argsort(times, kind="stable")
    return times[order], vectors[order]


def _read_vectors(
    path: StrPath, rig: RigGeometry | None, *extra_columns: Column
) -> tuple[FloatArray, Table, RigGeometry | None]:
    rig_column = Column("pace_rig", is_text=True, required=False)
    table = read_table(
        path, [*(Column(name, allow_missing=True) for name in COLUMNS), rig_column, *extra_columns]
    )
    if not len(table):
        raise InputError(f"{path} has no rows")
    for name, unit in zip(COLUMNS, ("px", "px", "mm", "mm", "mm"), strict=True):
        if table.units[name] not in ("", "-", unit, "pixels" if unit == "px" else unit):
            raise InputError(f"{path}: {name} is in {table.units[name]!r:.20}, and must be in {unit}")
    vectors = np.column_stack([table[name] for name in COLUMNS])
    for row_rig, is_selected in _group_rows(table, "pace_rig", RigGeometry.from_numbers):
        rig = rig or row_rig
        try:
            vectors[is_selected] *= rig.compute_vector_scale(row_rig)
        except InputError as error:
            raise table.create_error(int(is_selected.argmax()), str(error)) from None
    return vectors, table, rig


def _group_rows(
    table: Table, name: str, parse_numbers: Callable[[list[float]], _Value]
) -> list[tuple[_Value, NDArray[np.bool_]]]:
    """Return each distinct value of column `name` with its (n,) row mask, the commonest first."""
    counts = Counter(filter(None, table[name] if name in table else ()))
    if len(counts) > MAX_DISTINCT_VALUES:
        raise LimitError(f"{table.path}: {name} is over the limit of {MAX_DISTINCT_VALUES} distinct values")
    groups = []
    for cell, _ in counts.most_common():
        is_selected = table[name] == cell
        try:
            groups.append((parse_numbers(list(map(float, cell.split()))), is_selected))
        except ValueError as error:
            raise table.create_error(int(is_selected.argmax()), f"{name} is damaged: {error!s:.80}") from None
    return groups
