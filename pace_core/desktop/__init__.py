"""Desktop input and geometry: clicks, the text caret and monitors."""

from pace_core.desktop.listener import InputListener
from pace_core.desktop.monitors import Monitor, find_monitors, select_monitor

__all__ = ["InputListener", "Monitor", "find_monitors", "select_monitor"]
