"""The transport-independent exchange between the tracker and its clients.

The tracker's thread calls `take_requests`, `publish` and `update_status`, none of which blocks on a client.
`subscribe` and `wait_for_requests` must run on the outputs' asyncio loop. All other methods are thread-safe.
"""

import asyncio
import math
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, Protocol

from pace_core import limits
from pace_core.errors import InputError, LimitError
from pace_core.live.messages import (
    Command,
    CommandKind,
    DesktopEvent,
    Marker,
    OwnClick,
    Request,
    TrackerStatus,
)
from pace_core.live.subscription import Subscription
from pace_core.samples import Event, EventKind, Sample
from pace_core.screen import Screen

if TYPE_CHECKING:
    from pace_core.live.controls import Controls

# The tracker takes requests several times per second, even without frames; a reset may take longer.
REQUEST_TIMEOUT_S = 2.0


class Output(Protocol):
    """A transport between clients and the hub. Both methods run on the outputs' loop.

    `start` returns once the output is serving, and raises PaceError or OSError if it cannot. It may add
    entries to `hub.local_status`, and messages for the user to `hub.notices`.
    """

    async def start(self, hub: "Hub") -> None: ...
    async def stop(self) -> None: ...


class Hub:
    """Times are seconds on `clock` and default to now. An invalid request raises InputError or LimitError."""

    controls: "Controls"  # set by the daemon: clients' commands go through it

    def __init__(self, screen: Screen, clock: Callable[[], float] = time.monotonic) -> None:
        self.screen, self.clock = screen, clock
        self.latest: Sample | None = None
        self.local_status: dict[str, Any] = {}  # sent only on the local socket, so it may hold secrets
        self.notices: list[str] = []  # printed at start-up
        self._lock = threading.RLock()
        self._requests: list[Request] = []
        self._status_is_stale = False  # requests were taken after the last `update_status`
        self._event_limiter = limits.RateLimiter(limits.MAX_EVENTS_PER_S, clock)
        self._tracker_status = TrackerStatus()
        self.learning_enabled, self._freeze_count, self.paused = True, 0, False
        self._client_counts: Counter[str] = Counter()
        self._subscriptions: set[Subscription] = set()
        self._loop: asyncio.AbstractEventLoop | None = None

    @property
    def has_clients(self) -> bool:
        with self._lock:
            return bool(self._subscriptions or self._client_counts.total())

    def subscribe(self, on_stall: Callable[[], object] | None = None) -> Subscription:
        """If the reader falls MAX_BACKLOG items behind, the subscription ends and calls `on_stall`, which
        should abort the connection. Without `on_stall`, the oldest items are dropped instead."""
        self._loop = asyncio.get_running_loop()
        return Subscription(self._subscriptions, on_stall)

    @contextmanager
    def admit_client(self, output_name: str) -> Iterator[None]:
        """Count a client of the named output while it is connected."""
        with self._lock:
            if self._client_counts[output_name] >= limits.MAX_CLIENTS:
                raise LimitError(f"too many clients: the limit is {limits.MAX_CLIENTS}")
            self._client_counts[output_name] += 1
            if self._tracker_status.standby:  # its first status must wait for current frames
                self.send_command(CommandKind.UPDATE_STATUS)
        try:
            yield
        finally:
            with self._lock:
                self._client_counts[output_name] -= 1

    def send_event(
        self, kind: str, x: float, y: float, t: float | None = None, volatile: bool = False
    ) -> None:
        """Queue an event at a point in desktop pixels. A `volatile` one does not change the profile."""
        self._enqueue_event(
            Event(EventKind.parse(kind), *_validate_point(x, y), self._validate_time(t), volatile)
        )

    def send_desktop_event(self, event: Event) -> None:
        """Queue an event from the desktop listener. Over a limit it is dropped, as there is no client."""
        with suppress(LimitError):
            self._enqueue_event(DesktopEvent(event))

    def send_marker(self, text: str, t: float | None = None) -> None:
        """Queue a marker for the recording and for subscribers."""
        if len(text) > limits.MAX_MARKER_CHARS:
            raise LimitError(f"a marker is too long: the limit is {limits.MAX_MARKER_CHARS} characters")
        if any("\ud800" <= character <= "\udfff" for character in text):
            raise InputError("a marker must be valid Unicode")
        self._enqueue_request(Marker(text, self._validate_time(t)))

    def declare_own_click(self, x: float, y: float, t: float | None = None) -> None:
        """Exclude the desktop click at this point from learning, because an application generated it."""
        self._enqueue_request(OwnClick(*_validate_point(x, y), self._validate_time(t)))

    def send_command(self, kind: CommandKind, argument: object = None) -> Future[None]:
        """Queue a command, regardless of MAX_REQUESTS: a flood of events must not block the user."""
        command = Command(kind, argument)
        with self._lock:
            self._requests.append(command)
        return command.done

    def set_paused(self, paused: bool) -> Future[None]:
        with self._lock:
            self.paused = paused
            return self.send_command(CommandKind.PAUSE, paused)

    def set_learning(self, enabled: bool) -> Future[None]:
        """Set the user's switch. The engine learns only while it is on and no `freeze_learning` is active."""
        with self._lock:
            self.learning_enabled = enabled
            return self.send_command(CommandKind.LEARN, self._is_learning())

    @contextmanager
    def freeze_learning(self) -> Iterator[None]:
        """Freeze the model for a recording client, after the events queued so far. Calls may overlap."""
        self._change_freeze_count(+1)
        try:
            yield
        finally:
            self._change_freeze_count(-1)

    async def wait_for_requests(self) -> None:
        """Wait until the status reflects every event queued so far, for at most REQUEST_TIMEOUT_S."""
        if self._requests or self._status_is_stale:
            done = asyncio.wrap_future(self.send_command(CommandKind.UPDATE_STATUS))
            await asyncio.wait([done], timeout=REQUEST_TIMEOUT_S)

    def get_status(self, detail: bool = False) -> dict[str, Any]:
        """Return the JSON-compatible status. `detail` adds `taught` and `error_history`."""
        with self._lock:
            return self._tracker_status.as_dict(self.screen, detail) | {
                "paused": self.paused,
                "learning": self._is_learning(),
                "frozen_by_clients": self._freeze_count,
                "clients": self._client_counts.total(),
                "screen": asdict(self.screen),
            }

    def take_requests(self) -> list[Request]:
        """Remove and return the queued requests, in order. Call `update_status` after handling any."""
        with self._lock:
            self._status_is_stale |= bool(self._requests)
            requests, self._requests = self._requests, []
        return requests

    def publish(self, item: Sample | Marker) -> None:
        """Send an item to all subscribers. The caller's cost is independent of their number."""
        if isinstance(item, Sample):
            self.latest = item
        if self._subscriptions and self._loop:
            with suppress(RuntimeError):  # the loop has closed
                self._loop.call_soon_threadsafe(self._broadcast_item, item)

    def update_status(self, status: TrackerStatus) -> None:
        with self._lock:
            self._tracker_status, self._status_is_stale = status, False

    def _broadcast_item(self, item: Sample | Marker) -> None:
        for subscription in tuple(self._subscriptions):
            subscription.put_item(item)

    def _enqueue_event(self, event: Event | DesktopEvent) -> None:
        with self._lock:
            if not self._event_limiter.try_acquire():
                raise LimitError(f"too many events: the limit is {limits.MAX_EVENTS_PER_S} a second")
            self._enqueue_request(event)

    def _enqueue_request(self, request: Request) -> None:
        with self._lock:
            if len(self._requests) >= limits.MAX_REQUESTS:
                raise LimitError(f"request queue is full (MAX_REQUESTS={limits.MAX_REQUESTS})")
            self._requests.append(request)

    def _is_learning(self) -> bool:
        return self.learning_enabled and not self._freeze_count

    def _change_freeze_count(self, increment: int) -> None:
        with self._lock:
            self._freeze_count += increment
            self.send_command(CommandKind.LEARN, self._is_learning())

    def _validate_time(self, t: float | None) -> float:
        now = self.clock()
        if t is not None and not -limits.MAX_EVENT_LEAD_S <= now - t <= limits.MAX_EVENT_AGE_S:
            raise InputError(
                f"the time {t:g} is not within the last {limits.MAX_EVENT_AGE_S:g} s of the samples' clock,"
                f" which reads {now:.3f}: give seconds on that clock, or omit the time"
            )
        return now if t is None else t


def _validate_point(x: float, y: float) -> tuple[float, float]:
    if not (math.isfinite(x) and math.isfinite(y)):
        raise InputError(f"a point must be two finite numbers, not {x}, {y}")
    return float(x), float(y)
