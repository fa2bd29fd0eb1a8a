"""Generates a frontal texture and depth map of a simulated head, without the eyes.

Lengths are mm from the point between the eyes: `u` to the image's right, `v` down, depth into the head.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

LEFT, RIGHT, TOP, BOTTOM = -96.0, 96.0, -124.0, 156.0
PIVOT = np.array([0.0, 45.0, 75.0])  # the head's centre of rotation, at the top of the neck

SKIN_BGR = ((140, 165, 208), (105, 138, 186), (160, 180, 220), (78, 105, 152), (125, 158, 196))
HAIR_BGR = ((30, 38, 52), (22, 22, 26), (48, 78, 112), (40, 50, 84))
IRIS_BGR = ((38, 58, 88), (112, 92, 66), (26, 36, 54), (58, 88, 78), (44, 70, 102), (96, 88, 80))


@dataclass(frozen=True)
class FaceAppearance:
    """`texture`, (h, w, 4) BGR and mask, and `depth`, (h, w) mm, span LEFT..RIGHT by TOP..BOTTOM. The eyes
    are at u = ±`eye_offset`, and their opening is `eye_height` at level gaze. Colours are (3,)."""

    texture: np.ndarray
    depth: np.ndarray
    texels_per_mm: float
    eye_offset: float
    eye_height: float
    iris_bgr: np.ndarray
    shirt_bgr: tuple[int, ...]


class _Canvas:
    """Anti-aliased shapes, each (h, w), on a symmetric face: `u` is the distance from the midline."""

    def __init__(self, texels_per_mm: float) -> None:
        self.signed_u = np.arange(LEFT, RIGHT, 1 / texels_per_mm, dtype=np.float32)[None, :]
        self.u = np.abs(self.signed_u)
        self.v = np.arange(TOP, BOTTOM, 1 / texels_per_mm, dtype=np.float32)[:, None]
        self.colour = np.zeros((self.v.size, self.u.size, 3), np.float32)

    def make_gaussian(self, u: float, v: float, width: float, height: float) -> np.ndarray:
        return np.exp(-(((self.u - u) / width) ** 2)) * np.exp(-(((self.v - v) / height) ** 2))

    def make_oval(self, u: float, v: float, width: float, height: float, power: float = 2) -> np.ndarray:
        """Return the approximate signed distance in mm to a superellipse, positive inside."""
        power_sum = np.abs((self.u - u) / width) ** power + np.abs((self.v - v) / height) ** power
        return (1 - power_sum ** (1 / power)) * min(width, height)

    def paint(self, alpha: np.ndarray, colour: np.ndarray | tuple[int, ...]) -> None:
        alpha = np.clip(alpha, 0, 1)
        rows = alpha.any(axis=1)
        self.colour[rows] += alpha[rows, :, None] * (np.asarray(colour, np.float32) - self.colour[rows])


@lru_cache(maxsize=16)
def create_appearance(identity: int, glasses: bool, texels_per_mm: float) -> FaceAppearance:
    rng = np.random.default_rng(identity)
    dimensions = np.array([31.5, 10.5, 70, 112, 41, 68]) * rng.uniform(0.95, 1.05, 6)
    eye_offset, eye_height, width, chin, nose, mouth = dimensions.tolist()
    skin, hair, iris = (np.array(c[identity % len(c)], np.float32) for c in (SKIN_BGR, HAIR_BGR, IRIS_BGR))
    canvas = _Canvas(texels_per_mm)
    depth = _compute_depth(canvas, eye_offset, nose, mouth, chin)

    skull = canvas.make_oval(0, -35, width + 12, 86, 2.3)
    neck = np.minimum(47 - canvas.u, np.minimum(canvas.v, 154 - canvas.v - canvas.u**2 / 110))
    ears = canvas.make_oval(width + 2, 16, 10, 28)
    jaw = canvas.make_oval(0, 5, width, chin - 5, 2.25)
    canvas.colour[:] = hair
    canvas.paint(neck + 2, skin * 0.78)
    canvas.paint(0.55 * canvas.make_gaussian(0, chin, 60, 16), skin * 0.4)
    canvas.paint(ears + 1, skin * (0.76, 0.78, 0.86))
    canvas.paint(0.7 * canvas.make_gaussian(width + 4, 14, 3.5, 14), skin * 0.45)
    canvas.paint(jaw / 2 + 0.5, skin)
    _paint_features(canvas, skin, hair, eye_offset, nose, mouth)

    slope_v, slope_u = np.gradient(depth, 1 / texels_per_mm)
    shading = (1 - 0.12 * slope_u - 0.4 * slope_v) / np.sqrt(1 + slope_u**2 + slope_v**2)
    noise = cv2.resize(rng.normal(0, 0.012, (140, 96)).astype(np.float32), depth.shape[::-1])
    canvas.colour *= (0.42 + 0.6 * np.clip(shading, 0, 2) + noise)[..., None]
    if glasses:
        rim = 1.6 - np.abs(canvas.make_oval(eye_offset + 2, 2, 26, 19, 3.2))
        outside_lenses = np.maximum(eye_offset - 23 - canvas.u, canvas.u - eye_offset - 27)
        bar = np.minimum(1.6 - np.abs(canvas.v + 6), outside_lenses)
        canvas.paint(np.maximum(rim, bar), (34, 30, 32))

    mask = np.maximum.reduce([skull, neck, ears, jaw]) > 0
    colour = cv2.convertScaleAbs(cv2.GaussianBlur(canvas.colour, (0, 0), 0.7))
    shirt = tuple(rng.integers(40, 130, 3).tolist())
    texture = np.dstack([colour, mask.astype(np.uint8)])
    return FaceAppearance(texture, depth, texels_per_mm, eye_offset, eye_height, iris, shirt)


def _compute_depth(canvas: _Canvas, eye_offset: float, nose: float, mouth: float, chin: float) -> np.ndarray:
    u, v, gaussian = canvas.u, canvas.v, canvas.make_gaussian
    dome = 0.0032 * u**2 + 1.15e-6 * u**4 + 0.0011 * (v - 20) ** 2 + 1.2e-7 * (v - 10) ** 4 - 11
    depth = 80 * np.tanh(dome / 80)
    depth += 7 * gaussian(eye_offset - 3, 0, 20, 14) - 2.5 * gaussian(eye_offset, -19, 24, 9)
    bridge, tip = 11 * gaussian(0, nose - 19, 9, 22), 14 * gaussian(0, nose - 7, 11, 10)
    depth -= bridge + tip + 5 * gaussian(13, nose - 3, 6, 6)
    cheeks, lips = 3.5 * gaussian(42, 32, 20, 18), 5 * gaussian(0, mouth, 24, 12)
    depth -= cheeks + lips + 6 * gaussian(0, chin - 16, 22, 13)
    return depth.astype(np.float32)


def _paint_features(
    canvas: _Canvas, skin: np.ndarray, hair: np.ndarray, eye_offset: float, nose: float, mouth: float
) -> None:
    u, v, gaussian, paint = canvas.u, canvas.v, canvas.make_gaussian, canvas.paint
    paint(0.3 * gaussian(44, 36, 18, 15), skin * (0.85, 0.82, 1.0))
    paint(0.5 * gaussian(eye_offset - 3, -2, 20, 12), skin * 0.62)
    crease = v + 10.5 - (u - eye_offset) ** 2 / 36
    paint(0.5 * np.exp(-(crease**2)) * gaussian(eye_offset, -8, 14, 20), skin * 0.4)
    brow_u = (u - eye_offset - 3) / 24
    paint(0.9 * np.clip((3.9 - brow_u) * (1 - brow_u**4) - np.abs(v + 22 - 5 * brow_u**2), 0, 2) / 2, hair)

    paint(0.95 * np.clip(canvas.make_oval(8.5, nose + 1, 5, 2.6) / 1.5 + 0.3, 0, 1), skin * 0.25)
    paint(0.5 * gaussian(19, nose - 2, 2.2, 7), skin * 0.5)
    nasolabial_fold = np.exp(-(((u - 21 - (v - nose) * 0.45) / 3) ** 2))
    paint(0.3 * nasolabial_fold * gaussian(28, nose + 13, 30, 14), skin * 0.6)

    taper = 1 - (u / 26) ** 2
    lip_line = v - mouth + 1.2 * (u / 26) ** 2
    upper = np.minimum(lip_line + 7.5 * taper - 1.8 * np.exp(-((u / 3.5) ** 2)), -lip_line + 0.5)
    lower = np.minimum(9.5 * taper - lip_line, lip_line + 0.5)
    paint(upper + 0.5, skin * (0.62, 0.55, 0.76))
    paint(lower + 0.5, skin * (0.72, 0.64, 0.88))
    paint(np.exp(-(lip_line**2)) * np.clip(27 - u, 0, 1), skin * 0.25)
    paint(0.35 * gaussian(0, mouth + 14, 17, 3.5), skin * 0.55)

    hairline = -72 + 5e-6 * u**3.75 + 4 * np.sin(canvas.signed_u / 24)
    paint((np.minimum(hairline, -6) - v) / 4, hair)
