"""The time and peak memory of `read_gaze` for each format, beside pymovements where it reads the format.

Each read runs in a new process, after a small read has loaded the modules.
A read must give every sample and blink.
"""

import multiprocessing
import operator
import os
import re
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from bench.gaze_exports import FORMAT_NAMES, HEIGHT, WIDTH, GazeSample, write_export
from bench.report import Options, Row
from pace_core import Screen
from pace_core.recordings.gaze_file import read_gaze

RATE_HZ = 2000
BLINK_PERIOD, BLINK_SAMPLE_COUNT = 8000, 400
PEER_FORMATS = "plain", "decimal commas", "EyeLink ASC", "SMI IDF Converter"
MEASURES = ("wall time", "s"), ("CPU time", "s"), ("added peak memory", "MiB")
Reader = Callable[[Path], Callable[[], np.ndarray]]  # its result returns x, outside the timed part


def run(options: Options) -> list[Row]:
    """The environment variables PACE_BENCH_ROWS and PACE_BENCH_FORMATS, a pattern, select a subset."""
    rows, warm_up_directory = [], options.work / "warm-up"
    warm_up_directory.mkdir()
    row_counts = [BLINK_PERIOD] if options.quick else [1_000_000, 10_000_000]
    for row_count in map(int, os.environ.get("PACE_BENCH_ROWS", "").split() or row_counts):
        for name in filter(re.compile(os.environ.get("PACE_BENCH_FORMATS", "")).search, FORMAT_NAMES):
            path = write_export(options.work, name, _generate_samples(row_count))
            small_path = write_export(warm_up_directory, name, _generate_samples(1000))
            measure = partial(_measure_read, small_path=small_path, path=path, row_count=row_count)
            call: Callable[..., list[float]] = operator.call if options.quick else _call_in_new_process
            ours = call(measure, _read_with_pace)
            peer = "pymovements" if name in PEER_FORMATS and not options.quick else ""
            theirs = call(measure, _read_with_pymovements) if peer and find_spec(peer) else None
            for index, (label, unit) in enumerate(MEASURES):
                title = f"{name}, {row_count:,} rows ({path.stat().st_size >> 20} MiB): {label}"
                rows.append(
                    Row(title, unit, ours[index], peer, theirs[index] if theirs else None, simulated=True)
                )
            path.unlink()
    return rows


def _generate_samples(count: int) -> Iterator[GazeSample]:
    rng = np.random.default_rng(0)
    centres = rng.uniform(100, (WIDTH - 100, HEIGHT - 100), (200, 2))
    points = (np.repeat(centres, 500, axis=0) + rng.normal(0, 3, (100_000, 2))).round(1).tolist()
    for index in range(count):
        x, y = points[index % len(points)]
        yield GazeSample(index / RATE_HZ, x, y, _is_blink(index))


def _is_blink(index: Any) -> Any:
    return index % BLINK_PERIOD >= BLINK_PERIOD - BLINK_SAMPLE_COUNT


def _measure_read(read_x: Reader, small_path: Path, path: Path, row_count: int) -> list[float]:
    """Return the values of MEASURES."""
    read_x(small_path)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    start = _read_usage()
    get_x = read_x(path)
    usage = _read_usage() - start
    if not np.array_equal(np.isnan(get_x()), _is_blink(np.arange(row_count))):
        raise AssertionError(f"{path.name} was misread")
    return usage.tolist()


def _read_with_pace(path: Path) -> Callable[[], np.ndarray]:
    gaze = read_gaze(path, Screen(WIDTH, HEIGHT))
    return lambda: gaze.x


def _read_with_pymovements(path: Path) -> Callable[[], np.ndarray]:
    from pymovements.gaze import from_asc, from_begaze, from_csv

    options = dict(separator=";", decimal_comma=True) if path.stem == "commas" else {}
    with warnings.catch_warnings(action="ignore"):
        if path.suffix == ".csv":
            gaze = from_csv(
                path, time_column="t", time_unit="s", pixel_columns=["x", "y"], read_csv_kwargs=options
            )
        else:
            gaze = from_asc(path) if path.suffix == ".asc" else from_begaze(path)
    return lambda: gaze.samples["pixel"].list.first().to_numpy()


def _read_usage() -> np.ndarray:
    peak_kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return np.array([time.perf_counter(), time.process_time(), int(peak_kilobytes) / 1024])


def _call_in_new_process(measure: Callable[[Reader], list[float]], read_x: Reader) -> list[float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as executor:
        return executor.submit(measure, read_x).result()
