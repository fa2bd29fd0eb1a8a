"""The two WebSocket routes: the daemon's messages, and the page's target runs."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any

from aiohttp import WSMsgType, web

from pace_core import limits
from pace_core.errors import InputError, LimitError
from pace_core.live.hub import Hub
from pace_core.live.protocol import ClientSession, encode_message
from pace_core.serve.target_runs import resolve_target_count, run_targets
from pace_core.serve.targets import Point

CLOSE_TIMEOUT_S = 1.0
# A responsive page acknowledges a target within two frames.
ACKNOWLEDGE_TIMEOUT_S = 10.0


async def serve_messages(hub: Hub, request: web.Request) -> web.WebSocketResponse:
    async with _accept_socket(request) as (socket, abort):
        await ClientSession(hub, "web", socket.send_str, abort).run(_receive_messages(socket))
    return socket


class TargetRunHandler:
    """Allows one run at a time, and stores its outcome in `local_status["last_targets"]` for the CLI."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._is_running = False
        self._run_count = 0
        hub.local_status["last_targets"] = None

    async def handle_request(self, request: web.Request) -> web.WebSocketResponse:
        async with _accept_socket(request) as (socket, _):
            try:
                mode = request.query.get("mode", "")
                count = resolve_target_count(mode, request.query.get("targets"))
                if self._is_running:
                    raise InputError("another page is showing targets")
                outcome = await self._execute_run(socket, mode, count)
            except InputError as error:
                outcome = {"error": str(error)}
            with suppress(OSError):
                await socket.send_str(encode_message({"type": "end"} | outcome))
        return socket

    async def _execute_run(self, socket: web.WebSocketResponse, mode: str, count: int) -> dict[str, Any]:
        acknowledged = asyncio.Event()

        async def show_target(point: Point, seconds: float, count: int) -> None:
            acknowledged.clear()
            target = {"type": "target", "x": point[0], "y": point[1], "seconds": seconds, "count": count}
            await socket.send_str(encode_message(target))
            await asyncio.wait_for(acknowledged.wait(), ACKNOWLEDGE_TIMEOUT_S)

        async def receive_acknowledgements() -> None:
            async for _ in _receive_messages(socket):
                if acknowledged.is_set():
                    break
                acknowledged.set()
            raise ConnectionAbortedError  # cancels the run, so that an invisible target is not learned

        outcome: dict[str, Any] = {"error": "the run was stopped before its end"}
        self._is_running = True
        try:
            async with asyncio.TaskGroup() as tasks:
                receiver = tasks.create_task(receive_acknowledgements())
                outcome = {"result": await run_targets(self._hub, mode, count, show_target)}
                receiver.cancel()
        except* InputError as errors:
            outcome = {"error": str(errors.exceptions[0])}
        except* OSError:
            pass
        finally:
            self._is_running = False
            self._run_count += 1
            self._hub.local_status["last_targets"] = {"number": self._run_count, "mode": mode} | outcome
        return outcome


@asynccontextmanager
async def _accept_socket(request: web.Request) -> AsyncIterator[tuple[web.WebSocketResponse, Callable]]:
    """Yield the WebSocket, and a function that aborts its connection."""
    # aiohttp's max_msg_size is exclusive.
    socket = web.WebSocketResponse(max_msg_size=limits.MAX_MESSAGE_BYTES + 1, compress=False, autoping=False)
    await socket.prepare(request)
    abort = request.transport.abort if request.transport else lambda: None
    try:
        yield socket, abort
        with suppress(OSError):
            await asyncio.wait_for(socket.close(), CLOSE_TIMEOUT_S)
    finally:
        abort()


async def _receive_messages(socket: web.WebSocketResponse) -> AsyncIterator[str | bytes]:
    """Yield the data messages. Pings are answered here, and not by aiohttp, so that they are rate-limited."""
    ping_limiter = limits.RateLimiter(limits.MAX_MESSAGES_PER_S)
    async for message in socket:
        if message.type in (WSMsgType.TEXT, WSMsgType.BINARY):
            yield message.data
        elif not ping_limiter.try_acquire():
            raise LimitError(f"too many pings: the limit is {limits.MAX_MESSAGES_PER_S} a second")
        elif message.type is WSMsgType.PING:
            await socket.pong(message.data)
