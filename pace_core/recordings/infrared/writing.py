"""The output of the infrared commands, and the engine that writes a table to train or adapt a model on."""

import math
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from pace_core.arrays import FloatArray
from pace_core.errors import InputError
from pace_core.files import AppendFile
from pace_core.infrared.eyes import StereoEyeTracker
from pace_core.infrared.geometry import RigGeometry, convert_screen_to_numbers
from pace_core.infrared.model import COLUMNS
from pace_core.infrared.stacking import split_frame
from pace_core.jpeg import Frame
from pace_core.limits import MAX_EVENT_AGE_S
from pace_core.output_files import OutputFile
from pace_core.recordings.gaze_writer import TextSink
from pace_core.samples import EventKind, Reason, Sample, Status
from pace_core.screen import MAX_SIDE_PX, Screen

# A user who is asked to look at a point and click has fixated it for at least this long.
LABEL_WINDOW_S = 0.3
LABELLING_KINDS = (EventKind.TARGET, EventKind.CLICK, EventKind.DOUBLE_CLICK)


class MeasuringEngine:
    """A `TrackingEngine` without a model, which writes t, dx, dy, px, py, pz, target_x, target_y per frame.

    Each row also states the rig, and the one of `screens` that contains its target.
    `counts` holds the `rows`, those in which the eye was `seen`, and those also `labelled` with a target.
    """

    screen = Screen(MAX_SIDE_PX, MAX_SIDE_PX, (-MAX_SIDE_PX // 2, -MAX_SIDE_PX // 2))  # spans every monitor
    profile_path: Path | None = None
    setup, learning, face_brightness = "", True, math.nan
    profile_mismatch, is_loading = "", False

    def __init__(
        self, stream: TextSink, eye_tracker: StereoEyeTracker, screens: Sequence[Screen] = ()
    ) -> None:
        self.parameters: dict[str, Any] = {"tracker": "infrared"}
        self.counts = Counter(rows=0, seen=0, labelled=0)
        self._stream, self._eye_tracker = stream, eye_tracker
        self._screens, self._rig_cell = screens, ""
        self._pending_rows: deque[tuple[FloatArray | None, float]] = deque()  # their events may arrive late
        self._labels: deque[tuple[float, float, float]] = deque()  # t, x, y
        stream.write(f"t,{','.join(COLUMNS)},target_x,target_y,pace_rig,pace_screen\n")

    def push_frame(self, frame: Frame, t: float) -> Sample:
        first, second = split_frame(frame)
        if not self._rig_cell:
            geometry = RigGeometry.from_rig(self._eye_tracker.rig, (first.shape[1], len(first)))
            self._rig_cell = _format_numbers(geometry.to_numbers())
        return self.push_features(self._eye_tracker.measure_vector(first, second, t), t)

    def push_features(self, vector: FloatArray | None, t: float) -> Sample:
        self._pending_rows.append((vector, t))
        while t - self._pending_rows[0][1] > MAX_EVENT_AGE_S + LABEL_WINDOW_S:
            self._write_row(*self._pending_rows.popleft())
        return Sample(t, Reason.NO_FACE if vector is None else Reason.LEARNING)

    def push_event(self, kind: str, x: float, y: float, t: float, volatile: bool = False) -> None:
        if kind in LABELLING_KINDS:
            self._labels.append((t, x, y))

    def status(self) -> Status:
        return Status(self.learning, False, 0, math.nan, 0, 0, 0, 0)

    def taught(self) -> FloatArray:
        return np.empty((0, 2))

    def close(self) -> None:
        """Write the pending rows."""
        while self._pending_rows:
            self._write_row(*self._pending_rows.popleft())

    def reset(self, all_setups: bool = False) -> None:
        self.close()

    def use_profile(self, profile: Path) -> None:
        raise InputError("a measurement has no profile")

    rewind = close  # the pending rows are the only state

    def _write_row(self, vector: FloatArray | None, t: float) -> None:
        while self._labels and self._labels[0][0] < t:
            self._labels.popleft()
        label = self._labels[0] if self._labels and self._labels[0][0] - t <= LABEL_WINDOW_S else None
        values = [""] * len(COLUMNS) if vector is None else [f"{value:.4f}" for value in vector]
        target = f"{label[1]:.10g},{label[2]:.10g}" if label else ","
        # Test the pixel's centre, which excludes the first column of an adjacent monitor.
        screens = [each for each in self._screens if label and each.contains(label[1] + 0.5, label[2] + 0.5)]
        screen_cell = _format_numbers(convert_screen_to_numbers(screens[0])) if screens else ""
        self._stream.write(f"{t:.6f},{','.join(values)},{target},{self._rig_cell},{screen_cell}\n")
        seen = vector is not None
        self.counts.update(rows=1, seen=int(seen), labelled=int(seen and label is not None))


def _format_numbers(numbers: Iterable[float]) -> str:
    return " ".join(f"{number:.6g}" for number in numbers)


@contextmanager
def open_output(output: OutputFile, live: bool) -> Iterator[TextSink]:
    """A `live` output is written row by row, and never replaces a file. Any other is written atomically."""
    if not live:
        with output.open() as stream:
            yield stream
    elif output.path is None:
        with output.open() as stdout, open(stdout.fileno(), "w", buffering=1, closefd=False) as stream:
            yield stream
    else:
        with closing(AppendFile(output.path)) as file:
            output.write_source_tag(output.path)
            yield file
