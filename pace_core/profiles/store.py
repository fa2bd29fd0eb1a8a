"""The writer's side of a profile: storing and deleting training examples and cached models."""

import sqlite3
import threading
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import Self

from pace_core.files import StrPath
from pace_core.profiles import format as file_format
from pace_core.profiles import salvage
from pace_core.profiles.copies import find_residual_files
from pace_core.profiles.locking import lock_inode, lock_profile
from pace_core.profiles.paths import resolve_profile_path
from pace_core.training_example import TrainingExample

_WHERE_SETUP = "WHERE source = ? AND setup = ?"


class Profile:
    """Opens, creates or rebuilds a profile, and excludes other writers until `close`.

    A `temporary` one is a private copy with no file name, which not even a killed process leaves behind.
    Examples are keyed by `source` (the kind of observation), `setup` (camera and monitor) and serial.
    `skipped_count` is the number of stored events that were unreadable at open. Each write is one
    transaction, from any thread. Every failure is a ProfileError that names the file.
    """

    def __init__(self, name_or_path: StrPath, temporary: bool = False) -> None:
        self.path, self._is_temporary = resolve_profile_path(name_or_path), temporary
        self._mutex = threading.Lock()
        with ExitStack() as resources:
            (self._open_copy if temporary else self._open_file)(resources)
            self._resources = resources.pop_all()

    def count_examples(self) -> dict[tuple[str, str], int]:
        """Return the number of rows, damaged ones included, by source and setup."""
        with self._open_transaction("read") as database:
            return file_format.count_examples(database)

    def load_examples(self, source: str, setup: str) -> Iterator[TrainingExample]:
        """Yield a setup's intact examples by serial, one query each, so that writes can interleave."""
        query = f"{file_format.SELECT_EXAMPLES} {_WHERE_SETUP} AND serial = ?"
        for serial in self._load_serials(source, setup):
            with self._open_transaction("read") as database:
                row = database.execute(query, (source, setup, serial)).fetchone()
            if row and (example := file_format.decode_row(row)):
                yield example

    def get_next_serial(self, source: str, setup: str) -> int:
        """Return one more than the setup's highest serial, damaged rows included; 0 if it has none."""
        return max(self._load_serials(source, setup), default=-1) + 1

    def save(
        self,
        source: str,
        setup: str,
        added: Iterable[TrainingExample],
        dropped_serials: Iterable[int] = (),
        drop_model: bool = False,
    ) -> None:
        """Insert `added`, then delete and zero the rows of `dropped_serials`. A failure changes nothing."""
        with self._open_transaction("write") as database:
            rows = (file_format.encode_row(source, setup, example) for example in added)
            database.executemany(f"INSERT OR REPLACE {file_format.INTO_EXAMPLES}", rows)
            keys = ((source, setup, int(serial)) for serial in dropped_serials)
            database.executemany(f"DELETE FROM lessons {_WHERE_SETUP} AND serial = ?", keys)
            if drop_model:
                self._delete_cached_models(_WHERE_SETUP, source, setup)

    def clear(self, setup: str | None) -> None:
        """Delete the rows and cached models of `setup` from every source, or with None of all setups."""
        condition = "WHERE ?1 IS NULL OR setup = ?1"
        with self._open_transaction("write") as database:
            database.execute(f"DELETE FROM lessons {condition}", (setup,))
            self._delete_cached_models(condition, setup)

    def purge(self) -> None:
        """Remove the remains of deleted rows: in free pages, a write-ahead log, backups or partial copies."""
        summary = f"the events were deleted from {self.path}, but copies of them may remain"
        with self._mutex, file_format.wrap_errors(summary):
            for file in () if self._is_temporary else find_residual_files(self.path):
                file.unlink(missing_ok=True)
            self._database.execute("VACUUM")
            if self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise ValueError("another program is reading it: close that program, and try again")

    def load_cached_model(self, source: str, setup: str, tag: str) -> bytes | None:
        """Return the setup's cached model, or None if it is absent, damaged or has another `tag`."""
        with self._open_transaction("read") as database, salvage.suppress_damage():
            query = f"{file_format.SELECT_MODELS} {_WHERE_SETUP} AND tag = ?"
            for *_, checksum, blob in database.execute(query, (source, setup, tag)).fetchall():
                if blob is not None and checksum == zlib.crc32(blob):
                    return blob
        return None

    def save_cached_model(self, source: str, setup: str, tag: str, blob: bytes) -> None:
        with self._open_transaction("write") as database:
            self._delete_cached_models(_WHERE_SETUP, source, setup)
            row = (source, setup, tag, zlib.crc32(blob), blob)
            database.execute(f"INSERT {file_format.INTO_MODELS}", row)

    def close(self) -> None:
        with self._mutex:
            self._resources.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_file(self, resources: ExitStack) -> None:
        resources.enter_context(lock_profile(self.path))
        if is_new := not self.path.exists() or self.path.stat().st_size == 0:
            with file_format.create_database(self.path):
                pass
        with closing(salvage.ProfileReader(self.path)) as reader:
            deque(reader.read_rows(), maxlen=0)
        self.skipped_count = reader.skipped_count
        if reader.is_corrupt:
            reader.log_damage(f"it was rebuilt, and the original is {salvage.rebuild_profile(self.path)}")
        else:
            reader.log_damage()
        if is_new or reader.is_corrupt:
            resources.enter_context(lock_inode(self.path))
        self._database = resources.enter_context(closing(file_format.connect(self.path)))
        with suppress(sqlite3.Error):  # fails while a tool has it open in WAL mode, which `purge` covers
            self._database.execute("PRAGMA journal_mode=DELETE")  # a write-ahead log keeps evicted rows

    def _open_copy(self, resources: ExitStack) -> None:
        self._database = resources.enter_context(closing(sqlite3.connect("", check_same_thread=False)))
        with closing(salvage.ProfileReader(self.path)) as reader, self._open_transaction("copy") as database:
            file_format.create_tables(database)
            database.executemany(f"INSERT OR IGNORE {file_format.INTO_EXAMPLES}", reader.read_rows())
            with salvage.suppress_damage():
                models = () if reader.is_corrupt else reader.database.execute(file_format.SELECT_MODELS)
                database.executemany(f"INSERT OR IGNORE {file_format.INTO_MODELS}", models)
        self.skipped_count = reader.skipped_count
        reader.log_damage()

    def _load_serials(self, source: str, setup: str) -> list[int]:
        with self._open_transaction("read") as database:
            rows = database.execute(f"SELECT serial FROM lessons {_WHERE_SETUP}", (source, setup))
            # A damaged serial may have any type, or be too large to increment.
            return sorted(serial for (serial,) in rows if isinstance(serial, int) and serial < 2**62)

    def _delete_cached_models(self, condition: str, *parameters: str | None) -> None:
        """Also recreate the `models` table if it is missing or lacks a column."""
        with salvage.suppress_damage():
            self._database.execute(f"{file_format.SELECT_MODELS} LIMIT 0")
            self._database.execute(f"DELETE FROM models {condition}", parameters)
            return
        self._database.execute("DROP TABLE IF EXISTS models")
        self._database.execute(file_format.CREATE_MODELS)

    @contextmanager
    def _open_transaction(self, verb: str) -> Iterator[sqlite3.Connection]:
        with self._mutex, file_format.wrap_errors(f"cannot {verb} the profile {self.path}"), self._database:
            yield self._database
