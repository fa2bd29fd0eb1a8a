"""`pace run` on 720p video at 30 and 60 fps: rate, drops and latency, with and without retraining.

Latency runs from a frame's time to its sample's arrival in another process, through the local socket. It
excludes decoding, as a video's frame is decoded before it is due. The two conditions alternate. In one, a
click is sent four times a second, which exceeds any sustained use.
"""

import time
from dataclasses import dataclass, field

import numpy as np

from bench.daemon_process import run_daemon, write_simulated_video
from bench.peers.trackers.pace import SCREEN
from bench.report import Options, Row
from bench.training import get_event_count, trained_profile
from pace_core import Sample
from pace_core.live import Client
from pace_core.simulation import SimulatedUser

VIDEO_S = 4
ROUND_COUNT, ROUND_S = 3, 12.0
CLICK_INTERVAL_S = 0.25
# No new model for this long means that retraining has caught up.
IDLE_TIMEOUT_S = 3.0


@dataclass
class RateMeasurement:
    latencies: list[float] = field(default_factory=list)
    seconds: float = 0.0
    dropped: int = 0
    models: int = 0


def run(options: Options) -> list[Row]:
    rows = []
    round_count, round_s, idle_timeout_s = (
        (1, 0.6, 0.1) if options.quick else (ROUND_COUNT, ROUND_S, IDLE_TIMEOUT_S)
    )
    for fps in (30,) if options.quick else (30, 60):
        user = SimulatedUser(SCREEN, seed=1, size=(1280, 720), fps=fps)
        video, _ = write_simulated_video(options.work, 0.3 if options.quick else VIDEO_S, user)
        idle, busy = RateMeasurement(), RateMeasurement()
        with run_daemon(video, trained_profile(options)) as (_, client):
            for _ in range(round_count):
                for measurement in (idle, busy):
                    _wait_for_retraining(client, idle_timeout_s)
                    _measure_round(client, round_s, measurement, clicking=measurement is busy)
        name = f"720p at {fps} fps, {get_event_count(options)} events"
        idle_p99_ms, busy_p99_ms = (
            1000 * float(np.percentile(measurement.latencies, 99)) for measurement in (idle, busy)
        )
        tracked = len(busy.latencies)
        rows += [
            Row(f"{name}: {measure}", unit, figure, simulated=True)
            for measure, unit, figure in (
                ("tracked while retraining", "fps", tracked / busy.seconds),
                ("dropped while retraining", "%", 100 * busy.dropped / (tracked + busy.dropped)),
                ("new models while retraining", "1/s", busy.models / busy.seconds),
                ("median latency while retraining", "ms", 1000 * float(np.median(busy.latencies))),
                ("p99 latency while retraining", "ms", busy_p99_ms),
                ("p99 latency without retraining", "ms", idle_p99_ms),
                ("p99 with retraining over p99 without", "x", busy_p99_ms / idle_p99_ms),
            )
        ]
    return rows


def _wait_for_retraining(client: Client, idle_timeout_s: float) -> None:
    last_change: Sample | None = None
    for sample in client.samples():
        if not sample.valid:
            continue
        if last_change is None or sample.model_version != last_change.model_version:
            last_change = sample
        elif sample.t - last_change.t > idle_timeout_s:
            return


def _measure_round(client: Client, seconds: float, measurement: RateMeasurement, clicking: bool) -> None:
    rng = np.random.default_rng(len(measurement.latencies))
    before = client.status()
    samples = client.samples()
    start = click_time = next(samples).t
    for sample in samples:
        measurement.latencies.append(time.monotonic() - sample.t)
        if sample.t - start >= seconds:
            break
        if clicking and sample.valid and sample.t - click_time >= CLICK_INTERVAL_S:
            click_time = sample.t
            client.event(
                "click", *(rng.normal((sample.x, sample.y), 30).clip(0, (SCREEN.width, SCREEN.height)))
            )
    samples.close()
    after = client.status()
    measurement.seconds += sample.t - start
    measurement.dropped += after["frames_dropped"] - before["frames_dropped"]
    measurement.models += after["model_version"] - before["model_version"]
