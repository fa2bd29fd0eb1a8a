"""The state of a simulated face in one frame."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Head:
    """A head's pose in an unmirrored image. All zeros is the rest position in front of the screen.

    Angles are degrees: `yaw` is positive towards the image's right, `pitch` upwards, `roll` clockwise.
    Translations are mm: `x` towards the image's right, `y` downwards, `z` away from the screen.
    """

    yaw: float = 0.0
    pitch: float = 0.0
    roll: float = 0.0
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0


@dataclass(frozen=True, slots=True)
class Face:
    """`gaze` is in desktop pixels, and may be off the screen. `closure` ranges from 0 (eyelids open) to 1
    (closed). Each non-negative `identity` selects a different appearance."""

    gaze: tuple[float, float]
    head: Head = Head()
    closure: float = 0.0
    identity: int = 0
    glasses: bool = False


def compute_rotation_matrix(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """Return the (3, 3) matrix of `Head`'s angles; the axes point right, down and away from the camera."""
    (sy, cy), (sp, cp), (sr, cr) = ((math.sin(a), math.cos(a)) for a in map(math.radians, (yaw, pitch, roll)))
    about_y = np.array([[cy, 0, -sy], [0, 1, 0], [sy, 0, cy]])
    about_x = np.array([[1, 0, 0], [0, cp, sp], [0, -sp, cp]])
    about_z = np.array([[cr, -sr, 0], [sr, cr, 0], [0, 0, 1]])
    return about_z @ about_y @ about_x
