"""The Open Gaze TCP server."""

import asyncio
from contextlib import suppress

from pace_core import limits
from pace_core.errors import InputError
from pace_core.live.hub import Hub
from pace_core.serve import loopback
from pace_core.serve.open_gaze.session import OpenGazeOptions, OpenGazeSession


class OpenGazeServer:
    """An `Output`. The protocol has no error message, so a client is disconnected without a reason."""

    def __init__(self, options: OpenGazeOptions) -> None:
        self._options = options
        self._client_tasks: set[asyncio.Task[None]] = set()

    async def start(self, hub: Hub) -> None:
        start_time_s = hub.clock()

        async def serve_client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(InputError, OSError), hub.admit_client("open_gaze"):
                await OpenGazeSession(hub, writer, start_time_s, self._options).run(reader)

        def accept_client(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            task = asyncio.create_task(serve_client(reader, writer))
            self._client_tasks.add(task)
            task.add_done_callback(self._client_tasks.discard)
            task.add_done_callback(lambda _: writer.transport.abort())

        listener = loopback.create_listener(self._options.port, "--open-gaze")
        self._server = await asyncio.start_server(
            accept_client, sock=listener, limit=limits.MAX_MESSAGE_BYTES, backlog=2 * limits.MAX_CLIENTS
        )
        address = hub.local_status["open_gaze"] = f"{loopback.HOST}:{listener.getsockname()[1]}"
        hub.notices.append(f"Open Gaze is on {address}, for every program on this machine")
        if not self._options.store_calibration:
            hub.notices.append(
                "its clients' calibrations last until the daemon stops: --store-open-gaze keeps them"
            )

    async def stop(self) -> None:
        self._server.close()
        for task in self._client_tasks:
            task.cancel()
        await asyncio.gather(*self._client_tasks, return_exceptions=True)
