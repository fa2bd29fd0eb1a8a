"""Size-limited reads, atomic writes and append-only files."""

import errno
import os
import resource
from contextlib import closing, contextmanager

import pytest

from pace_core import InputError, LimitError
from pace_core.files import AppendFile, atomic_write, check_size, read_bounded


@contextmanager
def limit_file_size(size):
    """Simulate a full disk: a write past `size` bytes stores the part that fits, and then fails."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


@pytest.fixture
def path(tmp_path):
    umask = os.umask(0o022)
    yield tmp_path / "gaze.csv"
    os.umask(umask)


@pytest.mark.parametrize(("limit", "limit_text"), [(3 * 1024, "3 kB"), (5 * 1024 * 1024, "5 MB")])
def test_size_limit_is_inclusive_and_stated(limit, limit_text):
    check_size("a.json", limit, limit, "a model")
    with pytest.raises(LimitError, match=f"^a.json is over the limit of {limit_text} for a model$"):
        check_size("a.json", limit + 1, limit, "a model")


def test_bounded_read_rejects_one_byte_too_many(path):
    path.write_bytes(b"12345")
    assert read_bounded(path, 5, "a table") == b"12345"
    with pytest.raises(LimitError, match="for a table"):
        read_bounded(path, 4, "a table")


def test_atomic_write_is_invisible_until_it_is_synced(path, monkeypatch):
    path = path.parent / "new" / "directory" / ("n" * 255)
    synced = []
    monkeypatch.setattr(os, "fsync", lambda file: synced.append((os.fstat(file).st_size, path.exists())))
    with atomic_write(path) as file:
        file.write("é\r\n")
    assert synced == [(4, False)]
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"\xc3\xa9\r\n"]


@pytest.mark.parametrize(
    ("old_mode", "private", "expected"),
    [(None, False, 0o644), (None, True, 0o600), (0o640, False, 0o640), (0o644, True, 0o600)],
)
def test_atomic_write_sets_or_keeps_permissions(path, old_mode, private, expected):
    if old_mode:
        path.touch(old_mode)
    with atomic_write(path, "wb", private=private) as file:
        file.write(b"\xff")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"\xff", expected)


def test_failed_atomic_write_keeps_the_old_file_and_names_it(path):
    path.write_text("old")
    with pytest.raises(OSError) as raised, limit_file_size(100), atomic_write(path) as file:
        file.write("new" * 100)
    assert (raised.value.errno, raised.value.filename) == (errno.EFBIG, str(path))
    with pytest.raises(FileNotFoundError, match="absent"), atomic_write(path):
        path.with_name("absent").read_text()
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [("gaze.csv", "old")]


def test_atomic_write_follows_a_symbolic_link(path):
    link = path.with_name("link")
    link.symlink_to(path)
    with atomic_write(link) as file:
        file.write("new")
    assert link.is_symlink() and path.read_text() == "new"


def test_atomic_write_streams_to_a_pipe_and_refuses_a_directory(path):
    os.mkfifo(path)
    with os.fdopen(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        with atomic_write(path) as file:
            file.write("row")
        assert path.is_fifo() and pipe.read() == "row"
    with pytest.raises(InputError, match="is a directory"), atomic_write(path.parent):
        pass


def test_append_file_is_new_private_and_unbuffered(path):
    with closing(AppendFile(path)) as file:
        file.write("é\ud800")
        file.write(b"\xff")
        assert (path.read_bytes(), file.size, path.stat().st_mode & 0o777) == (b"\xc3\xa9?\xff", 4, 0o600)
    with pytest.raises(FileExistsError):
        AppendFile(path)


def test_append_file_rolls_back_a_partial_write(path):
    with closing(AppendFile(path)) as file:
        file.write("first,")
        with pytest.raises(OSError) as raised, limit_file_size(10):
            file.write("a record that does not fit")
        assert (raised.value.filename, path.read_text()) == (str(path), "first,")
        file.write("last")
    assert (path.read_text(), file.size) == ("first,last", 10)
