"""Gaze with a label for each sample: the recordings in `fixations/`, or simulated ones."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pace_core.screen import Screen

FIXATION, SACCADE, OSCILLATION, PURSUIT, BLINK = 1, 2, 3, 4, 5
RATE_HZ = 30


@dataclass(frozen=True)
class LabelledGaze:
    """`times` (n,) in seconds, `gaze` (n, 2) in pixels with NaN where lost, `labels` (n, labellers)."""

    screen: Screen
    times: np.ndarray
    gaze: np.ndarray
    labels: np.ndarray

    def resample_as_webcam(self, noise_px: float, rng: np.random.Generator) -> "LabelledGaze":
        """Return the samples at a 30 Hz camera's frame times, with white noise of `noise_px` on each axis."""
        frame_times = np.arange(rng.random() / RATE_HZ, self.times[-1], 1 / RATE_HZ)
        rows = np.searchsorted(self.times, frame_times)
        gaze = self.gaze[rows] + rng.normal(0, noise_px, (len(rows), 2))
        return LabelledGaze(self.screen, self.times[rows], gaze, self.labels[rows])

    def find_saccades(self, min_amplitude_deg: float) -> np.ndarray:
        """Return the (m, 2) start and end seconds of the first labeller's saccades over the amplitude."""
        edges = np.flatnonzero(np.diff(self.labels[:, 0] == SACCADE, prepend=False, append=False))
        rows: np.ndarray = edges.reshape(-1, 2) - [0, 1]
        amplitudes = np.linalg.norm(self.gaze[rows[:, 1]] - self.gaze[rows[:, 0]], axis=1)
        return self.times[
            rows[np.array([self.screen.to_degrees(px) > min_amplitude_deg for px in amplitudes], bool)]
        ]


def load_recordings(data_directory: Path | None, quick: bool) -> list[LabelledGaze]:
    count = 3 if quick else None
    if data_directory is None:
        return [_simulate_recording(np.random.default_rng(seed)) for seed in range(count or 30)]
    metadata = json.loads((data_directory / "fixations" / "meta.json").read_text())
    return [
        _read_recording(data_directory / "fixations" / f"{name}.csv", metadata[name])
        for name in sorted(metadata)[:count]
    ]


def _read_recording(path: Path, metadata: dict) -> LabelledGaze:
    table = np.genfromtxt(path, delimiter=",", skip_header=1)
    width, height = metadata["screen_px"]
    screen = Screen(width, height, size_mm=tuple(metadata["screen_mm"]), distance_mm=metadata["distance_mm"])
    return LabelledGaze(screen, table[:, 0], table[:, 1:3], table[:, 3:].astype(int))


def _simulate_recording(rng: np.random.Generator) -> LabelledGaze:
    """Return ten seconds at 500 Hz of fixations, with some pursuits and blinks, joined by 40 ms saccades."""
    screen = Screen(1024, 768, size_mm=(380, 300), distance_mm=670)
    position, segments = np.array([512.0, 384.0]), []
    labels: list[int] = []
    while len(labels) < 5000:
        label = rng.choice([FIXATION, PURSUIT, BLINK], p=[0.8, 0.15, 0.05])
        sample_count = int(500 * (0.12 + rng.exponential(0.2)))
        drift = rng.normal(0, 0.3, 2) * sample_count * (label == PURSUIT)
        target = np.clip(position + drift + rng.normal(0, 150, 2), 0, [screen.width, screen.height])
        dwell = np.linspace(position, position + drift, sample_count) * (np.nan if label == BLINK else 1)
        segments += [dwell, np.linspace(position + drift, target, 20)]
        labels += [label] * sample_count + [SACCADE] * 20
        position = target
    return LabelledGaze(
        screen, np.arange(len(labels)) / 500, np.concatenate(segments), np.array(labels)[:, None]
    )
