"""The exceptions that PACE raises. Each message is one line that names the cause."""


class PaceError(Exception):
    """Base class of every error that a caller can handle."""


class InputError(PaceError, ValueError):
    """An argument, frame, event or file is invalid."""


class LimitError(InputError):
    """Input exceeds a documented size or rate limit."""


class DamagedFrameError(InputError):
    """A compressed frame cannot be decoded."""


class ProfileError(PaceError):
    """A profile is corrupt, in a newer format, locked, or not writable."""


class MissingExtraError(PaceError, ImportError):
    """A feature needs an optional package that is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f'{feature} needs the "{extra}" extra: run pip install -e ".[{extra}]" in the checkout'
        )
