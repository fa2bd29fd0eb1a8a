"""Summarising, copying and deleting profiles. Reading works while a daemon holds the profile."""

from collections import Counter, defaultdict
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from pace_core.errors import ProfileError
from pace_core.files import StrPath, check_size
from pace_core.profiles import copies
from pace_core.profiles import format as file_format
from pace_core.profiles.locking import get_lock_path, lock_profile
from pace_core.profiles.paths import SUFFIX, resolve_profile_path
from pace_core.profiles.salvage import ProfileReader

# Several times a profile with full training sets for a few cameras and monitors.
MAX_IMPORT_BYTES = 1 << 30


@dataclass(frozen=True, slots=True)
class SetupSummary:
    source: str
    setup: str
    events: int
    kinds: dict[str, int]


@dataclass(frozen=True, slots=True)
class StoredEvent:
    setup: str
    kind: str
    x: float  # fraction of the screen's width
    y: float  # fraction of the screen's height


@dataclass(frozen=True, slots=True)
class ProfileSummary:
    path: str
    format: int
    bytes: int
    events: int
    events_skipped: int
    setups: list[SetupSummary]
    points: list[StoredEvent]


def summarise_profile(profile: StrPath) -> ProfileSummary:
    path = resolve_profile_path(profile)
    with closing(ProfileReader(path)) as reader:
        rows = sorted(row[:6] for row in reader.read_rows())
    reader.log_damage()
    kind_counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for source, setup, _, kind, *_ in rows:
        kind_counts[source, setup][kind] += 1
    setups = [SetupSummary(*key, counts.total(), dict(counts)) for key, counts in kind_counts.items()]
    points = [StoredEvent(setup, kind, x, y) for _, setup, _, kind, x, y in rows]
    version, size = file_format.FORMAT_VERSION, path.stat().st_size
    return ProfileSummary(str(path), version, size, len(rows), reader.skipped_count, setups, points)


def list_setups(path: Path) -> list[str]:
    """Return the names of the setups that have rows, damaged ones included."""
    with closing(file_format.connect(path)) as database, file_format.wrap_errors(f"cannot read {path}"):
        return sorted({setup for _, setup in file_format.count_examples(database)})


def copy_profile(
    origin: StrPath, destination: StrPath, replace: bool = False, setup: str | None = None
) -> Path:
    """Copy the intact examples, all or those of `setup`, to a new profile, and return its path."""
    source, target = resolve_profile_path(origin), resolve_profile_path(destination)
    if target.exists():
        if source.exists() and source.samefile(target):
            raise ProfileError(f"{target} is the profile itself: choose another name")
        if not replace:
            raise ProfileError(f"{target} already exists: choose another name, or replace it with --force")
    with closing(ProfileReader(source)) as reader, lock_profile(target) if target.exists() else nullcontext():
        copies.register_copy(source, target)
        for file in copies.find_temporary_files(target):
            file.unlink(missing_ok=True)
        with file_format.create_database(target) as database:
            rows = (row for row in reader.read_rows() if setup in (None, row[1]))
            database.executemany(f"INSERT OR IGNORE {file_format.INTO_EXAMPLES}", rows)
    reader.log_damage()
    return target


def import_profile(file: Path, name: StrPath, replace: bool = False) -> Path:
    if file.is_file():
        check_size(file, file.stat().st_size, MAX_IMPORT_BYTES, "a profile")
    return copy_profile(file, name, replace)


def delete_profile(profile: StrPath) -> Path:
    """Delete a profile with its journals, backups and temporary files, which may be all that exists of it.

    A file whose name does not end in `.pace` must open as a profile.
    """
    path = resolve_profile_path(profile)
    if not (path.suffix == SUFFIX and path.is_file()) and (
        path.exists() or not copies.find_residual_files(path)
    ):
        file_format.connect(path).close()
    lock_path = get_lock_path(path)
    with lock_profile(path):
        file_format.delete_journals(path)
        for file in copies.find_residual_files(path):
            file.unlink(missing_ok=True)
        copies.prune_registry(path)
        for file in (path.resolve(), path):  # last, so that a killed deletion can be repeated
            file.unlink(missing_ok=True)
    lock_path.unlink(missing_ok=True)
    return path
