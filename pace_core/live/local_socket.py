"""The daemon's Unix socket: one protocol message per line, accessible only to the current user."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from pace_core import limits
from pace_core.errors import PaceError
from pace_core.live.client import check_owner, get_default_socket_path
from pace_core.live.hub import Hub
from pace_core.live.protocol import ClientSession, create_message_size_error


class LocalSocket:
    """An `Output` at `path`, or else at a free default path. It replaces a killed daemon's stale socket."""

    def __init__(self, path: Path | None = None) -> None:
        self._requested_path = path
        self._server: asyncio.Server | None = None
        self._clients: dict[asyncio.Task[None], asyncio.StreamWriter] = {}

    async def start(self, hub: Hub) -> None:
        def accept_client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            task = asyncio.create_task(_serve_client(hub, reader, writer))
            self._clients[task] = writer
            task.add_done_callback(self._clients.pop)

        if not hasattr(socket, "AF_UNIX"):
            hub.notices.append("this system has no local socket: applications can use --web")
            return
        path = self._requested_path or get_default_socket_path()
        if not self._requested_path and _is_listening(path):
            path = path.with_stem(f"{path.stem}-{os.getpid()}")
            hub.notices.append(f"another daemon uses the default socket: this one has --socket {path}")
        listener = _bind_socket(path)
        self._server = await asyncio.start_unix_server(
            accept_client, sock=listener, limit=limits.MAX_MESSAGE_BYTES, backlog=2 * limits.MAX_CLIENTS
        )
        self._path, hub.local_status["socket"] = path, str(path)

    async def stop(self) -> None:
        if self._server:
            self._path.unlink(missing_ok=True)
            self._server.close()
        for task, writer in self._clients.items():
            writer.transport.abort()
            task.cancel()
        await asyncio.gather(*self._clients, return_exceptions=True)


def _is_listening(path: Path) -> bool:
    with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
        probe.settimeout(1.0)
        probe.connect(str(path))
        return True
    return False


def _bind_socket(path: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        check_owner(path.parent)
        if _is_listening(path):
            raise PaceError(f"another daemon listens on {path}: stop it, or give this one a --socket")
        if path.is_socket():
            path.unlink()
        listener.bind(str(path))
        path.chmod(0o600)  # before `listen`, so that no other user can connect in between
    except BaseException as error:
        listener.close()
        if isinstance(error, OSError):
            raise PaceError(f"cannot listen on {path} ({error}): choose another --socket") from error
        raise
    return listener


async def _serve_client(hub: Hub, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    async def send_line(text: str) -> None:
        writer.write(text.encode() + b"\n")
        await writer.drain()

    try:
        session = ClientSession(hub, "local", send_line, writer.transport.abort, local=True)
        await session.run(_read_lines(reader))
        writer.close()
        with suppress(OSError):
            await asyncio.wait_for(writer.wait_closed(), 1.0)
    finally:
        writer.transport.abort()


async def _read_lines(reader: asyncio.StreamReader) -> AsyncIterator[bytes]:
    try:
        async for line in reader:
            yield line
    except ValueError:
        raise create_message_size_error() from None
