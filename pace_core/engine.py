"""Joins a source of observations, the calibrator and the output filter."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

from numpy.typing import ArrayLike

from pace_core.arrays import Float32Array
from pace_core.errors import InputError
from pace_core.files import StrPath
from pace_core.jpeg import Frame
from pace_core.layout import Layout
from pace_core.learning.calibrator import Calibrator
from pace_core.learning.checked_model import Match
from pace_core.learning.presets import get_preset
from pace_core.limited_range import LimitedRangeFrame
from pace_core.profiles.store import Profile
from pace_core.samples import HeadPose, Reason, Sample
from pace_core.screen import Screen
from pace_core.signals.smoothing import GazeFilter
from pace_core.vision.image import Image
from pace_core.vision.webcam import WebcamProcessor


class FeatureEngine:
    """Maps any tracker's observations to smoothed samples, and learns from events. One thread at a time.

    `profile` is a name or a path where training examples are stored, separately for each `setup` (a camera
    and a monitor); None writes nothing. With `background=False`, retraining is inline and deterministic.
    """

    def __init__(
        self,
        screen: Screen,
        profile: StrPath | Profile | None = None,
        preset: str = "default",
        background: bool = True,
        *,
        layout: Layout | None = None,
        setup: str = "",
        setup_aliases: Sequence[str] = (),
    ) -> None:
        self.screen = screen
        self._calibrator = Calibrator(
            screen,
            preset,
            background,
            layout=layout,
            profile=profile,
            setup=setup,
            setup_aliases=setup_aliases,
        )
        self._filter = GazeFilter(screen)
        self._match: Match | None = None
        self.push_event = self._calibrator.push_event
        self.status = self._calibrator.status
        self.taught = self._calibrator.taught
        self.reset = self._calibrator.reset
        self.wait = self._calibrator.wait
        self.close = self._calibrator.close

    def push_features(
        self,
        vector: ArrayLike | None,
        t: float,
        reason: Reason = Reason.NO_FACE,
        head: HeadPose | None = None,
    ) -> Sample:
        """Return the sample for `vector`, (columns,). Pass None, with a `reason`, without eyes or a frame."""
        if vector is None and reason is Reason.OK:
            raise InputError("a missing observation needs a reason other than ok")
        return self._create_sample(self._calibrator.push_features(vector, t), t, reason, head)

    @property
    def learning(self) -> bool:
        """While False, the model is frozen and events are ignored."""
        return self._calibrator.learning

    @learning.setter
    def learning(self, enabled: bool) -> None:
        self._calibrator.learning = enabled

    @property
    def is_loading(self) -> bool:
        return self._calibrator.is_loading

    @property
    def setup(self) -> str:
        return self._calibrator.setup

    @property
    def profile_path(self) -> Path | None:
        return self._calibrator.profile_path

    @property
    def profile_mismatch(self) -> str:
        """Why a new calibration began although the profile has others; empty if none did."""
        return self._calibrator.profile_mismatch

    def use_profile(self, profile: StrPath) -> None:
        """Save and close the profile, and continue with another person's. On failure, nothing changes."""
        self._calibrator.use_profile(profile)
        self.rewind()

    def rewind(self) -> None:
        """Discard the frame history and its clock, and keep the model, for a second pass over a video."""
        self._calibrator.rewind()
        self._filter, self._match = GazeFilter(self.screen), None

    def _create_sample(
        self, features: Float32Array | None, t: float, reason: Reason, head: HeadPose | None
    ) -> Sample:
        state = self._calibrator.state
        if features is None or state.model is None:
            self._filter.interrupt()
            self._match = self._match if reason is Reason.BLINK else None  # another person may come next
            reason = reason if features is None else Reason.LEARNING
            return Sample(float(t), reason, head=head, model_version=state.version)
        gaze, error, cause, self._match = state.model.predict_frame(features, self._match)
        x, y, fixation = self._filter.update(t, *self._calibrator.to_pixels(gaze).tolist())
        diagonal = self.screen.diagonal
        if self._calibrator.layout.filters_echoes:
            known_error = 0 if cause is Reason.LEARNING else error
            self._calibrator.echo_filter.add_output(x / diagonal, y / diagonal, t, known_error)
        errors = error * diagonal, self.screen.to_degrees(error * diagonal)
        return Sample(float(t), Reason.OK, x, y, cause is None, *errors, fixation, head, state.version, cause)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Engine(FeatureEngine):
    """A webcam eye tracker. `landmarks` is "mesh", "dlib", or "dlib:FILE" for a 68-point model file.
    With `follow=False` they are detected on every frame instead of tracked, which is slower."""

    def __init__(
        self,
        screen: Screen,
        profile: StrPath | Profile | None = None,
        preset: str = "default",
        background: bool = True,
        *,
        landmarks: str = "mesh",
        follow: bool = True,
        setup: str = "",
        setup_aliases: Sequence[str] = (),
    ) -> None:
        self._webcam = WebcamProcessor(landmarks, get_preset(preset).geometric, follow)
        super().__init__(
            screen,
            profile,
            preset,
            background,
            layout=self._webcam.layout,
            setup=setup,
            setup_aliases=setup_aliases,
        )
        self.parameters = {"preset": preset, "landmarks": landmarks}  # a replay creates its engine from these

    def push_frame(self, frame: Frame | LimitedRangeFrame, t: float, color: str = "bgr") -> Sample:
        """`frame` is uint8, (height, width, 3) in `color` order or grey, or a JpegFrame. It is not kept."""
        self._calibrator.check_time(t)
        result = self._webcam.process_frame(Image(frame, color), t)
        self._calibrator.push_observation(result.observation, result.features, t)
        return self._create_sample(result.features, t, result.reason, result.head)

    @property
    def face_brightness(self) -> float:
        """The mean grey level of the eye crops in the last frame, 0 to 255; NaN with no face."""
        return self._webcam.brightness

    def rewind(self) -> None:
        super().rewind()
        self._webcam.reset()
