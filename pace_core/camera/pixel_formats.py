"""Converts a camera's buffer to a JpegFrame, or to full-range grey levels."""

from dataclasses import dataclass

import cv2
import numpy as np

from pace_core.errors import InputError
from pace_core.jpeg import Frame, JpegFrame
from pace_core.limited_range import expand_pixels

JPEG_FORMATS = ("MJPG", "JPEG")
# The bytes per pixel in a raw format's first plane, and the index of the luminance among them.
_LUMINANCE_LAYOUTS = {
    **dict.fromkeys(("YUYV", "YVYU"), (2, 0)),
    "UYVY": (2, 1),
    **dict.fromkeys(("NV12", "NV21", "YU12", "YV12", "GREY"), (1, 0)),
}
_RGB_CONVERSIONS = {"BGR3": cv2.COLOR_BGR2GRAY, "RGB3": cv2.COLOR_RGB2GRAY}
# Video4Linux's codes, in order of preference. Uncompressed 720p at 30 fps exceeds the bandwidth of USB 2.
SUPPORTED_FORMATS = (*JPEG_FORMATS, *_LUMINANCE_LAYOUTS, *_RGB_CONVERSIONS)
MONOCHROME_FORMATS = {"GREY", "Y10 ", "Y12 ", "Y16 ", "Z16 "}


@dataclass(frozen=True, slots=True)
class PixelFormat:
    """`stride` is in bytes, or 0 if rows have no padding. YUV is limited to 16–235 unless `is_full_range`."""

    code: str
    width: int
    height: int
    stride: int = 0
    is_full_range: bool = False

    def convert_buffer(self, buffer: memoryview) -> Frame:
        """Return a frame that does not refer to `buffer`. Raises InputError if `buffer` is incomplete."""
        if self.code in JPEG_FORMATS:
            return JpegFrame(bytes(buffer))
        pixel_bytes, index = _LUMINANCE_LAYOUTS.get(self.code, (3, 0))
        stride = max(self.stride, self.width * pixel_bytes)
        if len(buffer) < stride * self.height:
            raise InputError(f"a {self.code} frame has {len(buffer)} of {stride * self.height} bytes")
        rows = np.frombuffer(buffer, np.uint8, stride * self.height).reshape(self.height, stride)
        pixels = rows[:, : self.width * pixel_bytes].reshape(self.height, self.width, pixel_bytes)
        if self.code in _RGB_CONVERSIONS:
            return cv2.cvtColor(pixels, _RGB_CONVERSIONS[self.code])
        grey = cv2.extractChannel(pixels, index)
        # Monochrome sensors use the full range, whatever their driver reports.
        return grey if self.is_full_range or self.code == "GREY" else expand_pixels(grey)
