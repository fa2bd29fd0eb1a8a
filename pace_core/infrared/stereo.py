"""Two calibrated cameras, and triangulation from them."""

from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from pace_core.arrays import FloatArray
from pace_core.errors import InputError
from pace_core.vision.image import Image

_MAX_PRINCIPAL_POINT_OFFSET = 0.15  # from the frame's centre, as a fraction of the frame, for any usual lens


@dataclass(frozen=True, slots=True, eq=False)
class PinholeCamera:
    """OpenCV's model: a point X in rig coordinates is `rotation @ X + translation` in camera coordinates."""

    matrix: FloatArray  # (3, 3) intrinsics, in pixels
    distortion: FloatArray = field(default_factory=lambda: np.zeros(5))  # 4 to 14 coefficients
    rotation: FloatArray = field(default_factory=lambda: np.eye(3))
    translation: FloatArray = field(default_factory=lambda: np.zeros(3))  # mm

    @property
    def centre(self) -> FloatArray:
        return -self.translation @ self.rotation  # (3,) mm, in rig coordinates

    def project(self, points: ArrayLike) -> FloatArray:
        """Map (n, 3) points in mm to (n, 2) distorted pixels."""
        local = np.reshape(points, (-1, 3)) @ self.rotation.T + self.translation
        pixels, _ = cv2.projectPoints(local, np.zeros(3), np.zeros(3), self.matrix, self.distortion)
        return np.reshape(pixels, (-1, 2))

    def undistort(self, pixels: ArrayLike) -> FloatArray:
        """Map (n, 2) distorted pixels to (n, 2) undistorted pixels."""
        points = np.array(pixels, np.float64).reshape(-1, 1, 2)
        return np.reshape(cv2.undistortPoints(points, self.matrix, self.distortion, P=self.matrix), (-1, 2))

    def back_project(self, pixels: ArrayLike) -> FloatArray:
        """Map (n, 2) distorted pixels to (n, 3) unit directions in rig coordinates."""
        undistorted = self.undistort(pixels)
        homogeneous = np.column_stack([undistorted, np.ones(len(undistorted))])
        directions = homogeneous @ np.linalg.inv(self.matrix).T @ self.rotation
        return directions / np.linalg.norm(directions, axis=1, keepdims=True)


@dataclass(frozen=True, slots=True, eq=False)
class StereoRig:
    """The glint is measured in the `first` camera. `size` is the calibrated (width, height), if known."""

    first: PinholeCamera
    second: PinholeCamera
    size: tuple[int, int] | None = None

    def check_frame_sizes(self, first: NDArray[np.uint8], second: NDArray[np.uint8]) -> None:
        """Raise InputError unless each camera's frame, (height, width[, 3]), has the calibrated size."""
        for name, camera, frame in (("first", self.first, first), ("second", self.second, second)):
            height, width = Image(frame).pixels.shape[:2]
            x, y = camera.matrix[:2, 2]
            if self.size is not None:
                matches, expected = self.size == (width, height), "{}x{}".format(*self.size)
            else:
                matches = max(abs(x / width - 0.5), abs(y / height - 0.5)) < _MAX_PRINCIPAL_POINT_OFFSET
                expected = f"about {2 * x:.0f}x{2 * y:.0f}"
            if not matches:
                raise InputError(
                    f"the stereo calibration is for images of {expected}, "
                    f"but the {name} camera's are {width}x{height}"
                )

    def triangulate(self, first: ArrayLike, second: ArrayLike) -> tuple[FloatArray, FloatArray]:
        """Apply the midpoint method to (n, 2) distorted pixels of each camera. Return the (n, 3) points and
        the (n,) gaps between the rays, in mm; NaN where the rays are parallel or meet behind a camera."""
        first_rays, second_rays = self.first.back_project(first), self.second.back_project(second)
        baseline = self.second.centre - self.first.centre
        cosine = (first_rays * second_rays).sum(axis=1)
        sine_squared = np.where(cosine**2 < 1 - 1e-12, 1 - cosine**2, np.nan)
        first_depths = (first_rays @ baseline - cosine * (second_rays @ baseline)) / sine_squared
        second_depths = cosine * first_depths - second_rays @ baseline
        first_depths[(first_depths <= 0) | (second_depths <= 0)] = np.nan
        first_points = self.first.centre + first_depths[:, None] * first_rays
        second_points = self.second.centre + second_depths[:, None] * second_rays
        return (first_points + second_points) / 2, np.linalg.norm(first_points - second_points, axis=1)

    def compute_vectors(self, pupil: ArrayLike, glint: ArrayLike, second_pupil: ArrayLike) -> FloatArray:
        """Map distorted pixels, each (n, 2), to (n, 5) rows of dx, dy, px, py, pz: pupil minus glint in the
        first camera's undistorted pixels, and the pupil in mm."""
        offsets = self.first.undistort(pupil) - self.first.undistort(glint)
        return np.hstack([offsets, self.triangulate(pupil, second_pupil)[0]])
