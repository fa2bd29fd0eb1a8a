import json
import math
from dataclasses import astuple

import pytest

from pace_core import InputError, Reason, Sample
from pace_core.cli.demo import _format_row
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.recording import Recording
from pace_core.simulation.demo import SCREEN, DemoStage, run_demo, summarise_stage


def test_stage_errors_are_means_over_valid_frames():
    results = [
        (Sample(1.0, Reason.OK, usable=True, expected_error_px=10), 30),
        (Sample(2.0, Reason.OK, expected_error_px=20), 50),
        (Sample(3.0, Reason.BLINK), math.nan),
        (Sample(4.0, Reason.NO_FACE), math.nan),
    ]
    assert astuple(summarise_stage(7, results)) == (7, 4.0, 0.5, 0.25, 40, SCREEN.to_degrees(40), 15)
    assert math.isnan(summarise_stage(7, results[2:]).error_px)


@pytest.mark.parametrize(
    ("error_px", "expected"),
    [
        (31, "    80 px   31 px  1.2 deg ###"),
        (900, "    80 px  900 px  1.2 deg " + "#" * 26),
        (math.nan, " still learning"),
    ],
)
def test_table_row_shows_the_stage(error_px, expected):
    stage = DemoStage(10, 12.0, 0.9, 0.5, error_px, 1.2, 80)
    assert _format_row(stage, 5) == f"   5-10   12 s    90% {expected}"


def test_gaze_file_inside_the_recording_is_rejected(tmp_path):
    with pytest.raises(InputError, match="outside"):
        next(run_demo(1, record=tmp_path / "recording", gaze_file=tmp_path / "recording" / "gaze.csv"))


@pytest.mark.slow
def test_demo_error_falls_and_the_output_files_match_the_run(run_pace, tmp_path):
    gaze, directory = tmp_path / "gaze.csv", tmp_path / "recording"
    result = run_pace("demo", "--json", "--clicks", 20, "-o", gaze, "--record", directory)
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert report["simulated"] and report["screen_px"] == [1920, 1080]
    assert [stage["clicks"] for stage in report["stages"]] == [5, 10, 20]
    first, *_, last = (stage for stage in report["stages"] if stage["error_px"] is not None)
    assert last["error_px"] < first["error_px"]
    assert last["error_px"] < 180  # a constant prediction of the screen's centre has an error of 550 px
    assert last["valid_share"] > 0.85
    recording = Recording(directory)
    assert recording.simulated
    assert len(recording.log.events) == 20
    assert len(read_gaze(gaze).t) == recording.frame_count == round(30 * last["t"]) + 1


@pytest.mark.slow
def test_demo_table_is_labelled_as_simulated(run_pace):
    result = run_pace("demo", "--clicks", 2, "--seed", 5)
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("Simulated")
    assert result.stdout.splitlines()[-1].split()[0] == "0-2"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--clicks", 0], "clicks"), (["--record", "recording"], "already exists"), (["--seed", -1], "seed")],
)
def test_invalid_arguments_print_one_line_and_leave_no_file(run_pace, tmp_path, arguments, cause):
    (tmp_path / "recording").write_text("existing")
    result = run_pace("demo", "-o", "gaze.csv", *arguments, cwd=tmp_path)
    assert result.returncode == 1
    assert cause in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert [path.name for path in tmp_path.iterdir()] == ["recording"]
