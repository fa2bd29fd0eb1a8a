"""The root command, and the options and printing that subcommands share."""

import json
import sys
from dataclasses import replace
from typing import IO, Annotated, Any

import typer

from pace_core import InputError, Screen, __version__

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
PresetOption = Annotated[
    str, typer.Option(help="default, paper (after Huang et al.) or naive (its baseline).")
]
LandmarksOption = Annotated[str, typer.Option(help="mesh, dlib, or dlib:FILE for a 68-point model file.")]
ScreenOption = Annotated[
    str | None,
    typer.Option(metavar="WxH", help="The screen in pixels: 1920x1080, or 1920x1080+X+Y with its origin."),
]
ScreenMmOption = Annotated[str | None, typer.Option(metavar="WxH", help="The screen in mm, for degrees.")]
DistanceOption = Annotated[float | None, typer.Option(help="The viewing distance in mm, for degrees.")]


def apply_geometry(screen: Screen, screen_mm: str | None, distance_mm: float | None) -> Screen:
    """Apply `--screen-mm` and `--distance-mm`, if given."""
    if screen_mm is not None:
        try:
            width, height = map(float, screen_mm.lower().split("x"))
        except ValueError:
            raise InputError(f"--screen-mm is written as 527x296, not {screen_mm!r}") from None
        screen = replace(screen, size_mm=(width, height))
    return screen if distance_mm is None else replace(screen, distance_mm=distance_mm)


def print_message(message: str) -> None:
    """Print to standard error; standard output is reserved for data."""
    print(message, file=sys.stderr)


def print_json(result: Any, file: IO[str] | None = None) -> None:
    """Print strict JSON, with null for NaN and infinities, by default to standard output."""
    print(json.dumps(json.loads(json.dumps(result), parse_constant=lambda _: None), indent=2), file=file)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"pace {__version__}")
        raise typer.Exit


@app.callback()
def handle_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A webcam eye tracker that calibrates itself from ordinary clicks and typing."""
