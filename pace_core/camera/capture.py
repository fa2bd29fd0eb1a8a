"""The capture stage: a thread that writes a source's frames to the ring, and recovers from camera faults."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import Self

import cv2
import numpy as np

from pace_core.camera.frame_source import (
    STEREO_PREFIXES,
    CameraError,
    FrameSource,
    GrabbedFrame,
    TransientCameraError,
)
from pace_core.camera.image_check import FROZEN, ImageChecker, check_frame_shape
from pace_core.camera.ring import FrameRing
from pace_core.errors import InputError, LimitError
from pace_core.jpeg import Frame, to_pixels

OK, STARTING, PAUSED = "ok", "starting", "paused"
# The rate while no face is visible. It detects a returning face before the head stops moving.
IDLE_FPS = 5.0
# The source is reopened after it has delivered only frozen or invalid frames for this long.
REOPEN_TIMEOUT_S = 3.0
RELEASE_TIMEOUT_S = 1.0


class Capture:
    """Runs while entered, and reopens a disconnected camera. `state` is "ok", or why no frames are usable.

    `ended` is set at the end of a video, or together with `error` if the source fails permanently, or
    cannot be opened at the first attempt for a reason that is not transient.
    """

    def __init__(self, source: FrameSource, max_fps: float = math.inf) -> None:
        self.ring = FrameRing()
        self.state = STARTING
        self.idle = False  # set by the tracker while no face is visible
        self.is_streaming = False  # the source is open and has delivered a frame
        self.ended = False
        self.error: Exception | None = None
        self._source, self._max_fps = source, max_fps
        self._paused = self._stopping = False
        self._suspend_reason = ""
        self._is_first_attempt = True
        self._wake_event, self._source_lock = threading.Event(), threading.Lock()
        self._next_frame_time = -math.inf
        self._checkers: dict[str, ImageChecker] = {}  # by the prefix of the camera's messages
        self._thread = threading.Thread(target=self._run_capture, name="pace-capture", daemon=True)

    @property
    def min_interval_s(self) -> float:
        """The minimum mean time between frames written to the ring."""
        return 1 / (min(self._max_fps, IDLE_FPS) if self.idle else self._max_fps)

    @property
    def is_released(self) -> bool:
        return self.state == PAUSED or self.ended

    @property
    def is_suspended(self) -> bool:
        return bool(self._suspend_reason)

    def set_paused(self, paused: bool) -> None:
        """Release or reopen the camera."""
        self._paused = paused
        self._is_first_attempt &= not paused
        self._wake_event.set()

    def set_suspended(self, reason: str) -> None:
        """Release the camera, independently of a pause, until `reason` is empty. It becomes the `state`.

        Blocks until the camera is released, for at most RELEASE_TIMEOUT_S.
        """
        self._suspend_reason = reason
        self._is_first_attempt &= not reason
        self._wake_event.set()
        if reason and self._source_lock.acquire(timeout=RELEASE_TIMEOUT_S):
            self._source_lock.release()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping = True
        self._wake_event.set()
        self._thread.join(5.0)  # a driver can block indefinitely

    def _run_capture(self) -> None:
        try:
            while not (self._stopping or self.ended):
                if reason := PAUSED if self._paused else self._suspend_reason:
                    self.state = reason
                    self._wake_event.wait()
                    self._wake_event.clear()
                    self.state = STARTING
                    continue
                self._wake_event.clear()
                try:
                    with self._source_lock:
                        self._stream_frames()
                except CameraError as error:
                    if self._is_first_attempt and not isinstance(error, TransientCameraError):
                        raise
                    self.state, self._is_first_attempt = " ".join(str(error).split()), False
                    self._wake_event.wait(0 if self._must_release() else error.retry_delay_s)
        except Exception as error:
            self.error, self.ended = error, True

    def _must_release(self) -> bool:
        return bool(self._paused or self._suspend_reason or self._stopping)

    def _stream_frames(self) -> None:
        """Write frames to the ring until the source ends or must be closed."""
        if self._must_release():
            return
        accepted_time = None
        try:
            with closing(self._source.grab_frames()) as frames:
                for grabbed in frames:
                    if self._must_release():
                        return
                    if grabbed is None or (t := grabbed[0]) < self._next_frame_time:
                        continue
                    # One interval of slack keeps timestamp jitter from dropping frames below `max_fps`.
                    interval_s = self.min_interval_s
                    self._next_frame_time = max(self._next_frame_time, t - interval_s) + interval_s
                    fault = self._write_frame(grabbed)
                    if not fault or accepted_time is None:
                        accepted_time = t
                    elif t - accepted_time > REOPEN_TIMEOUT_S:
                        raise TransientCameraError(fault, 0)
        except OSError as error:
            raise TransientCameraError(f"the camera failed: {error.strerror or error}") from error
        finally:
            self.is_streaming = False
        self.ended = True

    def _write_frame(self, grabbed: GrabbedFrame) -> str:
        """Write a frame to the ring, or return why it was skipped."""
        t, decode = grabbed
        try:
            if (frame := decode()) is None:
                raise InputError("a frame is empty")
            check_frame_shape(frame)
            state = "; ".join(self._find_faults(frame, t)) or OK
            if FROZEN not in state:
                self.ring.put_frame(frame, t)
        except (InputError, cv2.error) as error:
            if isinstance(error, LimitError) and self._is_first_attempt:
                raise
            return f"the camera delivers invalid frames: {error}"
        self.state, self.is_streaming, self._is_first_attempt = state, True, False
        return state if FROZEN in state else ""

    def _find_faults(self, frame: Frame, t: float) -> Iterator[str]:
        parts: dict[str, Frame] = {"": frame}
        if self._source.is_stereo:
            parts = dict(zip(STEREO_PREFIXES, np.split(to_pixels(frame), 2), strict=True))
        for prefix, part in parts.items():
            if prefix not in self._checkers:
                self._checkers[prefix] = ImageChecker(self._source.frozen_timeout_s)
            if fault := self._checkers[prefix].find_fault(part, t):
                yield prefix + fault
