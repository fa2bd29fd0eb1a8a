"""Two cameras as one frame source, which yields each synchronised pair as a stacked grey frame."""

from collections.abc import Callable
from contextlib import closing
from functools import partial

import numpy as np

from pace_core.camera import sources
from pace_core.camera.frame_source import STEREO_PREFIXES, CameraError, FrameSource, FrameStream
from pace_core.camera.video_source import VideoSource
from pace_core.errors import InputError
from pace_core.infrared.stacking import MAX_SKEW_S, stack_frames
from pace_core.infrared.stereo import StereoRig
from pace_core.jpeg import Frame, to_pixels
from pace_core.recordings.infrared.sources import StereoVideo

# Consecutive frames without a partner after which the cameras count as out of phase. It is far more than
# the drivers buffer.
MAX_UNPAIRED_FRAMES = 60


def open_stereo_source(names: tuple[str, str], rig: StereoRig, loop: bool = False) -> FrameSource:
    """Open two cameras or videos. The requested size is the rig's, or else twice the principal point."""
    if names[0] == names[1]:
        raise InputError(f"{names[0]} is given for both cameras: stereo needs two")
    x, y = rig.first.matrix[:2, 2]
    size = rig.size or (round(2 * x), round(2 * y))
    first, second = (sources.open_source(name, loop, size, sources.MAX_CAMERA_FPS) for name in names)
    if isinstance(first, VideoSource) and isinstance(second, VideoSource):
        return VideoSource(StereoVideo(first.video.path, second.video.path, rig), loop, is_stereo=True)
    return StereoSource(first, second, rig)


class StereoSource(FrameSource):
    is_stereo = True

    def __init__(self, first: FrameSource, second: FrameSource, rig: StereoRig) -> None:
        self.name = f"{first.name} and {second.name}"
        self.frozen_timeout_s = max(first.frozen_timeout_s, second.frozen_timeout_s)
        self._sources, self._rig = (first, second), rig

    def grab_frames(self) -> FrameStream:
        with closing(self._grab_from_camera(0)) as firsts, closing(self._grab_from_camera(1)) as seconds:
            first, second, unpaired_count = None, None, 0
            while True:
                try:
                    first, second = first or next(firsts), second or next(seconds)
                except StopIteration:
                    return
                if not (first and second):
                    yield None
                elif abs(first[0] - second[0]) <= MAX_SKEW_S:
                    yield first[0], partial(self._decode_pair, first[1], second[1])
                    first, second, unpaired_count = None, None, 0
                elif (unpaired_count := unpaired_count + 1) > MAX_UNPAIRED_FRAMES:
                    raise CameraError(f"the two cameras' frames are more than {MAX_SKEW_S:g} s apart")
                elif first[0] < second[0]:
                    first = None
                else:
                    second = None

    def _grab_from_camera(self, index: int) -> FrameStream:
        try:
            yield from self._sources[index].grab_frames()
        except CameraError as error:
            error.args = (f"{STEREO_PREFIXES[index]}{error}",)
            raise

    def _decode_pair(self, *decoders: Callable[[], Frame | None]) -> np.ndarray | None:
        first, second = (decode() for decode in decoders)
        if first is None or second is None:
            return None
        images = to_pixels(first), to_pixels(second)
        try:
            return stack_frames(*images, self._rig)
        except InputError as error:  # the cameras do not match the rig, so skipping the frame would not help
            raise CameraError(str(error)) from error
