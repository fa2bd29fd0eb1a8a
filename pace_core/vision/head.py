"""Head pose and eye geometry from landmarks."""

import cmath
import math
from dataclasses import dataclass

import numpy as np

from pace_core.arrays import Float32Array, FloatArray
from pace_core.samples import HeadPose
from pace_core.vision.landmarker import Topology

EYE_WIDTH_RATIO = 0.46  # an eye's width over the distance between the eye centres


@dataclass(frozen=True, slots=True)
class HeadGeometry:
    """Lengths are in the landmarks' unit. Points are x + iy, and pairs are (image left, image right)."""

    eye_centres: tuple[complex, complex]  # midway between each eye's corners
    eye_midpoint: complex
    eye_width: complex  # a vector along the eye line, whose length is not foreshortened by yaw
    face_normal: complex  # the x and y components of the unit normal
    outer_corner_distance: float
    eye_depth: float
    # In eye widths from each eye's centre, with the roll removed:
    iris_offsets: tuple[complex, complex]
    upper_lid_offsets: tuple[float, float]
    lower_lid_offsets: tuple[float, float]

    def compute_pose(self, width: int, height: int) -> HeadPose:
        """The landmarks must have been in the pixels of a frame of `width` by `height`."""
        yaw, pitch = math.asin(self.face_normal.real), math.asin(-self.face_normal.imag)
        yaw, pitch, roll = map(math.degrees, (yaw, pitch, cmath.phase(self.eye_width)))
        x, y = self.eye_midpoint.real / width, self.eye_midpoint.imag / height
        return HeadPose(yaw, pitch, roll, x, y, self.outer_corner_distance / width)


class HeadEstimator:
    def __init__(self, topology: Topology) -> None:
        def average_over(*indices: int) -> FloatArray:
            return np.bincount(indices, minlength=topology.landmark_count) / len(indices)

        # Shape (11, landmark_count): three vectors, then the eye centres, irises, upper and lower lids.
        self._weights = np.array(
            [
                average_over(*topology.horizontal_axis[1]) - average_over(*topology.horizontal_axis[0]),
                average_over(*topology.vertical_axis[1]) - average_over(*topology.vertical_axis[0]),
                average_over(topology.outer_corners[1]) - average_over(topology.outer_corners[0]),
                *map(average_over, topology.outer_corners, topology.inner_corners),
                *map(average_over, topology.irises),
                *(average_over(*lid) for lid in topology.upper_lids + topology.lower_lids),
            ]
        )

    def estimate_geometry(self, landmarks: FloatArray | Float32Array) -> HeadGeometry:
        """`landmarks` has shape (landmark_count, 3), in any unit."""
        (ax, ay, az), (bx, by, bz), corner_vector, *points = (self._weights @ landmarks).tolist()
        normal = (az * by - ay * bz, ax * bz - az * bx, ay * bx - ax * by)  # b × a points at the camera
        left, right, *eye_points = (complex(x, y) for x, y, _ in points)
        eye_width = cmath.rect(EYE_WIDTH_RATIO * math.dist(*points[:2]) or 1e-9, cmath.phase(right - left))
        offsets = [(point - (left, right)[index % 2]) / eye_width for index, point in enumerate(eye_points)]
        return HeadGeometry(
            eye_centres=(left, right),
            eye_midpoint=(left + right) / 2,
            eye_width=eye_width,
            face_normal=complex(*normal[:2]) / (math.hypot(*normal) * (1 + 1e-12) or 1),  # in asin's domain
            outer_corner_distance=math.hypot(*corner_vector),
            eye_depth=(points[0][2] + points[1][2]) / 2,
            iris_offsets=(offsets[0], offsets[1]),
            upper_lid_offsets=(offsets[2].imag, offsets[3].imag),
            lower_lid_offsets=(offsets[4].imag, offsets[5].imag),
        )
