"""CPU time of the whole `pace run` process on 720p Motion JPEG at 30 fps, against a loop round EyeTrax.

Both play the file in real time, in alternating rounds. PACE has a full training set, and a client that reads
every sample. With the simulated video it is also measured in standby and while paused, as is its recording.
"""

import os
import subprocess
import time
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import cv2

from bench.cases.frame import calibrate_peer
from bench.daemon_process import run_daemon
from bench.peers.environments import EYETRAX
from bench.peers.trackers.pace import SCREEN
from bench.peers.worker import Worker, start_peer_workers
from bench.report import Options, Row
from bench.training import trained_profile
from pace_core.live import Client
from pace_core.live.frame_backlog import RETENTION_S
from pace_core.live.frame_stage import STANDBY_DELAY_S
from pace_core.recordings.recording import PIXELS_FILE
from pace_core.recordings.video import Video
from pace_core.simulation import SimulatedUser

SIZE, FPS = (1280, 720), 30
ROUND_COUNT, ROUND_S, QUICK_ROUND_S = 3, 4.0, 0.3


def run(options: Options) -> list[Row]:
    rows: list[Row] = []
    with start_peer_workers([EYETRAX], options) as peers:
        if peer := peers.get(EYETRAX.name):
            calibrate_peer(peer)
        for name, video in _write_videos(options):
            rows += _measure_video(options, name, video, peer)
    return rows


def _write_videos(options: Options) -> Iterator[tuple[str, Path]]:
    """Real videos are cropped to 16:9, scaled, and encoded as a webcam does."""
    sources = {
        "simulated": (shot.frame for shot in SimulatedUser(SCREEN, seed=1, size=SIZE, fps=FPS).frames())
    }
    for path in sorted((options.data / "video").glob("*.mp4")) if options.data and not options.quick else ():
        sources[path.stem] = (frame for frame, _ in Video(path))
    for name, frames in sources.items():
        writer = cv2.VideoWriter(
            str(video := options.work / f"{name}.avi"), cv2.VideoWriter.fourcc(*"MJPG"), FPS, SIZE
        )
        for frame in islice(frames, 10 if options.quick else int(ROUND_COUNT * ROUND_S * FPS)):
            top = max(len(frame) - frame.shape[1] * SIZE[1] // SIZE[0], 0) // 2
            writer.write(cv2.resize(frame[top : len(frame) - top], SIZE))
        writer.release()
        yield name, video


def _measure_video(options: Options, name: str, video: Path, peer: Worker | None) -> Iterator[Row]:
    round_count, round_s = (1, QUICK_ROUND_S) if options.quick else (ROUND_COUNT, ROUND_S)
    is_simulated, ours_s, theirs_s = name == "simulated", 0.0, 0.0
    with run_daemon(video, trained_profile(options)) as (process, client):
        while client.status()["loading"]:
            time.sleep(0.1)
        for _ in range(round_count):
            client.resume()
            start_s, deadline = read_cpu_time(process), time.monotonic() + round_s
            next(sample for sample in client.samples() if sample.t > deadline)
            ours_s += read_cpu_time(process) - start_s
            client.pause()
            theirs_s += peer.call("time_playback", str(video), round_s) if peer else 0
        percent = 100 / (round_count * round_s)
        measure = f"pace run, {name}"
        yield Row(
            measure, "% of a core", percent * ours_s, EYETRAX.name, percent * theirs_s or None, is_simulated
        )
        if options.quick or not is_simulated:
            return
        paused_s = _measure_cpu_time(process, round_count * round_s)
        client.resume()
        client.close()
        time.sleep(STANDBY_DELAY_S + RETENTION_S)
        standby_s = _measure_cpu_time(process, round_count * round_s)
        with Client(client.path) as second_client:
            if second_client.status()["camera"] != "ok":
                raise RuntimeError("the daemon had no frames in standby")
    yield Row(
        f"{measure}, in standby with no events", "% of a core", percent * standby_s, simulated=is_simulated
    )
    yield Row("pace run, paused", "% of a core", percent * paused_s, simulated=True)
    recording = options.work / f"{name}-recording"
    with run_daemon(video, options.work / f"{name}.pace", "--record", str(recording)) as (_, client):
        time.sleep(round_s)
        client.pause()
        frame_bytes = (recording / PIXELS_FILE).stat().st_size / client.status()["frames"]
    yield Row(f"{measure}, recording", "GB/h", frame_bytes * FPS * 3600 / 1e9, simulated=is_simulated)


def _measure_cpu_time(process: "subprocess.Popen[bytes]", duration_s: float) -> float:
    start_s = read_cpu_time(process)
    time.sleep(duration_s)
    return read_cpu_time(process) - start_s


def read_cpu_time(process: "subprocess.Popen[bytes]") -> float:
    """Return the user and system seconds of all threads."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
