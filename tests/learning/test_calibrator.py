"""The calibrator's clock, switches, counters and input validation."""

import math

import numpy as np
import pytest

from pace_core import Calibrator, InputError, Layout, LimitError, PaceError, Screen
from pace_core.profiles.store import Profile
from tests.learning.simulated_tracker import SCREEN, SimulatedTracker


def create_tracker(click_count):
    tracker = SimulatedTracker(Calibrator(SCREEN))
    tracker.push_clicks(click_count, outlier_rate=0.1)
    return tracker


def get_event_counts(calibrator):
    status = calibrator.status()
    return status.events_seen, status.events_off_screen, status.events_without_gaze, status.events_used


@pytest.mark.slow
def test_inline_training_is_deterministic():
    assert np.array_equal(create_tracker(60).predict_test_points(), create_tracker(60).predict_test_points())


def test_points_are_desktop_pixels_on_a_monitor_with_an_origin():
    calibrator, fractions = (
        Calibrator(Screen(800, 600, (-800, 100))),
        np.random.default_rng(0).random((12, 2)),
    )
    status = calibrator.status()
    assert not status.usable and math.isnan(status.expected_error_px) and status.events_skipped == 0
    for second, fraction in enumerate(fractions):
        for t in second + np.arange(10) / 10:
            calibrator.push_features(fraction, t)
        calibrator.push_event("click", *(fraction * (800, 600) + (-800, 100)), t)
    assert calibrator.taught() == pytest.approx(fractions)
    assert calibrator.predict([[0.25, 0.75]])[0] == pytest.approx((-600, 550), abs=3)
    assert calibrator.predict(np.zeros((0, 2))).shape == (0, 2)
    status = calibrator.status()
    assert status.usable and status.expected_error_px == pytest.approx(
        1000 * calibrator.state.model.get_estimate(None).error
    )


def test_stored_example_has_the_event_and_quantised_byte_columns(tmp_path):
    with Calibrator(SCREEN, layout=Layout(byte_columns=3), profile=tmp_path / "user.pace") as calibrator:
        for t in np.arange(10) / 10:
            calibrator.push_features([0.4, 7.6, -3, 300], t)
        (candidate,) = calibrator.push_event("drag_end", 480, 810, t)
    with Profile(tmp_path / "user.pace") as profile:
        (example,) = profile.load_examples("vector", "")
    assert (example.kind, example.point, example.byte_columns) == ("drag_end", (0.25, 0.75), 3)
    assert example.observations[0] == pytest.approx([0.4, 8, 0, 255]) and example.priors == [candidate.prior]


def test_learning_off_freezes_the_model_and_ignores_events():
    tracker = create_tracker(8)
    predictions, tracker.calibrator.learning = tracker.predict_test_points(), False
    assert not tracker.push_event(tracker.draw_point()) and not tracker.calibrator.status().learning
    tracker.calibrator.push_event("click", 5, 5, tracker.t + 0.3)
    assert np.array_equal(tracker.predict_test_points(), predictions)
    tracker.calibrator.learning = True
    tracker.push_clicks(1)
    assert tracker.calibrator.status().learning and get_event_counts(tracker.calibrator) == (11, 0, 0, 9)


@pytest.mark.parametrize("learning", [True, False])
def test_reset_discards_the_model_the_counts_and_deferred_events(learning):
    tracker = create_tracker(6)
    calibrator = tracker.calibrator
    calibrator.push_event("click", 5, 5, tracker.t + 0.3)
    calibrator.learning = learning
    calibrator.reset()
    assert calibrator.predict([[1, 2, 3]]).shape == (1, 2) and np.isnan(tracker.predict_test_points()).all()
    tracker.push_fixation(np.zeros(2))
    assert calibrator.learning == learning and get_event_counts(calibrator) == (0, 0, 0, 0)


def test_rewind_restarts_the_clock_and_keeps_the_model():
    tracker = create_tracker(6)
    predictions = tracker.predict_test_points()
    tracker.calibrator.push_event("click", 5, 5, tracker.t + 0.3)
    tracker.calibrator.rewind()
    tracker.t = 0
    tracker.push_fixation(np.zeros(2), 5)
    assert np.array_equal(tracker.predict_test_points(), predictions)


@pytest.mark.parametrize("delay_s", [1.9, -0.5])
def test_event_may_be_late_or_ahead_of_its_frames(delay_s):
    tracker = create_tracker(0)
    for _ in range(12):
        point = tracker.draw_point()
        tracker.push_fixation(point, 0.2)
        event_time = tracker.t + 0.5
        if delay_s < 0:
            assert not tracker.calibrator.push_event("click", *point, event_time)
        tracker.push_fixation(point, 0.5)
        tracker.push_fixation(tracker.draw_point(), max(delay_s, 0.3))
        if delay_s > 0:
            tracker.calibrator.push_event("click", *point, event_time)
    assert tracker.compute_error() < 40 and get_event_counts(tracker.calibrator) == (12, 0, 0, 12)


def test_event_slightly_ahead_is_immediate_and_deferred_events_are_bounded(monkeypatch):
    monkeypatch.setattr("pace_core.learning.calibrator.MAX_QUEUED_EVENTS", 2)
    tracker = create_tracker(0)
    tracker.push_fixation(np.zeros(2))
    assert tracker.calibrator.push_event("click", 0, 0, tracker.t + 0.09)
    for x in (192, 384, 576, 768):
        tracker.calibrator.push_event("click", x, 0, tracker.t + 0.11)
    assert get_event_counts(tracker.calibrator) == (5, 0, 2, 1)
    tracker.push_fixation(np.zeros(2))
    assert tracker.calibrator.taught()[:, 0] == pytest.approx([0, 0.3, 0.4])


def test_unusable_events_are_counted():
    tracker = SimulatedTracker(Calibrator(Screen(1920, 1080, origin=(-1920, 0))))
    tracker.push_fixation(np.zeros(2), 4)
    for _ in range(2):
        tracker.calibrator.push_event("click", 500, 500, tracker.t)  # on the other monitor
    tracker.calibrator.push_event("click", -500, 500, tracker.t - 2.5)  # too late
    tracker.calibrator.push_event("click", -500, 500, tracker.t)
    tracker.calibrator.push_features(None, tracker.t + 2)
    tracker.calibrator.push_event("click", -500, 500, tracker.t + 2)  # the eyes are lost
    assert get_event_counts(tracker.calibrator) == (5, 2, 2, 1)


def test_constant_features_give_a_finite_prediction_that_is_not_usable():
    calibrator, rng = Calibrator(SCREEN), np.random.default_rng(0)
    for frame in range(1, 700):
        calibrator.push_features([3.0, 0.0], frame / 30)
        if frame % 10 == 0:
            calibrator.push_event("click", *rng.random(2) * 1000, frame / 30)
    assert np.isfinite(calibrator.predict([[3.0, 0.0]])).all()
    assert not calibrator.status().usable


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda c: c.push_features([1, math.nan], 9), InputError, "finite"),
        (lambda c: c.push_features([1, -1e16], 9), InputError, "1e15"),
        (lambda c: c.push_features([1, 2, 3], 9), InputError, "3 columns"),
        (lambda c: c.push_features([[1, 2]], 9), InputError, r"\(columns,\)"),
        (lambda c: c.push_features([], 9), InputError, "shape"),
        (lambda c: c.push_features("left", 9), InputError, "numbers"),
        (lambda c: c.push_features(np.zeros(16_385), 9), LimitError, "limit"),
        (lambda c: c.push_features([1, 2], 0.1), InputError, "backwards"),
        (lambda c: c.push_features([1, 2], math.inf), InputError, "finite"),
        (lambda c: c.push_event("wink", 1, 2, 9), InputError, "wink"),
        (lambda c: c.push_event("click", math.nan, 2, 9), InputError, "event's x"),
        (lambda c: c.push_event("click", 1, "2", 9), InputError, "event's y"),
        (lambda c: c.predict([1, 2]), InputError, r"\(n, columns\)"),
        (lambda c: Calibrator(SCREEN, preset="best"), InputError, "best"),
        (lambda c: Calibrator((1920, 1080)), InputError, "Screen"),
    ],
)
def test_invalid_input_is_named_and_changes_nothing(call, error, message):
    tracker = create_tracker(2)
    with pytest.raises(error, match=message):
        call(tracker.calibrator)
    tracker.push_clicks(1)
    assert get_event_counts(tracker.calibrator) == (3, 0, 0, 3)


def test_closed_calibrator_refuses_input():
    with Calibrator(SCREEN, background=True) as calibrator:
        calibrator.close()
    for call in (
        lambda: calibrator.push_features([1], 0),
        lambda: calibrator.push_event("key", 0, 0, 0),
        calibrator.reset,
    ):
        with pytest.raises(PaceError, match="closed"):
            call()
