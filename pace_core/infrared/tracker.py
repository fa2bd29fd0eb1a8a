"""The infrared engine: stereo frames or measured vectors in, gaze samples out."""

import hashlib
import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from pace_core.engine import FeatureEngine
from pace_core.errors import InputError
from pace_core.files import StrPath
from pace_core.infrared.eyes import StereoEyeTracker
from pace_core.infrared.geometry import RigGeometry, format_screen
from pace_core.infrared.model import COLUMNS, GazeModel, convert_to_rows, serialise_model
from pace_core.infrared.stacking import split_frame
from pace_core.infrared.stereo import StereoRig
from pace_core.jpeg import Frame
from pace_core.layout import Layout
from pace_core.profiles.store import Profile
from pace_core.samples import Reason, Sample
from pace_core.screen import Screen

INFRARED_SOURCE = "infrared"  # the `source` of its examples in a profile
# An eye that is undetected for longer than this is absent, not blinking.
MAX_BLINK_S = 0.5


class InfraredTracker(FeatureEngine):
    """Predicts with `model` from the first frame, and learns a correction to it from events.

    `rig` is required only for frames; see StereoEyeTracker for `eye`. In a `profile`, each model and eye has
    its own setup. `out_of_range_count` counts the samples with the eye outside the model's training volume.
    Vectors and gaze are rescaled from the model's image size and screen, and another rig or monitor raises
    InputError. `warnings` says what was assumed or could not be checked.
    """

    face_brightness = math.nan

    def __init__(
        self,
        screen: Screen,
        model: GazeModel,
        rig: StereoRig | None = None,
        *,
        eye: str = "left",
        profile: StrPath | Profile | None = None,
        background: bool = True,
    ) -> None:
        self._model, self._rig, self._eye = model, rig, eye
        self.out_of_range_count, self.warnings = 0, _list_assumptions(model, screen)
        self._vector_scale = model.compute_vector_scale(RigGeometry.from_rig(rig) if rig else None)
        self._checked_size: tuple[int, int] | None = None
        self._eye_tracker, self._detection_time = self._create_eye_tracker(), -math.inf
        top_left, bottom_right = model.get_corners(screen)
        extent = bottom_right - top_left
        layout = Layout(
            source=INFRARED_SOURCE,
            direction=(0, 1),
            bend=0.001,
            prior=lambda rows: (model.predict(rows) - top_left) / extent,
            prior_error=math.hypot(*model.error / extent * (screen.width, screen.height)) / screen.diagonal,
        )
        setup = f"infrared {eye} {hashlib.sha256(serialise_model(model).encode()).hexdigest()[:12]}"
        super().__init__(screen, profile, background=background, layout=layout, setup=setup)

    @property
    def parameters(self) -> dict[str, Any]:
        """The JSON from which a replay creates this engine."""
        model = json.loads(serialise_model(self._model))
        rig = json.loads(json.dumps(self._rig and asdict(self._rig), default=np.ndarray.tolist))
        return {"tracker": "infrared", "model": model, "rig": rig, "eye": self._eye}

    def push_frames(self, first: np.ndarray, second: np.ndarray, t: float) -> Sample:
        """Process each camera's frame at `t` seconds: uint8, (height, width) or BGR (height, width, 3)."""
        if self._rig:
            self._rig.check_frame_sizes(first, second)
        return self._measure_pair(first, second, t)

    def push_frame(self, frame: Frame, t: float) -> Sample:
        """Process a frame from `stack_frames`, which has checked the image sizes."""
        return self._measure_pair(*split_frame(frame), t)

    def push_vector(self, vector: ArrayLike | None, t: float) -> Sample:
        """Process dx, dy (px) and px, py, pz (mm), shape (5,); None or NaN while the eye is undetected."""
        row = None if vector is None else convert_to_rows([vector], len(COLUMNS), "a vector")[0]
        if row is None or not np.isfinite(row).all():
            is_blink = t - self._detection_time < MAX_BLINK_S
            return self.push_features(None, t, Reason.BLINK if is_blink else Reason.NO_FACE)
        if not self._model.covers_positions(row[2:]):
            self.out_of_range_count += 1
            return self.push_features(None, t, Reason.NO_FACE)
        self._detection_time = t
        return self.push_features(row * self._vector_scale, t)

    def rewind(self) -> None:
        super().rewind()
        self._eye_tracker, self._detection_time = self._create_eye_tracker(), -math.inf

    def _create_eye_tracker(self) -> StereoEyeTracker | None:
        return StereoEyeTracker(self._rig, self._eye, self._model.volume.mean(axis=0)) if self._rig else None

    def _measure_pair(self, first: np.ndarray, second: np.ndarray, t: float) -> Sample:
        if self._eye_tracker is None:
            raise InputError("frames need a stereo calibration: give the tracker a rig")
        vector = self._eye_tracker.measure_vector(first, second, t)
        # A calibration need not state its image size. This is the size after `stack_frames`.
        size = max(first.shape[1], second.shape[1]), max(len(first), len(second))
        if size != self._checked_size:
            self._model.compute_vector_scale(RigGeometry.from_rig(self._eye_tracker.rig, size))
            self._checked_size = size
        return self.push_vector(vector, t)


def _list_assumptions(model: GazeModel, screen: Screen) -> list[str]:
    warnings, has_pixel_targets = [], model.edges is None
    unknown = ["rig or image size"] if model.rig is None else []
    unknown += ["screen"] if has_pixel_targets and model.screen is None else []
    if unknown:
        warnings.append(
            f"the model does not store its {' or '.join(unknown)}, so a mismatch is not detected: "
            "train it on a new table from pace ir measure --screen WxH"
        )
    if has_pixel_targets and model.screen and format_screen(model.screen) != format_screen(screen):
        warnings.append(
            f"the model's screen {format_screen(model.screen)} is rescaled to {format_screen(screen)}, "
            "which is correct only on the same monitor"
        )
    return warnings
