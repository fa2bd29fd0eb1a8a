"""The interface through which the daemon and replay drive an engine of any tracker type."""

from pathlib import Path
from typing import Any, Protocol

import numpy as np

from pace_core.samples import Sample, Status
from pace_core.screen import Screen


class TrackingEngine(Protocol):
    """See `Engine` for the members. `parameters` is the JSON from which a replay creates the same engine."""

    screen: Screen
    setup: str
    profile_path: Path | None
    learning: bool

    @property
    def parameters(self) -> dict[str, Any]: ...
    @property
    def face_brightness(self) -> float: ...
    def push_frame(self, frame: np.ndarray, t: float, /) -> Sample: ...
    def push_features(self, vector: None, t: float, /) -> Sample: ...
    def push_event(self, kind: str, x: float, y: float, t: float, /) -> object: ...
    def status(self) -> Status: ...
    def taught(self) -> np.ndarray: ...
    def reset(self) -> None: ...
    def rewind(self) -> None: ...
