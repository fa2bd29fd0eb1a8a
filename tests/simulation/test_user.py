import math
from dataclasses import astuple
from itertools import pairwise

import numpy as np
import pytest

from pace_core import InputError, Screen
from pace_core.recordings.events import read_events
from pace_core.recordings.recording import Recording
from pace_core.recordings.video import Video
from pace_core.simulation import SimulatedUser, write_recording, write_video

SCREEN = Screen(1920, 1080, origin=(-1920, 100))
SMALL_SIZE = (160, 120)


def render_frames(user, seconds):
    return np.array([shot.frame for shot in user.frames(seconds)])


def list_clicks(truths):
    return [event for truth in truths for event in truth.events]


def test_seed_determines_every_pixel():
    first, again, other = (render_frames(SimulatedUser(SCREEN, seed, SMALL_SIZE), 0.3) for seed in (3, 3, 4))
    assert first.shape == (9, 120, 160, 3)
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_each_call_continues_from_the_last():
    user = SimulatedUser(SCREEN, size=SMALL_SIZE)
    assert [*user.generate_truths(2), *user.generate_truths(3)] == list(
        SimulatedUser(SCREEN, size=SMALL_SIZE).generate_truths(5)
    )


def test_clicks_are_independent_of_fps_and_arrive_with_the_next_frame():
    slow, fast = (
        list(SimulatedUser(SCREEN, size=SMALL_SIZE, fps=fps).generate_truths(20)) for fps in (1, 120)
    )
    assert len(list_clicks(slow)) > 10
    assert list_clicks(slow) == list_clicks(fast)[: len(list_clicks(slow))]
    assert all(0 <= truth.t - event.t < 1 / 120 for truth in fast for event in truth.events)


@pytest.mark.parametrize("stray", [0, 0.3])
def test_stray_sets_the_fraction_of_clicks_far_from_the_gaze(stray):
    truths = list(SimulatedUser(SCREEN, size=SMALL_SIZE, stray=stray).generate_truths(200))
    distances = [math.dist((event.x, event.y), truth.gaze) for truth in truths for event in truth.events]
    assert len(distances) == pytest.approx(200 / 1.2, rel=0.15)
    assert np.mean(np.array(distances) > 40) == pytest.approx(stray, rel=0.35)
    assert all(SCREEN.contains(event.x, event.y) for event in list_clicks(truths))


def test_gaze_is_constant_between_saccades_and_blinks_are_brief():
    truths = list(SimulatedUser(SCREEN, size=SMALL_SIZE, fps=60).generate_truths(60))
    assert all(a.saccade or b.saccade or a.gaze == b.gaze for a, b in pairwise(truths))
    assert 0.03 < np.mean([truth.saccade for truth in truths]) < 0.2
    assert 0.01 < np.mean([truth.blink for truth in truths]) < 0.08


def test_head_motion_scales_and_blinks_and_clicks_can_be_disabled():
    def generate_poses(scale):
        user = SimulatedUser(SCREEN, size=SMALL_SIZE, head_motion=scale)
        return np.array([astuple(truth.face.head) for truth in user.generate_truths(20)])

    assert not generate_poses(0).any()
    assert generate_poses(1).std(axis=0).min() > 0.3
    assert np.allclose(generate_poses(2), 2 * generate_poses(1))
    inactive = SimulatedUser(SCREEN, size=SMALL_SIZE, click_interval_s=math.inf, blink_interval_s=math.inf)
    assert not any(truth.events or truth.face.closure != 0 for truth in inactive.generate_truths(20))


@pytest.mark.parametrize(
    "arguments", [{"fps": 0}, {"stray": 2}, {"size": (10, 10)}, {"size": (9000, 480)}, {"seed": -1}]
)
def test_invalid_arguments_are_rejected(arguments):
    with pytest.raises(InputError):
        SimulatedUser(SCREEN, **arguments)


def test_recording_contains_the_session(tmp_path):
    expected = write_recording(SimulatedUser(SCREEN, size=SMALL_SIZE), tmp_path / "recording", 3)
    recording = Recording(tmp_path / "recording")
    assert recording.simulated
    assert recording.screen == SCREEN
    assert [t for _, t in recording] == [truth.t for truth in expected]
    assert recording.log.events == list_clicks(expected) != []


@pytest.mark.parametrize("suffix", [".avi", ".mp4", ".mkv"])
def test_video_and_event_table_contain_the_session(tmp_path, suffix):
    video, events = tmp_path / f"user{suffix}", tmp_path / "events.csv"
    expected = write_video(SimulatedUser(SCREEN, size=SMALL_SIZE), video, events, 3)
    frames, times = zip(*Video(video), strict=True)
    assert times == pytest.approx([truth.t for truth in expected], abs=1e-3)
    assert np.abs(np.array(frames, int) - render_frames(SimulatedUser(SCREEN, size=SMALL_SIZE), 3)).mean() < 5
    assert read_events(events, SCREEN).events == list_clicks(expected) != []
