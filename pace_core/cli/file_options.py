"""Shared by the commands that read files: unit and screen options, output name checks, and progress."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pace_core import InputError, Screen
from pace_core.cli.common import apply_geometry, print_message

if TYPE_CHECKING:
    from pace_core.recordings.gaze_file import Gaze
    from pace_core.recordings.units import Units

LOG_INTERVAL_S = 10  # between progress lines if standard error is not a terminal
VIDEO_SUFFIXES = {".avi", ".mkv", ".mov", ".mp4", ".webm"}
# Suffixes that imply a format. Output in another format would not open, or would replace real data.
_TABLE_SUFFIXES = {".csv", ".json", ".ods", ".parquet", ".tsv", ".xls", ".xlsx"}
_FORMAT_SUFFIXES = VIDEO_SUFFIXES | _TABLE_SUFFIXES | {".html", ".jpg", ".pace", ".pdf", ".png"}


def _parse_time_offset(text: str) -> float:
    if ":" not in text:
        return float(text)
    import pyarrow as pa

    from pace_core.recordings.cells import parse_clock_times

    return float(parse_clock_times(pa.chunked_array([[text]]))[0])


GazeArgument = Annotated[Path, typer.Argument(help="A gaze file or a recording.")]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Replace a file of another kind, or one from another source.")
]
IncludeUnusableOption = Annotated[
    bool, typer.Option("--include-unusable", help="Treat gaze that is not usable as ordinary gaze.")
]
TimeUnitOption = Annotated[str | None, typer.Option(metavar="s|ms|us|ns", help="The table's time unit.")]
TimeOffsetOption = Annotated[
    float | None,
    typer.Option(
        parser=_parse_time_offset,
        metavar="TIME",
        help="Subtract this from the table's times: a number in their own unit, a date or a clock time.",
    ),
]
CoordinatesOption = Annotated[
    str | None,
    typer.Option(
        metavar="UNIT", help="Of the table's x and y: pixels, fractions, or PsychoPy's height, norm or pix."
    ),
]
RecordingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The participant or recording, if the file holds several.")
]


def check_output_name(output: Path | None, suffix: str) -> None:
    """Reject an `output` whose suffix implies another format than `suffix`, such as a.xlsx for a CSV file."""
    if output is not None and output.suffix.lower() in _FORMAT_SUFFIXES - {suffix}:
        expected = output.with_suffix(suffix)
        raise InputError(f"the output is {suffix[1:].upper()}: name it {expected}, not {output}")


def parse_screen_options(
    screen: str | None, screen_mm: str | None, distance_mm: float | None, default: Screen | None = None
) -> Screen | None:
    """Return the screen that the options describe, using `default` without `--screen`."""
    selected = Screen.parse(screen) if screen else default
    if selected is None and (screen_mm or distance_mm):
        raise InputError("--screen-mm and --distance-mm need the size in pixels too: give --screen WxH")
    return selected and apply_geometry(selected, screen_mm, distance_mm)


def load_gaze_with_screen(
    source: Path,
    screen: str | None,
    screen_mm: str | None,
    distance_mm: float | None,
    units: "Units",
    include_unusable: bool,
    recording_name: str | None,
) -> "Gaze":
    """Load the gaze of `source`, and warn of unusable samples. The screen options override its screen."""
    from pace_core.analysis.loading import load_gaze

    if source.suffix.lower() in VIDEO_SUFFIXES and source.is_file():
        raise InputError(f"{source} is a video: convert it to a gaze file with pace replay first")
    with show_progress("Replaying") as progress:
        display = Screen.parse(screen) if screen else None
        gaze = load_gaze(
            source,
            display,
            units,
            progress=progress,
            include_unusable=include_unusable,
            recording_name=recording_name,
        )
    warn_of_unusable_gaze(source, gaze)
    return replace(gaze, screen=parse_screen_options(screen, screen_mm, distance_mm, gaze.screen))


def warn_of_unusable_gaze(source: Path, gaze: "Gaze") -> None:
    if description := gaze.describe_unusable():
        remedy = ". --include-unusable keeps them" if gaze.excludes_unusable else ""
        print_message(f"warning: {source}: {description}{remedy}")


@contextmanager
def show_progress(title: str) -> Iterator[Callable[[int, int], None]]:
    """Yield a callback that takes the number of processed frames and the total, or 0 if that is unknown."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
            task = bar.add_task(title, visible=False)
            yield lambda done, total: bar.update(task, completed=done, total=total or None, visible=True)
        return
    next_log_time = time.monotonic() + LOG_INTERVAL_S

    def log_progress(done: int, total: int) -> None:
        nonlocal next_log_time
        if time.monotonic() > next_log_time:
            next_log_time = time.monotonic() + LOG_INTERVAL_S
            print_message(f"{title}: frame {done:,}" + (f" of {total:,}" if total else ""))

    yield log_progress
