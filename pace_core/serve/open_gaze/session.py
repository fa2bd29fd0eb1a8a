"""One Open Gaze connection: its commands, and the recording and calibration tasks that they start."""

import asyncio
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from pace_core import __version__
from pace_core.camera.sources import MIN_CAMERA_FPS
from pace_core.errors import InputError
from pace_core.live.hub import Hub
from pace_core.live.protocol import REPLY_TIMEOUT_S
from pace_core.samples import Sample
from pace_core.serve.open_gaze.calibration import OpenGazeCalibration
from pace_core.serve.open_gaze.records import FIELDS, NO_MARKER, TICKS_PER_S, RecordFormatter
from pace_core.serve.open_gaze.wire_format import OpenGazeCommand, format_element, read_commands

ENABLE_PREFIX = "ENABLE_SEND_"
CONSTANT_REPLIES: dict[str, dict[str, object]] = {
    "TIME_TICK_FREQUENCY": {"FREQ": TICKS_PER_S},
    "TRACKER_ID": {"ACTIVE_ID": 1, "MAX_ID": 1, "SEARCH": "NONE"},
    "COMPANY_ID": {"VALUE": "PACE"},
    "SERIAL_ID": {"VALUE": __version__},
    "API_ID": {"VALUE": "2.0"},
    "CAMERA_SIZE": {"WIDTH": 0, "HEIGHT": 0},  # no field is in camera pixels
    "TRACKER_DISPLAY": {"STATE": 0},
}
MAX_AAC_LENGTH = 300  # samples; Gazepoint's default is 15
# At the end of a recording, a full marker queue needs about a second of records at 30 fps.
MARKER_FLUSH_TIMEOUT_S = 1.5
# PyGaze is identified by its first commands, which it always sends in this order.
PYGAZE_HANDSHAKE = ["ENABLE_SEND_COUNTER", "ENABLE_SEND_CURSOR", "ENABLE_SEND_EYE_LEFT"]
# PyGaze's reader holds the socket's lock until a line arrives. On an idle connection its commands block for
# seconds and are then sent repeatedly, so it is sent a line that it ignores at this interval.
KEEPALIVE_INTERVAL_S = 0.1


@dataclass(frozen=True)
class OpenGazeOptions:
    """The protocol has no token, so a client's calibration is stored only with `store_calibration`."""

    port: int  # 0 selects a free one
    learn_while_recording: bool = False
    store_calibration: bool = False


class OpenGazeSession:
    def __init__(
        self, hub: Hub, writer: asyncio.StreamWriter, start_time_s: float, options: OpenGazeOptions
    ) -> None:
        self._hub, self._writer, self._options = hub, writer, options
        self._formatter = RecordFormatter(start_time_s)
        self._calibration = OpenGazeCalibration(hub, writer.write, options.store_calibration)
        self._first_command_ids: list[str] = []
        self._last_marker = NO_MARKER
        self._record_sent = asyncio.Event()
        self._keepalive_task: asyncio.Task[None] | None = None
        self._recording_task: asyncio.Task[None] | None = None
        self._calibration_task: asyncio.Task[None] | None = None
        self._freeze: ExitStack | None = None

    async def run(self, reader: asyncio.StreamReader) -> None:
        """Serve until end of file. Raise InputError or OSError if the client must be disconnected."""
        try:
            async for command in read_commands(reader):
                self._detect_pygaze(command.id)
                try:
                    reply = format_element("ACK", command.id, **await self._handle_command(command))
                except InputError:
                    reply = format_element("NACK", command.id)
                self._writer.write(reply)
                async with asyncio.timeout(REPLY_TIMEOUT_S):
                    await self._writer.drain()
        finally:
            if self._keepalive_task:
                self._keepalive_task.cancel()
            self._set_recording(False)
            self._set_calibrating(False)

    async def _handle_command(self, command: OpenGazeCommand) -> dict[str, object]:
        """Return the attributes of the ACK, or raise InputError for a NACK."""
        match command.id:
            case "ENABLE_SEND_DATA":
                if command.is_set:
                    if not command.get_state():
                        await self._flush_markers()
                    self._set_recording(command.get_state())
                return {"STATE": self._recording_task is not None}
            case "CALIBRATE_START":
                if command.is_set:
                    self._set_calibrating(command.get_state())
                return {"STATE": self._calibration_task is not None}
            case "USER_DATA":
                if command.is_set:
                    self._set_marker(command.attributes)
                return {"VALUE": self._last_marker}
            case "PRODUCT_ID":  # the bus is unknown, and the protocol allows only USB2 and USB3
                rate = round(self._hub.get_status()["fps"] or MIN_CAMERA_FPS)
                return {"VALUE": "PACE", "BUS": "USB2", "RATE": rate}
            case "AAC_FILTER":
                if command.is_set:
                    self._formatter.set_aac_length(round(command.get_number("VALUE", MAX_AAC_LENGTH)))
                return {"VALUE": self._formatter.aac_window.maxlen}
            case "SCREEN_SIZE":  # a SET is ignored: the daemon's monitor is fixed
                screen, (left, top) = self._hub.screen, self._hub.screen.origin
                return {"X": left, "Y": top, "WIDTH": screen.width, "HEIGHT": screen.height}
            case name if name.startswith(ENABLE_PREFIX):
                group = name.removeprefix(ENABLE_PREFIX)
                enabled = command.get_state() if command.is_set else group in self._formatter.enabled_groups
                if group in FIELDS:
                    self._formatter.set_group_enabled(group, enabled)
                return {"STATE": enabled}
        return CONSTANT_REPLIES.get(command.id) or self._calibration.handle_command(command)

    def _detect_pygaze(self, command_id: str) -> None:
        if len(self._first_command_ids) < len(PYGAZE_HANDSHAKE) and command_id not in self._first_command_ids:
            self._first_command_ids.append(command_id)
            if self._first_command_ids == PYGAZE_HANDSHAKE:
                self._keepalive_task = asyncio.create_task(self._send_keepalives())

    async def _send_keepalives(self) -> None:
        while True:
            await asyncio.sleep(KEEPALIVE_INTERVAL_S)
            if not self._recording_task and not self._writer.transport.get_write_buffer_size():
                self._writer.write(format_element("UPDATE", "PACE"))

    def _set_marker(self, attributes: dict[str, str]) -> None:
        if "VALUE" not in attributes:
            raise InputError("USER_DATA needs a VALUE attribute")
        self._hub.send_marker(attributes["VALUE"])
        self._last_marker = attributes["VALUE"]
        if not self._recording_task:  # stale markers would delay those of the next recording
            self._formatter.marker_queue.clear()
        self._formatter.queue_marker(self._last_marker, is_persistent=attributes.get("DUR", "0") == "0")

    async def _flush_markers(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(MARKER_FLUSH_TIMEOUT_S):
                while self._recording_task and self._formatter.marker_queue:
                    self._record_sent.clear()
                    await self._record_sent.wait()

    def _set_recording(self, enabled: bool) -> None:
        if enabled and not self._recording_task:
            self._recording_task = asyncio.create_task(self._send_records())
        elif not enabled and self._recording_task:
            self._recording_task.cancel()
            self._recording_task = None
        self._update_freeze()

    async def _send_records(self) -> None:
        # `run` detects a broken connection too, and ends the session.
        with suppress(OSError), self._hub.subscribe(self._writer.transport.abort) as subscription:
            async for item in subscription:
                if isinstance(item, Sample):
                    self._writer.write(self._formatter.format_record(item, self._hub.screen))
                    self._record_sent.set()
                    await self._writer.drain()

    def _set_calibrating(self, enabled: bool) -> None:
        if self._calibration_task:
            self._calibration_task.cancel()
        self._calibration_task = asyncio.create_task(self._run_calibration()) if enabled else None
        self._update_freeze()

    async def _run_calibration(self) -> None:
        await self._calibration.run(is_pygaze=self._first_command_ids == PYGAZE_HANDSHAKE)
        self._calibration_task = None
        self._update_freeze()

    def _update_freeze(self) -> None:
        """Freeze the model while this client records, except while it calibrates."""
        should_freeze = self._recording_task and not (
            self._calibration_task or self._options.learn_while_recording
        )
        if should_freeze and not self._freeze:
            self._freeze = ExitStack()
            self._freeze.enter_context(self._hub.freeze_learning())
        elif not should_freeze and self._freeze:
            self._freeze.close()
            self._freeze = None
