"""The error on video of targets, with the default preset's line fit and with each period's mean instead.

Segments alternate between training and testing. Without `--data`, the eye features are simulated.
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from unittest.mock import patch

import numpy as np

from bench.protocol import ERROR_UNIT
from bench.report import Options, Row
from pace_core import FeatureEngine, Layout, Screen
from pace_core.learning.default import candidates
from pace_core.recordings.tables import read_table
from pace_core.recordings.video import Video
from pace_core.vision.image import Image
from pace_core.vision.webcam import WebcamProcessor

SETTLING_S = 0.8  # after a target's onset, frames are neither trained on nor scored
EVENT_INTERVAL_S = 0.5
PURSUIT_SEGMENT_S = 4.0

# Seconds, the observation, the target in screen fractions, and the segment's number (-1 while settling).
LabelledFrame = tuple[float, np.ndarray | None, np.ndarray, int]


def run(options: Options) -> list[Row]:
    sessions = {
        "simulated": (Screen(1920, 1080), Layout(), list(_simulate_frames(20 if options.quick else 80)))
    }
    for path in (
        sorted(options.data.glob("targets/*/meta.json")) if options.data and not options.quick else ()
    ):
        screen, webcam = Screen(*json.loads(path.read_text())["screen_px"]), WebcamProcessor()
        sessions[path.parent.name] = screen, webcam.layout, list(_read_frames(path.parent, webcam))
    rows = []
    for name, session in sessions.items():
        with patch.object(candidates, "MIN_LINE_FIT_DURATION_S", math.inf):
            mean_error = _measure_error(*session)
        error = _measure_error(*session)
        rows.append(
            Row(
                f"Error with the line fit: {name}",
                ERROR_UNIT,
                error,
                "the mean",
                mean_error,
                name == "simulated",
            )
        )
    return rows


def _simulate_frames(target_count: int) -> Iterator[LabelledFrame]:
    """Each saccade undershoots by a tenth, and the gaze then converges with a time constant of 0.4 s."""
    rng, previous = np.random.default_rng(0), np.full(2, 0.5)
    for segment, target in enumerate(rng.random((target_count, 2))):
        for elapsed_s in np.arange(36) / 30:
            gaze = target + 0.1 * (previous - target) * math.exp(-elapsed_s / 0.4)
            yield (
                1.2 * segment + elapsed_s,
                rng.normal(gaze, 0.01),
                target,
                segment if elapsed_s >= SETTLING_S else -1,
            )
        previous = target


def _read_frames(directory: Path, webcam: WebcamProcessor) -> Iterator[LabelledFrame]:
    start_s = 0.0
    for clip in sorted(directory.glob("*.mp4")):
        table = read_table(clip.with_suffix(".csv"), ["start", "end", "x", "y"])
        is_pursuit = np.median(table["end"] - table["start"]) < EVENT_INTERVAL_S
        for frame, t in Video(clip):
            if t >= table["end"][-1]:
                break
            row = int(table["start"].searchsorted(t, "right")) - 1
            segment, onset_s = (int(t / PURSUIT_SEGMENT_S), 0.0) if is_pursuit else (row, table["start"][row])
            observation = webcam.process_frame(Image(frame), start_s + t).observation
            target = np.array([table["x"][row], table["y"][row]])
            yield start_s + t, observation, target, segment if t - onset_s >= SETTLING_S else -1
        start_s += table["end"][-1] + 1


def _measure_error(screen: Screen, layout: Layout, frames: list[LabelledFrame]) -> float:
    """Train on the even segments, and return the mean error of the odd ones' valid samples."""
    errors_px, event_time = [], -math.inf
    with FeatureEngine(screen, background=False, layout=layout) as engine:
        for t, observation, target, segment in frames:
            engine.push_features(observation, t)
            if segment % 2 == 0 and t >= event_time + EVENT_INTERVAL_S:
                engine.push_event("target", *screen.to_pixels(*target), event_time := t)
        engine.rewind()
        for t, observation, target, segment in frames:
            sample = engine.push_features(observation, t)
            if sample.valid and segment > 0 and segment % 2:
                errors_px.append(math.dist((sample.x, sample.y), screen.to_pixels(*target)))
    return 100 * float(np.mean(errors_px)) / screen.diagonal
