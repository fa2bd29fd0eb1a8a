"""Without a client or a recording, only the frames before events are tracked."""

import numpy as np
import pytest

from pace_core import Engine, Event, EventKind
from pace_core.live import frame_backlog
from pace_core.live.tracker import Tracker
from tests.helpers import SCREEN, StubEngine, complete_commands, create_steady_user
from tests.live.test_tracker import FACE, TrackerHarness


def create_harness(engine):
    harness = TrackerHarness(engine)
    harness.tracker = Tracker(engine, harness.hub, harness.capture)
    return harness


@pytest.fixture
def harness():
    """At 110 s, after 10 s of frames at 8 fps and so in standby since 105 s."""
    harness = create_harness(StubEngine())
    harness.hub.publish = harness.samples.append
    assert len(play_frames(harness, 5)) == 40 and harness.get_status("standby") == (False,)
    play_frames(harness, 5)
    harness.samples.clear()
    return harness


def play_frames(harness, seconds):
    """Return the times of the frames that the engine got."""
    harness.engine.calls.clear()
    for _ in range(int(8 * seconds)):
        harness.advance(0.125, FACE)
    return [call[1] for call in harness.engine.calls]


def test_one_frame_a_second_is_tracked_and_none_is_published(harness):
    assert play_frames(harness, 3) == [108.25, 109.25, 110.25]
    assert harness.get_status("standby", "fps", "latency_ms", "reason") == (True, 8, None, "ok")
    assert harness.samples == []


@pytest.mark.parametrize("is_learning", [True, False])
def test_event_follows_the_frames_before_it(harness, is_learning):
    harness.hub.set_learning(is_learning)
    harness.hub.send_desktop_event(Event(EventKind.CLICK, 5, 5, 109.5))
    harness.engine.calls.clear()
    harness.advance()
    frames = [("frame", 108 + index / 8) for index in range(13)]
    assert harness.engine.calls == [*frames * is_learning, ("click", 5, 5, 109.5)]


def test_client_ends_standby_with_recent_frames_but_no_stale_sample(harness):
    harness.engine.calls.clear()
    with harness.hub.admit_client("local"):
        (command,) = requests = harness.hub.take_requests()
        complete_commands(requests)
        harness.advance()
        assert harness.engine.calls == [("frame", 108.5 + index / 8) for index in range(13)]
        assert command.kind == "update_status" and harness.samples == []
        assert play_frames(harness, 0.125) == [sample.t for sample in harness.samples] == [110.125]
    assert len(play_frames(harness, 5)) == 40


def test_pause_discards_the_backlog(harness):
    harness.hub.set_paused(True)
    harness.advance()
    harness.hub.set_paused(False)
    harness.hub.send_desktop_event(Event(EventKind.KEY, 5, 5, 110))
    harness.engine.calls.clear()
    harness.advance()
    assert harness.engine.calls == [("key", 5, 5, 110)]


def test_backlog_copies_pixels_and_is_limited_in_bytes(monkeypatch):
    monkeypatch.setattr(frame_backlog, "MAX_BYTES", 8)
    backlog, buffer = frame_backlog.FrameBacklog(), np.zeros((2, 2), np.uint8)
    for index in range(5):
        buffer[:] = index
        backlog.add_frame(buffer, index / 10)
        backlog.pop_expired(index / 10)
    assert [frame[0, 0] for frame, _ in iter(lambda: backlog.pop_next(0, 1), None)] == [3, 4]


@pytest.mark.slow
def test_real_engine_learns_desktop_clicks_in_standby():
    with Engine(SCREEN, background=False) as engine:
        harness, event_count = create_harness(engine), 0
        harness.advance(6)
        for shot in create_steady_user(fps=10, click_interval_s=0.1).frames(9):
            harness.advance(0.1, shot.frame)
            for event in shot.events:
                harness.hub.send_desktop_event(
                    Event(event.kind, event.x, event.y, event.t - shot.t + harness.now)
                )
                event_count += 1
        harness.advance(0.25)
        assert harness.get_status("standby", "events_used") == (True, event_count) and event_count > 5
