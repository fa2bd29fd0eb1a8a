"""`kill -9` at random times, while the daemon starts or stores clicks; and the restart after each."""

import math
import random
import time
from pathlib import Path

from bench.daemon_process import run_daemon, write_simulated_video
from bench.peers.trackers.pace import SCREEN
from bench.report import Options, Row
from bench.training import get_event_count, trained_profile
from pace_core import ProfileError, profiles
from pace_core.live import Client
from pace_core.simulation import SimulatedUser

KILL_COUNT, QUICK_KILL_COUNT = 50, 1
MAX_UPTIME_S, QUICK_UPTIME_S = 1.5, 0.5
# The fraction of kills sent as soon as the socket exists, while the profile is still loading.
EARLY_KILL_FRACTION = 0.2
# The other kills wait for this many new models, so the profile is loaded and clicks are being stored.
NEW_MODEL_COUNT = 2


def run(options: Options) -> list[Row]:
    rng = random.Random(0)
    video, _ = write_simulated_video(options.work, 0.3 if options.quick else 3, SimulatedUser(SCREEN, seed=1))
    profile = trained_profile(options)
    kill_count = QUICK_KILL_COUNT if options.quick else KILL_COUNT
    intact_count = in_transaction_count = 0
    start_durations_s: list[float] = []
    loss_durations_s = [0.0]
    for _ in range(kill_count):
        uptime_s = rng.uniform(0, QUICK_UPTIME_S if options.quick else MAX_UPTIME_S)
        previous = _read_points(profile)
        clicks: dict[tuple[float, float], float] = {}
        launch_time = time.monotonic()
        with run_daemon(video, profile) as (process, client):
            if start_durations_s and rng.random() < EARLY_KILL_FRACTION:
                time.sleep(uptime_s / 10)
            else:
                next(sample for sample in client.samples() if sample.valid)
                start_durations_s.append(time.monotonic() - launch_time)
                clicks = _send_clicks(
                    client, rng, uptime_s, after_models=0 if options.quick else NEW_MODEL_COUNT
                )
            process.kill()
            kill_time = time.monotonic()
        in_transaction_count += Path(f"{profile}-journal").exists()
        try:
            stored = _read_points(profile)
        except ProfileError:
            break
        # A full training set replaces old examples with new ones, and never shrinks by more than a batch.
        intact_count += len(stored) >= 0.9 * len(previous)
        newest = max((t for point, t in clicks.items() if point in stored), default=0.0)
        loss_durations_s += [kill_time - t for t in clicks.values() if t > newest]
    name = f"{kill_count} kills, {get_event_count(options)} events"
    return [
        Row(f"{name}: {measure}", unit, figure, simulated=True)
        for measure, unit, figure in (
            ("profile whole afterwards", "kills", intact_count),
            ("inside a transaction", "kills", in_transaction_count),
            ("most time from the first click not stored to the kill", "s", max(loss_durations_s)),
            (
                "median from restart to valid gaze",
                "s",
                sorted(start_durations_s)[len(start_durations_s) // 2],
            ),
            ("longest from restart to valid gaze", "s", max(start_durations_s)),
        )
    ]


def _send_clicks(
    client: Client, rng: random.Random, uptime_s: float, after_models: int
) -> dict[tuple[float, float], float]:
    """Click at every fourth frame until `uptime_s` after that many new models. Returns each point's time."""
    clicks, end = {}, math.inf
    first_version = client.status()["model_version"]
    for count, sample in enumerate(client.samples()):
        if sample.model_version >= first_version + after_models:
            end = min(end, sample.t + uptime_s)
        if sample.t > end:
            break
        if count % 4 == 0:
            x, y = rng.uniform(0, SCREEN.width), rng.uniform(0, SCREEN.height)
            client.event("click", x, y)
            clicks[SCREEN.to_fraction(x, y)] = time.monotonic()
    time.sleep(rng.uniform(0, 0.03))  # desynchronise the kill from the frames
    return clicks


def _read_points(profile: Path) -> set[tuple[float, float]]:
    """Return the stored points. Reading verifies the file's structure and every example's checksum."""
    return {(point.x, point.y) for point in profiles.summarise_profile(profile).points}
