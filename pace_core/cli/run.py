"""`pace run`."""

from pathlib import Path
from typing import Annotated

import typer

from pace_core import InputError, Screen
from pace_core.cli.common import LandmarksOption, PresetOption, app
from pace_core.cli.daemon_options import DaemonOptions, add_daemon_options, run_and_report
from pace_core.cli.run_parsing import DaemonCommand, load_config_defaults
from pace_core.live.termination import TerminationHandler


@app.command("run", cls=DaemonCommand)
@add_daemon_options
def run_webcam_daemon(
    options: DaemonOptions,
    source: Annotated[str, typer.Option(help="A camera's index, a device path, or a video file.")] = "0",
    camera_size: Annotated[str, typer.Option(metavar="WxH", help="The frame size to request.")] = "1280x720",
    share_camera: Annotated[bool, typer.Option(help="Let other programs use the camera.")] = True,
    setup: Annotated[
        str | None, typer.Option(help="The calibration's name in the profile. [default: camera and monitor]")
    ] = None,
    preset: PresetOption = "default",
    landmarks: LandmarksOption = "mesh",
    config: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            is_eager=True,
            callback=load_config_defaults,
            help="A TOML file of these options. [default: ~/.config/pace/config.toml]",
        ),
    ] = None,
) -> None:
    """Track gaze with the camera, and learn from clicks and typing."""
    termination = TerminationHandler()
    from pace_core.camera.sources import open_source
    from pace_core.engine import Engine
    from pace_core.live.daemon import Daemon, list_setup_names

    daemon_config = options.create_config()
    try:
        size = Screen.parse(camera_size)
    except InputError:
        raise InputError(f"--camera-size is written as 1280x720, not {camera_size!r}") from None
    frame_source = open_source(
        source,
        options.loop,
        (size.width, size.height),
        options.max_fps,
        is_webcam=True,
        is_shared=share_camera,
    )
    monitor, outputs = options.select_monitor(), options.create_outputs()
    setup, *aliases = list_setup_names(frame_source, monitor) if setup is None else [setup]
    with Engine(
        monitor.screen,
        options.selected_profile,
        preset,
        landmarks=landmarks,
        setup=setup,
        setup_aliases=aliases,
    ) as engine:
        daemon = Daemon(frame_source, engine, monitor, daemon_config, outputs)
        termination.stop = daemon.stop
        run_and_report(daemon, f"tracking with {frame_source.name} on {monitor}", not options.stdout)
