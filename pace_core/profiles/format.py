"""The profile file: its SQLite schema, the encoding of a training example, and opening and creating it."""

import operator
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from pace_core.errors import ProfileError
from pace_core.files import atomic_write
from pace_core.samples import EventKind
from pace_core.training_example import TrainingExample

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"PACE")
# Writers and readers block each other, and exporting the largest profile takes a few seconds.
BUSY_TIMEOUT_S = 20.0

CREATE_EXAMPLES = (
    "CREATE TABLE lessons (source TEXT NOT NULL, setup TEXT NOT NULL, serial INTEGER NOT NULL,"
    " kind TEXT NOT NULL, x REAL NOT NULL, y REAL NOT NULL, priors BLOB NOT NULL, floats BLOB NOT NULL,"
    " bytes BLOB NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (source, setup, serial))"
)
CREATE_MODELS = (
    "CREATE TABLE models (source TEXT NOT NULL, setup TEXT NOT NULL, tag TEXT NOT NULL,"
    " checksum INTEGER NOT NULL, model BLOB NOT NULL, PRIMARY KEY (source, setup))"
)
# Statements name their columns, because a database tool may have added or reordered some.
EXAMPLE_COLUMNS = "source, setup, serial, kind, x, y, priors, floats, bytes, checksum"
SELECT_EXAMPLES = f"SELECT {EXAMPLE_COLUMNS} FROM lessons"
INTO_EXAMPLES = f"INTO lessons ({EXAMPLE_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
SELECT_MODELS = "SELECT source, setup, tag, checksum, CAST(model AS BLOB) FROM models"
INTO_MODELS = "INTO models (source, setup, tag, checksum, model) VALUES (?, ?, ?, ?, ?)"

Row = tuple[Any, ...]


def encode_row(source: str, setup: str, example: TrainingExample) -> Row:
    """Return the values of `EXAMPLE_COLUMNS`."""
    _validate_example(example)
    float_columns = example.observations.shape[1] - example.byte_columns
    fields: Row = (
        int(example.serial),
        example.kind.value,
        *(float(coordinate) + 0.0 for coordinate in example.point),  # SQLite reads -0.0 back as 0.0
        example.priors.astype("<f8").tobytes(),
        example.observations[:, :float_columns].astype("<f4").tobytes(),
        example.observations[:, float_columns:].astype(np.uint8).tobytes(),
    )
    return (source, setup, *fields, _compute_checksum(*fields))


def decode_row(row: Row) -> TrainingExample | None:
    """Invert `encode_row`. Return None for a damaged row."""
    with suppress(ValueError, TypeError):
        source, setup, serial, kind, x, y, prior_blob, float_blob, byte_blob, checksum = row
        if isinstance(source, str) and isinstance(setup, str) and checksum == _compute_checksum(*row[2:-1]):
            priors = np.frombuffer(prior_blob, "<f8").astype(np.float64)
            floats = np.frombuffer(float_blob, "<f4").reshape(len(priors), -1)
            pixels = np.frombuffer(byte_blob, np.uint8).reshape(len(priors), -1)
            observations = np.hstack([floats, pixels], dtype=np.float32)
            example = TrainingExample(serial, EventKind(kind), (x, y), observations, priors, pixels.shape[1])
            _validate_example(example)
            return example
    return None


def _compute_checksum(serial: int, kind: str, x: float, y: float, *blobs: bytes) -> int:
    """Return the CRC-32 of a row's values, which SQLite's integrity check does not cover."""
    numbers = np.array([operator.index(serial), x, y], "<f8")
    return zlib.crc32(b"".join([numbers.tobytes(), str(kind).encode(), *blobs]))


def _validate_example(example: TrainingExample) -> None:
    if not 0 < len(example.priors) == len(example.observations):
        raise ValueError(f"event {example.serial} needs one prior for each of its observations")
    if not all(np.isfinite(array).all() for array in (example.point, example.priors, example.observations)):
        raise ValueError(f"event {example.serial} holds a number that is not finite")


def get_result_code(error: Exception) -> int:
    """Return SQLite's primary result code, or 0 for an error from elsewhere."""
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


@contextmanager
def wrap_errors(summary: str) -> Iterator[None]:
    """Convert file, SQLite and encoding errors to a ProfileError that starts with `summary`."""
    try:
        yield
    except (sqlite3.Error, OSError, ValueError, TypeError, OverflowError) as error:
        reason = " ".join(str(error).split())
        if get_result_code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            reason = "it is locked by another program: close that program, and try again"
        elif get_result_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            reason = f"it is damaged or is not a PACE profile, and was left as it is ({reason})"
        raise ProfileError(f"{summary}: {reason}") from error


def connect(path: Path) -> sqlite3.Connection:
    """Open an existing profile, whether damaged or not. Raise ProfileError for any other file."""
    with wrap_errors(f"cannot open the profile {path}"), ExitStack() as cleanup:
        if not path.is_file():
            raise ValueError("it is not a file" if path.exists() else "there is no such file")
        # Readers need mode=rw too, so that SQLite can roll back the transaction of a killed writer.
        uri = f"{path.absolute().as_uri()}?mode=rw"
        database = sqlite3.connect(uri, timeout=BUSY_TIMEOUT_S, uri=True, check_same_thread=False)
        cleanup.callback(database.close)
        database.text_factory = lambda text: text.decode(errors="replace")  # damage must not end a query
        # With writable_schema, SQLite reads the header and schema of a truncated file.
        for pragma in ("trusted_schema=OFF", "secure_delete=ON", "writable_schema=ON"):
            database.execute(f"PRAGMA {pragma}")
        _check_format(database, path)
        database.execute("PRAGMA writable_schema=RESET")
        cleanup.pop_all()
    return database


def _check_format(database: sqlite3.Connection, path: Path) -> None:
    (version,) = database.execute("PRAGMA user_version").fetchone()
    if database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,) or version < 1:
        raise ProfileError(f"{path} is not a PACE profile, and was left as it is")
    if version > FORMAT_VERSION:
        raise ProfileError(
            f"the profile {path} has format {version}, newer than this PACE's {FORMAT_VERSION}: upgrade PACE"
        )
    # A trigger, or a view or virtual table under one of PACE's names, would run SQL from the file.
    condition = "type = 'trigger' OR lower(name) IN ('lessons', 'models') AND rootpage = 0"
    for kind, name in database.execute(f"SELECT type, name FROM sqlite_master WHERE {condition}").fetchall():
        raise ValueError(f"PACE does not run the {kind} {name!r} among its tables: drop it with sqlite3")


@contextmanager
def create_database(path: Path) -> Iterator[sqlite3.Connection]:
    """Yield an empty profile with mode 600, which atomically replaces `path` when the block succeeds."""
    with wrap_errors(f"cannot write the profile {path}"):
        path.resolve().parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic_write(path, "wb", private=True) as file:
            with closing(sqlite3.connect(file.name)) as database, database:
                create_tables(database)
                yield database
            delete_journals(path)  # SQLite would apply the old file's journal to the new file


def create_tables(database: sqlite3.Connection) -> None:
    """Begin a transaction that makes an empty database a profile."""
    database.executescript(
        f"PRAGMA journal_mode=MEMORY; BEGIN; {CREATE_EXAMPLES}; {CREATE_MODELS};"
        f"PRAGMA application_id={APPLICATION_ID}; PRAGMA user_version={FORMAT_VERSION}"
    )


def count_examples(database: sqlite3.Connection) -> dict[tuple[str, str], int]:
    """Return the number of rows, damaged ones included, by source and setup."""
    rows = database.execute("SELECT source, setup, count(*) FROM lessons GROUP BY source, setup")
    return {(str(source), str(setup)): count for source, setup, count in rows}


def delete_journals(path: Path) -> None:
    for suffix in ("-journal", "-wal", "-shm"):
        Path(f"{path.resolve()}{suffix}").unlink(missing_ok=True)
