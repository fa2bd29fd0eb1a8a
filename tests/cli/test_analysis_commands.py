"""`pace report`, `pace export` and `pace study`, from arguments to files."""

import json

import cv2
import numpy as np
import pytest

from pace_core import __version__
from tests.analysis.gaze_files import write_participant, write_plain_gaze, write_recording


def test_version_option_prints_version(run_cli):
    assert run_cli("--version").stdout == f"pace {__version__}\n"


def test_report_compares_reference_once_its_unit_is_given(run_cli, tmp_path):
    write_recording(tmp_path / "run")
    write_plain_gaze(tmp_path / "other.csv", offset=(30, -40), time_scale=1000)
    command = "report run --reference other.csv --json"
    rejected = run_cli(command)
    assert (rejected.returncode, "--reference-time-unit ms" in rejected.stderr) == (1, True)
    assert (
        "but the gaze from 100"
        in run_cli(f"{command} --reference-time-unit s --reference-time-offset 9").stderr
    )
    assert not (tmp_path / "run.html").exists()
    summary = json.loads(run_cli(f"{command} --reference-time-unit ms --distance-mm 300").stdout)["reference"]
    assert summary["samples_compared"] == 24 * 45
    assert [summary["mean_error_px"], *summary["bias_px"]] == pytest.approx([50, -30, 40], abs=0.01)
    assert summary["mean_error_deg"] == pytest.approx(np.degrees(50 * 527 / 1920 / 300), abs=0.01)
    assert "Against the reference" in (tmp_path / "run.html").read_text("utf-8")


@pytest.mark.parametrize(("option", "size"), [("", "160×90"), ("--screen 800x600", "800×600")])
def test_screenshot_sets_unknown_screen_and_warns_if_stretched(run_cli, tmp_path, option, size):
    cv2.imwrite(str(tmp_path / "screen.png"), np.zeros((90, 160, 3), np.uint8))
    write_plain_gaze(tmp_path / "a.csv")
    result = run_cli(f"report a.csv --screenshot screen.png {option}")
    assert ("is stretched" in result.stderr, result.stdout) == (bool(option), "")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert f"screen {size} px" in page
    assert "url(data:image/jpeg" in page


def test_export_applies_unit_and_rate_options(run_cli, tmp_path):
    (tmp_path / "a.csv").write_text("t,x,y\n0,0.1,0.5\n20,0.2,0.5\n")
    command = "export a.csv --time-unit ms --coordinates fractions --screen 800x600 --rate 100"
    expected = "time,x,y\n0,80.00,300.00\n10,120.00,300.00\n20,160.00,300.00\n"
    assert run_cli(f"{command} -o -").stdout == expected
    result = json.loads(run_cli(f"{command} -o b.csv --json").stdout)
    assert result == {"samples": 3, "rate_hz": 100, "files": ["b.csv"]}
    assert (tmp_path / "b.csv").read_text() == expected


def test_bids_export_applies_labels_and_warns_without_geometry(run_cli, tmp_path):
    write_plain_gaze(tmp_path / "a.csv")
    command = (
        "export a.csv --format bids -o data --subject sub-7 --task t --session s --run 2 --screen 800x600"
    )
    assert "give --screen-mm" in run_cli(command).stderr
    result = run_cli(f"{command} --screen-mm 400x300 --distance-mm 500 --overwrite")
    assert (result.returncode, "warning" in result.stderr) == (0, False)
    sidecar = json.loads((tmp_path / "data/sub-7/ses-s/beh/sub-7_ses-s_task-t_run-2_events.json").read_text())
    assert sidecar["StimulusPresentation"]["ScreenSize"] == [0.4, 0.3]


def test_study_pools_directories_into_plots_and_strict_json(run_cli, tmp_path):
    write_participant(tmp_path / "people" / "zoë b", 1000, ";")
    write_participant(tmp_path / "people" / "a", 1000, "\t")
    rejected = run_cli("study people")
    assert (rejected.returncode, "--time-unit ms" in rejected.stderr) == (1, True)
    assert not (tmp_path / "study").exists()
    result = run_cli("study people people/a --time-unit ms --json")
    assert (result.returncode, "warning" in result.stderr) == (0, False)
    study = json.loads(result.stdout, parse_constant=pytest.fail)
    assert study == json.loads((tmp_path / "study" / "study.json").read_text())
    assert (study["recordings"], study["aligned_px"], study["kinds"]["click"]["events"]) == (2, 60, 16)
    assert study["kinds"]["key"]["errors"]["naive"]["gated_mean_px"] is None
    for name in ("alignment", "displacement", "errors"):
        assert cv2.imread(str(tmp_path / "study" / f"{name}.png")).std() > 10


def test_study_of_pace_recording_warns_that_it_is_not_independent(run_cli, tmp_path):
    write_recording(tmp_path / "run")
    result = run_cli("study run")
    assert "no independent reference" in result.stderr
    assert result.stdout.startswith("click: 1 simulated events, and 0 without gaze.")
    assert "nan" not in result.stdout
    assert [path.stat().st_mode & 0o077 for path in tmp_path.glob("study/*")] == [0] * 4
    write_participant(tmp_path / "other")
    assert "study.json was made from another source" in run_cli("study other").stderr
    assert "alignment threshold" in run_cli("study run --aligned-px 0").stderr  # raised after the file checks


def test_recording_option_selects_a_participant_and_the_offset_takes_a_clock_time(run_cli, tmp_path):
    rows = [f"{name},10:00:00.{n},{x},200\n" for name, x in (("ana", 100), ("bo", 300)) for n in range(3)]
    (tmp_path / "a.csv").write_text("participant,time,x,y\n" + "".join(rows))
    assert "--recording NAME" in run_cli("export a.csv").stderr
    assert "it has ana, bo" in run_cli("export a.csv --recording cy").stderr
    assert run_cli("export a.csv --recording bo").stdout.split()[1:] == [
        f"{t},300.00,200.00" for t in (0, 100, 200)
    ]
    (tmp_path / "b.csv").write_text("t,x,y\n0,300,200\n0.1,300,200\n")
    result = run_cli("report a.csv --recording bo --time-offset 10:00:00 --reference b.csv --json")
    assert json.loads(result.stdout)["reference"]["samples_compared"] == 2
