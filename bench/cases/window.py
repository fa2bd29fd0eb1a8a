"""The time to search one event's window, and of the low-pass alone, compared with NumPy and pyFFTW."""

from dataclasses import replace
from itertools import cycle

import numpy as np

from bench.labelled_gaze import RATE_HZ, load_recordings
from bench.reference import SAMPLES, FftwLowPass, NativeLowPass, ReferenceSearch
from bench.report import Options, Row
from bench.timing import interleaved
from pace_core.signals.stationary import (
    DEFAULT_SETTINGS,
    PUBLISHED,
    WINDOW_S,
    SearchSettings,
    StationarySearch,
)

Window = tuple[np.ndarray, np.ndarray, float]  # (n,) seconds, (n, columns) values, and the end in seconds
NOISE_PX = 40


def _build_windows(options: Options, columns: int) -> list[Window]:
    """Each column is a projection of the gaze in pixels, with independent noise."""
    rng, frame_count, windows = np.random.default_rng(0), int(WINDOW_S * RATE_HZ), []
    angles = np.arange(columns) * np.pi / columns
    for recording in load_recordings(options.data, options.quick):
        stream = recording.resample_as_webcam(0, rng)
        values = stream.gaze @ [np.cos(angles), np.sin(angles)] + rng.normal(
            0, NOISE_PX, (len(stream.times), columns)
        )
        for stop in range(frame_count, len(values), RATE_HZ):
            windows.append(
                (
                    stream.times[stop - frame_count : stop],
                    values[stop - frame_count : stop],
                    stream.times[stop - 1],
                )
            )
    return windows


def _time_search(options: Options, columns: int, name: str, settings: SearchSettings) -> Row:
    windows = _build_windows(options, columns)
    native, reference = StationarySearch(columns, settings), ReferenceSearch(columns, settings)
    native_windows, reference_windows = cycle(windows), cycle(windows)
    seconds = interleaved(
        {
            "native": lambda: native.periods(*next(native_windows)),
            "reference": lambda: reference.periods(*next(reference_windows)),
        },
        rounds=2 if options.quick else 15,
        calls=len(windows),
    )
    measure = f"One event's window, {name}, {columns} features"
    return Row(
        measure,
        "µs",
        1e6 * seconds["native"],
        "NumPy and pyFFTW",
        1e6 * seconds["reference"],
        options.data is None,
    )


def _time_low_pass(options: Options, columns: int) -> Row:
    window = np.random.default_rng(0).random((columns, SAMPLES), np.float32)
    native, reference = NativeLowPass(DEFAULT_SETTINGS), FftwLowPass(columns, DEFAULT_SETTINGS)
    native.block[:, :columns] = window.T
    seconds = interleaved(
        {"native": native, "reference": lambda: reference(window)},
        rounds=2 if options.quick else 31,
        calls=1000,
    )
    measure = f"The low-pass alone, {columns} features"
    return Row(
        measure,
        "µs",
        1e6 * seconds["native"],
        "pyFFTW, planned and batched",
        1e6 * seconds["reference"],
        True,
    )


def run(options: Options) -> list[Row]:
    return [
        *(_time_search(options, columns, "repaired", DEFAULT_SETTINGS) for columns in (2, 4, 12)),
        _time_search(options, 4, "bounds not refined", replace(DEFAULT_SETTINGS, refine=False)),
        _time_search(options, 12, "as published", PUBLISHED),
        *(_time_low_pass(options, columns) for columns in (2, 4, 12)),
    ]
