"""A recording: a directory with all of an engine's input, so that a replay equals the live run.

Files are append-only and grow by whole records, so they stay readable after a crash or a full disk.
docs/formats.md describes the format.
"""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from pace_core.errors import InputError, LimitError
from pace_core.files import AppendFile, StrPath, atomic_write, read_bounded
from pace_core.jpeg import Frame, JpegFrame
from pace_core.limits import MAX_MARKER_CHARS, check_frame_size
from pace_core.recordings import clock, events
from pace_core.recordings.events import Action, Control, Entry, EventLog, Marker
from pace_core.recordings.gaze_writer import GazeWriter
from pace_core.recordings.units import Units
from pace_core.samples import Event, Sample
from pace_core.screen import Screen

FORMAT, VERSION = "pace-recording", 1
META_FILE, PIXELS_FILE, FRAMES_FILE = "meta.json", "frames.bin", "frames.csv"
EVENTS_FILE, GAZE_FILE = "events.csv", "gaze.csv"
PROFILE_FILE = "profile.pace"  # present if the engine had training examples when the recording began
RECORDING_FILES = (META_FILE, PIXELS_FILE, FRAMES_FILE, EVENTS_FILE, GAZE_FILE, PROFILE_FILE)
WEBCAM_PARAMETERS: dict[str, Any] = {"preset": "default", "landmarks": "mesh"}
JPEG_QUALITY = 95  # the error on real faces is within 2% of that on the camera's own pixels
MAX_META_BYTES = 32 << 20  # holds the largest infrared model
MAX_ENCODED_FRAME_BYTES = 1 << 28  # above the largest frame stored without compression


class RecordingWriter(AbstractContextManager["RecordingWriter"]):
    """Records into a new or empty directory that only its owner can read. Not thread-safe.

    Add each item when the engine receives it, as the order is recorded. `parameters` are the engine's. Pixels
    are stored as JPEG, or PNG if `lossless`. On a full disk, a method raises OSError and writes nothing.
    """

    def __init__(
        self,
        directory: StrPath,
        screen: Screen,
        *,
        parameters: dict[str, Any] = WEBCAM_PARAMETERS,
        setup: str = "",
        simulated: bool = False,
        lossless: bool = False,
    ) -> None:
        self.directory = Path(directory)
        if self.directory.exists() and (not self.directory.is_dir() or any(self.directory.iterdir())):
            raise InputError(f"{self.directory} already exists: record into a new or empty directory")
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._encoding = (".png", []) if lossless else (".jpg", [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])
        names = PIXELS_FILE, FRAMES_FILE, EVENTS_FILE, GAZE_FILE
        self._files = {name: AppendFile(self.directory / name) for name in names}
        self._frame_count = 0
        meta = {
            "format": FORMAT,
            "version": VERSION,
            "screen_px": [screen.width, screen.height],
            "screen_origin_px": screen.origin,
            "screen_mm": screen.size_mm,
            "distance_mm": screen.distance_mm,
            **parameters,
            "setup": setup,
            "simulated": simulated,
        }
        try:
            self._files[FRAMES_FILE].write("t,offset,bytes\n")
            self._files[EVENTS_FILE].write(events.HEADER)
            self._gaze_writer = GazeWriter(self._files[GAZE_FILE])
            with atomic_write(self.directory / META_FILE, private=True) as file:
                file.write(json.dumps(meta, indent=1) + "\n")
        except OSError:
            self.close()
            for name in self._files:
                (self.directory / name).unlink()
            raise

    def add_frame(self, frame: Frame | None, t: float) -> None:
        """Add a JpegFrame, uint8 pixels of shape (h, w, 3) as BGR or (h, w), or None for a missing frame."""
        _check_finite(t)
        encoded = b"" if frame is None else self._encode_frame(frame)
        offset = self._files[PIXELS_FILE].size
        self._files[PIXELS_FILE].write(encoded)
        self._files[FRAMES_FILE].write(f"{float(t)!r},{offset},{len(encoded)}\n")
        self._frame_count += 1

    def add_sample(self, sample: Sample) -> None:
        """Add the live sample, so that a report needs no replay."""
        self._gaze_writer.write(sample)

    def add_entry(self, entry: Entry) -> None:
        _check_finite(entry.t, *((entry.x, entry.y) if isinstance(entry, Event) else ()))
        if isinstance(entry, Marker) and len(entry.text) > MAX_MARKER_CHARS:
            raise LimitError(f"a marker is over the limit of {MAX_MARKER_CHARS} characters")
        self._files[EVENTS_FILE].write(events.format_entry(entry, self._frame_count))

    def add_event(self, event: Event) -> None:
        self.add_entry(event)

    def add_marker(self, text: str, t: float) -> None:
        self.add_entry(Marker(text, t))

    def close(self) -> None:
        for file in self._files.values():
            file.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _encode_frame(self, frame: Frame) -> bytes:
        if isinstance(frame, JpegFrame):
            return frame.data
        if frame.dtype != np.uint8 or frame.ndim < 2 or frame.shape[2:] not in ((), (3,)) or not frame.size:
            raise InputError(
                f"a frame is uint8 of shape (h, w, 3) or (h, w), not {frame.dtype} {frame.shape}"
            )
        check_frame_size(frame.shape[1], frame.shape[0], self.directory)
        return cv2.imencode(self._encoding[0], frame, self._encoding[1])[1].tobytes()


def _check_finite(*numbers: float) -> None:
    if not all(map(math.isfinite, numbers)):
        raise InputError(f"a recording takes finite times and points, not {numbers}")


class Recording:
    """Reads a recording. Iterates over `(frame, t)`, with None for a missing or damaged frame.

    A directory that is not `versioned` is another tracker's: `gaze.csv`, optionally `events.csv`, and a
    `meta.json` with `screen_px`. `units` applies only to such a directory's tables.
    """

    def __init__(self, directory: StrPath, units: Units | None = None) -> None:
        self.directory = Path(directory)
        self.damaged_frame_count = 0
        meta = self._read_meta()
        self.versioned = meta.get("format") == FORMAT
        if self.versioned and meta.get("version") != VERSION:
            raise InputError(
                f"{self.directory} has format version {meta.get('version')!r:.20}, and this PACE reads "
                f"version {VERSION}: upgrade PACE"
            )
        self.units = Units("s", None, "pixels") if self.versioned else units or Units()
        self.parameters = WEBCAM_PARAMETERS | meta
        self.setup = str(meta.get("setup", ""))
        self.simulated = bool(meta.get("simulated"))
        try:
            width, height = map(int, meta["screen_px"])
            size_mm = tuple(meta["screen_mm"]) if meta.get("screen_mm") else None
            origin = tuple(meta.get("screen_origin_px", (0, 0)))
            self.screen = Screen(width, height, origin, size_mm, meta.get("distance_mm"))
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(
                f'{self.directory / META_FILE} needs a screen, such as "screen_px": [1920, 1080] ({error})'
            ) from None

    @cached_property
    def log(self) -> EventLog:
        if not self.versioned and not (self.directory / EVENTS_FILE).exists():
            return EventLog()
        return events.read_events(
            self.directory / EVENTS_FILE, self.screen, self.units, recorded=self.versioned
        )

    @property
    def continuous_log(self) -> EventLog:
        """The log on the timeline of a gaze file, where the clock never jumps backwards."""
        actions = [entry.action for entry in self.log.entries if isinstance(entry, Control)]
        is_rewound = self.versioned and Action.REWIND in actions
        return clock.shift_log(self.log, self._index[:, 0]) if is_rewound else self.log

    @property
    def frame_count(self) -> int:
        return len(self._index)

    def __iter__(self) -> Iterator[tuple[np.ndarray | None, float]]:
        return self._read_frames(self._decode_frame)

    def read_tracking_frames(self) -> Iterator[tuple[Frame | None, float]]:
        """Like iteration, but leave JPEG frames to the engine, as the daemon does."""
        return self._read_frames(self._wrap_frame)

    def _read_frames(self, convert: Callable[[bytes], Any]) -> Iterator[tuple[Any, float]]:
        self.damaged_frame_count = 0
        index = self._index
        with (self.directory / PIXELS_FILE).open("rb") as file:
            for t, offset, size in index:
                frame = None
                if size:
                    file.seek(int(offset))
                    frame = convert(encoded) if len(encoded := file.read(int(size))) == size else None
                    self.damaged_frame_count += frame is None
                yield frame, float(t)

    def _wrap_frame(self, encoded: bytes) -> Frame | None:
        try:
            frame = JpegFrame(encoded)
        except InputError:
            return self._decode_frame(encoded)
        check_frame_size(frame.shape[1], frame.shape[0], self.directory)
        return frame

    def _decode_frame(self, encoded: bytes) -> np.ndarray | None:
        try:
            frame = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_ANYCOLOR)
        except cv2.error:
            return None
        if frame is not None:
            check_frame_size(frame.shape[1], frame.shape[0], self.directory)
        return frame

    @cached_property
    def _index(self) -> np.ndarray:
        """Shape (frames, 3): time in seconds, and offset and size in bytes."""
        from pace_core.recordings.tables import read_table  # a writing process need not load Arrow

        if not self.versioned:
            raise InputError(f"{self.directory} holds no frames: it is not a PACE recording")
        table = read_table(self.directory / FRAMES_FILE, ["t", "offset", "bytes"], drop_partial_line=True)
        offsets, sizes = table["offset"], table["bytes"]
        invalid = (offsets < 0) | (offsets > 2**53) | (sizes < 0) | (sizes > MAX_ENCODED_FRAME_BYTES)
        if invalid.any():
            raise table.create_error(int(invalid.argmax()), "the frame's offset or size is out of range")
        return np.column_stack([table["t"], offsets, sizes])

    def _read_meta(self) -> dict[str, Any]:
        path = self.directory / META_FILE
        if not path.is_file():
            raise InputError(f"{self.directory} is not a recording: it has no {META_FILE}")
        content = read_bounded(path, MAX_META_BYTES, "a recording's metadata")
        try:
            meta = json.loads(content)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path} is not valid JSON: {error}") from None
        if not isinstance(meta, dict):
            raise InputError(f"{path} must hold a JSON object")
        return meta
