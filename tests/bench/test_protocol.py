import math

import numpy as np
import pytest

from bench.peers.accuracy import score_peer
from bench.protocol import Score, compute_learning_curve, generate_clicks, score, summarise_scores
from bench.stills import Person, simulate_person
from pace_core import Screen

TARGETS = np.random.default_rng(1).random((100, 2))
# Each image is just the still's index.
INDEXED_PERSON = Person("indexed", Screen(400, 300), TARGETS, lambda i: np.array([i]))


class LookupWorker:
    """A fake peer that predicts the click of a still that it was trained on, and (0, 0) for any other."""

    def __init__(self):
        self.points_by_index = {}

    def call(self, method, *arguments):
        return getattr(self, method)(*arguments)

    def extract_features(self, frame, t):
        return frame

    def calibrate(self, features, points):
        self.points_by_index = dict(zip(features[:, 0], points, strict=True))

    def predict_batch(self, features):
        return [self.points_by_index.get(index, (0, 0)) for index in features[:, 0]]


def create_ramp_score(still_count, slope=1.0):
    """Return a score whose error on still `i` is `slope * i`."""
    return Score(slope * np.arange(still_count), np.empty(0), np.empty(0))


def test_score_is_percent_of_diagonal_with_missing_predictions_at_the_centre():
    person = Person("corner", Screen(400, 300), np.zeros((4, 2)), INDEXED_PERSON.load_still)
    predictions = np.array([[1, 0], [0, 1], [np.nan, np.nan], [-3, -3]])
    assert Score.from_predictions(person, predictions).errors == pytest.approx([80, 60, 50, 0])


def test_summary_excludes_the_first_16_stills():
    summary = summarise_scores([create_ramp_score(100)], [create_ramp_score(100, slope=2.0)])
    assert summary == {
        "Error": (16 + 99) / 2,
        "Error on stills 17–64": (16 + 63) / 2,
        "Error with 30% outlier clicks": 16 + 99,
    }


def test_expected_error_ratio_and_usable_fraction_use_only_scored_stills():
    errors = np.array([9.0] * 16 + [1, 3, 50, 50])
    expected_errors = np.array([1.0] * 16 + [2, 4, math.nan, math.nan])
    result = Score(errors, expected_errors, np.arange(20) <= 16)
    assert (result.expected_error_ratio, result.usable_fraction) == (6 / 4, 1 / 4)


def test_peer_predicts_each_block_before_training_on_it():
    worker = LookupWorker()
    errors = score_peer(worker, INDEXED_PERSON, [0])[0].errors
    assert errors[8:] == pytest.approx(Score.from_predictions(INDEXED_PERSON, np.zeros((100, 2))).errors[8:])
    assert sorted(worker.points_by_index) == list(range(96))


def test_stray_fraction_sets_how_many_clicks_are_off_target():
    assert np.allclose(generate_clicks(INDEXED_PERSON, 0), TARGETS, atol=0.004)
    assert 20 <= (np.abs(generate_clicks(INDEXED_PERSON, 0.3) - TARGETS).max(axis=1) > 0.004).sum() <= 40


def test_learning_curve_bins_double_up_to_the_shortest_set():
    curve = compute_learning_curve([create_ramp_score(40), create_ramp_score(100)])
    assert curve == {(9, 16): 11.5, (17, 32): 23.5, (33, 40): 35.5}


@pytest.mark.slow
def test_engine_predicts_nothing_before_a_click_and_then_halves_the_baseline_error():
    person = simulate_person(0, 32)
    engine_score, centre_score = score(person), Score.from_predictions(person, np.full((32, 2), np.nan))
    assert engine_score.errors[:8] == pytest.approx(centre_score.errors[:8])
    assert engine_score.mean_error < centre_score.mean_error / 2
