"""CPU time per frame, from pixels to smoothed gaze, against EyeTrax and FaceMesh (landmarks only)."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path

import cv2
import numpy as np

from bench.peers.environments import EYETRAX, FACEMESH
from bench.peers.trackers.pace import SCREEN
from bench.peers.worker import PACE, Worker, start_pace_worker, start_peer_workers
from bench.report import Options, Row
from bench.training import get_event_count, trained_profile
from pace_core.recordings.video import Video
from pace_core.simulation import SimulatedUser, Webcam

PEERS = (FACEMESH, EYETRAX)
FRAME_SIZES = ((640, 480), (1280, 720), (1920, 1080))
FPS = 30
# Contenders alternate on the same short batches, so that changes in machine load affect all of them equally.
FRAMES_PER_ROUND = 10
ROUND_COUNT, QUICK_ROUND_COUNT = 30, 1
# A tracker that loses the face skips work, so its time would be an underestimate.
MIN_TRACKED_FRACTION = 0.9


@dataclass(frozen=True)
class Scene:
    """A named sequence of BGR `frames`, each uint8 with shape (height, width, 3)."""

    name: str
    frames: Iterator[np.ndarray]
    simulated: bool = True
    has_face: bool = True


def run(options: Options) -> list[Row]:
    rows, timestamps = [], (index / FPS for index in count())
    round_count = QUICK_ROUND_COUNT if options.quick else ROUND_COUNT
    with start_pace_worker(trained_profile(options)) as pace, start_peer_workers(PEERS, options) as peers:
        if (events_used := pace.call("count_used_events")) < get_event_count(options):
            raise RuntimeError(f"the trained profile has {events_used} of {get_event_count(options)} events")
        if EYETRAX.name in peers:
            calibrate_peer(peers[EYETRAX.name])
        for scene in _generate_scenes(options):
            cpu_ms, tracked = _time_workers({PACE: pace, **peers}, scene, timestamps, round_count)
            if scene.simulated and scene.has_face and min(tracked.values()) < MIN_TRACKED_FRACTION:
                raise RuntimeError(f"{scene.name}: tracked fraction below {MIN_TRACKED_FRACTION}: {tracked}")
            measure = f"{scene.name}, {events_used} events"
            rows += [
                Row(measure, "CPU ms", cpu_ms[PACE], peer.name, cpu_ms.get(peer.name), scene.simulated)
                for peer in PEERS
            ]
            if not scene.simulated:
                untracked = {name: 100 * (1 - fraction) for name, fraction in tracked.items()}
                measure = f"{scene.name}, unanswered"
                rows.append(Row(measure, "%", untracked[PACE], EYETRAX.name, untracked.get(EYETRAX.name)))
    return rows


def _time_workers(
    workers: dict[str, Worker], scene: Scene, timestamps: Iterator[float], round_count: int
) -> tuple[dict[str, float], dict[str, float]]:
    """Return each worker's mean CPU milliseconds per frame, and the fraction of frames that it tracked.

    Round 0 includes the face detection and is not counted.
    """
    cpu_s, tracked_counts, frame_count = dict.fromkeys(workers, 0.0), dict.fromkeys(workers, 0), 0
    for round_index in range(round_count + 1):
        frames = list(islice(scene.frames, FRAMES_PER_ROUND))
        times = list(islice(timestamps, len(frames)))
        order = reversed(workers) if round_index % 2 else workers
        results = {name: workers[name].call("time_frames", frames, times) for name in order}
        if round_index == 0:
            continue
        frame_count += len(frames)
        for name, (seconds, tracked_count) in results.items():
            cpu_s[name] += seconds
            tracked_counts[name] += tracked_count
    return (
        {name: 1000 * cpu_s[name] / frame_count for name in workers},
        {name: tracked_counts[name] / frame_count for name in workers},
    )


def calibrate_peer(peer: Worker) -> None:
    """Fit to 10 frames: a linear model's cost per frame is independent of the size of its training set."""
    shots = list(SimulatedUser(SCREEN, fps=1).frames(10))
    features = np.array([peer.call("extract_features", shot.frame, shot.t) for shot in shots])
    peer.call("calibrate", features, np.array([shot.gaze for shot in shots]))


def _generate_scenes(options: Options) -> Iterator[Scene]:
    for size in FRAME_SIZES[:1] if options.quick else FRAME_SIZES:
        shots = SimulatedUser(SCREEN, seed=1, size=size, fps=FPS).frames()
        yield Scene(f"Frame at {size[1]}p", (shot.frame for shot in shots))
    video_paths = sorted((options.data / "video").glob("*.mp4")) if options.data else []
    for path in video_paths[-1:] if options.quick else video_paths:
        yield from _generate_video_scenes(path)
    webcam = Webcam(SCREEN)
    yield Scene("Frame at 480p with no face", (webcam.render() for _ in count()), has_face=False)


def _generate_video_scenes(path: Path) -> Iterator[Scene]:
    """Yield the video scaled to each of `FRAME_SIZES` with its aspect ratio, or unscaled if there is none."""
    video = Video(path)
    width, height = video.size
    for size in [size for size in FRAME_SIZES if size[0] * height == size[1] * width] or [video.size]:
        yield Scene(
            f"{path.name} at {size[1]}p", (cv2.resize(frame, size) for frame, _ in video), simulated=False
        )
