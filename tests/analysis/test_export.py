import gzip
import json
import os
import subprocess
import sys
from math import nan

import numpy as np
import pytest

from pace_core import Event, EventKind, InputError, LimitError, Screen
from pace_core.analysis.export import BidsLabels, BidsRun, format_csv, resample_gaze
from pace_core.recordings.events import Action, Control, EventLog, Marker
from pace_core.recordings.gaze_file import read_gaze
from tests.analysis.gaze_files import POINTS, SCREEN, create_gaze, write_plain_gaze, write_recording

ENTRIES = (Marker('=a\t"b"', 5.02), Event(EventKind.KEY, 130, 70, 5.01), Control(Action.RESET, 4.5))
GAZE = create_gaze(
    [5, 5.02, 5.04],
    [110, nan, 130.5],
    60,
    screen=Screen(800, 600, (100, 50), (400, 300), 650),
    log=EventLog(ENTRIES),
)


def write_bids(gaze, samples, root, labels, force=False):
    run = BidsRun(root, labels, root / "source.csv", force)
    run.write(gaze, samples)
    return run.paths


def test_resampling_interpolates_except_across_loss_or_gap():
    samples = resample_gaze(create_gaze([0, 0.02, 0.05, 0.07, 0.09, 0.3], [0, 20, 50, nan, 90, 300]), 100)
    assert samples.t_ms == pytest.approx(np.arange(0, 301, 10))
    is_valid = ~np.isnan(samples.x)
    assert samples.t_ms[is_valid] == pytest.approx([0, 10, 20, 30, 40, 50, 90, 300])
    assert samples.x[is_valid] == pytest.approx(samples.t_ms[is_valid])
    assert (samples.y[is_valid] == 100).all()


def test_default_rate_is_mean_rate():
    assert resample_gaze(create_gaze([0, 0.01, 0.02, 0.02, 0.06], 5)).rate_hz == 50


@pytest.mark.parametrize(
    ("times", "rate_hz", "error", "message"),
    [
        ([0, 1], 1e8, LimitError, "lower --rate"),
        ([0, 1], 0, InputError, "positive"),
        ([0], None, InputError, "--rate"),
    ],
)
def test_invalid_rate_is_rejected(times, rate_hz, error, message):
    with pytest.raises(error, match=message):
        resample_gaze(create_gaze(times, 5), rate_hz)


def test_csv_has_fixed_decimals_relative_to_screen_origin():
    assert format_csv(resample_gaze(GAZE)) == b"time,x,y\n0,10.00,10.00\n20,,\n40,30.50,10.00\n"
    assert format_csv(resample_gaze(GAZE, 30)) == b"time,x,y\n0.000,10.00,10.00\n33.333,,\n"


def test_bids_files_hold_samples_events_and_geometry(tmp_path):
    write_bids(GAZE, resample_gaze(GAZE), tmp_path, BidsLabels("7", "read", "a", 0))

    def read_file(suffix):
        return (tmp_path / f"sub-7/ses-a/beh/sub-7_ses-a_task-read_run-0_{suffix}").read_bytes()

    rows = gzip.decompress(read_file("recording-eye1_physio.tsv.gz"))
    assert rows == b"0\t10.00\t10.00\n20\tn/a\tn/a\n40\t30.50\t10.00\n"
    assert json.loads(read_file("recording-eye1_physio.json"))["SamplingFrequency"] == 50
    assert read_file("events.tsv").decode().splitlines()[1:] == [
        "-0.500000\t0\treset\tn/a\tn/a\tn/a",
        "0\t0.040000\trecording\tn/a\tn/a\tn/a",
        "0.010000\t0\tkey\t30\t20\tn/a",
        "0.020000\t0\tmarker\tn/a\tn/a\t'=a 'b'",
    ]
    assert json.loads(read_file("events.json"))["StimulusPresentation"] == {
        "ScreenResolution": [800, 600],
        "ScreenOrigin": ["top", "left"],
        "ScreenSize": [0.4, 0.3],
        "ScreenDistance": 0.65,
    }


def test_bids_run_is_replaced_only_with_overwrite_and_dataset_files_never(tmp_path):
    arguments = GAZE, resample_gaze(GAZE), tmp_path, BidsLabels()
    assert len(write_bids(*arguments)) == 6
    (tmp_path / "dataset_description.json").write_text("edited")
    with pytest.raises(InputError, match="--force"):
        write_bids(*arguments)
    assert len(write_bids(*arguments, force=True)) == 4
    assert (tmp_path / "dataset_description.json").read_text() == "edited"


@pytest.mark.parametrize("labels", [{"subject": "../01"}, {"task": "a_b"}, {"session": ""}, {"run": -1}])
def test_invalid_bids_label_is_rejected(labels):
    with pytest.raises(InputError, match=f"a BIDS {next(iter(labels))}"):
        BidsLabels(**labels)


def test_pymovements_loads_csv_and_finds_same_fixations(tmp_path):
    pm = pytest.importorskip("pymovements")
    (tmp_path / "a.csv").write_bytes(format_csv(resample_gaze(read_gaze(write_recording(tmp_path / "run")))))
    experiment = pm.Experiment(1920, 1080, 52.7, 29.6, 60, "upper left", sampling_rate=50)
    gaze = pm.gaze.from_csv(
        tmp_path / "a.csv", experiment, time_column="time", time_unit="ms", pixel_columns=["x", "y"]
    )
    pixels = np.array(gaze.samples["pixel"].to_list(), float)
    assert np.isnan(pixels[:150]).all()
    assert pixels[170::50] == pytest.approx(np.array(POINTS) - (1000, 0), abs=20)
    gaze.pix2deg()
    gaze.detect("idt", dispersion_threshold=2.0)
    assert len(gaze.events.frame) == len(POINTS)


def test_official_validator_accepts_dataset_of_two_runs(tmp_path):
    pytest.importorskip("bids_validator_deno")
    root, recorded = tmp_path / "study", read_gaze(write_recording(tmp_path / "run"))
    write_bids(recorded, resample_gaze(recorded), root, BidsLabels())
    plain = read_gaze(write_plain_gaze(tmp_path / "a.csv"), SCREEN)
    write_bids(plain, resample_gaze(plain, 30), root, BidsLabels("02", "reading", run=2))
    command = [sys.executable, "-c", "from bids_validator_deno import cli; cli()", root, "--json"]
    environment = os.environ | {"DENO_NO_UPDATE_CHECK": "1", "DENO_DIR": str(tmp_path / "deno")}
    result = json.loads(subprocess.run(command, capture_output=True, timeout=200, env=environment).stdout)
    assert [issue for issue in result["issues"]["issues"] if issue["severity"] == "error"] == []
    assert sorted(result["summary"]["subjects"]) == ["01", "02"]
