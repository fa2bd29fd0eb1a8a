"""The units of a table's times and points. Values that suggest another unit are rejected, not converted."""

import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from pace_core.errors import InputError
from pace_core.limits import MAX_EVENT_AGE_S
from pace_core.screen import Screen

if TYPE_CHECKING:
    from pace_core.recordings.tables import Table

UNITS_PER_SECOND = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
UNIT_NAMES = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
UNIT_ALIASES = {"sec": "s", "msec": "ms", "µs": "us", "μs": "us"} | {v: k for k, v in UNIT_NAMES.items()}
TIME_ALIASES = ("time", "timestamp", "recording timestamp", "seconds", "datetime", "time of day")
MIN_EPOCH_S, MAX_EPOCH_S = 1e9, 5e9  # the years 2001 to 2128; no monotonic clock is that high
MAX_SAMPLE_STEP_S = 0.4  # no tracker is this slow, and 2000 Hz in ms gives intervals of 0.5
MIN_EVENT_STEP_S = 0.03  # below the median interval of any clicking or typing
MAX_FRACTION = 2.0  # gaze in screen fractions can be somewhat off the screen
MAX_UNSORTED_FRACTION = 0.2  # of the steps between rows; with more backward steps, the rows are shuffled
CENTRED_COORDINATES = "height", "norm", "pix"  # PsychoPy's units: from the screen's centre, with y upwards
COORDINATES = "pixels", "fractions", *CENTRED_COORDINATES
_OTHER_POINT_UNITS = re.compile(r"(.*cs ?)?[mc]m|deg.*|°|rad|%|percent|mcs.*")  # MCS is Tobii's media frame
_STEP_SAMPLE_COUNT = 100_000


@dataclass(frozen=True)
class Units:
    """A table's units. If a field is None, the values must be plausible as seconds or pixels.

    `time_unit` is s, ms, us or ns. `time_offset`, in that unit, is subtracted from every time.
    `coordinates` is one of COORDINATES. `prefix` precedes option names in messages.
    """

    time_unit: str | None = None
    time_offset: float | None = None
    coordinates: str | None = None
    prefix: str = "--"

    def __post_init__(self) -> None:
        if self.time_unit not in (None, *UNITS_PER_SECOND):
            raise InputError(f"{self.prefix}time-unit is s, ms, us or ns, not {self.time_unit!r}")
        if self.coordinates not in (None, *COORDINATES):
            expected = ", ".join(COORDINATES)
            raise InputError(f"{self.prefix}coordinates is one of {expected}, not {self.coordinates!r}")
        if not math.isfinite(self.time_offset or 0):
            raise InputError(f"{self.prefix}time-offset must be a finite number, not {self.time_offset}")

    def convert_times(self, table: "Table") -> np.ndarray:
        """Return column `t` minus the offset, in seconds, shape (n,)."""
        times, unit = (
            table["t"] - self.time_offset if self.time_offset else table["t"],
            self.get_time_unit(table),
        )
        return times if unit in (None, "s") else times / UNITS_PER_SECOND[unit]

    def check_rate(self, table: "Table") -> None:
        """Reject times of unstated unit whose median interval is too long for samples in seconds."""
        if self.get_time_unit(table) or (step := compute_median_step(table["t"])) < MAX_SAMPLE_STEP_S:
            return
        unit = infer_time_unit(table["t"])
        raise InputError(
            f"{table.path}: samples are {step:g} apart, so times look like {UNIT_NAMES[unit]}: "
            f"give {self.prefix}time-unit {unit} (or s, if they are seconds)"
        )

    def check_span(self, table: "Table", span: tuple[float, float], label: str, unit_known: bool) -> None:
        """Reject times outside `span`, the start and end in seconds of the data that `label` names.
        One time inside suffices if the unit is stated or `unit_known`; otherwise half must be inside."""
        (start, end), stated_unit, times = span, self.get_time_unit(table), self.convert_times(table)

        def compute_overlap(times: np.ndarray) -> float:
            return float(np.mean((times >= start - MAX_EVENT_AGE_S) & (times <= end + MAX_EVENT_AGE_S)))

        overlap = compute_overlap(times) if len(times) else 1
        if overlap >= 0.5 or (overlap > 0 and (stated_unit or unit_known)):
            return
        problem = (
            f"{table.path}: times run from {times.min():.12g} to {times.max():.12g} s, "
            f"but {label} from {start:.12g} to {end:.12g} s"
        )
        offset_advice = f"{self.prefix}time-offset with the file's time at 0 s of {label}"
        for unit in [stated_unit] if stated_unit else UNITS_PER_SECOND:
            scaled, unit_name = times if stated_unit else times / UNITS_PER_SECOND[unit], UNIT_NAMES[unit]
            option = "" if stated_unit or unit == "s" else f"{self.prefix}time-unit {unit}"
            if option and compute_overlap(scaled) >= 0.5 and compute_median_step(scaled) > MIN_EVENT_STEP_S:
                raise InputError(f"{problem}; they look like {unit_name}: give {option}")
            if end < MIN_EPOCH_S < np.median(scaled) < MAX_EPOCH_S:
                advice = f"{option} and {offset_advice}" if option else offset_advice
                raise InputError(f"{problem}; they look like {unit_name} since the epoch: give {advice}")
        raise InputError(f"{problem}: give {self.prefix}time-unit (s, ms, us or ns), or {offset_advice}")

    def check_point_unit(self, table: "Table", name: str) -> None:
        """Reject column `name` if its heading states a unit other than pixels or fractions of the screen."""
        if self.coordinates is None and _OTHER_POINT_UNITS.fullmatch(unit := table.units.get(name, "")):
            raise InputError(
                f"{table.path}: {name} is in {unit:.20}, not in pixels of the screen: convert it "
                f"(or give {self.prefix}coordinates pixels, if it is)"
            )

    def convert_points(
        self, path: Path, x: np.ndarray, y: np.ndarray, screen: Screen | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `x` and `y` of the table at `path` in desktop pixels, shape (n,) each."""
        if self.coordinates is None and _are_fractions(x, y):
            raise InputError(
                f"{path}: x and y look like fractions of the screen: "
                f"give {self.prefix}coordinates fractions (or pixels, if they are)"
            )
        if self.coordinates in (None, "pixels"):
            return x, y
        if screen is None:
            raise InputError(
                f"{path}: {self.coordinates} coordinates need the screen's size: give --screen WxH"
            )
        (left, top), width, height = screen.origin, screen.width, screen.height
        if self.coordinates == "fractions":
            return left + x * width, top + y * height
        scales = {"height": (height, height), "norm": (width / 2, height / 2), "pix": (1, 1)}
        x_scale, y_scale = scales[str(self.coordinates)]
        return left + width / 2 + x * x_scale, top + height / 2 - y * y_scale

    def get_time_unit(self, table: "Table") -> str | None:
        """Return `time_unit`, or else the unit in the heading of column `t`."""
        heading_unit = table.units.get("t", "")
        heading_unit = UNIT_ALIASES.get(heading_unit, heading_unit)
        return self.time_unit or (heading_unit if heading_unit in UNITS_PER_SECOND else None)


def _are_fractions(x: np.ndarray, y: np.ndarray) -> bool:
    stride = 1 + len(x) // _STEP_SAMPLE_COUNT
    norms = np.maximum(np.abs(x[::stride]), np.abs(y[::stride]))
    return bool((norms > 0).any() and np.mean(norms[norms > 0] <= MAX_FRACTION) > 0.9)


def infer_time_unit(sample_times: np.ndarray) -> str:
    """Return the longest unit in which the median interval is under MAX_SAMPLE_STEP_S."""
    step = compute_median_step(sample_times)
    return next((unit for unit, count in UNITS_PER_SECOND.items() if step / count < MAX_SAMPLE_STEP_S), "ns")


def compute_median_step(times: np.ndarray) -> float:
    """Return the median positive interval of the first rows, or 0. Only shuffled rows are sorted first,
    because sorting would interleave trials whose clocks restart."""
    steps = np.diff(times[:_STEP_SAMPLE_COUNT])
    if np.count_nonzero(steps < 0) > MAX_UNSORTED_FRACTION * len(steps):
        steps = np.diff(np.sort(times)[:_STEP_SAMPLE_COUNT])
    return float(np.median(steps[steps > 0])) if (steps > 0).any() else 0.0
