"""The error and CPU time with patch tracking, against running the mesh on every frame."""

import math
import time
from collections.abc import Iterable
from itertools import islice, starmap
from pathlib import Path

import numpy as np

from bench.peers.trackers.pace import SCREEN
from bench.report import Options, Row
from bench.timing import interleaved
from pace_core import Engine
from pace_core.recordings.video import Video
from pace_core.simulation import SimulatedUser
from pace_core.vision.encoder import EyeEncoder
from pace_core.vision.image import Image
from pace_core.vision.mesh import MeshLandmarker
from pace_core.vision.observation import CROP_SHAPE
from pace_core.vision.tracker import FaceTracker

PEER = "the mesh on every frame"
SEED_COUNT, DURATION_S, QUICK_DURATION_S = 4, 90, 9
CLICK_INTERVAL_FRAMES, QUICK_FRAME_COUNT = 10, 90
Frames = list[tuple[np.ndarray, float]]


def run(options: Options) -> list[Row]:
    seed_count, seconds = (1, QUICK_DURATION_S) if options.quick else (SEED_COUNT, DURATION_S)
    tracked, baseline = (
        np.mean([_measure_moving_head(seed, seconds, follow) for seed in range(seed_count)], axis=0)
        for follow in (True, False)
    )
    rows = [
        Row("Error with a moving head", "px", tracked[0], PEER, baseline[0], True),
        Row("Frame with a moving head", "CPU ms", tracked[1], PEER, baseline[1], True),
        *_time_networks(),
    ]
    for path in sorted((options.data / "video").glob("webcam-*")) if options.data else []:
        frames = list(islice(Video(path), QUICK_FRAME_COUNT if options.quick else None))
        deviation, noise_floor = _measure_deviations(frames, options.work / f"{path.stem}.pace")
        rows.append(
            Row(
                f"{path.name}: gap to {PEER}, p95",
                "% of diagonal",
                deviation,
                "its gap to itself",
                noise_floor,
            )
        )
    return rows


def _measure_moving_head(seed: int, seconds: float, follow: bool) -> tuple[float, float]:
    """Return the mean error in px and the mean CPU ms per frame, over the last two thirds of the video."""
    errors_px, cpu_times_s = [], []
    with Engine(SCREEN, background=False, follow=follow) as engine:
        for shot in SimulatedUser(SCREEN, seed, identity=seed, click_interval_s=0.9).frames(seconds):
            start = time.process_time()
            sample = engine.push_frame(shot.frame, shot.t)
            if sample.valid and shot.t > seconds / 3:
                cpu_times_s.append(time.process_time() - start)
                errors_px.append(math.dist((sample.x, sample.y), shot.gaze))
            for event in shot.events:
                engine.push_event(event.kind, event.x, event.y, event.t)
    return float(np.mean(errors_px)), 1000 * float(np.mean(cpu_times_s))


def _time_networks() -> Iterable[Row]:
    image = Image(next(SimulatedUser(SCREEN).frames()).frame)
    mesh, encode, crops = MeshLandmarker(), EyeEncoder(), np.ones((2, *CROP_SHAPE), np.float32)
    region = mesh.detect_faces(image)[0]
    networks = {
        "eye encoder": lambda: encode(crops),
        "mesh": lambda: mesh.locate_landmarks(image, region),
        "detector": lambda: mesh.detect_faces(image),
    }
    for name, seconds in interleaved(networks, 5, 20).items():
        yield Row(f"One run of the {name}", "CPU ms", 1000 * seconds, simulated=True)


def _measure_deviations(frames: Frames, profile: Path) -> tuple[float, float]:
    """Train on synthetic clicks that map the iris's range to the whole screen, then predict with that model.

    Returns two 95th percentiles of the distance from the `follow=False` predictions, in % of the diagonal:
    with patch tracking, and with `follow=False` on frames that differ by one grey level of noise.
    """
    tracker, irises = FaceTracker(MeshLandmarker(), follow=False), []
    for frame, t in frames:
        face = tracker.track_face(Image(frame), t)
        irises.append(sum(face[1].iris_offsets) if face else complex(math.nan, math.nan))
    iris_offsets = np.column_stack([np.real(irises), np.imag(irises)])
    low, high = np.nanpercentile(iris_offsets, (1, 99), axis=0)
    points = np.clip((iris_offsets - low) / (high - low), 0, 1) * (SCREEN.width, SCREEN.height)
    with Engine(SCREEN, profile, background=False) as engine:
        for index, (frame, t) in enumerate(frames):
            engine.push_frame(frame, t)
            x, y = np.median(points[max(index - CLICK_INTERVAL_FRAMES + 1, 0) : index + 1], axis=0)
            if index % CLICK_INTERVAL_FRAMES == 0 and math.isfinite(x):
                engine.push_event("click", x, y, t)

    def predict(follow: bool, video: Iterable[tuple[np.ndarray, float]]) -> np.ndarray:
        with Engine(SCREEN, profile, background=False, follow=follow) as engine:
            samples = starmap(engine.push_frame, video)
            return np.array([complex(sample.x, sample.y) for sample in samples]) / SCREEN.diagonal

    rng, reference = np.random.default_rng(0), predict(False, frames)
    noisy = ((frame ^ rng.integers(2, size=frame.shape, dtype=np.uint8), t) for frame, t in frames)
    tracked, repeated = (
        100 * np.nanpercentile(abs(predict(*arguments) - reference), 95)
        for arguments in ((True, frames), (False, noisy))
    )
    return float(tracked), float(repeated)
