"""`pace study`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pace_core import InputError, Screen
from pace_core.cli.common import JsonOption, ScreenOption, app, print_json, print_message
from pace_core.cli.file_options import CoordinatesOption, ForceOption, TimeOffsetOption, TimeUnitOption

if TYPE_CHECKING:
    from pace_core.analysis.study.statistics import Study

ALIGNED_PX = 60.0  # the paper's γ


@app.command("study")
def run_study(
    directories: Annotated[
        list[Path], typer.Argument(help="Directories of a reference tracker's data, or their parents.")
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The directory for three plots and study.json.")
    ] = Path("study"),
    aligned_px: Annotated[float, typer.Option(help="The radius of aligned gaze.")] = ALIGNED_PX,
    screen: ScreenOption = None,
    time_unit: TimeUnitOption = None,
    time_offset: TimeOffsetOption = None,
    coordinates: CoordinatesOption = None,
    force: ForceOption = False,
    json: JsonOption = False,
) -> None:
    """Measure where people look before they click or type: Figures 1, 2 and 5 of the PACE paper."""
    from pace_core.analysis.loading import find_gaze_directories
    from pace_core.analysis.study.plots import PLOT_FILES, write_plots
    from pace_core.analysis.study.statistics import compute_study
    from pace_core.output_files import OutputFile, OutputKind
    from pace_core.recordings.recording import Recording
    from pace_core.recordings.sources import list_input_files
    from pace_core.recordings.units import Units

    if output.exists() and not output.is_dir():
        raise InputError(f"{output} is a file: --output names a directory")
    monitor, units = Screen.parse(screen) if screen else None, Units(time_unit, time_offset, coordinates)
    sources, directories = directories, find_gaze_directories(directories)
    inputs = [file for directory in directories for file in list_input_files(directory)]
    json_file = OutputFile(output / "study.json", OutputKind.STUDY, sources, inputs, force)
    plots = [OutputFile(output / name, OutputKind.STUDY_PLOT, sources, inputs, force) for name in PLOT_FILES]
    if own := [directory for directory in directories if Recording(directory).versioned]:
        print_message(
            f"warning: {len(own)} of {len(directories)} directories, such as {own[0]}, are PACE recordings. "
            "Their gaze was learned from the same clicks, so it is no independent reference"
        )
    study = compute_study(directories, aligned_px, monitor, units)
    if reasons := ", ".join(f"{reason} {count:,}" for reason, count in study.unusable_reasons.items()):
        print_message(f"warning: samples that are not usable were left out ({reasons})")
    write_plots(study, plots)
    with json_file.open() as file:
        print_json(asdict(study), file)
    print_message(f"Wrote three plots and study.json to {output}")
    if json:
        print_json(asdict(study))
    else:
        _print_summary(study)


def _print_summary(study: "Study") -> None:
    for kind, statistics in study.kinds.items():
        print(
            f"{kind}: {statistics.events:,} {'simulated ' if study.simulated else ''}events, and "
            f"{statistics.events_without_gaze:,} without gaze. "
            f"Alignment peaks at {statistics.alignment.peak_s:.2f} s ({statistics.alignment.at_peak:.0%})."
        )
        print(f"  {'moment':8}{'error px':>10}{'kept':>6}{'gated px':>10}{'kept':>6}")
        for method, error in statistics.errors.items():
            row = f"{error.mean_px:10.1f}{error.kept:6.0%}{error.gated_mean_px:10.1f}{error.gated_kept:6.0%}"
            print(f"  {method:8}{row.replace('nan', '  -')}")
