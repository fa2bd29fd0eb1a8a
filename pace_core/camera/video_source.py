"""A video file as a frame source."""

import math
import time
from collections.abc import Generator, Iterator

from pace_core.camera.frame_source import FrameSource, GrabbedFrame
from pace_core.recordings.video import Video

# A video that decodes slower than real time is delayed, so that its times stay close to the events'.
MAX_VIDEO_LAG_S = 0.25


class VideoSource(FrameSource):
    """Plays a video as if it were a camera. After a pause it continues from the same position."""

    frozen_timeout_s = 3.0  # a codec repeats the pixels of a motionless user

    def __init__(self, video: Video, loop: bool = False, is_stereo: bool = False) -> None:
        self.video, self.is_stereo = video, is_stereo
        self.name = "video {}x{}".format(*video.size)
        self._remaining_frames = self._decode_frames(loop)

    def grab_frames(self) -> Generator[GrabbedFrame, None, None]:
        start_time = -math.inf
        for t, decode in self._remaining_frames:
            now = time.monotonic()
            if now - (start_time + t) > MAX_VIDEO_LAG_S:
                start_time = now - t
            time.sleep(max(0.0, start_time + t - now))
            yield start_time + t, decode

    def _decode_frames(self, loop: bool) -> Iterator[GrabbedFrame]:
        offset_s = t = 0.0
        while True:
            for t, decode in self.video.grab_frames():
                yield offset_s + t, decode
            if not loop:
                return
            offset_s += t + 1 / self.video.fps
