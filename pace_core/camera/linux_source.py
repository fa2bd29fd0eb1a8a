"""A Linux camera as a frame source: finds its device, and reads it through PipeWire or directly."""

import errno
import math
import os
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from pace_core.camera import devices, pipewire, sharing, v4l2
from pace_core.camera.camera_source import CameraSource, read_opencv_frames
from pace_core.camera.frame_source import READ_TIMEOUT_S, CameraError, FrameStream, TransientCameraError
from pace_core.camera.pixel_formats import MONOCHROME_FORMATS, SUPPORTED_FORMATS

FRAME_TIMEOUT_S = 3.0
USB_FROZEN_TIMEOUT_S = 0.5  # sensor noise makes every real frame differ
BUSY_RETRY_INTERVAL_S = 2.0
# The other program's first attempt has usually failed, so this is the user's time to repeat it.
HANDOVER_S = 10.0


class LinuxCameraSource(CameraSource):
    """With `prefer_colour`, it reads the colour sensor of the camera at `path`. With `is_shared`, it reads
    through PipeWire if possible, and releases the camera when another process opens the device."""

    def __init__(
        self, path: Path, size: tuple[int, int], fps: float, prefer_colour: bool, is_shared: bool
    ) -> None:
        super().__init__(path, size, fps)
        _check_access(path)
        self._path, self._is_shared = path, is_shared
        self._other_ports: set[str] = set()  # of cameras that only their port distinguishes from this one
        if node := devices.find_node(path):
            sensors = devices.list_sensors(node)
            primary = min(sensors, key=_is_monochrome) if len(sensors) > 1 else node
            if prefer_colour and primary != node:
                node, self._path = primary, primary.path
            if link_name := devices.find_link_name(sensors):
                self.name = link_name if node == primary else f"{link_name} interface {node.interface}"
            elif node.index == 0:
                self.name = node.name
            twins = [each for each in devices.list_nodes() if each.identity == node.identity]
            self._other_ports = {each.usb_port for each in twins} - {node.usb_port}
            self.frozen_timeout_s = USB_FROZEN_TIMEOUT_S if node.usb_id else math.inf
        self._node = node

    def _read_frames(self) -> FrameStream:
        path = self._find_path()
        users = sharing.find_users(path)
        try:
            if self._is_shared:
                if users and "pipewire" not in users.values():  # PipeWire would log each failed attempt
                    with sharing.lock_device(path):
                        v4l2.check_not_streaming(path)
                with suppress(pipewire.NoStreamError):
                    yield from self._supervise_stream(path, pipewire.read_frames(path, self._size, self._fps))
            with sharing.lock_device(path):
                codes = v4l2.list_formats(path)
                if code := next((each for each in SUPPORTED_FORMATS if each in codes), None):
                    frames = v4l2.read_frames(path, code, self._size, self._fps)
                else:  # OpenCV also reads Bayer, 16-bit and multi-planar devices
                    frames = read_opencv_frames(path, self._size, self._fps)
                yield from self._supervise_stream(path, frames)
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise TransientCameraError(f"the camera {path} failed: {error.strerror or error}") from error
            names = ", ".join(f"{name} (pid {pid})" for pid, name in users.items()) or "another program"
            message = f"the camera {path} is in use by {names}: waiting until it is released"
            raise TransientCameraError(message, BUSY_RETRY_INTERVAL_S) from error

    def _find_path(self) -> Path:
        """Return the camera's device file, whose number may have changed."""
        if node := self._node:
            candidates = [
                each
                for each in devices.list_nodes()
                if each.identity == node.identity and each.usb_port not in self._other_ports
            ]
            if not candidates:
                raise CameraError(f"the camera {self._path} is disconnected")
            if devices.find_node(self._path) not in candidates:
                self._path = min(candidates, key=lambda each: each.usb_port != node.usb_port).path
        _check_access(self._path)
        return self._path

    def _supervise_stream(self, path: Path, frames: FrameStream) -> FrameStream:
        """Yield `frames` until they stop or, if the camera is shared, another process opens `path`."""
        was_opened, timeout_count = None, 0
        with ExitStack() as cleanup, closing(frames):
            for frame in frames:
                timeout_count = 0 if frame else timeout_count + 1
                if timeout_count * READ_TIMEOUT_S > FRAME_TIMEOUT_S:
                    raise TransientCameraError(f"the camera {path} delivers no frames")
                if was_opened and was_opened():
                    raise TransientCameraError(
                        f"the camera is released for {HANDOVER_S:g} s, because another program opened it: if"
                        " that program reported a busy camera, start its video again",
                        HANDOVER_S,
                    )
                if frame and self._is_shared and not was_opened:  # earlier opens are this stream's own
                    was_opened = cleanup.enter_context(sharing.watch_opens(path))
                yield frame


def _is_monochrome(node: devices.VideoNode) -> bool:
    try:
        return set(v4l2.list_formats(node.path)) <= MONOCHROME_FORMATS
    except OSError:
        return True


def _check_access(path: Path) -> None:
    if not path.exists():
        raise CameraError(
            f"there is no camera at {path}: plug one in, or name a camera or a video file with --source"
        )
    if not os.access(path, os.R_OK | os.W_OK):
        raise CameraError(f"no permission to use {path}: run sudo usermod -aG video $USER, then log in again")
