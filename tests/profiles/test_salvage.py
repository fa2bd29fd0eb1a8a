"""Profiles that are damaged, locked, or modified by a database tool."""

import os
import random
import resource
import sqlite3
from contextlib import closing, suppress
from functools import partial

import pytest

from pace_core import ProfileError, profiles
from pace_core.profiles import format as file_format
from pace_core.profiles.store import Profile
from tests.profiles.helpers import (
    CACHED_MODEL,
    INDEX_ROOT_PAGE,
    MODELS_ROOT_PAGE,
    PAGE_BYTES,
    TABLE_ROOT_PAGE,
    create_example,
    execute_sql,
    find_leaf_page,
    flip_bit,
    get_pixel_bytes,
    list_backups,
    load_model,
    load_serials,
    zero_page,
)

OPERATIONS = (Profile, profiles.summarise_profile, lambda path: profiles.import_profile(path, "new"))


def assert_refused_and_unchanged(path, reason):
    """Assert that each of OPERATIONS fails, and return their messages without the path."""
    original, messages = path.read_bytes(), []
    for operation in OPERATIONS:
        with pytest.raises(ProfileError, match=reason) as raised:
            operation(path)
        assert str(path) in str(raised.value)
        messages.append(str(raised.value).replace(str(path), ""))
    assert path.read_bytes() == original
    assert list_backups(path) == [] and list(path.parent.glob("pace/profiles/*")) == []
    return " ".join(messages)


def assert_readers_find(path, serials, skipped_count):
    original = path.read_bytes()
    summary = profiles.summarise_profile(path)
    assert (summary.events, summary.events_skipped) == (len(serials), skipped_count)
    copy = profiles.copy_profile(path, "copy", replace=True)
    assert (load_serials(copy), profiles.summarise_profile(copy).events_skipped) == (serials, 0)
    with Profile(path, temporary=True) as temporary:
        assert [example.serial for example in temporary.load_examples("mesh", "desk")] == serials
        model = temporary.load_cached_model("mesh", "desk", "v1")
        temporary.clear(None)
        temporary.purge()
    assert path.read_bytes() == original
    return model


@pytest.fixture
def large_path(home):
    """A profile with serials 0 to 19. Each row fills most of one page, and has no overflow page."""
    with Profile(home / "large.pace") as profile:
        profile.save("mesh", "desk", [create_example(serial, 1500) for serial in range(20)])
    return profile.path


def test_row_with_a_wrong_checksum_is_skipped_counted_and_kept(path, caplog):
    damaged_bytes = flip_bit(path, get_pixel_bytes(4))
    assert assert_readers_find(path, [0, 1, 2, 3], 1) == CACHED_MODEL
    with Profile(path) as profile:
        assert (profile.skipped_count, profile.get_next_serial("mesh", "desk")) == (1, 5)
        profile.save("mesh", "desk", [create_example(5)], [0])
    expected = f"the profile {path} is damaged: skipped 1 of its events; the file was left as it is"
    assert caplog.record_tuples == [("pace_core.profiles.salvage", 30, expected)] * 4
    assert load_serials(path) == [1, 2, 3, 5]
    assert damaged_bytes in path.read_bytes() and list_backups(path) == []
    with Profile(path) as profile:
        profile.clear("desk")
    assert damaged_bytes not in path.read_bytes()


@pytest.mark.parametrize(
    "assignment",
    [
        "x = 'left'",
        "y = y + 0.25",
        "kind = 'key'",
        "kind = CAST(x'ff' AS TEXT)",
        "priors = 7",
        "floats = x''",
        "checksum = 0",
        "serial = 'two'",
        "serial = 7.5",
        "serial = CAST('2' AS BLOB)",
        "serial = 9223372036854775807",
        "setup = x'00'",
        "source = x'00'",
    ],
)
def test_row_with_a_modified_value_is_skipped(path, assignment):
    execute_sql(path, f"UPDATE lessons SET {assignment} WHERE serial = 2")
    assert_readers_find(path, [0, 1, 3, 4], 1)
    with Profile(path) as profile:
        assert [example.serial for example in profile.load_examples("mesh", "desk")] == [0, 1, 3, 4]
        assert (profile.skipped_count, profile.get_next_serial("mesh", "desk")) == (1, 5)


def test_profile_whose_rows_all_fail_their_checksum_opens_empty(path):
    execute_sql(path, "UPDATE lessons SET checksum = 0")
    assert_readers_find(path, [], 5)
    assert load_serials(path) == []


@pytest.mark.parametrize(
    "script",
    [
        "ANALYZE",
        "VACUUM",
        "PRAGMA journal_mode = WAL",
        "CREATE TABLE notes (text); CREATE INDEX by_kind ON lessons (kind); CREATE VIEW v AS SELECT 1",
        "ALTER TABLE lessons ADD COLUMN note TEXT; ALTER TABLE models ADD COLUMN note TEXT",
        "CREATE TABLE new AS SELECT 1 AS id, * FROM lessons;"
        "DROP TABLE lessons; ALTER TABLE new RENAME TO lessons",
    ],
)
def test_additions_by_a_database_tool_are_harmless(path, script, caplog):
    execute_sql(path, script)
    assert_readers_find(path, [0, 1, 2, 3, 4], 0)
    with Profile(path) as profile:
        assert profile.load_cached_model("mesh", "desk", "v1") == CACHED_MODEL
        profile.save("mesh", "desk", [create_example(5)], [0])
        profile.save_cached_model("mesh", "desk", "v1", b"newer")
    assert (load_serials(path), load_model(path)) == ([1, 2, 3, 4, 5], b"newer")
    assert caplog.messages == [] and list_backups(path) == []


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: flip_bit(path, CACHED_MODEL),
        lambda path: execute_sql(path, "DROP TABLE models"),
        lambda path: execute_sql(path, "ALTER TABLE models RENAME COLUMN model TO other"),
        lambda path: execute_sql(
            path,
            "DROP TABLE models; CREATE TABLE models (source, setup, tag, checksum, model);"
            "INSERT INTO models VALUES ('mesh', 'desk', 'v1', 0, NULL)",
        ),
        lambda path: zero_page(path, MODELS_ROOT_PAGE),
        lambda path: flip_bit(path, b"CREATE TABLE models"),
    ],
)
def test_missing_or_damaged_model_is_a_cache_miss(path, damage):
    damage(path)
    assert assert_readers_find(path, [0, 1, 2, 3, 4], 0) is None
    with Profile(path) as profile:
        assert profile.load_cached_model("mesh", "desk", "v1") is None
        profile.save_cached_model("mesh", "desk", "v1", b"newer")
    assert (load_serials(path), load_model(path)) == ([0, 1, 2, 3, 4], b"newer")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("PRAGMA user_version = 2", "format 2, newer"),
        ("PRAGMA user_version = 0", "not a PACE profile"),
        ("PRAGMA application_id = 5", "not a PACE profile"),
        ("CREATE TRIGGER t AFTER INSERT ON lessons BEGIN DELETE FROM lessons; END", "trigger 't'"),
        ("ALTER TABLE lessons RENAME TO old; CREATE VIEW Lessons AS SELECT * FROM old", "view 'Lessons'"),
        ("DROP TABLE lessons", "no such table"),
    ],
)
def test_foreign_newer_or_executable_database_is_refused(path, script, reason):
    execute_sql(path, script)
    assert_refused_and_unchanged(path, reason)


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda path: path.write_text("t,x,y\n" * 99), "damaged or is not a PACE profile"),
        (lambda path: path.write_text("x"), "not a PACE profile"),
        (lambda path: zero_page(path, 1), "damaged"),
        (lambda path: zero_page(path, TABLE_ROOT_PAGE), "damaged beyond repair"),
        (lambda path: os.truncate(path, 3 * PAGE_BYTES), "damaged beyond repair"),
    ],
)
def test_file_with_no_readable_event_is_refused(path, damage, reason):
    damage(path)
    assert_refused_and_unchanged(path, reason)


@pytest.mark.parametrize(
    ("lost_serials", "is_index_lost", "skipped_count"),
    [
        ([0], False, 1),
        ([3, 4, 12, 19], False, 4),
        ([], True, 0),
        ([0, 3, 4, 12, 19], True, 0),
        ([1], True, 0),
    ],
)
def test_zeroed_pages_lose_only_their_own_rows(large_path, lost_serials, is_index_lost, skipped_count):
    for serial in lost_serials:
        zero_page(large_path, find_leaf_page(large_path, serial, 1500))
    if is_index_lost:
        zero_page(large_path, INDEX_ROOT_PAGE)
    expected = [serial for serial in range(20) if serial not in lost_serials]
    assert_readers_find(large_path, expected, skipped_count)
    assert load_serials(large_path) == expected


@pytest.mark.parametrize("rowid_step", [1000, 10**9])
def test_rows_with_sparse_rowids_are_found_without_the_index(large_path, rowid_step):
    """Seeks cross a gap of 1,000 rowids. Beyond a wider gap, only the scan from the end finds rows."""
    execute_sql(large_path, f"UPDATE lessons SET rowid = rowid * {rowid_step}; VACUUM")
    lost_serials = (3, 12) if rowid_step == 1000 else (3,)
    for page_number in (
        INDEX_ROOT_PAGE,
        *(find_leaf_page(large_path, serial, 1500) for serial in lost_serials),
    ):
        zero_page(large_path, page_number)
    assert set(load_serials(large_path)) >= set(range(20)) - {4, *lost_serials}


def test_truncated_file_keeps_the_rows_before_the_cut(large_path):
    os.truncate(large_path, (find_leaf_page(large_path, 12, 1500) - 1) * PAGE_BYTES + 100)
    assert_readers_find(large_path, list(range(12)), 8)
    assert load_serials(large_path) == list(range(12))


def test_index_is_read_from_both_ends(home):
    """The setup's long name spreads the index over several pages. One in the middle is zeroed."""
    setup = "s" * 500
    with Profile(home / "wide.pace") as profile:
        profile.save("mesh", setup, [create_example(serial, 1200) for serial in range(30)])
    content = profile.path.read_bytes()
    index_leaves = [
        offset // PAGE_BYTES + 1 for offset in range(0, len(content), PAGE_BYTES) if content[offset] == 10
    ]
    for page_number in (
        index_leaves[-3],
        *(find_leaf_page(profile.path, serial, 1200) for serial in (1, 28)),
    ):
        zero_page(profile.path, page_number)
    summary = profiles.summarise_profile(profile.path)
    assert (summary.events, summary.events_skipped) == (28, 2)


def test_writer_backs_up_a_corrupt_file_and_rebuilds_it(path, caplog):
    path.chmod(0o644)
    originals = []
    for number, serial in enumerate((4, 2), 1):
        zero_page(path, find_leaf_page(path, serial))
        originals.append(path.read_bytes())
        caplog.clear()
        with Profile(path) as profile:
            assert profile.load_cached_model("mesh", "desk", "v1") is None
            profile.save("mesh", "desk", [create_example(10 + number)])
        assert profile.skipped_count == 1
        assert caplog.messages == [
            f"the profile {path} is damaged: skipped at least 1 of its events; "
            f"it was rebuilt, and the original is {path}.damaged-{number}"
        ]
    caplog.clear()
    assert load_serials(path) == [0, 1, 3, 11, 12] and caplog.messages == []
    assert [backup.read_bytes() for backup in list_backups(path)] == originals
    assert {file.stat().st_mode & 0o777 for file in (path, *list_backups(path))} == {0o600}
    with Profile(path) as profile:
        profile.clear("desk")
        profile.purge()
    assert list_backups(path) == []


def test_corrupt_file_with_no_lost_row_is_reported_and_copied_without_its_model(path, caplog):
    zero_page(path, INDEX_ROOT_PAGE)
    assert assert_readers_find(path, [0, 1, 2, 3, 4], 0) is None
    assert "skipped at least 0" in caplog.messages[0]


@pytest.mark.parametrize("free_pages", [2, 10])
def test_rebuild_on_a_full_disk_leaves_only_the_original(large_path, free_pages):
    """The rebuilt profile of one row needs 5 pages, and the backup needs 25."""
    for serial in range(1, 20):
        zero_page(large_path, find_leaf_page(large_path, serial, 1500))
    original, limits = large_path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (free_pages * PAGE_BYTES, limits[1]))
    try:
        with pytest.raises(ProfileError, match="cannot write the profile"):
            Profile(large_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in large_path.parent.iterdir() if file.suffix != ".lock"] == [original]
    assert load_serials(large_path) == [0]


def test_locked_profile_is_reported_as_locked(path, monkeypatch):
    monkeypatch.setattr(file_format, "BUSY_TIMEOUT_S", 0)
    with closing(sqlite3.connect(path)) as other_program:
        with Profile(path) as profile:
            other_program.execute("BEGIN EXCLUSIVE")
            for method, *arguments in (
                (profile.load_cached_model, "v1"),
                (profile.save_cached_model, "v1", b""),
            ):
                with pytest.raises(ProfileError, match="locked by another program"):
                    method("mesh", "desk", *arguments)
        assert "damaged" not in assert_refused_and_unchanged(path, "locked by another program")
    assert load_model(path) == CACHED_MODEL


@pytest.mark.parametrize("code", [sqlite3.SQLITE_IOERR_READ, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED])
@pytest.mark.parametrize("statement", ["integrity_check", "ORDER BY", "min(rowid)", "WHERE rowid = ?"])
def test_lock_or_io_error_during_a_scan_never_causes_a_rebuild(path, monkeypatch, code, statement):
    class FailingConnection(sqlite3.Connection):
        def execute(self, sql, *parameters):
            if statement not in sql:
                return super().execute(sql, *parameters)
            error = sqlite3.OperationalError("disk I/O error")
            error.sqlite_errorcode = code
            raise error

    zero_page(path, MODELS_ROOT_PAGE)
    monkeypatch.setattr(sqlite3, "connect", partial(sqlite3.connect, factory=FailingConnection))
    reason = "I/O error" if code == sqlite3.SQLITE_IOERR_READ else "locked by another program"
    assert "damaged" not in assert_refused_and_unchanged(path, reason)


def test_random_bit_flip_never_yields_a_wrong_example_or_loses_the_original(path):
    intact, rng, salvaged_count = path.read_bytes(), random.Random(0), 0
    expected = {serial: create_example(serial).observations.tobytes() for serial in range(5)}
    for _ in range(60):
        content = bytearray(intact)
        page_offset = rng.randrange(0, len(intact), PAGE_BYTES)
        content[page_offset + rng.choice([rng.randrange(16), rng.randrange(PAGE_BYTES)])] ^= (
            1 << rng.randrange(8)
        )
        path.write_bytes(content)
        with suppress(ProfileError), Profile(path) as profile:
            examples = list(profile.load_examples("mesh", "desk"))
            assert all(example.observations.tobytes() == expected[example.serial] for example in examples)
            salvaged_count += 0 < len(examples) < 5
        assert [path, *list_backups(path)][-1].read_bytes() == content
        for backup in list_backups(path):
            backup.unlink()
    assert salvaged_count > 20
