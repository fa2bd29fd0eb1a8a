"""uvcvideo and udev: identity, hangs, and programs that use the device directly."""

import math
import subprocess
from pathlib import Path

import pytest

from pace_core import PaceError
from pace_core.camera import linux_source
from pace_core.camera.sources import open_source
from pace_core.jpeg import JpegFrame, to_pixels
from tests.camera.guest.helpers import (
    create_capture,
    list_users,
    try_direct_capture,
    wait_for_frame,
    wait_for_state,
)
from tests.camera.guest.usb_camera import UsbCamera
from tests.helpers import wait_until

LINK = Path("/dev/v4l/by-id/usb-PACE_Test_Camera_1-video-index0")
DEVICE = Path("/dev/video0")


def test_ordinary_camera_is_named_after_its_link_and_gives_jpeg(usb_camera):
    assert {open_source(name).name for name in ("0", str(DEVICE), str(LINK))} == {LINK.name}
    with create_capture() as capture:
        assert isinstance(wait_for_frame(capture), JpegFrame)


@pytest.mark.parametrize("formats", [("MJPG", "Y800"), ("Y800", "MJPG")], ids="-".join)
def test_colour_sensor_is_selected_and_named_whichever_sensor_has_the_link(connect_camera, formats):
    connect_camera(UsbCamera(*formats))
    infrared_number = 2 * formats.index("Y800")
    for target in ("video0", "video2"):
        LINK.unlink()
        LINK.symlink_to(f"../../{target}")
        for name in ("0", str(LINK)):
            assert open_source(name, is_webcam=True).name == LINK.name
            with create_capture(name, is_webcam=True) as capture:
                assert isinstance(wait_for_frame(capture), JpegFrame)
        infrared = open_source(f"/dev/video{infrared_number}", is_webcam=True)
        assert infrared.name == f"{LINK.name} interface 0{infrared_number}"
    with create_capture(str(infrared_number)) as capture:  # as pace ir opens it
        assert wait_for_frame(capture).mean() == pytest.approx(100, abs=1)


def test_camera_returns_under_another_number_and_its_successor_is_not_used(usb_camera, connect_camera):
    with create_capture() as capture:
        wait_for_frame(capture)
        usb_camera.disconnect()
        wait_for_state(capture, "disconnected")
        connect_camera(UsbCamera("MJPG", serial="2", level=200), port=1)
        assert DEVICE.exists()
        connect_camera(usb_camera, port=2)
        assert to_pixels(wait_for_frame(capture)).mean() == pytest.approx(100, abs=2)


def test_identical_camera_does_not_replace_an_unplugged_one(usb_camera, connect_camera):
    connect_camera(UsbCamera("MJPG", level=200), port=1)
    with create_capture() as capture:
        wait_for_frame(capture)
        usb_camera.disconnect()
        wait_for_state(capture, "disconnected")
        connect_camera(usb_camera, port=2)
        assert to_pixels(wait_for_frame(capture)).mean() == pytest.approx(100, abs=2)


@pytest.mark.parametrize(("mode", "state"), [("frozen", "frozen"), ("hung", "delivers no frames")])
def test_capture_recovers_from_a_stopped_sensor(usb_camera, mode, state):
    with create_capture() as capture:
        wait_for_frame(capture)
        usb_camera.mode = mode
        wait_for_state(capture, state)
        usb_camera.mode = "ok"
        wait_for_frame(capture)


def test_pause_releases_a_hung_camera(usb_camera, monkeypatch):
    monkeypatch.setattr(linux_source, "FRAME_TIMEOUT_S", math.inf)  # a blocking read would never return
    with create_capture() as capture:
        wait_for_frame(capture)
        usb_camera.mode = "hung"
        wait_until(lambda: not capture.ring.take_frame(0.5))
        capture.set_paused(True)
        wait_until(lambda: capture.is_released)
        assert not usb_camera.is_streaming and not list_users(DEVICE)


@pytest.mark.parametrize("is_shared", [False, True])
def test_busy_camera_is_awaited_and_its_user_named(usb_camera, start_process, is_shared):
    call = start_process("v4l2-ctl", "--stream-mmap", stderr=subprocess.DEVNULL)
    wait_until(lambda: usb_camera.is_streaming)
    with create_capture(is_shared=is_shared) as capture:
        wait_for_state(capture, f"in use by v4l2-ctl (pid {call.pid})")
        call.kill()
        wait_for_frame(capture)


def test_shared_camera_is_released_for_another_program_and_then_reopened(usb_camera, start_process):
    with create_capture(is_shared=True) as capture:
        wait_for_frame(capture)
        try_direct_capture()
        wait_for_state(capture, "start its video again")
        call = start_process("v4l2-ctl", "--stream-mmap", stderr=subprocess.DEVNULL)
        wait_for_state(capture, "in use by v4l2-ctl")
        assert call.poll() is None and usb_camera.is_streaming
        call.kill()
        wait_for_frame(capture)


def test_exclusive_camera_is_kept(usb_camera, monkeypatch):
    monkeypatch.setattr(linux_source, "HANDOVER_S", 3600)
    with create_capture() as capture:
        wait_for_frame(capture)
        for _ in range(3):
            assert not try_direct_capture()
            wait_for_frame(capture)


def test_second_reader_does_not_take_the_camera_from_the_first(usb_camera, monkeypatch):
    monkeypatch.setattr(linux_source, "HANDOVER_S", 3600)
    with create_capture(is_shared=True) as capture:
        wait_for_frame(capture)
        with pytest.raises(PaceError, match="in use by"):
            next(open_source("0", is_shared=True).grab_frames())
        for _ in range(5):
            assert capture.ring.take_frame(60) and capture.state == "ok"
