"""The daemon's memory over eight hours of its clock, run at maximum speed.

Each minute a simulated user clicks for 15 s in front of a 720p camera at 10 fps; then no frames arrive.
Frames pass through the ring, the tracker and the hub, and clicks through the trainer into a profile.
"""

import itertools
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from bench.daemon_process import read_memory_mb, write_simulated_video
from bench.peers.trackers.pace import SCREEN
from bench.report import Options, Row
from pace_core import Engine, Event
from pace_core.camera.capture import Capture
from pace_core.camera.video_source import VideoSource
from pace_core.live.hub import Hub
from pace_core.live.tracker import Tracker
from pace_core.recordings.video import Video
from pace_core.simulation import SimulatedUser

MINUTES, QUICK_MINUTES = 480, 2
FPS = 10
ACTIVE_S, QUICK_ACTIVE_S = 15, 1
VIDEO_S = 240


def run(options: Options) -> list[Row]:
    minutes, active_s = (QUICK_MINUTES, QUICK_ACTIVE_S) if options.quick else (MINUTES, ACTIVE_S)
    user = SimulatedUser(SCREEN, seed=3, size=(1280, 720), fps=FPS, click_interval_s=0.1)
    video, truths = write_simulated_video(options.work, 2 * active_s if options.quick else VIDEO_S, user)
    schedule = [(truth.t, truth.events) for truth in truths]
    # A fresh process, so that the memory is the daemon's alone.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        log = np.array(
            pool.submit(
                _run_soak_test, video, schedule, options.work / "soak.pace", minutes, active_s
            ).result()
        )
    seen, used, resident, peak = log.T
    full_minute = min(int(np.argmax(used >= 0.95 * used.max())), minutes - 2)
    first_half, second_half = np.array_split(resident[full_minute:], 2)
    return [
        Row(f"{minutes} accelerated minutes: {measure}", unit, float(figure), simulated=True)
        for measure, unit, figure in (
            ("clicks", "events", seen[-1]),
            ("training set at the end", "events", used[-1]),
            ("training set full after", "min", full_minute + 1),
            ("median memory, first half of the time since full", "MB", np.median(first_half)),
            ("median memory, second half", "MB", np.median(second_half)),
            ("peak memory", "MB", peak[-1]),
            ("profile on disk", "MB", (options.work / "soak.pace").stat().st_size / 1e6),
        )
    ]


def _run_soak_test(
    video: Path, schedule: list[tuple[float, tuple[Event, ...]]], profile: Path, minutes: int, active_s: int
) -> list[tuple[int, int, float, float]]:
    """Return, for each minute, the events seen and used, and the resident and peak memory in MB."""
    now, log, rng = 0.0, [], np.random.default_rng(0)
    hub, capture = Hub(SCREEN, lambda: now), Capture(VideoSource(Video(video)))
    frames = itertools.chain.from_iterable(
        zip(Video(video), schedule, strict=True) for _ in itertools.count()
    )
    with Engine(SCREEN, profile) as engine:
        tracker = Tracker(engine, hub, capture)
        for minute in range(minutes):
            for (frame, _), (t, events) in itertools.islice(frames, active_s * FPS):
                now += 1 / FPS
                for event in events:
                    x, y = rng.normal((event.x, event.y), 10)  # the video repeats, but no click does
                    hub.send_event(event.kind, x, y, now + event.t - t)
                capture.ring.put_frame(frame, now)
                tracker.run_step(capture.ring.take_frame(0))
            engine.wait()
            while now < 60 * (minute + 1):
                now += 1 / FPS
                tracker.run_step(None)
            status = hub.get_status()
            if status["fault"]:
                raise RuntimeError(status["fault"])
            log.append((status["events_seen"], status["events_used"], *read_memory_mb(os.getpid())))
            if minute % 60 == 59:
                print(f"Hour {minute // 60 + 1}: {log[-1][2]:.0f} MB", file=sys.stderr)
    return log
