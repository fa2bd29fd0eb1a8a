"""The listening socket of a server that is bound to the loopback interface."""

import os
import socket

from pace_core.errors import PaceError

HOST = "127.0.0.1"
# The default send buffer holds minutes of samples, which would delay the detection of a stalled client.
SEND_BUFFER_BYTES = 1 << 16


def create_listener(port: int, option: str) -> socket.socket:
    """`option` is the command-line option that set `port`, for the error message."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise PaceError(f"cannot listen on {HOST}:{port} ({cause}): give {option} another port") from error
    # Accepted connections inherit both options.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
