"""Access control for the web server: the Host and Origin headers, and the token."""

import os
import re
import secrets

from aiohttp import web
from aiohttp.typedefs import Handler

from pace_core.errors import InputError

SECRET_BYTES = 24  # 192 bits
_LOOPBACK = r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?"
_ORIGIN = r"[a-z][a-z-]*://[^/*\s]+"
_TOKEN_ERROR = "This needs the token: open the address that pace run printed, which pace status also shows."
_ORIGIN_ERROR = "this Origin is not allowed: serve the page from localhost, or set PACE_WEB_ORIGINS"


class AccessPolicy:
    """`PACE_WEB_TOKEN` sets the token, and `PACE_WEB_ORIGINS` lists the allowed non-loopback origins."""

    def __init__(self) -> None:
        self.token = os.environ.get("PACE_WEB_TOKEN") or secrets.token_urlsafe(SECRET_BYTES)
        # A single-use substitute for the token on a browser's command line, which other users can read.
        self.ticket = secrets.token_urlsafe(SECRET_BYTES)
        origins = os.environ.get("PACE_WEB_ORIGINS", "").lower().replace(",", " ").split()
        self._origins = {origin.removesuffix("/") for origin in origins}
        if not re.fullmatch(r"[\w-]{16,256}", self.token, re.ASCII):
            raise InputError("PACE_WEB_TOKEN must be 16 to 256 letters, digits, - or _")
        for origin in self._origins:
            if not re.fullmatch(_ORIGIN, origin):
                raise InputError(f"PACE_WEB_ORIGINS lists sites as https://example.org, not {origin!r:.60}")

    @web.middleware
    async def authorise_request(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Raise HTTPForbidden unless the request is allowed. Routes "public" and "ticket" need no token."""
        if not re.fullmatch(_LOOPBACK, request.headers.get("Host", "").lower()):  # prevents DNS rebinding
            raise web.HTTPForbidden(text="the Host must be 127.0.0.1 or localhost")
        origin = request.headers.get("Origin")  # only browsers send it
        if not (origin is None or origin in self._origins or re.fullmatch(f"https?://{_LOOPBACK}", origin)):
            raise web.HTTPForbidden(text=_ORIGIN_ERROR)
        if request.match_info.route.name not in ("public", "ticket"):
            bearer_token = request.headers.get("Authorization", "").removeprefix("Bearer ")
            _verify_secret(request.query.get("token") or bearer_token, self.token)
        return await handler(request)

    def redeem_ticket(self, ticket: str) -> None:
        _verify_secret(ticket, self.ticket)
        self.ticket = secrets.token_urlsafe(SECRET_BYTES)


def _verify_secret(received: str, expected: str) -> None:
    if not (received.isascii() and secrets.compare_digest(received, expected)):
        raise web.HTTPForbidden(text=_TOKEN_ERROR)
