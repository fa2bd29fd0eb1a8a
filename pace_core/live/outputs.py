"""The thread whose asyncio loop runs all outputs."""

import asyncio
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import AsyncExitStack, contextmanager

from pace_core.live.hub import Hub, Output


@contextmanager
def run_outputs(hub: Hub, outputs: Sequence[Output]) -> Iterator[None]:
    """Start the outputs in order on a new loop, and stop them on exit. Propagates an error from `start`."""
    started: Future[None] = Future()
    stop_requested: Future[None] = Future()

    async def serve_outputs() -> None:
        async with AsyncExitStack() as stack:
            try:
                for output in outputs:
                    await output.start(hub)
                    stack.push_async_callback(output.stop)
            except Exception as error:
                started.set_exception(error)
                return
            started.set_result(None)
            await asyncio.wrap_future(stop_requested)

    thread = threading.Thread(target=asyncio.run, args=(serve_outputs(),), name="pace-outputs", daemon=True)
    thread.start()
    try:
        started.result()
        yield
    finally:
        stop_requested.set_result(None)
        thread.join()
