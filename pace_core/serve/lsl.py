"""Gaze, its state and markers over the Lab Streaming Layer."""

import asyncio
import socket
import uuid
from typing import Any

from pace_core import __version__
from pace_core.errors import MissingExtraError, PaceError
from pace_core.live.hub import Hub
from pace_core.live.subscription import Subscription
from pace_core.samples import Sample

# Label, type and unit, from the XDF conventions for gaze.
CHANNELS = (
    ("x", "ScreenX", "pixels"),
    ("y", "ScreenY", "pixels"),
    ("confidence", "Confidence", "normalized"),
    ("expected_error", "ExpectedError", "pixels"),
)
VALID_CONFIDENCE = 0.5  # for a sample that is valid but not usable: midway between invalid and usable
# The state has its own stream and type, so that inlets of the other two receive no extra channel or marker.
STATE_CHANNELS = ["reason", "advice"]


class LslStreams:
    """An `Output`. liblsl buffers each inlet on its own threads, so a stalled inlet blocks nothing."""

    def __init__(self) -> None:
        try:
            import pylsl
        except ImportError:
            raise MissingExtraError("--lsl", "lsl") from None
        except RuntimeError as error:
            raise PaceError("pylsl cannot load liblsl: install it, or set PYLSL_LIB to its path") from error
        self._lsl = pylsl

    async def start(self, hub: Hub) -> None:
        lsl = self._lsl
        # Constant across restarts, so that an inlet reconnects to a restarted daemon.
        identity = [socket.gethostname(), *(hub.local_status.get(key) for key in ("profile", "setup"))]
        source_id = f"pace-{uuid.uuid5(uuid.NAMESPACE_OID, ascii(identity))}"
        gaze = lsl.StreamInfo("PACE", "Gaze", len(CHANNELS), lsl.IRREGULAR_RATE, "float32", source_id)
        _add_metadata(gaze.desc(), hub)
        markers = lsl.StreamInfo("PACE markers", "Markers", 1, lsl.IRREGULAR_RATE, "string", f"{source_id}-m")
        state = lsl.StreamInfo(
            "PACE state", "GazeState", len(STATE_CHANNELS), lsl.IRREGULAR_RATE, "string", f"{source_id}-s"
        )
        state.set_channel_labels(STATE_CHANNELS)
        try:
            self._gaze_outlet, self._marker_outlet = lsl.StreamOutlet(gaze), lsl.StreamOutlet(markers)
            self._state_outlet = lsl.StreamOutlet(state)
        except RuntimeError as error:
            raise PaceError(f"cannot open the LSL streams: {error}") from error
        self._task = asyncio.create_task(self._forward_items(hub, hub.subscribe()))
        hub.local_status["lsl"] = source_id
        hub.notices.append("LSL is open to the local network: anyone on it can read your gaze and markers")

    async def stop(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        # pylsl closes an outlet only in its finaliser.
        del self._gaze_outlet, self._marker_outlet, self._state_outlet

    async def _forward_items(self, hub: Hub, subscription: Subscription) -> None:
        # Preemption between the two clock reads lowers the difference, so take the maximum of several.
        clock_offset_s = max(self._lsl.local_clock() - hub.clock() for _ in range(5))
        previous_state_key = None
        with subscription:
            async for item in subscription:
                if isinstance(item, Sample):
                    confidence = 1.0 if item.usable else VALID_CONFIDENCE * item.valid
                    values = [item.x, item.y, confidence, item.expected_error_px]
                    self._gaze_outlet.push_sample(values, item.t + clock_offset_s)
                    # On each change, and once a second for an inlet that connected after the change.
                    if (state_key := (item.effective_reason, int(item.t))) != previous_state_key:
                        previous_state_key, state = state_key, [item.effective_reason.value, item.advice]
                        self._state_outlet.push_sample(state, item.t + clock_offset_s)
                else:
                    self._marker_outlet.push_sample([item.text], item.t + clock_offset_s)


def _add_metadata(root: Any, hub: Hub) -> None:
    channels = root.append_child("channels")
    for label, channel_type, unit in CHANNELS:
        channel = {"label": label, "eye": "both", "type": channel_type, "unit": unit}
        _add_element(channels, "channel", **channel, coordinate_system="world-space")
    model = hub.local_status.get("tracker", "webcam")
    _add_element(root, "acquisition", manufacturer="PACE", model=model, version=__version__)
    screen, (left, top) = hub.screen, hub.screen.origin
    _add_element(root, "display", resolution_x=screen.width, resolution_y=screen.height, left=left, top=top)


def _add_element(parent: Any, name: str, **values: object) -> None:
    child = parent.append_child(name)
    for key, value in values.items():
        child.append_child_value(key, str(value))
