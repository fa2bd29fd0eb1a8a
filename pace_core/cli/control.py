"""The commands that control a running daemon."""

import sys
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pace_core import EventKind, InputError, Screen
from pace_core.cli.common import JsonOption, app, print_json, print_message

if TYPE_CHECKING:
    from pace_core.live import Client

SocketOption = Annotated[
    Path | None,
    typer.Option(
        envvar="PACE_SOCKET", help="The daemon's local socket. [default: $XDG_RUNTIME_DIR/pace.sock]"
    ),
]
YesOption = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask for confirmation.")]


class Switch(StrEnum):
    ON = "on"
    OFF = "off"


def connect_client(socket: Path | None, single_request: bool = True) -> "Client":
    """Connect to `socket`, or else to the config file's socket, or else to the default one."""
    from pace_core.live import Client
    from pace_core.live.config import read_config

    path = socket or read_config().get("socket")
    return Client(Path(str(path)).expanduser() if path else None, single_request=single_request)


def confirm_action(question: str, yes: bool) -> None:
    """Ask for confirmation, unless `yes` is set or standard input is not a terminal."""
    if not yes and sys.stdin.isatty():
        typer.confirm(question, abort=True, err=True)


def print_copies(copies: Iterable[object]) -> None:
    for copy in copies:
        print_message(
            f"Kept {copy}, a recording or an export of this profile's eye images: delete it yourself."
        )


def format_status_line(status: dict[str, Any]) -> str:
    return " | ".join(_format_summary(status).values())


def _format_summary(status: dict[str, Any]) -> dict[str, str]:
    if status["paused"] or status["camera"] != "ok":
        gaze = "paused" if status["paused"] else status["camera"]
    elif status["reason"] in (None, "no_face"):
        gaze = "no face"
    elif not status["usable"]:
        gaze = "not yet usable"
    else:
        gaze = "not usable" if status["advice"] else "usable"
    latency, error, degrees = status["latency_ms"], status["expected_error_px"], status["expected_error_deg"]
    frozen = "frozen while a client records" if status["frozen_by_clients"] else "learning off"
    suffix = ", loading the profile" if status["loading"] else "" if status["learning"] else f", {frozen}"
    return {
        "gaze": gaze,
        "rate": f"{status['fps']:.1f} fps",
        "latency": "standby" if status["standby"] else "- ms" if latency is None else f"{latency:.1f} ms",
        "events used": f"{status['events_used']} events{suffix}",
        "expected error": ("no model yet" if error is None else f"off by about {error:.0f} px")
        + ("" if degrees is None else f" ({degrees:.1f} deg)"),
    }


@app.command("status")
def print_status(socket: SocketOption = None, json: JsonOption = False) -> None:
    """Show whether the running daemon's gaze is usable, what to do if not, and its rate and error."""
    with connect_client(socket) as client:
        status = client.status()
    if json:
        print_json(status)
        return
    rows = dict.fromkeys(("gaze", "unusable_reason", "advice"), "")  # these come first
    rows |= _format_summary(status) | {
        "frames": f"{status['frames']}, and {status['frames_dropped']} dropped",
        "events seen": f"{status['events_seen']}: {status['events_without_gaze']} without steady gaze,"
        f" {status['events_off_screen'] + status['events_ignored']} ignored",
    }
    if status["events_skipped"]:
        rows["events skipped"] = f"{status['events_skipped']} unreadable in the profile"
    rows |= {key: value for key, value in status.items() if isinstance(value, str) and key != "reason"}
    for name, value in rows.items():
        if value:
            print(f"{name.replace('_', ' '):<18}{value}")


@app.command("pause")
def pause_daemon(socket: SocketOption = None) -> None:
    """Release the camera, and learn nothing until pace resume, even after a restart."""
    with connect_client(socket) as client:
        client.pause()


@app.command("resume")
def resume_daemon(socket: SocketOption = None) -> None:
    """Reopen the camera after pace pause."""
    with connect_client(socket) as client:
        client.resume()


@app.command("learning")
def set_learning(state: Switch, socket: SocketOption = None) -> None:
    """Switch learning on, or off to freeze the model, even after a restart."""
    with connect_client(socket) as client:
        client.learning(state is Switch.ON)


@app.command("reset")
def reset_calibration(
    socket: SocketOption = None,
    all_setups: Annotated[bool, typer.Option("--all", help="Include every camera and monitor.")] = False,
    yes: YesOption = False,
) -> None:
    """Delete the running daemon's calibration for this camera and monitor."""
    confirm_action(f"Delete {'every' if all_setups else 'the'} calibration, in the profile too?", yes)
    with connect_client(socket) as client:
        remainder = client.reset(all_setups)
    if setups := ", ".join(map(repr, remainder["other_setups"])):
        print_message(
            f"Kept the other setups, with their eye images: {setups}. pace reset --all deletes them."
        )
    print_copies(remainder["copies"])


# Unknown options are accepted so that a negative coordinate is not parsed as an option.
@app.command("event", context_settings={"ignore_unknown_options": True})
def send_event(
    kind: Annotated[str, typer.Argument(help=f"{', '.join(EventKind)}.")],
    x: Annotated[float, typer.Argument(help="In desktop pixels.")],
    y: float,
    socket: SocketOption = None,
) -> None:
    """Tell the running daemon that the user is looking at a point."""
    with connect_client(socket, single_request=False) as client:
        status = client.status()
        client.event(kind.lower().replace("-", "_"), x, y)
    screen = Screen(**status["screen"])
    if not screen.contains(x, y):
        raise InputError(
            f"{x:g}, {y:g} is off the daemon's {screen.width}x{screen.height} screen, and was ignored"
        )
    if status["paused"] or not status["learning"]:
        cause = "the daemon is paused" if status["paused"] else "the model is frozen"
        raise InputError(f"{cause}, so the event was ignored")


@app.command("marker")
def send_marker(text: str, socket: SocketOption = None) -> None:
    """Add a marker at the current time to the running daemon's recording."""
    with connect_client(socket) as client:
        client.marker(text)
