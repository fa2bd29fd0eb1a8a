"""A frame as a camera compressed it. Only its luminance is decoded, and only the rows that are needed."""

import struct

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from pace_core.errors import DamagedFrameError

_START_OF_IMAGE, _MARKER_PREFIX = b"\xff\xd8", 0xFF
_START_OF_FRAME = (0xC0, 0xC1, 0xC2)  # baseline, extended and progressive
_BLOCK_ROWS = 16  # the usual height of a minimum coded unit
THUMBNAIL_FACTOR = 8


class JpegFrame:
    """`shape` is (height, width). Invalid `data` raises DamagedFrameError, here or in a decode."""

    __slots__ = ("_height_offset", "data", "shape")

    def __init__(self, data: bytes) -> None:
        self.data, offset = data, len(_START_OF_IMAGE)
        try:
            while data.startswith(_START_OF_IMAGE) and data[offset] == _MARKER_PREFIX:
                if data[offset + 1] in _START_OF_FRAME:
                    self._height_offset = offset + 5
                    self.shape: tuple[int, int] = struct.unpack_from(">HH", data, self._height_offset)
                    return
                is_padding = data[offset + 1] == _MARKER_PREFIX
                offset += 1 if is_padding else 2 + struct.unpack_from(">H", data, offset + 2)[0]
        except (IndexError, struct.error):
            pass
        raise DamagedFrameError(f"a frame of {len(data)} bytes has no valid JPEG header")

    @property
    def nbytes(self) -> int:
        return len(self.data)

    def copy(self) -> "JpegFrame":
        return self  # it is immutable

    def decode_rows(self, row_count: int | None = None) -> NDArray[np.uint8]:
        """Return the grey levels of at least the top `row_count` rows, by default all: (rows, width).

        Entropy decoding is sequential and takes most of the time, so only later rows can be saved. The
        decoder stops early because it is given a smaller height.
        """
        data, offset = self.data, self._height_offset
        if (
            row_count is not None
            and (height := (max(row_count, 0) // _BLOCK_ROWS + 1) * _BLOCK_ROWS) < self.shape[0]
        ):
            data = b"".join([data[:offset], height.to_bytes(2), memoryview(data)[offset + 2 :]])
        return _decode_grey(data)

    def decode_thumbnail(self) -> NDArray[np.uint8]:
        """Return the grey levels at 1 / THUMBNAIL_FACTOR of the size. It takes most of a decode's time."""
        height, width = (max(side // THUMBNAIL_FACTOR, 1) for side in self.shape)
        return _decode_grey(self.data, min_height=height, min_width=width)


Frame = np.ndarray | JpegFrame


def to_pixels(frame: Frame) -> NDArray[np.uint8]:
    return frame.decode_rows() if isinstance(frame, JpegFrame) else frame


def _decode_grey(data: bytes, **options: int) -> NDArray[np.uint8]:
    try:  # not strict: many cameras pad their frames, and a shortened frame has data left over
        return simplejpeg.decode_jpeg(data, "GRAY", strict=False, **options)[..., 0]
    except ValueError as error:
        raise DamagedFrameError(f"a JPEG frame is damaged: {error}") from None
