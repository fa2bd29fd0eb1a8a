"""A user's training examples on disk: the file format, the store, copying and salvage."""

from pace_core.profiles.copies import find_copies
from pace_core.profiles.management import (
    copy_profile,
    delete_profile,
    import_profile,
    list_setups,
    summarise_profile,
)

__all__ = [
    "copy_profile",
    "delete_profile",
    "find_copies",
    "import_profile",
    "list_setups",
    "summarise_profile",
]
