"""The daemon's network outputs: Open Gaze, the web page with its WebSocket, and LSL."""

from pace_core.live.hub import Output
from pace_core.serve.lsl import LslStreams
from pace_core.serve.open_gaze.server import OpenGazeServer
from pace_core.serve.open_gaze.session import OpenGazeOptions


def create_outputs(open_gaze: OpenGazeOptions | None, web_port: int | None, lsl: bool) -> list[Output]:
    """Return the enabled outputs, not yet started. A port of None disables one; 0 selects a free port."""
    outputs: list[Output] = [OpenGazeServer(open_gaze)] if open_gaze else []
    if web_port is not None:
        from pace_core.serve.web import WebServer  # aiohttp is slow to import

        outputs.append(WebServer(web_port))
    if lsl:
        outputs.append(LslStreams())
    return outputs
