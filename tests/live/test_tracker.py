"""The tracking stage on a simulated clock: with a stub engine, and under faults with the real one."""

import itertools
import math
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from pace_core import Engine, Event, EventKind, InputError, ProfileError, Reason, Sample, Screen, profiles
from pace_core.camera.capture import Capture
from pace_core.live.hub import Hub
from pace_core.live.messages import CommandKind
from pace_core.live.tracker import Tracker
from pace_core.recordings.events import Action, Control, Marker
from tests.helpers import SCREEN, SETUP, StubEngine

FACE, NO_FACE = np.ones((2, 2), np.uint8), np.zeros((2, 2), np.uint8)
# Twice the size of SCREEN, and to its left.
MOVED_SCREEN = Screen(3840, 2160, (-3840, 100))


class TrackerHarness:
    """A tracker whose clock starts at 100 s. Its samples and recording are kept in lists."""

    def __init__(self, engine, max_fps=math.inf, record=True):
        self.now, self.engine = 100.0, engine
        self.samples, self.recorded, self.secret_times = [], [], []
        self.hub, self.capture = Hub(SCREEN, lambda: self.now), Capture(None, max_fps)
        self.recorder = SimpleNamespace(
            fault="", add_entry=self.recorded.append, add_frame=lambda *item: self.recorded.append(item)
        )
        recorder = self.recorder if record else None
        self.tracker = Tracker(
            engine, self.hub, self.capture, recorder, [self.samples.append], self.secret_times.__contains__
        )

    def advance(self, seconds=0.0, frame=None, age_s=0.0):
        """Advance the clock and run one step. Returns the latest sample."""
        self.now += seconds
        self.tracker.run_step(None if frame is None else (frame, self.now - age_s))
        return self.hub.latest

    def play_frames(self, frames, count, transform=lambda frame: frame, age_s=0.0):
        for frame in itertools.islice(itertools.cycle(frames), count):
            self.advance(1 / 30, transform(frame), age_s)
        return self.hub.latest

    def click_desktop(self, x, y):
        """Return whether a desktop click reaches the engine."""
        self.hub.send_desktop_event(Event(EventKind.CLICK, x, y, self.now))
        self.engine.calls.clear()
        self.advance()
        return bool(self.engine.calls)

    def get_status(self, *keys):
        status = self.hub.get_status(detail=True)
        return tuple(status[key] for key in keys)


@pytest.fixture
def harness():
    return TrackerHarness(StubEngine())


@pytest.fixture
def real_harness(trained_profile, fixation_frames):
    with Engine(SCREEN, trained_profile, background=False, setup=SETUP) as engine:
        harness = TrackerHarness(engine, record=False)
        assert harness.play_frames(fixation_frames, 5).valid
        yield harness


def test_frame_is_tracked_published_and_recorded_at_its_capture_time(harness):
    sample = harness.advance(1, FACE, age_s=0.125)
    assert (sample.t, sample.x, sample.y) == (100.875, 480, 810)
    assert harness.samples == [sample]
    ((frame, recorded_sample),) = harness.recorded
    assert frame is FACE and recorded_sample is sample


@pytest.mark.parametrize(("age_s", "expected"), [(0.875, ("frame", 104.125)), (1, ("no frame", 105))])
def test_frame_older_than_one_second_is_discarded(harness, age_s, expected):
    harness.advance(5, FACE, age_s)
    assert harness.engine.calls == [expected]


@pytest.mark.parametrize(
    ("max_fps", "times"), [(math.inf, [100.375, 100.75, 101.125]), (4, [100.625, 101.25])]
)
def test_heartbeat_follows_a_quarter_second_plus_the_frame_interval(max_fps, times):
    harness = TrackerHarness(StubEngine(), max_fps)
    for _ in range(10):
        harness.advance(0.125)
    assert [(sample.t, sample.reason) for sample in harness.samples] == [(t, Reason.NO_FACE) for t in times]
    assert harness.recorded == [(None, sample) for sample in harness.samples]
    assert harness.get_status("frames") == (0,)


def test_samples_are_paused_while_the_screen_is_locked(harness):
    harness.capture.set_suspended("the screen is locked")
    assert harness.advance(1).reason is Reason.PAUSED


def test_frame_that_the_engine_refuses_counts_as_missing(harness):
    def refuse_frame(*_):
        raise InputError("a frame of 8x8 is too small")

    harness.engine.push_frame = refuse_frame
    sample = harness.advance(0.125, FACE)
    assert sample.reason is Reason.NO_FACE and harness.recorded == [(None, sample)]


def test_sample_times_never_decrease(harness):
    harness.advance(1)
    assert harness.advance(0.125, FACE, age_s=0.5).t == 101


def test_capture_is_idle_only_after_three_seconds_of_frames_without_face(harness):
    def is_idle_after(seconds, frame):
        harness.advance(seconds, frame)
        return harness.capture.idle

    assert [is_idle_after(seconds, NO_FACE) for seconds in (3, 0.125)] == [False, True]
    assert not is_idle_after(1, FACE)
    assert [is_idle_after(seconds, NO_FACE) for seconds in (3, 0.125)] == [False, True]
    assert not is_idle_after(1, None)


def test_pause_stops_tracking_learning_and_recording(harness):
    harness.advance(0.125, FACE)
    harness.hub.set_paused(True)
    assert not harness.advance(0.125).valid
    harness.recorded.clear()
    harness.engine.calls.clear()
    for _ in range(2):
        harness.hub.send_event("click", 5, 5)
        assert harness.advance(0.5, FACE).reason is Reason.PAUSED
    assert harness.engine.calls == [("no frame", 100.75), ("no frame", 101.25)]
    assert harness.recorded == []
    assert harness.get_status("events_ignored") == (2,)
    harness.hub.set_paused(False)
    harness.advance()
    assert len(harness.engine.calls) == 2
    assert harness.advance(0.125, FACE).valid and len(harness.recorded) == 1


def test_requests_are_applied_and_recorded_in_order(harness):
    published = []
    harness.hub.publish = published.append
    harness.hub.send_event("target", 10, 20, 99.5)
    harness.hub.send_marker("trial")
    harness.hub.set_learning(False)
    harness.hub.send_command(CommandKind.RESET, False)
    harness.advance(0.125)
    assert harness.engine.learning is False
    harness.hub.set_learning(True)
    harness.advance(0.125)
    assert harness.engine.learning is True
    assert harness.engine.calls == [("target", 10, 20, 99.5), ("no frame", 100.125), ("reset",)]
    assert published == [Marker("trial", 100), *harness.samples]
    assert harness.recorded == [
        Event(EventKind.TARGET, 10, 20, 99.5),
        Marker("trial", 100),
        Control(Action.LEARNING_OFF, 100.125),
        (None, harness.samples[0]),
        Control(Action.RESET, 100.125),
        Control(Action.LEARNING_ON, 100.25),
    ]


def test_event_refused_by_engine_is_counted_and_not_recorded(harness):
    def refuse_event(*_):
        raise InputError("invalid event")

    harness.engine.push_event = refuse_event
    for _ in range(2):
        harness.hub.send_event("click", 1, 2)
    harness.advance()
    assert (harness.recorded, harness.get_status("events_ignored")) == ([], (2,))


def test_desktop_clicks_outside_the_monitor_are_ignored(harness):
    inside, outside = [(0, 0), (1919, 1079)], [(1920, 5), (5, 1080), (-1, 5), (5, -1)]
    assert [harness.click_desktop(*point) for point in inside + outside] == [True] * 2 + [False] * 4
    assert harness.get_status("events_ignored") == (4,)


def test_desktop_clicks_generated_by_applications_are_ignored(harness):
    harness.hub.screen = MOVED_SCREEN
    gaze = harness.advance(0.125, FACE)
    harness.hub.declare_own_click(-10, 200)
    harness.hub.send_event("click", -30, 400)
    harness.advance()
    points = (gaze.x, gaze.y), (-10, 200), (-30, 400), (gaze.x + 2, gaze.y)
    assert [harness.click_desktop(*point) for point in points] == [False, False, False, True]


def test_points_and_errors_are_converted_when_the_screen_changes(harness):
    harness.hub.screen = MOVED_SCREEN
    harness.hub.send_event("click", -960, 640)
    sample = harness.advance(0.125, FACE)
    assert (sample.x, sample.y, sample.expected_error_px) == (-2880, 1720, 100)
    assert harness.samples == [sample]
    assert harness.engine.calls[-1] == ("click", 1440, 270, 100)
    assert harness.get_status("expected_error_px") == (100,)
    (_, recorded_sample), recorded_event = harness.recorded  # a recording uses the engine's screen
    assert (recorded_sample.x, recorded_event.x, recorded_event.y) == (480, 1440, 270)


def test_status_reports_capture_rate_latency_and_face(harness):
    harness.advance()
    assert harness.get_status("reason", "head", "face_brightness", "fault", "events_ignored") == (
        None,
        None,
        None,
        "",
        0,
    )
    harness.capture.state = "ok"
    for _ in range(3):
        harness.capture.ring.put_frame(FACE, 0)
    for age_s in (0.125, 0.25, 0.125):
        harness.advance(0.5, FACE, age_s)
    assert harness.get_status("camera", "frames", "frames_dropped") == ("ok", 3, 2)
    assert harness.get_status("fps", "latency_ms", "latency_p99_ms") == (2, 125, 250)
    assert harness.get_status("reason", "face_brightness") == ("ok", 120)
    assert harness.hub.get_status()["head"]["pitch"] == 2
    harness.advance(0.5, NO_FACE)
    assert harness.get_status("reason", "head", "face_brightness") == ("no_face", None, None)


@pytest.mark.parametrize("reason", [None, Reason.TOO_DARK])
def test_status_keeps_the_unusable_reason_and_advice_for_one_second_of_a_blink(harness, reason):
    def get_reason_after(seconds):
        harness.advance(seconds, FACE)
        return harness.get_status("unusable_reason", "advice")

    harness.capture.state, harness.engine.unusable_reason = "ok", reason
    expected = (reason, reason.advice if reason else "")
    assert get_reason_after(0.5) == expected
    harness.engine.push_frame = lambda _, t: Sample(t, Reason.BLINK)
    assert get_reason_after(1) == expected
    assert get_reason_after(0.25) == get_reason_after(0.25) == (None, Reason.BLINK.advice)


def test_status_has_no_advice_without_frames(harness):
    advice = []
    for state, paused in [("ok", False), ("unplugged", False), ("ok", True)]:
        harness.capture.state = state
        harness.hub.set_paused(paused)
        harness.advance(0.5, NO_FACE)
        advice += harness.get_status("advice")
    assert advice == [Reason.NO_FACE.advice, "", ""]


def test_status_is_updated_every_quarter_second_and_after_requests(harness):
    counts = [harness.advance(0.125, FACE) and harness.get_status("frames")[0] for _ in range(5)]
    assert counts == [1, 1, 3, 3, 5]
    harness.hub.send_marker("update")
    harness.advance(0.125, FACE)
    assert harness.get_status("frames") == (6,)


def test_training_points_and_error_history_follow_the_model(harness):
    harness.engine.points = np.array([[0.123456, 0.5]], np.float32)
    harness.advance(1)
    assert harness.get_status("taught") == (((0.1235, 0.5),),)
    harness.engine.points = np.array([[0.25, 0.75]])
    harness.advance(1)
    assert harness.get_status("taught") == (((0.1235, 0.5),),)  # cached until the model changes
    harness.engine.model_version, harness.engine.error_px = 2, 40
    harness.advance(1)
    assert harness.get_status("taught", "error_history") == (((0.25, 0.75),), ((1, 1, 50), (3, 1, 40)))


def test_status_has_the_faults_of_both_the_recorder_and_the_engine(harness):
    status = replace(harness.engine.status(), fault="engine fault")
    harness.engine.status, harness.recorder.fault = lambda: status, "recorder fault"
    harness.advance(1)
    assert harness.get_status("fault") == ("recorder fault; engine fault",)
    harness.recorder.fault = ""
    harness.advance(1)
    assert harness.get_status("fault") == ("engine fault",)


def test_failed_reset_fails_its_command_and_is_not_recorded(harness):
    def fail_reset(_):
        raise ProfileError("disk full")

    harness.engine.reset = fail_reset
    done = harness.hub.send_command(CommandKind.RESET, False)
    harness.advance()
    assert str(done.exception(0)) == "disk full"
    assert not any(isinstance(entry, Control) for entry in harness.recorded)


def test_commands_wait_for_the_profile_to_load_while_frames_and_pauses_do_not(harness):
    harness.engine.is_loading = True
    frozen, reset = harness.hub.set_learning(False), harness.hub.send_command(CommandKind.RESET, False)
    harness.hub.send_event("click", 5, 5)
    assert harness.advance(0.125, FACE).valid
    paused = harness.hub.set_paused(True)
    assert not harness.advance(0.125, FACE).valid
    assert [each.done() for each in (frozen, reset, paused)] == [False, False, True]
    assert harness.engine.calls == [("frame", 100.125), ("no frame", 100.25)]
    assert harness.get_status("loading", "events_ignored") == (True, 1)
    harness.engine.is_loading = False
    harness.advance()
    assert frozen.done() and reset.done() and not harness.engine.learning


def test_profile_changes_without_a_blocking_freeze_and_is_frozen_afterwards():
    harness = TrackerHarness(StubEngine(), record=False)
    harness.hub.set_learning(False)
    harness.hub.send_command(CommandKind.USE_PROFILE, "other")
    harness.advance()
    assert harness.engine.calls[-1] == ("use_profile", "other", True) and not harness.engine.learning


def test_profile_cannot_change_during_a_recording(harness):
    done = harness.hub.send_command(CommandKind.USE_PROFILE, "other")
    harness.advance()
    assert "a recording is of one profile" in str(done.exception(0))
    assert harness.engine.calls == [("no frame", 100)]


def test_pushed_events_are_neither_learned_nor_recorded_during_password_focus(harness):
    harness.secret_times.append(99)
    for t in (99, 100):
        harness.hub.send_event("click", 5, 5, t)
    harness.advance()
    assert harness.engine.calls == [("click", 5, 5, 100)]
    assert harness.recorded == [Event(EventKind.CLICK, 5, 5, 100)]


def test_tracker_runs_without_recorder():
    harness = TrackerHarness(StubEngine(), record=False)
    harness.hub.send_marker("trial")
    assert harness.advance(0.125, FACE).valid
    assert harness.get_status("fault") == ("",)


@pytest.mark.slow
def test_real_engine_gives_no_stale_gaze_and_recovers(real_harness, fixation_frames):
    for fault in (lambda frame: None, np.zeros_like):
        assert real_harness.play_frames(fixation_frames, 10, fault).reason is Reason.NO_FACE
        assert real_harness.play_frames(fixation_frames, 15).valid
    real_harness.now += 3600  # the process was suspended with a frame in the ring
    assert not real_harness.play_frames(fixation_frames, 1, age_s=3600).valid
    assert real_harness.play_frames(
        fixation_frames, 15, age_s=0.1
    ).valid  # captured before the last heartbeat
    assert real_harness.play_frames(fixation_frames, 15, lambda frame: cv2.resize(frame, (960, 720))).valid


@pytest.mark.slow
def test_real_engine_learns_converted_click_and_reset_empties_profile(
    real_harness, fixation_frames, trained_profile
):
    real_harness.hub.screen = MOVED_SCREEN
    real_harness.play_frames(fixation_frames, 30)
    real_harness.hub.send_event("click", -960, 640)
    real_harness.play_frames(fixation_frames, 10)
    assert (0.75, 0.25) in real_harness.hub.get_status(detail=True)["taught"]
    real_harness.hub.send_command(CommandKind.RESET, False)
    assert real_harness.play_frames(fixation_frames, 10).reason is Reason.LEARNING
    assert profiles.summarise_profile(trained_profile).events == 0
    assert real_harness.get_status("error_history") == ((),)
