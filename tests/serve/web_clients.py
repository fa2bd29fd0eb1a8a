"""HTTP and WebSocket clients for a test daemon's web server."""

import contextlib
import http.client
import json
import socket
from urllib.parse import urlsplit

from websocket import create_connection

from tests.helpers import TIMEOUT_S


def get_url(daemon):
    return urlsplit(daemon.hub.local_status["web"])


def send_get(daemon, path, **headers):
    """Return the response. "TOKEN" in `path` is replaced by the query `token=...`."""
    url = get_url(daemon)
    with contextlib.closing(http.client.HTTPConnection(url.netloc, timeout=TIMEOUT_S)) as connection:
        connection.request("GET", path.replace("TOKEN", url.query), headers=headers)
        return connection.getresponse()


@contextlib.contextmanager
def open_websocket(daemon, path="/ws?"):
    url = get_url(daemon)
    with socket.create_connection((url.hostname, url.port)) as connection:
        client = create_connection(f"ws://{url.netloc}{path}&{url.query}", TIMEOUT_S, socket=connection)
        client.settimeout(TIMEOUT_S)
        yield client


def read_message(client, message_type):
    """Return the next message of `message_type`, and discard those before it."""
    while (message := json.loads(client.recv()))["type"] != message_type:
        pass
    return message


def send_request(client, reply_type="ok", **message):
    client.send(json.dumps(message))
    return read_message(client, reply_type)


def acknowledge_targets(daemon, query):
    """Act as the page for one target run. Return the "target" messages and the "end" message."""
    targets = []
    with open_websocket(daemon, f"/targets?{query}") as page:
        while (message := json.loads(page.recv()))["type"] == "target":
            targets.append(message)
            page.send("shown")
    return targets, message
