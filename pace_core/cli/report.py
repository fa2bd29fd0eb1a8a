"""`pace report`."""

from pathlib import Path
from typing import Annotated

import typer

from pace_core.cli import common, file_options
from pace_core.cli.common import app, print_json, print_message


@app.command("report")
def write_report(
    source: file_options.GazeArgument,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="The HTML file. [default: NAME.html here]")
    ] = None,
    screenshot: Annotated[Path | None, typer.Option(help="An image to draw under the gaze.")] = None,
    reference: Annotated[Path | None, typer.Option(help="Another tracker's gaze, to compare with.")] = None,
    screen: common.ScreenOption = None,
    screen_mm: common.ScreenMmOption = None,
    distance_mm: common.DistanceOption = None,
    time_unit: file_options.TimeUnitOption = None,
    time_offset: file_options.TimeOffsetOption = None,
    coordinates: file_options.CoordinatesOption = None,
    recording: file_options.RecordingOption = None,
    reference_time_unit: file_options.TimeUnitOption = None,
    reference_time_offset: file_options.TimeOffsetOption = None,
    reference_coordinates: file_options.CoordinatesOption = None,
    include_unusable: file_options.IncludeUnusableOption = False,
    force: file_options.ForceOption = False,
    json: common.JsonOption = False,
) -> None:
    """Write one HTML file with a heatmap, scanpath, fixations, blinks and data loss."""
    from pace_core.analysis.loading import load_gaze
    from pace_core.analysis.report.images import apply_screenshot_size, read_screenshot
    from pace_core.analysis.report.page import render_report
    from pace_core.analysis.report.summary import GazeAnalysis
    from pace_core.output_files import OutputFile, OutputKind, refuse_overwrite
    from pace_core.recordings.sources import list_input_files
    from pace_core.recordings.units import Units

    name = source.resolve().name
    output = output or Path(f"{name if source.is_dir() else source.stem}.html")
    inputs = [*list_input_files(source), *list_input_files(reference), screenshot]
    refuse_overwrite(output, inputs)
    file_options.check_output_name(output, ".html")
    output_file = OutputFile(output, OutputKind.REPORT, [source], inputs, force)
    units = Units(time_unit, time_offset, coordinates)
    reference_units = Units(reference_time_unit, reference_time_offset, reference_coordinates, "--reference-")
    image = None if screenshot is None else read_screenshot(screenshot)
    gaze = file_options.load_gaze_with_screen(
        source, screen, screen_mm, distance_mm, units, include_unusable, recording
    )
    if image is not None:
        gaze, is_stretched = apply_screenshot_size(gaze, image)
        if is_stretched:
            print_message(f"warning: {screenshot} is stretched to fit the screen's aspect ratio")
    span, reference_gaze, reference_name = (gaze.t[0], gaze.t[-1]), None, ""
    if reference:
        reference_name = reference.resolve().name
        reference_gaze = load_gaze(
            reference, gaze.screen, reference_units, span=span, include_unusable=include_unusable
        )
        file_options.warn_of_unusable_gaze(reference, reference_gaze)
    analysis = GazeAnalysis(gaze, reference_gaze)
    page = render_report(analysis, name, image, reference_name, output_file.source_meta_element)
    with output_file.open("wb") as file:
        file.write(page.encode(errors="replace"))
    print_message(f"Wrote {output}")
    if json:
        print_json(analysis.summary)
