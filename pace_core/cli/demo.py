"""`pace demo`."""

import math
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pace_core.cli.common import JsonOption, app, print_json, print_message
from pace_core.cli.file_options import ForceOption, check_output_name

if TYPE_CHECKING:
    from pace_core.simulation.demo import DemoStage

BAR_PX_PER_CHARACTER, MAX_BAR_LENGTH = 15, 26  # a row then fits in 80 columns


@app.command("demo")
def show_demo(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the gaze as CSV.")
    ] = None,
    record: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write a recording, for pace replay and pace report.")
    ] = None,
    clicks: Annotated[int, typer.Option(help="The number of clicks to simulate.")] = 80,
    seed: Annotated[int, typer.Option(help="The random seed of the simulated user.")] = 0,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Watch PACE learn from a simulated user. Needs no camera or display."""
    from pace_core.simulation.demo import SCREEN, run_demo

    stages: list[DemoStage] = []
    table_stream = sys.stderr if as_json else sys.stdout
    check_output_name(output, ".csv")
    for stage in run_demo(clicks, seed, record, output, force):
        if not stages:
            print(
                f"Simulated: a drawn user at a {SCREEN.width}x{SCREEN.height} screen who sways, blinks,\n"
                "and sometimes clicks while looking elsewhere. Real faces are harder.\n\n"
                " Clicks   Time  Valid  Expected      True error",
                file=table_stream,
            )
        print(_format_row(stage, stages[-1].clicks if stages else 0), file=table_stream, flush=True)
        stages.append(stage)
    for path in filter(None, (output, record)):
        print_message(f"Wrote {path}")
    if as_json:
        screen_px, rows = [SCREEN.width, SCREEN.height], list(map(asdict, stages))
        print_json({"simulated": True, "seed": seed, "screen_px": screen_px, "stages": rows})


def _format_row(stage: "DemoStage", previous_clicks: int) -> str:
    row = f"{f'{previous_clicks}-{stage.clicks}':>7} {stage.t:4.0f} s {stage.valid_share:6.0%}"
    if math.isnan(stage.error_px):
        return f"{row}  still learning"
    bar = "#" * min(math.ceil(stage.error_px / BAR_PX_PER_CHARACTER), MAX_BAR_LENGTH)
    true_error = f"{stage.error_px:4.0f} px {stage.error_deg:4.1f} deg"
    return f"{row} {stage.expected_error_px:6.0f} px {true_error} {bar}"
