"""Reads the intact rows of a profile that may be damaged, and rebuilds a corrupt file from them."""

import logging
import re
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from pace_core.errors import ProfileError
from pace_core.files import atomic_write
from pace_core.profiles import format as file_format
from pace_core.profiles.format import SELECT_EXAMPLES, Row, wrap_errors

# Consecutive failed seeks that end the scan of a table: more than the rows of a full training set.
MAX_FAILED_SEEKS = 5_000
# The errors that a file's content causes. SQLITE_ERROR is a missing table or column.
DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_TOOBIG, sqlite3.SQLITE_ERROR)


@contextmanager
def suppress_damage() -> Iterator[None]:
    """Suppress the errors in `DAMAGE_CODES`. A lock or an I/O error propagates."""
    try:
        yield
    except sqlite3.Error as error:
        if file_format.get_result_code(error) not in DAMAGE_CODES:
            raise


class ProfileReader:
    """Reads one snapshot of a profile without modifying it. `read_rows` counts the damaged rows in
    `skipped_count`, and leaves `is_corrupt` true if the file fails SQLite's integrity check."""

    def __init__(self, path: Path) -> None:
        self.path, self.database = path, file_format.connect(path)
        self.skipped_count, self.is_corrupt = 0, True

    def read_rows(self) -> Iterator[Row]:
        """Yield the intact rows. Raise ProfileError if the file is corrupt and has none."""
        has_intact_row, database = False, self.database
        with wrap_errors(f"cannot read the profile {self.path}"):
            database.execute("BEGIN")
            with suppress_damage():
                self.is_corrupt = database.execute("PRAGMA integrity_check(1)").fetchall() != [("ok",)]
            for row in _salvage_rows(database) if self.is_corrupt else database.execute(SELECT_EXAMPLES):
                if row and file_format.decode_row(row):
                    has_intact_row = True
                    yield row
                else:
                    self.skipped_count += 1
        if self.is_corrupt and not has_intact_row:
            raise ProfileError(f"the profile {self.path} is damaged beyond repair, and was left as it is")

    def log_damage(self, outcome: str = "the file was left as it is") -> None:
        if self.is_corrupt or self.skipped_count:
            bound = "at least " if self.is_corrupt else ""  # the table and its index may both have lost a row
            message = "the profile %s is damaged: skipped %s%d of its events; %s"
            logging.getLogger(__name__).warning(message, self.path, bound, self.skipped_count, outcome)

    def close(self) -> None:
        self.database.close()


def _salvage_rows(database: sqlite3.Connection) -> Iterator[Row | None]:
    """Yield each row that the table or its index lists, or None if it is unreadable."""
    database.execute("PRAGMA writable_schema=ON")  # lets SQLite read a truncated file
    rowids: set[int] = set()
    for order in ("source, setup, serial", "source DESC, setup DESC, serial DESC", "rowid DESC"):
        with suppress_damage():  # a scan stops at a damaged page, so start from both ends
            rowids.update(row[0] for row in database.execute(f"SELECT rowid FROM lessons ORDER BY {order}"))
    # Each seek in the table starts at its root, and so can reach the pages between two damaged ones.
    start = highest = 0
    while (start := max(start, highest) + 1) < min(highest + MAX_FAILED_SEEKS, 2**63):
        with suppress_damage():
            (rowid,) = database.execute("SELECT min(rowid) FROM lessons WHERE rowid >= ?", [start]).fetchone()
            if rowid is None:
                break
            rowids.add(rowid)
            highest = max(highest, rowid)
    for rowid in rowids:
        row = None
        with suppress_damage():
            row = database.execute(f"{SELECT_EXAMPLES} WHERE rowid = ?", (rowid,)).fetchone()
        yield row


def rebuild_profile(path: Path) -> Path:
    """Copy a corrupt profile to a new backup file, then replace it with its intact rows. Return the backup.

    The caller holds the writer's lock. Cached models are dropped, since the serials of lost rows may recur.
    """
    backup = Path(f"{path.resolve()}.damaged-{max(find_backups(path).values(), default=0) + 1}")
    with file_format.create_database(path) as database, closing(ProfileReader(path)) as reader:
        database.executemany(f"INSERT OR IGNORE {file_format.INTO_EXAMPLES}", reader.read_rows())
        database.commit()  # a full disk must fail here, or each retry would leave another backup
        with path.open("rb") as original, atomic_write(backup, "wb", private=True) as copy:
            shutil.copyfileobj(original, copy)
    return backup


def find_backups(path: Path) -> dict[Path, int]:
    """Return the files that `rebuild_profile` wrote for this profile, each with its number."""
    pattern = re.escape(f"{path.resolve()}.damaged-") + r"(\d+)"
    matches = (re.fullmatch(pattern, str(file)) for file in path.resolve().parent.iterdir())
    return {Path(match[0]): int(match[1]) for match in matches if match}
