"""The options and the status output of the commands that start a daemon."""

import inspect
import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from pace_core import InputError, Screen
from pace_core.cli.common import DistanceOption, ScreenMmOption, ScreenOption, apply_geometry
from pace_core.cli.control import SocketOption, format_status_line

if TYPE_CHECKING:
    from pace_core.desktop.monitors import Monitor
    from pace_core.live.daemon import Daemon, DaemonConfig
    from pace_core.live.hub import Output

REFRESH_INTERVAL_S = 0.25
_declare_port = partial(typer.Option, metavar="[PORT]", min=0, max=65535)


@dataclass(frozen=True)
class DaemonOptions:
    loop: Annotated[bool, typer.Option(help="Repeat the video file.")] = False
    max_fps: Annotated[float | None, typer.Option(help="Track at most this many frames per second.")] = None
    monitor: Annotated[
        str | None, typer.Option(help="A monitor's name, or its index from the left. [default: primary]")
    ] = None
    screen: ScreenOption = None
    screen_mm: ScreenMmOption = None
    distance_mm: DistanceOption = None
    profile: Annotated[str, typer.Option(metavar="NAME_OR_PATH", help="Stores the calibration.")] = "default"
    no_profile: Annotated[bool, typer.Option("--no-profile", help="Load and store no calibration.")] = False
    listen: Annotated[bool, typer.Option("--input/--no-input", help="Learn from clicks and typing.")] = True
    learn_injected: Annotated[
        bool, typer.Option(help="Also learn from input marked as injected: head mice and switches.")
    ] = False
    learning: Annotated[bool, typer.Option(help="Start with learning on, or with the model frozen.")] = True
    stdout: Annotated[bool, typer.Option(help="Print one JSON line per sample.")] = False
    duration: Annotated[float | None, typer.Option(metavar="S", help="Stop after this many seconds.")] = None
    record: Annotated[Path | None, typer.Option(metavar="DIRECTORY", help="Record for pace replay.")] = None
    socket: SocketOption = None
    open_gaze: Annotated[int | None, _declare_port(help="Serve Open Gaze, by default on port 4242.")] = None
    web: Annotated[int | None, _declare_port(help="Serve the page and WebSocket, by default on 8642.")] = None
    lsl: Annotated[bool, typer.Option(help="Stream gaze over LSL, visible to the local network.")] = False
    learn_while_recording: Annotated[bool, typer.Option(help="Learn while Open Gaze clients record.")] = False
    store_open_gaze: Annotated[bool, typer.Option(help="Store Open Gaze clients' calibrations.")] = False

    @property
    def selected_profile(self) -> str | None:
        return None if self.no_profile else self.profile

    def create_config(self) -> "DaemonConfig":
        from pace_core.live.daemon import DaemonConfig

        return DaemonConfig(
            max_fps=math.inf if self.max_fps is None else self.max_fps,
            duration_s=math.inf if self.duration is None else self.duration,
            learning=self.learning,
            listen=self.listen,
            learn_injected=self.learn_injected,
            follow_monitor=self.screen is None,
            record_directory=self.record and self.record.expanduser(),
            stdout=self.stdout,
        )

    def select_monitor(self) -> "Monitor":
        from pace_core.desktop.monitors import Monitor, find_monitors, select_monitor

        if self.screen is None:
            monitor = select_monitor(find_monitors(), self.monitor)
        elif self.monitor is None:
            monitor = Monitor("screen", Screen.parse(self.screen))
        else:
            raise InputError("--screen replaces a monitor: give it or --monitor, not both")
        return replace(monitor, screen=apply_geometry(monitor.screen, self.screen_mm, self.distance_mm))

    def create_outputs(self) -> list["Output"]:
        from pace_core.live.local_socket import LocalSocket
        from pace_core.serve import OpenGazeOptions, create_outputs

        open_gaze = None
        if self.open_gaze is not None:
            open_gaze = OpenGazeOptions(self.open_gaze, self.learn_while_recording, self.store_open_gaze)
        outputs = create_outputs(open_gaze, self.web, self.lsl)
        return [*outputs, LocalSocket(self.socket and self.socket.expanduser())]


def add_daemon_options(command: Callable[..., None]) -> Callable[..., None]:
    """Expose the fields of a command's first parameter, a DaemonOptions, as options of the command."""
    shared = inspect.signature(DaemonOptions).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        command(DaemonOptions(**{name: arguments.pop(name) for name in shared}), **arguments)

    run_command.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    return run_command


def run_and_report(daemon: "Daemon", description: str, show_status_line: bool = False) -> None:
    """Run the daemon to its end. Print each fault as it starts and ends, and on a terminal a status line."""
    from rich.console import Console, Group
    from rich.live import Live
    from rich.text import Text

    logging.getLogger("pace_core.learning").addHandler(logging.NullHandler())  # its faults are in the status
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    hub, printed_faults, ended = daemon.hub, dict[str, str](), False
    with daemon:
        for line in (description, *hub.notices):
            console.print(f"pace: {line}")
        with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
            while not ended:
                status = hub.get_status() | hub.local_status
                for component, fault in _format_faults(status).items():
                    if fault != printed_faults.get(component, ""):
                        console.print(f"pace: {fault or component + ' has recovered'}")
                        printed_faults[component] = fault
                if show_status_line and console.is_terminal:
                    text = Text(format_status_line(status), no_wrap=True, overflow="ellipsis")
                    advice = Text(status["advice"], no_wrap=False, overflow="fold")
                    live.update(Group(text, advice) if advice else text, refresh=True)
                ended = daemon.wait(REFRESH_INTERVAL_S)
        if (status := hub.get_status())["frames"]:
            console.print(
                f"pace: stopped after {status['frames']} frames ({status['frames_dropped']} dropped),"
                f" with {status['events_used']} events learned"
            )


def _format_faults(status: dict[str, Any]) -> dict[str, str]:
    """Return each component's fault message, which is empty if it works."""

    def format_fault(key: str, template: str = "{}") -> str:
        return "" if status[key] in ("ok", "off", "starting", "paused", "") else template.format(status[key])

    mouse = format_fault("mouse", "no desktop input ({}); learning only from events that applications push")
    return {
        "the camera": format_fault("camera", "no gaze: {}"),
        "the monitor": format_fault("monitor"),
        "input": mouse
        or format_fault(
            "caret", "no caret ({}); learning from clicks, even at a password field, but not from typing"
        ),
        "learning": format_fault("fault"),
    }
