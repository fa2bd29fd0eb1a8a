"""The memory of a default `pace run` under Xvfb, in real time, with its listeners and its monitor tracking.

Real clicks arrive every few seconds while the model is frozen, so that the training set does not grow.
`daemon_soak` covers learning.
"""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np

from bench.daemon_process import read_memory_mb, run_daemon, write_simulated_video
from bench.peers.trackers.pace import SCREEN
from bench.report import Options, Row
from bench.training import trained_profile
from pace_core.simulation import SimulatedUser

DURATION_S, QUICK_DURATION_S, CLICK_INTERVAL_S = 900, 1, 3.0


def run(options: Options) -> list[Row]:
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        raise RuntimeError("Xvfb and xdotool are not installed")
    duration_s = QUICK_DURATION_S if options.quick else DURATION_S
    video, _ = write_simulated_video(options.work, min(duration_s, 10), SimulatedUser(SCREEN))
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", "1920x1080x24", "-noreset", "-nolisten", "tcp"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        assert server.stdout
        desktop = {
            "DISPLAY": f":{server.stdout.readline().strip()}",
            "XDG_SESSION_TYPE": "x11",
            "WAYLAND_DISPLAY": "",
        }
        try:
            with patch.dict(os.environ, desktop):
                memory_mb = _sample_memory(video, trained_profile(options), duration_s)
        finally:
            server.terminate()
    times_s, resident_mb = memory_mb[len(memory_mb) // 3 :].T  # after the profile has loaded
    growth = 3600 * np.polyfit(times_s, resident_mb, 1)[0]
    return [
        Row(f"Memory after {duration_s} s under X11", "MB", resident_mb[-1], simulated=True),
        Row("Its growth in the last two thirds", "MB/h", growth, simulated=True),
    ]


def _sample_memory(video: Path, profile: Path, duration_s: float) -> np.ndarray:
    """Return rows of seconds and resident MB."""
    rng, rows, start_time = random.Random(0), list[tuple[float, float]](), time.monotonic()
    with run_daemon(video, profile, "--no-learning", uses_desktop=True) as (process, client):
        while (
            (elapsed_s := time.monotonic() - start_time) < duration_s
            or not client.status()["events_seen"]
            or len(rows) < 3
        ):
            point = str(rng.randrange(SCREEN.width)), str(rng.randrange(SCREEN.height))
            subprocess.run(["xdotool", "mousemove", *point, "click", "1"], check=True)
            time.sleep(min(CLICK_INTERVAL_S, duration_s / 2))
            rows.append((elapsed_s, read_memory_mb(process.pid)[0]))
            if elapsed_s > duration_s + 60:
                raise RuntimeError(f"no click reached the engine: {client.status()['mouse']}")
    return np.array(rows)
