"""After a reset or a deletion, a byte search finds the images only in the copies that were named."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from pace_core import ProfileError, profiles
from pace_core.profiles import format as file_format
from pace_core.profiles.store import Profile
from tests.helpers import invoke_cli
from tests.profiles.helpers import create_example, execute_sql
from tests.profiles.kill_operations import find_pixels, reset_profile


def test_no_image_remains_after_kills_at_random_moments(home):
    command = [sys.executable, "-m", "tests.profiles.kill_operations", home]
    output = subprocess.check_output(command, env=os.environ | {"TMPDIR": str(home)}, text=True)
    before, after = zip(*map(json.loads, output.splitlines()), strict=True)
    assert not any(after)
    assert any(name.endswith(".part") for files in before for name in files)  # the kills did leave copies


def test_killed_import_is_deleted_although_no_profile_exists(path, home):
    (home / ".new.pace.0123abcd.part").write_bytes(path.read_bytes())
    (unrelated := home / ".new.pace2.0123abcd.part").touch()
    profiles.delete_profile(home / "new.pace")
    assert find_pixels(home) == [path] and unrelated.exists()
    with pytest.raises(ProfileError, match="no such file"):
        profiles.delete_profile(home / "new.pace")


def test_reset_deletes_the_temporary_file_of_a_killed_export(path, home):
    export = profiles.copy_profile(path, home / "usb" / "export.pace")
    export.rename(export.with_name(".export.pace.0123abcd.part"))
    reset_profile(path)
    assert find_pixels(home) == []


def test_reset_removes_rows_that_a_tool_deleted_without_erasing(path, home):
    execute_sql(path, "PRAGMA secure_delete=OFF; DELETE FROM lessons")
    assert find_pixels(home) == [path]
    reset_profile(path)
    assert find_pixels(home) == []


def test_reset_empties_the_write_ahead_log_or_names_the_reader_that_prevents_it(path, home, monkeypatch):
    monkeypatch.setattr(file_format, "BUSY_TIMEOUT_S", 0.01)
    with closing(sqlite3.connect(path)) as tool:
        tool.execute("PRAGMA journal_mode=WAL")
        tool.executescript("BEGIN; SELECT count(*) FROM lessons")
        with Profile(path) as profile:
            profile.save("mesh", "desk", [create_example(0)])
            profile.clear("desk")
            with pytest.raises(ProfileError, match=r"may remain: .*close that program"):
                profile.purge()
            assert find_pixels(home)
            tool.rollback()
            profile.purge()
            assert find_pixels(home) == []


def test_evicted_row_leaves_a_profile_that_a_tool_switched_to_a_write_ahead_log(path, home):
    execute_sql(path, "PRAGMA journal_mode=WAL")
    with Profile(path) as profile:
        profile.save("mesh", "desk", [], range(5))
        assert find_pixels(home) == []


def test_delete_names_the_exports_that_still_exist(path, home, capsys):
    kept, removed = (profiles.copy_profile(path, home / name) for name in ("kept.pace", "removed.pace"))
    imported = profiles.import_profile(removed, "imported")
    removed.unlink()
    invoke_cli("profile", "delete", path)
    assert [line.split(",")[0] for line in capsys.readouterr().err.splitlines()[1:]] == [
        f"Kept {kept}",
        f"Kept {imported}",
    ]
    assert sorted(find_pixels(home)) == sorted([kept, imported])


def test_export_succeeds_with_a_warning_if_it_cannot_be_registered(path, home, monkeypatch, caplog):
    monkeypatch.setenv("XDG_STATE_HOME", str(path))
    assert profiles.copy_profile(path, home / "export.pace").exists()
    assert "will not mention" in caplog.text
