"""Fixtures for tests that need a user directory, a video, a trained profile or a daemon process."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import pytest

from pace_core.simulation import Face, Webcam
from tests.helpers import SCREEN, SETUP, create_steady_user, try_connect, wait_until


@pytest.fixture
def home(monkeypatch):
    """Isolate PACE's directories, display and bus. The path is short, as a socket's must be."""
    with tempfile.TemporaryDirectory(prefix="pace-") as directory:
        for name in ("XDG_RUNTIME_DIR", "XDG_DATA_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "HOME"):
            monkeypatch.setenv(name, directory)
        desktop_variables = (
            "DISPLAY WAYLAND_DISPLAY XDG_SESSION_TYPE DBUS_SESSION_BUS_ADDRESS AT_SPI_BUS_ADDRESS PACE_SOCKET"
        )
        for name in desktop_variables.split():
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={directory}/system-bus")
        yield Path(directory)


@pytest.fixture(scope="session")
def fixation_frames():
    """One second of frames of a user who fixates (700, 400)."""
    webcam = Webcam(SCREEN)
    return [webcam.render(Face((700, 400))) for _ in range(30)]


@pytest.fixture(scope="session")
def video(fixation_frames, tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "a fixation é.avi"
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480))
    for frame in fixation_frames:
        writer.write(frame)
    writer.release()
    return path


@pytest.fixture(scope="session")
def _trained_profile_template(tmp_path_factory):
    from pace_core import Engine

    path = tmp_path_factory.mktemp("trained") / "trained.pace"
    with Engine(SCREEN, path, background=False, setup=SETUP) as engine:
        for simulated in create_steady_user(fps=15, click_interval_s=0.1).frames(14):
            engine.push_frame(simulated.frame, simulated.t)
            for event in simulated.events:
                engine.push_event(event.kind, event.x, event.y, event.t)
    return path


@pytest.fixture
def trained_profile(_trained_profile_template, home):
    """A profile that gives gaze for `video`."""
    return Path(shutil.copy(_trained_profile_template, home))


@pytest.fixture
def start_daemon(video, home):
    """Start `pace run` on the video. After a frame, return the process with its `client` and `log`."""
    processes = []

    def start_process(*arguments, screen=("--screen", "1920x1080"), **options):
        log, socket = home / f"{len(processes)}.log", home / f"{len(processes)}.sock"
        command = ["run", "--source", video, "--loop", *screen, "--socket", socket, *arguments]
        with log.open("w") as log_file:
            process = subprocess.Popen(
                [sys.executable, "-m", "pace_core", *map(str, command)], stderr=log_file, **options
            )
        processes.append(process)

        process.client, process.log = wait_until(lambda: try_connect(socket, process, log)), log
        wait_until(lambda: process.client.status()["frames"])
        os.environ["PACE_SOCKET"] = str(socket)
        return process

    yield start_process
    os.environ.pop("PACE_SOCKET", None)
    for process in processes:
        process.kill()
        process.wait()
        if hasattr(process, "client"):
            process.client.close()
