"""The error of a live, recorded run of a new user, compared with that of its replay."""

import math
import statistics
import time
from collections.abc import Generator
from pathlib import Path

from bench.daemon_process import write_simulated_video
from bench.peers.trackers.pace import SCREEN
from bench.report import Options, Row
from pace_core import Engine
from pace_core.camera.frame_source import GrabbedFrame
from pace_core.camera.video_source import VideoSource
from pace_core.desktop.monitors import Monitor
from pace_core.live.daemon import Daemon, DaemonConfig
from pace_core.live.hub import Hub
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.replay import Replay
from pace_core.recordings.video import Video
from pace_core.simulation import FrameTruth, SimulatedUser

DURATION_S, QUICK_DURATION_S = 60, 1.5


class VideoSourceWithEvents(VideoSource):
    """Sends the simulated user's clicks as their frames are played, and stores the true gaze by time."""

    hub: Hub

    def __init__(self, path: Path, truths: list[FrameTruth]) -> None:
        super().__init__(Video(path))
        self.true_gaze: dict[float, tuple[float, float]] = {}
        self._truths = truths

    def grab_frames(self) -> Generator[GrabbedFrame, None, None]:
        for (t, decode), truth in zip(super().grab_frames(), self._truths, strict=True):
            self.true_gaze[t] = truth.gaze
            yield t, decode
            for event in truth.events:
                self.hub.send_event(
                    event.kind, event.x, event.y, max(t + event.t - truth.t, time.monotonic() - 1)
                )


def run(options: Options) -> list[Row]:
    seconds = QUICK_DURATION_S if options.quick else DURATION_S
    source = VideoSourceWithEvents(
        *write_simulated_video(options.work, seconds, SimulatedUser(SCREEN, seed=2))
    )
    recording = options.work / "recording"
    with Engine(SCREEN) as engine:
        daemon = Daemon(source, engine, Monitor("screen", SCREEN), DaemonConfig(record_directory=recording))
        source.hub = daemon.hub
        with daemon:
            daemon.wait()
    live = read_gaze(recording)
    error_pairs = [
        (
            math.dist((x, y), source.true_gaze[sample.t]),
            math.dist((sample.x, sample.y), source.true_gaze[sample.t]),
        )
        for sample, x, y in zip(Replay(recording), live.x, live.y, strict=True)
        if sample.valid and not math.isnan(x) and sample.t in source.true_gaze
    ]
    errors = [statistics.fmean(column) for column in zip(*error_pairs, strict=True)] or [math.nan, math.nan]
    return [
        Row(
            f"A recorded run of {seconds} s: frames with gaze, live and replayed",
            "frames",
            len(error_pairs),
            simulated=True,
        ),
        Row(f"A recorded run of {seconds} s: mean error live", "px", errors[0], simulated=True),
        Row(f"A recorded run of {seconds} s: mean error replayed", "px", errors[1], simulated=True),
    ]
