import math
import pkgutil
import time
from contextlib import suppress
from importlib import import_module

import cv2
import numpy as np

from pace_core import HeadPose, PaceError, Reason, Sample, Screen, Status, cli
from pace_core.jpeg import to_pixels
from pace_core.live import Client
from pace_core.live.messages import Command
from pace_core.simulation import SimulatedUser

SCREEN = Screen(1920, 1080)
SETUP = "video 640x480 on screen"
TIMEOUT_S = 60


def wait_until(condition):
    """Return the first true value of `condition()`."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was false for {TIMEOUT_S} s"
        time.sleep(0.01)
    return value


def try_connect(socket, daemon, log=None):
    """Return a client, or None while the daemon's process is still starting."""
    assert daemon.poll() is None, log and log.read_text()
    with suppress(PaceError):
        return Client(socket)


def read_valid_sample(client, skip=0):
    """Return the daemon's next valid sample, after skipping `skip` valid ones."""
    deadline = time.monotonic() + TIMEOUT_S
    for sample in client.samples():
        assert time.monotonic() < deadline, f"no valid sample in {TIMEOUT_S} s"
        skip -= sample.valid
        if skip < 0:
            return sample
    raise AssertionError("the daemon closed the connection")


def create_steady_user(**options):
    """Return a simulated user who never blinks, so that every event is preceded by gaze."""
    return SimulatedUser(SCREEN, blink_interval_s=math.inf, stray=0, **options)


def write_video(path, frames, fps=30):
    """Write grey frames losslessly. Returns `path`."""
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), fps, frames[0].shape[::-1], False)
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def invoke_cli(*arguments):
    """Run a `pace` command in this process, so that its errors propagate. Returns its exit status."""
    for module in pkgutil.iter_modules(cli.__path__):
        import_module(f"{cli.__name__}.{module.name}")
    return cli.app([str(argument) for argument in arguments], standalone_mode=False) or 0


def complete_commands(requests):
    for request in requests:
        if isinstance(request, Command):
            request.done.set_result(None)


class StubCapture:
    """A `Capture` that is released and reopened at once."""

    state, is_released, is_streaming = "ok", False, True

    def set_paused(self, paused):
        self.state, self.is_released, self.is_streaming = "paused" if paused else "ok", paused, not paused


class StubEngine:
    """A `TrackingEngine` that logs its calls. A frame whose first pixel is 0 has no face."""

    setup, profile_path, face_brightness = "stub", None, 120.0
    profile_mismatch, is_loading = "", False
    head, unusable_reason = HeadPose(1, 2, 3, 0.5, 0.4, 0.2), None

    def __init__(self, screen=SCREEN):
        self.screen, self.learning, self.parameters = screen, True, {}
        self.gaze, self.error_px, self.calls = screen.to_pixels(0.25, 0.75), 50.0, []
        self.model_version, self.points = 1, np.empty((0, 2))

    def push_frame(self, frame, t):
        self.calls.append(("frame", t))
        if not to_pixels(frame).flat[0]:
            return Sample(t, Reason.NO_FACE)
        reason = self.unusable_reason
        return Sample(
            t, Reason.OK, *self.gaze, not reason, self.error_px, head=self.head, unusable_reason=reason
        )

    def push_features(self, vector, t):
        assert vector is None
        self.calls.append(("no frame", t))
        return Sample(t, Reason.NO_FACE)

    def push_event(self, kind, x, y, t, volatile=False):
        self.calls.append((kind, x, y, t))

    def status(self):
        return Status(self.learning, True, self.model_version, self.error_px, 0, len(self.points), 0, 0)

    def taught(self):
        return self.points

    def reset(self, all_setups=False):
        self.calls.append(("reset",))

    def use_profile(self, profile):
        self.calls.append(("use_profile", profile, self.learning))

    def rewind(self):
        self.calls.append(("rewind",))
