"""The daemon: its stages, hub, protocol, client and configuration, for any frame source and engine."""

from pace_core.live.client import Client

__all__ = ["Client"]
