"""The locations of profiles, and of the small state files that belong to each."""

import hashlib
import os
import re
from pathlib import Path

import platformdirs

from pace_core.errors import ProfileError
from pace_core.files import StrPath

SUFFIX = ".pace"


def get_profile_directory() -> Path:
    return platformdirs.user_data_path("pace", appauthor=False) / "profiles"


def resolve_profile_path(name_or_path: StrPath) -> Path:
    """A string with no dot or slash names a profile in the user's data directory; all else is a path."""
    if isinstance(name_or_path, str) and not re.search(r"[./\\]", name_or_path):
        if not name_or_path.strip():
            raise ProfileError("a profile's name cannot be empty")
        return get_profile_directory() / (name_or_path + SUFFIX)
    return Path(name_or_path).expanduser()


def get_state_path(profile: Path | None, suffix: str) -> Path:
    """Return a file in the user's state directory, since a profile's own directory may be read-only."""
    name = hashlib.sha256(os.fsencode(profile.resolve())).hexdigest()[:16] if profile else "no-profile"
    return platformdirs.user_state_path("pace", appauthor=False) / (name + suffix)


def append_state(path: Path, content: bytes = b"") -> None:
    """Create a state file if it is absent, and append `content`."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(content)
