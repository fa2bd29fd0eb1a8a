"""`pace doctor`."""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Annotated

import typer

from pace_core.cli.common import JsonOption, app, print_json


@app.command("doctor")
def run_doctor(
    source: Annotated[
        str | None, typer.Option(help="The camera or video to check. [default: pace run's]")
    ] = None,
    profile: Annotated[str | None, typer.Option(help="The profile to check. [default: pace run's]")] = None,
    json: JsonOption = False,
) -> None:
    """List the cameras, and check light, face, input, caret and permissions."""
    from pace_core.diagnostics import run_checks
    from pace_core.live.config import read_config

    config, checks = read_config(), []
    source, profile = source or str(config.get("source", 0)), profile or str(config.get("profile", "default"))
    output = sys.stdout
    with redirect_stdout(sys.stderr):  # python-xlib prints its warnings
        for check in run_checks(source, profile):
            checks.append(check)
            if not json:
                line = f"{'ok' if check.ok else 'FAIL':<6}{check.name:<13}{check.finding}"
                print(line + (f"\n{'':<19}Cure: {check.cure}" if check.cure else ""), file=output, flush=True)
    all_passed = all(check.ok for check in checks)
    if json:
        print_json({"ok": all_passed, "checks": [asdict(check) for check in checks]})
    raise typer.Exit(0 if all_passed else 1)
