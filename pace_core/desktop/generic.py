"""The platform module for macOS and Windows, where pynput reports clicks and there is no caret."""

from typing import NoReturn

from pace_core.errors import PaceError

ACCESS_DENIED = "there is no permission: on macOS, allow it under Privacy & Security, Accessibility"


def check_session() -> None:
    """These platforms have no precondition for listening."""


def open_caret_source() -> NoReturn:
    raise PaceError("PACE can find the caret on Linux only")


def open_focus_tracker() -> None:
    """These platforms do not report password fields."""
