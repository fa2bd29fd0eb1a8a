"""The daemon with a stub engine, and `pace run` with its control commands on a video."""

import itertools
import json
import math
import os
import pty
import re
import resource
import signal
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import ANY, Mock, sentinel

import pytest

from pace_core import Engine, Event, EventKind, InputError, PaceError, Reason, Screen, profiles
from pace_core.camera.sources import open_source
from pace_core.cli.control import format_status_line
from pace_core.cli.daemon_options import DaemonOptions, run_and_report
from pace_core.desktop.monitors import Monitor, PollingWatcher
from pace_core.learning.default.learner import DefaultLearner
from pace_core.live import Client
from pace_core.live import daemon as daemon_module
from pace_core.live.daemon import Daemon, DaemonConfig
from pace_core.live.local_socket import LocalSocket
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.recording import Recording
from pace_core.recordings.replay import Replay
from pace_core.recordings.video import Video
from tests.helpers import SCREEN, SETUP, StubEngine, invoke_cli, read_valid_sample, wait_until

MONITOR = Monitor("DP-1", SCREEN)


def count_events(profile):
    return profiles.summarise_profile(profile).events


def click_until_learned(client):
    """Repeat the click, because a busy machine may have captured no frames before the first."""
    initial_count = client.status()["events_used"]

    def is_learned():
        read_valid_sample(client, skip=10)
        return client.status()["events_used"] > initial_count or client.event("click", 700, 400)

    wait_until(is_learned)


@pytest.fixture
def create_daemon(video):
    def create(engine, **options):
        source = open_source(str(video), loop=True)
        return Daemon(source, engine, MONITOR, DaemonConfig(**options), [LocalSocket()])

    return create


def test_options_map_to_daemon_config(home):
    options = DaemonOptions(
        max_fps=20, duration=3, listen=False, learn_injected=True, record=home, screen="8x6"
    )
    assert options.create_config() == DaemonConfig(20, 3, True, False, True, False, home, False)
    options = DaemonOptions(learning=False, stdout=True)
    assert options.create_config() == DaemonConfig(math.inf, math.inf, False, True, False, True, None, True)
    for invalid in ({"max_fps": 0.9}, {"duration": 0}, {"duration": math.nan}):
        with pytest.raises(InputError):
            DaemonOptions(**invalid).create_config()
    with pytest.raises(InputError, match="not both"):
        DaemonOptions(screen="8x6", monitor="0").select_monitor()


def test_default_config_learns_without_limits_desktop_input_or_outputs():
    assert asdict(DaemonConfig()) == {
        "max_fps": math.inf,
        "duration_s": math.inf,
        "learning": True,
        "listen": False,
        "learn_injected": False,
        "follow_monitor": False,
        "record_directory": None,
        "stdout": False,
    }


@pytest.mark.parametrize("learn_injected", [False, True])
def test_daemon_passes_config_to_capture_and_listener(monkeypatch, learn_injected):
    capture_class, listener_class = Mock(), Mock()
    monkeypatch.setattr(daemon_module, "Capture", capture_class)
    monkeypatch.setattr(daemon_module, "InputListener", listener_class)
    Daemon(sentinel.source, StubEngine(), MONITOR, DaemonConfig(max_fps=20, learn_injected=learn_injected))
    capture_class.assert_called_once_with(sentinel.source, 20)
    listener_class.assert_called_once_with(ANY, learn_injected)


def test_daemon_applies_config_and_records_engine_parameters(create_daemon, home):
    engine = StubEngine()
    engine.parameters = {"preset": "paper"}
    with create_daemon(engine, learning=False, duration_s=0.1, record_directory=home / "run") as daemon:
        assert daemon.wait(60) and not engine.learning
    recording = Recording(home / "run")
    assert (recording.parameters["preset"], recording.setup) == ("paper", "stub")
    assert {"tracker": "webcam", "profile": None, "mouse": "off"}.items() <= daemon.hub.local_status.items()


def test_engine_error_stops_daemon_and_is_raised_on_exit(create_daemon):
    engine = StubEngine()
    engine.push_frame = lambda *_: 1 / 0
    with pytest.raises(ZeroDivisionError), create_daemon(engine) as daemon:
        assert daemon.wait(60)


def test_daemon_follows_monitor_and_ignores_clicks_while_it_is_disconnected(create_daemon, monkeypatch):
    monitors, callbacks, engine = [Monitor("HDMI-1", Screen(800, 600))], [], StubEngine()
    listener = SimpleNamespace(mouse="off", caret="off", was_password_focused=lambda t: False)
    monkeypatch.setattr(daemon_module, "DESKTOP_POLL_INTERVAL_S", 0.01)
    monkeypatch.setattr(daemon_module, "create_monitor_watcher", PollingWatcher)
    monkeypatch.setattr(daemon_module, "find_monitors", lambda: monitors)
    monkeypatch.setattr(daemon_module, "InputListener", lambda send, _: callbacks.append(send) or listener)
    with create_daemon(engine, follow_monitor=True) as daemon:
        hub = daemon.hub
        wait_until(lambda: "DP-1 is disconnected" in hub.local_status["monitor"])
        callbacks[0](Event(EventKind.KEY, 200, 100, 1))
        monitors.append(Monitor("DP-1", Screen(960, 540, (100, 0))))
        wait_until(lambda: hub.local_status["monitor"] == "ok")
        callbacks[0](Event(EventKind.KEY, 200, 100, 2))
        assert wait_until(lambda: [call for call in engine.calls if call[0] == "key"]) == [
            ("key", 200, 200, 2)
        ]


def test_status_command_shows_the_reason_the_advice_and_skipped_events(create_daemon, capsys):
    engine = StubEngine()
    engine.head, status = None, engine.status()
    with create_daemon(engine), Client() as client:
        wait_until(lambda: client.status()["reason"] == "ok")
        ok_status = client.status() | {"reason": "ok", "camera": "ok", "fps": 30, "latency_ms": 4}
        invoke_cli("status")
        assert not re.search("skipped|reason|advice", capsys.readouterr().out)
        engine.unusable_reason = Reason.TOO_DARK
        engine.status = lambda: replace(status, events_skipped=3)
        wait_until(lambda: client.status()["events_skipped"] and client.status()["advice"])
        invoke_cli("status")
    output = capsys.readouterr().out
    assert "events skipped    3 unreadable" in output
    assert output.splitlines()[:3] == [
        "gaze              not usable",
        "unusable reason   too_dark",
        f"advice            {Reason.TOO_DARK.advice}",
    ]
    assert format_status_line(ok_status) == "usable | 30.0 fps | 4.0 ms | 0 events | off by about 50 px"
    for changes, expected in [
        ({"reason": "no_face"}, "no face"),
        ({"reason": "blink", "usable": False}, "not yet usable"),
        ({"camera": "the image is frozen"}, "the image is frozen"),
        ({"paused": True}, "paused"),
    ]:
        assert format_status_line(ok_status | changes).startswith(f"{expected} |")


def test_status_line_is_followed_by_the_whole_advice(create_daemon, home, capsys, monkeypatch):
    for name, value in {"TERM": "xterm", "FORCE_COLOR": "1", "COLUMNS": "40"}.items():
        monkeypatch.setenv(name, value)
    engine = StubEngine()
    engine.unusable_reason = Reason.UNFAMILIAR_POSE
    daemon, results = create_daemon(engine), iter([False, True])
    daemon.wait = lambda _: wait_until(lambda: daemon.hub.get_status()["unusable_reason"]) and next(results)
    run_and_report(daemon, "tracking", show_status_line=True)
    output = " ".join(capsys.readouterr().err.split())
    assert "not usable |" in output and Reason.UNFAMILIAR_POSE.advice in output


@pytest.mark.slow
def test_run_prints_samples_and_stops_at_end_of_video(run_pace, video, trained_profile):
    result = run_pace(
        "run", "--source", video, "--screen", "1920x1080", "--profile", trained_profile, "--stdout"
    )
    samples = [json.loads(line) for line in result.stdout.splitlines()]
    assert result.returncode == 0 and {"t", "x", "y", "valid"} <= samples[0].keys()
    assert all(earlier["t"] <= later["t"] for earlier, later in itertools.pairwise(samples))
    assert "no desktop input (there is no display" in result.stderr


@pytest.mark.slow
def test_daemon_survives_a_full_log_and_keeps_warnings_out_of_its_private_samples(video, home, monkeypatch):
    (home / ".Xauthority").touch()
    script = "from Xlib import xauth; from pace_core import cli, desktop\n"
    script += "desktop.InputListener.__enter__ = lambda self: xauth.Xauthority(); cli.main()"
    command = [sys.executable, "-c", script, "run", "--source", video, "--screen", "1920x1080", "--stdout"]
    monkeypatch.delenv("XAUTHORITY", raising=False)
    with Path("/dev/full").open("w") as log, (output := home / "gaze.jsonl").open("w") as file:
        assert subprocess.run(command, stdout=file, stderr=log).returncode == 0
    assert {json.loads(line)["type"] for line in output.read_text().splitlines()} == {"sample"}
    assert output.stat().st_mode & 0o777 == 0o600


@pytest.mark.slow
def test_control_commands_operate_a_running_daemon(
    start_daemon, run_pace, trained_profile, home, video, capsys
):
    stored_count = count_events(trained_profile)
    daemon = start_daemon("--profile", trained_profile, "--record", home / "run")
    gaze = read_valid_sample(daemon.client)
    assert math.dist((gaze.x, gaze.y), (700, 400)) < 400  # from the profile alone

    second = run_pace("run", "--source", video, "--screen", "800x600", "--profile", trained_profile)
    assert second.returncode == 1 and "trained.pace is in use" in second.stderr.splitlines()[-1]

    invoke_cli("learning", "off")
    with pytest.raises(InputError, match="off the daemon's 1920x1080 screen"):
        invoke_cli("event", "click", "-5", "400")
    invoke_cli("marker", "=trial 1")
    status = json.loads(run_pace("status", "--json").stdout)
    assert (status["learning"], status["events_used"], status["setup"]) == (False, stored_count, SETUP)
    assert status["expected_error_px"] > 0 and status["profile"] == str(trained_profile)
    invoke_cli("learning", "on")
    click_until_learned(daemon.client)
    detail = daemon.client.status(detail=True)
    assert len(detail["taught"]) == detail["events_used"] and detail["error_history"]

    invoke_cli("pause")
    assert not any(sample.valid for sample in itertools.islice(daemon.client.samples(), 2))
    wait_until(lambda: daemon.client.status()["camera"] == "paused")
    invoke_cli("status")
    assert "paused" in capsys.readouterr().out
    invoke_cli("resume")
    assert read_valid_sample(daemon.client)

    daemon.send_signal(signal.SIGINT)
    assert daemon.wait() == 0 and not daemon.client.path.exists()
    assert count_events(trained_profile) > stored_count
    assert count_events(home / "run" / "profile.pace") == stored_count
    recorded = {frame.data for frame, _ in Recording(home / "run").read_tracking_frames() if frame}
    assert recorded and recorded <= {frame.data for frame, _ in Video(video).read_tracking_frames()}
    assert [marker.text for marker in Recording(home / "run").log.markers] == ["=trial 1"]
    with pytest.raises(PaceError, match="no daemon is listening"):
        invoke_cli("status")


@pytest.mark.slow
def test_killed_daemon_leaves_intact_profile_and_replayable_recording(start_daemon, trained_profile, home):
    stored_count = count_events(trained_profile)
    daemon = start_daemon("--profile", trained_profile, "--record", home / "run")
    click_until_learned(daemon.client)
    wait_until(lambda: count_events(trained_profile) > stored_count and daemon.client.status()["frames"] > 30)
    daemon.kill()
    daemon.wait()
    assert count_events(trained_profile) > stored_count
    live = read_gaze(home / "run")
    replayed = list(Replay(home / "run", profile=home / "run" / "profile.pace"))
    assert [sample.t for sample in replayed[: len(live.t)]] == pytest.approx(live.t, abs=1e-5, rel=0)
    distances = [math.dist((s.x, s.y), (x, y)) for s, x, y in zip(replayed, live.x, live.y, strict=False)]
    finite = sorted(distance for distance in distances if not math.isnan(distance))
    assert finite[len(finite) // 2] < 100


@pytest.mark.slow
def test_full_disk_stops_recording_but_not_tracking(start_daemon, trained_profile, home):
    stored_count = count_events(trained_profile)
    daemon = start_daemon("--profile", trained_profile, "--record", home / "run")
    wait_until(lambda: (home / "run" / "frames.csv").read_text().count("\n") > 3)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (8192, resource.RLIM_INFINITY))
    wait_until(lambda: "the recording stopped early" in daemon.log.read_text())
    click_until_learned(daemon.client)
    assert read_valid_sample(daemon.client)
    daemon.terminate()
    assert daemon.wait() == 1 and "Traceback" not in daemon.log.read_text()
    assert count_events(trained_profile) >= stored_count
    assert sum(frame is not None for frame, _ in Recording(home / "run")) >= 1


@pytest.mark.slow
def test_stalled_stdout_does_not_block_tracking_and_closed_stdout_stops_daemon(start_daemon, home):
    daemon = start_daemon("--no-profile", "--stdout", stdout=subprocess.PIPE, pipesize=4096)
    wait_until(lambda: daemon.client.status()["frames"] > 40)  # three times the pipe's capacity
    daemon.stdout.close()
    assert daemon.wait() == 0 and "Traceback" not in daemon.log.read_text()
    assert not (home / "pace").exists()


@pytest.mark.slow
def test_terminal_shows_status_line_until_duration_ends(video, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    controller_fd, terminal_fd = pty.openpty()
    command = ["run", "--source", video, "--loop", "--screen", "800x600", "--duration", "0.6", "--no-input"]
    process = subprocess.Popen([sys.executable, "-m", "pace_core", *command], stderr=terminal_fd)
    os.close(terminal_fd)
    output = b""
    with pytest.raises(OSError), os.fdopen(controller_fd, "rb", buffering=0) as controller:  # EIO at the end
        while True:
            output += controller.read(4096)
    assert process.wait() == 0
    assert b"0 events | no model yet" in output and b"desktop input" not in output


@pytest.mark.slow
def test_failed_retrain_keeps_model_and_event(create_daemon, trained_profile, monkeypatch):
    stored_count = count_events(trained_profile)
    with Engine(SCREEN, trained_profile, setup=SETUP) as engine, create_daemon(engine), Client() as client:
        read_valid_sample(client)
        monkeypatch.setattr(DefaultLearner, "learn", lambda *_: 1 / 0)
        wait_until(lambda: client.event("click", 700, 400) or client.status()["fault"])
        assert "division by zero" in client.status()["fault"] and read_valid_sample(client)
    assert count_events(trained_profile) > stored_count
