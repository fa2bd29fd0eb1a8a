"""Reads a Video4Linux device through memory-mapped buffers. No read blocks for more than READ_TIMEOUT_S."""

import ctypes
import fcntl
import itertools
import mmap
import os
import select
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import videodev2 as api

from pace_core.camera.camera_source import DRIVER_BUFFER_COUNT
from pace_core.camera.frame_source import READ_TIMEOUT_S, FrameStream
from pace_core.camera.pixel_formats import PixelFormat

_CAPTURE, _MMAP = api.V4L2_BUF_TYPE_VIDEO_CAPTURE, api.V4L2_MEMORY_MMAP


def list_formats(path: Path) -> list[str]:
    """Return the codes of the device's single-planar capture formats."""
    codes = []
    with _open_device(path) as fd, suppress(OSError):  # EINVAL ends the enumeration
        for index in itertools.count():
            description = _call_ioctl(fd, api.VIDIOC_ENUM_FMT, api.v4l2_fmtdesc(index=index, type=_CAPTURE))
            codes.append(description.pixelformat.to_bytes(4, "little").decode("latin-1"))
    return codes


def check_not_streaming(path: Path) -> None:
    """Raise OSError with EBUSY if another program owns the device's buffers."""
    with _open_device(path) as fd:
        _request_buffers(fd, 0)


def read_frames(path: Path, code: str, size: tuple[int, int], fps: float) -> FrameStream:
    """Yield frames in the format `code`. The driver selects the nearest size and rate. Raises OSError."""
    with _open_device(path) as fd, ExitStack() as cleanup:
        pixel_format = _set_format(fd, code, size)
        parameters = api.v4l2_streamparm(type=_CAPTURE)
        parameters.parm.capture.timeperframe = api.v4l2_fract(1000, round(1000 * fps))
        with suppress(OSError):  # the rate is fixed
            _call_ioctl(fd, api.VIDIOC_S_PARM, parameters)
        mappings = []
        for index in range(_request_buffers(fd, DRIVER_BUFFER_COUNT)):
            buffer = api.v4l2_buffer(index=index, type=_CAPTURE, memory=_MMAP)
            _call_ioctl(fd, api.VIDIOC_QUERYBUF, buffer)
            mapping = mmap.mmap(fd, buffer.length, prot=mmap.PROT_READ, offset=buffer.m.offset)
            mappings.append(cleanup.enter_context(mapping))
            _call_ioctl(fd, api.VIDIOC_QBUF, buffer)
        _call_ioctl(fd, api.VIDIOC_STREAMON, ctypes.c_int(_CAPTURE))
        poller = select.poll()
        poller.register(fd, select.POLLIN)
        while True:
            if not (events := poller.poll(1000 * READ_TIMEOUT_S)):
                yield None
                continue
            buffer = api.v4l2_buffer(type=_CAPTURE, memory=_MMAP)
            try:
                _call_ioctl(fd, api.VIDIOC_DQBUF, buffer)
            except BlockingIOError:
                if events[0][1] != select.POLLIN:
                    raise
                yield None
                continue
            byte_count = 0 if buffer.flags & api.V4L2_BUF_FLAG_ERROR else buffer.bytesused
            with memoryview(mappings[buffer.index])[:byte_count] as data:
                t = buffer.timestamp.tv_sec + buffer.timestamp.tv_usec / 1e6
                yield t, partial(pixel_format.convert_buffer, data)
            _call_ioctl(fd, api.VIDIOC_QBUF, buffer)


@contextmanager
def _open_device(path: Path) -> Iterator[int]:
    fd = os.open(path, os.O_RDWR | os.O_NONBLOCK | os.O_NOCTTY)
    try:
        yield fd
    finally:
        os.close(fd)  # this also stops the stream


def _call_ioctl(fd: int, request: int, argument: Any) -> Any:
    fcntl.ioctl(fd, request, argument)
    return argument


def _request_buffers(fd: int, count: int) -> int:
    request = api.v4l2_requestbuffers(count=count, type=_CAPTURE, memory=_MMAP)
    return _call_ioctl(fd, api.VIDIOC_REQBUFS, request).count


def _set_format(fd: int, code: str, size: tuple[int, int]) -> PixelFormat:
    request = api.v4l2_format(type=_CAPTURE)
    request.fmt.pix = api.v4l2_pix_format(*size, int.from_bytes(code.encode(), "little"))
    request.fmt.pix.priv = api.V4L2_PIX_FMT_PRIV_MAGIC  # enables `quantization`
    result = _call_ioctl(fd, api.VIDIOC_S_FMT, request).fmt.pix
    is_full_range = result.quantization == api.V4L2_QUANTIZATION_FULL_RANGE or (
        result.quantization == api.V4L2_QUANTIZATION_DEFAULT and result.colorspace == api.V4L2_COLORSPACE_JPEG
    )
    return PixelFormat(code, result.width, result.height, result.bytesperline, is_full_range)
