"""Eye detection in one frame, and tracking of one eye through stereo pairs."""

import itertools
import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from pace_core.arrays import FloatArray
from pace_core.errors import InputError
from pace_core.infrared.glint import find_glint
from pace_core.infrared.pupil import Pupil, find_pupils
from pace_core.infrared.stereo import StereoRig
from pace_core.vision.image import Image

Pixels = NDArray[np.uint8]  # (height, width) grey, or (height, width, 3) BGR

_MAX_RAY_GAP_MM = 3.0  # a larger gap means a false correspondence or a wrong calibration
_MIN_RADIUS_MM, _MAX_RADIUS_MM = 0.6, 4.8  # human pupils as the cornea magnifies them; an iris is wider
_MIN_INTERPUPILLARY_MM, _MAX_INTERPUPILLARY_MM = 42.0, 80.0  # from a child to a large adult
_TRACKING_TIMEOUT_S = 2.0  # after this long with no eye in view, the last position is uninformative


@dataclass(frozen=True, slots=True)
class Eye:
    """`glint` is the corneal reflection's (x, y) in pixels, or None if none is visible."""

    pupil: Pupil
    glint: tuple[float, float] | None


def find_eyes(frame: Pixels) -> list[Eye]:
    """Return the open eyes in a dark-pupil frame, by descending score, with those that lack a glint last."""
    grey = _convert_to_grey(frame)
    eyes = [Eye(pupil, find_glint(grey, pupil)) for pupil in find_pupils(grey)]
    return sorted(eyes, key=lambda eye: eye.glint is None)


@dataclass(frozen=True, slots=True, eq=False)
class _Correspondence:
    first: Eye
    second: Pupil
    position: FloatArray  # (3,) mm
    ray_gap_mm: float


class StereoEyeTracker:
    """Measures one eye in each stereo pair. Of two in view, `eye` selects the one on the "left" or "right" of
    the first camera's image. `prior_position`, (3,) mm, is where to expect it until it is detected."""

    def __init__(self, rig: StereoRig, eye: str = "left", prior_position: FloatArray | None = None) -> None:
        if eye not in ("left", "right"):
            raise InputError(f'eye must be "left" or "right", not {eye!r:.40}')
        self.rig, self._tracks_right = rig, eye == "right"
        self._position = self._prior_position = prior_position
        self._other_eye_offset: FloatArray | None = None
        self._detected_s = -math.inf

    def measure_vector(self, first: Pixels, second: Pixels, t: float) -> FloatArray | None:
        """Return dx, dy in pixels and px, py, pz in mm, (5,), for frames taken at `t` seconds. Return None
        unless both cameras see the pupil and the first sees its glint."""
        first, second = _convert_to_grey(first), _convert_to_grey(second)
        if t - self._detected_s > _TRACKING_TIMEOUT_S:
            self._position, self._other_eye_offset = self._prior_position, None
        eyes = [eye for eye in find_eyes(first) if eye.glint]
        pupils = find_pupils(second) if eyes else []
        if not pupils or not (matches := self._find_correspondences(eyes, pupils)):
            return None
        self._detected_s = t
        match = self._select_from_pair(matches) or self._select_nearest(matches)
        if match is None or (eye := match.first).glint is None:
            return None
        pupil, glint = self.rig.first.undistort([(eye.pupil.x, eye.pupil.y), eye.glint])
        return np.concatenate([pupil - glint, match.position])

    def _find_correspondences(self, eyes: list[Eye], pupils: list[Pupil]) -> list[_Correspondence]:
        """Return the pairs whose rays intersect where both discs have the size of a human pupil."""
        pairs = list(itertools.product(eyes, pupils))
        discs = np.array([[(p.x, p.y, p.radius) for p in (eye.pupil, pupil)] for eye, pupil in pairs])
        positions, gaps = self.rig.triangulate(discs[:, 0, :2], discs[:, 1, :2])
        is_plausible = gaps < _MAX_RAY_GAP_MM
        for radii_px, camera in zip(discs[:, :, 2].T, (self.rig.first, self.rig.second), strict=True):
            radii_mm = radii_px * np.linalg.norm(positions - camera.centre, axis=1) / camera.matrix[0, 0]
            is_plausible &= (radii_mm > _MIN_RADIUS_MM) & (radii_mm < _MAX_RADIUS_MM)
        return [_Correspondence(*pairs[i], positions[i], gaps[i]) for i in np.flatnonzero(is_plausible)]

    def _select_from_pair(self, matches: list[_Correspondence]) -> _Correspondence | None:
        """Find both eyes. A false match, of the left eye with the right, has no partner at that distance."""
        for a, b in itertools.combinations(matches, 2):
            if a.first is b.first or a.second is b.second:
                continue
            if _MIN_INTERPUPILLARY_MM < math.dist(a.position, b.position) < _MAX_INTERPUPILLARY_MM:
                tracked, other = sorted((a, b), key=lambda m: m.first.pupil.x, reverse=self._tracks_right)
                self._position, self._other_eye_offset = tracked.position, other.position - tracked.position
                return tracked
        return None

    def _select_nearest(self, matches: list[_Correspondence]) -> _Correspondence | None:
        """Return the match nearest to the last position, or None if it is the other eye, as in a wink."""
        last = self._position
        match = min(matches, key=lambda m: m.ray_gap_mm if last is None else math.dist(m.position, last))
        self._position = match.position
        if last is not None and self._other_eye_offset is not None:
            position_if_closed = match.position - self._other_eye_offset
            if math.dist(position_if_closed, last) < math.dist(match.position, last):
                self._position = position_if_closed
                return None
        return match


def _convert_to_grey(frame: Pixels) -> Pixels:
    pixels = Image(frame).pixels
    if pixels.shape[2:] == (3,):
        return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY))
    return pixels.reshape(pixels.shape[:2])
