"""`pace ir run`, `pace ir track` and `pace ir measure`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pace_core import InputError, Sample, Screen
from pace_core.cli.common import (
    DistanceOption,
    JsonOption,
    ScreenMmOption,
    ScreenOption,
    print_json,
    print_message,
)
from pace_core.cli.daemon_options import DaemonOptions, add_daemon_options, run_and_report
from pace_core.cli.file_options import (
    CoordinatesOption,
    ForceOption,
    TimeOffsetOption,
    TimeUnitOption,
    check_output_name,
    show_progress,
)
from pace_core.cli.ir import EdgesOption, ModelArgument, ir_app, parse_numbers
from pace_core.cli.run_parsing import DaemonCommand
from pace_core.live.termination import TerminationHandler
from pace_core.output_files import OutputFile, OutputKind

if TYPE_CHECKING:
    from pace_core.camera.frame_source import FrameSource
    from pace_core.engine_protocol import TrackingEngine
    from pace_core.infrared import GazeModel, StereoRig

CAMERAS = typer.Option(metavar="FIRST SECOND", help="Two cameras, by index or device path.")
VideosOption = Annotated[
    tuple[Path, Path] | None, typer.Option(metavar="FIRST SECOND", help="Two videos recorded together.")
]
CalibrationOption = Annotated[
    list[Path] | None, typer.Option(help="OpenCV's stereo calibration; repeat it for two files.")
]
EventsOption = Annotated[Path | None, typer.Option(help="Clicks and targets for file input: t,kind,x,y.")]
EyeOption = Annotated[str, typer.Option(help="The eye's side in the first camera's image: left or right.")]
OutputOption = Annotated[Path | None, typer.Option("--output", "-o", help="A CSV file. [default: stdout]")]
DurationOption = Annotated[float | None, typer.Option(metavar="S", help="Stop the cameras after S seconds.")]


@ir_app.command("run", cls=DaemonCommand)
@add_daemon_options
def run_infrared_daemon(
    options: DaemonOptions,
    model: ModelArgument,
    cameras: Annotated[tuple[str, str], CAMERAS],
    calibration: CalibrationOption = None,
    edges: EdgesOption = None,
    eye: EyeOption = "left",
) -> None:
    """Run the daemon with two infrared cameras, as pace run does with a webcam."""
    termination = TerminationHandler()
    from pace_core.camera.stereo import open_stereo_source
    from pace_core.infrared import InfraredTracker
    from pace_core.live.daemon import Daemon

    config, gaze_model, rig = options.create_config(), _load_model(model, edges), _load_rig(calibration)
    source = open_stereo_source(cameras, rig, options.loop)
    monitor, outputs, profile = options.select_monitor(), options.create_outputs(), options.selected_profile
    with InfraredTracker(monitor.screen, gaze_model, rig, eye=eye, profile=profile) as engine:
        for warning in engine.warnings:
            print_message(f"warning: {warning}")
        daemon = Daemon(source, engine, monitor, config, outputs)
        termination.stop = daemon.stop
        run_and_report(daemon, f"tracking with {source.name} on {monitor}", not options.stdout)


@ir_app.command("measure")
def measure_vectors(
    calibration: CalibrationOption = None,
    cameras: Annotated[tuple[str, str] | None, CAMERAS] = None,
    videos: VideosOption = None,
    events: EventsOption = None,
    output: OutputOption = None,
    eye: EyeOption = "left",
    duration: DurationOption = None,
    time_unit: TimeUnitOption = None,
    time_offset: TimeOffsetOption = None,
    screen: ScreenOption = None,
    force: ForceOption = False,
    json: JsonOption = False,
) -> None:
    """Write a table to train or adapt on. Look at the pointer and click, from many head positions."""
    from pace_core.camera.stereo import open_stereo_source
    from pace_core.desktop.monitors import find_monitors
    from pace_core.infrared.eyes import StereoEyeTracker
    from pace_core.recordings.infrared.sources import read_video_steps
    from pace_core.recordings.infrared.writing import MeasuringEngine, open_output
    from pace_core.recordings.sources import play_steps
    from pace_core.recordings.units import Units

    _check_options({"--cameras": cameras, "--videos": videos}, events, output, json)
    inputs = [events, *(calibration or ())]
    output_file = _prepare_output(output, OutputKind.INFRARED_TABLE, cameras, videos or (), inputs, force)
    # Video files may have been recorded on another desktop.
    monitors = find_monitors() if cameras and not screen else []
    screens = [Screen.parse(screen)] if screen else [monitor.screen for monitor in monitors]
    rig = _load_rig(calibration)
    eye_tracker, source = StereoEyeTracker(rig, eye), cameras and open_stereo_source(cameras, rig)
    if videos:
        steps = read_video_steps(
            videos, rig, events, next(iter(screens), None), Units(time_unit, time_offset, "pixels")
        )
    with (
        open_output(output_file, bool(source)) as stream,
        closing(MeasuringEngine(stream, eye_tracker, screens)) as engine,
    ):
        if source:
            _run_cameras(source, engine, DaemonOptions(duration=duration))
        else:
            _consume_samples(play_steps(steps, engine))
    print_message(
        "{rows:,} rows, {seen:,} with the eye, {labelled:,} of them with a target".format(**engine.counts)
    )
    if json:
        print_json(engine.counts)


@ir_app.command("track")
def track_gaze(
    model: ModelArgument,
    cameras: Annotated[tuple[str, str] | None, CAMERAS] = None,
    videos: VideosOption = None,
    table: Annotated[Path | None, typer.Option(help="Columns t, dx, dy, px, py, pz.")] = None,
    calibration: CalibrationOption = None,
    screen: ScreenOption = None,
    edges: EdgesOption = None,
    output: OutputOption = None,
    events: EventsOption = None,
    learning: Annotated[bool, typer.Option(help="Refine the model from clicks.")] = True,
    profile: Annotated[str | None, typer.Option(help="Store the refinement in this profile.")] = None,
    eye: EyeOption = "left",
    duration: DurationOption = None,
    fps: Annotated[float | None, typer.Option(help="The rate of a table that has no column t.")] = None,
    screen_mm: ScreenMmOption = None,
    distance_mm: DistanceOption = None,
    time_unit: TimeUnitOption = None,
    time_offset: TimeOffsetOption = None,
    coordinates: CoordinatesOption = None,
    force: ForceOption = False,
    json: JsonOption = False,
) -> None:
    """Write gaze samples from two cameras, two videos or a table."""
    from pace_core.camera.stereo import open_stereo_source
    from pace_core.infrared import InfraredTracker
    from pace_core.profiles.store import resolve_profile_path
    from pace_core.recordings.gaze_writer import GazeWriter
    from pace_core.recordings.infrared.sources import read_table_steps, read_video_steps
    from pace_core.recordings.infrared.writing import open_output
    from pace_core.recordings.replay import SampleCounts, list_warnings
    from pace_core.recordings.sources import play_steps
    from pace_core.recordings.units import Units

    _check_options({"--cameras": cameras, "--videos": videos, "--table": table}, events, output, json)
    if screen is None and not cameras:
        raise InputError("the screen is unknown: give --screen, such as 1920x1080")
    inputs = [model, events, *(calibration or ()), resolve_profile_path(profile) if profile else None]
    files = [table] if table else videos or ()
    output_file = _prepare_output(output, OutputKind.GAZE, cameras, files, inputs, force)
    options = DaemonOptions(screen=screen, screen_mm=screen_mm, distance_mm=distance_mm, duration=duration)
    display, units = options.select_monitor().screen, Units(time_unit, time_offset, coordinates)
    gaze_model, rig = _load_model(model, edges), None if table else _load_rig(calibration)
    source = cameras and rig and open_stereo_source(cameras, rig)
    if table:
        steps = read_table_steps(table, fps, events, display, units, gaze_model.rig)
    elif videos and rig:
        steps = read_video_steps(videos, rig, events, display, units)
    live, counts = bool(cameras), SampleCounts()
    with (
        InfraredTracker(display, gaze_model, rig, eye=eye, profile=profile, background=live) as engine,
        open_output(output_file, live) as stream,
    ):
        engine.learning, writer = learning, GazeWriter(stream)

        def write_sample(sample: Sample) -> None:
            writer.write(sample)
            counts.add_sample(sample)

        if source:
            _run_cameras(source, engine, replace(options, listen=learning), write_sample)
        else:
            _consume_samples(play_steps(steps, engine, engine.push_vector if table else None), write_sample)
        engine.wait()
        status, warnings = engine.status(), list_warnings(engine, counts)
    total, valid_count = counts.reasons.total(), counts.reasons["ok"]
    print_message(f"{total:,} samples, {valid_count:,} with gaze, {status.events_used:,} events learned")
    for warning in warnings:
        print_message(f"warning: {warning}")
    if json:
        print_json(dict(samples=total, **vars(counts), status=asdict(status), warnings=warnings))
    if files and not valid_count:
        raise InputError(f"no sample of {files[0]} has gaze")


def _check_options(sources: dict[str, object], events: Path | None, output: Path | None, json: bool) -> None:
    if sum(source is not None for source in sources.values()) != 1:
        raise InputError(f"give one of {', '.join(sources)}")
    if events and sources["--cameras"]:
        raise InputError("--events is for files: with --cameras, clicks come from the desktop")
    check_output_name(output, ".csv")
    if json and output in (None, Path("-")):
        raise InputError("--json needs -o FILE")


def _prepare_output(
    output: Path | None,
    kind: OutputKind,
    cameras: tuple[str, str] | None,
    source_files: Sequence[Path],
    other_inputs: Sequence[Path | None],
    force: bool,
) -> OutputFile:
    path = None if output == Path("-") else output
    if cameras and path and path.exists():
        raise InputError(f"{path} exists, and a live run never replaces a file: choose another name")
    inputs = [*source_files, *map(Path, cameras or ()), *other_inputs]
    return OutputFile(path, kind, source_files or ["cameras"], inputs, force)


def _load_model(path: Path, edges: str | None) -> "GazeModel":
    from pace_core.infrared import load_model

    model = load_model(path)
    return replace(model, edges=parse_numbers(edges, "--edges", "-170,-135,170,135") or model.edges)


def _load_rig(calibration: list[Path] | None) -> "StereoRig":
    from pace_core.infrared import read_rig

    if not calibration:
        raise InputError("cameras and videos need their stereo calibration: give --calibration FILE")
    return read_rig(*calibration)


def _run_cameras(
    source: "FrameSource",
    engine: "TrackingEngine",
    options: DaemonOptions,
    *callbacks: Callable[[Sample], None],
) -> None:
    """Run a daemon that has no outputs."""
    from pace_core.desktop.monitors import Monitor
    from pace_core.live.daemon import Daemon

    config = replace(options.create_config(), follow_monitor=False)
    daemon = Daemon(source, engine, Monitor("screen", engine.screen), config, sample_callbacks=callbacks)
    TerminationHandler().stop = daemon.stop
    run_and_report(daemon, f"measuring with {source.name}")


def _consume_samples(samples: Iterator[Sample], callback: Callable[[Sample], None] = lambda _: None) -> None:
    with show_progress("Measuring") as progress:
        for count, sample in enumerate(samples, 1):
            callback(sample)
            progress(count, 0)
