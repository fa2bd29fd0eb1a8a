"""One client's queue of samples and markers."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager

from pace_core import limits
from pace_core.live.messages import Marker
from pace_core.samples import Sample


class Subscription(AsyncIterator[Sample | Marker], AbstractContextManager["Subscription"]):
    """Samples and markers for one client: `with hub.subscribe() as items: async for item in items: ...`"""

    def __init__(self, registry: set["Subscription"], on_stall: Callable[[], object] | None) -> None:
        self._registry, self._on_stall = registry, on_stall
        self._backlog: deque[Sample | Marker] = deque(maxlen=limits.MAX_BACKLOG)
        self._changed = asyncio.Event()
        registry.add(self)

    def put_item(self, item: Sample | Marker) -> None:
        if self._on_stall and len(self._backlog) == limits.MAX_BACKLOG:
            self.close()
            self._on_stall()
        else:
            self._backlog.append(item)
            self._changed.set()

    def close(self) -> None:
        """End the iteration."""
        self._registry.discard(self)
        self._backlog.clear()
        self._changed.set()

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __anext__(self) -> Sample | Marker:
        while not self._backlog:
            if self not in self._registry:
                raise StopAsyncIteration
            self._changed.clear()
            await self._changed.wait()
        return self._backlog.popleft()
