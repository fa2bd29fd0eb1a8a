"""The file inputs of the infrared tracker: two videos or a table of vectors, merged with their events."""

from collections.abc import Callable, Iterable, Iterator
from itertools import zip_longest

import numpy as np

from pace_core.errors import InputError
from pace_core.files import StrPath
from pace_core.infrared.geometry import RigGeometry
from pace_core.infrared.stacking import MAX_SKEW_S, stack_frames
from pace_core.infrared.stereo import StereoRig
from pace_core.recordings.events import Entry, EventLog, read_events
from pace_core.recordings.infrared.tables import read_measurements
from pace_core.recordings.sources import FrameStep, merge_log, prefetch_frames
from pace_core.recordings.units import Units
from pace_core.recordings.video import Video
from pace_core.screen import Screen

# Two recorders that are stopped together may differ by this many frames.
MAX_EXTRA_FRAMES = 2


class StereoVideo(Video):
    """Two videos as one of stacked frames, with the first one's times. A mismatch raises InputError."""

    def __init__(self, first: StrPath, second: StrPath, rig: StereoRig) -> None:
        super().__init__(first)
        self._second, self._rig = Video(second), rig
        if self.path.samefile(second):
            raise InputError(f"{first} is given for both cameras: stereo needs a video from each")
        counts = self.frame_count, self._second.frame_count
        if all(counts) and abs(counts[0] - counts[1]) > MAX_EXTRA_FRAMES:
            raise self._create_error("they have {} and {} frames".format(*counts))

    def __iter__(self) -> Iterator[tuple[np.ndarray, float]]:
        extra_count = 0
        for index, (first, second) in enumerate(zip_longest(super().__iter__(), self._second)):
            if first is None or second is None:
                if (extra_count := extra_count + 1) > MAX_EXTRA_FRAMES:
                    shorter = self if first is None else self._second
                    raise self._create_error(f"{shorter.path} ends after {index - MAX_EXTRA_FRAMES} frames")
            elif abs(first[1] - second[1]) > MAX_SKEW_S:
                raise self._create_error(f"frame {index} is at {first[1]:.3f} s and at {second[1]:.3f} s")
            else:
                yield stack_frames(first[0], second[0], self._rig), first[1]

    def grab_frames(self) -> Iterator[tuple[float, Callable[[], np.ndarray]]]:
        return ((t, frame.view) for frame, t in self)

    def _create_error(self, mismatch: str) -> InputError:
        return InputError(f"the videos {self.path} and {self._second.path} do not match: {mismatch}")


def read_video_steps(
    paths: tuple[StrPath, StrPath],
    rig: StereoRig,
    events: StrPath | None,
    screen: Screen | None,
    units: Units,
) -> Iterable[FrameStep | Entry]:
    """Return the steps for `play_steps` of two videos and their `events` table."""
    video = StereoVideo(*paths, rig)
    span = (0.0, video.duration) if video.duration else None
    return merge_log(prefetch_frames(video), _read_log(events, screen, units, span), eager=True)


def read_table_steps(
    path: StrPath,
    fps: float | None,
    events: StrPath | None,
    screen: Screen | None,
    units: Units,
    rig: RigGeometry | None = None,
) -> Iterable[FrameStep | Entry]:
    """As `read_video_steps`, but each frame holds a row of the table, shape (5,), for `push_vector`.
    The rows are rescaled to `rig`."""
    times, vectors = read_measurements(path, Units(units.time_unit), fps, rig)
    log = _read_log(events, screen, units, (times[0], times[-1]))
    return merge_log(zip(vectors, times.tolist(), strict=True), log, eager=True)


def _read_log(
    path: StrPath | None, screen: Screen | None, units: Units, span: tuple[float, float] | None
) -> EventLog:
    """Read the events from the start of `span`. Controls are omitted: they would override --no-learning."""
    events = read_events(path, screen, units, span=span).events if path else []
    return EventLog(tuple(event for event in events if span is None or event.t >= span[0]))
