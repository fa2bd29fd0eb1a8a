"""The input of a replay, and the code that merges frames with a log and plays them through an engine."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from pace_core.engine_protocol import TrackingEngine
from pace_core.errors import DamagedFrameError, InputError
from pace_core.files import StrPath
from pace_core.limits import MAX_EVENT_AGE_S
from pace_core.recordings.events import Action, Control, Entry, EventLog, read_events
from pace_core.recordings.recording import PROFILE_FILE, RECORDING_FILES, WEBCAM_PARAMETERS, Recording
from pace_core.recordings.units import Units
from pace_core.recordings.video import Video
from pace_core.samples import Event, Sample
from pace_core.screen import Screen

TimedFrames = Iterable[tuple[Any, float]]


@dataclass(frozen=True, slots=True)
class FrameStep:
    """`pixels` is in any form that `Engine.push_frame` takes, or None for a missing frame."""

    pixels: Any
    t: float


class ReplaySource:
    """Iterates over frames and log entries in engine order. Afterwards, `warnings` lists what was omitted.

    A video needs `screen`, and reads its log from `events`. A recording contains both, so `screen` only
    overrides its size in mm and its viewing distance.
    """

    def __init__(
        self,
        path: StrPath,
        events: StrPath | None = None,
        screen: Screen | None = None,
        units: Units | None = None,
    ) -> None:
        self.path = Path(path)
        self.warnings: list[str] = []
        self.frames: Video | Recording
        self.profile = self.path / PROFILE_FILE if (self.path / PROFILE_FILE).is_file() else None
        if self.path.is_dir():
            if events is not None:
                raise InputError(f"{path} is a recording and has its own events: omit --events")
            self.frames = recording = Recording(path)
            self.screen, self.log = recording.screen, recording.log
            self.parameters, self.setup = recording.parameters, recording.setup
            if screen is not None:
                size_mm = screen.size_mm or self.screen.size_mm
                distance_mm = screen.distance_mm or self.screen.distance_mm
                self.screen = replace(self.screen, size_mm=size_mm, distance_mm=distance_mm)
            if not recording.frame_count:
                raise InputError(f"{path} holds no frames")
            return
        self.frames = video = Video(path)
        if screen is None:
            raise InputError(f"{path} is a video, so its screen is unknown: give --screen, such as 1920x1080")
        self.screen, self.parameters, self.setup = screen, WEBCAM_PARAMETERS, ""
        span = (0.0, video.duration) if video.duration else None
        self.log = EventLog() if events is None else read_events(events, screen, units, span=span)

    def __iter__(self) -> Iterator[FrameStep | Entry]:
        omitted_count, end_s = yield from merge_log(
            prefetch_frames(self.frames.read_tracking_frames()), self.log
        )
        self.warnings = ["the events have no kind column: all are clicks"] if self.log.kinds_assumed else []
        if isinstance(self.frames, Video) and self.frames.is_truncated:
            declared = f" of {self.frames.duration:.1f} s" if self.frames.duration > end_s else ""
            self.warnings.append(f"the video is cut off at {end_s:.1f} s{declared}")
        if isinstance(self.frames, Video) and self.frames.damaged_frame_count:
            self.warnings.append(f"{self.frames.damaged_frame_count} damaged frames were skipped")
        if isinstance(self.frames, Recording) and self.frames.damaged_frame_count:
            self.warnings.append(f"{self.frames.damaged_frame_count} damaged frames count as having no face")
        if omitted_count:
            self.warnings.append(
                f"{omitted_count} of {len(self.log.entries)} events lie outside the video's {end_s:.1f} s "
                "and were omitted: check --time-unit and --time-offset"
            )


def merge_log(
    frames: TimedFrames, log: EventLog, eager: bool = False
) -> Generator[FrameStep | Entry, None, tuple[int, float]]:
    """Interleave frames and entries. Returns the number of omitted entries, and the last frame's time.

    A recorded log keeps its order of arrival. Otherwise an entry follows the first frame that is not older,
    or if `eager` precedes the first that is newer, so no frame is predicted from a later click. An entry more
    than MAX_EVENT_AGE_S before the first frame or after the last is omitted.
    """
    entries, frame_indices = log.entries, log.frame_indices
    index, early_count, last_time = 0, 0, -np.inf
    for frame_index, (pixels, t) in enumerate(frames):
        if frame_index == 0 and frame_indices is None:
            index = early_count = sum(entry.t < t - MAX_EVENT_AGE_S for entry in entries)
        due_time = np.nextafter(t, -np.inf) if eager else last_time
        while index < len(entries) and (
            entries[index].t <= due_time if frame_indices is None else frame_indices[index] <= frame_index
        ):
            yield entries[index]
            index += 1
        yield FrameStep(pixels, t)
        last_time = t
    remaining = [
        entry for entry in entries[index:] if frame_indices or entry.t <= last_time + MAX_EVENT_AGE_S
    ]
    yield from remaining
    return early_count + len(entries) - index - len(remaining), last_time


def play_steps(
    steps: Iterable[FrameStep | Entry],
    engine: TrackingEngine,
    push_frame: Callable[[Any, float], Sample] | None = None,
    frozen: bool = False,
    allow_reset: bool = False,
) -> Iterator[Sample]:
    """Yield one sample per frame, by default from `engine.push_frame`. If `frozen`, only rewinds apply."""
    push_frame = push_frame or engine.push_frame
    for step in steps:
        match step:
            case FrameStep(pixels, t):
                try:
                    sample = engine.push_features(None, t) if pixels is None else push_frame(pixels, t)
                except DamagedFrameError:
                    sample = engine.push_features(None, t)
                yield sample
            case Control(Action.REWIND):
                engine.rewind()
            case _ if frozen:
                pass
            case Event(kind, x, y, t):
                engine.push_event(kind, x, y, t)
            case Control(Action.RESET) if allow_reset:
                engine.reset()
            case Control(Action.LEARNING_ON | Action.LEARNING_OFF as action):
                engine.learning = action is Action.LEARNING_ON


def list_input_files(path: StrPath | None) -> list[Path]:
    """Return the files of an input, which no output may replace."""
    if path is None:
        return []
    return [Path(path, name) for name in RECORDING_FILES] if Path(path).is_dir() else [Path(path)]


def prefetch_frames(frames: TimedFrames) -> TimedFrames:
    """Decode the next frame on another thread while the caller processes the current one."""
    iterator = iter(frames)
    with ThreadPoolExecutor(1, "pace-decode") as executor:
        future = executor.submit(next, iterator, None)
        while (frame := future.result()) is not None:
            future = executor.submit(next, iterator, None)
            yield frame
