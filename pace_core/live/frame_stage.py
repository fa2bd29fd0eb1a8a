"""The frame half of the tracking stage: passes frames to the engine, and publishes its samples."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from pace_core.camera.capture import Capture
from pace_core.engine_protocol import TrackingEngine
from pace_core.errors import InputError
from pace_core.jpeg import Frame
from pace_core.live.frame_backlog import LOOKBACK_S, FrameBacklog, TimedFrame
from pace_core.live.hub import Hub
from pace_core.live.metrics import TrackerMetrics
from pace_core.live.sinks import Recorder
from pace_core.live.synthetic_click_filter import SyntheticClickFilter
from pace_core.samples import Reason, Sample

# Without frames, an invalid sample is published at this interval, so that no client keeps stale gaze.
HEARTBEAT_INTERVAL_S = 0.25
# An older frame was captured before the process was suspended, and does not show the current gaze.
MAX_FRAME_AGE_S = 1.0
# Time without a face before the frame rate is reduced. It exceeds a glance at the keyboard.
IDLE_TIMEOUT_S = 3.0
# A blink of up to this duration does not change the status's `unusable_reason` and `advice`.
BLINK_DEBOUNCE_S = 1.0
# Time without a client before standby, so that a sequence of commands sees the full rate.
STANDBY_DELAY_S = 5.0
# At the end of standby, frames that arrive for this long join the backlog. It bounds a slow machine's delay.
MAX_CATCH_UP_S = 0.5


class FrameStage:
    """In `standby`, nobody reads the gaze: frames wait in a backlog, and no sample is published for them.

    The engine keeps its initial screen. If `hub.screen` changes, samples are converted.
    """

    def __init__(
        self,
        engine: TrackingEngine,
        hub: Hub,
        capture: Capture,
        recorder: Recorder | None,
        sample_callbacks: Sequence[Callable[[Sample], object]],
    ) -> None:
        self._engine, self._hub, self._capture, self._recorder = engine, hub, capture, recorder
        self._sample_callbacks, self._backlog = sample_callbacks, FrameBacklog()
        self.click_filter, self.metrics = SyntheticClickFilter(), TrackerMetrics(hub.clock())
        self.paused = self.standby = False
        self.debounced_sample = Sample(-math.inf, Reason.NO_FACE)
        self._face_time = self._arrival_time = self._demand_time = hub.clock()
        self._sample_time = -math.inf

    @property
    def screen_scale(self) -> float:
        return self._hub.screen.diagonal / self._engine.screen.diagonal

    def run_step(self, captured: TimedFrame | None) -> None:
        """Process the newest frame and its capture time, if there is one."""
        now = self._hub.clock()
        if not (captured and self._is_acceptable(captured[1])):
            if now - self._arrival_time > HEARTBEAT_INTERVAL_S + self._capture.min_interval_s:
                self.publish_gap()
        elif self.standby:
            self._defer_frame(*captured)
            if expired := self._backlog.pop_expired(now):
                self._track_frame(*expired)
        else:
            self._track_frame(*captured)
            self._arrival_time = self._hub.clock()
            self.metrics.record_frame(captured[1], self._arrival_time)

    def update_standby(self) -> None:
        now = self._hub.clock()
        if self._recorder or self._sample_callbacks or self._hub.has_clients:
            self._demand_time = now
            if self.standby:  # a client may send an event at once
                self.track_backlog(now - LOOKBACK_S, now + MAX_CATCH_UP_S)
                self._backlog.clear()
        self.standby = now - self._demand_time > STANDBY_DELAY_S

    def track_backlog(self, start_s: float, end_s: float) -> None:
        """Track the deferred frames from `start_s` to `end_s`, and defer those that arrive meanwhile."""
        while not self._hub.paused and (deferred := self._backlog.pop_next(start_s, end_s)):
            self._track_frame(*deferred)
            if (captured := self._capture.ring.take_frame(0)) and self._is_acceptable(captured[1]):
                self._defer_frame(*captured)

    def publish_gap(self) -> None:
        """Publish an invalid sample, and discard the backlog."""
        self._backlog.clear()
        self._arrival_time = self._hub.clock()
        self._track_frame(None, self._arrival_time)

    def _is_acceptable(self, capture_time: float) -> bool:
        return not (self.paused or self._hub.paused) and self._hub.clock() - capture_time < MAX_FRAME_AGE_S

    def _defer_frame(self, frame: Frame, t: float) -> None:
        self._backlog.add_frame(frame, t)
        self._arrival_time = self._hub.clock()
        self.metrics.record_frame(t, math.nan)

    def _track_frame(self, frame: Frame | None, capture_time: float) -> None:
        t = self._sample_time = max(self._sample_time, capture_time)  # a frame may predate a heartbeat
        sample = None
        if frame is not None:
            with suppress(InputError):  # a damaged frame counts as a missing one
                sample = self._engine.push_frame(frame, t)
        if sample is None:
            frame, sample = None, self._engine.push_features(None, t)
        if self._recorder and not self.paused:
            self._recorder.add_frame(frame, sample)
        if frame is None and (self._hub.paused or self._capture.is_suspended):
            sample = replace(sample, reason=Reason.PAUSED)
        self._hub.latest = desktop_sample = self._convert_to_desktop(sample)
        for callback in () if self.standby else (self._hub.publish, *self._sample_callbacks):
            callback(desktop_sample)
        if sample.reason is not Reason.BLINK or t - self.debounced_sample.t > BLINK_DEBOUNCE_S:
            self.debounced_sample = sample
        if desktop_sample.valid and not self.standby:
            self.click_filter.record_gaze(desktop_sample.x, desktop_sample.y, t)
        if frame is None or sample.reason is not Reason.NO_FACE:
            self._face_time = t
        self._capture.idle = t - self._face_time > IDLE_TIMEOUT_S

    def _convert_to_desktop(self, sample: Sample) -> Sample:
        screen = self._hub.screen
        if screen == self._engine.screen or not sample.valid:
            return sample
        x, y = screen.to_pixels(*self._engine.screen.to_fraction(sample.x, sample.y))
        return replace(sample, x=x, y=y, expected_error_px=sample.expected_error_px * self.screen_scale)
