"""The C frame ring, for NumPy arrays and JPEG frames."""

from typing import Any

import numpy as np

from pace_core._native import ffi, lib
from pace_core.errors import LimitError, PaceError
from pace_core.jpeg import Frame, JpegFrame

# Holds 4K in either orientation. Memory is committed only for the pages that frames touch.
MAX_FRAME_PIXELS = 4096 * 3072
JPEG_CHANNELS = 0  # marks a slot whose `width` is the size of a JPEG in bytes


class FrameRing:
    """One thread calls `put_frame` and one calls `take_frame`. A new frame replaces an untaken one."""

    def __init__(self) -> None:
        ring = lib.pace_ring_create(3 * MAX_FRAME_PIXELS)
        if not ring:
            raise PaceError("there is not enough memory for the camera's frames")
        self._ring = ffi.gc(ring, lib.pace_ring_destroy)

    @property
    def dropped_count(self) -> int:
        return lib.pace_ring_get_dropped_count(self._ring)

    def put_frame(self, frame: Frame, t: float) -> None:
        """Copy in a JPEG, or uint8 pixels of shape (height, width, 3) or (height, width). Never blocks."""
        height, width = frame.shape[:2]
        if width * height > MAX_FRAME_PIXELS or frame.nbytes > 3 * MAX_FRAME_PIXELS:
            raise LimitError(
                f"frames of {width}x{height} are over the live limit of {MAX_FRAME_PIXELS / 1e6:.1f}"
                " megapixels: scale the video down, or use pace replay"
            )
        slot = lib.pace_ring_get_write_slot(self._ring)
        if isinstance(frame, JpegFrame):
            slot.t, slot.width, slot.height, slot.channels = t, frame.nbytes, 1, JPEG_CHANNELS
            ffi.memmove(slot.pixels, frame.data, frame.nbytes)
        else:
            slot.t, slot.width, slot.height, slot.channels = t, width, height, 1 if frame.ndim == 2 else 3
            np.copyto(_get_pixels(slot), frame)
        lib.pace_ring_publish(self._ring)

    def take_frame(self, timeout_s: float) -> tuple[Frame, float] | None:
        """Return the newest frame and its time, or None. Pixels are valid until the next call."""
        if not (slot := lib.pace_ring_take(self._ring, round(timeout_s * 1000))):
            return None
        if slot.channels == JPEG_CHANNELS:
            return JpegFrame(ffi.buffer(slot.pixels, slot.width)[:]), slot.t
        return _get_pixels(slot), slot.t


def _get_pixels(slot: Any) -> np.ndarray:
    shape = (slot.height, slot.width, 3) if slot.channels == 3 else (slot.height, slot.width)
    return np.ndarray(shape, np.uint8, ffi.buffer(slot.pixels, slot.height * slot.width * slot.channels))
