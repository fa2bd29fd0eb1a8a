"""The recorder and the sample printer. Each writes on its own thread, so neither delays a frame."""

import os
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Self

from pace_core import limits
from pace_core.errors import PaceError
from pace_core.jpeg import Frame
from pace_core.live.protocol import encode_item
from pace_core.recordings.events import Entry
from pace_core.recordings.recording import RecordingWriter
from pace_core.samples import Sample

# Frames queued for the disk: 1.5 s of 720p at 30 fps.
MAX_QUEUED_BYTES = 128 << 20


class _JobThread:
    """Runs jobs in order while entered, and discards all jobs after the first that fails."""

    def __init__(self, join_timeout_s: float) -> None:
        self.error: Exception | None = None
        self._jobs: queue.SimpleQueue[Callable[[], object] | None] = queue.SimpleQueue()
        self._join_timeout_s = join_timeout_s
        self._thread = threading.Thread(target=self._run_jobs, name="pace-sink", daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._jobs.put(None)
        self._thread.join(self._join_timeout_s)

    def _submit_job(self, function: Callable[..., object], *arguments: object) -> None:
        if not self.error:
            self._jobs.put(partial(function, *arguments))

    def _run_jobs(self) -> None:
        try:
            while job := self._jobs.get():
                job()
        except (OSError, PaceError) as error:
            self.error = error
            while self._jobs.get():  # release the queued frames
                pass


class SamplePrinter(_JobThread):
    """Writes one JSON line per sample. A reader that is MAX_BACKLOG behind loses the oldest samples."""

    def __init__(self, descriptor: int) -> None:
        super().__init__(join_timeout_s=1.0)
        self._descriptor = descriptor

    def add_sample(self, sample: Sample) -> None:
        if self._jobs.qsize() >= limits.MAX_BACKLOG:
            with suppress(queue.Empty):
                self._jobs.get_nowait()
        self._submit_job(self._write_sample, sample)

    def _write_sample(self, sample: Sample) -> None:
        # Bypass sys.stdout: a blocked write would hold its lock while the interpreter exits.
        line = encode_item(sample).encode() + b"\n"
        while line:
            line = line[os.write(self._descriptor, line) :]


class Recorder(_JobThread):
    """Records the engine's input in order. Above MAX_QUEUED_BYTES, frames are recorded without pixels."""

    def __init__(self, writer: RecordingWriter) -> None:
        super().__init__(join_timeout_s=30.0)
        self._writer = writer
        self._has_skipped_frames = False
        self._submitted_bytes = self._written_bytes = 0  # each has a single writing thread

    @property
    def fault(self) -> str:
        if self.error:
            return f"the recording stopped early ({self.error}); what was written still replays"
        return "the recording lacks some frames: the disk is too slow" if self._has_skipped_frames else ""

    def add_frame(self, frame: Frame | None, sample: Sample) -> None:
        if frame is not None and self._submitted_bytes - self._written_bytes > MAX_QUEUED_BYTES:
            frame, self._has_skipped_frames = None, True
        if frame is not None:
            frame = frame.copy()  # the ring reuses a buffer of pixels
            self._submitted_bytes += frame.nbytes
        self._submit_job(self._write_frame, frame, sample)

    def add_entry(self, entry: Entry) -> None:
        self._submit_job(self._writer.add_entry, entry)

    def _write_frame(self, frame: Frame | None, sample: Sample) -> None:
        self._writer.add_frame(frame, sample.t)
        self._writer.add_sample(sample)
        self._written_bytes += 0 if frame is None else frame.nbytes
