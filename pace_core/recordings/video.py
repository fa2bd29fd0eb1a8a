"""Frames of a video file, each with its own size and timestamp."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from pace_core.errors import InputError
from pace_core.files import StrPath
from pace_core.jpeg import Frame, JpegFrame
from pace_core.limited_range import LimitedRangeFrame, expand_pixels

if TYPE_CHECKING:
    from pace_core.recordings.decoder import Decoder

# A timestamp that steps back by more than this starts a concatenated clip. A smaller step is jitter.
MAX_JITTER_S = 0.25


class Video:
    """Iteration yields `(frame, t)`: BGR uint8 of shape (h, w, 3) as a player displays it, and seconds from
    the first frame. `size` is the first frame's (w, h); later frames may differ.

    `frame_count` and `duration` (seconds) follow from the container's declared length, or are 0. A full
    iteration sets `is_truncated` and `damaged_frame_count`. Raises InputError for an unreadable file.
    """

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self.is_truncated, self.damaged_frame_count = False, 0
        with self._open_decoder() as decoder:
            self.fps, self.duration = decoder.fps, decoder.duration
            self.frame_count = round(self.duration * self.fps)
            first_frame: Any = next(decoder.decode_frames(), None)
            if first_frame is None:
                raise InputError(f"{self.path} holds no frame that can be decoded")
            height, width, _ = decoder.convert_frame(first_frame).shape
            self.size, self._is_plain_jpeg = (width, height), decoder.is_plain_jpeg(first_frame)

    def __iter__(self) -> Iterator[tuple[np.ndarray, float]]:
        return ((decoder.convert_frame(frame), t) for decoder, frame, t in self._read_frames(False))

    def grab_frames(self) -> Iterator[tuple[float, Callable[[], Frame | None]]]:
        """Yield each frame's time, and a function to call before the next iteration. It returns a JpegFrame
        for Motion JPEG, otherwise usually grey pixels, or None for a damaged frame."""

        def convert_frame(decoder: "Decoder", frame: Any) -> Frame | None:
            converted = self._convert_for_tracking(decoder, frame)
            return expand_pixels(converted.levels) if isinstance(converted, LimitedRangeFrame) else converted

        for decoder, frame, t in self._read_frames(self._is_plain_jpeg):
            yield t, partial(convert_frame, decoder, frame)

    def read_tracking_frames(self) -> Iterator[tuple[Frame | LimitedRangeFrame | None, float]]:
        """Like iteration, but leave as much of the conversion as possible to the engine."""
        for decoder, frame, t in self._read_frames(self._is_plain_jpeg):
            yield self._convert_for_tracking(decoder, frame), t

    def _read_frames(self, keep_jpeg: bool) -> Iterator[tuple["Decoder", Any, float]]:
        t, offset, self.damaged_frame_count = -1 / self.fps, None, 0
        with self._open_decoder() as decoder:
            for frame in decoder.decode_frames(keep_jpeg):
                timestamp = decoder.get_timestamp(frame)
                if timestamp is None:
                    t += 1 / self.fps
                elif offset is None or timestamp + offset < t - MAX_JITTER_S:
                    t += 1 / self.fps
                    offset = t - timestamp
                else:
                    t = max(t, timestamp + offset)
                yield decoder, frame, t
            self.is_truncated = decoder.is_truncated
            self.damaged_frame_count += decoder.damaged_frame_count

    def _convert_for_tracking(self, decoder: "Decoder", frame: Any) -> Frame | LimitedRangeFrame | None:
        if not self._is_plain_jpeg:
            return decoder.read_luminance(frame)
        try:
            return JpegFrame(bytes(frame))
        except InputError:
            self.damaged_frame_count += 1
            return None

    def _open_decoder(self) -> "closing[Decoder]":
        from pace_core.recordings.decoder import Decoder  # only a process that reads video loads PyAV

        return closing(Decoder(self.path))
