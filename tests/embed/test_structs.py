"""Struct conversion in this process, on memory that cffi allocates."""

import math
import struct
from types import SimpleNamespace

import cffi
import numpy as np
import pytest

from pace_core import InputError, Reason, Sample, Screen
from pace_core.embed.library import read_declarations
from pace_core.embed.structs import StructConverter, VersionedStruct, encode_text
from pace_core.samples import HeadPose, Status

FFI = cffi.FFI()
FFI.cdef(read_declarations())
FFI.cdef("typedef struct { uint32_t size; int32_t first; int64_t second, third; } example;")
EXAMPLE = VersionedStruct(FFI, "example", last_version_1_field="first")
CONVERTER = StructConverter(FFI, FFI.dlopen(None))


def create_struct(name, **fields):
    return FFI.new(f"{name} *", {"size": FFI.sizeof(name), **fields})


def read_fields(pointer, names):
    return [getattr(pointer, name) for name in names.split()]


@pytest.mark.parametrize(
    ("size", "expected"),
    [(8, [-1, 0, 0]), (15, [-1, 0, 0]), (16, [-1, -2, 0]), (20, [-1, -2, 0]), (24, [-1, -2, -3])],
)
def test_read_gives_zero_for_fields_not_wholly_within_size(size, expected):
    copy = EXAMPLE.read(create_struct("example", size=size, first=-1, second=-2, third=-3))
    assert read_fields(copy, "first second third") == expected


@pytest.mark.parametrize(
    ("size", "expected"), [(8, [1, -1, -1]), (12, [1, -1, -1]), (16, [1, 2, -1]), (24, [1, 2, 0])]
)
def test_write_sets_only_fields_wholly_within_size(size, expected):
    output = create_struct("example", size=size, first=-1, second=-1, third=-1)
    EXAMPLE.write(output, SimpleNamespace(size=99, first=1, second=99, unknown=99), second=2, absent=99)
    assert bytes(FFI.buffer(output)) == struct.pack("Iiqq", size, *expected)


@pytest.mark.parametrize(("size", "message"), [(0, "at least 8, not 0"), (7, "not 7"), (25, "newer header")])
def test_size_out_of_range_is_rejected(size, message):
    pointer = create_struct("example", size=size, first=5)
    with pytest.raises(InputError, match=message):
        EXAMPLE.read(pointer)
    with pytest.raises(InputError, match=message):
        EXAMPLE.write(pointer, None, first=6)
    assert pointer.first == 5


@pytest.mark.skipif(struct.calcsize("P") != 8, reason="the sizes are those of 64-bit platforms")
@pytest.mark.parametrize(("name", "size"), [("config", 80), ("frame", 48), ("sample", 128), ("status", 320)])
def test_minimum_size_is_that_of_version_1(name, size):
    versioned = getattr(CONVERTER, name)
    assert versioned.validate(create_struct(f"pace_{name}", size=size)) == size
    with pytest.raises(InputError, match=f"pace_{name}.size .* at least {size}"):
        versioned.validate(create_struct(f"pace_{name}", size=size - 1))


def test_config_fields_become_engine_arguments():
    texts = {"profile": "é", "setup": "desk", "preset": "paper", "landmarks": "dlib"}
    buffers = {name: FFI.new("char[]", text.encode()) for name, text in texts.items()}
    bounds = {"screen_width": 800, "screen_height": 600, "screen_x": -5, "screen_y": 7}
    geometry = {"screen_width_mm": 400, "screen_height_mm": 300, "distance_mm": 650}
    config = create_struct("pace_config", retrain_inline=1, **bounds, **geometry, **buffers)
    screen = Screen(800, 600, (-5, 7), (400, 300), 650)
    assert CONVERTER.read_config(config) == {"screen": screen, "background": False, **texts}
    defaults = CONVERTER.read_config(create_struct("pace_config", screen_width=800, screen_height=600))
    assert defaults == {"screen": Screen(800, 600), "background": True}


@pytest.mark.parametrize(("code", "channel_count", "color"), [(0, 3, "bgr"), (1, 3, "rgb"), (2, 1, "bgr")])
def test_frame_view_skips_row_padding_and_needs_none_after_the_last_row(code, channel_count, color):
    row_bytes, buffer = 3 * channel_count, FFI.new("uint8_t[]", list(range(32)))
    layout = {"width": 3, "height": 2, "stride": 16, "length": 16 + row_bytes}
    frame = create_struct("pace_frame", format=code, pixels=buffer, t=1.5, **layout)
    pixels, *others = CONVERTER.read_frame(frame)
    assert pixels.shape == (2, 3, channel_count) and others == [1.5, color]
    assert pixels.ravel().tolist() == [*range(row_bytes), *range(16, 16 + row_bytes)]
    frame.length -= 1
    with pytest.raises(InputError, match="length"):
        CONVERTER.read_frame(frame)


def test_sample_fields_are_all_written():
    output, flags = create_struct("pace_sample"), "valid usable reason blink has_head fixation model_version"
    numbers = (
        "t x y expected_error_px expected_error_deg head_yaw head_pitch head_roll head_x head_y head_size"
    )
    CONVERTER.write_sample(
        output, Sample(1, Reason.OK, 2, 3, True, 4, 5, 0, HeadPose(6, 7, 8, 9, 10, 11), 12)
    )
    assert read_fields(output, flags) == [1, 1, 0, 0, 1, 0, 12]
    assert read_fields(output, numbers) == list(range(1, 12))
    CONVERTER.write_sample(output, Sample(2, Reason.BLINK))
    assert read_fields(output, flags) == [0, 0, 2, 1, 0, -1, 0]
    np.testing.assert_array_equal(read_fields(output, numbers), [2] + [math.nan] * 10)


def test_unusable_reason_has_the_code_of_the_header():
    output = create_struct("pace_sample")
    for code, reason in reversed(list(enumerate([None, *list(Reason)[1:]]))):
        CONVERTER.write_sample(output, Sample(1, Reason.OK, unusable_reason=reason))
        assert read_fields(output, "reason unusable_reason") == [0, code]


def test_status_fields_are_all_written_and_the_fault_is_truncated():
    names = "model_version events_seen events_used events_off_screen events_without_gaze events_skipped"
    counts = dict(zip(names.split(), range(2, 8), strict=True))
    output = create_struct("pace_status")
    CONVERTER.write_status(output, Status(True, False, expected_error_px=1.5, fault="é" * 200, **counts))
    assert read_fields(output, f"learning usable expected_error_px {names}") == [1, 0, 1.5, *range(2, 8)]
    assert FFI.string(output.fault).decode() == "é" * 127


@pytest.mark.parametrize(("capacity", "expected"), [(3, "a"), (4, "aé"), (5, "aéb")])
def test_text_is_truncated_at_a_character_boundary(capacity, expected):
    assert encode_text("aéb", capacity) == expected.encode()
