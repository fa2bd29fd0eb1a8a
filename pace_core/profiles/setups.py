"""Selecting one of a profile's calibrations, and explaining why the others are not used."""

from collections.abc import Mapping, Sequence

ExampleCounts = Mapping[tuple[str, str], int]  # by source and setup
MAX_LISTED_CALIBRATIONS = 8


def select_setup(counts: ExampleCounts, source: str, names: Sequence[str]) -> str:
    """Of several names for one setup, return the one with the most examples, or else the first."""
    stored_names = {setup for _, setup in counts}  # so that every preset uses the same name
    return max(names, key=lambda name: (counts.get((source, name), 0), name in stored_names))


def describe_mismatch(counts: ExampleCounts, source: str, setup: str) -> str:
    """Return a message if there are calibrations but none for `source` and `setup`, and else ""."""
    if not counts or (source, setup) in counts:
        return ""
    keys = sorted(counts, key=lambda key: -counts[key])[:MAX_LISTED_CALIBRATIONS]
    stored = "; ".join(f"{counts[key]} events for {_format_options(*key)}" for key in keys)
    return (
        f"the profile has no calibration for {_format_options(source, setup)}, so a new one begins."
        f" It has {stored}. To use one from the same camera and monitor, start with its options"
    )


def _format_options(source: str, setup: str) -> str:
    """A `source` is the landmark back end or another tracker, then "/" and any other preset."""
    tracker, _, preset = source.partition("/")
    if tracker == "infrared":
        return f"pace ir run with the --eye and model file of {setup!r}"
    landmarks = (
        "" if tracker == "mesh" else f" --landmarks {tracker}" if tracker == "dlib" else f" ({tracker!r})"
    )
    return f"--setup {setup!r}" + (f" --preset {preset}" if preset else "") + landmarks
