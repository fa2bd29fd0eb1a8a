"""Finds and loads the gaze of any source: a gaze file, another tracker's directory, or a recording."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pace_core.errors import InputError
from pace_core.files import StrPath
from pace_core.recordings.gaze_file import Gaze, read_gaze
from pace_core.recordings.gaze_writer import HEADER
from pace_core.recordings.recording import GAZE_FILE, Recording
from pace_core.recordings.units import Units
from pace_core.screen import Screen


def load_gaze(
    source: StrPath,
    screen: Screen | None = None,
    units: Units | None = None,
    *,
    span: tuple[float, float] | None = None,
    progress: Callable[[int, int], None] = lambda done, total: None,
    include_unusable: bool = False,
    recording_name: str | None = None,
) -> Gaze:
    """Like `read_gaze`, but replay a recording that has no live gaze, and treat unusable gaze as lost."""
    live_file = Path(source, GAZE_FILE)
    has_samples = not Path(source).is_dir() or (live_file.exists() and live_file.stat().st_size > len(HEADER))
    if has_samples or not (recording := Recording(source)).versioned:
        gaze = read_gaze(source, screen, units, span=span, recording_name=recording_name)
    else:
        from pace_core.recordings.replay import Replay  # the engine is slow to import

        with TemporaryDirectory(prefix="pace-") as directory:
            Replay(source).write(replayed_file := Path(directory, GAZE_FILE), progress)
            gaze = read_gaze(replayed_file, screen or recording.screen, recording.units, span=span)
        gaze = replace(gaze, log=recording.continuous_log, simulated=recording.simulated)
    return gaze if include_unusable else gaze.exclude_unusable()


def find_gaze_directories(paths: Iterable[Path]) -> list[Path]:
    """Return each path that contains a gaze file, or else its subdirectories that do, without duplicates."""
    directories: dict[Path, Path] = {}
    for path in paths:
        files = list(path.glob(GAZE_FILE)) or sorted(path.glob(f"*/{GAZE_FILE}"))
        if not files:
            raise InputError(f"{path} is not a directory with a {GAZE_FILE}, and has no such subdirectory")
        directories |= {file.parent.resolve(): file.parent for file in files}
    return list(directories.values())
