"""What a gaze model depends on in its rig and its screen, and the conversion to others."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from pace_core.arrays import FloatArray
from pace_core.errors import InputError
from pace_core.infrared.stereo import StereoRig
from pace_core.screen import Screen

# Smaller differences are attributed to calibrating the same rig again.
MAX_BASELINE_CHANGE_MM, MAX_ROTATION_CHANGE_DEG, INTRINSICS_TOLERANCE = 5.0, 3.0, 0.03
# Relative. 1366x768 counts as 16:9, and a monitor reports its size to the nearest cm.
ASPECT_TOLERANCE, SIZE_MM_TOLERANCE = 0.01, 0.05


@dataclass(frozen=True, slots=True)
class RigGeometry:
    """The first camera's intrinsics, and the second camera's pose in the first one's coordinates."""

    image_size: tuple[float, ...]  # width, height; zeros if unknown
    focal_px: tuple[float, ...]  # x, y
    principal_point_px: tuple[float, ...]
    baseline_mm: tuple[float, ...]  # x, y, z
    rotation: tuple[float, ...]  # a Rodrigues vector

    @classmethod
    def from_rig(cls, rig: StereoRig, image_size: tuple[int, int] | None = None) -> "RigGeometry":
        first, second = rig.first, rig.second
        rotation = cv2.Rodrigues(second.rotation @ first.rotation.T)[0].ravel()
        baseline = first.rotation @ (second.centre - first.centre)
        intrinsics = first.matrix[[0, 1, 0, 1], [0, 1, 2, 2]]
        return cls.from_numbers([*(image_size or rig.size or (0, 0)), *intrinsics, *baseline, *rotation])

    @classmethod
    def from_numbers(cls, numbers: ArrayLike) -> "RigGeometry":
        """The inverse of `to_numbers`. Raises ValueError for invalid `numbers`."""
        values = np.array(numbers, np.float64)
        if values.shape != (12,) or not np.isfinite(values).all() or values[2:4].min() <= 0:
            raise ValueError("rig is not 12 finite numbers with positive focal lengths")
        return cls(*(tuple(part.tolist()) for part in np.split(values, [2, 4, 6, 9])))

    def to_numbers(self) -> list[float]:
        return [*self.image_size, *self.focal_px, *self.principal_point_px, *self.baseline_mm, *self.rotation]

    def compute_vector_scale(self, other: "RigGeometry") -> FloatArray:
        """Return the (5,) factors that convert a vector measured with `other` to this geometry.

        dx and dy are proportional to the focal length in pixels, which resizing changes and cropping does
        not. Raises InputError if `other` is another rig, or has this calibration for another image size.
        """
        shift_mm = math.dist(self.baseline_mm, other.baseline_mm)
        rotation_deg = math.degrees(math.dist(self.rotation, other.rotation))
        if shift_mm > MAX_BASELINE_CHANGE_MM or rotation_deg > MAX_ROTATION_CHANGE_DEG:
            raise InputError(
                f"the model belongs to another rig: relative to the first camera, the second differs by "
                f"{shift_mm:.0f} mm and {rotation_deg:.0f} degrees. Use the model's --calibration and camera "
                "order, or run pace ir measure and pace ir train with this rig"
            )
        scale = np.divide(self.focal_px, other.focal_px)
        if np.abs(scale - 1).max() > INTRINSICS_TOLERANCE:
            return np.r_[scale, 1, 1, 1]
        is_resized = min(*self.image_size, *other.image_size) > 0 and self.image_size != other.image_size
        if is_resized and np.allclose(
            self.principal_point_px, other.principal_point_px, INTRINSICS_TOLERANCE
        ):
            raise InputError(
                "the stereo calibration is the model's, for images of {:g}x{:g}, but these are {:g}x{:g}: "
                "capture at the model's size, or calibrate the cameras at this one".format(
                    *self.image_size, *other.image_size
                )
            )
        return np.ones(5)


def convert_screen_to_numbers(screen: Screen) -> list[float]:
    """Return width, height, left and top in pixels, then the width and height in mm if known."""
    return [screen.width, screen.height, *screen.origin, *(screen.size_mm or ())]


def parse_screen_numbers(numbers: ArrayLike) -> Screen:
    """The inverse of `convert_screen_to_numbers`. Raises ValueError for invalid `numbers`."""
    values = np.array(numbers, np.float64)
    if values.shape not in ((4,), (6,)) or not np.isfinite(values).all():
        raise ValueError("screen is not 4 or 6 finite numbers")
    width, height, left, top = map(int, values[:4])
    return Screen(width, height, (left, top), tuple(values[4:].tolist()) or None)


def format_screen(screen: Screen) -> str:
    return "{}x{}{:+}{:+}".format(screen.width, screen.height, *screen.origin)


def check_same_monitor(trained: Screen, screen: Screen) -> None:
    """Raise InputError unless `screen` can be the monitor `trained` at another resolution or origin."""
    if (
        trained.size_mm
        and screen.size_mm
        and not np.allclose(screen.size_mm, trained.size_mm, SIZE_MM_TOLERANCE)
    ):
        sizes = ["{:g}x{:g} mm".format(*size) for size in (trained.size_mm, screen.size_mm)]
    elif not math.isclose(
        trained.width * screen.height, trained.height * screen.width, rel_tol=ASPECT_TOLERANCE
    ):
        sizes = [f"{each.width}x{each.height}" for each in (trained, screen)]
    else:
        return
    raise InputError(
        "the model was trained on a screen of {}, and this one is {}: use the model's screen, train a model "
        "for this one, or give --edges LEFT,TOP,RIGHT,BOTTOM, this screen's edges in the model's "
        "pixels".format(*sizes)
    )
