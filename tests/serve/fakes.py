"""Test doubles for the outputs: a hub with scripted gaze, or a daemon with a simulated participant."""

import math
import socket
import threading
import time
from contextlib import contextmanager
from types import SimpleNamespace
from xml.etree import ElementTree

from pace_core import Event, Reason, Sample, Screen, Status, serve
from pace_core.live.controls import Controls
from pace_core.live.hub import Hub
from pace_core.live.local_socket import LocalSocket
from pace_core.live.messages import Command, Marker, TrackerStatus
from pace_core.live.outputs import run_outputs
from pace_core.samples import HeadPose
from tests.helpers import TIMEOUT_S, StubCapture, complete_commands, wait_until

# Not at the desktop's origin, so that a missing offset is detected.
SCREEN = Screen(1600, 900, (1920, 100))
HEAD = HeadPose(0, 0, 0, 0.5, 0.45, 0.14)


class FakeDaemon:
    """Replaces the tracker: publishes `gaze` at 60 Hz, and stores the clients' requests."""

    def __init__(self, screen):
        self.hub = Hub(screen)
        self.hub.controls = Controls(self.hub, StubCapture(), None)
        self.gaze, self.head, self.brightness = screen.to_pixels(0.25, 0.75), HEAD, 120.0
        self.unusable_reason = None
        self.events, self.markers, self.learned_events = [], [], []
        self.stop_event = threading.Event()

    def run(self):
        hub, learning = self.hub, True
        while not self.stop_event.wait(1 / 60):
            hub.publish(self.create_sample())
            for request in (requests := hub.take_requests()):
                if isinstance(request, Event):
                    self.events.append(request)
                    self.learned_events += [request] * learning
                elif isinstance(request, Marker):
                    self.markers.append(request.text)
                    hub.publish(request)
                elif isinstance(request, Command) and request.kind == "learn":
                    learning = request.argument
            status = Status(learning, True, 1, 50.0, len(self.events), len(self.learned_events), 0, 0)
            sample = hub.latest
            reasons = {
                "reason": sample.reason if self.head else Reason.NO_FACE,
                "unusable_reason": sample.unusable_reason,
                "advice": sample.advice,
            }
            hub.update_status(
                TrackerStatus(status, "ok", 60.0, head=self.head, face_brightness=self.brightness, **reasons)
            )
            complete_commands(requests)

    def create_sample(self):
        gaze, reason, t = self.gaze, self.unusable_reason, self.hub.clock()
        if gaze is None:
            return Sample(t, Reason.NO_FACE)
        return Sample(t, Reason.OK, *gaze, not reason, 50.0, math.nan, 7, self.head, 1, reason)

    def get_open_gaze_address(self):
        host, port = self.hub.local_status["open_gaze"].split(":")
        return host, int(port)


@contextmanager
def run_fake_daemon(directory, screen=SCREEN, port=0, learn_while_recording=False):
    daemon = FakeDaemon(screen)
    daemon.socket = directory / "pace.sock"
    thread = threading.Thread(target=daemon.run)
    with run_outputs(
        daemon.hub,
        [
            *serve.create_outputs(serve.OpenGazeOptions(port, learn_while_recording), 0, False),
            LocalSocket(daemon.socket),
        ],
    ):
        thread.start()
        try:
            wait_until(lambda: daemon.hub.get_status()["usable"])
            yield daemon
        finally:
            daemon.stop_event.set()
            thread.join()


class SimulatedSource:
    """A frame source that renders a simulated user who looks at `gaze`."""

    name, frozen_timeout_s, is_stereo, fps = "participant", math.inf, False, 15

    def __init__(self, screen):
        from pace_core.simulation import Webcam

        self.gaze = screen.to_pixels(0.5, 0.5)
        self._webcam = Webcam(screen)

    def grab_frames(self):
        from pace_core.simulation import Face

        while True:
            t, face = time.monotonic(), Face(self.gaze)
            yield t, lambda face=face: self._webcam.render(face)
            time.sleep(max(0, t + 1 / self.fps - time.monotonic()))


@contextmanager
def run_simulated_daemon(directory, screen):
    from pace_core import Engine
    from pace_core.desktop.monitors import Monitor
    from pace_core.live.daemon import Daemon, DaemonConfig

    source, socket_path = SimulatedSource(screen), directory / "pace.sock"
    outputs = [*serve.create_outputs(serve.OpenGazeOptions(0), 0, False), LocalSocket(socket_path)]
    with (
        Engine(screen) as engine,
        Daemon(source, engine, Monitor("screen", screen), DaemonConfig(), outputs) as daemon,
    ):
        yield SimpleNamespace(hub=daemon.hub, source=source, socket=socket_path)


class OpenGazeClient:
    """A minimal Open Gaze client, which parses every line as strict XML."""

    def __init__(self, address):
        self.socket = socket.create_connection(address, TIMEOUT_S)
        self.lines = self.socket.makefile("rb")
        self.skipped_elements = []

    def send_command(self, name, verb="SET", **values):
        attributes = "".join(f' {key}="{value}"' for key, value in values.items())
        self.socket.sendall(f'<{verb} ID="{name}"{attributes} />\r\n'.encode())
        return self.read_until(lambda item: item.tag.endswith("ACK"))

    def read_until(self, predicate):
        deadline = time.monotonic() + TIMEOUT_S
        while not predicate(item := ElementTree.fromstring(self.lines.readline())):
            assert time.monotonic() < deadline
            self.skipped_elements.append(item)
        return item

    def start_recording(self, *groups):
        for group in (*groups, "DATA"):
            assert self.send_command(f"ENABLE_SEND_{group}", STATE=1).get("STATE") == "1"

    def read_remaining(self):
        """Return all bytes until the server closes the connection."""
        try:
            return self.lines.read()
        except ConnectionError:
            return b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.lines.close()
        self.socket.close()
