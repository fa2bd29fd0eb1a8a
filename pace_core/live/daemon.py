"""Starts and stops the stages: capture, tracking, the input listeners and the outputs."""

import gc
import math
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pace_core import profiles
from pace_core.camera.capture import Capture
from pace_core.camera.frame_source import FrameSource
from pace_core.camera.video_source import VideoSource
from pace_core.desktop.listener import InputListener
from pace_core.desktop.monitors import Monitor, create_monitor_watcher, find_monitors
from pace_core.desktop.session import watch_session
from pace_core.engine_protocol import TrackingEngine
from pace_core.errors import InputError, PaceError
from pace_core.live.controls import Controls
from pace_core.live.frame_stage import HEARTBEAT_INTERVAL_S
from pace_core.live.hub import Hub, Output
from pace_core.live.outputs import run_outputs
from pace_core.live.sinks import Recorder, SamplePrinter
from pace_core.live.tracker import Tracker, describe_profile
from pace_core.output_files import OutputFile, OutputKind
from pace_core.profiles.copies import register_copy
from pace_core.recordings.recording import PROFILE_FILE, RecordingWriter
from pace_core.samples import Event, Sample

# Bounds the delay of requests and of a stop while no frames arrive.
FRAME_TIMEOUT_S = 0.05
DESKTOP_POLL_INTERVAL_S = 2.0
# A frozen daemon waits this long for its profile, so that its first samples usually have the final model.
LOAD_TIMEOUT_S = 1.0
# The tracker releases the GIL at each native call, and by default may wait 5 ms to reacquire it.
SWITCH_INTERVAL_S = 0.0002


@dataclass(frozen=True, slots=True)
class DaemonConfig:
    """`listen` enables desktop input. `follow_monitor` tracks the monitor's resolution and position."""

    max_fps: float = math.inf
    duration_s: float = math.inf
    learning: bool = True
    listen: bool = False
    learn_injected: bool = False
    follow_monitor: bool = False
    record_directory: Path | None = None
    stdout: bool = False

    def __post_init__(self) -> None:
        if not self.max_fps >= 1:
            raise InputError(f"--max-fps must be at least 1, not {self.max_fps:g}")
        if not self.duration_s > 0:
            raise InputError(f"--duration must be a positive number of seconds, not {self.duration_s:g}")


def list_setup_names(source: FrameSource, monitor: Monitor) -> list[str]:
    """Return the default name of a webcam calibration in a profile, then others that mean the same setup:
    with the size that the user gave for the monitor, and for a video the one that `replay --teach` uses."""
    names = [f"{source.name} on {each.identity}" for each in (monitor, replace(monitor, identity=""))]
    return [*names, ""] if isinstance(source, VideoSource) else names


class Daemon:
    """Runs on its own threads while entered. Exiting raises the error that stopped it or its recording.

    The caller closes `engine` afterwards. The `sample_callbacks` run on the tracker's thread.
    """

    def __init__(
        self,
        source: FrameSource,
        engine: TrackingEngine,
        monitor: Monitor,
        config: DaemonConfig,
        outputs: Sequence[Output] = (),
        sample_callbacks: Sequence[Callable[[Sample], object]] = (),
    ) -> None:
        self.hub = Hub(monitor.screen)
        self._engine, self._monitor, self._config, self._outputs = engine, monitor, config, outputs
        self._sample_callbacks = list(sample_callbacks)
        self._capture, self._has_camera = Capture(source, config.max_fps), not isinstance(source, VideoSource)
        self.hub.controls = Controls(self.hub, self._capture, engine.profile_path)
        self._listener = InputListener(self._forward_desktop_event, config.learn_injected)
        self._recorder: Recorder | None = None
        self._printer: SamplePrinter | None = None
        self._monitor_connected = True
        self._stopping = False
        self._error: Exception | None = None
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        config, engine, hub = self._config, self._engine, self.hub
        hub.local_status.update(pid=os.getpid(), tracker=engine.parameters.get("tracker", "webcam"))
        hub.local_status.update(describe_profile(engine))  # the outputs read it as they start
        if self._outputs:  # without one, nobody could end a pause
            hub.notices += hub.controls.restore_switches()
        if not config.learning:
            hub.set_learning(False)
        deadline = hub.clock() + LOAD_TIMEOUT_S
        while engine.is_loading and not hub.get_status()["learning"] and hub.clock() < deadline:
            time.sleep(FRAME_TIMEOUT_S)
        with ExitStack() as stack:
            if config.stdout:
                stdout = stack.enter_context(
                    OutputFile(None, OutputKind.GAZE, inputs=[engine.profile_path]).open()
                )
                self._printer = stack.enter_context(SamplePrinter(stdout.fileno()))
                self._sample_callbacks.append(self._printer.add_sample)
                stack.enter_context(redirect_stdout(sys.stderr))  # python-xlib prints its warnings
            if config.listen:
                stack.enter_context(self._listener)
            self._update_desktop_status()
            stack.enter_context(run_outputs(hub, self._outputs))
            if config.record_directory:
                self._recorder = self._start_recording(config.record_directory, stack)
            tracker = Tracker(
                engine,
                hub,
                self._capture,
                self._recorder,
                self._sample_callbacks,
                self._listener.was_password_focused,
            )
            tracker.publish_status()
            stack.callback(sys.setswitchinterval, sys.getswitchinterval())
            sys.setswitchinterval(SWITCH_INTERVAL_S)
            stack.callback(gc.unfreeze)
            gc.freeze()  # a full collection would traverse every imported module, and drop a frame or two
            if self._has_camera:
                stack.enter_context(watch_session(self._capture.set_suspended))
            stack.enter_context(self._capture)
            for thread in (
                threading.Thread(target=self._run_tracker, args=(tracker,), name="pace-tracker"),
                threading.Thread(target=self._poll_desktop, name="pace-desktop"),
            ):
                thread.start()
                stack.callback(thread.join)
                stack.callback(self.stop)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        if error := self._error or self._capture.error:
            raise error
        if self._recorder and self._recorder.error:
            raise PaceError(self._recorder.fault)
        if self._printer and self._printer.error and not isinstance(self._printer.error, BrokenPipeError):
            raise PaceError(f"cannot write to standard output: {self._printer.error}")

    def stop(self) -> None:
        """Request a stop. Takes no lock, so a signal handler may call it."""
        self._stopping = True

    def wait(self, timeout_s: float | None = None) -> bool:
        """Return True once the daemon has ended: by `stop`, `duration_s`, the video's end or an error."""
        return self._ended.wait(timeout_s)

    def _run_tracker(self, tracker: Tracker) -> None:
        capture, clock = self._capture, self.hub.clock
        deadline = clock() + self._config.duration_s
        try:
            while not (self._stopping or clock() > deadline or (self._printer and self._printer.error)):
                is_last_step = capture.ended
                tracker.run_step(
                    capture.ring.take_frame(FRAME_TIMEOUT_S if self.hub.has_clients else HEARTBEAT_INTERVAL_S)
                )
                if is_last_step:
                    break
            tracker.publish_status()
        except Exception as error:
            self._error = error
        finally:
            self._ended.set()

    def _forward_desktop_event(self, event: Event) -> None:
        if self._monitor_connected:  # otherwise another monitor may occupy the same desktop coordinates
            self.hub.send_desktop_event(event)

    def _poll_desktop(self) -> None:
        with closing(create_monitor_watcher()) as watcher:
            while not self._ended.wait(DESKTOP_POLL_INTERVAL_S):
                if self._config.follow_monitor and watcher.poll_changes():
                    self._follow_monitor()
                self._update_desktop_status()

    def _follow_monitor(self) -> None:
        screens = [each.screen for each in find_monitors() if each.identity == self._monitor.identity]
        self._monitor_connected = bool(screens)
        for screen in screens[:1]:
            self.hub.screen = replace(
                self.hub.screen, width=screen.width, height=screen.height, origin=screen.origin
            )

    def _update_desktop_status(self) -> None:
        fault = f"{self._monitor.name} is disconnected: clicks are ignored until it is reconnected"
        monitor = "ok" if self._monitor_connected else fault
        self.hub.local_status.update(mouse=self._listener.mouse, caret=self._listener.caret, monitor=monitor)

    def _start_recording(self, directory: Path, stack: ExitStack) -> Recorder:
        profile, setup = self._engine.profile_path, self._engine.setup
        writer = RecordingWriter(directory, self.hub.screen, parameters=self._engine.parameters, setup=setup)
        stack.enter_context(writer)
        if profile:
            register_copy(profile, directory)
            if setup in profiles.list_setups(profile):
                profiles.copy_profile(profile, directory / PROFILE_FILE, setup=setup)
        return stack.enter_context(Recorder(writer))
