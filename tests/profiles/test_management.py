"""Summarising, copying and deleting profiles, and the `pace profile` commands."""

import json
import os
import subprocess
from dataclasses import astuple
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pace_core import EventKind, LimitError, ProfileError, profiles
from pace_core.cli.profile import profile_app
from pace_core.profiles.store import Profile
from tests.profiles.helpers import (
    CACHED_MODEL,
    create_example,
    flip_bit,
    get_pixel_bytes,
    load_model,
    load_serials,
)


def run_command(*arguments):
    """Run `pace profile` in this process, and return its standard output."""
    return CliRunner().invoke(profile_app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_summary_counts_events_by_setup_and_kind(path):
    with Profile(path) as profile:
        profile.save("dlib", "sofa", [create_example(8), create_example(7, kind=EventKind.KEY)])
    summary = profiles.summarise_profile(path)
    assert astuple(summary)[:5] == (str(path), 1, path.stat().st_size, 7, 0)
    assert list(map(astuple, summary.setups)) == [
        ("dlib", "sofa", 2, {"key": 1, "click": 1}),
        ("mesh", "desk", 5, {"click": 5}),
    ]
    assert astuple(summary.points[0]) == ("sofa", "key", *create_example(7).point)


def test_copy_has_only_the_given_setup_and_no_model(path, home):
    with Profile(path) as profile:
        profile.save("mesh", "sofa", [create_example(9)])
    copy = profiles.copy_profile(path, home / "new" / "directory" / "sofa.pace", setup="sofa")
    assert (load_serials(copy), load_serials(copy, "sofa"), load_model(copy)) == ([], [9], None)
    assert copy.parent.stat().st_mode & 0o777 == 0o700
    copy = profiles.copy_profile(path, home / "all.pace")
    assert (len(load_serials(copy)), load_serials(copy, "sofa"), load_model(copy)) == (5, [9], None)


def test_replacing_a_profile_deletes_its_stale_journals(path, home):
    journals = [home / f"old.pace-{suffix}" for suffix in ("journal", "wal", "shm")]
    for file in (home / "old.pace", *journals):
        file.write_text("stale")
    profiles.import_profile(path, home / "old.pace", replace=True)
    assert not any(journal.exists() for journal in journals)
    assert load_serials(home / "old.pace") == [0, 1, 2, 3, 4]


def test_copying_and_deleting_leave_other_files_unchanged(path, home):
    notes = home / "notes.txt"
    notes.write_text("notes")
    for copy in (profiles.copy_profile, profiles.import_profile):
        with pytest.raises(ProfileError, match="already exists"):
            copy(path, notes)
    with pytest.raises(ProfileError, match="itself"):
        profiles.copy_profile(path, path, replace=True)
    with pytest.raises(ProfileError, match=r"notes\.txt"):
        profiles.delete_profile(notes)
    assert notes.read_text() == "notes"
    os.truncate(notes, 2**30 + 1)
    with pytest.raises(LimitError, match=r"notes\.txt .* 1024 MB for a profile"):
        profiles.import_profile(notes, "new")


@pytest.mark.parametrize("operation", [profiles.summarise_profile, profiles.delete_profile])
def test_missing_profile_is_reported(operation):
    with pytest.raises(ProfileError, match=r"absent\.pace: there is no such file"):
        operation("absent")


def test_delete_removes_an_unreadable_profile_with_its_link_journal_and_backups(home):
    directory = home / "profiles"
    directory.mkdir()
    unrelated = ["a.pace.damaged-1.pace", "ba.pace.damaged-1"]
    for name in ("a.pace", "a.pace-journal", "a.pace.damaged-1", "a.pace.damaged-12", *unrelated):
        (directory / name).write_text("unreadable")
    (directory / "link.pace").symlink_to("a.pace")
    assert profiles.delete_profile(directory / "link.pace") == directory / "link.pace"
    assert sorted(file.name for file in directory.iterdir()) == unrelated


def test_commands_export_import_show_and_delete_a_profile(path, home):
    exported = home / "exported.db"
    run_command("export", path, exported)
    run_command("export", path, exported, "--force")
    assert exported.stat().st_mode & 0o777 == 0o600 and CACHED_MODEL not in exported.read_bytes()
    run_command("import", exported, "work")
    run_command("import", exported, "work", "--force")
    shown = json.loads(run_command("show", "work", "--json"))
    assert (shown["events"], shown["events_skipped"], "points" in shown) == (5, 0, False)
    assert len(json.loads(run_command("show", "work", "--json", "--points"))["points"]) == 5
    assert run_command("show", "work").splitlines()[1:] == ["  setup 'desk', source 'mesh': 5 click"]
    first_point = run_command("show", "work", "--points").splitlines()[2].split()
    assert first_point == ["click", *(f"{value:.4f}" for value in create_example(0).point), "'desk'"]
    assert run_command("list").split() == ["work", "5", "events"]
    run_command("delete", "work", "--yes")
    assert list((home / "pace" / "profiles").iterdir()) == []


def test_list_reports_skipped_events_and_unreadable_profiles(path):
    damaged = profiles.import_profile(path, "damaged")
    flip_bit(damaged, get_pixel_bytes(2))
    damaged.with_stem("text").write_text("x")
    first, second = json.loads(run_command("list", "--json"))
    assert first == {"name": "damaged", "path": str(damaged), "events": 4, "events_skipped": 1, "error": None}
    assert (Path(second["path"]).name, second["events"], second["events_skipped"]) == (
        "text.pace",
        None,
        None,
    )
    assert "not a PACE profile" in second["error"]


@pytest.mark.slow
def test_error_is_one_line_on_standard_error(run_pace):
    result = run_pace("profile", "delete", "absent", stdin=subprocess.DEVNULL)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (1, "", 1)
    assert result.stderr.startswith("pace: cannot open the profile")
