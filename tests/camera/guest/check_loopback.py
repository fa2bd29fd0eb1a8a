"""v4l2loopback, fed with a simulated face: capture times, and gaze from `pace run`."""

import fcntl
import itertools
import math
import os
import shutil
import sys
import threading
import time
from contextlib import closing

import cv2
import numpy as np
import pytest
import videodev2

from pace_core.camera.sources import open_source
from tests.camera.guest.face_data import GAZE_POINTS, SETUP
from tests.helpers import try_connect, wait_until

FPS = 5  # emulation is slow
MAX_GAZE_ERROR_PX = 200  # GAZE_POINTS are 1208 px apart


class VirtualCamera:
    """Writes `buffers` to /dev/video0 in a loop. `write_times` has the times around each write."""

    def __init__(self, code, buffers):
        self.buffers, self.write_times, self._stopping = buffers, [], threading.Event()
        self._fd = os.open("/dev/video0", os.O_RDWR)
        request = videodev2.v4l2_format(type=videodev2.V4L2_BUF_TYPE_VIDEO_OUTPUT)
        request.fmt.pix = videodev2.v4l2_pix_format(640, 480, int.from_bytes(code.encode(), "little"))
        fcntl.ioctl(self._fd, videodev2.VIDIOC_S_FMT, request)
        self._thread = threading.Thread(target=self._write_buffers)
        self._thread.start()
        wait_until(lambda: self.write_times)

    def close(self):
        self._stopping.set()
        self._thread.join()
        os.close(self._fd)

    def wait_for_writes(self, count):
        end = len(self.write_times) + count
        wait_until(lambda: len(self.write_times) >= end)

    def _write_buffers(self):
        while not self._stopping.wait(1 / FPS):
            start, buffers = time.monotonic(), self.buffers
            os.write(self._fd, buffers[len(self.write_times) % len(buffers)])
            self.write_times.append((start, time.monotonic()))


def encode_yuyv(frame):
    return cv2.cvtColor(frame, cv2.COLOR_BGR2YUV_YUYV).tobytes()


def encode_jpeg(frame):
    """Return a JPEG without Huffman tables, as most USB cameras send it."""
    data = cv2.imencode(".jpg", frame)[1].tobytes()
    return data[: data.index(b"\xff\xc4")] + data[data.index(b"\xff\xda") :]


def wait_for_gaze(client, point):
    deadline = time.monotonic() + 60
    for sample in client.samples():
        if sample.valid and math.dist((sample.x, sample.y), point) < MAX_GAZE_ERROR_PX:
            return sample
        assert time.monotonic() < deadline, (sample, client.status())
    raise AssertionError("the daemon has ended")


@pytest.fixture
def start_camera(load_module, cleanup):
    load_module("v4l2loopback", "max_buffers=4")
    return lambda *arguments: cleanup.enter_context(closing(VirtualCamera(*arguments)))


def test_frame_has_the_time_of_its_capture_even_if_it_is_read_late(start_camera):
    camera = start_camera("GREY", [bytes([index]) * 640 * 480 for index in range(64)])
    with closing(open_source("0").grab_frames()) as frames:
        for t, decode in itertools.islice(filter(None, frames), 4):
            index = decode()[0, 0]
            camera.wait_for_writes(2)
            start, end = camera.write_times[index]
            assert start - 1e-6 <= t <= end


def test_daemon_gives_gaze_through_each_fault(start_camera, start_process, face_directory, tmp_path, cleanup):
    faces = np.load(face_directory / "frames.npy")
    first, second = ([encode_jpeg(frame) for frame in frames] for frames in faces)
    camera = start_camera("MJPG", first)
    profile, socket, log = (
        shutil.copy(face_directory / "trained.pace", tmp_path),
        "/run/pace",
        tmp_path / "log",
    )
    options = "--screen", "1920x1080", "--no-input", "--no-learning", "--setup", SETUP, "--socket", socket
    with log.open("w") as log_file:
        command = sys.executable, "-m", "pace_core", "run", "--profile", profile, *options
        daemon = start_process(*command, stderr=log_file)
    client = cleanup.enter_context(wait_until(lambda: try_connect(socket, daemon, log)))
    wait_for_gaze(client, GAZE_POINTS[0])
    camera.buffers = second
    sample = wait_for_gaze(client, GAZE_POINTS[1])
    assert any(start - 1e-3 <= sample.t <= end + 1e-3 for start, end in camera.write_times)

    jpeg, size_offset = second[0], second[0].index(b"\xff\xc0") + 5
    camera.buffers = [
        b"",
        bytes(5000),
        jpeg[:100],
        jpeg[: len(jpeg) // 2],
        jpeg[:2000] + b"\xff\xd3" * 50 + jpeg[2100:],
        jpeg[:size_offset] + b"\xf0\x00\xf0\x00" + jpeg[size_offset + 4 :],
    ]
    camera.wait_for_writes(2 * len(camera.buffers))
    camera.buffers = first[:1]  # no sensor noise
    wait_for_gaze(client, GAZE_POINTS[0])
    camera.wait_for_writes(4 * FPS)
    assert client.status()["camera"] == "ok"
    assert [line for line in log.read_text().splitlines() if "tracking with" not in line] == []

    client.pause()  # v4l2loopback keeps its format while any program has it open
    camera.close()
    camera.close = lambda: None
    start_camera("YUYV", [encode_yuyv(frame) for frame in faces[1]])
    client.resume()
    wait_for_gaze(client, GAZE_POINTS[1])
    daemon.terminate()
    assert daemon.wait() == 0, log.read_text()
