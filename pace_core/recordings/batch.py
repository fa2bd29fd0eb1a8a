"""Runs replays in parallel processes, where one failure does not stop the others."""

import multiprocessing
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path

from pace_core.errors import InputError, PaceError
from pace_core.files import StrPath
from pace_core.output_files import compute_max_mode, create_directories, refuse_overwrite
from pace_core.recordings.replay import Progress, Replay, ReplaySummary
from pace_core.samples import Reason

CLEANUP_TIMEOUT_S = 2  # for an interrupted replay to remove its temporary file


@dataclass(frozen=True)
class ReplayResult:
    """`summary` is None if `output` was not written. `error` says why, or that `output` holds no gaze."""

    source: Path
    output: Path | None
    summary: ReplaySummary | None = None
    error: str = ""


def run_replay(
    replay: Replay,
    output: Path | None,
    force: bool = False,
    progress: Progress = lambda done, total: None,
    min_event_count: int = 0,
) -> ReplayResult:
    """Write one gaze file. No gaze from `min_event_count` events is an error; `teach` needs only a face."""
    summary = replay.write(output, progress, force)
    is_success = Reason.OK in summary.reasons or (replay.teach and Reason.LEARNING in summary.reasons)
    is_success |= summary.status.events_seen < min_event_count
    return ReplayResult(Path(replay.source), output, summary, "" if is_success else "no frame has gaze")


def find_event_log(source: StrPath) -> Path | None:
    """Return `a.events.csv` for the video `a.mp4`, if it exists."""
    path = Path(source)
    return log if path.is_file() and (log := path.with_suffix(".events.csv")).is_file() else None


def create_output_names(sources: Sequence[StrPath]) -> list[str]:
    """Return `NAME.gaze.csv` for each source, with enough parent directories in NAME to be unique."""
    paths = [Path(os.path.abspath(source)) for source in sources]  # noqa: PTH100 (a link keeps its own name)
    if len(set(paths)) < len(paths):
        raise InputError(f"{Counter(paths).most_common(1)[0][0]} is named twice")
    depth = max(len(path.parts) for path in paths)
    for parts in ([path if path.is_dir() else path.with_suffix("") for path in paths], paths):
        for count in range(1, depth + 1):
            names = ["_".join(path.parts[1:][-count:]) + ".gaze.csv" for path in parts]
            if len({name.casefold() for name in names}) == len(names):
                return names
    return [f"{number}_{path.name}.gaze.csv" for number, path in enumerate(paths, 1)]


def run_replays(
    replays: Sequence[Replay], directory: StrPath, jobs: int = 1, force: bool = False
) -> Iterator[ReplayResult]:
    """Write each replay's gaze file into `directory`, `jobs` at a time, and yield results as they finish."""
    if Path(directory).is_file():
        raise InputError(f"{directory} is a file: several replays need an output directory")
    if jobs > 1 and any(replay.teach for replay in replays):
        raise InputError("a profile allows one writer at a time: omit --jobs or --teach")
    outputs = [Path(directory, name) for name in create_output_names([replay.source for replay in replays])]
    inputs = [path for replay in replays for path in replay.inputs]
    for replay, output in zip(replays, outputs, strict=True):
        refuse_overwrite(output, inputs)
        replay.prepare_output(output, force)
    create_directories(Path(directory).resolve(), compute_max_mode(Path(directory, "*"), inputs))
    pending = list(zip(replays, outputs, strict=True))[::-1]
    # One pool per worker, so that a crash, such as a decoder's on a damaged file, breaks no other replay.
    idle: list[ProcessPoolExecutor] = []
    running: dict[Future[ReplayResult], tuple[ProcessPoolExecutor, Replay, Path]] = {}
    context = multiprocessing.get_context("spawn")
    try:
        while pending or running:
            while pending and len(running) < jobs:
                worker = idle.pop() if idle else ProcessPoolExecutor(1, context, _exit_with_parent)
                replay, output = pending.pop()
                running[worker.submit(_try_replay, replay, output, force)] = worker, replay, output
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                worker, replay, output = running.pop(future)
                try:
                    result = future.result()
                    idle.append(worker)
                except BrokenProcessPool:
                    result = ReplayResult(
                        Path(replay.source), output, error="its process was killed or crashed"
                    )
                yield result
    finally:
        for worker in idle + [worker for worker, *_ in running.values()]:
            worker.shutdown()


def _exit_with_parent() -> None:
    """Exit when the parent does: a pool's worker would otherwise outlive a killed parent indefinitely."""

    def wait_for_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        signal.raise_signal(signal.SIGINT)
        time.sleep(CLEANUP_TIMEOUT_S)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=wait_for_parent, daemon=True).start()


def _try_replay(replay: Replay, output: Path, force: bool) -> ReplayResult:
    try:
        return run_replay(replay, output, force)
    except Exception as error:
        message = str(error) if isinstance(error, PaceError | OSError) else repr(error)
        return ReplayResult(Path(replay.source), output, error=message)
