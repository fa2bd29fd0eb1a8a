"""A large profile that is trained once and cached for all benchmarks."""

import math
import shutil
import sys
import tempfile
from pathlib import Path

from bench.peers.trackers.pace import SCREEN
from bench.report import Options
from pace_core import Engine
from pace_core.simulation import SimulatedUser

EVENT_COUNT, QUICK_EVENT_COUNT = 1500, 20  # the paper's experiments end at 1,500 events
# PACE's minimum frame rate and continuous clicking minimise the training time: about 8 frames per event.
FPS, CLICK_INTERVAL_S = 10, 0.1
PROFILE_NAME = "trained.pace"


def get_event_count(options: Options) -> int:
    return QUICK_EVENT_COUNT if options.quick else EVENT_COUNT


def trained_profile(options: Options) -> Path:
    """Return a private copy of a profile trained on `get_event_count` simulated clicks on `SCREEN`."""
    click_count = get_event_count(options)
    cache_directory = (options.profiles or options.work) / f"{click_count}-events"
    if not cache_directory.exists():
        print(f"Training on {click_count} simulated clicks", file=sys.stderr)
        temporary_directory = Path(tempfile.mkdtemp(dir=options.work))
        _train_profile(temporary_directory / PROFILE_NAME, click_count)
        cache_directory.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(temporary_directory, cache_directory)
    copy_directory = Path(tempfile.mkdtemp(dir=options.work))
    return shutil.copytree(cache_directory, copy_directory, dirs_exist_ok=True) / PROFILE_NAME


def _train_profile(profile: Path, click_count: int) -> None:
    user = SimulatedUser(SCREEN, fps=FPS, click_interval_s=CLICK_INTERVAL_S, blink_interval_s=math.inf)
    with Engine(SCREEN, profile, background=False) as engine:
        for shot in user.frames():
            engine.push_frame(shot.frame, shot.t)
            for event in shot.events:
                engine.push_event(event.kind, event.x, event.y, event.t)
                status = engine.status()
                if status.events_used >= click_count:
                    return
                if status.events_seen > 3 * click_count:
                    raise RuntimeError(f"only {status.events_used} of {status.events_seen} clicks were used")
