"""Size-limited reads, and writes that a crash or a full disk cannot leave incomplete."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

from pace_core.errors import InputError, LimitError

StrPath = str | os.PathLike[str]


def check_size(path: StrPath, size: int, limit: int, description: str) -> None:
    """Raise LimitError if `size` exceeds `limit`, both in bytes. `description` is such as "a profile"."""
    if size > limit:
        limit_text = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} kB"
        raise LimitError(f"{path} is over the limit of {limit_text} for {description}")


def read_bounded(path: StrPath, limit: int, description: str) -> bytes:
    """Return the content of a file or pipe, reading at most `limit + 1` bytes. See `check_size`."""
    with Path(path).open("rb") as file:
        content = file.read(limit + 1)
    check_size(path, len(content), limit, description)
    return content


@contextmanager
def atomic_write(
    path: StrPath, mode: str = "w", *, private: bool = False, max_mode: int = 0o777
) -> Iterator[IO[Any]]:
    """Yield a temporary file, which replaces `path` only if the block succeeds.

    `mode` is "w" (UTF-8 text) or "wb". Missing directories are created. A `private` file has mode 600;
    otherwise a replaced file keeps its permissions, limited to `max_mode`.
    A pipe or device is written directly.
    """
    options: dict[str, Any] = {} if "b" in mode else {"encoding": "utf-8", "newline": ""}
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a directory: name a file to write")
    if path.exists() and not path.is_file():
        with path.open(mode, **options) as stream:
            yield stream
        return
    target = path.resolve()
    permissions = 0o600 if private else target.stat().st_mode & 0o777 if target.exists() else 0o666
    permissions &= max_mode
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target.with_name(f".{target.name[:40]}.{secrets.token_hex(4)}.part")
    try:
        with open(temporary_path, mode, opener=partial(os.open, mode=permissions), **options) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary_path)):
            raise OSError(error.errno, error.strerror, str(path)) from None
        raise
    finally:
        temporary_path.unlink(missing_ok=True)


class AppendFile:
    """A new file with mode 600. Writes are unbuffered, and one that fails is rolled back."""

    def __init__(self, path: Path) -> None:
        self._file = open(path, "xb", buffering=0, opener=partial(os.open, mode=0o600))  # noqa: SIM115
        self.size = 0  # bytes

    def write(self, record: str | bytes) -> None:
        data = record.encode(errors="replace") if isinstance(record, str) else record
        try:
            written_count = 0
            while written_count < len(data):
                written_count += self._file.write(data[written_count:])
        except OSError as error:
            self._file.seek(self._file.truncate(self.size))
            raise OSError(error.errno, error.strerror, str(self._file.name)) from None
        self.size += len(data)

    def close(self) -> None:
        self._file.close()
