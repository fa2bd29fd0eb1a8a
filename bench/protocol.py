"""The accuracy protocol on still images, for PACE and for its peers.

Stills are presented in blocks of eight. A tracker predicts a whole block before it receives that block's
clicks, so every prediction depends only on earlier blocks. A missing prediction counts as the screen's
centre, and the first two blocks are not scored. Errors are in % of the screen's diagonal.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import count
from statistics import fmean

import cv2
import numpy as np

from bench.stills import FRAME_HEIGHT, FRAME_WIDTH, Person
from pace_core import Engine, Sample

BLOCK_SIZE = 8
UNSCORED_COUNT = 2 * BLOCK_SIZE
EARLY_STILL_COUNT = 64  # the error up to here measures how fast a tracker learns
ERROR_UNIT = "% of diagonal"
# The fraction of clicks that the robustness test moves to a random position, unrelated to the gaze.
STRAY_FRACTION = 0.3
# PACE needs video, so each still is played as two short clips: one to predict, and one that ends in a click.
FPS = 15
PREDICTION_CLIP_FRAMES, CLICK_CLIP_FRAMES = 6, 9
NOISE_FRAME_COUNT = 17  # more than a clip's length, so that no two frames of a clip are identical


@dataclass(frozen=True, eq=False)
class Score:
    """One tracker's results on one person. Each array has shape (n,), with one element per still.

    `errors` and `expected_errors` are in % of the diagonal. Only PACE reports `expected_errors` (NaN where it
    made no prediction) and the boolean `usable`.
    """

    errors: np.ndarray
    expected_errors: np.ndarray
    usable: np.ndarray

    @classmethod
    def from_predictions(cls, person: Person, predictions: np.ndarray) -> "Score":
        """Score `predictions`, shape (n, 2) in screen fractions, NaN where there is none."""
        points = np.clip(np.nan_to_num(predictions, nan=0.5), 0, 1)
        residuals_px = (points - person.targets) * (person.screen.width, person.screen.height)
        errors = 100 * np.hypot(*residuals_px.T) / person.screen.diagonal
        return cls(errors, np.full(len(errors), math.nan), np.zeros(len(errors), bool))

    @property
    def mean_error(self) -> float:
        """The mean error on all scored stills."""
        return float(self.errors[UNSCORED_COUNT:].mean())

    @property
    def early_error(self) -> float:
        """The mean error on stills 17 to 64."""
        return float(self.errors[UNSCORED_COUNT:EARLY_STILL_COUNT].mean())

    @property
    def expected_error_ratio(self) -> float:
        """The expected error divided by the true error, over the scored stills that have a prediction."""
        indices = UNSCORED_COUNT + np.flatnonzero(np.isfinite(self.expected_errors[UNSCORED_COUNT:]))
        if not indices.size:
            return math.nan
        return float(self.expected_errors[indices].sum() / self.errors[indices].sum())

    @property
    def usable_fraction(self) -> float:
        return float(self.usable[UNSCORED_COUNT:].mean())


def compute_learning_curve(scores: Iterable[Score]) -> dict[tuple[int, int], float]:
    """Return the mean error over people on stills 9–16, 17–32, 33–64 and so on, up to the shortest set."""
    errors = [person_score.errors for person_score in scores]
    still_count, curve, start = min(map(len, errors)), {}, BLOCK_SIZE
    while start < still_count:
        end = min(2 * start, still_count)
        curve[start + 1, end] = float(np.mean([person_errors[start:end].mean() for person_errors in errors]))
        start = end
    return curve


def summarise_scores(clean_scores: list[Score], stray_scores: list[Score]) -> dict[str, float]:
    """Return the errors that trackers are compared by, as means over people.

    `stray_scores` are from runs with `STRAY_FRACTION` outlier clicks, and `clean_scores` from runs with none.
    """
    return {
        "Error": fmean(result.mean_error for result in clean_scores),
        f"Error on stills {UNSCORED_COUNT + 1}–{EARLY_STILL_COUNT}": fmean(
            result.early_error for result in clean_scores
        ),
        f"Error with {STRAY_FRACTION:.0%} outlier clicks": fmean(
            result.mean_error for result in stray_scores
        ),
    }


def generate_clicks(person: Person, stray_fraction: float) -> np.ndarray:
    """Return each still's click, shape (n, 2) in screen fractions.

    A click is on the still's target or, with probability `stray_fraction`, uniformly random.
    """
    rng = np.random.default_rng(len(person.targets))
    is_stray = rng.random(len(person.targets)) < stray_fraction
    points = person.targets.copy()
    points[is_stray] = rng.random(points.shape)[is_stray]
    return np.clip(points, 0, 1 - 1 / np.array([person.screen.width, person.screen.height]))


@cache
def _score_engine(person: Person, preset: str, landmarks: str, stray_fraction: float, follow: bool) -> Score:
    screen, points, samples = person.screen, generate_clicks(person, stray_fraction).tolist(), []
    noise_shape = (NOISE_FRAME_COUNT, FRAME_HEIGHT, FRAME_WIDTH, 3)
    sensor_noise = np.random.default_rng(0).integers(-2, 3, noise_shape, np.int8)
    frame_indices = count(1)
    with Engine(screen, preset=preset, background=False, landmarks=landmarks, follow=follow) as engine:

        def play_clip(image: np.ndarray, frame_count: int) -> Sample:
            for _ in range(frame_count):
                index = next(frame_indices)
                frame: np.ndarray = cv2.add(image, sensor_noise[index % NOISE_FRAME_COUNT], dtype=cv2.CV_8U)
                sample = engine.push_frame(frame, index / FPS)
            return sample

        for start in range(0, len(points), BLOCK_SIZE):
            block = {i: person.load_still(i) for i in range(start, min(start + BLOCK_SIZE, len(points)))}
            samples += [play_clip(image, PREDICTION_CLIP_FRAMES) for image in block.values()]
            for i, image in block.items():
                click_time = play_clip(image, CLICK_CLIP_FRAMES).t
                engine.push_event("click", *screen.to_pixels(*points[i]), click_time)

    predictions = np.array([screen.to_fraction(sample.x, sample.y) for sample in samples])
    expected_errors = np.array([100 * sample.expected_error_px / screen.diagonal for sample in samples])
    usable = np.array([sample.usable for sample in samples])
    return Score(Score.from_predictions(person, predictions).errors, expected_errors, usable)


def score(
    person: Person, preset: str = "default", landmarks: str = "mesh", stray: float = 0.0, follow: bool = True
) -> Score:
    """Return PACE's score with a fraction `stray` of outlier clicks. It is deterministic, and cached."""
    return _score_engine(person, preset, landmarks, stray, follow)


def summarise_preset(persons: list[Person], preset: str) -> dict[str, float]:
    """Return `summarise_scores` for PACE with `preset`."""
    return summarise_scores(
        [score(person, preset) for person in persons],
        [score(person, preset, stray=STRAY_FRACTION) for person in persons],
    )
