import cv2
import numpy as np
import pytest

from pace_core import InputError, LimitError
from pace_core.infrared import read_looks, read_rig
from pace_core.recordings.infrared.tables import read_measurements
from pace_core.recordings.units import Units
from pace_core.simulation.infrared import HEAD


def assert_rigs_equivalent(loaded, expected):
    """The loaded rig's coordinates are those of its first camera."""
    point = HEAD + np.array([70, 60, 0])
    points, _ = loaded.triangulate(expected.first.project(point), expected.second.project(point))
    assert points[0] == pytest.approx(expected.first.rotation @ point + expected.first.translation, abs=0.01)


@pytest.mark.parametrize("name", ["stereo.yml", "stéréo rig.xml", "stereo.json"])
def test_calibration_is_read_from_each_opencv_format(write_calibration, rig, tmp_path, name):
    loaded = read_rig(write_calibration(tmp_path / name))
    assert loaded.size == (640, 480)
    assert_rigs_equivalent(loaded, rig)


def test_calibration_is_merged_from_two_files_with_aliases(write_calibration, rig, tmp_path):
    entries = write_calibration.entries
    omitted = dict.fromkeys(entries)
    intrinsics = {
        "K1": entries["M1"],
        "camera_matrix_2": entries["M2"],
        "distCoeffs1": entries["D1"],
        "D2": entries["D2"],
    }
    extrinsics = {"R": cv2.Rodrigues(entries["R"])[0], "T": entries["T"], "R1": np.eye(3), "note": "text"}
    loaded = read_rig(
        write_calibration(tmp_path / "intrinsics.yml", **omitted | intrinsics),
        write_calibration(tmp_path / "extrinsics.yml", **omitted | extrinsics),
    )
    assert loaded.size is None
    assert_rigs_equivalent(loaded, rig)


def test_each_camera_has_its_own_intrinsics(write_calibration, tmp_path):
    overrides = {"M1": np.diag([1, 2, 1]), "M2": np.diag([3, 4, 1]), "D1": [[5] * 4], "D2": [[6] * 4]}
    loaded = read_rig(write_calibration(tmp_path / "stereo.yml", **overrides, imageSize=[[800, 600]]))
    assert (loaded.first.matrix[1, 1], loaded.second.matrix[1, 1]) == (2, 4)
    assert (loaded.first.distortion[0], loaded.second.distortion[0], loaded.size) == (5, 6, (800, 600))


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"D2": None, "T": None}, "no T, D2"),
        ({"T": [[9.9], [0], [0]]}, "not mm"),
        ({"T": [[100], [np.nan], [0]]}, "T must be 3 finite"),
        ({"T": "far"}, "T must be 3"),
        ({"R": np.ones((3, 3))}, "not a rotation"),
        ({"M1": np.zeros((3, 3))}, "M1 is not a camera matrix"),
        ({"M2": np.diag([900, -900, 1])}, "M2 is not a camera matrix"),
        ({"M2": [[900, 0, 0], [0, 900, 0], [320, 240, 1]]}, "M2 is not a camera matrix"),
        ({"image_width": 0}, "a width and a height"),
        ({"D1": [[0, 0, 0]]}, "D1 must be 4 or 5"),
        ({"image_height": None}, "a width and a height"),
    ],
)
def test_invalid_calibration_is_rejected(write_calibration, tmp_path, overrides, message):
    with pytest.raises(InputError, match=message):
        read_rig(write_calibration(tmp_path / "stereo.yml", **overrides))


def test_file_of_another_format_is_rejected(write_calibration, tmp_path):
    complete = write_calibration(tmp_path / "complete.xml").read_bytes()
    path = tmp_path / "other"
    for content in (b"", b"PK\x03\x04\x00\xff", b"t,x,y\n1,2,3\n", b"%YAML:1.0\n---\n", complete[:300]):
        path.write_bytes(content)
        with pytest.raises(InputError, match="other"):
            read_rig(path)
    path.write_bytes(b'{"M1": ' + b"[" * 1_000_000)
    with pytest.raises(LimitError):
        read_rig(path)


def test_table_is_read_from_a_spreadsheet_export(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(
        "\ufeffMonday\n\nSplit;Target Z;Target X;PZ (mm);PY;PX;DY;DX;note\n"
        "train;2;1;400,5;4;3;-2,5;1,5;a\n\nTest;7;6;;;;;;blink\n"
    )
    table = read_looks(path)
    assert np.array_equal(table.vectors, [[1.5, -2.5, 3, 4, 400.5], [np.nan] * 5], equal_nan=True)
    assert table.targets.tolist() == [[1, 2], [6, 7]]
    assert table.held_out.tolist() == [False, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,dx,dy,px,py\n0,1,2,3,4\n", "no column pz"),
        ("dx,dy,px,py,pz\n1,2,3,4,5\n", "no column t.*--fps"),
        ("t,dx,dy,px,py,pz\n", "no rows"),
        ("t,dx,dy,px,py,pz (cm)\n0,1,2,3,4,5\n", "pz is in 'cm'"),
        ("t,dx,dy,px,py,pz\n0,1,2,3,4,5\n33,1,2,3,4,5\n", "--time-unit ms"),
    ],
)
def test_invalid_table_is_rejected(tmp_path, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_measurements(tmp_path / "table.csv", Units())


def test_measurements_are_sorted_by_time(tmp_path):
    (tmp_path / "table.csv").write_text("t (ms),dx,dy,px,py,pz\n20,2,0,0,0,0\n10,1,0,0,0,0\n")
    times, vectors = read_measurements(tmp_path / "table.csv", Units())
    assert (times.tolist(), vectors[:, 0].tolist()) == ([0.01, 0.02], [1, 2])


def test_fps_replaces_the_time_column(tmp_path):
    (tmp_path / "table.csv").write_text("t,dx (pixels),dy,px,py,pz\n9,2,0,0,0,0\n8,1,0,0,0,0\n")
    times, vectors = read_measurements(tmp_path / "table.csv", Units(), fps=4)
    assert (times.tolist(), vectors[:, 0].tolist()) == ([0, 0.25], [2, 1])
    with pytest.raises(InputError, match="--fps must be a positive rate"):
        read_measurements(tmp_path / "table.csv", Units(), fps=0)


def test_single_target_applies_to_every_row(tmp_path):
    (tmp_path / "table.csv").write_text("dx,dy,px,py,pz\n2,0,0,0,0\n1,0,0,0,0\n")
    table = read_looks(tmp_path / "table.csv", (3, 4))
    assert (table.targets.tolist(), table.held_out.tolist()) == ([[3, 4]] * 2, [False] * 2)
