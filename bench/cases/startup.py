"""Time from process start to the first tracked frame, and peak memory, against EyeTrax."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np

from bench.peers.environments import EYETRAX, find_peer_python
from bench.peers.trackers.pace import SCREEN
from bench.peers.worker import Worker, start_pace_worker
from bench.report import Options, Row
from bench.timing import interleaved
from bench.training import get_event_count, trained_profile
from pace_core.simulation import Face, SimulatedUser, Webcam

ROUND_COUNT = 5
TRACKING_DURATION_S, QUICK_TRACKING_DURATION_S = 20, 0.3
FPS = 30
TIMEOUT_S = 120

WorkerFactory = Callable[[], Worker]


def run(options: Options) -> list[Row]:
    trained_label = f"{get_event_count(options)} events"
    # Only the last memory run sends clicks, so all runs can share one copy of the profile.
    pace_factories: dict[str, WorkerFactory] = {
        trained_label: partial(start_pace_worker, trained_profile(options))
    }
    if not options.quick:
        pace_factories["new user"] = partial(start_pace_worker, None)
    factories = dict(pace_factories)
    if peer_python := find_peer_python(EYETRAX, install=not options.quick):
        factories[EYETRAX.name] = partial(Worker, peer_python, EYETRAX.tracker)

    frame = Webcam(SCREEN).render(Face((SCREEN.width / 2, SCREEN.height / 2)))
    contenders = {name: partial(_track_first_frame, factory, frame) for name, factory in factories.items()}
    seconds = interleaved(contenders, 1 if options.quick else ROUND_COUNT, clock=time.perf_counter)
    peer_s = seconds.get(EYETRAX.name)
    rows = [
        Row(f"Start to first tracked frame, {name}", "s", seconds[name], EYETRAX.name, peer_s, simulated=True)
        for name in pace_factories
    ]

    duration_s = QUICK_TRACKING_DURATION_S if options.quick else TRACKING_DURATION_S
    peer_mib = None
    if peer_python:
        peer_mib = _measure_peak_mib(factories[EYETRAX.name], duration_s, send_clicks=False)
    for send_clicks in (True,) if options.quick else (False, True):
        pace_mib = _measure_peak_mib(factories[trained_label], duration_s, send_clicks)
        measure = f"Peak memory {'tracking and learning' if send_clicks else 'tracking'}, {trained_label}"
        rows.append(Row(measure, "MiB", pace_mib, EYETRAX.name, peer_mib, simulated=True))
    return rows


def _track_first_frame(start_worker: WorkerFactory, frame: np.ndarray) -> None:
    """Start a worker and send it `frame`, a BGR image of shape (480, 640, 3), until it is tracked."""
    with start_worker() as worker:
        for index in range(TIMEOUT_S * FPS):
            if worker.call("track_frame", frame, index / FPS):
                return
            time.sleep(1 / FPS)
    raise RuntimeError(f"no frame was tracked within TIMEOUT_S={TIMEOUT_S}")


def _measure_peak_mib(start_worker: WorkerFactory, duration_s: float, send_clicks: bool) -> float:
    with start_worker() as worker:
        for shot in SimulatedUser(SCREEN, seed=1, fps=FPS).frames(duration_s):
            worker.call("track_frame", shot.frame, shot.t)
            for event in shot.events if send_clicks else ():
                worker.call("push_click", event.x, event.y, event.t)
        if send_clicks:
            worker.call("count_used_events")  # waits for training to finish
        return worker.call("get_peak_memory") / 2**20
