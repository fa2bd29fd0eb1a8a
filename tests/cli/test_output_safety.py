"""Commands keep their outputs private, replace no unrelated file, and leave out unusable gaze."""

import gzip
import json
import os

import pytest

from pace_core import Event, EventKind, InputError, Reason, Sample, Screen
from pace_core.analysis.loading import load_gaze
from pace_core.analysis.measures import find_blinks
from pace_core.analysis.study.statistics import compute_study
from pace_core.recordings.recording import RecordingWriter


@pytest.fixture(autouse=True)
def recordings(tmp_path):
    """Recordings `a` and `b` with three fixations of 0.2 s. The second one is not usable."""
    for name in "ab":
        with RecordingWriter(tmp_path / name, Screen(800, 600)) as writer:
            for index in range(30):
                fixation = index // 10
                reason, error_px = (Reason.TOO_DARK, 500) if fixation == 1 else (None, 10 + 10 * fixation)
                point = 100 + 200 * fixation, 50
                writer.add_sample(
                    Sample(
                        index / 50,
                        Reason.OK,
                        *point,
                        not reason,
                        error_px,
                        1,
                        fixation,
                        unusable_reason=reason,
                    )
                )
            writer.add_event(Event(EventKind.CLICK, 500, 50, 0.58))


@pytest.mark.parametrize(
    "command",
    [
        "export a -o FILE",
        "report a -o FILE",
        "replay a -o FILE",
        "replay a b -o .",
        "demo -o FILE",
        "ir train table -o FILE",
        "ir adapt model table -o FILE",
        "ir measure --videos first second -o FILE",
        "ir track model --table table --screen 800x600 -o FILE",
    ],
)
def test_file_of_another_kind_is_refused_before_the_work(run_cli, tmp_path, monkeypatch, command):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    path = tmp_path / ("output" if "FILE" in command else "b.gaze.csv")
    path.write_text(content := "t,kind,x,y\n1,click,2,3\n")
    result = run_cli(command.replace("FILE", path.name))
    assert (result.returncode, path.read_text()) == (1, content)
    assert "exists and is not" in result.stderr and "--force" in result.stderr


def test_live_gaze_of_a_recording_is_not_replaced(run_cli):
    assert "a recording's live gaze" in run_cli("demo --clicks 1 -o b/gaze.csv").stderr


def test_export_replaces_only_its_own_output(run_cli):
    commands = "a -o out.csv", "a -o out.csv --rate 30", "b -o out.csv", "b -o out.csv --force"
    assert [run_cli(f"export {command}").returncode for command in commands] == [0, 0, 1, 0]


def test_report_is_private_and_identifies_its_source_without_attributes(run_cli, tmp_path, monkeypatch):
    monkeypatch.delattr(os, "setxattr")
    assert run_cli("report a/gaze.csv").returncode == 0
    assert "another source" in run_cli("report b/gaze.csv").stderr
    assert "no such screenshot" in run_cli("report a/gaze.csv --screenshot absent").stderr  # a later check
    report = tmp_path / "gaze.html"
    assert report.stat().st_mode & 0o077 == 0 and str(tmp_path) not in report.read_text("utf-8")


def test_exports_are_private_and_leave_out_unusable_gaze(run_cli, tmp_path):
    result = run_cli("export a -o out/a.csv --json")
    assert "10 of 30 samples with gaze are not usable (too_dark 10), and are left out" in result.stderr
    assert json.loads(result.stdout)["unusable_reasons"] == {"too_dark": 10}
    rows = (tmp_path / "out/a.csv").read_text().splitlines()[1:]
    assert [row.endswith(",,") for row in rows] == [False] * 10 + [True] * 10 + [False] * 10
    run_cli("export a --format bids -o out/bids")
    (physio,), (sidecar,) = tmp_path.rglob("*.tsv.gz"), tmp_path.rglob("*physio.json")
    assert gzip.decompress(physio.read_bytes()).count(b"n/a\tn/a") == 10
    assert "too_dark 10" in sidecar.read_text()
    assert {path.stat().st_mode & 0o077 for path in (tmp_path / "out", *tmp_path.glob("out/**/*"))} == {0}
    result = run_cli("export a --include-unusable")
    assert ",,\n" not in result.stdout and "included as ordinary gaze" in result.stderr


def test_report_counts_unusable_gaze_as_loss_and_not_as_a_blink(run_cli, tmp_path):
    rows = (
        f"{index / 50},{100 + 200 * (index // 10)},50,{int(not 5 <= index < 20)}\n" for index in range(30)
    )
    (tmp_path / "c.csv").write_text("t,x,y,usable\n" + "".join(rows))
    summary = json.loads(run_cli("report a --reference c.csv --json").stdout)
    assert (summary["fixations"], summary["blinks"], summary["median_expected_error_px"]) == (2, 0, 20)
    assert summary["data_loss_by_reason"] == {"unusable": pytest.approx(1 / 3)}
    assert (summary["unusable_samples"], summary["reference"]["samples_compared"]) == (10, 15)
    assert summary["reference"]["unusable_reasons"] == {"unknown": 15}
    page = (tmp_path / "a.html").read_text("utf-8")
    assert "Not usable 33.3%" in page and Reason.TOO_DARK.advice in page
    assert not len(find_blinks(load_gaze(tmp_path / "c.csv")).start)  # a file without reasons


def test_study_leaves_out_unusable_gaze(tmp_path):
    assert compute_study([tmp_path / "a"], 60).unusable_reasons == {"too_dark": 10}
    path = tmp_path / "a/gaze.csv"
    path.write_text(path.read_text().replace(",ok,1,", ",ok,0,"))
    with pytest.raises(InputError, match="30 samples were left out as not usable"):
        compute_study([tmp_path / "a"], 60)
