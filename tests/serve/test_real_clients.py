"""The released PyGaze and PsychoPy clients. `make_clients.sh` creates their environment."""

import csv
import json
import os
import subprocess
from pathlib import Path

import pytest

from tests.serve.browser import require_programs, run_x_server
from tests.serve.fakes import SCREEN, run_fake_daemon
from tests.serve.network_namespace import ROOT, run_in_namespace

PYTHON = Path(os.environ.get("PACE_CLIENTS", ROOT / "build/clients"), "bin/python").absolute()
PSYCHOPY_EXAMPLE = ROOT / "examples/psychopy_start.py"

pytestmark = pytest.mark.skipif(
    not PYTHON.exists(), reason="needs PsychoPy and PyGaze: run tests/serve/make_clients.sh"
)


def run_client(script, directory, *arguments):
    command = [PYTHON, Path(__file__).with_name("clients") / script, *map(str, arguments)]
    # Compiling PsychoPy's imports takes seconds in each of its two processes, so let them cache the bytecode.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    process = subprocess.run(
        command, cwd=directory, env=environment, capture_output=True, text=True, timeout=200
    )
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout


def test_pygaze_calibrates_twice_records_and_logs_a_marker(daemon, home):
    marker = 'trial "1" <a & b> é=2'
    report = json.loads(
        run_client("pygaze_session.py", home, daemon.get_open_gaze_address()[1], marker).splitlines()[-1]
    )
    assert report["points"] == [[0.1, 0.9], [0.9, 0.5]] and report["starts"] == [True, True]
    assert [(p["CALX"], p["LX"], p["RV"]) for p in report["results"][1]] == [(0.1, 0.25, 1), (0.9, 0.25, 1)]
    assert [(e.x, e.y) for e in daemon.learned_events] == [
        SCREEN.to_pixels(*point) for point in report["points"]
    ] * 2
    assert (report["summary"][1], report["sample"], daemon.markers[0]) == ("2", [0.25, 0.75], marker)
    with (home / "gaze.tsv").open(encoding="utf-8") as log:
        rows = list(csv.DictReader(log, delimiter="\t", quoting=csv.QUOTE_NONE))
    assert [row["BPOGY"] for row in rows if row["USER"] == marker] == ["0.75000"]


def run_psychopy(directory):
    with run_fake_daemon(directory, port=4242) as daemon:
        run_client("psychopy_session.py", directory, PSYCHOPY_EXAMPLE)
    report = json.loads((directory / "report.json").read_text())
    assert report["position"] == [-400, -225]
    assert report["events"] == ["FixationStartEventNT", "GazepointSampleEventNT"]
    assert report["clock_offset_s"] == 0
    result = report["calibration"]
    assert result["SUMMARY"]["VALID_POINTS"] == 3
    expected_points = [SCREEN.to_pixels(result[f"CALX{n}"], result[f"CALY{n}"]) for n in (1, 2, 3)]
    assert [(event.x, event.y) for event in daemon.learned_events] == expected_points


def test_psychopy_reads_gaze_with_the_example_and_runs_its_calibration(home):
    require_programs("xdotool")
    with run_x_server(SCREEN.width, SCREEN.height) as display:
        run_in_namespace(run_psychopy, home, DISPLAY=display, SDL_AUDIODRIVER="dummy")
