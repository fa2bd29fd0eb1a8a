"""vivid: raw formats, and the faults that its controls inject."""

import subprocess
from pathlib import Path

import numpy as np
import pytest

from pace_core.camera import linux_source
from tests.camera.guest.helpers import create_capture, wait_for_frame, wait_for_state
from tests.helpers import wait_until

ONE_WEBCAM = "node_types=1", "num_inputs=1", "input_types=0"


def set_controls(controls):
    subprocess.run(["v4l2-ctl", "-c", controls], check=True)


@pytest.mark.parametrize("quantization", [0, 1], ids=["limited", "full"])
def test_every_raw_format_gives_full_range_grey(load_module, monkeypatch, quantization):
    load_module("vivid", *ONE_WEBCAM)
    set_controls(f"test_pattern=1,osd_text_mode=2,quantization={quantization}")  # bars from white to black
    for code in sorted(set(linux_source.SUPPORTED_FORMATS) - {"MJPG", "JPEG", "GREY"}):
        with monkeypatch.context() as patch:
            patch.setattr(linux_source, "SUPPORTED_FORMATS", [code])
            with create_capture() as capture:
                frame = wait_for_frame(capture)
                assert frame.shape == (180, 320), code
                assert frame[90, 20::40].tolist() == pytest.approx(
                    [255, 226, 179, 150, 105, 76, 29, 0], abs=3
                ), code


def test_multiplanar_device_is_read_by_opencv(load_module):
    load_module("vivid", *ONE_WEBCAM, "multiplanar=2")
    with create_capture() as capture:
        assert wait_for_frame(capture).shape == (180, 320, 3)


@pytest.mark.parametrize("fault", ["fatal_streaming", "vidioc_qbuf"])
def test_capture_recovers_from_a_stream_error(load_module, fault):
    load_module("vivid", *ONE_WEBCAM)
    with create_capture() as capture:
        wait_for_frame(capture)
        set_controls(f"inject_{fault}_error=1")
        wait_for_state(capture, "failed")
        wait_for_frame(capture)


def test_buffer_with_the_error_flag_is_damaged(load_module):
    load_module("vivid", *ONE_WEBCAM)
    set_controls("inject_v4l2_buf_flag_error=1")
    frames = filter(None, linux_source.v4l2.read_frames(Path("/dev/video0"), "YUYV", (320, 180), 30))
    with pytest.raises(ValueError, match="has 0 of"):
        next(frames)[1]()
    assert isinstance(next(frames)[1](), np.ndarray)


def test_unplugged_camera_is_found_under_another_number(load_module):
    load_module("vivid", *ONE_WEBCAM)
    with create_capture() as capture:
        wait_for_frame(capture)
        subprocess.run(["v4l2-ctl", "-c", "disconnect=1"], capture_output=True)
        wait_for_state(capture, "failed")
        wait_until(lambda: not subprocess.run(["rmmod", "vivid"], capture_output=True).returncode)
        wait_for_state(capture, "disconnected")
        load_module("vivid", *ONE_WEBCAM, "vid_cap_nr=7")
        wait_for_frame(capture)
        assert not Path("/dev/video0").exists()
