"""The SVR paper's Table I, and the same with noise on the image points, beside a cubic least-squares fit."""

import json
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from bench.polynomial import predict_polynomial
from bench.report import Options, Row
from pace_core.infrared import PinholeCamera, StereoRig, read_looks, train
from pace_core.infrared.svr import KERNELS
from pace_core.recordings.tables import read_table
from pace_core.simulation.infrared import SimulatedEye, protocol, simulated_rig

NOISE_PX = 0.1
SEEDS = 5


@dataclass(frozen=True)
class StereoDataset:
    """The error methods take (n, 5) vectors, and return the test rows' mean absolute error, (2,) mm."""

    rig: StereoRig
    pixels: np.ndarray  # (3, n, 2): the first camera's pupil and glint, and the second's pupil
    targets: np.ndarray  # (n, 2) mm
    is_test: np.ndarray  # (n,)

    def compute_noisy_vectors(self, noise_px: float, seed: int) -> np.ndarray:
        return self.rig.compute_vectors(
            *self.pixels + np.random.default_rng(seed).normal(0, noise_px, self.pixels.shape)
        )

    def measure_svr_error(self, vectors: np.ndarray, kernel: str) -> np.ndarray:
        model = train(vectors[~self.is_test], self.targets[~self.is_test], kernel).model
        return model.compute_errors(vectors[self.is_test], self.targets[self.is_test]).mean(axis=0)

    def measure_cubic_error(self, vectors: np.ndarray) -> np.ndarray:
        predicted = predict_polynomial(
            vectors[~self.is_test], self.targets[~self.is_test], vectors[self.is_test], degree=3
        )
        return np.abs(predicted - self.targets[self.is_test]).mean(axis=0)


def run(options: Options) -> list[Row]:
    if options.data and not options.quick:
        dataset, source = _read_dataset(options.data / "infrared" / "stereo"), "pyetsimul"
    else:
        dataset, source = _simulate_dataset(8 if options.quick else 180), "own eye"
    clean = dataset.compute_noisy_vectors(0, 0)
    results = {
        f"{k} kernel": (dataset.measure_svr_error(clean, k), dataset.measure_cubic_error(clean))
        for k in KERNELS
    }
    noisy = [dataset.compute_noisy_vectors(NOISE_PX, seed) for seed in range(1 if options.quick else SEEDS)]
    results[f"{NOISE_PX} px of noise, kernel by cross-validation"] = (
        np.mean([dataset.measure_svr_error(vectors, "auto") for vectors in noisy], axis=0),
        np.mean([dataset.measure_cubic_error(vectors) for vectors in noisy], axis=0),
    )
    return [
        Row(f"{axis} error, {name} ({source})", "mm", svr[i], "cubic least squares", cubic[i], simulated=True)
        for name, (svr, cubic) in results.items()
        for i, axis in enumerate("xy")
    ]


def _read_dataset(directory: Path) -> StereoDataset:
    labelled = read_looks(directory / "samples.csv")
    names = [[f"{point}_{axis}" for axis in "uv"] for point in ("pupil0", "glint0", "pupil1")]
    table = read_table(directory / "samples.csv", [name for pair in names for name in pair])
    projections = json.loads((directory / "rig.json").read_text())
    rig = StereoRig(
        _decompose_projection(np.array(projections["P0"])), _decompose_projection(np.array(projections["P1"]))
    )
    pixels = np.array([np.column_stack([table[u], table[v]]) for u, v in names])
    return StereoDataset(rig, pixels, labelled.targets, labelled.held_out)


def _decompose_projection(projection: np.ndarray) -> PinholeCamera:
    matrix = np.diag([1, 1, 0]) @ np.abs(cv2.decomposeProjectionMatrix(projection)[0]) + np.diag([0, 0, 1])
    pose = np.linalg.solve(matrix, projection)
    return PinholeCamera(matrix, rotation=pose[:, :3], translation=pose[:, 3])


def _simulate_dataset(position_count: int) -> StereoDataset:
    rig, eye = simulated_rig(), SimulatedEye()
    splits = (
        protocol(position_count, (5, 3), seed=0),
        protocol(position_count // 6, (6, 5), seed=1, reach=0.8),
    )
    heads, points = (np.vstack(arrays) for arrays in zip(*splits, strict=True))
    return StereoDataset(
        rig, eye.project_points(rig, heads, points), points, np.arange(len(heads)) >= 15 * position_count
    )
