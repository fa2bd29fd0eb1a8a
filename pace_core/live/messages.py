"""The requests and the status that pass through the hub."""

import math
from concurrent.futures import Future
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from pace_core.recordings.events import Marker
from pace_core.samples import Event, HeadPose, Reason, Status, nan_to_none
from pace_core.screen import Screen


@dataclass(frozen=True, slots=True)
class OwnClick:
    """A click that an application generated, or is about to generate, from the gaze."""

    x: float
    y: float
    t: float


@dataclass(frozen=True, slots=True)
class DesktopEvent:
    """An event from the desktop listener, which has not yet passed the synthetic click filter."""

    event: Event


class CommandKind(StrEnum):
    PAUSE = "pause"  # the argument is whether to pause
    LEARN = "learn"  # whether to learn
    RESET = "reset"  # whether to include all setups
    USE_PROFILE = "use_profile"  # its path
    UPDATE_STATUS = "update_status"


@dataclass(frozen=True, slots=True)
class Command:
    """The tracker completes `done` once the status shows the command's effect, or with its error."""

    kind: CommandKind
    argument: Any = None
    done: Future[None] = field(default_factory=Future, compare=False)

    def __post_init__(self) -> None:
        self.done.set_running_or_notify_cancel()  # a waiter that is cancelled must not cancel the command


Request = Event | DesktopEvent | Marker | OwnClick | Command


@dataclass(frozen=True)
class TrackerStatus:
    """The tracker's part of the status. Its field names are JSON keys, which docs/daemon.md describes."""

    engine: Status = Status(True, False, 0, math.nan, 0, 0, 0, 0)  # noqa: RUF009 (Status is frozen)
    camera: str = "starting"
    fps: float = 0.0
    latency_ms: float = math.nan
    latency_p99_ms: float = math.nan
    frames: int = 0
    frames_dropped: int = 0
    events_ignored: int = 0
    head: HeadPose | None = None
    face_brightness: float = math.nan
    fault: str = ""
    loading: bool = False
    standby: bool = False
    reason: Reason | None = None
    unusable_reason: Reason | None = None
    advice: str = ""
    taught: tuple[tuple[float, float], ...] = ()  # training points, in screen fractions
    error_history: tuple[tuple[float, int, float], ...] = ()  # elapsed seconds, events used, error in px

    def as_dict(self, screen: Screen, detail: bool) -> dict[str, Any]:
        """Return JSON-compatible values. `taught` and `error_history` are included only with `detail`."""
        fields = asdict(self.engine) | vars(self)
        fields["expected_error_deg"] = screen.to_degrees(self.engine.expected_error_px)
        fields.update(
            fault="; ".join(filter(None, (self.fault, self.engine.fault))),
            head=self.head and asdict(self.head),
        )
        for name in ("engine",) if detail else ("engine", "taught", "error_history"):
            del fields[name]
        return fields | {key: nan_to_none(value) for key, value in fields.items() if isinstance(value, float)}
