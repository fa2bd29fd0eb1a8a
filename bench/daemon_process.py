"""Runs `pace run` as a subprocess, with a simulated video as its source."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.peers.trackers.pace import SCREEN
from pace_core import PaceError
from pace_core.live import Client
from pace_core.simulation import FrameTruth, SimulatedUser
from pace_core.simulation.saving import write_video


def write_simulated_video(
    directory: Path, duration_s: float, user: SimulatedUser
) -> tuple[Path, list[FrameTruth]]:
    """Write Motion JPEG, as a webcam sends it. Return its path and the ground truth for each frame."""
    video = directory / f"{user.fps}-fps.avi"
    return video, write_video(user, video, video.with_suffix(".csv"), duration_s)


def read_memory_mb(pid: int) -> tuple[float, float]:
    """Return a process's resident memory and its peak."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    resident, peak = (int(fields[name].split()[0]) * 1024 / 1e6 for name in ("VmRSS", "VmHWM"))
    return resident, peak


@contextmanager
def run_daemon(
    video: Path, profile: Path, *options: str, uses_desktop: bool = False
) -> Iterator[tuple[subprocess.Popen[bytes], Client]]:
    """Yield the daemon, looping `video`, and a client. Like an Engine, it uses the unnamed setup."""
    with TemporaryDirectory(prefix="pace-") as directory:
        socket = Path(directory, "socket")
        command = [sys.executable, "-m", "pace_core", "run", "--config", os.devnull, "--loop", "--setup", ""]
        command += [] if uses_desktop else ["--no-input", "--screen", f"{SCREEN.width}x{SCREEN.height}"]
        command += ["--source", str(video), "--profile", str(profile), "--socket", str(socket), *options]
        with (
            Path(directory, "log").open("w+") as log,
            subprocess.Popen(command, stderr=log, env=os.environ | {"XDG_STATE_HOME": directory}) as process,
        ):
            try:
                while process.poll() is None:
                    with suppress(PaceError):
                        client = Client(socket)
                        break
                    time.sleep(0.01)
                else:
                    raise RuntimeError(
                        f"pace run exited with {process.returncode}: {Path(log.name).read_text()}"
                    )
                with client:
                    yield process, client
            finally:
                process.terminate()
