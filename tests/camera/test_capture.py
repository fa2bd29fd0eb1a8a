"""The ring, the sources and the capture thread. A fake `cv2.VideoCapture` replaces the camera.

The checks in guest/ use Linux's drivers.
"""

import errno
import itertools
import math
import time
from contextlib import closing
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from pace_core import InputError, LimitError, PaceError
from pace_core.camera import capture as capture_module
from pace_core.camera.capture import Capture
from pace_core.camera.frame_source import CameraError, TransientCameraError
from pace_core.camera.image_check import BLACK, FROZEN
from pace_core.camera.ring import FrameRing
from pace_core.camera.sources import open_source
from pace_core.jpeg import JpegFrame
from tests.helpers import wait_until, write_video

SIZE_AND_RATE = cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FPS


class FakeCamera:
    """`mode` is "ok", "frozen", "black" or "disconnected"."""

    def __init__(self):
        self.mode, self.is_open, self.open_count, self.properties = "ok", False, 0, {}
        self.timestamp = lambda: time.monotonic() - 0.03
        self._frame_count = 0

    def open(self, *_):
        self.is_open = self.mode != "disconnected"
        self.open_count += 1
        return self

    def isOpened(self):
        return self.is_open

    def set(self, name, value):
        self.properties[name] = value

    def get(self, name):
        assert name == cv2.CAP_PROP_POS_MSEC
        return 1000 * self.timestamp()

    def grab(self):
        time.sleep(0.005)
        self._frame_count += self.mode == "ok"
        return self.mode != "disconnected"

    def retrieve(self):
        return True, np.full(
            (48, 64, 3), 0 if self.mode == "black" else 50 + self._frame_count % 200, np.uint8
        )

    def release(self):
        self.is_open = False


@pytest.fixture(autouse=True)
def shorten_retry_delay(monkeypatch):
    monkeypatch.setattr(CameraError, "retry_delay_s", 0.02)


@pytest.fixture
def device(monkeypatch):
    device = FakeCamera()
    monkeypatch.setattr(cv2, "VideoCapture", device.open)
    monkeypatch.setattr("pace_core.camera.sources.sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(capture_module, "REOPEN_TIMEOUT_S", 0.1)
    return device


def test_ring_returns_newest_frame_of_any_size():
    ring, rng = FrameRing(), np.random.default_rng(0)
    assert ring.take_frame(0) is None
    for shape in ((48, 64, 3), (2160, 3840, 3), (31, 17)):
        frame = rng.integers(0, 256, shape, np.uint8)[:, ::-1]
        ring.put_frame(np.zeros(shape, np.uint8), 1.0)
        ring.put_frame(frame, 2.0)
        pixels, t = ring.take_frame(0)
        assert t == 2.0 and np.array_equal(pixels, frame)
    assert ring.dropped_count == 3
    with pytest.raises(LimitError, match="7680x4320"):
        ring.put_frame(np.zeros((4320, 7680), np.uint8), 3.0)


def test_camera_requests_format_and_uses_only_valid_timestamps(device):
    with closing(open_source("0").grab_frames()) as frames:
        device.timestamp = lambda: timestamp
        timestamp = time.monotonic()
        assert next(frames)[0] == pytest.approx(timestamp, abs=1e-6)
        for timestamp in (0.0, time.time(), -1.0):  # noqa: B007
            before = time.monotonic()
            assert before <= next(filter(None, frames))[0] <= time.monotonic()
    assert device.properties[cv2.CAP_PROP_FOURCC] == cv2.VideoWriter.fourcc(*"MJPG")
    assert [device.properties[name] for name in SIZE_AND_RATE] == [1280, 720, 30]
    assert not device.is_open


@pytest.mark.parametrize(
    ("mode", "cause"), [("disconnected", "camera"), ("frozen", "frozen"), ("black", "shutter")]
)
def test_capture_reports_fault_and_recovers(device, mode, cause):
    source = open_source("0")
    source.frozen_timeout_s = 0.05
    with Capture(source) as capture:
        wait_until(lambda: capture.ring.take_frame(0.1))
        device.mode = mode
        wait_until(lambda: cause in capture.state)
        if mode != "black":
            capture.ring.take_frame(0)
            wait_until(lambda: device.open_count > 2)
            assert capture.ring.take_frame(0) is None
        device.mode = "ok"
        wait_until(lambda: capture.state == "ok" and capture.ring.take_frame(0.1))
    assert not (capture.ended or device.is_open)


def test_pause_releases_camera(device):
    with Capture(open_source("0")) as capture:
        wait_until(lambda: device.is_open)
        capture.set_paused(True)
        wait_until(lambda: capture.state == "paused")
        assert not device.is_open
        capture.set_paused(False)
        wait_until(lambda: capture.state == "ok")


def test_invalid_source_is_refused(home):
    with pytest.raises(PaceError, match="no camera at /dev/video9876"):
        open_source("9876")
    for source, cause in ((home, "directory"), (home / "absent.mp4", "no such video")):
        with pytest.raises(InputError, match=cause):
            open_source(str(source))
    with Capture(open_source("/dev/null")) as capture:
        wait_until(lambda: capture.ended)
    assert "cannot open the camera" in str(capture.error)


@pytest.mark.parametrize(
    ("max_fps", "idle", "expected"), [(30, False, 300), (20, False, 200), (30, True, 50)]
)
def test_rate_limit_tolerates_timestamp_jitter(max_fps, idle, expected):
    rng, decoded = np.random.default_rng(0), []

    class JitteredSource:
        name, frozen_timeout_s, is_stereo = "test", 99, False

        def grab_frames(self):
            for t in np.arange(300) / 30 + rng.uniform(-0.005, 0.005, 300):
                yield t, lambda: decoded.append(1) or np.full((16, 16), 99, np.uint8)

    capture = Capture(JitteredSource(), max_fps)
    capture.idle = idle
    with capture:
        wait_until(lambda: capture.ended)
    assert len(decoded) == pytest.approx(expected, abs=1)


def test_video_source_loops_in_real_time(tmp_path):
    video = write_video(tmp_path / "a.mkv", [np.full((32, 32), 99, np.uint8)] * 3)
    times = []
    for t, _ in itertools.islice(open_source(str(video), loop=True).grab_frames(), 8):
        assert t <= time.monotonic()
        times.append(t)
    assert np.diff(times).min() == pytest.approx(1 / 30, abs=1e-3)


def test_video_source_keeps_its_spacing_across_loops_and_restarts_its_clock_after_a_stall(
    tmp_path, monkeypatch
):
    clock = SimpleNamespace(now=100.0, monotonic=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr("pace_core.camera.video_source.time", clock)
    video = write_video(tmp_path / "a.mkv", [np.full((32, 48), 99, np.uint8)] * 2, fps=10)
    source, times = open_source(str(video), loop=True), []
    for delay_s, (t, _) in zip((0, 0.2, 0, 5, 0, 0), source.grab_frames(), strict=False):
        times.append(t)
        clock.now += delay_s
    assert times == pytest.approx([100, 100.1, 100.2, 100.3, 105.3, 105.4])
    assert source.name == "video 48x32"


@pytest.mark.parametrize(("fps", "expected"), [(15, 30), (60, 60), (500, 120)])
def test_requested_camera_rate_is_clamped(device, fps, expected):
    with closing(open_source("0", size=(320, 200), fps=fps).grab_frames()) as frames:
        next(frames)
    assert [device.properties[name] for name in SIZE_AND_RATE] == [320, 200, expected]


def test_camera_skips_stale_buffered_frames(device):
    ages_s = iter([5, 0.01, 5, 5, 5, 5, 0.02, 0.03])
    device.timestamp = lambda: time.monotonic() - next(ages_s)
    with closing(open_source("0").grab_frames()) as frames:
        assert len(list(itertools.islice(filter(None, frames), 2))) == 2
    assert list(ages_s) == [0.03]


def run_capture(levels, is_stereo=False, frozen_timeout_s=math.inf):
    """Capture one frame per second with these grey levels. Returns each frame's state and ring time."""
    results = []

    def grab_frames():
        for t, level in enumerate(levels):
            frame = np.repeat(np.array(level, np.uint8, ndmin=1), 32 * 32).reshape(-1, 32)
            yield t, frame.view
            captured = capture.ring.take_frame(0)
            results.append((capture.state, captured and captured[1]))

    capture = Capture(
        SimpleNamespace(is_stereo=is_stereo, frozen_timeout_s=frozen_timeout_s, grab_frames=grab_frames)
    )
    with capture:
        wait_until(lambda: capture.ended)
    assert capture.error is None
    return results


def test_black_frame_is_reported_and_still_tracked():
    assert run_capture([25, 24, 25]) == [("ok", 0), (BLACK, 1), ("ok", 2)]


def test_frozen_frame_is_reported_and_withheld():
    results = run_capture([90, 91, 91, 91, 92], frozen_timeout_s=1.5)
    assert results == [("ok", 0), ("ok", 1), ("ok", 2), ("the image is frozen", None), ("ok", 4)]


@pytest.mark.parametrize(
    ("levels", "state", "ring_time"),
    [
        ([(90, 80), (90, 81)], "the first camera: the image is frozen", None),
        ([(90, 80), (91, 80)], "the second camera: the image is frozen", None),
        ([(90, 80), (91, 0)], f"the second camera: {BLACK}", 1),
        ([(90, 80), (91, 81)], "ok", 1),
    ],
)
def test_stereo_fault_names_the_camera(levels, state, ring_time):
    assert run_capture(levels, is_stereo=True, frozen_timeout_s=0.5)[-1] == (state, ring_time)


def encode_jpeg(level, shape=(32, 48)):
    return JpegFrame(cv2.imencode(".jpg", np.full(shape, level, np.uint8))[1].tobytes())


def run_script(items, interval_s=1.0, frozen_timeout_s=math.inf):
    """Capture `items`: frames, decoders, or errors of the read. Returns the state and the ring's frame after
    each, and the number of times that the source was opened."""
    results, remaining, open_counts = [], enumerate(items), itertools.count()

    def grab_frames():
        next(open_counts)
        for index, item in remaining:
            if isinstance(item, Exception):
                raise item
            yield index * interval_s, item if callable(item) else lambda item=item: item
            captured = capture.ring.take_frame(0)
            results.append((capture.state, captured and captured[0]))

    source = SimpleNamespace(is_stereo=False, frozen_timeout_s=frozen_timeout_s, grab_frames=grab_frames)
    with (capture := Capture(source)):
        wait_until(lambda: capture.ended)
    assert capture.error is None
    return results, next(open_counts)


def test_jpeg_reaches_the_ring_undecoded_and_its_level_is_read_rarely(monkeypatch):
    decode_thumbnail, decoded = JpegFrame.decode_thumbnail, []
    monkeypatch.delattr(JpegFrame, "decode_rows")
    monkeypatch.setattr(
        JpegFrame, "decode_thumbnail", lambda self: decoded.append(1) or decode_thumbnail(self)
    )
    frames = [encode_jpeg(level) for level in range(100, 190)]
    results, _ = run_script(frames, 1 / 30, frozen_timeout_s=0.5)
    assert [(state, frame.data) for state, frame in results] == [("ok", frame.data) for frame in frames]
    assert len(decoded) == 2


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([90, 91, 91, 91, 92], ["ok", "ok", "ok", FROZEN, "ok"]),
        ([90, 16, 16, 16, 16], ["ok", "ok", "ok", BLACK, BLACK]),
        ([16, 17, 18, 90, 91, 92], [BLACK] * 5 + ["ok"]),
    ],
)
def test_jpeg_is_found_frozen_or_black(levels, expected):
    results, _ = run_script(map(encode_jpeg, levels), 0.4, frozen_timeout_s=0.5)
    assert [state for state, _ in results] == expected


@pytest.mark.parametrize(
    "invalid",
    [
        None,
        *(np.full(shape, 99, np.uint8) for shape in [(0,), (0, 0, 3), (8, 8, 3), (32, 48, 2), (99,)]),
        np.broadcast_to(np.uint8(99), (4320, 7680)),
        lambda: JpegFrame(b""),
        lambda: cv2.imdecode(np.empty(0, np.uint8), cv2.IMREAD_COLOR),
    ],
)
def test_invalid_frame_is_skipped(invalid):
    results, open_count = run_script([encode_jpeg(90), invalid, encode_jpeg(91)])
    assert [(state, bool(frame)) for state, frame in results] == [("ok", True), ("ok", False), ("ok", True)]
    assert open_count == 1


def test_source_of_only_invalid_frames_is_reported_and_reopened():
    results, open_count = run_script([None] * 6 + [encode_jpeg(90)])
    assert open_count == 2 and "invalid frames" in results[-2][0] and results[-1][0] == "ok"


@pytest.mark.parametrize("error", [OSError(errno.EIO, "I/O error"), TransientCameraError("busy")])
def test_source_is_reopened_after_a_transient_error_even_at_the_start(error):
    results, open_count = run_script([error, encode_jpeg(90), error, encode_jpeg(91)])
    assert open_count == 3 and [state for state, _ in results] == ["ok", "ok"]


def test_suspension_releases_camera_and_does_not_end_a_pause(device, monkeypatch):
    monkeypatch.setattr(capture_module, "RELEASE_TIMEOUT_S", 60)
    with Capture(open_source("0")) as capture:
        wait_until(lambda: capture.is_streaming)
        capture.set_suspended("locked")
        assert not device.is_open
        for paused, state in ((False, "locked"), (True, "paused"), (False, "locked"), (True, "paused")):
            capture.set_paused(paused)
            wait_until(lambda state=state: capture.state == state)
        capture.set_suspended("")
        time.sleep(0.02)
        assert (capture.state, device.open_count) == ("paused", 1)
        capture.set_paused(False)
        wait_until(lambda: capture.state == "ok")
