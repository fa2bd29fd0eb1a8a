"""Data sets of still face images, each image labelled with its gaze target on the screen."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from bench.report import Options
from pace_core import InputError, Screen
from pace_core.recordings.tables import Column, read_table
from pace_core.simulation import SimulatedUser

FRAME_WIDTH, FRAME_HEIGHT = 640, 480
# A data set with at least this many stills per distinct target was recorded on a fixed grid.
MIN_GRID_REPEATS = 4
# Long enough for the head pose to differ between consecutive simulated stills.
SIMULATED_INTERVAL_S = 2.0
SIMULATED_STILL_COUNT, QUICK_STILL_COUNT = 160, 32


@dataclass(frozen=True, eq=False)
class Person:
    """One person's labelled images.

    `targets` has shape (n, 2), in screen fractions. `load_still(i)` returns the BGR image for target `i`,
    uint8 with shape (480, 640, 3).
    """

    name: str
    screen: Screen
    targets: np.ndarray
    load_still: Callable[[int], np.ndarray]

    def truncate(self, still_count: int) -> "Person":
        """Return a copy with only the first `still_count` stills."""
        return replace(self, targets=self.targets[:still_count])


@cache
def _load_people(data_directory: Path | None, quick: bool) -> list[Person]:
    if data_directory:
        persons = _read_people(data_directory / "faces")
        return [persons[0].truncate(QUICK_STILL_COUNT)] if quick else persons
    if quick:
        return [simulate_person(0, QUICK_STILL_COUNT)]
    return [simulate_person(identity, SIMULATED_STILL_COUNT) for identity in range(3)]


def people(options: Options) -> list[Person]:
    """Return the people in `options.data`/faces, or simulated ones; if `options.quick`, part of one."""
    return _load_people(options.data, options.quick)


def simulate_person(identity: int, still_count: int) -> Person:
    screen = Screen(1920, 1080)
    user = SimulatedUser(
        screen,
        identity,
        fps=1 / SIMULATED_INTERVAL_S,
        identity=identity,
        glasses=identity % 3 == 2,
        blink_interval_s=math.inf,
    )
    faces = [truth.face for truth in user.generate_truths(still_count * SIMULATED_INTERVAL_S)]
    frames = [user.webcam.render(face) for face in faces]
    targets = np.array([screen.to_fraction(*face.gaze) for face in faces])
    return Person(f"simulated-{identity}", screen, targets, frames.__getitem__)


def _read_people(directory: Path) -> list[Person]:
    """Read each subdirectory that has a `labels.csv` with the columns `file,sitting,x,y`."""
    if labels_paths := sorted(directory.glob("*/labels.csv")):
        return [_read_person(path) for path in labels_paths]
    raise InputError(f"{directory} contains no */labels.csv")


def _read_person(labels_path: Path) -> Person:
    rows = read_table(labels_path, [Column("file", is_text=True), "sitting", "x", "y"])
    targets = np.column_stack([rows["x"], rows["y"]])
    order, screen = np.arange(len(rows)), Screen(1920, 1080)
    if len(rows) >= MIN_GRID_REPEATS * len(np.unique(targets, axis=0)):
        # The grid data sets used 16:10 screens and are ordered by target, which would leak the labels.
        screen, order = Screen(1920, 1200), np.random.default_rng(0).permutation(order)
        order = order[np.argsort(rows["sitting"][order], kind="stable")]
    image_paths = [labels_path.parent / name for name in rows["file"][order]]
    return Person(labels_path.parent.name, screen, targets[order], lambda i: _read_frame(image_paths[i]))


def _read_frame(path: Path) -> np.ndarray:
    """Read a face crop and centre it in a BGR frame, shape (480, 640, 3), by replicating its border."""
    image = cv2.imread(str(path))
    if image is None or image.shape[0] > FRAME_HEIGHT or image.shape[1] > FRAME_WIDTH:
        raise InputError(f"{path} is not an image of at most {FRAME_WIDTH}x{FRAME_HEIGHT} px")
    padding_y, padding_x = FRAME_HEIGHT - image.shape[0], FRAME_WIDTH - image.shape[1]
    top, left = padding_y // 2, padding_x // 2
    return cv2.copyMakeBorder(image, top, padding_y - top, left, padding_x - left, cv2.BORDER_REPLICATE)
