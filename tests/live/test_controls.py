"""Commands on a real daemon: a reply means that the command has taken effect, and switches last."""

import os
import resource
import sqlite3
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import numpy as np
import pytest

from pace_core import Engine, InputError, Screen, limits, profiles
from pace_core.camera.frame_source import CameraError
from pace_core.camera.sources import open_source
from pace_core.cli.daemon_options import DaemonOptions
from pace_core.desktop.listener import InputListener
from pace_core.desktop.monitors import Monitor
from pace_core.live import Client, controls
from pace_core.live.daemon import Daemon, DaemonConfig, list_setup_names
from pace_core.live.local_socket import LocalSocket
from pace_core.profiles import format as file_format
from pace_core.profiles.store import Profile
from tests.helpers import SCREEN, SETUP, StubEngine, invoke_cli, read_valid_sample, wait_until
from tests.profiles.helpers import create_example


class FakeCamera:
    """Delivers noise. Reading blocks while `is_responsive` is clear."""

    name, frozen_timeout_s, is_stereo = "camera", 1.0, False

    def __init__(self):
        self.is_open, self.open_count, self.is_busy = False, 0, False
        self.is_responsive = threading.Event()
        self.is_responsive.set()

    def grab_frames(self):
        if self.is_busy:
            raise CameraError("it is in use")
        self.is_open, self.open_count, rng = True, self.open_count + 1, np.random.default_rng(0)
        try:
            while self.is_responsive.wait():
                time.sleep(0.02)
                yield time.monotonic(), lambda: rng.integers(30, 255, (32, 32), np.uint8)
        finally:
            self.is_open = False


@contextmanager
def run_daemon(source, engine=None, **options):
    arguments = engine or StubEngine(), Monitor("screen", SCREEN), DaemonConfig(**options), [LocalSocket()]
    with Daemon(source, *arguments) as daemon, Client() as client:
        client.hub, client.notices = daemon.hub, daemon.hub.notices
        yield client


@pytest.fixture
def camera():
    return FakeCamera()


def test_pause_and_learning_off_last_until_the_user_ends_them(camera):
    with run_daemon(camera) as client:
        read_valid_sample(client)
        client.pause()
        assert not camera.is_open
        client.learning(False)
    engine = StubEngine()
    with run_daemon(camera, engine) as client:
        status = client.status()
        assert (status["paused"], status["learning"], engine.learning, camera.open_count) == (
            True,
            False,
            False,
            1,
        )
        assert [notice.split(":")[0] for notice in client.notices] == [
            "still paused",
            "learning is still off",
        ]
        with pytest.raises(InputError, match="paused, so the event was ignored"):
            invoke_cli("event", "click", "5", "5")
        client.resume()
        assert camera.is_open
        client.learning(True)
        assert engine.learning
    with run_daemon(camera, learning=False) as client:
        assert read_valid_sample(client) and client.notices == []
    with run_daemon(camera) as client:  # --no-learning is not stored
        assert client.status()["learning"]


def test_daemon_asks_its_listener_about_password_focus(camera, monkeypatch):
    monkeypatch.setattr(InputListener, "was_password_focused", lambda _, t: True)
    with run_daemon(camera) as client:
        client.event("click", 5, 5)
        assert client.status()["events_ignored"] == 1


def test_outputs_know_the_setup_when_they_start(camera):
    seen = []

    class Output:
        async def start(self, hub):
            seen.append(hub.local_status["setup"])

        async def stop(self):
            pass

    with Daemon(camera, StubEngine(), Monitor("screen", SCREEN), DaemonConfig(), [Output()]):
        assert seen == ["stub"]


def test_switches_belong_to_a_profile(camera, home):
    engine = StubEngine()
    engine.profile_path = home / "frozen.pace"
    with run_daemon(camera, engine) as client:
        client.learning(False)
    with run_daemon(camera) as client:
        assert client.status()["learning"]
        assert client.use_profile(engine.profile_path) == ["learning is still off: run pace learning on"]
        assert not client.status()["learning"]
        client.pause()
        client.use_profile(home / "guest.pace")  # both switches carry over
        client.learning(True)  # for the guest only
    for name, expected in ("guest", (True, True)), ("frozen", (True, False)):
        engine.profile_path = home / f"{name}.pace"
        with run_daemon(camera, engine) as client:
            assert (client.status()["paused"], client.status()["learning"]) == expected


def test_command_that_cannot_take_effect_fails_and_leaves_the_daemon_running(camera):
    engine = StubEngine()
    engine.use_profile = lambda _: 1 / 0
    with run_daemon(camera, engine) as client:
        with pytest.raises(InputError, match="division by zero"):
            client.use_profile("other")
        with client.hub.freeze_learning(), pytest.raises(InputError, match="while a client records"):
            client.learning(True)
        assert read_valid_sample(client)


def test_pause_releases_the_camera_while_the_tracker_is_blocked_and_all_client_slots_are_taken(camera):
    engine, blocked, released = StubEngine(), threading.Event(), threading.Event()
    engine.push_frame = lambda _, t: (blocked.set(), released.wait(), engine.push_features(None, t))[-1]
    with run_daemon(camera, engine), ExitStack() as stack:
        stack.callback(released.set)
        for _ in range(limits.MAX_CLIENTS - 1):
            stack.enter_context(Client())
        assert blocked.wait(60) and camera.is_open
        invoke_cli("pause")
        assert not camera.is_open


def test_pause_and_resume_fail_with_the_cause_if_the_camera_does_not_follow(camera, monkeypatch):
    monkeypatch.setattr(controls, "CAMERA_TIMEOUT_S", 0.2)
    with run_daemon(camera) as client:
        read_valid_sample(client)
        camera.is_responsive.clear()
        wait_until(lambda: client.status()["reason"] == "no_face")
        with pytest.raises(InputError, match="the camera is still open"):
            client.pause()
        camera.is_responsive.set()
        wait_until(lambda: not camera.is_open)
    camera.is_busy = True
    with run_daemon(camera) as client, pytest.raises(InputError, match="no frames yet: it is in use"):
        client.resume()  # and the daemon keeps running, unlike one that starts with a busy camera


def test_pause_that_cannot_be_stored_takes_effect_and_says_so(camera, home, monkeypatch):
    (home / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(home / "file"))
    with run_daemon(camera) as client:
        read_valid_sample(client)
        with pytest.raises(InputError, match="not after a restart"):
            client.pause()
        assert not camera.is_open


@pytest.mark.slow
def test_reset_fails_on_a_locked_profile_and_otherwise_names_what_remains(
    camera, trained_profile, home, monkeypatch, capsys
):
    monkeypatch.setattr(file_format, "BUSY_TIMEOUT_S", 0.05)
    with Profile(trained_profile) as profile:
        for key in ("mesh/paper", SETUP), ("mesh", "sofa"):
            profile.save(*key, [create_example(0)])
    with (
        Engine(SCREEN, trained_profile, background=False, setup=SETUP) as engine,
        run_daemon(camera, engine, record_directory=home / "run") as client,
    ):
        event_count = client.status()["events_used"]
        with closing(sqlite3.connect(trained_profile)) as tool, pytest.raises(InputError, match="is locked"):
            tool.execute("BEGIN EXCLUSIVE")
            invoke_cli("reset")
        assert client.status()["events_used"] == event_count > 0
        invoke_cli("reset")
        other_setups, recording = capsys.readouterr().err.splitlines()
        assert "'sofa'. pace reset --all" in other_setups and recording.startswith(f"Kept {home / 'run'}, ")
        assert profiles.summarise_profile(trained_profile).events == 1
        assert client.reset(all_setups=True)["other_setups"] == []
        assert profiles.summarise_profile(trained_profile).events == client.status()["events_used"] == 0


@pytest.mark.slow
def test_default_daemon_opens_no_network_socket_and_writes_only_a_private_profile(
    start_daemon, home, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(home))
    daemon = start_daemon(cwd=home, env=os.environ | {"PYTHONPATH": str(Path.cwd())})
    wait_until(
        lambda: (
            daemon.client.event("target", 700, 400)
            or time.sleep(0.1)
            or daemon.client.status()["events_used"]
        )
    )
    links = [str(link.readlink()) for link in Path(f"/proc/{daemon.pid}/fd").iterdir()]
    sockets = {link[len("socket:[") : -1] for link in links if link.startswith("socket:")}
    assert sockets and sockets <= set(Path("/proc/net/unix").read_text().split())
    daemon.terminate()
    assert daemon.wait() == 0
    files = [
        path for path in home.rglob("*") if path.is_file() and path.stat().st_size and path != daemon.log
    ]
    assert [(path.name, path.stat().st_mode & 0o777) for path in files] == [("default.pace", 0o600)]


@pytest.mark.slow
def test_profile_use_switches_the_calibration_and_a_full_disk_fails_a_reset(
    start_daemon, trained_profile, home, capsys, monkeypatch
):
    event_count = profiles.summarise_profile(trained_profile).events
    daemon = start_daemon()
    monkeypatch.chdir(home)
    invoke_cli("profile", "use", trained_profile.name)
    assert read_valid_sample(daemon.client) and daemon.client.status()["profile"] == str(trained_profile)
    invoke_cli("profile", "use", "guest")
    assert "Using the new, empty profile" in capsys.readouterr().err
    assert daemon.client.status()["events_used"] == 0
    daemon.client.use_profile(trained_profile)
    resource.prlimit(daemon.pid, resource.RLIMIT_FSIZE, (8192, resource.RLIM_INFINITY))
    with pytest.raises(InputError, match="cannot write the profile"):
        invoke_cli("reset")
    assert profiles.summarise_profile(trained_profile).events == event_count


def test_setup_name_ignores_a_given_screen_size_and_accepts_those_of_earlier_runs(video, camera):
    monitor = DaemonOptions(screen="1920x1080", screen_mm="527x296").select_monitor()
    assert monitor.screen == Screen(1920, 1080, size_mm=(527, 296))
    assert list_setup_names(camera, monitor) == ["camera on screen", "camera on screen 527x296 mm"]
    assert list_setup_names(open_source(str(video)), monitor) == [SETUP, f"{SETUP} 527x296 mm", ""]
