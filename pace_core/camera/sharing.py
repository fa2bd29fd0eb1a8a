"""Detects the other processes that open a device file, on Linux."""

import ctypes
import errno
import os
import select
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_IN_OPEN = 0x20


def find_users(path: Path) -> dict[int, str]:
    """Return the name, by process id, of each process that has `path` open and that this user can inspect."""
    users, target = {}, str(path.resolve())
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError), os.scandir(process / "fd") as descriptors:
            if any(_read_link(descriptor.path) == target for descriptor in descriptors):
                users[int(process.name)] = (process / "comm").read_text(errors="replace").strip()
    return users


@contextmanager
def lock_device(path: Path) -> Iterator[None]:
    """Raise OSError with EBUSY if another PACE process holds the lock.

    Without it, two that wait for one camera would take it from each other with each attempt to open it.
    """
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as lock:
        try:
            lock.bind(f"\0pace-camera-{path.stat().st_rdev}")  # an abstract name, which ends with the process
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise OSError(errno.EBUSY, os.strerror(errno.EBUSY)) from None
        yield


@contextmanager
def watch_opens(path: Path) -> Iterator[Callable[[], bool]]:
    """Yield a function that tells whether `path` has been opened since. It is false if inotify fails."""
    libc, poller = ctypes.CDLL(None), select.poll()
    if (fd := libc.inotify_init1(os.O_CLOEXEC)) < 0:
        yield lambda: False
        return
    try:
        libc.inotify_add_watch(fd, bytes(path), _IN_OPEN)
        poller.register(fd, select.POLLIN)
        # A removed file also causes an event, whose mask is the second of four 32-bit fields.
        yield lambda: bool(poller.poll(0) and memoryview(os.read(fd, 16)).cast("I")[1] & _IN_OPEN)
    finally:
        os.close(fd)


def _read_link(path: str) -> str:
    try:
        return os.readlink(path)  # noqa: PTH115 (Path is several times slower, over thousands of links)
    except OSError:
        return ""
