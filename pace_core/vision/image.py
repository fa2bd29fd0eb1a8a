"""A validated frame, and the patches sampled from it. Points and vectors are complex numbers, x + iy."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pace_core._native import ffi, lib
from pace_core.arrays import Float32Array
from pace_core.errors import InputError, LimitError
from pace_core.jpeg import Frame, JpegFrame
from pace_core.limited_range import LimitedRangeFrame, expand_patch
from pace_core.limits import MAX_FRAME_SIDE_PX, MIN_FRAME_SIDE_PX

Points = NDArray[np.complex128]
RED_CHANNEL_INDEX = {"bgr": 2, "rgb": 0}
borrow_floats = partial(ffi.from_buffer, "float[]")  # passes a contiguous float32 array to C without a copy


class Image:
    """Borrows `frame`: uint8, shape (height, width, 3) or (height, width), with any row stride.

    A JpegFrame is decoded on demand: first the rows that are required, and then, if that was too few, all.
    """

    def __init__(self, frame: Frame | LimitedRangeFrame, color: str = "bgr") -> None:
        self._is_limited_range = isinstance(frame, LimitedRangeFrame)
        frame = frame.levels if isinstance(frame, LimitedRangeFrame) else frame
        if not isinstance(frame, JpegFrame) and not (
            isinstance(frame, np.ndarray) and frame.dtype == np.uint8
        ):
            actual_type = frame.dtype if isinstance(frame, np.ndarray) else type(frame).__name__
            raise InputError(f"a frame must be a NumPy array of uint8, not {actual_type}")
        if len(frame.shape) < 2 or frame.shape[2:] not in ((), (1,), (3,)):
            raise InputError(
                f"a frame's shape must be (height, width, 3) or (height, width), not {frame.shape}"
            )
        if color not in RED_CHANNEL_INDEX:
            raise InputError(f'a frame\'s color must be "bgr" or "rgb", not {color!r}')
        self.height, self.width = height, width = frame.shape[:2]
        if min(height, width) < MIN_FRAME_SIDE_PX:
            raise InputError(f"a frame of {width}x{height} is under {MIN_FRAME_SIDE_PX} px a side")
        if max(height, width) > MAX_FRAME_SIDE_PX:
            raise LimitError(
                f"a frame of {width}x{height} is over the limit of {MAX_FRAME_SIDE_PX} px a side"
            )
        self.centre = compute_centre(frame.shape)
        self._frame, self._red_index, self._row_count = frame, RED_CHANNEL_INDEX[color], 0

    @property
    def pixels(self) -> NDArray[np.uint8]:
        self.get_native()
        return self._pixels

    def get_native(self, bottom: float = math.inf) -> Any:
        """Return a `pace_image *` that has at least the rows down to y = `bottom`."""
        row_count = math.ceil(bottom) if 0 < bottom < self.height else self.height
        if self._row_count < row_count:
            pixels = self._frame
            if isinstance(pixels, JpegFrame):
                pixels = pixels.decode_rows(None if self._row_count else row_count)
            self._pixels = pixels = pixels if pixels[0].flags.c_contiguous else np.ascontiguousarray(pixels)
            self._first_row, self._row_count = ffi.from_buffer("uint8_t[]", pixels[0]), len(pixels)
            channel_count = pixels.shape[2] if pixels.ndim == 3 else 1
            layout = pixels.shape[1], len(pixels), channel_count, self._red_index, pixels.strides[0]
            self._native = ffi.new("pace_image *", (self._first_row, *layout))
        return self._native

    def sample_grey_patch(
        self, centre: complex, step: complex, out: Float32Array, mirrored: bool = False
    ) -> Float32Array:
        """Fill and return `out`, shape (height, width), with levels from 0 to 255."""
        self._warp_patch(lib.pace_warp_grey, 255, centre, step, out, mirrored)
        return out

    def sample_rgb_patch(self, centre: complex, step: complex, out: Float32Array) -> None:
        """Fill `out`, shape (height, width, 3), with RGB levels from 0 to 1."""
        self._warp_patch(lib.pace_warp_rgb, 1, centre, step, out, mirrored=False)

    def _warp_patch(
        self, warp: Any, max_level: float, centre: complex, step: complex, out: Float32Array, mirrored: bool
    ) -> None:
        native = self.get_native(compute_bottom(centre, step, out.shape))
        transform = compute_patch_transform(centre, step, out.shape, mirrored)
        warp(native, transform, out.shape[1], out.shape[0], borrow_floats(out))
        if self._is_limited_range:
            expand_patch(out, max_level)


def compute_centre(shape: tuple[int, ...]) -> complex:
    """Return the centre, in pixels, of an image whose `shape` starts with (height, width)."""
    return complex(shape[1] - 1, shape[0] - 1) / 2


def compute_bottom(centre: complex, step: complex, shape: tuple[int, ...]) -> float:
    """Return a y below every frame pixel that a patch reads. See `compute_patch_transform`."""
    return centre.imag + (abs(step.imag) * shape[1] + abs(step.real) * shape[0]) / 2 + abs(step) + 2


def compute_patch_transform(
    centre: complex, step: complex, shape: tuple[int, ...], mirrored: bool = False
) -> list[float]:
    """Return the row-major 2×3 matrix from patch pixels to frame pixels, for a patch of `shape` at `centre`.
    `step` is the frame vector of one pixel along a patch row."""
    x_axis, y_axis = -step if mirrored else step, 1j * step
    origin = centre - (x_axis * (shape[1] - 1) + y_axis * (shape[0] - 1)) / 2
    return [x_axis.real, y_axis.real, origin.real, x_axis.imag, y_axis.imag, origin.imag]
