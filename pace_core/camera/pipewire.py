"""Reads a camera through libpipewire, which lets several programs receive the same frames."""

import errno
import functools
import json
import mmap
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import cffi

from pace_core.camera import spa_pod
from pace_core.camera.frame_source import READ_TIMEOUT_S, FrameStream, GrabbedFrame
from pace_core.camera.pixel_formats import PixelFormat
from pace_core.jpeg import Frame

START_TIMEOUT_S = 2.5  # from the request to the first frame
TOOL_TIMEOUT_S = 1.0
# The causes are a missing tool, library, server or node, and unexpected output.
_SERVER_ERRORS = (OSError, subprocess.SubprocessError, LookupError, ValueError)

# The leading members of PipeWire's structs. Its ABI only appends others.
_DECLARATIONS = """
struct spa_pod { uint32_t size, type; };
struct spa_chunk { uint32_t offset, size; int32_t stride, flags; };
struct spa_data { uint32_t type, flags; int64_t fd; uint32_t mapoffset, maxsize; char *data;
                  struct spa_chunk *chunk; };
struct spa_meta_header { uint32_t flags, offset; int64_t pts; };
struct spa_meta { uint32_t type, size; struct spa_meta_header *data; };
struct spa_buffer { uint32_t n_metas, n_datas; struct spa_meta *metas; struct spa_data *datas; };
struct pw_buffer { struct spa_buffer *buffer; };
struct spa_loop_control_methods { uint32_t version; void *get_fd, *add_hook; void (*enter)(void *);
                                  void (*leave)(void *); int (*iterate)(void *, int); };
struct spa_loop_control { char *type; uint32_t version; struct spa_loop_control_methods *funcs; void *data; };
struct pw_loop { void *system, *loop; struct spa_loop_control *control; };
struct pw_stream_events { uint32_t version; void *destroy, *state_changed, *control_info, *io_changed;
                          void (*param_changed)(void *, uint32_t, struct spa_pod *);
                          void *add_buffer, *remove_buffer; void (*process)(void *); void *drained; };
void pw_init(int *, char ***);
void pw_log_set_level(int);
struct pw_loop *pw_loop_new(void *);
void pw_loop_destroy(struct pw_loop *);
void *pw_properties_new_string(const char *);
void *pw_stream_new_simple(struct pw_loop *, const char *, void *, struct pw_stream_events *, void *);
void pw_stream_destroy(void *);
int pw_stream_connect(void *, int, uint32_t, int, char **, uint32_t);
int pw_stream_update_params(void *, char **, uint32_t);
int pw_stream_get_state(void *, char **);
struct pw_buffer *pw_stream_dequeue_buffer(void *);
int pw_stream_queue_buffer(void *, struct pw_buffer *);
"""
# From spa/param/*.h, spa/buffer/*.h and pipewire/stream.h.
_FORMAT_OBJECT, _BUFFERS_OBJECT, _META_OBJECT = 0x40003, 0x40004, 0x40005
_ENUM_FORMAT_PARAM, _FORMAT_PARAM, _BUFFERS_PARAM, _META_PARAM = 3, 4, 5, 6
_DATA_TYPE, _MAPPABLE_DATA_TYPES = 6, 0b110  # MemPtr and MemFd
_MEDIA_TYPE, _MEDIA_SUBTYPE, _VIDEO_FORMAT, _SIZE, _RATE, _RANGE = 1, 2, 0x20001, 0x20003, 0x20004, 0x2000C
_VIDEO, _RAW, _MJPG, _FULL_RANGE = 2, 1, 0x20002, 1
_META_TYPE, _META_SIZE, _HEADER_META, _HEADER_BYTES = 1, 2, 1, 32
_CORRUPTED_HEADER, _CORRUPTED_CHUNK = 2, 1
_INPUT, _ANY_ID, _AUTOCONNECT, _MAP_BUFFERS, _DONT_RECONNECT, _UNCONNECTED = 0, 0xFFFFFFFF, 1, 4, 128, 0
# By PipeWire's name, in order of preference: Video4Linux's code, and SPA's subtype and video format.
_FORMATS = {
    "mjpg": ("MJPG", _MJPG, 0),
    "YUY2": ("YUYV", _RAW, 4),
    "UYVY": ("UYVY", _RAW, 5),
    "NV12": ("NV12", _RAW, 23),
    "I420": ("YU12", _RAW, 2),
    "GRAY8": ("GREY", _RAW, 25),
}


class NoStreamError(Exception):
    """PipeWire is absent, does not have the camera, or delivered no first frame."""


def read_frames(path: Path, size: tuple[int, int], fps: float) -> FrameStream:
    """Yield the frames of the device at `path`. Raises NoStreamError before the first, and OSError after."""
    has_frames = False
    try:
        node = _find_node(path, _list_objects())
        with ExitStack() as cleanup:
            cleanup.callback(_suspend_unused_node, path)
            serial, formats = node["info"]["props"]["object.serial"], _pack_formats(node["info"], size, fps)
            stream = _Stream(serial, formats, cleanup)
            deadline = time.monotonic() + START_TIMEOUT_S
            while has_frames or time.monotonic() < deadline:
                frame = stream.read_frame()
                has_frames |= frame is not None
                yield frame
    except _SERVER_ERRORS as error:
        if has_frames:
            raise
        raise NoStreamError from error
    raise NoStreamError


def _run_tool(*command: str) -> str:
    return subprocess.check_output(
        command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, timeout=TOOL_TIMEOUT_S, errors="replace"
    )


def _list_objects() -> list[dict[str, Any]]:
    # pw-dump appends a second array if an object changes while it runs.
    return [each for each in json.JSONDecoder().raw_decode(_run_tool("pw-dump", "-N"))[0] if each.get("info")]


def _find_node(path: Path, objects: list[dict[str, Any]]) -> dict[str, Any]:
    expected = {"media.class": "Video/Source", "api.v4l2.path": str(path.resolve())}
    for each in objects:
        if expected.items() <= each["info"].get("props", {}).items():
            return each
    raise LookupError(f"PipeWire has no node for {path}")


def _suspend_unused_node(path: Path) -> None:
    """Make PipeWire close the device if it has no other client. By default it streams for 5 s more."""
    with suppress(*_SERVER_ERRORS):
        node_id = _find_node(path, objects := _list_objects())["id"]
        if not any(each["info"].get("output-node-id") == node_id for each in objects):
            _run_tool("pw-cli", "send-command", str(node_id), "Suspend", "{}")


def _pack_formats(node: dict[str, Any], size: tuple[int, int], fps: float) -> list[bytes]:
    """Return the preferred format of `node`, with the rate `fps` and then with any rate.

    If another client is streaming, PipeWire imposes that client's format instead.
    """
    for name, (_, subtype, video_format) in _FORMATS.items():
        sizes = [
            (each["size"]["width"], each["size"]["height"]) if "width" in each["size"] else size
            for each in node["params"]["EnumFormat"]
            if name in (each["mediaSubtype"], each.get("format"))
        ]
        if sizes:
            nearest = min(sizes, key=lambda each: abs(each[0] - size[0]) + abs(each[1] - size[1]))
            offer: dict[int, spa_pod.Value] = {
                _MEDIA_TYPE: (spa_pod.ID, _VIDEO),
                _MEDIA_SUBTYPE: (spa_pod.ID, subtype),
                **({_VIDEO_FORMAT: (spa_pod.ID, video_format)} if video_format else {}),
                _SIZE: (spa_pod.RECTANGLE, *nearest),
            }
            offers = offer | {_RATE: (spa_pod.FRACTION, round(fps), 1)}, offer
            return [spa_pod.pack_object(_FORMAT_OBJECT, _ENUM_FORMAT_PARAM, each) for each in offers]
    raise NoStreamError


@functools.cache
def _load_library() -> tuple[Any, Any]:
    ffi = cffi.FFI()
    ffi.cdef(_DECLARATIONS)
    lib: Any = ffi.dlopen("libpipewire-0.3.so.0")
    lib.pw_init(ffi.NULL, ffi.NULL)
    lib.pw_log_set_level(0)
    return ffi, lib


class _Stream:
    """A capture stream whose event loop runs only inside `read_frame`. `cleanup` destroys it."""

    def __init__(self, node_serial: int, formats: list[bytes], cleanup: ExitStack) -> None:
        self._ffi, self._lib = ffi, lib = _load_library()
        self._format: PixelFormat | None = None
        self._buffer = None
        if not (loop := lib.pw_loop_new(ffi.NULL)):
            raise NoStreamError
        cleanup.callback(lib.pw_loop_destroy, loop)
        self._control = control = loop.control
        control.funcs.enter(control.data)
        cleanup.callback(control.funcs.leave, control.data)
        self._callbacks = {
            "param_changed": ffi.callback("void(void *, uint32_t, struct spa_pod *)", self._apply_format),
        }
        self._events = ffi.new("struct pw_stream_events *", self._callbacks)
        properties = lib.pw_properties_new_string(
            b"media.type=Video media.category=Capture media.role=Camera application.name=PACE"
            b" node.dont-fallback=true target.object=%d" % node_serial
        )
        self._stream = lib.pw_stream_new_simple(loop, b"pace", properties, self._events, ffi.NULL)
        if not self._stream:
            raise NoStreamError
        cleanup.callback(lambda: lib.pw_stream_destroy(self._stream))  # it keeps the callbacks alive
        flags = _AUTOCONNECT | _MAP_BUFFERS | _DONT_RECONNECT
        pods = [ffi.new("char[]", pod) for pod in formats]
        lib.pw_stream_connect(self._stream, _INPUT, _ANY_ID, flags, pods, len(pods))

    def read_frame(self) -> GrabbedFrame | None:
        """Return the next frame, whose buffer is held until the next call, or None after READ_TIMEOUT_S."""
        ffi, lib, deadline = self._ffi, self._lib, time.monotonic() + READ_TIMEOUT_S
        if self._buffer:
            lib.pw_stream_queue_buffer(self._stream, self._buffer)
            self._buffer = None
        while not (self._format and (buffer := lib.pw_stream_dequeue_buffer(self._stream))):
            if lib.pw_stream_get_state(self._stream, ffi.NULL) <= _UNCONNECTED:
                raise OSError(errno.EPIPE, "its PipeWire stream has ended")
            if (timeout_s := deadline - time.monotonic()) <= 0:
                return None
            self._control.funcs.iterate(self._control.data, int(1000 * timeout_s) + 1)
        self._buffer, contents = buffer, buffer.buffer
        metas = contents.metas[0 : contents.n_metas]
        header = next((meta.data for meta in metas if meta.type == _HEADER_META), None)
        if header and header.flags & _CORRUPTED_HEADER:
            return header.pts / 1e9, lambda: None
        decode = functools.partial(self._convert_plane, self._format, contents.datas[0])
        return header.pts / 1e9 if header else time.monotonic(), decode

    def _convert_plane(self, pixel_format: PixelFormat, plane: Any) -> Frame | None:
        if (chunk := plane.chunk).flags & _CORRUPTED_CHUNK:
            return None
        if plane.data:
            memory = self._ffi.buffer(plane.data, plane.maxsize)
        else:  # libpipewire does not map a DMA-BUF, which another client may have negotiated
            memory = mmap.mmap(plane.fd, plane.maxsize, prot=mmap.PROT_READ, offset=plane.mapoffset)
        data = memoryview(memory)[chunk.offset :][: chunk.size]
        return replace(pixel_format, stride=chunk.stride).convert_buffer(data)

    def _apply_format(self, _: Any, param_id: int, pod: Any) -> None:
        if param_id != _FORMAT_PARAM or not pod:
            return
        self._format = None
        fields = spa_pod.unpack_object(self._ffi.buffer(pod + 1, pod.size)[:])
        key = fields[_MEDIA_SUBTYPE][0], fields.get(_VIDEO_FORMAT, (0,))[0]
        if not (code := next((code for code, *each in _FORMATS.values() if tuple(each) == key), None)):
            return  # another client has negotiated a format that is not supported
        is_full_range = fields.get(_RANGE, (0,))[0] == _FULL_RANGE
        self._format = PixelFormat(code, fields[_SIZE][0], fields[_SIZE][1], is_full_range=is_full_range)
        header: dict[int, spa_pod.Value] = {
            _META_TYPE: (spa_pod.ID, _HEADER_META),
            _META_SIZE: (spa_pod.INT, _HEADER_BYTES),
        }
        buffers = {_DATA_TYPE: spa_pod.create_flags(_MAPPABLE_DATA_TYPES)}
        requests = [(_META_OBJECT, _META_PARAM, header), (_BUFFERS_OBJECT, _BUFFERS_PARAM, buffers)]
        pods = [self._ffi.new("char[]", spa_pod.pack_object(*request)) for request in requests]
        self._lib.pw_stream_update_params(self._stream, pods, len(pods))
