"""Conversion between the structs of pace.h and the engine's types."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pace_core.errors import InputError, LimitError
from pace_core.samples import NO_FIXATION, EventKind, HeadPose, Reason, Sample, Status
from pace_core.screen import Screen

MAX_TEXT_BYTES = 4096  # PATH_MAX on Linux
HEAD_FIELDS = {f"head_{name}": name for name in HeadPose.__annotations__}


class VersionedStruct:
    """Accesses a struct of pace.h that the caller may have compiled from an older, shorter definition."""

    def __init__(self, ffi: Any, name: str, last_version_1_field: str) -> None:
        self._ffi, self._name, self._pointer_type = ffi, name, ffi.typeof(f"{name} *")
        ends = {key: field.offset + ffi.sizeof(field.type) for key, field in ffi.typeof(name).fields}
        self._field_names = [key for key in ends if key != "size"]
        self._min_size, self._max_size = ends[last_version_1_field], ffi.sizeof(name)
        # A field that the caller's `size` covers only in part counts as absent.
        self._byte_counts = {
            size: max(end for end in ends.values() if end <= size)
            for size in range(self._min_size, self._max_size + 1)
        }

    def validate(self, pointer: Any) -> int:
        """Check `pointer` and its `size`, and return the number of bytes that may be accessed."""
        if not pointer:
            raise InputError(f"the {self._name} is NULL")
        if (size := pointer.size) < self._min_size:
            raise InputError(f"{self._name}.size must be its sizeof, at least {self._min_size}, not {size}")
        if size > self._max_size:
            raise InputError(
                f"{self._name}.size is {size}, above this library's sizeof, {self._max_size}: "
                "the program was built with a newer header; upgrade PACE and run pace embed again"
            )
        return self._byte_counts[size]

    def read(self, pointer: Any) -> Any:
        """Return a full-size copy, with zero in the fields that the caller lacks."""
        copy = self._ffi.new(self._pointer_type)
        self._ffi.memmove(copy, pointer, self.validate(pointer))
        return copy

    def write(self, pointer: Any, source: object, **overrides: Any) -> None:
        """Set each of the caller's fields by name: from `overrides`, else from `source`, else to zero."""
        byte_count = self.validate(pointer)
        copy = self._ffi.new(self._pointer_type, {"size": pointer.size})
        for name in self._field_names:
            if (value := overrides.get(name, getattr(source, name, None))) is not None:
                setattr(copy, name, value)
        self._ffi.memmove(pointer, copy, byte_count)


class StructConverter:
    """`ffi` and `lib` belong to the library's cffi module, so layouts and constants come from its header."""

    def __init__(self, ffi: Any, lib: Any) -> None:
        self._ffi = ffi
        self.config = VersionedStruct(ffi, "pace_config", last_version_1_field="landmarks")
        self.frame = VersionedStruct(ffi, "pace_frame", last_version_1_field="t")
        self.sample = VersionedStruct(ffi, "pace_sample", last_version_1_field="head_size")
        self.status = VersionedStruct(ffi, "pace_status", last_version_1_field="fault")
        # A library compiled from version 1 of the header lacks `unusable_reason` and its constants.
        self._reasons = {reason: getattr(lib, f"PACE_REASON_{reason.name}", 0) for reason in Reason}
        self._event_kinds = {getattr(lib, f"PACE_EVENT_{kind.name}"): kind for kind in EventKind}
        self._formats = {
            lib.PACE_FORMAT_BGR: (3, "bgr"),
            lib.PACE_FORMAT_RGB: (3, "rgb"),
            lib.PACE_FORMAT_GREY: (1, "bgr"),
        }

    def read_config(self, pointer: Any) -> dict[str, Any]:
        """Return the keyword arguments of `Engine`."""
        config = self.config.read(pointer)
        size_mm = (config.screen_width_mm, config.screen_height_mm)
        screen = Screen(
            config.screen_width,
            config.screen_height,
            (config.screen_x, config.screen_y),
            size_mm if any(size_mm) else None,
            config.distance_mm or None,
        )
        names = ("profile", "setup", "preset", "landmarks")
        texts = {name: self._decode_text(text, name) for name in names if (text := getattr(config, name))}
        return {"screen": screen, "background": not config.retrain_inline, **texts}

    def read_frame(self, pointer: Any) -> tuple[NDArray[np.uint8], float, str]:
        """Return a (height, width, channels) view of the pixels, the time in s, and the colour order."""
        frame = self.frame.read(pointer)
        if frame.format not in self._formats:
            raise InputError(f"a frame's format must be a pace_format, not {frame.format}")
        channel_count, color = self._formats[frame.format]
        if frame.width < 1 or frame.height < 1:
            raise InputError(f"a frame's width and height must be positive, not {frame.width}x{frame.height}")
        if not frame.pixels:
            raise InputError("the frame's pixels are NULL")
        row_bytes = frame.width * channel_count
        stride = frame.stride or row_bytes
        if stride < row_bytes:
            raise InputError(f"a stride of {stride} is less than the {row_bytes} bytes of a row")
        span_bytes = stride * (frame.height - 1) + row_bytes
        if not span_bytes <= frame.length < 2**63:
            raise InputError(f"the frame's length is {frame.length} bytes, and its rows span {span_bytes}")
        shape, buffer = (frame.height, frame.width, channel_count), self._ffi.buffer(frame.pixels, span_bytes)
        return np.ndarray(shape, np.uint8, buffer, 0, (stride, channel_count, 1)), frame.t, color

    def parse_event_kind(self, value: int) -> EventKind:
        if value not in self._event_kinds:
            raise InputError(f"an event's kind must be a pace_event_kind, not {value}")
        return self._event_kinds[value]

    def write_sample(self, pointer: Any, sample: Sample) -> None:
        self.sample.write(
            pointer,
            sample,
            usable=bool(sample.usable),
            reason=self._reasons[sample.reason],
            unusable_reason=self._reasons[sample.unusable_reason or Reason.OK],
            blink=sample.reason is Reason.BLINK,
            has_head=sample.head is not None,
            fixation=NO_FIXATION if sample.fixation is None else sample.fixation,
            **{field: getattr(sample.head, name, math.nan) for field, name in HEAD_FIELDS.items()},
        )

    def write_status(self, pointer: Any, status: Status) -> None:
        self.status.write(pointer, status, fault=encode_text(status.fault, len(pointer.fault)))

    def _decode_text(self, pointer: Any, field_name: str) -> str:
        content = self._ffi.string(pointer, MAX_TEXT_BYTES + 1)
        if len(content) > MAX_TEXT_BYTES:
            raise LimitError(f"the {field_name} is over the limit of {MAX_TEXT_BYTES} bytes")
        try:
            return content.decode()
        except UnicodeDecodeError:
            raise InputError(f"the {field_name} is not UTF-8") from None


def encode_text(text: str, capacity: int) -> bytes:
    """Encode as UTF-8, truncated at a character boundary to fit `capacity` bytes with a terminator."""
    return text.encode(errors="replace")[: capacity - 1].decode(errors="ignore").encode()
