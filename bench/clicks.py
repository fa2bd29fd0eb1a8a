"""The accuracy protocol on clicks: how well a preset learns from real click behaviour.

A person's recorded gaze is converted to two synthetic features: it is sampled at 30 Hz, distorted by a random
smooth map, given noise, then rotated and scaled. A calibrator is trained on these features and the first 80%
of the clicks, and tested on the fixations that follow. A missing prediction counts as the screen's centre.
No image is involved, so this does not measure the vision pipeline.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from bench.report import Options
from pace_core import Calibrator, InputError, Screen
from pace_core.recordings.gaze_file import read_gaze
from pace_core.samples import Event
from pace_core.simulation import SimulatedUser

RATE_HZ, NOISE_SD_PX = 30, 40  # typical of a webcam
FRAME_DELAY_S = 0.004  # keeps frame times from coinciding with the recording's sample times
MAX_GAP_S = 0.17  # a longer gap in the recording counts as tracking loss
TRAINING_FRACTION = 0.8
TEST_DELAY_S = 0.3  # separates the test frames from the last training click
MIN_FIXATION_FRAMES = 3  # 100 ms
CHECKPOINTS = (20, 50, 100)  # the click counts at which the error is reported
# A camera bump: its size, the click at which it happens, and the number of clicks allowed for recovery.
BUMP_PX, BUMP_CLICK, BUMP_RECOVERY_CLICKS = 300, 120, 25
SIMULATED_DURATION_S, QUICK_SIMULATED_DURATION_S = 600, 260  # both give enough clicks for the bump


@dataclass(frozen=True, eq=False)
class ClickSession:
    """One person's gaze and clicks. `seed` determines the synthetic features.

    `gaze`, shape (n, 2) in pixels, is valid at each of `times`, shape (n,) in seconds. It is constant within
    a fixation.
    """

    seed: int
    screen: Screen
    times: np.ndarray
    gaze: np.ndarray
    events: list[Event]

    @property
    def training_events(self) -> list[Event]:
        return self.events[: int(TRAINING_FRACTION * len(self.events))]


def load_click_sessions(options: Options) -> list[ClickSession]:
    """Return the sessions in `options.data`/clicks, or simulated ones; only one if `options.quick`."""
    if options.data is None:
        duration_s = QUICK_SIMULATED_DURATION_S if options.quick else SIMULATED_DURATION_S
        return [simulate_session(seed, duration_s) for seed in range(1 if options.quick else 4)]
    directories = find_session_directories(options.data)
    return [_read_session(directory) for directory in directories[: 1 if options.quick else None]]


def find_session_directories(data_directory: Path) -> list[Path]:
    if directories := sorted(path.parent for path in data_directory.glob("clicks/*/events.csv")):
        return directories
    raise InputError(f"{data_directory} contains no clicks/*/events.csv")


@cache
def _read_session(directory: Path) -> ClickSession:
    """The last two characters of the directory's name are the person's number, which is used as the seed."""
    gaze = read_gaze(directory)
    if gaze.screen is None:
        raise InputError(f"{directory} does not specify its screen size")
    points = np.column_stack([gaze.x, gaze.y])[gaze.valid]
    return ClickSession(int(directory.name[-2:]), gaze.screen, gaze.t[gaze.valid], points, gaze.log.events)


@cache
def simulate_session(seed: int, duration_s: float) -> ClickSession:
    screen = Screen(1280, 1024)
    truths = list(SimulatedUser(screen, seed, stray=0.3).generate_truths(duration_s))
    times, gaze, fixation_point = [], [], truths[0].gaze
    for truth in truths:
        if truth.saccade or math.dist(fixation_point, truth.gaze) > NOISE_SD_PX / 2:
            fixation_point = truth.gaze
        if not truth.blink:
            times.append(truth.t)
            gaze.append(fixation_point)
    events = [event for truth in truths for event in truth.events]
    return ClickSession(seed, screen, np.array(times), np.array(gaze), events)


def predict_test_fixations(
    session: ClickSession, preset: str, checkpoints: Collection[int], bump: bool = False
) -> tuple[np.ndarray, dict[int, np.ndarray]]:
    """Return the test fixations, and their predictions for each click count in `checkpoints`.

    All have shape (n, 2), in pixels. With `bump`, the features shift permanently at `BUMP_CLICK`, and the
    test fixations are those after the last checkpoint.
    """
    events = session.training_events[: max(checkpoints)] if bump else session.training_events
    times, gaze, features = _synthesise_frames(session, events[BUMP_CLICK - 1].t if bump else None)
    fixations = _find_fixations(gaze, int(times.searchsorted(events[-1].t + TEST_DELAY_S, "right")))
    test_features = np.array([features[start:end].mean(axis=0) for start, end in fixations])
    centre = session.screen.to_pixels(0.5, 0.5)
    predictions, start_index = {}, 0
    with Calibrator(session.screen, preset) as calibrator:
        for click_count, event in enumerate(events, 1):
            end_index = int(times.searchsorted(event.t, "right"))
            frames = slice(start_index, end_index)
            for vector, t in zip(features[frames], times[frames].tolist(), strict=True):
                calibrator.push_features(None if math.isnan(vector[0]) else vector, t)
            start_index = end_index
            calibrator.push_event(event.kind, event.x, event.y, event.t)
            if click_count in checkpoints:
                points = calibrator.predict(test_features)
                predictions[click_count] = np.where(np.isnan(points), centre, points)
    return gaze[[start for start, _ in fixations]], predictions


def compute_mean_error(true_points: np.ndarray, predictions: np.ndarray) -> float:
    """Return the mean Euclidean distance between two arrays of shape (n, 2), in their unit."""
    return float(np.linalg.norm(predictions - true_points, axis=1).mean())


def score_preset(sessions: list[ClickSession], preset: str) -> dict[str, float]:
    """Return the mean error in pixels at each stage, over the sessions with enough clicks to reach it."""
    errors: dict[str, list[float]] = {}
    recovered_count = BUMP_CLICK + BUMP_RECOVERY_CLICKS
    for session in sessions:
        final_count = len(session.training_events)
        true_points, predictions = predict_test_fixations(session, preset, (*CHECKPOINTS, final_count))
        stages = {f"after {count} clicks": count for count in CHECKPOINTS if count in predictions}
        for stage, count in (stages | {"at the end": final_count}).items():
            errors.setdefault(stage, []).append(compute_mean_error(true_points, predictions[count]))
        if final_count >= recovered_count:
            true_points, predictions = predict_test_fixations(session, preset, [recovered_count], bump=True)
            error = compute_mean_error(true_points, predictions[recovered_count])
            errors.setdefault(f"{BUMP_RECOVERY_CLICKS} clicks after a bump", []).append(error)
    return {stage: float(np.mean(stage_errors)) for stage, stage_errors in errors.items()}


def _find_fixations(gaze: np.ndarray, first_index: int) -> list[tuple[int, int]]:
    """Return (start, end) indices of the runs of equal rows in `gaze`, shape (n, 2), from `first_index`."""
    changes = first_index + 1 + np.flatnonzero((gaze[first_index + 1 :] != gaze[first_index:-1]).any(axis=1))
    runs = pairwise([first_index, *changes, len(gaze)])
    return [(start, end) for start, end in runs if end - start >= MIN_FIXATION_FRAMES]


def _synthesise_frames(
    session: ClickSession, bump_time: float | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the frames' times (n,) in seconds, true gaze (n, 2) in pixels, and unitless features (n, 2).

    The gaze and the features are NaN during tracking loss.
    """
    rng = np.random.default_rng(session.seed)
    times = FRAME_DELAY_S + np.arange(session.times[0], session.times[-1], 1 / RATE_HZ)
    gaze = np.stack([np.interp(times, session.times, axis) for axis in session.gaze.T], axis=1)
    gaps = np.diff(session.times)[np.clip(session.times.searchsorted(times) - 1, 0, len(session.times) - 2)]
    gaze[gaps > MAX_GAP_S] = np.nan
    features = _distort_gaze(gaze, session.screen, rng) + rng.normal(0, NOISE_SD_PX, gaze.shape)
    if bump_time is not None:
        features[times > bump_time] += BUMP_PX * _sample_rotation(rng)[0]
    return times, gaze, features @ _sample_rotation(rng) * 10 ** rng.uniform(-4, 1, 2)


def _distort_gaze(gaze: np.ndarray, screen: Screen, rng: np.random.Generator) -> np.ndarray:
    """Map `gaze` through random linear, quadratic, sinusoidal and constant terms: (n, 2), in pixels."""
    centre = np.array([screen.width, screen.height]) / 2
    x, y = (normalised := gaze / centre - 1).T
    gains, linear_map = rng.uniform(0.8, 1.2, 2), rng.normal(0, 0.1, (2, 2))
    np.fill_diagonal(linear_map, gains)
    quadratic_term = np.stack([x * x, x * y, y * y], axis=1) @ rng.normal(0, 25, (3, 2))
    phase = normalised @ rng.normal(0, 2, (2, 2)) + rng.uniform(0, 6.3, 2)
    return (gaze - centre) @ linear_map + quadratic_term + 15 * np.sin(phase) + rng.normal(0, 300, 2)


def _sample_rotation(rng: np.random.Generator) -> np.ndarray:
    """Return a uniformly random rotation matrix, shape (2, 2)."""
    angle = rng.uniform(0, math.tau)
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])
