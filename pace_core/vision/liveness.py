"""Distinguishes a live face from a photo, by non-rigid change in both eyes."""

import math
from collections.abc import Callable

import numpy as np

from pace_core.arrays import FloatArray
from pace_core.vision.head import HeadGeometry
from pace_core.vision.image import Image

LIVENESS_TIMEOUT_S = 30.0  # longer than the interval between blinks
# Unexplained fractions of a patch's variance:
MIN_UNALIGNED_CHANGE = 0.025  # noise, exposure, blur and compression cause less in a stationary photo
MIN_CHANGE = 0.01  # after alignment, camera motion causes less in a photo
MIN_EYE_MOTION = 0.02  # in excess of the skin's change; motion blur causes less in a photo
MIN_OPENING_RATIO = 2.0  # a blink or a saccade changes the eye opening this much more than the skin around it
MIN_CHANGE_DURATION_S = 1.0  # any other change may be a passing occlusion, so it must persist this long
CHECK_INTERVAL_S = 0.1  # shorter than a blink
LIVE_CHECK_INTERVAL_S = 10.0  # after evidence of life, to save CPU time
PATCH_SHAPE, EYE_WIDTH_PX = (20, 28), 14  # about the resolution of the smallest detectable face
ALIGNMENT_STEP_COUNT = 4  # enough for the landmarker's jitter

_Y, _X = np.indices(PATCH_SHAPE) - (np.reshape(PATCH_SHAPE, (2, 1, 1)) - 1) / 2
_IS_OPENING = (np.hypot(_X / 0.5, _Y / 0.3) < EYE_WIDTH_PX).ravel()
_MASK_WEIGHTS = np.array([mask / mask.sum() for mask in (_IS_OPENING, ~_IS_OPENING)])[:, 1:]


def _sample_patch(image: Image, centre: complex, step: complex) -> FloatArray:
    """Return shape (pixel_count,), with mean 0 and variance 1 unless the patch is uniform."""
    levels = image.sample_grey_patch(centre, step, np.empty(PATCH_SHAPE, np.float32)).ravel().astype(float)
    levels -= levels.sum() / levels.size
    return levels / (math.sqrt(levels @ levels / levels.size) or 1)


class _EyeTemplate:
    """An eye's patch, with a linear model of the changes that a photo of it can undergo."""

    def __init__(self, image: Image, centre: complex, eye_width: complex) -> None:
        self._centre, self._step = centre, eye_width / EYE_WIDTH_PX
        levels = _sample_patch(image, centre, self._step).reshape(PATCH_SHAPE)
        dy, dx = np.gradient(levels)
        motion = dx, dy, _X * dx + _Y * dy, _X * dy - _Y * dx  # translation, scale and roll
        exposure = levels, np.ones(PATCH_SHAPE)
        shading = _X, _Y, _Y**2, _Y**2 * _Y, levels * _Y, levels * _Y**2  # flicker makes horizontal bands
        blur = np.gradient(dx, axis=1), *np.gradient(dy)
        self._basis = basis = np.reshape([*motion, *exposure, *shading, *blur], (-1, levels.size))
        self._pseudoinverse = np.linalg.inv(basis @ basis.T + 1e-6 * np.eye(len(basis))) @ basis

    def is_unchanged(self, image: Image) -> bool:
        return self._fit_model(image, self._centre, self._step)[0] < MIN_UNALIGNED_CHANGE

    def measure_change(self, image: Image, centre: complex, eye_width: complex) -> tuple[float, float]:
        """Align the patch, starting at `centre`. Return the change in the eye opening and in the skin."""
        step, changes = eye_width / EYE_WIDTH_PX, []
        for _ in range(ALIGNMENT_STEP_COUNT):
            opening, skin, (x, y, scale, roll, gain) = self._fit_model(image, centre, step)
            changes.append((opening, skin))
            gain = max(gain, 0.5)  # bounds the step where the patch does not match
            centre, step = centre - step * complex(x, y) / gain, step * (1 - complex(scale, roll) / gain)
        return min(changes)

    def _fit_model(self, image: Image, centre: complex, step: complex) -> tuple[float, float, list[float]]:
        """Return the residual variance in the opening and in the skin, and the motion and gain terms."""
        levels = _sample_patch(image, centre, step)
        coefficients = self._pseudoinverse @ levels
        residuals = levels - coefficients @ self._basis
        # The product of adjacent residuals excludes sensor noise, which is uncorrelated.
        opening, skin = (_MASK_WEIGHTS @ (residuals[1:] * residuals[:-1])).tolist()
        return opening, skin, coefficients[:5].tolist()


class LivenessDetector:
    """Compares one face's eyes with their appearance at the last evidence of life."""

    def __init__(self) -> None:
        self._templates: list[_EyeTemplate] = []
        self._last_evidence_s = self._next_check_s = -math.inf
        self._change_start_s = math.inf

    @property
    def has_templates(self) -> bool:
        return bool(self._templates)

    def is_live(self, t: float) -> bool:
        return t - self._last_evidence_s < LIVENESS_TIMEOUT_S

    def check_eyes(self, image: Image, t: float, locate_head: Callable[[], HeadGeometry | None]) -> None:
        """`locate_head` may be slow, so it is not called if an eye is unchanged at its last position."""
        if t < self._next_check_s:
            return
        self._next_check_s = t + CHECK_INTERVAL_S
        change_start_s, self._change_start_s = min(self._change_start_s, t), math.inf
        if any(eye.is_unchanged(image) for eye in self._templates) or (head := locate_head()) is None:
            return
        if self._templates:
            eyes = zip(self._templates, head.eye_centres, strict=True)
            changes = [eye.measure_change(image, centre, head.eye_width) for eye, centre in eyes]
            if any(opening < MIN_CHANGE for opening, _ in changes):
                return
            eye_motion = min(opening - MIN_OPENING_RATIO * skin for opening, skin in changes)
            if eye_motion < MIN_EYE_MOTION and t - change_start_s < MIN_CHANGE_DURATION_S:
                self._change_start_s, self._next_check_s = change_start_s, t + MIN_CHANGE_DURATION_S / 2
                return
            self._last_evidence_s, self._next_check_s = t, t + LIVE_CHECK_INTERVAL_S
        self._templates = [_EyeTemplate(image, centre, head.eye_width) for centre in head.eye_centres]
