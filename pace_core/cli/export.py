"""`pace export`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from pace_core import InputError
from pace_core.cli import common, file_options
from pace_core.cli.common import app, print_json, print_message


class ExportFormat(StrEnum):
    CSV = "csv"
    BIDS = "bids"


@app.command("export")
def export_gaze(
    source: file_options.GazeArgument,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="The CSV file or the BIDS directory. [default: standard output]"),
    ] = None,
    format: Annotated[
        ExportFormat, typer.Option(case_sensitive=False, help="CSV for pymovements, or a BIDS dataset.")
    ] = ExportFormat.CSV,
    rate: Annotated[float | None, typer.Option(help="The rate in Hz. [default: the gaze's own]")] = None,
    subject: Annotated[str, typer.Option(help="The BIDS subject.")] = "01",
    task: Annotated[str, typer.Option(help="The BIDS task.")] = "gaze",
    session: Annotated[str | None, typer.Option(help="The BIDS session.")] = None,
    run: Annotated[int | None, typer.Option(help="The BIDS run.")] = None,
    force: Annotated[
        bool, typer.Option("--force", "--overwrite", help="Replace a BIDS run, or an unrelated file.")
    ] = False,
    include_unusable: file_options.IncludeUnusableOption = False,
    screen: common.ScreenOption = None,
    screen_mm: common.ScreenMmOption = None,
    distance_mm: common.DistanceOption = None,
    time_unit: file_options.TimeUnitOption = None,
    time_offset: file_options.TimeOffsetOption = None,
    coordinates: file_options.CoordinatesOption = None,
    recording: file_options.RecordingOption = None,
    json: common.JsonOption = False,
) -> None:
    """Write gaze at a constant rate, as CSV for pymovements or as BIDS."""
    from pace_core.analysis.export import BidsLabels, BidsRun, format_csv, resample_gaze
    from pace_core.output_files import OutputFile, OutputKind
    from pace_core.recordings.sources import list_input_files
    from pace_core.recordings.units import Units

    if output == Path("-"):
        output = None
    if output is None and (json or format is ExportFormat.BIDS):
        raise InputError("BIDS needs -o DIRECTORY" if format is ExportFormat.BIDS else "--json needs -o FILE")
    labels = BidsLabels(subject.removeprefix("sub-"), task, session, run)
    target: BidsRun | OutputFile
    if output is not None and format is ExportFormat.BIDS:
        target = BidsRun(output, labels, source, force)
    else:
        file_options.check_output_name(output, ".csv")
        target = OutputFile(output, OutputKind.EXPORT, [source], list_input_files(source), force)
    units = Units(time_unit, time_offset, coordinates)
    gaze = file_options.load_gaze_with_screen(
        source, screen, screen_mm, distance_mm, units, include_unusable, recording
    )
    samples = resample_gaze(gaze, rate)
    if isinstance(target, OutputFile):
        with target.open("wb") as file:
            file.write(format_csv(samples))
    else:
        target.write(gaze, samples)
        if gaze.screen and not (gaze.screen.size_mm and gaze.screen.distance_mm):
            advice = "give --screen-mm and --distance-mm"
            print_message(f"warning: BIDS asks for the screen's size and distance: {advice}")
    count, destination = len(samples.t_ms), f" to {output}" if output else ""
    print_message(f"Wrote {count:,} samples at {samples.rate_hz:g} Hz{destination}")
    if json:
        files = list(map(str, target.paths if isinstance(target, BidsRun) else [output]))
        print_json({"samples": count, "rate_hz": samples.rate_hz, "files": files} | gaze.summarise_unusable())
