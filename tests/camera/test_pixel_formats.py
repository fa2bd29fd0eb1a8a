import numpy as np
import pytest

from pace_core import InputError
from pace_core.camera.pixel_formats import PixelFormat


@pytest.mark.parametrize(
    ("code", "row", "is_full_range", "expected"),
    [
        ("YUYV", [16, 7, 235, 7, 126, 7, 3, 7], False, [0, 255, 128, 0]),
        ("UYVY", [7, 16, 7, 235, 7, 126, 7, 3], True, [16, 235, 126, 3]),
        ("NV12", [16, 235, 126, 250], False, [0, 255, 128, 255]),
        ("GREY", [16, 235, 126, 3], False, [16, 235, 126, 3]),
        ("RGB3", [255, 0, 0, 0, 0, 255] * 2, False, [76, 29, 76, 29]),
    ],
)
def test_raw_buffer_with_padded_rows_becomes_a_full_range_copy(code, row, is_full_range, expected):
    buffer = bytearray([*row, 99, 99] * 2)
    pixel_format = PixelFormat(code, 4, 2, len(row) + 2, is_full_range)
    frame = pixel_format.convert_buffer(memoryview(buffer))
    assert frame.tolist() == [expected] * 2 and not np.shares_memory(frame, np.frombuffer(buffer, np.uint8))
    with pytest.raises(InputError, match=f"{len(buffer) - 1} of {len(buffer)} bytes"):
        pixel_format.convert_buffer(memoryview(buffer)[:-1])
