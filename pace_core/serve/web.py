"""The web server: the page's static files and its WebSocket routes."""

import asyncio
import logging
from functools import partial
from importlib.resources import files
from pathlib import PurePath
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.http import HttpProcessingError

from pace_core import limits
from pace_core.live.hub import Hub
from pace_core.serve import loopback
from pace_core.serve.web_access import AccessPolicy
from pace_core.serve.web_sockets import TargetRunHandler, serve_messages

PAGE_DIRECTORY = files(__package__) / "page"
# A browser keeps a few connections for files in addition to its WebSocket.
MAX_CONNECTIONS = 2 * limits.MAX_CLIENTS
IDLE_TIMEOUT_S = 10.0
MEDIA_TYPES = {"": "text/html", ".css": "text/css", ".js": "text/javascript"}  # by the URL path's suffix
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

_log = logging.getLogger(__name__)
# A malformed request is a client error and gets status 400, so its traceback is not logged.
_log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


class WebServer:
    """An `Output`. The page's scripts and style sheet are public; every other route needs the token."""

    def __init__(self, port: int) -> None:
        self._port = port
        self._access = AccessPolicy()
        self._files = _load_page_files()

    async def start(self, hub: Hub) -> None:
        listener = loopback.create_listener(self._port, "--web")
        self._hub = hub
        self._base_url = f"http://{loopback.HOST}:{listener.getsockname()[1]}"
        app = web.Application(middlewares=[self._access.authorise_request])
        app.router.add_get("/", self._serve_file)
        app.router.add_get("/page/{name}", self._serve_file, name="public")
        app.router.add_get("/open/{ticket}", self._redeem_ticket, name="ticket", allow_head=False)
        app.router.add_get("/ws", partial(serve_messages, hub))
        app.router.add_get("/targets", TargetRunHandler(hub).handle_request)
        self._runner = web.AppRunner(app, access_log=None, logger=_log, keepalive_timeout=IDLE_TIMEOUT_S)
        await self._runner.setup()
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(self._create_protocol, sock=listener, backlog=MAX_CONNECTIONS)
        hub.local_status["web"] = f"{self._base_url}/?token={self._access.token}"
        hub.notices.append(f"the page is at {hub.local_status['web']}")
        self._publish_ticket()

    async def stop(self) -> None:
        self._server.close()
        assert self._runner.server
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await self._runner.cleanup()

    def _create_protocol(self) -> asyncio.Protocol:
        server = self._runner.server
        return server() if server and len(server.connections) < MAX_CONNECTIONS else _RejectingProtocol()

    async def _serve_file(self, request: web.Request) -> web.Response:
        if request.path not in self._files:
            raise web.HTTPNotFound
        media_type = MEDIA_TYPES.get(PurePath(request.path).suffix, "text/plain")
        return web.Response(text=self._files[request.path], content_type=media_type, headers=HEADERS)

    async def _redeem_ticket(self, request: web.Request) -> web.Response:
        self._access.redeem_ticket(request.match_info["ticket"])
        self._publish_ticket()
        query = urlencode({**request.query, "token": self._access.token})
        raise web.HTTPSeeOther(f"/?{query}", headers=HEADERS)

    def _publish_ticket(self) -> None:
        self._hub.local_status["web_once"] = {"url": f"{self._base_url}/open/{self._access.ticket}"}


class _RejectingProtocol(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


def _load_page_files() -> dict[str, str]:
    """Return the text for each URL path. The generated limits.js holds the face limits of `pace doctor`."""
    texts = {f"/page/{file.name}": file.read_text("utf-8") for file in PAGE_DIRECTORY.iterdir()}
    texts["/"] = texts.pop("/page/index.html")
    names = ("MIN_FACE_BRIGHTNESS", "MAX_FACE_BRIGHTNESS", "MIN_FACE_MARGIN")
    texts["/page/limits.js"] = "".join(f"export const {name} = {getattr(limits, name)};\n" for name in names)
    return texts
