"""The default preset under outliers, repetition and changing conditions."""

import math
import shutil
from itertools import cycle, islice

import numpy as np
import pytest

from pace_core import Calibrator, Layout, Reason
from pace_core.learning.default.training_set import CAPACITY
from tests.learning.simulated_tracker import MIXING_MATRIX, SCREEN, SIZE_PX, SimulatedTracker

pytestmark = pytest.mark.slow

CENTRE_PX, KEYBOARD_PX, BUMP_PX = SIZE_PX / 2, np.array([960, 1400]), np.array([250, -200])
SPREAD_POINTS = SIZE_PX * [(0.2, 0.3), (0.8, 0.7), (0.8, 0.3), (0.2, 0.7), (0.5, 0.5)]


@pytest.fixture
def tracker():
    return SimulatedTracker(Calibrator(SCREEN))


@pytest.fixture(scope="module")
def trained_profile(tmp_path_factory):
    path = tmp_path_factory.mktemp("scenarios") / "trained.pace"
    with Calibrator(SCREEN, profile=path) as calibrator:
        SimulatedTracker(calibrator).push_clicks(25)
    return path


@pytest.fixture
def trained_tracker(trained_profile, tmp_path):
    with Calibrator(SCREEN, profile=shutil.copy(trained_profile, tmp_path)) as calibrator:
        yield SimulatedTracker(calibrator, seed=1)


def predict_frame(tracker, gaze):
    """Return the `unusable_reason` and the expected error in px of a frame that looks at `gaze`."""
    prediction = tracker.calibrator.state.model.predict_frame(
        tracker.compute_features(gaze).astype(np.float32)
    )
    return prediction.unusable_reason, prediction.error * SCREEN.diagonal


def test_ten_clicks_give_an_accurate_model(tracker):
    assert np.isnan(tracker.predict_test_points()).all()
    tracker.push_clicks(10)
    assert tracker.compute_error() < 40


@pytest.mark.parametrize("seed", range(4))
def test_third_of_clicks_may_be_outliers(seed):
    tracker = SimulatedTracker(Calibrator(SCREEN), seed)
    tracker.push_clicks(30, outlier_rate=0.33)
    assert tracker.compute_error() < 40
    assert tracker.calibrator.status().usable


def test_repeated_clicks_on_one_button_do_not_bias_the_model(tracker):
    tracker.push_clicks(15)
    for _ in range(80):
        tracker.push_event(np.array([40.0, 60.0]), gaze=np.array([1000, 600]) + tracker.rng.normal(0, 60, 2))
    assert tracker.compute_error() < 35


def test_typing_while_looking_at_the_keyboard_does_not_bias_the_model(tracker):
    tracker.push_clicks(30)
    for stroke in range(1000):
        caret = np.array([300.0 + 32 * (stroke % 40), 400.0])
        tracker.push_event(caret, gaze=caret if stroke % 3 == 0 else np.array([caret[0], 1400]), kind="key")
    assert tracker.compute_error() < 35


def test_clicks_in_one_corner_keep_the_rest_of_the_screen_accurate(tracker):
    tracker.push_clicks(12)
    for _ in range(150):
        tracker.push_event(tracker.rng.random(2) * 150)
    assert tracker.compute_error() < 35


def test_fixation_before_a_short_glance_is_learned(tracker):
    for _ in range(30):
        point = tracker.draw_point()
        tracker.push_fixation(point, 0.5)
        tracker.push_fixation(tracker.draw_point(), 0.2)
        assert len(tracker.calibrator.push_event("click", *point, tracker.t)) >= 1
    assert tracker.compute_error() < 35


def test_model_recovers_from_an_offset_and_from_its_removal(tracker):
    tracker.push_clicks(60)
    for offset_px in ((250, -200), (0, 0)):
        tracker.offset_px = np.array(offset_px)
        assert tracker.compute_error() > 200
        tracker.push_clicks(6)
        assert tracker.compute_error() < 40


def test_five_targets_give_an_accurate_model(tracker):
    for point in ((0.1, 0.1), (0.9, 0.1), (0.5, 0.5), (0.1, 0.9), (0.9, 0.9)):
        tracker.push_event(SIZE_PX * point, kind="target")
    assert tracker.compute_error() < 40


@pytest.mark.parametrize("outlier_rate", [0, 0.3])
def test_expected_error_is_near_the_true_error(outlier_rate):
    tracker = SimulatedTracker(Calibrator(SCREEN))
    errors = []
    for _ in range(120):
        point = tracker.draw_point()
        gaze = point + tracker.rng.normal(0, 60, 2)  # an error that no model can remove
        errors.append(np.linalg.norm(gaze - point))
        tracker.push_event(point, tracker.draw_point() if tracker.rng.random() < outlier_rate else gaze)
    assert tracker.calibrator.status().expected_error_px == pytest.approx(np.mean(errors), rel=0.3)


@pytest.mark.parametrize("seed", range(6))
def test_early_small_residuals_do_not_lower_the_expected_error(seed):
    tracker = SimulatedTracker(Calibrator(SCREEN), seed)
    for _ in range(20):
        point = tracker.draw_point()
        tracker.push_event(point, point + tracker.rng.normal(0, 150, 2))  # a mean error of 188 px
        assert not tracker.calibrator.status().expected_error_px < 110


@pytest.mark.parametrize("button_count", [3, 200])
def test_unrelated_clicks_never_give_a_usable_model(tracker, button_count):
    points = tracker.rng.random((button_count, 2)) * SIZE_PX
    for _ in range(120):
        tracker.push_event(points[tracker.rng.integers(button_count)], gaze=tracker.draw_point())
        assert not tracker.calibrator.status().usable
    assert tracker.calibrator.status().expected_error_px > 400


def test_full_training_set_is_bounded_and_keeps_rare_positions(tracker, monkeypatch):
    capacity = CAPACITY // 3  # the time is cubic in it; the benchmark long_use has the default
    monkeypatch.setattr("pace_core.learning.default.training_set.CAPACITY", capacity)
    rare_points = SIZE_PX * [(0.9, 0.1), (0.9, 0.9), (0.7, 0.5)]
    for point in (*rare_points, *(tracker.rng.random((capacity + 200, 2)) * (900, 1080))):
        tracker.push_fixation(point, 0.25)
        tracker.calibrator.push_event("click", *point, tracker.t)
    assert capacity <= tracker.calibrator.status().events_used <= 1.05 * capacity + 1
    points = tracker.calibrator.taught() * SIZE_PX
    assert all(np.linalg.norm(points - point, axis=1).min() < 1 for point in rare_points)


def test_calibrated_prior_predicts_at_once_and_clicks_refine_it():
    def compute_prior(features):
        return ((features - 7) @ np.linalg.inv(MIXING_MATRIX) + (60, 0)) / SIZE_PX

    tracker = SimulatedTracker(Calibrator(SCREEN, layout=Layout(prior=compute_prior, prior_error=0.03)))
    assert tracker.compute_error() == pytest.approx(60, abs=1)
    assert tracker.calibrator.status().expected_error_px == pytest.approx(0.03 * SCREEN.diagonal)
    tracker.push_clicks(15)
    assert tracker.compute_error() < 25


# Each scenario maps a tracker to its events, as (point, gaze, kind).
UNINFORMATIVE_SCENARIOS = {
    "one stray click": lambda _: [((1600, 200), (400, 800), "click")],
    "two agreeing stray clicks": lambda _: [
        ((1100, 400), (400, 800), "click"),
        ((1700, 200), (1000, 600), "click"),
    ],
    "run of stray clicks": lambda tracker: [
        (tracker.draw_point(), tracker.draw_point(), "click") for _ in range(15)
    ],
    "unwatched calibration": lambda tracker: [
        (tracker.draw_point(), KEYBOARD_PX, "target") for _ in range(13)
    ],
    "game": lambda tracker: [
        (tracker.draw_point(), tracker.rng.normal(CENTRE_PX, 60), "click") for _ in range(60)
    ],
    "typing": lambda _: [((x, 400), KEYBOARD_PX, "key") for x in range(300, 1700, 70)],
    "one button": lambda _: [((1700, 950), (1700, 950), "click")] * 45,
    "beside one button": lambda _: [((1700, 950), (1400, 750), "click")] * 20,
    "points in percent": lambda tracker: [
        (100 * p, SIZE_PX * p, "click") for p in tracker.rng.random((30, 2))
    ],
}


@pytest.mark.parametrize("scenario", UNINFORMATIVE_SCENARIOS)
def test_uninformative_events_change_neither_the_model_nor_its_expected_error(trained_tracker, scenario):
    _, baseline_px = predict_frame(trained_tracker, CENTRE_PX)
    for point, gaze, kind in UNINFORMATIVE_SCENARIOS[scenario](trained_tracker):
        trained_tracker.push_event(np.array(point), np.array(gaze), kind)
    reason, expected_error_px = predict_frame(trained_tracker, CENTRE_PX)
    assert reason is None
    assert trained_tracker.compute_error() < 35
    assert 0.7 < expected_error_px / baseline_px < 1.5


def test_training_along_one_edge_leaves_the_gaze_outside_the_region(tracker):
    for point in tracker.rng.random((20, 2)) * (1920, 150):
        tracker.push_event(point)
    reason, expected_error_px = predict_frame(tracker, CENTRE_PX)
    assert reason is Reason.OUTSIDE_REGION
    assert expected_error_px > 200


def test_bump_is_contradicted_before_it_is_learned_and_can_be_reverted(trained_tracker):
    def push_bumped_clicks(offset_px, points):
        trained_tracker.offset_px = offset_px
        for point in points:
            trained_tracker.push_event(point)
        return predict_frame(trained_tracker, CENTRE_PX)

    reason, expected_error_px = push_bumped_clicks(BUMP_PX, SPREAD_POINTS[:3])
    assert reason is Reason.CONTRADICTED
    assert expected_error_px == pytest.approx(np.hypot(*BUMP_PX), rel=0.2)
    for offset_px, points in ((BUMP_PX, SPREAD_POINTS[3:]), (np.zeros(2), SPREAD_POINTS)):
        assert push_bumped_clicks(offset_px, points)[0] is None
        assert trained_tracker.compute_error() < 40


def test_very_long_run_of_disagreeing_clicks_refutes_the_model(trained_tracker):
    """The gaze moves at every click. No click is near it, because one that agrees by chance ends the run."""
    gazes = cycle(SPREAD_POINTS)
    for click_count, expected_reason in ((40, None), (15, Reason.LEARNING)):
        for gaze in islice(gazes, click_count):
            point = next(p for p in trained_tracker.rng.random((50, 2)) * SIZE_PX if math.dist(p, gaze) > 400)
            trained_tracker.push_event(point, gaze)
        reason, expected_error_px = predict_frame(trained_tracker, CENTRE_PX)
        assert reason is expected_reason
    assert expected_error_px > 400
