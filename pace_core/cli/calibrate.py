"""`pace calibrate` and `pace validate`: target runs on the running daemon's page."""

import sys
import time
from pathlib import Path
from subprocess import DEVNULL, Popen
from typing import Annotated, Any
from urllib.parse import urlencode

import typer

from pace_core import PaceError, Screen
from pace_core.cli.common import (
    DistanceOption,
    JsonOption,
    ScreenMmOption,
    app,
    apply_geometry,
    print_json,
    print_message,
)
from pace_core.cli.control import SocketOption, connect_client

POLL_INTERVAL_S = 0.25
METRIC_LABELS = {
    "accuracy": "accuracy",
    "sample_error": "error of one sample",
    "precision_rms": "precision (RMS-S2S)",
    "precision_sd": "precision (SD)",
}

BrowserOption = Annotated[bool, typer.Option(help="Open the page in the default browser.")]
TimeoutOption = Annotated[
    float, typer.Option(metavar="S", min=1, help="Fail if the run has not ended within this time.")
]


@app.command("calibrate")
def calibrate_model(
    targets: Annotated[int | None, typer.Option(help="Target count, 1 s each. [default: 20]")] = None,
    browser: BrowserOption = True,
    timeout: TimeoutOption = 600,
    socket: SocketOption = None,
    json: JsonOption = False,
) -> None:
    """Train the running daemon on 20 seconds of targets, for immediate accuracy. Needs pace run --web."""
    result = _run_targets("calibrate", targets, browser, timeout, socket)
    if json:
        print_json(result)
        return
    print(f"learned from {result['targets_learned']} of {result['targets_shown']} targets")
    if result["usable"]:
        print(f"expected error {_format_distance(result, 'expected_error')}; pace validate measures it")
    else:
        print("the model is not usable yet: calibrate again, or continue working")


@app.command("validate")
def validate_model(
    targets: Annotated[int | None, typer.Option(help="Target count, 1 to 13. [default: 13]")] = None,
    screen_mm: ScreenMmOption = None,
    distance_mm: DistanceOption = None,
    browser: BrowserOption = True,
    timeout: TimeoutOption = 600,
    socket: SocketOption = None,
    json: JsonOption = False,
) -> None:
    """Measure accuracy, precision and data loss on targets that are not learned. Needs pace run --web."""
    from pace_core.serve.quality import add_degrees

    apply_geometry(Screen(1, 1), screen_mm, distance_mm)  # validates the options before the run
    result = _run_targets("validate", targets, browser, timeout, socket)
    result = add_degrees(result, apply_geometry(Screen(**result["screen"]), screen_mm, distance_mm))
    if json:
        print_json(result)
        return
    rows = {label: _format_distance(result, metric) for metric, label in METRIC_LABELS.items()} | {
        "data loss": f"{result['data_loss']:.1%}",
        "not usable": f"{result['unusable_fraction'] or 0:.1%} of the gaze measured",
        "targets with gaze": f"{result['targets_seen']} of {len(result['targets'])}",
        "rate": f"{result['rate_hz']:.1f} Hz",
    }
    for label, value in rows.items():
        print(f"{label:<21}{value}")
    if result["targets_seen"] and result["accuracy_deg"] is None:
        missing = "--distance-mm" if result["screen"]["size_mm"] else "--screen-mm and --distance-mm"
        print_message(f"pace: for degrees, give {missing} here or to pace run")


def _format_distance(result: dict[str, Any], metric: str) -> str:
    pixels, degrees = result[f"{metric}_px"], result[f"{metric}_deg"]
    if pixels is None:
        return "unknown"
    return f"{pixels:.1f} px" + ("" if degrees is None else f" ({degrees:.2f} deg)")


def _run_targets(
    mode: str, count: int | None, use_browser: bool, timeout_s: float, socket_path: Path | None
) -> dict[str, Any]:
    from pace_core.serve.target_runs import check_preconditions, resolve_target_count

    query = urlencode({"mode": mode, "targets": resolve_target_count(mode, count)})
    with connect_client(socket_path, single_request=False) as client:
        status = client.status()
        if "web" not in status:
            raise PaceError("the targets are shown on the daemon's page: start it with pace run --web")
        check_preconditions(mode, status)
        print_message(f"pace: waiting for the run at {status['web']}&{query}")
        if use_browser:
            _open_browser(f"{status['web_once']['url']}?{query}")
        deadline = time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            outcome = client.status()["last_targets"]
            if outcome != status["last_targets"] and outcome["mode"] == mode:
                if "error" in outcome:
                    raise PaceError(outcome["error"])
                if advice := outcome["result"].get("advice"):
                    print_message(f"warning: the gaze is not usable, because {advice}")
                return outcome["result"]
            time.sleep(POLL_INTERVAL_S)
    raise PaceError(f"no target run ended within {timeout_s:g} s (--timeout)")


def _open_browser(url: str) -> None:
    """Use a subprocess, because a browser may block its caller and write to standard output."""
    command = [sys.executable, "-I", "-m", "webbrowser", "-t", url]
    Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
