"""Decodes a file's video stream with PyAV, and converts its frames to the pixels that a player displays."""

import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, pairwise
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, VideoReformatter

from pace_core.errors import InputError
from pace_core.limited_range import LimitedRangeFrame
from pace_core.limits import MAX_FRAME_SIDE_PX, check_frame_size
from pace_core.recordings.truncation import is_shorter_than_declared

FALLBACK_FPS = 30.0  # the usual webcam rate, for a stream that declares none
PLACEHOLDER_FRAME_COUNT = 2**30  # a muxer that cannot seek declares at least this many
# FFmpeg reads the open file object and may use no protocol, so a playlist cannot open a file or an address.
CONTAINER_OPTIONS = {"protocol_whitelist": "none"}
# Their first plane is 8-bit luminance.
LUMINANCE_FORMATS = {f"yuv{variant}{sampling}p" for variant in ("", "j") for sampling in (420, 422, 444)}
# Up to 1080p one thread keeps up with the engine, and more would only add CPU time.
MAX_SINGLE_THREAD_PIXELS = 1920 * 1088


class Decoder:
    """One pass over a file. `duration` is in seconds, or 0 if it is not declared. `is_truncated` and
    `damaged_frame_count` are final when `decode_frames` ends."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such video file")
        self._path, self.damaged_frame_count = path, 0
        with ExitStack() as stack:
            try:
                # Opened by descriptor, so that FFmpeg identifies the format by its content and not its name.
                file = stack.enter_context(os.fdopen(os.open(path, os.O_RDONLY), "rb"))
                self.is_truncated = is_shorter_than_declared(file)
                file.seek(0)
                self._container = stack.enter_context(av.open(file, "r", container_options=CONTAINER_OPTIONS))
            except av.FFmpegError:
                raise InputError(
                    f"{path} cannot be read as a video: it is another kind of file or a playlist, or was "
                    "truncated before its index was written"
                ) from None
            except OSError as error:
                raise InputError(f"{path} cannot be read: {error.strerror}") from None
            self._select_stream()
            self.close = stack.pop_all().close
        self._reformatter = VideoReformatter()
        self._display_matrix, self._has_frame = (1, 0, 0, 0, 1), False

    def _select_stream(self) -> None:
        container, cover_art = self._container, av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover_art]
        if not streams:
            raise InputError(f"{self._path} has no video stream")
        self._stream = stream = streams[0]
        if (codec := stream.codec_context) is None:
            raise InputError(f"{self._path} has a video codec that FFmpeg cannot decode")
        check_frame_size(codec.width, codec.height, self._path)
        codec.thread_type = "AUTO" if codec.width * codec.height > MAX_SINGLE_THREAD_PIXELS else "NONE"
        codec.options = {"max_pixels": str(MAX_FRAME_SIDE_PX**2)}
        container.flags &= ~av.container.Flags.gen_pts.value  # it misorders the B-frames of an AVI
        # The container's pixel aspect ratio overrides the codec's, which may change at a key frame.
        self._aspect_ratio = stream.sample_aspect_ratio
        self._has_codec_aspect_ratio = (self._aspect_ratio or 1) == (codec.sample_aspect_ratio or 1)
        # The average rate of a raw stream is FFmpeg's default of 25, not the rate that the stream declares.
        is_raw = container.format.flags & av.format.Flags.no_timestamps.value
        self.fps = float((None if is_raw else stream.average_rate) or stream.guessed_rate or FALLBACK_FPS)
        # FFmpeg scales the duration of a truncated AVI, whose frame count is in ticks.
        tick_count = stream.frames if container.format.name == "avi" else stream.duration
        if stream.frames >= PLACEHOLDER_FRAME_COUNT or is_raw:
            self.duration = 0.0
        elif tick_count and stream.time_base:
            self.duration = max(0.0, float(tick_count * stream.time_base))
        else:
            self.duration = max(0, container.duration or 0) / av.time_base

    def decode_frames(self, keep_jpeg: bool = False) -> Iterator[av.VideoFrame | av.Packet]:
        """Yield the frames in presentation order and in the codec's pixel format, without damaged ones.
        With `keep_jpeg`, the stream is Motion JPEG, and its packets are yielded instead."""
        for packet, following in pairwise(chain(self._read_packets(), [None])):
            assert packet is not None
            if packet.is_corrupt and following is None:  # the file ends inside it
                self.is_truncated = True
            elif packet.stream_index == self._stream.index:
                yield from [packet] if keep_jpeg else self._decode_packet(packet)
        yield from () if keep_jpeg else self._decode_packet(None)  # drains the codec

    def is_plain_jpeg(self, frame: av.VideoFrame) -> bool:
        """Return whether the packet of this frame is a whole JPEG image that needs no transform."""
        a, _, _, _, d = self._display_matrix
        is_upright = min(a, d) > 0 and (self._aspect_ratio or 1) == 1 and not frame.interlaced_frame
        return (
            self._stream.codec_context.name == "mjpeg" and is_upright and frame.color_range == ColorRange.JPEG
        )

    def _read_packets(self) -> Iterator[av.Packet]:
        try:
            yield from (packet for packet in self._container.demux() if packet.size)
        except av.FFmpegError:  # the rest of the file cannot be parsed
            self.is_truncated = True

    def _decode_packet(self, packet: av.Packet | None) -> Iterator[av.VideoFrame]:
        try:
            frames = self._stream.codec_context.decode(packet)
        except av.FFmpegError:
            self.damaged_frame_count += 1
            return
        for frame in frames:
            if frame.key_frame or not self._has_frame:  # `side_data` keeps a frame until a garbage collection
                self._update_geometry(frame)
            yield frame

    def _update_geometry(self, frame: av.VideoFrame) -> None:
        self._has_frame = True
        if self._has_codec_aspect_ratio:
            self._aspect_ratio = self._stream.codec_context.sample_aspect_ratio
        if side_data := frame.side_data.get("DISPLAYMATRIX"):
            self._display_matrix = struct.unpack_from("5i", side_data)

    def get_timestamp(self, frame: av.VideoFrame | av.Packet) -> float | None:
        """Return seconds on the stream's clock, or None if the frame has no timestamp."""
        ticks, time_base = frame.dts if frame.pts is None else frame.pts, self._stream.time_base
        return None if ticks is None or not time_base else float(ticks * time_base)

    def convert_frame(self, frame: av.VideoFrame) -> np.ndarray:
        """Return BGR uint8, (height, width, 3), with square pixels and the display matrix applied."""
        width = max(1, round(frame.width * float(self._aspect_ratio or 1)))
        check_frame_size(width, frame.height, self._path)
        try:
            pixels = self._reformatter.reformat(frame, width, format="bgr24", threads=1).to_ndarray()
        except av.FFmpegError as error:
            raise InputError(f"{self._path}: cannot convert {frame.format.name} to BGR: {error}") from None
        return self._orient_pixels(pixels)

    def read_luminance(self, frame: av.VideoFrame) -> np.ndarray | LimitedRangeFrame:
        """Return the frame's first plane, oriented, if that is its luminance, and else `convert_frame`."""
        if (self._aspect_ratio or 1) != 1 or frame.format.name not in LUMINANCE_FORMATS:
            return self.convert_frame(frame)
        check_frame_size(frame.width, frame.height, self._path)
        plane: Any = frame.planes[0]
        rows = np.frombuffer(plane, np.uint8).reshape(-1, plane.line_size)
        levels = self._orient_pixels(rows[: frame.height, : frame.width])
        is_full_range = frame.color_range == ColorRange.JPEG or "j" in frame.format.name
        return levels if is_full_range else LimitedRangeFrame(levels)

    def _orient_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """The matrix maps (x, y) to (ax + cy, bx + dy). It is rounded to a multiple of 90 degrees."""
        a, b, _, c, d = self._display_matrix
        if abs(b) > abs(a):
            pixels, a, d = cv2.transpose(pixels), c, b
        return pixels if min(a, d) >= 0 else cv2.flip(pixels, -1 if max(a, d) < 0 else int(a < 0))
