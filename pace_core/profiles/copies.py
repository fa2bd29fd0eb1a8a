"""The registry of the exports and recordings made from each profile, so that a deletion can find them."""

import logging
import os
import re
from pathlib import Path

from pace_core.profiles.paths import append_state, get_state_path
from pace_core.profiles.salvage import find_backups

REGISTRY_SUFFIX = ".copies"  # absolute paths, each ended by a null byte


def register_copy(profile: Path, copy: Path) -> None:
    """Call before `copy` is written, so that the temporary file of a killed writer can be found."""
    try:
        if copy.resolve() not in _read_registry(profile):
            append_state(get_state_path(profile, REGISTRY_SUFFIX), os.fsencode(copy.resolve()) + b"\0")
    except OSError as error:
        logging.getLogger(__name__).warning("a reset or deletion will not mention %s: %s", copy, error)


def find_copies(profile: Path) -> list[Path]:
    """Return the user's existing recordings and exports of `profile`, and the imports of those."""
    copies = [path for path in _list_descendants(profile)[1:] if os.path.exists(path)]  # noqa: PTH110
    return [path for path in copies if path.parent not in copies]


def find_residual_files(profile: Path) -> list[Path]:
    """Return the backups of `profile`, and the temporary files of its own and its copies' killed writers."""
    temporary_files = [file for path in _list_descendants(profile) for file in find_temporary_files(path)]
    return [*(find_backups(profile) if profile.resolve().parent.is_dir() else ()), *temporary_files]


def find_temporary_files(path: Path) -> list[Path]:
    """Return the files that `atomic_write` created for `path` or for one of its backups."""
    directory, name = path.resolve().parent, path.resolve().name
    stems = "|".join(
        [re.escape(name[:40]), re.escape(f"{name}.damaged-"[:40]) + r"\d*"]
    )  # as it truncates them
    files = directory.glob(".*.part")
    return [file for file in files if re.fullmatch(rf"\.({stems})\.[0-9a-f]{{8}}\.part", file.name)]


def prune_registry(profile: Path) -> None:
    """Delete the registry of a deleted profile, unless it still locates a copy."""
    if not find_copies(profile):
        get_state_path(profile, REGISTRY_SUFFIX).unlink(missing_ok=True)


def _list_descendants(profile: Path) -> list[Path]:
    """Return `profile`, then each registered copy of it or of a copy, whether or not it exists."""
    paths = [profile.resolve()]
    for path in paths:
        paths += [copy for copy in dict.fromkeys(_read_registry(path)) if copy not in paths]
    return paths


def _read_registry(profile: Path) -> list[Path]:
    registry = get_state_path(profile, REGISTRY_SUFFIX)
    entries = registry.read_bytes().split(b"\0")[:-1] if os.access(registry, os.R_OK) else []
    return [Path(os.fsdecode(entry)) for entry in entries if entry]
