"""Selects the frame source for a name: a camera, or a video file played in real time."""

import sys
from pathlib import Path

from pace_core.camera.camera_source import CameraSource
from pace_core.camera.frame_source import FrameSource
from pace_core.camera.video_source import VideoSource
from pace_core.errors import InputError
from pace_core.recordings.video import Video

# At arm's length an eye is then about 50 px wide, which is the resolution of the eye patches.
DEFAULT_SIZE = (1280, 720)
# The range of rates requested from a camera. A lower rate lengthens the exposure, which blurs the eyes.
MIN_CAMERA_FPS, MAX_CAMERA_FPS = 30.0, 120.0


def open_source(
    source: str,
    loop: bool = False,
    size: tuple[int, int] = DEFAULT_SIZE,
    fps: float | None = None,
    *,
    is_webcam: bool = False,
    is_shared: bool = False,
) -> FrameSource:
    """Open a camera index, a device path or a video file. `size` and `fps` apply to cameras.

    On Linux, with `is_webcam`, index 0 and a by-id link select the camera's colour sensor. With `is_shared`,
    other programs can use the camera.
    """
    fps = min(max(fps or 0, MIN_CAMERA_FPS), MAX_CAMERA_FPS)
    path = Path(f"/dev/video{source}") if source.isdecimal() else Path(source).expanduser()
    if path.is_char_device() or (path.is_relative_to("/dev") and not path.is_file()):
        if sys.platform != "linux":
            return CameraSource(int(source) if source.isdecimal() else path, size, fps)
        from pace_core.camera.linux_source import LinuxCameraSource

        prefer_colour = is_webcam and (source == "0" or path.parent.name == "by-id")
        return LinuxCameraSource(path, size, fps, prefer_colour, is_shared)
    if path.is_dir():
        raise InputError(f"{path} is a directory, not a camera or a video: use pace replay for a recording")
    return VideoSource(Video(path), loop)
