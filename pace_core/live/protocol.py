"""The JSON protocol of the local socket and the WebSocket. docs/daemon.md lists its messages."""

import asyncio
import json
from collections.abc import AsyncIterable, Awaitable, Callable
from contextlib import ExitStack, suppress
from dataclasses import asdict
from functools import lru_cache
from typing import Any

from pace_core import limits
from pace_core.errors import InputError, LimitError, PaceError
from pace_core.live.hub import Hub
from pace_core.live.messages import Marker
from pace_core.live.subscription import Subscription
from pace_core.samples import Sample

PROTOCOL_VERSION = 1
# A client that leaves a reply unread for this long, with its buffers full, has stalled.
REPLY_TIMEOUT_S = 5.0
# A local client over the limit may still send one message within this time.
REFUSED_CLIENT_TIMEOUT_S = 1.0

Message = dict[str, Any]


def encode_message(message: Message) -> str:
    return json.dumps(message, separators=(",", ":"))


@lru_cache(maxsize=16)
def encode_item(item: Sample | Marker) -> str:
    """Encode a sample or marker. The cache makes the cost independent of the number of clients."""
    if isinstance(item, Marker):
        return encode_message({"type": "marker", "t": item.t, "text": item.text})
    return encode_message({"type": "sample"} | item.as_dict())


class ClientSession:
    """One client's connection: `await ClientSession(hub, "web", send, abort).run(incoming)`.

    `send` writes one message, and waits while the client's buffers are full. `abort` closes the connection
    immediately. A `local` client also receives `hub.local_status`.
    """

    def __init__(
        self,
        hub: Hub,
        output_name: str,
        send: Callable[[str], Awaitable[object]],
        abort: Callable[[], object],
        local: bool = False,
    ) -> None:
        self._hub, self._output_name, self._local = hub, output_name, local
        self._send, self._abort = send, abort
        self._rate_limiter = limits.RateLimiter(limits.MAX_MESSAGES_PER_S)
        self._stream: tuple[Subscription, asyncio.Task[None]] | None = None

    async def run(self, incoming: AsyncIterable[str | bytes]) -> None:
        """Reply to each message until the client disconnects or is sent a fatal error; the caller then
        closes the connection. An InputError that `incoming` raises is such a fatal error."""
        try:
            try:
                await self._serve_messages(incoming)
            except InputError as error:
                await self._send_fatal_error(error)
        except OSError:
            self._abort()
        finally:
            self._unsubscribe()

    async def _serve_messages(self, incoming: AsyncIterable[str | bytes]) -> None:
        with ExitStack() as admission:
            try:
                admission.enter_context(self._hub.admit_client(self._output_name))
            except LimitError as error:
                await self._send_fatal_error(error)
                if self._local:  # other programs must not be able to lock the user out of a pause
                    text = await asyncio.wait_for(anext(aiter(incoming), b""), REFUSED_CLIENT_TIMEOUT_S)
                    await self._send_reply(await self._create_reply(self._parse_message(text)))
                return
            hello = {"type": "hello", "protocol": PROTOCOL_VERSION, "t": self._hub.clock()}
            await self._send_reply(hello | {"screen": asdict(self._hub.screen)})
            async for text in incoming:
                await self._send_reply(await self._create_reply(self._parse_message(text)))
                await asyncio.sleep(0)  # a full input buffer must not starve the other clients

    async def _send_fatal_error(self, error: InputError) -> None:
        await self._send_reply({"type": "error", "message": str(error), "fatal": True})

    async def _send_reply(self, message: Message) -> None:
        async with asyncio.timeout(REPLY_TIMEOUT_S):
            await self._send(encode_message(message))

    def _parse_message(self, text: str | bytes) -> Message:
        if len(text) > limits.MAX_MESSAGE_BYTES:
            raise create_message_size_error()
        try:
            message = json.loads(text)
        except (ValueError, RecursionError):
            message = None
        if not isinstance(message, dict):
            raise InputError("a message must be one JSON object")
        if not self._rate_limiter.try_acquire(limits.DETAIL_COST if message.get("detail") else 1):
            raise LimitError(f"too many messages: the limit is {limits.MAX_MESSAGES_PER_S} a second")
        return message

    async def _create_reply(self, message: Message) -> Message:
        id_field = {"id": message["id"]} if isinstance(message.get("id"), str | int) else {}
        try:
            return (await self._execute_request(message) or {"type": "ok"}) | id_field
        except PaceError as error:
            return {"type": "error", "message": str(error)} | id_field

    async def _execute_request(self, message: Message) -> Message | None:
        hub = self._hub
        match message_type := _read_field(message, "type", str):
            case "subscribe":
                if not self._stream:
                    subscription = hub.subscribe(on_stall=self._abort)
                    self._stream = subscription, asyncio.create_task(self._forward_items(subscription))
            case "unsubscribe":
                self._unsubscribe()
            case "event":
                event_kind = _read_field(message, "kind", str)
                hub.send_event(event_kind, *_read_point(message), self._read_time(message))
            case "own_click":
                hub.declare_own_click(*_read_point(message), self._read_time(message))
            case "marker":
                hub.send_marker(_read_field(message, "text", str), self._read_time(message))
            case "learning":
                await hub.controls.set_learning(_read_field(message, "on", bool))
            case "pause" | "resume":
                await hub.controls.set_paused(message_type == "pause")
            case "reset":
                all_setups = (
                    "all" in message and _read_field(message, "all", bool) and self._require_local(True)
                )
                remainder = await hub.controls.reset_calibration(all_setups)
                return {"type": "ok"} | (remainder if self._local else {})
            case "use_profile":
                name = self._require_local(_read_field(message, "profile", str))
                return {"type": "ok", "notices": await hub.controls.use_profile(name)}
            case "status":
                await hub.wait_for_requests()
                status = hub.get_status(detail=bool(message.get("detail"))) | {
                    "camera": hub.controls.camera_state
                }
                return {"type": "status"} | status | (hub.local_status if self._local else {})
            case _:
                raise InputError(f"unknown message type {message_type!r:.40}")
        return None

    def _require_local(self, value: Any) -> Any:
        if not self._local:
            raise InputError("only a client of the local socket may reach other setups or profiles")
        return value

    def _read_time(self, message: Message) -> float | None:
        """Read `t`, or `age` in seconds from a client that has no access to the samples' clock."""
        if message.get("age") is not None:
            return self._hub.clock() - _read_number(message, "age")
        return None if message.get("t") is None else _read_number(message, "t")

    def _unsubscribe(self) -> None:
        if self._stream:
            subscription, task = self._stream
            subscription.close()
            task.cancel()
            self._stream = None

    async def _forward_items(self, subscription: Subscription) -> None:
        with subscription, suppress(OSError):  # `run` handles the same connection error
            async for item in subscription:
                await self._send(encode_item(item))


def create_message_size_error() -> LimitError:
    return LimitError(f"a message is too long: the limit is {limits.MAX_MESSAGE_BYTES} bytes")


def _read_field(message: Message, name: str, expected_type: type) -> Any:
    if not isinstance(message.get(name), expected_type):
        raise InputError(f'"{name}" must be {"true or false" if expected_type is bool else "a string"}')
    return message[name]


def _read_number(message: Message, name: str) -> float:
    if type(message.get(name)) in (int, float):
        with suppress(OverflowError):
            return float(message[name])
    raise InputError(f'"{name}" must be a number')


def _read_point(message: Message) -> tuple[float, float]:
    return _read_number(message, "x"), _read_number(message, "y")
