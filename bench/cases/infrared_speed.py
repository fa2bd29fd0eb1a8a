"""The infrared tracker's time for a 640x480 stereo pair, and for one prediction against scikit-learn."""

import itertools

import cv2
import numpy as np
from sklearn.svm import SVR

from bench.report import Options, Row
from bench.timing import interleaved
from pace_core import Screen
from pace_core.infrared import GazeModel, InfraredTracker, StereoRig, train
from pace_core.simulation.infrared import EDGES, HEAD, SimulatedEye, protocol, simulated_rig
from pace_core.simulation.infrared_images import render_pair


def run(options: Options) -> list[Row]:
    rig = simulated_rig((640, 480))
    heads, points = protocol(8 if options.quick else 180, (5, 3), seed=0)
    vectors = SimulatedEye().vectors(rig, heads, points, noise_px=0.1)
    models = [train(vectors, points, kernel, EDGES).model for kernel in ("poly", "rbf")]
    rounds = 2 if options.quick else 15
    return [
        _time_stereo_pair(rig, models[1], rounds),
        *(_time_prediction(model, vectors, points, rounds) for model in models),
    ]


def _time_stereo_pair(rig: StereoRig, model: GazeModel, rounds: int) -> Row:
    """Time the pipeline on one core: detection of two eyes in both frames, prediction and smoothing."""
    eye_positions = [HEAD + np.array([side, 0, 0]) for side in (-32, 32)]
    pairs = [
        render_pair(rig, SimulatedEye(), eye_positions, (x, x / 2), seed=x + 150)
        for x in range(-150, 151, 100)
    ]
    frame_indices = itertools.count()
    thread_count = cv2.getNumThreads()
    cv2.setNumThreads(1)
    with InfraredTracker(Screen(1280, 1024), model, rig, background=False) as tracker:

        def push_next_pair() -> None:
            frame_index = next(frame_indices)
            if not tracker.push_frames(*pairs[frame_index % len(pairs)], frame_index / 120).valid:
                raise RuntimeError("the sample is invalid, so the timing would omit prediction")

        seconds = interleaved({"pair": push_next_pair}, rounds, calls=20)["pair"]
    cv2.setNumThreads(thread_count)
    return Row("640x480 stereo pair to a sample", "ms", 1e3 * seconds, "120 pairs a second", 1e3 / 120, True)


def _time_prediction(model: GazeModel, vectors: np.ndarray, points: np.ndarray, rounds: int) -> Row:
    """scikit-learn has the same parameters and rows, and its time excludes standardising the input."""
    standardised = (vectors - model.x.mean) / model.x.scale
    peers = [
        SVR(
            kernel=s.kernel, C=s.cost, epsilon=s.epsilon, gamma=s.gamma, degree=s.degree, coef0=1, tol=0.005
        ).fit(standardised, (values - values.mean()) / values.std())
        for s, values in zip((model.x.settings, model.y.settings), points.T, strict=True)
    ]
    times = interleaved(
        {
            "pace": lambda: model.predict(vectors[:1]),
            "peer": lambda: [p.predict(standardised[:1]) for p in peers],
        },
        rounds,
        calls=100,
    )
    name = f"one prediction, {model.x.settings.kernel} kernel"
    return Row(name, "µs", 1e6 * times["pace"], "scikit-learn", 1e6 * times["peer"], simulated=True)
