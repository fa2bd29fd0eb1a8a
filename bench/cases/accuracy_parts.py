"""Ablation study: the error with each component removed.

Each still is tracked once and its observation reused, so that a variant takes seconds. That omits the
stationary search, blinks and smoothing, so the figures differ slightly from the `accuracy` benchmark's.
"""

from dataclasses import replace
from statistics import fmean

import numpy as np

from bench.protocol import BLOCK_SIZE, ERROR_UNIT, FPS, Score, generate_clicks
from bench.report import Options, Row
from bench.stills import Person, people
from pace_core import EventKind, Layout
from pace_core.arrays import Float32Array
from pace_core.learning.default.learner import DefaultLearner
from pace_core.learning.default.model import Model
from pace_core.training_example import TrainingExample
from pace_core.vision.features import GROUPS, FeatureExtractor
from pace_core.vision.image import Image
from pace_core.vision.mesh import MeshLandmarker
from pace_core.vision.observation import create_observation
from pace_core.vision.tracker import FaceTracker

MAX_STILLS = 800  # per person, which bounds the run time
WARMUP_FRAMES = 2  # the second fit starts from the first one's region
NEGLIGIBLE_WEIGHT = 1e-12  # removes a group from both the linear kernel and the core's distances


def run(options: Options) -> list[Row]:
    landmarker = MeshLandmarker()
    full_layout = FeatureExtractor(landmarker).layout
    variants = {
        "Everything": full_layout,
        "No physical prior": replace(full_layout, prior=None),
        "No encoder": replace(_remove_groups(full_layout, "prior", "eyes", "lids", "embedding"), prior=None),
        "No texture": _remove_groups(full_layout, "histograms", "contrasts"),
        "No head pose": _remove_groups(full_layout, "head"),
        "One kernel for both axes": replace(
            full_layout,
            groups=tuple(replace(group, weights=(fmean(group.weights),) * 2) for group in full_layout.groups),
        ),
    }
    scores: dict[str, dict[str, Score]] = {name: {} for name in (*variants, "No boosted forests")}
    for person in (person.truncate(MAX_STILLS) for person in people(options)):
        features = _extract_features(person, FaceTracker(landmarker), full_layout)
        for name, layout in variants.items():
            scores[name][person.name], without_forests = _score_layout(person, features, layout)
            if layout is full_layout:
                scores["No boosted forests"][person.name] = without_forests
    rows = []
    for name, person_scores in scores.items():
        errors = {
            "all": fmean(score.mean_error for score in person_scores.values()),
            "early": fmean(score.early_error for score in person_scores.values()),
        }
        errors |= {person_name: score.mean_error for person_name, score in person_scores.items()}
        for label, error in errors.items():
            rows.append(Row(f"{name}: {label}", ERROR_UNIT, error, simulated=not options.data))
    return rows


def _remove_groups(layout: Layout, *prefixes: str) -> Layout:
    groups = (
        replace(group, weights=(NEGLIGIBLE_WEIGHT, NEGLIGIBLE_WEIGHT)) if name.startswith(prefixes) else group
        for name, group in GROUPS.items()
    )
    return replace(layout, groups=tuple(groups))


def _extract_features(person: Person, tracker: FaceTracker, layout: Layout) -> list[Float32Array | None]:
    """Return each still's features, shape (1, feature count), or None where it has no face."""
    features: list[Float32Array | None] = []
    for index in range(len(person.targets)):
        image = Image(person.load_still(index))
        for frame in range(WARMUP_FRAMES):
            face = tracker.track_face(image, index + frame / FPS)
        features.append(layout.extract_features(create_observation(image, *face)[None]) if face else None)
    return features


def _score_layout(person: Person, features: list[Float32Array | None], layout: Layout) -> tuple[Score, Score]:
    """Return the scores with and without the boosted forests."""
    screen_size = np.array([person.screen.width, person.screen.height]) / person.screen.diagonal
    learner, points = DefaultLearner(layout, screen_size), generate_clicks(person, 0)
    predictions = np.full((2, len(features), 2), np.nan)
    for start in range(0, len(features), BLOCK_SIZE):
        block = [
            (i, rows)
            for i, rows in enumerate(features[start : start + BLOCK_SIZE], start)
            if rows is not None
        ]
        if isinstance(model := learner.regressor, Model):
            for i, rows in block:
                predictions[:, i] = (
                    np.vstack([model.predict(rows)[0], model.predict_posterior(rows)[0]]) / screen_size + 0.5
                )
        for i, rows in block:
            learner.learn(
                TrainingExample(i, EventKind.CLICK, tuple(points[i]), rows, np.ones(1)),
                rows,
                has_backlog=False,
            )
    return Score.from_predictions(person, predictions[0]), Score.from_predictions(person, predictions[1])
