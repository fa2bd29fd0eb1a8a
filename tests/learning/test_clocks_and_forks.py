"""Times on the wrong clock, a low frame rate, and forked processes."""

import subprocess
import sys

import pytest

from pace_core import Calibrator, InputError
from tests.learning.simulated_tracker import SCREEN, SimulatedTracker

UNIX_TIME = 1.8e9
FORK_SCRIPT = """
import os, signal, sys, threading
from pace_core import Calibrator, Layout, PaceError
from tests.learning.simulated_tracker import SCREEN, SimulatedTracker

blocked, released = threading.Event(), threading.Event()
def describe(rows):
    if threading.current_thread() is not threading.main_thread():
        blocked.set(), released.wait()
    return rows

layout = Layout(describe=describe)
parent = SimulatedTracker(Calibrator(SCREEN, background=True, layout=layout, profile=sys.argv[1]))
parent.push_clicks(6)
blocked.wait()
if not os.fork():
    signal.alarm(30)
    for call in parent.calibrator.wait, parent.calibrator.reset, lambda: parent.push_clicks(1):
        try:
            call()
        except PaceError as error:
            print(error)
    parent.calibrator.close()
    child = SimulatedTracker(Calibrator(SCREEN))  # a new thread could reuse the id of the lock's owner
    child.push_clicks(5)
    child.calibrator.wait()
    print(child.calibrator.status().events_used, flush=True)
    os._exit(0)
os.wait(), released.set(), parent.calibrator.wait()
print(parent.calibrator.status().events_used)
"""


@pytest.mark.slow
def test_fork_during_a_retrain_refuses_the_inherited_engine_and_allows_a_new_one(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", FORK_SCRIPT, tmp_path / "a.pace"], text=True)
    message = "this engine belongs to the parent process: create a new one after the fork"
    assert output.splitlines() == [message] * 3 + ["5", "6"]


@pytest.mark.parametrize(("frame_time", "event_time"), [(5, UNIX_TIME), (UNIX_TIME, 5)])
def test_event_on_another_clock_is_refused(frame_time, event_time):
    calibrator = Calibrator(SCREEN)
    calibrator.push_features([0, 0], frame_time)
    with pytest.raises(InputError, match="not on the frames' clock"):
        calibrator.push_event("click", 1, 1, event_time)
    assert calibrator.status().events_seen == 0


def test_event_on_another_clock_before_the_first_frame_is_a_fault():
    calibrator = Calibrator(SCREEN)
    calibrator.push_event("click", 1, 1, UNIX_TIME)
    assert calibrator.status().fault == ""
    calibrator.push_features([0, 0], 5)
    assert "not on the frames' clock" in calibrator.status().fault


@pytest.mark.parametrize(("earlier_times", "t"), [([], 1e60), ([], -1e60), ([5], UNIX_TIME)])
def test_implausible_frame_time_is_refused_and_does_not_move_the_clock(earlier_times, t):
    calibrator = Calibrator(SCREEN)
    for earlier_time in earlier_times:
        calibrator.push_features([0, 0], earlier_time)
    with pytest.raises(InputError, match=r"seconds|clock"):
        calibrator.push_features([0, 0], t)
    assert calibrator.push_features([1, 2], 6).tolist() == [1, 2]


def test_clicks_are_learned_at_three_frames_a_second():
    tracker = SimulatedTracker(calibrator := Calibrator(SCREEN))
    for index in range(40):
        point = tracker.draw_point()
        for step, gaze in enumerate([tracker.draw_point(), point, point]):
            calibrator.push_features(
                tracker.compute_features(gaze + tracker.rng.normal(0, 25, 2)), index + step / 3
            )
        calibrator.push_event("click", *point, index + 0.75)
    assert calibrator.status().events_used == 40 and tracker.compute_error() < 30
