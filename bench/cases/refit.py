"""The full refit, boosted forests included, against scikit-learn's forests with the paper's settings."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from bench.peers.trackers.pace import SCREEN
from bench.report import Options, Row
from bench.timing import interleaved
from bench.training import trained_profile
from pace_core.learning.default.learner import DefaultLearner
from pace_core.profiles.store import Profile
from pace_core.vision.features import FeatureExtractor
from pace_core.vision.geometric import create_geometric_layout
from pace_core.vision.mesh import MeshLandmarker

PAPER_FOREST_PARAMETERS = {"n_estimators": 100, "max_features": 4}


def run(options: Options) -> list[Row]:
    landmarker = MeshLandmarker()
    layout, paper_layout = FeatureExtractor(landmarker).layout, create_geometric_layout(landmarker)
    with Profile(trained_profile(options)) as profile:
        examples = list(profile.load_examples(layout.source, ""))
    learner = DefaultLearner(layout, np.array([SCREEN.width, SCREEN.height]) / SCREEN.diagonal)
    for example in examples:
        learner.learn(example, layout.extract_features(example.observations), has_backlog=True)

    paper_features = paper_layout.extract_features(
        np.array([example.observations[0] for example in examples])
    )
    points = np.array([example.point for example in examples])
    seconds = interleaved(
        {
            "pace": learner.refit,
            "sklearn": lambda: [
                RandomForestRegressor(**PAPER_FOREST_PARAMETERS).fit(paper_features, axis)
                for axis in points.T
            ],
        },
        1 if options.quick else 7,
    )
    name = f"Full refit on {len(examples)} events"
    return [
        Row(name, "CPU ms", 1000 * seconds["pace"], "scikit-learn's forests", 1000 * seconds["sklearn"], True)
    ]
