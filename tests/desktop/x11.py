"""A private X server and session bus, and their client programs."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.helpers import TIMEOUT_S

PROGRAMS = ("Xvfb", "xdotool", "xrandr", "dbus-daemon", "mousepad")
MARKS = [
    pytest.mark.slow,
    pytest.mark.skipif(not all(map(shutil.which, PROGRAMS)), reason=f"needs {', '.join(PROGRAMS)}"),
]


class Desktop:
    def __init__(self, monkeypatch, home):
        self._processes = []
        self.server = self.start_process(
            "Xvfb", "-displayfd", 1, "-screen", 0, "1920x1080x24", "-noreset", "-nolisten", "tcp"
        )
        monkeypatch.setenv("DISPLAY", f":{self.server.stdout.readline().strip()}")
        for name, value in (
            ("GSETTINGS_BACKEND", "memory"),
            ("GDK_BACKEND", "x11"),
            ("GIO_USE_VFS", "local"),
        ):
            monkeypatch.setenv(name, value)
        monkeypatch.delenv("NO_AT_BRIDGE", raising=False)
        bus = self.start_process(
            "dbus-daemon", "--session", "--print-address", f"--address=unix:path={home}/bus"
        )
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus.stdout.readline().strip())

    def start_process(self, *command, **variables):
        self._processes.append(
            subprocess.Popen(
                list(map(str, command)),
                env=os.environ | variables,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                start_new_session=True,
            )
        )
        return self._processes[-1]

    def run_command(self, command, *arguments):
        command = [*command.split(), *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True, text=True, timeout=TIMEOUT_S).stdout

    def focus_window(self, title, x, y):
        window = self.run_command("xdotool search --sync --onlyvisible --name", title).split()[-1]
        self.run_command("xdotool windowmove --sync", window, x, y, "windowfocus", "--sync", window)
        return window

    def open_password_window(self, x, y):
        """Start password_window.py, focus its field, and return its process."""
        process = self.start_process(sys.executable, Path(__file__).with_name("password_window.py"))
        self.focus_window("Password", x, y)
        return process

    def close(self):
        for process in reversed(self._processes):
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            process.wait()
            process.stdout.close()
