"""Detects a black or frozen image, without decoding every JPEG frame."""

import math

from pace_core.errors import InputError
from pace_core.jpeg import Frame, JpegFrame
from pace_core.limits import MIN_FRAME_SIDE_PX

BLACK = "the image is black: open the camera's shutter, or turn on a light"
FROZEN = "the image is frozen"
# Black is 16 in limited-range video, and a covered sensor adds some noise.
MAX_BLACK_LEVEL = 24
# Every 16th pixel on each axis suffices to detect a repeated or black image.
THUMBNAIL_STRIDE = 16
# A JPEG's thumbnail costs most of a full decode.
JPEG_LEVEL_INTERVAL_S = 2.0


def check_frame_shape(frame: Frame) -> None:
    if len(frame.shape) < 2 or frame.shape[2:] not in ((), (3,)) or min(frame.shape[:2]) < MIN_FRAME_SIDE_PX:
        raise InputError(
            f"shape {frame.shape} is not that of a grey or colour image of {MIN_FRAME_SIDE_PX} px or more"
        )


class ImageChecker:
    """Checks the frames of one camera."""

    def __init__(self, frozen_timeout_s: float) -> None:
        self._frozen_timeout_s = frozen_timeout_s
        self._signature, self._is_black = b"", False
        self._change_time = self._level_time = -math.inf

    def find_fault(self, frame: Frame, t: float) -> str:
        """Return BLACK, FROZEN or "". Raises InputError if it decodes a damaged frame."""
        if isinstance(frame, JpegFrame):
            signature = frame.data
        else:
            thumbnail = frame[::THUMBNAIL_STRIDE, ::THUMBNAIL_STRIDE]
            signature, self._is_black = thumbnail.tobytes(), thumbnail.max() <= MAX_BLACK_LEVEL
        if signature != self._signature:
            self._signature, self._change_time = signature, t
        is_frozen = t - self._change_time > self._frozen_timeout_s
        is_level_due = is_frozen or t - self._level_time >= JPEG_LEVEL_INTERVAL_S
        if isinstance(frame, JpegFrame) and is_level_due and self._level_time < self._change_time:
            self._is_black, self._level_time = frame.decode_thumbnail().max() <= MAX_BLACK_LEVEL, t
        return BLACK if self._is_black else FROZEN if is_frozen else ""
