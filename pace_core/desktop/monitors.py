"""The desktop's monitors, and the selection of one."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import screeninfo

from pace_core.errors import InputError
from pace_core.screen import Screen

if TYPE_CHECKING:
    from pace_core.desktop.randr import MonitorWatcher


@dataclass(frozen=True, slots=True)
class Monitor:
    """`screen` is in the physical pixels that clicks are reported in, whatever the desktop's scaling.

    `identity` is part of a setup's name. By default it depends on the orientation and the physical size, but
    not the resolution or origin. `dataclasses.replace` keeps it.
    """

    name: str
    screen: Screen
    primary: bool = False
    identity: str = ""

    def __post_init__(self) -> None:
        size = " {:.0f}x{:.0f} mm".format(*self.screen.size_mm) if self.screen.size_mm else ""
        orientation = " portrait" if self.screen.height > self.screen.width else ""
        object.__setattr__(self, "identity", self.identity or self.name + size + orientation)

    def __str__(self) -> str:
        screen = self.screen
        return "{} {}x{}{:+}{:+}".format(self.name, screen.width, screen.height, *screen.origin)


def find_monitors() -> list[Monitor]:
    """Return the monitors from left to right, or an empty list if there is no display."""
    try:
        records = sorted(screeninfo.get_monitors(), key=lambda record: (record.x, record.y))
    except screeninfo.ScreenInfoError:
        return []
    monitors = []
    for index, record in enumerate(records):
        if record.width > 0 and record.height > 0:
            size_mm = (record.width_mm, record.height_mm) if record.width_mm and record.height_mm else None
            screen = Screen(record.width, record.height, (record.x, record.y), size_mm)
            monitors.append(Monitor(record.name or f"monitor-{index}", screen, bool(record.is_primary)))
    return monitors


class PollingWatcher:
    """Stands in where changes are not announced."""

    def poll_changes(self) -> bool:
        return True

    def close(self) -> None:
        pass


def create_monitor_watcher() -> "PollingWatcher | MonitorWatcher":
    """Return an object whose `poll_changes` tells whether to call `find_monitors` again."""
    if sys.platform != "linux":
        return PollingWatcher()
    from pace_core.desktop.randr import MonitorWatcher

    return MonitorWatcher()


def select_monitor(monitors: Sequence[Monitor], name_or_index: str | None = None) -> Monitor:
    """Return the monitor with this name or index, counted from 0 at the left; by default the primary one."""
    if not monitors:
        raise InputError("no display was found: give the screen's size, as in --screen 1920x1080")
    if name_or_index is None:
        return next((monitor for monitor in monitors if monitor.primary), monitors[0])
    for index, monitor in enumerate(monitors):
        if name_or_index.lower() in (str(index), monitor.name.lower()):
            return monitor
    raise InputError(f"there is no monitor {name_or_index!r}: choose from {format_monitors(monitors)}")


def format_monitors(monitors: Sequence[Monitor]) -> str:
    return ", ".join(f"{index} ({monitor})" for index, monitor in enumerate(monitors))
