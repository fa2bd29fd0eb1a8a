"""CPU time to decode and to replay 1080p video, and to track a small face or search an empty scene."""

import os
import shutil
import subprocess
import sys
import time
from collections import deque
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path

import av
import cv2
import numpy as np

from bench.report import Options, Row
from bench.timing import interleaved
from pace_core import Engine, Screen
from pace_core.recordings.replay import Replay
from pace_core.recordings.video import Video
from pace_core.simulation import SimulatedUser

SCREEN, FPS = Screen(1920, 1080), 30
THUMBNAIL_SIZE = (416, 312)  # the simulated face is then 5% of 1920 px wide


def run(options: Options) -> list[Row]:
    shots = SimulatedUser(SCREEN, fps=FPS).frames()
    frames = [shot.frame for shot in islice(shots, 3 if options.quick else 90)]
    rounds, is_simulated = 1 if options.quick else 5, options.quick or not options.data
    if options.data and not is_simulated:
        path = options.data / "video" / "studio-1080p.mp4"
    else:
        path = options.work / "face.mp4"
        writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), FPS, (1920, 1080))
        for frame in frames:
            writer.write(_place_frame(frame, (1440, 1080)))
        writer.release()
    return [*_time_file(path, rounds, is_simulated), *_time_search(frames, rounds)]


def _place_frame(frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Return a 1080p frame with `frame`, scaled to `size`, in its bottom right corner."""
    canvas = np.full((1080, 1920, 3), 40, np.uint8)
    canvas[-size[1] :, -size[0] :] = cv2.resize(frame, size, interpolation=cv2.INTER_AREA)
    return canvas


def _time_file(path: Path, rounds: int, is_simulated: bool) -> Iterator[Row]:
    def read_with_opencv() -> None:
        capture = cv2.VideoCapture(str(path))
        while capture.read()[0]:
            pass

    def decode_without_conversion() -> None:
        with av.open(path) as container:
            deque(container.decode(video=0), 0)

    contenders = {
        "video": lambda: deque(Video(path), 0),
        "opencv": read_with_opencv,
        "replay": lambda: deque(Replay(path, screen=SCREEN), 0),
        "ffmpeg": decode_without_conversion,
    }
    frame_count = Video(path).frame_count
    ms = {name: 1000 * seconds / frame_count for name, seconds in interleaved(contenders, rounds).items()}
    yield Row("A 1080p frame decoded to BGR", "CPU ms", ms["video"], "OpenCV", ms["opencv"], is_simulated)
    yield Row("A 1080p frame replayed", "CPU ms", ms["replay"], "PyAV decoding", ms["ffmpeg"], is_simulated)
    commands = [[sys.executable, "-m", "pace_core", "replay", str(path), "--screen", "1920x1080"]]
    if shutil.which("ffmpeg"):
        commands.append(["ffmpeg", "-nostdin", "-i", str(path), "-an", "-f", "null", "-"])
    seconds = np.median([list(map(_time_command, commands)) for _ in range(rounds)], axis=0)
    ours, *others = (1000 * seconds / frame_count).tolist()
    measure, theirs = "The same by pace replay, with start-up", others[0] if others else None
    yield Row(measure, "CPU ms", ours, "ffmpeg decoding", theirs, is_simulated)


def _time_command(command: list[str]) -> float:
    """Return the CPU seconds of a process that, like an installed program, may cache its bytecode."""
    environment, before = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}, os.times()
    subprocess.run(command, check=True, capture_output=True, env=environment)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def _time_search(frames: list[np.ndarray], rounds: int) -> Iterator[Row]:
    scenes = {
        "a large face": [_place_frame(frame, (1440, 1080)) for frame in frames],
        "a face of 5% of the width": [_place_frame(frame, THUMBNAIL_SIZE) for frame in frames],
        "no face": [np.full((1080, 1920, 3), 40, np.uint8)] * len(frames),
    }
    for name, scene in scenes.items():
        with Engine(SCREEN, background=False) as engine:
            times, samples = (index / FPS for index in count()), []
            engine.push_frame(scene[0], next(times))
            start_s = time.process_time()
            for _ in range(rounds):
                samples += [engine.push_frame(frame, next(times)) for frame in scene + scene[::-1]]
            cpu_ms = 1000 * (time.process_time() - start_s) / len(samples)
        if any((sample.head is None) != (name == "no face") for sample in samples):
            raise RuntimeError(f"the detections are wrong in the scene with {name}")
        yield Row(f"A 1080p frame with {name}", "CPU ms", cpu_ms, simulated=True)
