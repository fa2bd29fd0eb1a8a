"""The tracking stage: passes frames and requests to the engine, and publishes its status on the hub."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from pace_core.camera.capture import Capture
from pace_core.engine_protocol import TrackingEngine
from pace_core.errors import InputError, PaceError
from pace_core.live.frame_backlog import LOOKBACK_S, TimedFrame
from pace_core.live.frame_stage import FrameStage
from pace_core.live.hub import Hub
from pace_core.live.messages import Command, CommandKind, DesktopEvent, OwnClick, Request, TrackerStatus
from pace_core.live.sinks import Recorder
from pace_core.recordings.events import Action, Control, Entry, Marker
from pace_core.samples import Event, Sample

STATUS_INTERVAL_S = 0.25


def describe_profile(engine: TrackingEngine) -> dict[str, str | None]:
    """Return the entries of the local status that change with the profile."""
    path = str(engine.profile_path) if engine.profile_path else None
    return {"profile": path, "setup": engine.setup, "profile_mismatch": engine.profile_mismatch}


class Tracker:
    """The engine's only caller while the daemon runs. It blocks only in a reset or a change of profile.

    The engine keeps its initial screen. If `hub.screen` changes, events are converted.
    """

    def __init__(
        self,
        engine: TrackingEngine,
        hub: Hub,
        capture: Capture,
        recorder: Recorder | None = None,
        sample_callbacks: Sequence[Callable[[Sample], object]] = (),
        is_secret: Callable[[float], bool] = lambda t: False,
    ) -> None:
        """`is_secret` tells whether a password field had the focus at a time."""
        self._engine, self._hub, self._capture, self._recorder = engine, hub, capture, recorder
        self._frames = FrameStage(engine, hub, capture, recorder, sample_callbacks)
        self._click_filter, self._metrics, self._is_secret = (
            self._frames.click_filter,
            self._frames.metrics,
            is_secret,
        )
        self._learning = True  # as of the latest request that was taken
        self._deferred_commands: deque[Command] = deque()  # they wait while the engine loads its profile
        self._ignored_event_count, self._status_time = 0, -math.inf
        self._training_points: tuple[tuple[float, float], ...] = ()
        self._training_points_key: tuple[int, int] | None = None

    def run_step(self, captured: TimedFrame | None) -> None:
        """Process the newest frame and its capture time, if there is one, and then the queued requests."""
        self._frames.run_step(captured)
        requests = self._hub.take_requests()
        self._frames.update_standby()
        for request in requests:
            self._handle_request(request)
        while self._deferred_commands and not self._engine.is_loading:
            self._execute_command(self._deferred_commands.popleft())
        if requests or self._hub.clock() - self._status_time >= STATUS_INTERVAL_S:
            self.publish_status()

    def publish_status(self) -> None:
        now = self._status_time = self._hub.clock()
        status, latest = self._engine.status(), self._hub.latest
        if (key := (status.model_version, status.events_used)) != self._training_points_key:
            self._training_points_key = key
            self._training_points = tuple(map(tuple, self._engine.taught().astype(float).round(4).tolist()))
        status = replace(status, expected_error_px=status.expected_error_px * self._frames.screen_scale)
        self._metrics.record_model(status, now)
        head = latest.head if latest else None
        # Without frames the samples are `no_face`, whose advice does not apply.
        has_frames = self._capture.state == "ok" and not self._frames.paused
        tracker_status = TrackerStatus(
            status,
            self._capture.state,
            *self._metrics.compute_rate_and_latency(now),
            frames=self._metrics.frame_count,
            frames_dropped=self._capture.ring.dropped_count,
            events_ignored=self._ignored_event_count,
            head=head,
            face_brightness=float(self._engine.face_brightness) if head else math.nan,
            fault=self._recorder.fault if self._recorder else "",
            standby=self._frames.standby,
            loading=self._engine.is_loading,
            reason=latest.reason if latest else None,
            unusable_reason=self._frames.debounced_sample.unusable_reason,
            advice=self._frames.debounced_sample.advice if has_frames else "",
            taught=self._training_points,
            error_history=self._metrics.error_history,
        )
        self._hub.local_status.update(describe_profile(self._engine))
        self._hub.update_status(tracker_status)

    def _handle_request(self, request: Request) -> None:
        match request:
            case Event(_, x, y, t):
                self._click_filter.record_declared_click(x, y, t)  # the listener may report the same click
                self._push_event(request)
            case DesktopEvent(event):
                # Test the pixel's centre, which excludes the first column of an adjacent monitor.
                on_screen = self._hub.screen.contains(event.x + 0.5, event.y + 0.5)
                if on_screen and not self._click_filter.is_synthetic(event):
                    self._push_event(event)
                else:
                    self._ignored_event_count += 1
            case OwnClick(x, y, t):
                self._click_filter.record_declared_click(x, y, t)
            case Marker():
                self._hub.publish(request)
                self._record_entry(request)
            case Command(CommandKind.PAUSE | CommandKind.UPDATE_STATUS):
                self._execute_command(request)
            case Command(kind, argument):
                self._learning = argument if kind is CommandKind.LEARN else self._learning
                if self._deferred_commands or self._engine.is_loading:
                    self._deferred_commands.append(request)
                else:
                    self._execute_command(request)

    def _execute_command(self, command: Command) -> None:
        try:
            self._apply_command(command.kind, command.argument)
        except Exception as error:  # a command must not end the daemon
            self.publish_status()
            command.done.set_exception(error if isinstance(error, PaceError) else PaceError(str(error)))
        else:
            self.publish_status()
            command.done.set_result(None)

    def _apply_command(self, kind: CommandKind, argument: Any) -> None:
        engine = self._engine
        if kind in (CommandKind.RESET, CommandKind.USE_PROFILE) or (kind is CommandKind.PAUSE and argument):
            self._frames.publish_gap()  # no client may keep the last gaze meanwhile
        match kind:
            case CommandKind.PAUSE:
                self._frames.paused = argument
            case CommandKind.LEARN:
                engine.learning = argument
                action = Action.LEARNING_ON if argument else Action.LEARNING_OFF
                self._record_entry(Control(action, self._hub.clock()))
            case CommandKind.RESET:
                engine.reset(argument)
                self._record_entry(Control(Action.RESET, self._hub.clock()))
            case CommandKind.USE_PROFILE:
                if self._recorder:
                    raise InputError("a recording is of one profile: stop the daemon, and give it --profile")
                self._deferred_commands.appendleft(Command(CommandKind.LEARN, engine.learning))
                engine.learning = True  # a frozen engine would block until the profile has loaded
                engine.use_profile(argument)
                self._metrics.error_history = ()

    def _push_event(self, event: Event) -> None:
        is_awaiting_freeze = self._engine.learning and not self._learning
        if self._frames.paused or is_awaiting_freeze or self._is_secret(event.t):
            self._ignored_event_count += 1
            return
        if (screen := self._hub.screen) != self._engine.screen:
            x, y = self._engine.screen.to_pixels(*screen.to_fraction(event.x, event.y))
            event = replace(event, x=x, y=y)
        if self._learning:
            self._frames.track_backlog(event.t - LOOKBACK_S, event.t)
        try:
            self._engine.push_event(event.kind, event.x, event.y, event.t, event.is_volatile)
        except InputError:
            self._ignored_event_count += 1
        else:
            self._record_entry(event)

    def _record_entry(self, entry: Entry) -> None:
        if self._recorder:
            self._recorder.add_entry(entry)
