"""PipeWire and WirePlumber, with GStreamer in the role of a video call."""

import math
import signal
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pytest

from pace_core.camera import linux_source, pipewire
from pace_core.camera.devices import list_nodes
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

DEVICE = Path("/dev/video0")


@pytest.fixture
def start_pipewire(start_process, monkeypatch, tmp_path):
    """Return a function that starts the servers, and returns PipeWire's process once it has a camera."""
    monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", address := f"unix:path={tmp_path}/bus")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))

    def start():
        options = {"stderr": subprocess.DEVNULL}
        start_process("dbus-daemon", "--session", f"--address={address}", **options)
        server = start_process("pipewire", **options)
        wait_until(lambda: (tmp_path / "pipewire-0").exists() and (tmp_path / "bus").exists())
        start_process("wireplumber", **options)
        wait_until(lambda: time.sleep(0.3) or b'"Video/Source"' in subprocess.check_output("pw-dump"))
        return server

    return start


@pytest.fixture
def start_call(start_process, cleanup):
    """Return a function that starts a client, and returns its process once it has received a frame."""

    def start(caps="image/jpeg"):
        output = cleanup.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        pipeline = f"pipewiresrc ! {caps} ! fdsink sync=false".split()
        call = start_process("gst-launch-1.0", "-q", *pipeline, stdout=output)
        call.count_bytes = output.raw.tell
        wait_until(call.count_bytes)
        return call

    return start


def assert_pipewire_is_used():
    assert {name for node in list_nodes() for name in list_users(node.path)} == {"pipewire"}


def test_call_and_capture_share_the_camera_in_either_order(usb_camera, start_pipewire, start_call):
    start_pipewire()
    with create_capture(is_shared=True) as capture:
        assert isinstance(wait_for_frame(capture), JpegFrame)
        call = start_call()
        assert capture.state == "ok" and capture.ring.take_frame(60)
        assert_pipewire_is_used()
    byte_count = call.count_bytes()
    wait_until(lambda: call.count_bytes() > byte_count + 100_000)
    call.kill()
    wait_until(lambda: not usb_camera.is_streaming)
    call = start_call()
    with create_capture(is_shared=True) as capture:
        assert to_pixels(wait_for_frame(capture)).mean() == pytest.approx(100, abs=2)
        assert_pipewire_is_used()


def test_capture_joins_a_call_of_another_size_and_format(load_module, start_pipewire, start_call):
    load_module("vivid", "node_types=1", "num_inputs=1", "input_types=0")
    subprocess.run(["v4l2-ctl", "-c", "test_pattern=1,osd_text_mode=2"], check=True)
    start_pipewire()
    with create_capture(is_shared=True) as capture:
        assert wait_for_frame(capture).shape == (180, 320)
        assert_pipewire_is_used()
    start_call("video/x-raw,format=UYVY,width=640,height=360,framerate=5/1")
    with create_capture(is_shared=True) as capture:
        frame = wait_for_frame(capture)
        assert frame.shape == (360, 640) and frame[180, [40, 600]].tolist() == pytest.approx([255, 0], abs=2)


def test_call_in_an_unsupported_format_is_reported_as_busy(load_module, start_pipewire, start_call):
    load_module("vivid", "node_types=1", "num_inputs=1", "input_types=0")
    start_pipewire()
    start_call("video/x-raw,format=BGR,width=320,height=180,framerate=5/1")
    with create_capture(is_shared=True) as capture:
        wait_for_state(capture, "in use by pipewire")


def test_frames_have_the_time_of_the_driver(connect_camera, start_pipewire, cleanup):
    connect_camera(UsbCamera("YUY2"))
    start_pipewire()
    frames = filter(None, cleanup.enter_context(closing(pipewire.read_frames(DEVICE, (160, 120), 30))))
    next(frames)
    time.sleep(0.3)  # the next frame waits in the queue
    resume_time = time.monotonic()
    t, decode = next(frames)
    assert resume_time - 60 < t < resume_time
    assert decode().mean() == pytest.approx((100 - 16) * 255 / 219, abs=1)


def test_direct_program_gets_the_camera_from_pipewire(usb_camera, start_pipewire, start_process):
    start_pipewire()
    with create_capture(is_shared=True) as capture:
        wait_for_frame(capture)
        try_direct_capture()
        wait_for_state(capture, "start its video again")
        assert not list_users(DEVICE)
        call = start_process("v4l2-ctl", "--stream-mmap", stderr=subprocess.DEVNULL)
        wait_for_state(capture, "v4l2-ctl")
        assert call.poll() is None and usb_camera.is_streaming
        call.kill()
        wait_for_frame(capture)
        assert_pipewire_is_used()


def test_capture_survives_an_unplug_and_a_hang_and_the_end_of_pipewire(
    usb_camera, connect_camera, start_pipewire, monkeypatch
):
    server = start_pipewire()
    with create_capture(is_shared=True) as capture:
        wait_for_frame(capture)
        usb_camera.disconnect()
        wait_for_state(capture, "disconnected")
        connect_camera(usb_camera)
        wait_for_frame(capture)
        capture.set_paused(True)
        wait_until(lambda: capture.is_released)
        assert not usb_camera.is_streaming
        capture.set_paused(False)
        wait_for_frame(capture)
        assert_pipewire_is_used()

        monkeypatch.setattr(linux_source, "FRAME_TIMEOUT_S", math.inf)
        server.send_signal(signal.SIGSTOP)
        capture.set_paused(True)
        wait_until(lambda: capture.is_released)
        server.send_signal(signal.SIGCONT)
        capture.set_paused(False)
        wait_for_frame(capture)
        server.kill()
        wait_for_state(capture, "PipeWire stream has ended")
        wait_for_frame(capture)
