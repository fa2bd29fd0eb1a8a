"""An engine in a C program, c_host.c, for comparing it with one in Python."""

import os
import re
import struct
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import cffi
import numpy as np

from pace_core import Event, Screen
from pace_core.embed.library import Library, read_declarations

CREATE, FRAMES, EVENT, STATUS, DESTROY = range(5)
SECONDS = struct.Struct("d")


class CHost:
    """Compiles the program into `directory` and runs it. Results are the structs of pace.h."""

    def __init__(self, library: Library, directory: Path) -> None:
        program, source = directory / "c_host", Path(__file__).with_suffix(".c")
        subprocess.run(["cc", "-O2", source, "-o", program, *library.cflags, *library.libs], check=True)
        self._ffi = cffi.FFI()
        self._ffi.cdef(read_declarations())
        self._process = subprocess.Popen([program], stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def create(self, screen: Screen, profile: Path | None = None, background: bool = True) -> None:
        bounds = screen.width, screen.height, *screen.origin
        geometry = *(screen.size_mm or (0, 0)), screen.distance_mm or 0
        path = os.fsencode(profile or "")
        config = self._pack_struct("pace_config", *bounds, not background, *geometry)
        self._send_request(CREATE, len(path), [config, path])

    def push_frames(
        self, frames: Sequence[np.ndarray], times: Sequence[float], format_name: str = "BGR", width: int = 0
    ) -> tuple[Any, float]:
        """Return the samples and the CPU seconds spent. Columns beyond `width` are padding."""
        code, parts = self._get_constant("pace_format", f"PACE_FORMAT_{format_name}"), []
        for frame, t in zip(frames, times, strict=True):
            size, length, stride = (width or frame.shape[1], len(frame)), frame.nbytes, frame[0].nbytes
            parts.append(self._pack_struct("pace_frame", code, *size, self._ffi.NULL, length, stride, t))
        parts += [self._pack_struct("pace_sample") * len(frames), *(frame.tobytes() for frame in frames)]
        samples = self._ffi.new("pace_sample[]", len(frames))
        return samples, self._send_request(FRAMES, len(frames), parts, samples)

    def push_event(self, event: Event) -> None:
        kind = self._get_constant("pace_event_kind", f"PACE_EVENT_{event.kind.name}")
        self._send_request(EVENT, kind, point=(event.x, event.y, event.t))

    def get_status(self) -> Any:
        """Wait for retraining to finish, then return the pace_status."""
        status = self._ffi.new("pace_status *")
        self._send_request(STATUS, results=status)
        return status

    def destroy(self) -> None:
        self._send_request(DESTROY)

    def read_resident_bytes(self) -> int:
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmRSS:\s*(\d+)", status)[0])

    def _get_constant(self, enum: str, name: str) -> int:
        return self._ffi.typeof(f"enum {enum}").relements[name]

    def _pack_struct(self, name: str, *fields: Any) -> bytes:
        return bytes(self._ffi.buffer(self._ffi.new(f"{name} *", (self._ffi.sizeof(name), *fields))))

    def _send_request(
        self,
        action: int,
        argument: int = 0,
        parts: Sequence[bytes] = (),
        results: Any = None,
        point: tuple[float, float, float] = (0, 0, 0),
    ) -> float:
        assert self._process.stdin and self._process.stdout
        self._process.stdin.writelines([struct.pack("2i3d", action, argument, *point), *parts])
        self._process.stdin.flush()
        output: Any = bytearray() if results is None else self._ffi.buffer(results)
        response = self._process.stdout.read(len(output) + SECONDS.size)
        if len(response) < len(output) + SECONDS.size:
            raise RuntimeError(f"the C host ended with status {self._process.wait()}")
        output[:] = response[: len(output)]
        return SECONDS.unpack_from(response, len(output))[0]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()
