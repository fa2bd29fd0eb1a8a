"""A model is rescaled to another image size or screen resolution, and refuses another rig or monitor."""

import json
import re
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pace_core import InputError, Screen
from pace_core.infrared import InfraredTracker, StereoRig, load_model, read_looks
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.infrared.model_file import parse_model
from pace_core.recordings.infrared.writing import MeasuringEngine
from pace_core.simulation.infrared import HEAD, SimulatedEye, protocol, simulated_rig
from tests.helpers import invoke_cli

# 4 px per mm, with the top left at (-170, -135) mm.
SCREEN, OTHER_MONITOR = Screen(1360, 1080, size_mm=(340, 270)), Screen(800, 600, (1360, 0))
RIG, DOUBLED_RIG = simulated_rig((640, 480)), simulated_rig((1280, 960), 3200)
SWAPPED_RIG = StereoRig(RIG.second, RIG.first, RIG.size)
POINT_MM, POINT_FRACTION = np.array([[-127.5, -108]]), (0.125, 0.1)


def write_table(path, rig, heads, points_mm, screens=(OTHER_MONITOR, SCREEN), px_per_mm=4):
    """Write the table of `pace ir measure` from simulated vectors."""
    vectors = iter(SimulatedEye().vectors(rig, heads, points_mm))
    eye_tracker = SimpleNamespace(rig=rig, measure_vector=lambda *_: next(vectors))
    frame = np.zeros((2 * rig.size[1], rig.size[0]), np.uint8)
    with path.open("w") as file, closing(MeasuringEngine(file, eye_tracker, screens)) as engine:
        for index, point in enumerate(points_mm):
            engine.push_frame(frame, index / 3)
            engine.push_event("click", *(point + np.array([170, 135])) * px_per_mm, index / 3)
    return path


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    directory, (heads, points) = tmp_path_factory.mktemp("geometry"), protocol(4, (4, 3), seed=0)
    points[0] = 200, 0  # a click on the other monitor
    table = write_table(directory / "table", RIG, HEAD + (heads - HEAD) / 20, points)
    assert invoke_cli("ir", "train", table, "-o", directory / "model", "--kernel", "linear") == 0
    return directory / "model"


def predict_fraction(model, rig, screen):
    with InfraredTracker(screen, model, rig, background=False) as tracker:
        sample = tracker.push_vector(SimulatedEye().vectors(rig, HEAD[None], POINT_MM)[0], 0)
    return screen.to_fraction(sample.x, sample.y), tracker


def test_tracker_rescales_to_another_image_size_and_resolution(model_path):
    model = load_model(model_path)
    assert model.screen == SCREEN and model.area.max() < 1360
    expected, tracker = predict_fraction(model, RIG, SCREEN)
    assert expected == pytest.approx(POINT_FRACTION, abs=0.05) and not tracker.warnings
    assert predict_fraction(model, simulated_rig((800, 600)), SCREEN)[0] == pytest.approx(expected)  # a crop
    recorded_model = parse_model(tracker.parameters["model"])
    fraction, tracker = predict_fraction(recorded_model, DOUBLED_RIG, Screen(2040, 1620, (-2040, 0)))
    assert fraction == pytest.approx(expected) and "rescaled to 2040x1620-2040+0" in tracker.warnings[0]


def test_tables_are_rescaled_to_the_model(model_path, tmp_path):
    table = write_table(tmp_path / "table", DOUBLED_RIG, HEAD[None], POINT_MM, [Screen(2720, 2160)], 8)
    invoke_cli("ir", "track", model_path, "--table", table, "--screen", "1360x1080", "-o", tmp_path / "gaze")
    gaze = read_gaze(tmp_path / "gaze")
    assert SCREEN.to_fraction(gaze.x[0], gaze.y[0]) == pytest.approx(POINT_FRACTION, abs=0.05)
    table.chmod(0o600)
    for source in (model_path, tmp_path / "adapted", model_path):  # in place, and then the same command again
        invoke_cli("ir", "adapt", source, table, "-o", tmp_path / "adapted")
    assert load_model(tmp_path / "adapted").k == pytest.approx(1, abs=0.03)
    assert (tmp_path / "adapted").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("rig", "screen", "message"),
    [
        (SWAPPED_RIG, SCREEN, "another rig"),
        (RIG, Screen(1920, 1080), "screen of 1360x1080, and this one is 1920x1080"),
        (RIG, replace(SCREEN, size_mm=(380, 302)), "340x270 mm, and this one is 380x302 mm"),
    ],
)
def test_another_rig_or_monitor_is_refused(model_path, rig, screen, message):
    with pytest.raises(InputError, match=message):
        InfraredTracker(screen, load_model(model_path), rig)


def test_other_image_size_is_refused_if_the_calibration_states_none(model_path):
    frame, rig = np.zeros((600, 800), np.uint8), replace(RIG, size=None)
    with (
        InfraredTracker(SCREEN, load_model(model_path), rig, background=False) as tracker,
        pytest.raises(InputError, match="images of 640x480, but these are 800x600"),
    ):
        tracker.push_frames(frame, frame, 0)


def test_unknown_screen_is_checked_against_the_targets_except_in_a_released_model(model_path):
    model, screen = replace(load_model(model_path), screen=None), Screen(1920, 1440)
    with pytest.raises(InputError, match="--screen on which they were measured"):
        InfraredTracker(screen, model)
    _, tracker = predict_fraction(replace(model, rig=None), RIG, screen)
    assert "does not store its rig or image size or screen" in tracker.warnings[0]


def test_table_of_another_rig_or_with_a_damaged_cell_is_refused(model_path, tmp_path):
    table = write_table(tmp_path / "table", SWAPPED_RIG, HEAD[None], POINT_MM)
    with pytest.raises(InputError, match=r"line 2: .*another rig"):
        invoke_cli("ir", "adapt", model_path, table, "-o", tmp_path / "adapted")
    table.write_text(table.read_text().replace("640 480 1600", "640 480 0"))
    with pytest.raises(InputError, match="line 2: pace_rig is damaged"):
        read_looks(table)


def test_track_without_gaze_fails_and_writes_its_output(model_path, tmp_path):
    (tmp_path / "table").write_text("t,dx,dy,px,py,pz\n0,,,,,\n")
    with pytest.raises(InputError, match=r"no sample of .*table has gaze"):
        invoke_cli(
            "ir",
            "track",
            model_path,
            "--table",
            tmp_path / "table",
            "--screen",
            "1360x1080",
            "-o",
            tmp_path / "a",
        )
    assert len(read_gaze(tmp_path / "a").t) == 1


def test_train_gives_the_reason_for_each_omitted_row(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("pace_core.infrared.training.MAX_FITTED_ROWS", 40)
    heads, points = protocol(4, (4, 3), seed=0)
    points[0] = 200, 0  # a click on the other monitor
    table = write_table(tmp_path / "table", RIG, HEAD + (heads - HEAD) / 20, points)
    table.write_text(table.read_text() + "99,,,,,,5,5,,\n" * 2 + "99,1,1,1,1,600,,,,\n" * 3)
    assert invoke_cli("ir", "train", table, "-o", tmp_path / "model", "--kernel", "linear", "--json") == 0
    output = capsys.readouterr()
    assert json.loads(output.out)["omitted_rows"] == dict(other_screen=1, no_eye=2, no_target=3, over_limit=7)
    assert re.findall(r"(\d+) of 53 rows are left out", output.err) == ["1", "2", "3", "7"]
