"""The lock that gives a profile one writer, under all of its names."""

import struct
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from pace_core.errors import ProfileError
from pace_core.profiles.format import wrap_errors

LOCK_OFFSET = 1 << 40  # far from the bytes that SQLite locks


def get_lock_path(path: Path) -> Path:
    return Path(f"{path.resolve()}.lock")


@contextmanager
def lock_profile(path: Path) -> Iterator[None]:
    """Lock the path, which need not exist, and its inode, until the block exits or the process dies."""
    with ExitStack() as locks:
        with wrap_errors(f"cannot open the profile {path}"):
            if path.exists() and not path.is_file():
                raise ValueError("it is not a file")
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock = filelock.FileLock(get_lock_path(path), mode=0o600, thread_local=False)
            try:
                locks.enter_context(lock.acquire(blocking=False))
            except filelock.Timeout:
                raise _create_in_use_error(path) from None
        locks.enter_context(lock_inode(path))
        yield


@contextmanager
def lock_inode(path: Path) -> Iterator[None]:
    """On Linux, exclude writers that use a hard link. `flock` would block SQLite itself on NFS."""
    with ExitStack() as files:
        if sys.platform == "linux":
            import fcntl

            with suppress(OSError):  # a missing or read-only file has no writer
                file = files.enter_context(path.open("r+b"))
                try:
                    fcntl.fcntl(
                        file, fcntl.F_OFD_SETLK, struct.pack("hhqqq", fcntl.F_WRLCK, 0, LOCK_OFFSET, 1, 0)
                    )
                except BlockingIOError:
                    raise _create_in_use_error(path) from None
        yield


def _create_in_use_error(path: Path) -> ProfileError:
    return ProfileError(f"the profile {path} is in use: stop the other PACE that has it")
