"""A simulated eye in front of a simulated infrared rig.

Coordinates are mm from the screen's centre: x to the user's right, y down, z out of the back of the screen,
so the user is at negative z. Screen points are (x, y).
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from pace_core.arrays import FloatArray
from pace_core.infrared.stereo import PinholeCamera, StereoRig

# A 17-inch monitor: left, top, right, bottom.
EDGES = (-170.0, -135.0, 170.0, 135.0)
# The paper's head volume, 150 x 150 x 200 mm, in front of two cameras and a light source under the monitor.
HEAD = np.array([0.0, -20.0, -480.0])
HEAD_RANGE = np.array([75.0, 75.0, 100.0])
LIGHT = np.array([-40.0, 190.0, -150.0])
CAMERA_CENTRES = (np.array([-50.0, 190.0, -140.0]), np.array([50.0, 190.0, -140.0]))
DISTORTION = (-0.2, 0.08, 0.001, -0.001, 0)  # OpenCV's k1, k2, p1, p2, k3

# An average adult eye: the cornea's radius, and the distances between the pivot, its centre and the pupil.
CORNEA_RADIUS_MM, PIVOT_TO_CORNEA_MM, CORNEA_TO_PUPIL_MM = 7.8, 5.3, 4.2
REFRACTIVE_INDEX = 1.336


def simulated_rig(size: tuple[int, int] = (1280, 1024), focal_px: float = 1600.0) -> StereoRig:
    """Return two cameras with barrel distortion, 100 mm apart, aimed at the centre of the head volume."""
    matrix = np.array([[focal_px, 0, (size[0] - 1) / 2], [0, focal_px, (size[1] - 1) / 2], [0, 0, 1]])
    cameras = []
    for centre in CAMERA_CENTRES:
        forward = normalise(HEAD - centre)
        right = normalise(np.cross([0.0, 1.0, 0.0], forward))
        rotation = np.array([right, np.cross(forward, right), forward])
        cameras.append(PinholeCamera(matrix, np.array(DISTORTION), rotation, -rotation @ centre))
    return StereoRig(cameras[0], cameras[1], size)


@dataclass(frozen=True, slots=True)
class SimulatedEye:
    """A spherical cornea that reflects the light and refracts the pupil. `size` scales every length, and
    `kappa_deg` is the horizontal and vertical angle from the line of sight to the optical axis.
    In its methods, `heads` are the eyes' pivots, (n, 3) mm, and `points` the gaze targets, (n, 2) mm."""

    size: float = 1.0
    kappa_deg: tuple[float, float] = (5.0, 1.5)

    def compute_pose(self, heads: FloatArray, points: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the corneas' centres, (n, 3) mm, and the unit optical axes, (n, 3)."""
        targets = np.column_stack([points, np.zeros(len(points))])
        corneas = heads
        for _ in range(3):  # the line of sight starts at the cornea's centre, which rotates with it
            x, y, z = normalise(targets - corneas).T
            yaw, pitch = np.array([np.arctan2(x, z), np.arcsin(y)]) + np.radians(self.kappa_deg)[:, None]
            axes = np.column_stack([np.cos(pitch) * np.sin(yaw), np.sin(pitch), np.cos(pitch) * np.cos(yaw)])
            corneas = heads + self.size * PIVOT_TO_CORNEA_MM * axes
        return corneas, axes

    def project_glint(self, camera: PinholeCamera, corneas: FloatArray) -> FloatArray:
        """Return the image position, (n, 2) px, of the light's corneal reflection."""
        surface = corneas
        for _ in range(4):
            normals = normalise(normalise(LIGHT - surface) + normalise(camera.centre - surface))
            surface = corneas + self.size * CORNEA_RADIUS_MM * normals
        return camera.project(surface)

    def project_pupil(
        self, camera: PinholeCamera, corneas: FloatArray, axes: FloatArray, offsets: ArrayLike = 0.0
    ) -> FloatArray:
        """Return the refracted image position, (n, 2) px, of the pupil's centre plus `offsets`, (n, 3) mm."""
        pupils = corneas + self.size * CORNEA_TO_PUPIL_MM * axes + np.asarray(offsets)
        radius = self.size * CORNEA_RADIUS_MM
        surface = corneas + radius * normalise(camera.centre - corneas)
        for _ in range(30):  # Fermat's principle: minimise the optical path length over the cornea
            depth = np.linalg.norm(pupils - surface, axis=1, keepdims=True)
            descent = normalise(camera.centre - surface) + REFRACTIVE_INDEX * (pupils - surface) / depth
            normals = (surface - corneas) / radius
            tangent = descent - normals * (descent * normals).sum(axis=1, keepdims=True)
            surface = corneas + radius * normalise(normals + 0.7 * tangent * depth / radius)
        return camera.project(surface)

    def project_points(self, rig: StereoRig, heads: FloatArray, points: FloatArray) -> FloatArray:
        """Return (3, n, 2) px: the first camera's pupil and glint, and the second camera's pupil."""
        pose = self.compute_pose(heads, points)
        first_pupil, second_pupil = (
            self.project_pupil(rig.first, *pose),
            self.project_pupil(rig.second, *pose),
        )
        return np.array([first_pupil, self.project_glint(rig.first, pose[0]), second_pupil])

    def vectors(
        self, rig: StereoRig, heads: FloatArray, points: FloatArray, noise_px: float = 0.0, seed: int = 0
    ) -> FloatArray:
        """Return (n, 5): dx, dy in px and px, py, pz in mm, with Gaussian noise on each image point."""
        pixels = self.project_points(rig, heads, points)
        return rig.compute_vectors(*(pixels + np.random.default_rng(seed).normal(0, noise_px, pixels.shape)))


def protocol(
    positions: int, grid: tuple[int, int], seed: int, reach: float = 0.88
) -> tuple[FloatArray, FloatArray]:
    """Return heads, (n, 3) mm, and points, (n, 2) mm: each of `positions` random head positions, paired with
    each point of a `grid` that spans the fraction `reach` of the screen."""
    heads = HEAD + HEAD_RANGE * np.random.default_rng(seed).uniform(-1, 1, (positions, 3))
    grid_x, grid_y = (np.linspace(-edge, edge, n) * reach for edge, n in zip(EDGES[2:], grid, strict=True))
    points = np.array([(x, y) for x in grid_x for y in grid_y])
    return np.repeat(heads, len(points), axis=0), np.tile(points, (positions, 1))


def normalise(vectors: FloatArray) -> FloatArray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
