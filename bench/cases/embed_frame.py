"""A frame through libpace in a C program, against the same frame through Engine in a Python one."""

import statistics
from functools import partial
from itertools import islice

from bench.c_host import CHost
from bench.peers.trackers.pace import SCREEN
from bench.peers.worker import start_pace_worker
from bench.report import Options, Row
from bench.training import trained_profile
from pace_core.embed.library import ensure_library
from pace_core.simulation import SimulatedUser

BATCH_FRAMES = 10
BATCH_COUNT, QUICK_BATCH_COUNT = 150, 1


def run(options: Options) -> list[Row]:
    shots = SimulatedUser(SCREEN, seed=1).frames()
    timings: list[tuple[float, float]] = []
    library = ensure_library(options.work / "library")
    with CHost(library, options.work) as host, start_pace_worker(trained_profile(options)) as python:
        host.create(SCREEN, trained_profile(options))
        if not 0 < (event_count := host.get_status().events_used) == python.call("count_used_events"):
            raise RuntimeError("the two engines did not load the same profile")
        runners = (host.push_frames, partial(python.call, "time_frames"))
        for batch_index in range(1 + (QUICK_BATCH_COUNT if options.quick else BATCH_COUNT)):
            frames, times = zip(*((shot.frame, shot.t) for shot in islice(shots, BATCH_FRAMES)), strict=True)
            order = -1 if batch_index % 2 else 1
            results = [push(frames, times) for push in runners[::order]]
            (samples, c_s), (python_s, tracked_count) = results[::order]
            if not 0 < tracked_count == sum(sample.valid or sample.blink for sample in samples):
                raise RuntimeError("the two engines did not both track the face")
            timings.append((c_s, python_s))
    del timings[0]  # it includes the face detection
    c_ms, python_ms = (1000 * statistics.median(s) / BATCH_FRAMES for s in zip(*timings, strict=True))
    overhead_percent = 100 * (statistics.median(c_s / python_s for c_s, python_s in timings) - 1)
    label = f"Frame at 480p through C, {event_count} events"
    return [
        Row(label, "CPU ms", c_ms, "Python", python_ms, simulated=True),
        Row("Extra cost of C, median over turns", "%", overhead_percent, simulated=True),
    ]
