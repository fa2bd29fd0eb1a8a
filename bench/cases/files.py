"""The time of `read_table`, `pace report` and `pace export` on one and ten hours of gaze."""

import csv
import io
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

from bench.report import Options, Row
from bench.timing import interleaved
from pace_core import HeadPose, Reason, Sample
from pace_core.recordings.gaze_writer import GazeWriter
from pace_core.recordings.tables import Column, read_table

RATE_HZ = 30
SCREEN = "1920x1080"


def run(options: Options) -> list[Row]:
    rows = []
    for minutes in (1,) if options.quick else (60, 600):
        size = f"{minutes / 60:g} h of gaze" if minutes >= 60 else f"{minutes} min of gaze"
        gaze, plain = _write_gaze_files(options.work, minutes)
        columns = [Column("t"), Column("x", allow_missing=True), Column("y", allow_missing=True)]
        with_pace, with_csv = partial(read_table, gaze, columns), partial(_read_with_csv_module, gaze)
        seconds = interleaved({"pace": with_pace, "csv": with_csv}, rounds=3 if minutes == 60 else 1)
        rows.append(Row(f"Read a table, {size}", "s", seconds["pace"], "csv module", seconds["csv"], True))
        commands: dict[str, list[str | Path]] = {
            "pace report": ["report", gaze, "-o", "report.html"],
            "pace report, finding fixations, with a reference": ["report", plain, "--reference", gaze],
            "pace export to CSV": ["export", gaze, "-o", "export.csv"],
            "pace export to BIDS": ["export", gaze, "-o", "bids", "--format", "bids"],
        }
        for name, arguments in commands.items():
            start = time.perf_counter()
            command = [sys.executable, "-m", "pace_core", *arguments, "--screen", SCREEN, "--force"]
            subprocess.run(command, cwd=options.work, check=True, capture_output=True)
            rows.append(Row(f"{name}, {size}", "s", time.perf_counter() - start, simulated=True))
    return rows


def _write_gaze_files(directory: Path, minutes: int) -> tuple[Path, Path]:
    """Write a PACE gaze file and a plain `t,x,y` table, repeating one minute of fixations and blinks."""
    rng = np.random.default_rng(0)
    centres = rng.uniform((0, 0), (1920, 1080), (6 * RATE_HZ, 2))
    points = np.repeat(centres, 10, axis=0) + rng.normal(0, 15, (60 * RATE_HZ, 2))
    one_minute, head = io.StringIO(), HeadPose(1.5, -3.25, 0.5, 0.5, 0.4, 0.15)
    writer = GazeWriter(one_minute)
    for n, (x, y) in enumerate(points):
        sample = Sample(0, Reason.OK, x, y, True, 60, 1.5, n // 10, head, 100)
        writer.write(sample if n % 120 > 3 else Sample(0, Reason.BLINK, head=head))
    header, *lines = one_minute.getvalue().splitlines()
    paths = directory.resolve() / "gaze.csv", directory.resolve() / "plain.csv"
    for path, column_count in zip(paths, (None, 3), strict=True):
        untimed_rows = [",".join(line.split(",")[1:column_count]) for line in lines] * minutes
        with path.open("w") as file:
            file.write(",".join(header.split(",")[:column_count]) + "\n")
            file.writelines(f"{n / RATE_HZ:.6f},{row}\n" for n, row in enumerate(untimed_rows))
    return paths


def _read_with_csv_module(path: Path) -> np.ndarray:
    with path.open(newline="") as file:
        rows = csv.reader(file)
        next(rows)
        return np.fromiter((float(cell or "nan") for row in rows for cell in row[:3]), float).reshape(-1, 3)
