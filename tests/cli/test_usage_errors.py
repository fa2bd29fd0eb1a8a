"""Messages for common usage errors."""

import shutil
import subprocess
import sys

import pytest

import pace_core
from pace_core.simulation.saving import write_video
from tests.analysis.gaze_files import write_plain_gaze
from tests.helpers import create_steady_user


@pytest.fixture(scope="module")
def input_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    write_video(create_steady_user(), directory / "talk.mp4", directory / "clicks.csv", 0.1)
    write_plain_gaze(directory / "gaze.csv")
    return directory


@pytest.mark.parametrize(
    ("command", "advice"),
    [
        ("report gaze.csv -o clicks.csv", "name it clicks.html"),
        ("report gaze.csv -o gaze.csv", "would overwrite the input"),
        ("report gaze.csv --reference clicks.csv -o clicks.csv", "would overwrite the input"),
        ("report gaze.csv --screenshot clicks.csv", "save it as PNG or JPEG"),
        ("report gaze.csv --screenshot absent.png", "no such screenshot"),
        ("report gaze.csv --distance-mm 600", "give --screen WxH"),
        ("report gaze.csv --screen 800x600 --screen-mm 527", "written as 527x296"),
        ("report talk.mp4", "pace replay first"),
        ("export gaze.csv -o gaze.csv", "would overwrite the input"),
        ("export gaze.csv --format CSV -o gaze.xlsx", "name it gaze.csv"),
        ("export gaze.csv --json", "--json needs -o FILE"),
        ("export gaze.csv --format bids", "BIDS needs -o"),
        ("export gaze.csv --format bids -o dataset", "give --screen WxH"),
        ("export gaze.csv --format bids --screen 800x600 -o clicks.csv", "is a file"),
        ("study . -o clicks.csv", "is a file"),
        ("replay talk.mp4 --screen 1920x1080 -o a.MP4", "name it a.csv"),
        ("replay talk.mp4 clicks.csv --screen 1920x1080 -o a.csv", "with --events"),
        ("ir track model --table gaze.csv -o a.json", "name it a.csv"),
    ],
)
def test_usage_error_gives_advice_and_changes_no_file(run_cli, input_directory, monkeypatch, command, advice):
    monkeypatch.chdir(input_directory)
    contents = {path: path.read_bytes() for path in input_directory.iterdir()}
    result = run_cli(command)
    assert result.returncode == 1
    assert advice in result.stderr
    assert {path: path.read_bytes() for path in input_directory.iterdir()} == contents


@pytest.mark.parametrize("command", ["report", "ir train"])
def test_missing_argument_is_a_usage_error(run_cli, command):
    result = run_cli(command)
    assert (result.returncode, "Missing argument" in result.stderr) == (2, True)


def test_replay_without_events_explains_how_to_give_them(run_pace, input_directory):
    result = run_pace("replay", "talk.mp4", "--screen", "1920x1080", cwd=input_directory)
    assert "use --events, or save them as talk.events.csv" in result.stderr


def test_import_from_unbuilt_source_names_cause(tmp_path):
    shutil.copytree(pace_core.__path__[0], tmp_path / "pace_core", ignore=shutil.ignore_patterns("_native*"))
    command = [sys.executable, "-S", "-c", "from pace_core import Engine"]
    assert "unbuilt source" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
