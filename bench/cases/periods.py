"""How often the search finds a stationary period in webcam video."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from bench.report import Options, Row
from pace_core.recordings.video import Video
from pace_core.screen import Screen
from pace_core.signals.stationary import (
    DEFAULT_SETTINGS,
    PUBLISHED,
    WINDOW_S,
    SearchSettings,
    StationarySearch,
)
from pace_core.simulation import SimulatedUser
from pace_core.vision.image import Image
from pace_core.vision.webcam import WebcamProcessor

Frames = Iterable[tuple[np.ndarray, float]]
QUICK_FRAME_COUNT = 120
VARIANTS = {
    "repaired": DEFAULT_SETTINGS,
    "bounds not refined": replace(DEFAULT_SETTINGS, refine=False),
    "as published": PUBLISHED,
    "as published, 3 Hz": replace(PUBLISHED, cutoff_hz=3),
}


def _load_videos(options: Options) -> list[Frames]:
    if options.data:
        return [Video(path) for path in sorted((options.data / "video").glob("webcam-*"))]
    return [((shot.frame, shot.t) for shot in SimulatedUser(Screen(1920, 1080), seed=0).frames(seconds=20))]


def _extract_directions(frames: Frames) -> tuple[np.ndarray, np.ndarray]:
    """Return the times, shape (n,) in seconds, and the gaze prior, shape (n, 2) in screen fractions."""
    processor = WebcamProcessor()
    columns, times, rows = list(processor.layout.direction or ()), [], []
    for frame, t in frames:
        features = processor.process_frame(Image(frame), t).features
        times.append(t)
        rows.append(np.full(len(columns), np.nan) if features is None else features[columns])
    return np.array(times), np.array(rows, float)


def _find_recent_periods(times: np.ndarray, values: np.ndarray, settings: SearchSettings) -> list[bool]:
    """For each full window that ends on a valid frame, return whether a period ends within `recent_s`."""
    search = StationarySearch(values.shape[1], settings)
    return [
        any(period.end_s >= end_s - settings.recent_s for period in search.periods(times, values, end_s))
        for end_s in times[(times >= times[0] + WINDOW_S) & np.isfinite(values[:, 0])]
    ]


def run(options: Options) -> list[Row]:
    tracks = [
        _extract_directions(islice(video, QUICK_FRAME_COUNT if options.quick else None))
        for video in _load_videos(options)
    ]
    return [
        Row(
            f"Windows with a period in their last half second, {name}",
            "%",
            100 * float(np.concatenate([_find_recent_periods(*track, settings) for track in tracks]).mean()),
            simulated=options.data is None,
        )
        for name, settings in VARIANTS.items()
    ]
