import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pace_core import Engine, InputError, JpegFrame, Reason
from pace_core.simulation import SimulatedUser
from pace_core.vision.image import Image
from tests.helpers import SCREEN

NOISE = np.random.default_rng(0).integers(0, 256, (100, 64, 3), np.uint8)


def encode_jpeg(pixels, *options):
    return cv2.imencode(".jpg", pixels, options)[1].tobytes()


@pytest.fixture
def decoded_row_counts(monkeypatch):
    counts, decode_rows = [], JpegFrame.decode_rows

    def record_call(self, row_count=None):
        counts.append(len(pixels := decode_rows(self, row_count)))
        return pixels

    monkeypatch.setattr(JpegFrame, "decode_rows", record_call)
    return counts


@pytest.mark.parametrize(
    "options", [(), (cv2.IMWRITE_JPEG_RST_INTERVAL, 2), (cv2.IMWRITE_JPEG_PROGRESSIVE, 1)]
)
def test_top_rows_equal_those_of_a_whole_decode_and_nothing_is_printed(options, capfd):
    data = encode_jpeg(NOISE, *options)
    frame = JpegFrame(data[:2] + b"\xff" + data[2:] + bytes(9))  # with a fill byte and padding
    expected = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_GRAYSCALE)
    assert frame.shape == expected.shape and frame.decode_thumbnail().shape == (13, 8)
    for row_count, decoded_count in (20, 32), (97, 100), (None, 100):
        assert np.array_equal(frame.decode_rows(row_count), expected[:decoded_count])
    assert capfd.readouterr().err == ""


@given(st.integers(0, 700), st.integers(0, 255), st.booleans())
def test_damaged_data_decodes_or_raises_an_input_error(index, value, is_truncated):
    data = bytearray(encode_jpeg(NOISE))
    data[index] = value
    try:
        frame = JpegFrame(bytes(data[: index + 1] if is_truncated else data))
        assert Image(frame).pixels.shape == frame.shape
    except InputError as error:
        assert "frame" in str(error)


@given(st.complex_numbers(max_magnitude=120), st.complex_numbers(max_magnitude=4))
def test_patch_of_a_partly_decoded_frame_equals_that_of_the_whole(centre, step):
    frame = JpegFrame(encode_jpeg(NOISE))
    patches = [
        Image(each).sample_grey_patch(centre, step, np.empty((6, 20), np.float32))
        for each in (frame, frame.decode_rows())
    ]
    assert np.array_equal(*patches)


@pytest.mark.slow
def test_engine_decodes_part_of_most_frames_and_tracks_as_on_whole_ones(decoded_row_counts):
    frames = [(JpegFrame(encode_jpeg(shot.frame)), shot.t) for shot in SimulatedUser(SCREEN).frames(1.5)]
    with Engine(SCREEN) as lazy, Engine(SCREEN) as whole:
        poses = [lazy.push_frame(frame, t).head for frame, t in frames]
        assert sum(decoded_row_counts) < 0.85 * 480 * len(frames)
        assert poses == [whole.push_frame(frame.decode_rows(), t).head for frame, t in frames] and all(poses)
        with pytest.raises(InputError, match="damaged"):
            lazy.push_frame(JpegFrame(frames[0][0].data[:180]), 9)
        assert lazy.push_frame(frames[0][0], 2).reason is Reason.LEARNING
