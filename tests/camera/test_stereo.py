import itertools
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from pace_core import InputError
from pace_core.camera import sources
from pace_core.camera.capture import Capture
from pace_core.camera.frame_source import CameraError, TransientCameraError
from pace_core.camera.stereo import StereoSource, open_stereo_source
from pace_core.simulation.infrared import simulated_rig
from tests.helpers import wait_until

RIG = simulated_rig((64, 48))


class FakeSource:
    """Yields a frame at each of `times`, whose grey level is `level` plus the frame's index."""

    name, frozen_timeout_s = "fake", 0.5

    def __init__(self, times, level=100):
        self.times, self.level, self.connected, self.is_open = times, level, True, False

    def grab_frames(self):
        self.is_open = True
        try:
            for index, t in enumerate(self.times):
                if not self.connected:
                    raise CameraError("disconnected")
                yield t, np.full((48, 64, 3), self.level + index % 50, np.uint8).view
        finally:
            self.is_open = False


def test_older_camera_advances_until_frames_are_within_20_ms():
    first, second = FakeSource([0, 0.1, 0.2, 0.3, 0.4]), FakeSource([0.119, 0.15, 0.181, 0.321, 0.4], 200)
    pairs = [(t, decode()) for t, decode in StereoSource(first, second, RIG).grab_frames()]
    levels = [(t, frame[0, 0], frame[48, 0]) for t, frame in pairs]
    assert levels == [(0.1, 101, 200), (0.2, 102, 202), (0.4, 104, 204)]
    assert pairs[0][1].shape == (96, 64)


def test_closing_releases_both_cameras():
    cameras = FakeSource(range(9)), FakeSource(range(9))
    with closing(StereoSource(*cameras, RIG).grab_frames()) as frames:
        next(frames)
        assert all(camera.is_open for camera in cameras)
    assert not any(camera.is_open for camera in cameras)


def test_read_timeout_and_transient_error_of_either_camera_are_passed_on():
    def grab_frames():
        yield None
        raise TransientCameraError("busy")

    slow = FakeSource([])
    slow.grab_frames = grab_frames
    for cameras in ((slow, FakeSource(range(9))), (FakeSource(range(9)), slow)):
        frames = StereoSource(*cameras, RIG).grab_frames()
        assert next(frames) is None
        with pytest.raises(TransientCameraError, match="camera: busy"):
            next(frames)


def test_frame_size_that_differs_from_the_rig_ends_the_capture():
    with Capture(StereoSource(FakeSource([0]), FakeSource([0]), replace(RIG, size=(32, 24)))) as capture:
        wait_until(lambda: capture.ended)
    assert "calibration is for images of 32x24" in str(capture.error)


def test_only_consecutive_unpaired_frames_are_an_error():
    times = np.arange(200) / 10
    assert len(list(StereoSource(FakeSource(times), FakeSource(times[::2]), RIG).grab_frames())) == 100
    with pytest.raises(CameraError, match=r"more than 0\.02 s apart"):
        list(StereoSource(FakeSource(times), FakeSource(times + 0.05), RIG).grab_frames())


@pytest.mark.parametrize(("index", "name"), [(0, "first"), (1, "second")])
def test_disconnected_camera_is_named_and_reopened(index, name, monkeypatch):
    monkeypatch.setattr(CameraError, "retry_delay_s", 0.01)
    ticks = (tick / 1000 for tick in itertools.count())  # one clock for both cameras
    cameras = FakeSource(ticks), FakeSource(ticks)
    with Capture(StereoSource(*cameras, RIG)) as capture:
        wait_until(lambda: capture.state == "ok")
        cameras[index].connected = False
        wait_until(lambda: capture.state == f"the {name} camera: disconnected")
        capture.ring.take_frame(0)
        assert capture.ring.take_frame(0.03) is None
        cameras[index].connected = True
        wait_until(lambda: capture.state == "ok" and capture.ring.take_frame(0))


@pytest.mark.parametrize("size", [(64, 48), None])
def test_cameras_are_opened_at_calibrated_size(size, monkeypatch):
    calls = []
    monkeypatch.setattr(sources, "open_source", lambda *arguments: calls.append(arguments) or FakeSource([]))
    matrix = np.array([[100, 0, 30], [0, 100, 20], [0, 0, 1]])
    assert open_stereo_source(
        ("4", "2"), replace(RIG, first=replace(RIG.first, matrix=matrix), size=size)
    ).is_stereo
    assert calls == [(name, False, size or (60, 40), 120) for name in "42"]


def test_one_camera_cannot_be_both():
    with pytest.raises(InputError, match="both cameras"):
        open_stereo_source(("0", "0"), RIG)
