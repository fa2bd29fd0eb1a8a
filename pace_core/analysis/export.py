"""Exports gaze at a constant rate, as CSV or as a BIDS dataset."""

import gzip
import json
import math
import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from pace_core import __version__
from pace_core.analysis.measures import compute_gap_threshold, compute_sample_durations, interpolate_gaze
from pace_core.errors import InputError, LimitError
from pace_core.output_files import OutputFile, OutputKind
from pace_core.recordings.events import Marker, escape_text_cell
from pace_core.recordings.gaze_file import Gaze
from pace_core.recordings.sources import list_input_files
from pace_core.recordings.text_file import MAX_ROWS
from pace_core.samples import Event

BIDS_VERSION = "1.11.0"
_RUN_SUFFIXES = "recording-eye1_physio.tsv.gz", "recording-eye1_physio.json", "events.tsv", "events.json"
_DATASET_FILES = "dataset_description.json", "README"
_PHYSIO_SIDECAR = {
    "StartTime": 0,
    "Columns": ["timestamp", "x_coordinate", "y_coordinate"],
    "PhysioType": "eyetrack",
    "RecordedEye": "cyclopean",
    "SampleCoordinateSystem": "gaze-on-screen",
    "timestamp": {"Description": "Time since the first sample", "Units": "ms"},
    "x_coordinate": {"Description": "Gaze from the screen's left edge", "Units": "pixel"},
    "y_coordinate": {"Description": "Gaze from the screen's top edge", "Units": "pixel"},
}
_EVENTS_SIDECAR = {
    "trial_type": {"Description": "The whole recording, an interaction, a marker, or a change of learning"},
    "x": {"Description": "The interaction's point, from the screen's left edge", "Units": "pixel"},
    "y": {"Description": "The interaction's point, from the screen's top edge", "Units": "pixel"},
    "text": {"Description": "A marker's text"},
}
_README = b"""Gaze on a screen, exported by PACE.

Samples are interpolated to a constant rate, and are n/a where the gaze was lost or not usable. Positions are
pixels from the screen's top left corner. Each events file holds the interactions and markers of its run.
"""


@dataclass(frozen=True)
class ResampledGaze:
    """Arrays of shape (n,): `t_ms` from the first sample; `x` and `y` in pixels from the screen's origin."""

    rate_hz: float
    t_ms: np.ndarray
    x: np.ndarray
    y: np.ndarray


@dataclass(frozen=True)
class BidsLabels:
    """The labels in the file names of one BIDS run."""

    subject: str = "01"
    task: str = "gaze"
    session: str | None = None
    run: int | None = None

    def __post_init__(self) -> None:
        for name in ("subject", "task", "session"):
            label = getattr(self, name)
            if label is not None and not re.fullmatch(r"[A-Za-z0-9]{1,40}", label):
                raise InputError(f"a BIDS {name} is up to 40 letters and digits, not {label!r:.50}")
        if self.run is not None and self.run < 0:
            raise InputError(f"a BIDS run must be 0 or more, not {self.run}")


def resample_gaze(gaze: Gaze, rate_hz: float | None = None) -> ResampledGaze:
    """Interpolate to `rate_hz`, by default the mean rate outside gaps. Lost gaze remains NaN."""
    if rate_hz is None:
        if not gaze.step_s:
            raise InputError("one sample has no rate: give --rate")
        steps = compute_sample_durations(gaze)[:-1]
        rate_hz = float(f"{1 / steps[(steps > 0) & (steps <= compute_gap_threshold(gaze))].mean():.5g}")
    if not 0 < rate_hz < math.inf:
        raise InputError(f"the rate must be a positive number of Hz, not {rate_hz}")
    rows = (gaze.t[-1] - gaze.t[0]) * rate_hz + 1.01  # 0.01 keeps a last sample whose time was rounded down
    if rows > MAX_ROWS:
        raise LimitError(f"{rows:,.0f} rows at {rate_hz:g} Hz exceed the limit of {MAX_ROWS:,}: lower --rate")
    seconds = np.arange(int(rows)) / rate_hz
    x, y = interpolate_gaze(gaze, gaze.t[0] + seconds)
    left, top = gaze.screen.origin if gaze.screen else (0, 0)
    return ResampledGaze(rate_hz, 1000 * seconds, x - left, y - top)


def format_csv(samples: ResampledGaze) -> bytes:
    """Return a `time,x,y` table, with time in ms and empty cells for lost gaze."""
    return b"time,x,y\n" + _format_rows(samples, ",")


class BidsRun:
    """The files that one run from `source` adds to the dataset at `root`, which is created if necessary.
    The constructor raises InputError if the run exists, unless `force`."""

    def __init__(self, root: Path, labels: BidsLabels, source: Path, force: bool = False) -> None:
        if root.is_file():
            raise InputError(f"{root} is a file: a BIDS dataset is a directory")
        levels = [f"sub-{labels.subject}"] + ([f"ses-{labels.session}"] if labels.session else [])
        entities = [*levels, f"task-{labels.task}"] + ([] if labels.run is None else [f"run-{labels.run}"])
        paths = {name: Path(root, *levels, "beh", "_".join([*entities, name])) for name in _RUN_SUFFIXES}
        paths |= {name: root / name for name in _DATASET_FILES if not any(root.glob(f"{name}*"))}
        inputs = list_input_files(source)
        self._name, self._task = root.resolve().name, labels.task
        self._outputs = {
            name: OutputFile(path, OutputKind.BIDS, [source], inputs, force) for name, path in paths.items()
        }
        self.paths = list(paths.values())

    def write(self, gaze: Gaze, samples: ResampledGaze) -> None:
        generators = [{"Name": "PACE", "Version": __version__}]
        description = _format_json(
            Name=self._name, BIDSVersion=BIDS_VERSION, DatasetType="raw", GeneratedBy=generators
        )
        contents = dict(zip(_RUN_SUFFIXES, _format_run(gaze, samples, self._task), strict=True))
        contents |= zip(_DATASET_FILES, (description, _README), strict=True)
        with ExitStack() as temporary_files:
            for name, output in self._outputs.items():
                file = temporary_files.enter_context(output.open("wb"))
                file.write(contents[name])
                file.flush()  # a full disk then raises before any file is renamed


def _format_run(gaze: Gaze, samples: ResampledGaze, task: str) -> tuple[bytes, ...]:
    """Return the content for each of `_RUN_SUFFIXES`."""
    if (screen := gaze.screen) is None:
        raise InputError("BIDS needs the screen's size: give --screen WxH")
    geometry = {
        "ScreenResolution": [screen.width, screen.height],
        "ScreenOrigin": ["top", "left"],
        "ScreenSize": [side / 1000 for side in screen.size_mm] if screen.size_mm else "n/a",
        "ScreenDistance": screen.distance_mm / 1000 if screen.distance_mm else "n/a",
    }
    rows = _format_rows(samples, "\t").replace(b"\t\t\n", b"\tn/a\tn/a\n")
    note = {"UnusableGaze": gaze.describe_unusable()} if gaze.unusable_counts else {}
    return (
        gzip.compress(rows, compresslevel=1, mtime=0),
        _format_json(TaskName=task, SamplingFrequency=samples.rate_hz, **_PHYSIO_SIDECAR, **note),
        _format_events(gaze, *screen.origin).encode(),
        _format_json(TaskName=task, StimulusPresentation=geometry, **_EVENTS_SIDECAR),
    )


def _format_rows(samples: ResampledGaze, delimiter: str) -> bytes:
    # Arrow writes the float 100.0 as 100, and a reader that infers types from the first rows fails on 100.5.
    def cast_to_decimal(values: np.ndarray, scale: int = 2) -> pa.Array:
        bounded = np.where(np.abs(values) < 1e14, values, np.nan)
        return pa.array(bounded, mask=np.isnan(bounded)).cast(pa.decimal128(18, scale), safe=False)

    time_scale = 0 if np.allclose(samples.t_ms, samples.t_ms.round(), rtol=0, atol=1e-4) else 3
    columns = [cast_to_decimal(samples.t_ms, time_scale), *map(cast_to_decimal, (samples.x, samples.y))]
    sink, options = pa.BufferOutputStream(), pa.csv.WriteOptions(include_header=False, delimiter=delimiter)
    pyarrow.csv.write_csv(pa.table(columns, names=["t", "x", "y"]), sink, options)
    return bytes(sink.getvalue())


def _format_events(gaze: Gaze, left: int, top: int) -> str:
    """Return events.tsv: the log's entries in time order, and one row that spans the whole run."""
    rows = []
    for entry in sorted(gaze.log.entries, key=lambda entry: entry.t):
        if isinstance(entry, Event):
            cells = f"{entry.kind}\t{entry.x - left:g}\t{entry.y - top:g}\tn/a"
        elif isinstance(entry, Marker):
            cells = "marker\tn/a\tn/a\t" + (escape_text_cell(entry.text.replace('"', "'")) or "n/a")
        else:
            cells = f"{entry.action}\tn/a\tn/a\tn/a"
        rows.append(f"{entry.t - gaze.t[0]:.6f}\t0\t{cells}\n")
    run_row = f"0\t{gaze.t[-1] - gaze.t[0]:.6f}\trecording\tn/a\tn/a\tn/a\n"
    rows.insert(sum(entry.t < gaze.t[0] for entry in gaze.log.entries), run_row)
    return "onset\tduration\ttrial_type\tx\ty\ttext\n" + "".join(rows)


def _format_json(**fields: object) -> bytes:
    return (json.dumps(fields, indent=2) + "\n").encode()
