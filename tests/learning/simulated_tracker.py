"""A simulated user and tracker: two noisy features in arbitrary units, at 30 Hz."""

import numpy as np

from pace_core import EventKind, Screen
from pace_core.learning.default.training_set import RECORD
from pace_core.learning.history import Window
from pace_core.training_example import TrainingExample

SCREEN = Screen(1920, 1080)
SIZE_PX = np.array([1920, 1080])
SIZE_IN_DIAGONALS = np.array([0.8, 0.6])
MIXING_MATRIX = np.array([[0.002, 3.0], [-0.001, 4.0]])
TEST_POINTS = np.random.default_rng(99).random((200, 2)) * SIZE_PX


class SimulatedTracker:
    def __init__(self, calibrator, seed=0, noise_px=25):
        self.calibrator, self.rng, self.noise_px = calibrator, np.random.default_rng(seed), noise_px
        self.t, self.offset_px = 0.0, np.zeros(2)

    def compute_features(self, points):
        return (points + self.offset_px) @ MIXING_MATRIX + 7

    def draw_point(self):
        return self.rng.random(2) * SIZE_PX

    def push_fixation(self, gaze, seconds=0.6):
        for _ in range(round(seconds * 30)):
            self.t += 1 / 30
            features = self.compute_features(gaze + self.rng.normal(0, self.noise_px, 2))
            self.calibrator.push_features(features, self.t)

    def push_event(self, point, gaze=None, kind="click"):
        self.push_fixation(point + self.rng.normal(0, 15, 2) if gaze is None else gaze)
        return self.calibrator.push_event(kind, *point, self.t)

    def push_clicks(self, count, outlier_rate=0.0):
        for _ in range(count):
            self.push_event(
                self.draw_point(), self.draw_point() if self.rng.random() < outlier_rate else None
            )

    def predict_test_points(self):
        return self.calibrator.predict(self.compute_features(TEST_POINTS))

    def compute_error(self):
        return np.linalg.norm(self.predict_test_points() - TEST_POINTS, axis=1).mean()


def create_window(times, values, end_s=None):
    observations = tuple(None if np.isnan(row[0]) else row.astype(np.float32) for row in values)
    return Window(float(times[-1]) if end_s is None else end_s, times, values, observations)


def create_records(points, **fields):
    """Records of one candidate and weight 1, unless `fields` says otherwise."""
    records = np.zeros(len(points), RECORD)
    records["serial"], records["point"] = np.arange(len(points)), points
    records["priors"][:, 0] = records["candidate_weights"][:, 0] = 1
    records["sample_weight"] = records["inlier_probability"] = records["regression_weight"] = 1
    records["attention"] = 1
    for name, value in fields.items():
        records[name] = value
    return records


def learn_example(
    learner, serial, point, features=None, kind=EventKind.CLICK, priors=(1.0,), has_backlog=False
):
    """`point` is in screen fractions, and is its own features by default. Returns the evicted serials."""
    features = np.array(point if features is None else features, np.float32, ndmin=2)
    example = TrainingExample(serial, kind, tuple(point), features, np.array(priors))
    return list(learner.learn(example, features, has_backlog))
