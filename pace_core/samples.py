"""An engine's input and output types: events, samples and status."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from pace_core.errors import InputError

NO_FIXATION = -1  # encodes a `Sample.fixation` of None where an integer is required


class EventKind(StrEnum):
    CLICK = "click"
    DOUBLE_CLICK = "double_click"
    DRAG_END = "drag_end"
    KEY = "key"
    TARGET = "target"

    @classmethod
    def parse(cls, name: str) -> "EventKind":
        try:
            return cls(name)
        except ValueError:
            raise InputError(f"unknown event kind {name!r:.40}: use one of {', '.join(cls)}") from None


@dataclass(frozen=True, slots=True)
class Event:
    """An interaction at (`x`, `y`) desktop pixels and `t` seconds. A key's position is the caret's.

    If it `is_volatile`, it is learned but does not change the profile.
    """

    kind: EventKind
    x: float
    y: float
    t: float
    is_volatile: bool = False


class Reason(StrEnum):
    """Why a sample is not valid (only the first four members, and `PAUSED`) or not usable."""

    OK = "ok"
    NO_FACE = "no_face"
    BLINK = "blink"
    LEARNING = "learning"
    UNFAMILIAR_APPEARANCE = "unfamiliar_appearance"
    UNFAMILIAR_POSE = "unfamiliar_pose"
    EYES_HIDDEN = "eyes_hidden"
    TOO_DARK = "too_dark"
    TOO_BRIGHT = "too_bright"
    OUTSIDE_REGION = "outside_region"
    CONTRADICTED = "contradicted"
    PAUSED = "paused"

    @property
    def advice(self) -> str:
        """The text "cause: remedy", for the user; empty for `OK`."""
        return _ADVICE[self]


_CALIBRATE = "look at what you click, or run pace calibrate"
_ADVICE = {
    Reason.OK: "",
    Reason.NO_FACE: "no face is in view: face the camera",
    Reason.BLINK: "the eyes are closed: open them",
    Reason.LEARNING: f"the model is not validated yet: {_CALIBRATE}",
    Reason.UNFAMILIAR_APPEARANCE: f"the face or the camera's image is not the calibrated one: {_CALIBRATE}",
    Reason.UNFAMILIAR_POSE: f"the head or the camera has moved too far: move it back, {_CALIBRATE}",
    Reason.EYES_HIDDEN: "the eyes are hidden: remove what covers them",
    Reason.TOO_DARK: "the eyes are too dark: add light in front of you, or remove dark glasses",
    Reason.TOO_BRIGHT: "the eyes are overexposed: reduce the light or the camera's exposure",
    Reason.OUTSIDE_REGION: "the gaze is outside the calibrated region: click all over, or run pace calibrate",
    Reason.CONTRADICTED: f"recent clicks disagree with the gaze: {_CALIBRATE}",
    Reason.PAUSED: "the daemon has released the camera: unlock the screen, or run pace resume",
}


@dataclass(frozen=True, slots=True)
class HeadPose:
    """The head's pose in the image.

    Angles are in degrees: `yaw` is positive towards the image's right, `pitch` upwards, `roll` clockwise.
    (`x`, `y`) is the midpoint of the eyes, and `size` is the distance between the outer eye corners;
    `x` and `size` are fractions of the frame's width, `y` of its height.
    """

    yaw: float
    pitch: float
    roll: float
    x: float
    y: float
    size: float


@dataclass(frozen=True, slots=True)
class Sample:
    """The gaze at `t` seconds, in desktop pixels. `x`, `y` and the expected errors are NaN unless `valid`.

    `usable` means that the sample is valid, and that the model has passed validation on held-out events like
    this frame. `unusable_reason` says why a valid sample is not usable, and is None otherwise.
    `fixation` is the id of the fixation or pursuit that contains the sample, and None between them.
    """

    t: float
    reason: Reason
    x: float = math.nan
    y: float = math.nan
    usable: bool = False
    expected_error_px: float = math.nan
    expected_error_deg: float = math.nan
    fixation: int | None = None
    head: HeadPose | None = None
    model_version: int = 0
    unusable_reason: Reason | None = None

    @property
    def valid(self) -> bool:
        return self.reason is Reason.OK

    @property
    def effective_reason(self) -> Reason:
        """Why the sample is not usable, whether or not it is valid; `OK` if it is usable."""
        return self.unusable_reason or self.reason

    @property
    def advice(self) -> str:
        """Why the sample is not usable and what to do, for the user; empty if it is usable."""
        return self.effective_reason.advice

    def as_dict(self) -> dict[str, Any]:
        """Return the sample as a JSON-serialisable dict, with None for NaN."""
        return {
            "t": self.t,
            "x": nan_to_none(self.x),
            "y": nan_to_none(self.y),
            "valid": self.valid,
            "reason": self.reason.value,
            "usable": self.usable,
            "unusable_reason": self.unusable_reason and self.unusable_reason.value,
            "advice": self.advice,
            "expected_error_px": nan_to_none(self.expected_error_px),
            "expected_error_deg": nan_to_none(self.expected_error_deg),
            "fixation": self.fixation,
            "head": self.head and {name: getattr(self.head, name) for name in HeadPose.__slots__},
            "model_version": self.model_version,
        }


@dataclass(frozen=True, slots=True)
class Status:
    """The state of calibration.

    Of the `events_seen` since the start, `events_off_screen` were ignored and `events_without_gaze` had no
    candidate period. `events_used` is the size of the training set, earlier runs included.
    It leaves out the quick runs of clicks that a profile does not store.
    `events_skipped` counts the stored events that could not be read when the profile was opened.
    `expected_error_px` is estimated from events predicted before they were trained on; NaN without a model.
    `fault` is the error message of the last retrain or save if that failed, else empty.
    """

    learning: bool
    usable: bool
    model_version: int
    expected_error_px: float
    events_seen: int
    events_used: int
    events_off_screen: int
    events_without_gaze: int
    fault: str = ""
    events_skipped: int = 0


def nan_to_none(value: float) -> float | None:
    return None if math.isnan(value) else value
