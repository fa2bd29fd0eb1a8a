"""Fixation ids and stationary periods against labelled gaze, resampled to 30 Hz with added noise."""

import numpy as np

from bench.labelled_gaze import FIXATION, PURSUIT, LabelledGaze, load_recordings
from bench.report import Options, Row
from pace_core.signals.fixations import NO_FIXATION, fixation_ids
from pace_core.signals.smoothing import GazeFilter
from pace_core.signals.stationary import (
    DEFAULT_SETTINGS,
    PUBLISHED,
    WINDOW_S,
    SearchSettings,
    StationarySearch,
)

NOISE_PX = 40
LARGE_SACCADE_DEG = 2
WINDOW_STEP_S = 0.25


def compute_kappa(predicted: np.ndarray, expected: np.ndarray) -> float:
    """Return Cohen's kappa of two (n,) boolean arrays."""
    chance_agreement = predicted.mean() * expected.mean() + (1 - predicted.mean()) * (1 - expected.mean())
    return float(((predicted == expected).mean() - chance_agreement) / (1 - chance_agreement))


def _compute_live_ids(stream: LabelledGaze) -> np.ndarray:
    gaze_filter, ids = GazeFilter(stream.screen), np.full(len(stream.times), NO_FIXATION)
    for row, (t, (x, y)) in enumerate(zip(stream.times, stream.gaze, strict=True)):
        if np.isnan(x):
            gaze_filter.interrupt()
        else:
            ids[row] = gaze_filter.update(t, x, y)[2] or NO_FIXATION
    return ids


def measure_agreement(
    labelled_recordings: list[LabelledGaze], noise_px: float, draw_count: int
) -> dict[str, float]:
    """Return kappa for fixation-or-pursuit on `draw_count` noisy copies, as a mean over labellers."""
    rng = np.random.default_rng(0)
    streams = [recording.resample_as_webcam(noise_px, rng) for recording in labelled_recordings * draw_count]
    is_stationary = np.isin(np.concatenate([stream.labels for stream in streams]), (FIXATION, PURSUIT))
    ids = {
        "live": [_compute_live_ids(stream) for stream in streams],
        "recorded": [
            fixation_ids(stream.times, stream.gaze[:, 0], stream.gaze[:, 1], stream.screen)
            for stream in streams
        ],
    }
    return {
        name: float(
            np.mean(
                [
                    compute_kappa(np.concatenate(stream_ids) != NO_FIXATION, labels)
                    for labels in is_stationary.T
                ]
            )
        )
        for name, stream_ids in ids.items()
    }


def compute_spanning_fraction(
    labelled_recordings: list[LabelledGaze], noise_px: float, settings: SearchSettings = DEFAULT_SETTINGS
) -> float:
    """Return the fraction of periods that contain a whole saccade over `LARGE_SACCADE_DEG`."""
    rng, search, spans_saccade = np.random.default_rng(0), StationarySearch(2, settings), []
    for recording in labelled_recordings:
        stream, (starts, ends) = (
            recording.resample_as_webcam(noise_px, rng),
            recording.find_saccades(LARGE_SACCADE_DEG).T,
        )
        for end_s in [*np.arange(WINDOW_S, stream.times[-1], WINDOW_STEP_S), stream.times[-1]]:
            periods = search.periods(stream.times, stream.gaze, end_s)
            spans_saccade += [
                ((starts >= period.start_s) & (ends <= period.end_s)).any() for period in periods
            ]
    return float(np.mean(spans_saccade))


def run(options: Options) -> list[Row]:
    labelled_recordings, simulated = load_recordings(options.data, options.quick), options.data is None
    rows = [
        Row(f"Fixation-or-pursuit agreement, {name}, {noise} px of noise", "κ", value, simulated=simulated)
        for noise in (10, NOISE_PX)
        for name, value in measure_agreement(labelled_recordings, noise, 1 if options.quick else 10).items()
    ]
    for noise in (0, 10, NOISE_PX):
        default_percent, published_percent = (
            100 * compute_spanning_fraction(labelled_recordings, noise, settings)
            for settings in (DEFAULT_SETTINGS, PUBLISHED)
        )
        measure = f"Periods that span a saccade of over {LARGE_SACCADE_DEG}°, {noise} px of noise"
        rows.append(
            Row(measure, "%", default_percent, "the search as published", published_percent, simulated)
        )
    return rows
