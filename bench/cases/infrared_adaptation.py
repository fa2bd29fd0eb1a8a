"""The SVR paper's Table II: one eye's model used by six eyes of other sizes, with and without adaptation.

Where pyetsimul is installed, its eye repeats the table as an independent check. It is GPL, so in no extra.
"""

from collections.abc import Callable, Mapping
from functools import partial
from importlib.util import find_spec

import numpy as np

from bench.report import Options, Row
from pace_core.infrared import PinholeCamera, StereoRig, adapt, adaptation_point, train
from pace_core.simulation.infrared import HEAD, LIGHT, SimulatedEye, protocol, simulated_rig

NOISE_PX = 0.1
ADAPTATION_FRAMES = 30
SIZES = (0.85, 0.9, 0.95, 1.05, 1.1, 1.15)

# Maps (n, 3) head positions, (n, 2) targets, both in mm, and a seed to (n, 5) noisy vectors.
EyeSimulator = Callable[[np.ndarray, np.ndarray, int], np.ndarray]


def run(options: Options) -> list[Row]:
    eyes = {f"size {size:.2f}": partial(_simulate_with_pace, SimulatedEye(size)) for size in SIZES}
    # k cannot correct this: the paper assumes that all users have the same angle.
    eyes["size 1.10, optical axis 2° further out"] = partial(
        _simulate_with_pace, SimulatedEye(1.1, (7.0, 1.5))
    )
    rows = _measure_adaptation(
        partial(_simulate_with_pace, SimulatedEye()), eyes, 10 if options.quick else 180
    )
    if find_spec("pyetsimul") and not options.quick:
        eyes = {f"size {size:.2f} (pyetsimul)": partial(_simulate_with_pyetsimul, size) for size in SIZES}
        rows += _measure_adaptation(partial(_simulate_with_pyetsimul, 1.0), eyes, 60)
    return rows


def _measure_adaptation(
    reference: EyeSimulator, eyes: Mapping[str, EyeSimulator], position_count: int
) -> list[Row]:
    heads, points = protocol(position_count, (5, 3), seed=0)
    model = train(reference(heads, points, 0), points, "poly").model
    target = adaptation_point(model)
    adaptation_inputs = (
        np.tile(HEAD + np.array([30, -20, 40]), (ADAPTATION_FRAMES, 1)),
        np.tile(target, (ADAPTATION_FRAMES, 1)),
    )
    rows = []
    for seed, (name, simulate) in enumerate(eyes.items(), 1):
        adapted = adapt(model, simulate(*adaptation_inputs, seed), target)
        heads, points = protocol(position_count // 6, (6, 5), seed, reach=0.8)
        vectors = simulate(heads, points, seed)
        after, before = (
            candidate.compute_errors(vectors, points).mean(axis=0) for candidate in (adapted, model)
        )
        rows += [
            Row(f"{axis} error, eye {name}", "mm", after[i], "not adapted", before[i], simulated=True)
            for i, axis in enumerate("xy")
        ]
    return rows


def _simulate_with_pace(eye: SimulatedEye, heads: np.ndarray, points: np.ndarray, seed: int) -> np.ndarray:
    return eye.vectors(simulated_rig(), heads, points, NOISE_PX, seed)


def _simulate_with_pyetsimul(size: float, heads: np.ndarray, points: np.ndarray, seed: int) -> np.ndarray:
    """Simulate the same rig and targets in pyetsimul's coordinates: y towards the user, z up."""
    from pyetsimul import core, types
    from pyetsimul.core.cornea import SphericalCornea
    from pyetsimul.core.eye_model import EyeModel

    def convert_position(x: float, y: float, z: float = 0.0) -> object:
        return types.Position3D(x, -z, -y)

    rig = simulated_rig()
    peer_cameras, pinhole_cameras = [core.PinholeCamera(), core.PinholeCamera()], []
    for camera, rig_camera in zip(peer_cameras, (rig.first, rig.second), strict=True):
        camera.camera_matrix.focal_length = focal = rig_camera.matrix[0, 0]
        camera.position = convert_position(*rig_camera.centre)
        camera.point_at(convert_position(*HEAD))
        pose = np.diag([1, 1, -1]) @ np.linalg.inv(camera.trans)[:3]
        pinhole_cameras.append(
            PinholeCamera(np.diag([focal, focal, 1]), rotation=pose[:, :3], translation=pose[:, 3])
        )
    cornea = SphericalCornea(anterior_radius=size * SphericalCornea().anterior_radius, scale_with_radius=True)
    eye = core.Eye(model=EyeModel(cornea=cornea, axial_length=size * EyeModel().axial_length))
    light, pixels = core.Light(position=convert_position(*LIGHT)), []
    for head, point in zip(heads, points, strict=True):
        eye.position = convert_position(*head)
        eye.set_rest_orientation_at_target(convert_position(0, 0))
        eye.look_at(convert_position(*point))
        first, second = peer_cameras[0].take_image(eye, [light]), peer_cameras[1].take_image(eye)
        image_points = first.pupil_center, first.corneal_reflections[0], second.pupil_center
        pixels.append([(np.nan, np.nan) if pixel is None else (pixel.x, pixel.y) for pixel in image_points])
    noisy = np.random.default_rng(seed).normal(pixels, NOISE_PX)
    return StereoRig(pinhole_cameras[0], pinhole_cameras[1]).compute_vectors(*noisy.swapaxes(0, 1))
