"""The permissions of output files, and which files they may replace."""

import os
import sys

import pytest

from pace_core import InputError
from pace_core.output_files import OutputFile, OutputKind
from pace_core.recordings.gaze_writer import HEADER


@pytest.fixture(autouse=True)
def source(tmp_path):
    umask = os.umask(0o022)
    (tmp_path / "in").mkdir()
    (path := tmp_path / "in" / "a.avi").touch()
    yield path
    os.umask(umask)


def write_output(path, *sources, force=False):
    with OutputFile(path, OutputKind.GAZE, sources, sources, force).open() as file:
        file.write(HEADER)


def get_mode(path):
    return path.stat().st_mode & 0o777


@pytest.mark.parametrize(
    ("file_mode", "directory_mode", "expected_modes"),
    [
        (0o644, 0o755, [0o644, 0o755, 0o755]),
        (0o444, 0o711, [0o644, 0o755, 0o755]),
        (0o600, 0o755, [0o600, 0o700, 0o700]),
        (0o640, 0o755, [0o640, 0o750, 0o750]),
        (0o604, 0o755, [0o600, 0o700, 0o700]),
        (0o644, 0o750, [0o640, 0o750, 0o750]),
        (0o644, 0o744, [0o600, 0o700, 0o700]),
    ],
)
def test_output_is_as_private_as_its_most_private_input(
    source, tmp_path, file_mode, directory_mode, expected_modes
):
    source.chmod(file_mode)
    source.parent.chmod(directory_mode)
    (public := tmp_path / "public").touch()
    (link := tmp_path / "link").symlink_to(source)
    write_output(output := tmp_path / "new" / "new" / "a.csv", public, link, public)
    assert list(map(get_mode, (output, *output.parents[:2]))) == expected_modes


def test_group_access_is_not_passed_to_another_group(source, tmp_path, monkeypatch):
    source.chmod(0o640)
    monkeypatch.setattr(os, "getegid", lambda: source.stat().st_gid + 1)
    write_output(tmp_path / "a.csv", source)
    assert get_mode(tmp_path / "a.csv") == 0o600


def test_replaced_file_and_redirected_standard_output_are_restricted(source, tmp_path, monkeypatch):
    write_output(tmp_path / "a.csv", source)
    source.chmod(0o600)
    write_output(tmp_path / "a.csv", source)
    with (tmp_path / "b.csv").open("w") as file:
        monkeypatch.setattr(sys, "stdout", file)
        write_output(None, source)
    assert [get_mode(tmp_path / name) for name in ("a.csv", "b.csv")] == [0o600, 0o600]


def test_output_of_another_source_is_replaced_only_with_force(source, tmp_path):
    write_output(output := tmp_path / "a.csv", source)
    write_output(output, source, added := tmp_path / "b.avi")
    with pytest.raises(InputError, match=r"another source.*--force"):
        write_output(output, added)
    write_output(output, added, force=True)
    assert output.read_text() == HEADER


def test_moved_output_keeps_its_source(source, tmp_path):
    write_output(source.with_name("a.csv"), source)
    write_output(source.with_name("b.csv"), source)
    write_output(source.with_name("a.csv").rename(tmp_path / "a.csv"), source)
    directory = source.parent.rename(tmp_path / "moved")
    write_output(directory / "b.csv", directory / source.name)


@pytest.mark.parametrize("content", ["", HEADER.replace(",unusable_reason", "")])
def test_empty_file_and_released_output_are_replaced(source, tmp_path, content):
    (tmp_path / "a.csv").write_text(content)
    write_output(tmp_path / "a.csv", source)
    assert (tmp_path / "a.csv").read_text() == HEADER


def test_pipe_is_written(source, tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        write_output(path, source)
        assert pipe.read() == HEADER


def test_input_is_not_replaced_under_any_name_even_with_force(source, tmp_path):
    (tmp_path / "link").hardlink_to(source)
    with pytest.raises(InputError, match="would overwrite the input"):
        write_output(tmp_path / "link", source, force=True)
