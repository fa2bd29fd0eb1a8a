"""`pace replay`."""

import signal
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pace_core import InputError
from pace_core.cli.common import (
    DistanceOption,
    JsonOption,
    ScreenMmOption,
    ScreenOption,
    app,
    print_json,
    print_message,
)
from pace_core.cli.file_options import (
    CoordinatesOption,
    ForceOption,
    TimeOffsetOption,
    TimeUnitOption,
    check_output_name,
    parse_screen_options,
    show_progress,
)

if TYPE_CHECKING:
    from pace_core.recordings.batch import ReplayResult


@app.command("replay")
def replay_sources(
    sources: Annotated[list[Path], typer.Argument(help="Videos or recordings.")],
    destination: Annotated[
        str, typer.Option("--output", "-o", metavar="PATH", help="A gaze file, a directory, or - for stdout.")
    ] = "-",
    events: Annotated[
        Path | None, typer.Option(help="The video's clicks: t,kind,x,y. [default: NAME.events.csv beside it]")
    ] = None,
    screen: ScreenOption = None,
    screen_mm: ScreenMmOption = None,
    distance_mm: DistanceOption = None,
    time_unit: TimeUnitOption = None,
    time_offset: TimeOffsetOption = None,
    coordinates: CoordinatesOption = None,
    refit: Annotated[bool, typer.Option("--refit", help="Use the final model for all frames.")] = False,
    preset: Annotated[str | None, typer.Option(help="default, paper or naive. [default: recorded]")] = None,
    landmarks: Annotated[str | None, typer.Option(help="mesh or dlib[:FILE]. [default: recorded]")] = None,
    profile: Annotated[str | None, typer.Option(help="Start from this profile, a name or path.")] = None,
    teach: Annotated[bool, typer.Option("--teach", help="Store the events in the profile.")] = False,
    setup: Annotated[str | None, typer.Option(help="Which of the profile's camera setups to use.")] = None,
    jobs: Annotated[int, typer.Option("--jobs", "-j", min=1, help="Replays to run in parallel.")] = 1,
    force: ForceOption = False,
    json: JsonOption = False,
) -> None:
    """Compute gaze from saved video and clicks."""
    from pace_core.learning.default.learner import MIN_EXAMPLES
    from pace_core.recordings.batch import find_event_log, run_replay, run_replays
    from pace_core.recordings.replay import Replay
    from pace_core.recordings.units import Units

    output = None if destination == "-" else Path(destination)
    for source in sources:
        if source.suffix.lower() == ".csv" and not source.is_dir():
            raise InputError(f"{source} is a table, not a video or recording: give clicks with --events")
    if output is None and (json or len(sources) > 1):
        raise InputError("--json needs -o FILE" if len(sources) == 1 else "several sources need -o DIRECTORY")
    if events is not None and len(sources) > 1:
        raise InputError("--events is for one video: put each video's events beside it as NAME.events.csv")
    if teach and profile is None:
        raise InputError("--teach needs --profile")
    display = parse_screen_options(screen, screen_mm, distance_mm)
    units = Units(time_unit, time_offset, coordinates)
    shared = Replay("", None, display, units, preset, landmarks, refit, profile, teach, setup)
    replays = [replace(shared, source=source, events=events or find_event_log(source)) for source in sources]
    results = []
    if output is not None and (len(sources) > 1 or output.is_dir() or destination.endswith("/")):
        for count, result in enumerate(run_replays(replays, output, jobs, force), 1):
            _print_result(result, f"[{count}/{len(sources)}] ")
            results.append(result)
        results.sort(key=lambda result: sources.index(result.source))
    else:
        check_output_name(output, ".csv")
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # unwind, so that no temporary file remains
        with show_progress("Replaying") as progress:
            # One source with too few events for any model still gives the head pose and the blinks.
            results.append(run_replay(replays[0], output, force, progress, MIN_EXAMPLES))
        _print_result(results[0])
    if json:
        print_json([_convert_to_json(result) for result in results])
    if failures := [f"{result.source} ({result.error})" for result in results if result.error]:
        raise InputError(f"{len(failures)} of {len(results)} replays failed: {', '.join(failures)}")


def _print_result(result: "ReplayResult", prefix: str = "") -> None:
    if (summary := result.summary) is None:
        print_message(f"{prefix}{result.source} failed: {result.error}")
        return
    print_message(
        f"{prefix}{result.source}: {summary.frames:,} frames, {summary.reasons.get('ok', 0):,} with gaze, "
        f"{summary.status.events_used:,} events learned"
        + (f"; wrote {result.output}" if result.output else "")
    )
    for warning in summary.warnings:
        print_message(f"warning: {warning}")


def _convert_to_json(result: "ReplayResult") -> dict[str, Any]:
    fields = {"output": str(result.output), **asdict(result.summary)} if result.summary else {}
    return {"source": str(result.source), "error": result.error or None, **fields}
