"""Scores a peer under the accuracy protocol. Peers train on labelled frames, so each still is sent once."""

from collections.abc import Iterable

import numpy as np

from bench.peers.worker import Worker
from bench.protocol import BLOCK_SIZE, Score, generate_clicks
from bench.stills import Person

# Long enough for a peer's smoothing to decay between stills; GazeFollower ignores gaps of 10 s or more.
STILL_INTERVAL_S = 9.0


def score_peer(worker: Worker, person: Person, stray_fractions: Iterable[float]) -> dict[float, Score]:
    """Return the score for each fraction of outlier clicks."""
    still_count = len(person.targets)
    vectors = [
        worker.call("extract_features", person.load_still(i), (i + 1) * STILL_INTERVAL_S)
        for i in range(still_count)
    ]
    face_indices = np.flatnonzero([vector is not None for vector in vectors])
    features = np.array([vectors[i] for i in face_indices])
    scores = {}
    for stray_fraction in stray_fractions:
        points = generate_clicks(person, stray_fraction)[face_indices]
        predictions = np.full((still_count, 2), np.nan)
        for start in range(BLOCK_SIZE, still_count, BLOCK_SIZE):
            is_training, is_test = face_indices < start, face_indices // BLOCK_SIZE == start // BLOCK_SIZE
            if is_training.any() and is_test.any():
                worker.call("calibrate", features[is_training], points[is_training])
                predictions[face_indices[is_test]] = worker.call("predict_batch", features[is_test])
        scores[stray_fraction] = Score.from_predictions(person, predictions)
    return scores
