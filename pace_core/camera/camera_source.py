"""A camera as a frame source, read by OpenCV."""

import os
import time
from contextlib import closing
from pathlib import Path

import cv2

from pace_core.camera.frame_source import CameraError, FrameSource, FrameStream, TransientCameraError

# The length of the driver's queue: this many stale frames may be buffered after the process was suspended.
DRIVER_BUFFER_COUNT = 4
# An older driver timestamp belongs to another clock or to a stale frame.
MAX_TIMESTAMP_AGE_S = 1.0


class CameraSource(FrameSource):
    frozen_timeout_s = 3.0  # it may be a virtual camera, which repeats the pixels of a motionless user

    def __init__(self, device: Path | int, size: tuple[int, int], fps: float) -> None:
        self._device, self._size, self._fps = device, size, fps
        self.name = f"camera {device}"

    def grab_frames(self) -> FrameStream:
        remaining_skips = DRIVER_BUFFER_COUNT
        with closing(self._read_frames()) as frames:
            for frame in frames:
                now = time.monotonic()
                if frame and 0 <= now - frame[0] < MAX_TIMESTAMP_AGE_S:
                    remaining_skips = DRIVER_BUFFER_COUNT
                elif frame and remaining_skips:
                    frame, remaining_skips = None, remaining_skips - 1
                elif frame:
                    frame = now, frame[1]
                yield frame

    def _read_frames(self) -> FrameStream:
        """Yield frames with the driver's timestamps."""
        return read_opencv_frames(self._device, self._size, self._fps)


def read_opencv_frames(device: Path | int, size: tuple[int, int], fps: float) -> FrameStream:
    """Yield BGR frames. A read blocks until the camera delivers one."""
    os.environ.setdefault("OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT", "3")  # by default `grab` blocks for 10 s
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)  # OpenCV would log each retry
    capture = (
        cv2.VideoCapture(str(device), cv2.CAP_V4L2) if isinstance(device, Path) else cv2.VideoCapture(device)
    )
    try:
        if not capture.isOpened():
            raise CameraError(
                f"cannot open the camera {device}: close other programs that use it, or choose"
                " another with --source (pace doctor lists them)"
            )
        # The driver may choose other values. Uncompressed 720p at 30 fps exceeds the bandwidth of USB 2.
        capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        capture.set(cv2.CAP_PROP_FRAME_WIDTH, size[0])
        capture.set(cv2.CAP_PROP_FRAME_HEIGHT, size[1])
        capture.set(cv2.CAP_PROP_FPS, fps)
        while capture.grab():
            yield capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, lambda: capture.retrieve()[1]
    except cv2.error as error:
        raise CameraError(f"the camera {device} failed: {error.err}") from error
    finally:
        capture.release()
    raise TransientCameraError(f"the camera {device} delivers no frames: close other programs that use it")
