"""`pace ir train` and `pace ir adapt`."""

from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pace_core import InputError, Screen
from pace_core.cli.common import JsonOption, ScreenOption, app, print_json, print_message
from pace_core.cli.file_options import ForceOption

if TYPE_CHECKING:
    from pace_core.infrared import GazeModel
    from pace_core.infrared.training import TrainingResult
    from pace_core.output_files import OutputFile
    from pace_core.recordings.infrared.tables import LabelledVectors

ir_app = typer.Typer(no_args_is_help=True, help="Track gaze with two infrared cameras.")
app.add_typer(ir_app, name="ir")

OMISSION_CAUSES = {
    "no_eye": "because the eye was not measured",
    "no_target": "because they have no target: pace ir measure labels only the rows just before a click",
    "other_screen": "because their target is on another screen",
    "over_limit": "at random, because fitting more would take much longer",
}

ModelArgument = Annotated[Path, typer.Argument(help="A model from `pace ir train` or `pace ir adapt`.")]
ModelOutputOption = Annotated[Path, typer.Option("--output", "-o", help="The model file to write.")]
EdgesOption = Annotated[
    str | None,
    typer.Option(metavar="LEFT,TOP,RIGHT,BOTTOM", help="The screen's edges, if the targets are not pixels."),
]


@ir_app.command("train")
def train_model(
    table: Annotated[Path, typer.Argument(help="Columns dx, dy, px, py, pz, target_x, target_y.")],
    output: ModelOutputOption,
    kernel: Annotated[str, typer.Option(help="linear, poly, rbf, or auto (the best per axis).")] = "auto",
    edges: EdgesOption = None,
    screen: ScreenOption = None,
    force: ForceOption = False,
    json: JsonOption = False,
) -> None:
    """Fit the gaze mapping to one person's fixations from many head positions."""
    from pace_core import infrared
    from pace_core.output_files import OutputFile, OutputKind

    output_file = OutputFile(output, OutputKind.INFRARED_MODEL, [table], [table], force)
    rectangle = parse_numbers(edges, "--edges", "-170,-135,170,135")
    labelled = infrared.read_looks(table)
    display = Screen.parse(screen) if screen else labelled.screen
    _print_omitted_rows(labelled.omitted_counts, labelled)
    if display is None and rectangle is None:
        print_message(f"warning: {table} does not state its screen: give --screen WxH, so that it is checked")
    print_message(f"Choosing parameters for {table}")
    vectors, targets = labelled.vectors[~labelled.held_out], labelled.targets[~labelled.held_out]
    trained = infrared.train(vectors, targets, kernel, rectangle, rig=labelled.rig, screen=display)
    _write_model(trained.model, output_file)
    report = _create_report(trained, labelled)
    _print_omitted_rows({"over_limit": trained.excess_row_count}, labelled)
    print_message(f"fitted {trained.row_count:,} rows; wrote {output}")
    if json:
        print_json(report)
        return
    for axis in "xy":
        fit = report[axis]
        test = "" if fit["test_error"] is None else f", {fit['test_error']:.3g} on the test rows"
        print(
            f"{axis}: {fit['kernel']} kernel, error {fit['validation_error']:.3g} in cross-validation{test}"
        )
    print("to adapt it, look at {:g},{:g}".format(*report["adaptation_point"]))


@ir_app.command("adapt")
def adapt_model(
    model: ModelArgument,
    table: Annotated[Path, typer.Argument(help="The new user's dx, dy, px, py, pz at one fixation point.")],
    output: ModelOutputOption,
    target: Annotated[
        str | None,
        typer.Option(metavar="X,Y", help="That point, in the model's units. [default: target_x, target_y]"),
    ] = None,
    force: ForceOption = False,
    json: JsonOption = False,
) -> None:
    """Scale a model to a new user's eye, from one fixation and without retraining."""
    from pace_core import infrared
    from pace_core.output_files import OutputFile, OutputKind

    is_in_place = output.exists() and model.exists() and output.samefile(model)
    sources, inputs = ([], [table]) if is_in_place else ([table], [table, model])
    output_file = OutputFile(output, OutputKind.INFRARED_MODEL, sources, inputs, force)
    point, gaze_model = parse_numbers(target, "--target", "960,40"), infrared.load_model(model)
    labelled = infrared.read_looks(table, point, gaze_model.rig)
    _print_omitted_rows(labelled.omitted_counts, labelled)
    targets = labelled.targets
    if labelled.screen and gaze_model.screen and gaze_model.edges is None:
        start, end = gaze_model.get_corners(labelled.screen)
        size = labelled.screen.width, labelled.screen.height
        targets = start + (targets - labelled.screen.origin) / size * (end - start)
    adapted = infrared.adapt(gaze_model, labelled.vectors, targets)
    _write_model(adapted, output_file)
    print_message(f"wrote {output}")
    if json:
        print_json({"k": adapted.k, "omitted_rows": labelled.omitted_counts})
    else:
        print(f"k = {adapted.k:.4f}")


def parse_numbers(text: str | None, option: str, example: str) -> tuple[float, ...] | None:
    """Parse as many comma-separated numbers as `example` has."""
    if text is None:
        return None
    try:
        return tuple(float(part) for part, _ in zip(text.split(","), example.split(","), strict=True))
    except ValueError:
        raise InputError(f"{option} is written as {example}, not {text!r:.60}") from None


def _print_omitted_rows(counts: dict[str, int], labelled: "LabelledVectors") -> None:
    for reason, count in counts.items():
        if count:
            print_message(
                f"{count:,} of {len(labelled.vectors):,} rows are left out, {OMISSION_CAUSES[reason]}"
            )


def _write_model(model: "GazeModel", output: "OutputFile") -> None:
    from pace_core.infrared.model import serialise_model

    with output.open() as file:
        print(serialise_model(model), file=file)


def _create_report(trained: "TrainingResult", labelled: "LabelledVectors") -> dict[str, Any]:
    from pace_core.infrared import adaptation_point

    model = trained.model
    test_errors = model.compute_errors(
        labelled.vectors[labelled.held_out], labelled.targets[labelled.held_out]
    )
    report: dict[str, Any] = {"rows": trained.row_count, "test_rows": len(test_errors)}
    report["omitted_rows"] = labelled.omitted_counts + Counter(over_limit=trained.excess_row_count)
    for index, (axis, svr) in enumerate((("x", model.x), ("y", model.y))):
        report[axis] = asdict(svr.settings) | {
            "validation_error": float(model.error[index]),
            "test_error": float(test_errors[:, index].mean()) if len(test_errors) else None,
            "test_deviation": float(test_errors[:, index].std()) if len(test_errors) else None,
        }
    return report | {"adaptation_point": adaptation_point(model)}
