"""`pace replay` from file to file, compared with decoding alone, and the accuracy cost of JPEG frames."""

import json
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from bench.report import Options, Row
from pace_core import Engine, Screen
from pace_core.recordings import events
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.recording import PIXELS_FILE, RecordingWriter
from pace_core.recordings.video import Video
from pace_core.simulation import SimulatedUser

SCREEN = Screen(1920, 1080)
SIZE, FPS = (640, 480), 30


def run(options: Options) -> list[Row]:
    work = options.work.resolve()
    true_gaze, live = _write_session(work, seconds=1 if options.quick else 40)
    frame_count = len(true_gaze)
    start = time.perf_counter()
    for _ in Video(work / "run.mp4"):
        pass
    decoding_fps = frame_count / (time.perf_counter() - start)
    video_fps = frame_count / _time_replay(work, "run.mp4", "--screen", "1920x1080", "-o", "video.csv")
    megabytes = (work / "run" / PIXELS_FILE).stat().st_size / frame_count * FPS * 60 / 1e6
    rows = [
        Row(
            "pace replay of a 640x480 video, with start-up",
            "fps",
            video_fps,
            "decoding alone",
            decoding_fps,
            True,
        ),
        Row("A recording's size at 640x480, 30 fps", "MB/min", megabytes, simulated=True),
    ]
    if options.quick:
        return rows
    recording_fps = frame_count / _time_replay(work, "run", "-o", "recording.csv")
    rows.append(Row("pace replay of a recording, with start-up", "fps", recording_fps, simulated=True))
    replayed = read_gaze(work / "recording.csv")
    errors = [
        np.hypot(*(points - true_gaze).T)[frame_count // 2 :]
        for points in (np.c_[replayed.x, replayed.y], live)
    ]
    replay_error, live_error = (float(np.nanmean(error)) for error in errors)
    rows.append(
        Row(
            "Mean error of a recording's replay, second half",
            "px",
            replay_error,
            "the live run",
            live_error,
            True,
        )
    )
    copies = [work / f"copy-{n}" for n in range(4)]
    for copy in copies:
        copy.symlink_to(work / "run")
    batch_fps = len(copies) * frame_count / _time_replay(work, *copies, "--jobs", "2", "-o", "batch")
    return [*rows, Row("pace replay of 4 recordings, --jobs 2", "fps", batch_fps, simulated=True)]


def _write_session(work: Path, seconds: float) -> tuple[np.ndarray, np.ndarray]:
    """Write one run as a recording and as a video with events. Returns the true and the live gaze."""
    video = cv2.VideoWriter(str(work / "run.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), FPS, SIZE)
    true_gaze, live, log = [], [], [events.HEADER]
    with (
        RecordingWriter(work / "run", SCREEN, simulated=True) as writer,
        Engine(SCREEN, background=False) as engine,
    ):
        for simulated in SimulatedUser(SCREEN, size=SIZE, fps=FPS).frames(seconds):
            video.write(simulated.frame)
            writer.add_frame(simulated.frame, simulated.t)
            sample = engine.push_frame(simulated.frame, simulated.t)
            true_gaze.append(simulated.gaze)
            live.append((sample.x, sample.y))
            for event in simulated.events:
                engine.push_event(event.kind, event.x, event.y, event.t)
                writer.add_event(event)
                log.append(events.format_entry(event))
    video.release()
    (work / "run.events.csv").write_text("".join(log))
    return np.array(true_gaze), np.array(live)


def _time_replay(work: Path, *arguments: str | Path) -> float:
    start = time.perf_counter()
    command = [sys.executable, "-m", "pace_core", "replay", *arguments, "--json"]
    results = json.loads(subprocess.run(command, cwd=work, check=False, capture_output=True).stdout)
    # The quick session is too short to give gaze, so its exit status is 1 although the output is written.
    if errors := [result["error"] for result in results if "output" not in result]:
        raise RuntimeError(f"pace replay failed: {errors}")
    return time.perf_counter() - start
