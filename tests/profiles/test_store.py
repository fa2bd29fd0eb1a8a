"""Storing examples and cached models in an undamaged profile."""

import resource
import signal
import sqlite3
import struct
import subprocess
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pace_core import EventKind, ProfileError, profiles
from pace_core.profiles.paths import resolve_profile_path
from pace_core.profiles.store import Profile
from pace_core.training_example import TrainingExample
from tests.profiles.helpers import CACHED_MODEL, create_example, get_pixel_bytes, load_model, load_serials


def test_names_resolve_to_the_data_directory_and_paths_to_themselves(home):
    assert resolve_profile_path("ana") == home / "pace" / "profiles" / "ana.pace"
    for path in ("ana.db", "a/b", "a\\b", Path("ana")):
        assert resolve_profile_path(path) == Path(path)
    assert resolve_profile_path("~/ana") == Path.home() / "ana"
    with pytest.raises(ProfileError, match="empty"):
        resolve_profile_path(" ")


@pytest.mark.parametrize("byte_columns", [0, 3000])
def test_example_saved_from_another_thread_round_trips_exactly(byte_columns):
    saved = create_example(7, byte_columns, EventKind.DRAG_END)
    with Profile("me") as profile, ThreadPoolExecutor(1) as pool:
        pool.submit(profile.save, "mesh", "desk", [saved], []).result()
    with Profile("me") as profile:
        (loaded,) = profile.load_examples("mesh", "desk")
    assert (loaded.serial, loaded.kind, loaded.point) == (7, "drag_end", saved.point)
    assert (loaded.byte_columns, loaded.observations.dtype, profile.skipped_count) == (byte_columns, "f4", 0)
    assert np.array_equal(loaded.observations, saved.observations)
    assert np.array_equal(loaded.priors, saved.priors)
    assert {file.stat().st_mode & 0o777 for file in profile.path.parent.iterdir()} == {0o600}
    assert profile.path.parent.stat().st_mode & 0o777 == 0o700


def test_stored_row_has_the_layout_of_format_1():
    example = TrainingExample(3, EventKind.KEY, (-0.0, 0.5), np.float32([[1.5, 7, 255]]), np.array([0.25]), 2)
    with Profile("me") as profile:
        profile.save("mesh", "desk", [example])
    blobs = struct.pack("<d", 0.25), struct.pack("<f", 1.5), b"\x07\xff"
    checksum = zlib.crc32(struct.pack("<3d", 3, 0, 0.5) + b"key" + b"".join(blobs))
    with closing(sqlite3.connect(profile.path)) as database:
        rows = database.execute("SELECT * FROM lessons").fetchall()
    assert rows == [("mesh", "desk", 3, "key", 0, 0.5, *blobs, checksum)]
    header = profile.path.read_bytes()
    assert (header[60:64], header[68:72]) == (b"\0\0\0\1", b"PACE")  # user_version, application_id


@pytest.mark.parametrize(
    "changes",
    [
        {"point": (np.nan, 0.5)},
        {"priors": np.array([np.inf, 1])},
        {"observations": np.full((2, 3), np.nan, np.float32)},
        {"priors": np.ones(3)},
        {"priors": np.ones(0), "observations": np.ones((0, 3), np.float32)},
    ],
)
def test_invalid_example_fails_the_whole_save(path, changes):
    with Profile(path) as profile, pytest.raises(ProfileError, match=r"cannot write .* event 6"):
        profile.save("mesh", "desk", [create_example(5), replace(create_example(6, 0), **changes)], [0])
    assert load_serials(path) == [0, 1, 2, 3, 4]


def test_examples_load_in_serial_order_and_the_next_serial_follows_the_highest(path):
    with Profile(path) as profile:
        profile.save("mesh", "desk", [create_example(serial) for serial in (10**12, 7, 4, 6)], [1, 6])
        keys = [("mesh", "desk"), ("mesh", "sofa"), ("dlib", "desk")]
        assert [profile.get_next_serial(*key) for key in keys] == [10**12 + 1, 0, 0]
    assert load_serials(path) == [0, 2, 3, 4, 7, 10**12]


def test_example_dropped_during_loading_is_omitted(path):
    with Profile(path) as profile:
        examples = profile.load_examples("mesh", "desk")
        assert next(examples).serial == 0
        profile.save("mesh", "desk", [], [2])
        assert [example.serial for example in examples] == [1, 3, 4]


@pytest.mark.parametrize("key", [("mesh", "sofa'; DROP TABLE lessons; --"), ("dlib", "desk")])
def test_sources_and_setups_are_independent(path, key):
    with Profile(path) as profile:
        profile.save(*key, [create_example(1)], [2])
        assert [example.serial for example in profile.load_examples(*key)] == [1]
        assert profile.load_cached_model(*key, "v1") is None
        profile.save_cached_model(*key, "v1", b"another model")
    assert (load_serials(path), load_model(path)) == ([0, 1, 2, 3, 4], CACHED_MODEL)


@pytest.mark.parametrize(("setup", "remaining"), [("desk", {("mesh", "sofa"): 1}), (None, {})])
def test_clear_covers_every_source_of_one_setup_or_of_all(path, setup, remaining):
    with Profile(path) as profile:
        for key in ("dlib", "desk"), ("mesh/paper", "desk"), ("mesh", "sofa"):
            profile.save(*key, [create_example(1)])
            profile.save_cached_model(*key, "v1", b"model")
        profile.clear(setup)
        assert profile.count_examples() == remaining
        assert profile.load_cached_model("dlib", "desk", "v1") is None
        assert bool(profile.load_cached_model("mesh", "sofa", "v1")) == bool(remaining)


def test_cached_model_is_replaced_and_needs_its_tag(path):
    with Profile(path) as profile:
        profile.save_cached_model("mesh", "desk", "v2", b"newer")
        assert [profile.load_cached_model("mesh", "desk", tag) for tag in ("v1", "v2")] == [None, b"newer"]


def test_dropped_examples_and_cleared_models_are_erased_from_the_file(path):
    assert get_pixel_bytes(2) in path.read_bytes()
    with Profile(path) as profile:
        profile.save("mesh", "desk", [], [2])
        assert get_pixel_bytes(2) not in path.read_bytes()
        profile.clear("desk")
    assert CACHED_MODEL not in path.read_bytes() and get_pixel_bytes(3) not in path.read_bytes()


def test_hard_link_to_a_new_profile_is_locked(home):
    with Profile(home / "new.pace") as profile, pytest.raises(ProfileError, match="in use"):
        (home / "hard.pace").hardlink_to(profile.path)
        Profile(home / "hard.pace")


def test_second_writer_is_refused_under_any_name_but_a_reader_is_not(path, home):
    (home / "link.pace").symlink_to(path)
    (home / "hard.pace").hardlink_to(path)
    other = profiles.copy_profile(path, home / "other.pace")
    with Profile(path):
        for write in (
            Profile,
            profiles.delete_profile,
            lambda link: profiles.copy_profile(other, link, True),
        ):
            for name in ("link", "hard"):
                with pytest.raises(ProfileError, match=rf"{name}\.pace is in use"):
                    write(home / f"{name}.pace")
        assert profiles.summarise_profile(path).events == 5
        assert load_serials(profiles.copy_profile(path, home / "copy.pace")) == [0, 1, 2, 3, 4]


def test_empty_file_becomes_a_profile_and_a_directory_is_refused(home):
    (home / "empty.pace").touch()
    assert load_serials(home / "empty.pace") == []
    (home / "directory").mkdir()
    with pytest.raises(ProfileError, match="not a file"):
        Profile(home / "directory")
    assert not (home / "directory.lock").exists()


def test_save_on_a_full_disk_loses_nothing_and_can_be_repeated(path):
    limits, added = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        [create_example(serial) for serial in (5, 6, 7)],
    )
    with Profile(path) as profile:
        resource.setrlimit(resource.RLIMIT_FSIZE, (path.stat().st_size, limits[1]))
        try:
            with pytest.raises(ProfileError, match="cannot write"):
                profile.save("mesh", "desk", added, [0])
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert len(list(profile.load_examples("mesh", "desk"))) == 5
        profile.save("mesh", "desk", added, [0])
    assert load_serials(path) == [1, 2, 3, 4, 5, 6, 7]


KILLED_WRITER = """
import os, sys
from dataclasses import replace
from pace_core.profiles.store import Profile
profile = Profile(sys.argv[1])
first = next(profile.load_examples("mesh", "desk"))
def generate_examples():
    yield from (replace(first, serial=serial) for serial in range(1000))
    os.kill(os.getpid(), 9)
profile.save("mesh", "desk", generate_examples())
"""


@pytest.mark.slow
def test_transaction_of_a_killed_writer_is_rolled_back_even_by_a_reader(path, caplog):
    size = path.stat().st_size
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, path]).returncode == -signal.SIGKILL
    assert path.stat().st_size > size
    assert profiles.summarise_profile(path).events == 5
    assert load_serials(path) == [0, 1, 2, 3, 4]
    assert caplog.messages == []
