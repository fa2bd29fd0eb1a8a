import json
import re
import shutil
import signal
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from pace_core import Engine, Event, EventKind, InputError, ProfileError, Reason, Sample, Screen, profiles
from pace_core.analysis.loading import load_gaze
from pace_core.profiles.store import Profile
from pace_core.recordings import events
from pace_core.recordings.batch import create_output_names
from pace_core.recordings.events import Action, Control, EventLog, Marker
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.recording import Recording, RecordingWriter
from pace_core.recordings.replay import Replay
from pace_core.recordings.sources import FrameStep, ReplaySource, merge_log, play_steps
from pace_core.simulation import SimulatedUser
from tests.helpers import SETUP, StubEngine, invoke_cli

SCREEN = Screen(1920, 1080)
SIZE, FPS = (480, 360), 15
VERSION_1 = Path(__file__).parent / "data/simulated-v1"


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    """One simulated session, also saved as `a.avi` with `a.events.csv`."""
    directory = tmp_path_factory.mktemp("run")
    user = SimulatedUser(SCREEN, size=SIZE, fps=FPS, stray=0, click_interval_s=0.9)
    frames = list(user.frames(20))
    video = cv2.VideoWriter(str(directory / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), FPS, SIZE)
    for simulated in frames:
        video.write(simulated.frame)
    video.release()
    log = [events.format_entry(event) for simulated in frames for event in simulated.events]
    (directory / "a.events.csv").write_text(events.HEADER + "".join(log))
    return SimpleNamespace(frames=frames, video=directory / "a.avi", events=directory / "a.events.csv")


def compute_median_error(gaze, frames):
    return np.nanmedian(np.hypot(*(np.c_[gaze.x, gaze.y] - [simulated.gaze for simulated in frames]).T))


def test_lossless_replay_equals_live_run(tmp_path, session):
    live, delayed_events = [], []
    with (
        Engine(SCREEN, background=False) as engine,
        RecordingWriter(tmp_path, SCREEN, lossless=True) as writer,
    ):
        for n, simulated in enumerate(session.frames):
            frame = (
                None if n == 40 else simulated.frame if n < 250 else cv2.resize(simulated.frame, (400, 300))
            )
            t = simulated.t + (1000 if n < 270 else 0)
            if n in (200, 230):
                engine.learning = n == 230
                writer.add_entry(Control(Action.LEARNING_ON if n == 230 else Action.LEARNING_OFF, t))
            if n in (30, 270):
                (engine.reset if n == 30 else engine.rewind)()
                writer.add_entry(Control(Action.RESET if n == 30 else Action.REWIND, t))
            live.append(engine.push_features(None, t) if frame is None else engine.push_frame(frame, t))
            writer.add_frame(frame, t)
            delayed_events += simulated.events if n < 260 else ()
            while n % 10 == 0 and delayed_events:  # events arrive late, in bursts
                event = delayed_events.pop(0)
                engine.push_event(event.kind, event.x, event.y, event.t + 1000)
                writer.add_event(type(event)(event.kind, event.x, event.y, event.t + 1000))
    assert sum(sample.valid for sample in live) > 80
    assert [sample.as_dict() for sample in Replay(tmp_path)] == [sample.as_dict() for sample in live]


def test_video_replay_uses_earlier_clicks_or_all_with_refit(tmp_path, session, capsys, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    assert invoke_cli("replay", session.video, "--screen", "1920x1080", "-o", tmp_path / "a.csv") == 0
    assert capsys.readouterr().out == ""
    online = read_gaze(tmp_path / "a.csv")
    assert online.t == pytest.approx([simulated.t for simulated in session.frames], abs=1e-5)
    assert not online.valid[:FPS].any()
    assert compute_median_error(online, session.frames) < 0.15 * SCREEN.diagonal

    Replay(session.video, session.events, SCREEN, refit=True).write(tmp_path / "refit.csv")
    refit = read_gaze(tmp_path / "refit.csv")
    assert Reason.LEARNING not in set(refit.reason)
    assert compute_median_error(refit, session.frames) < compute_median_error(online, session.frames)


def test_events_follow_their_frames_and_out_of_range_events_are_counted(tmp_path, session):
    (tmp_path / "log.csv").write_text(
        "t,kind,x,y\n-9,key,9,9\n0.1,click,9,9\n5,key,9,9\n21,key,9,9\n99,key,9,9\n"
    )
    source = ReplaySource(session.video, tmp_path / "log.csv", SCREEN)
    steps = [(isinstance(step, FrameStep), round(step.t, 2)) for step in source]
    assert steps[:5] == [(True, 0), (True, 0.07), (True, 0.13), (False, 0.1), (True, 0.2)]
    assert steps[-1] == (False, 21)
    assert source.warnings[0].startswith("2 of 5 events lie outside")


def test_profile_is_modified_only_with_teach(tmp_path, session):
    profile = tmp_path / "me.pace"
    with pytest.raises(ProfileError, match="--teach"):
        Replay(session.video, session.events, SCREEN, profile=profile).write(tmp_path / "a.csv")
    Replay(session.video, session.events, SCREEN, profile=profile, teach=True, setup="desk").write(
        tmp_path / "a.csv"
    )
    with Profile(profile) as store:  # `pace ir run` shares the default profile
        store.save("infrared", "rig", [next(store.load_examples("mesh", "desk"))])
    original_bytes = profile.read_bytes()
    samples = list(islice(Replay(session.video, session.events, SCREEN, profile=profile), 5 * FPS))
    assert session.frames[5 * FPS].t > min(
        event.t for simulated in session.frames for event in simulated.events
    )
    assert Reason.LEARNING not in {sample.reason for sample in samples}
    assert profile.read_bytes() == original_bytes
    with pytest.raises(ProfileError, match="--setup with 'desk'"):
        Replay(session.video, None, SCREEN, profile=profile, setup="sofa").write(None)

    with RecordingWriter(tmp_path / "later", SCREEN, setup="desk") as writer:
        for simulated in session.frames[:10]:
            writer.add_frame(simulated.frame, simulated.t)
    shutil.copy(profile, tmp_path / "later/profile.pace")
    assert any(sample.valid for sample in Replay(tmp_path / "later"))


def test_version_1_recording_replays():
    recording = Recording(VERSION_1)
    assert recording.screen.width == 1920 and recording.simulated
    assert recording.log.markers[0].text == "start"
    gaze = load_gaze(VERSION_1)
    assert len(gaze.t) == recording.frame_count
    assert gaze.valid[-10:].any()


def test_version_1_live_gaze_is_read_without_a_replay(tmp_path):
    with (shutil.copytree(VERSION_1, tmp_path / "run") / "gaze.csv").open("a") as file:
        file.write("0.000000,,,0,blink,0,,,,,,,,,,0\n")
    assert load_gaze(tmp_path / "run").reason.tolist() == ["blink"]


@pytest.mark.parametrize(("usable_count", "has_warning"), [(8, True), (9, False)])
def test_summary_counts_unusable_frames_and_warns_above_a_quarter(
    tmp_path, monkeypatch, usable_count, has_warning
):
    reasons = [Reason.LEARNING, Reason.TOO_DARK, Reason.TOO_DARK] + [None] * usable_count
    samples = [Sample(0, Reason.OK, 1, 2, not reason, unusable_reason=reason) for reason in reasons]
    monkeypatch.setattr(
        "pace_core.recordings.replay.play_steps", lambda *_, **__: [*samples, Sample(0, Reason.BLINK)]
    )
    summary = Replay(VERSION_1).write(tmp_path / "a.csv")
    assert summary.reasons == {"ok": len(samples), "blink": 1}
    assert summary.unusable_reasons == {"learning": 1, "too_dark": 2}
    warning = f"3 of 11 samples with gaze are not usable, most often because {Reason.TOO_DARK.advice}"
    assert summary.warnings == [warning] * has_warning


def test_batch_continues_after_failed_source(tmp_path, run_pace):
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    shutil.copytree(VERSION_1, tmp_path / "second")
    with RecordingWriter(tmp_path / "without_face", SCREEN) as writer:
        writer.add_frame(None, 0)
    sources = [VERSION_1, tmp_path / "broken.mp4", tmp_path / "second", tmp_path / "without_face"]
    result = run_pace("replay", *sources, "--jobs", 2, "-o", tmp_path / "out", "--json")
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"pace: 2 of 4 replays failed: {sources[1]} (")
    assert result.stderr.endswith(f"{sources[3]} (no frame has gaze)\n")
    assert [item["error"] is None for item in json.loads(result.stdout)] == [True, False, True, False]
    written = sorted((tmp_path / "out").iterdir())
    assert [path.name for path in written] == [
        "second.gaze.csv",
        "simulated-v1.gaze.csv",
        "without_face.gaze.csv",
    ]
    assert [path.stat().st_mode & 0o077 for path in (tmp_path / "out", written[2])] == [0, 0]
    assert written[0].read_text() == written[1].read_text()


@pytest.mark.parametrize(
    ("reason", "event_count", "teach", "is_success"),
    [
        (Reason.OK, 5, False, True),
        (Reason.LEARNING, 5, False, False),
        (Reason.LEARNING, 4, False, True),
        (Reason.LEARNING, 5, True, True),
        (Reason.NO_FACE, 5, True, False),
    ],
)
def test_replay_without_gaze_fails_unless_it_teaches(
    tmp_path, monkeypatch, reason, event_count, teach, is_success
):
    def play_steps(_, engine, **__):
        for _ in range(event_count):
            engine.push_event("target", 9, 9, 0)
        yield Sample(0, reason, 9, 9)

    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr("pace_core.recordings.replay.play_steps", play_steps)
    options = ("--teach", "--profile", tmp_path / "a.pace") if teach else ()
    with nullcontext() if is_success else pytest.raises(InputError, match=r"v1 \(no frame has gaze"):
        invoke_cli("replay", VERSION_1, "-o", tmp_path / "a.csv", *options)
    assert len(read_gaze(tmp_path / "a.csv").t) == 1


def test_batch_output_names_are_unique():
    assert create_output_names(["p1/cam.mp4", "p2/cam.mp4"]) == ["p1_cam.gaze.csv", "p2_cam.gaze.csv"]
    assert create_output_names(["a.mp4", "a.mkv"]) == ["a.mp4.gaze.csv", "a.mkv.gaze.csv"]


def test_output_never_replaces_input(tmp_path, session):
    (tmp_path / "link.csv").symlink_to(session.events)
    for replay, output in (
        (Replay(session.video, session.events, SCREEN), tmp_path / "link.csv"),
        (Replay(session.video, session.events, SCREEN), session.video),
        (Replay(shutil.copytree(VERSION_1, tmp_path / "run")), tmp_path / "run/events.csv"),
    ):
        with pytest.raises(InputError, match="would overwrite the input"):
            replay.write(output)


def test_decreasing_times_give_error_and_no_file(tmp_path, run_pace, session):
    with RecordingWriter(tmp_path / "run", SCREEN) as writer:
        for t in (0, 0.1, 0.05):
            writer.add_frame(session.frames[0].frame, t)
    result = run_pace("replay", tmp_path / "run", "-o", tmp_path / "a.csv")
    assert result.returncode == 1
    assert re.fullmatch(r"pace: .*0\.05.*", result.stderr.splitlines()[-1])
    assert "Traceback" not in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_merge_log_omits_events_relative_to_first_and_last_frame():
    events = [Event(EventKind.CLICK, 0, 0, t) for t in (97.9, 98.1, 100.0, 100.5, 104.0, 104.1)]
    steps = merge_log([(None, 100.0), (None, 101.0), (None, 102.0)], EventLog(tuple(events)))
    assert [next(steps) for _ in range(7)] == [
        FrameStep(None, 100),
        *events[1:3],
        FrameStep(None, 101),
        events[3],
        FrameStep(None, 102),
        events[4],
    ]
    with pytest.raises(StopIteration) as end:
        next(steps)
    assert end.value.value == (2, 102)
    steps = merge_log([(None, 100.0), (None, 101.0)], EventLog(tuple(events[2:4])), eager=True)
    assert list(steps) == [FrameStep(None, 100), *events[2:4], FrameStep(None, 101)]


@pytest.mark.parametrize(
    ("options", "expected_calls", "learning"),
    [
        ({}, ["frame", "click", "rewind", "no frame"], False),
        ({"allow_reset": True}, ["frame", "click", "reset", "rewind", "no frame"], False),
        ({"allow_reset": True, "frozen": True}, ["frame", "rewind", "no frame"], True),
    ],
)
def test_play_steps_applies_entries_according_to_mode(options, expected_calls, learning):
    controls = [Control(action, 0) for action in (Action.LEARNING_OFF, Action.RESET, Action.REWIND)]
    steps = [
        FrameStep(np.ones(1), 0),
        Event(EventKind.CLICK, 1, 2, 0),
        Marker("a", 0),
        *controls,
        FrameStep(None, 1),
    ]
    engine = StubEngine()
    assert [sample.valid for sample in play_steps(steps, engine, **options)] == [True, False]
    assert ([call[0] for call in engine.calls], engine.learning) == (expected_calls, learning)


def test_recorded_reset_does_not_erase_a_profile_with_teach(tmp_path, trained_profile):
    event_count = profiles.summarise_profile(trained_profile).events
    with RecordingWriter(tmp_path / "run", SCREEN, setup=SETUP) as writer:
        writer.add_frame(None, 0)
        writer.add_entry(Control(Action.RESET, 0))
    summary = Replay(tmp_path / "run", profile=trained_profile, teach=True).write(tmp_path / "a.csv")
    assert profiles.summarise_profile(trained_profile).events == event_count
    assert summary.warnings == ["no face was found in any frame"]


def test_replay_uses_the_recorded_preset_unless_overridden(tmp_path):
    with RecordingWriter(tmp_path, SCREEN, parameters={"preset": "unknown"}) as writer:
        writer.add_frame(None, 0)
    with pytest.raises(InputError, match="unknown"):
        list(Replay(tmp_path))
    assert len(list(Replay(tmp_path, preset="default"))) == 1


@pytest.mark.parametrize("damage", ["truncated", "zeroed"])
def test_replay_uses_intact_events_of_a_damaged_profile(tmp_path, trained_profile, damage):
    event_count, content = profiles.summarise_profile(trained_profile).events, trained_profile.read_bytes()
    cut = len(content) // 2 // 4096 * 4096
    damaged = content[:cut] + bytes(len(content) - cut if damage == "zeroed" else 0)
    trained_profile.write_bytes(damaged)
    with RecordingWriter(tmp_path / "run", SCREEN) as writer:
        writer.add_frame(None, 0)
    summary = Replay(tmp_path / "run", profile=trained_profile).write(tmp_path / "a.csv")
    assert 0 < summary.status.events_used <= event_count and trained_profile.read_bytes() == damaged
