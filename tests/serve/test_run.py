"""`pace run` as a process, with every output enabled."""

import signal
import subprocess
import sys
from importlib.util import find_spec

import cv2

from pace_core.live import Client
from pace_core.simulation import Face, Webcam
from tests.helpers import SCREEN, TIMEOUT_S
from tests.serve.fakes import OpenGazeClient
from tests.serve.network_namespace import run_in_namespace


def run_on_default_ports(directory):
    video = cv2.VideoWriter(str(directory / "fixation.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 15, (640, 480))
    webcam = Webcam(SCREEN)
    for _ in range(3):
        video.write(webcam.render(Face((700, 400))))
    video.release()
    command = [sys.executable, "-m", "pace_core", "run", "--source", "fixation.avi", "--loop", "--no-input"]
    command += ["--screen", "1920x1080", "--record", "recording", "--open-gaze", "--web"]
    with subprocess.Popen(
        command + ["--lsl"] * bool(find_spec("pylsl")), cwd=directory, stderr=subprocess.PIPE, text=True
    ) as daemon:
        try:
            notice = next(line for line in daemon.stderr if "the page is at" in line)
            with Client() as local_client, OpenGazeClient(("127.0.0.1", 4242)) as client:
                assert (
                    local_client.status()["web"] == notice.split()[-1] and "127.0.0.1:8642/?token=" in notice
                )
                client.start_recording("POG_BEST")
                client.send_command("USER_DATA", VALUE="trial 1", DUR=1)
                assert (
                    client.read_until(lambda item: item.tag == "REC").get("BPOGV") == "0"
                )  # there is no model
                assert local_client.status()["frozen_by_clients"] == 1
                daemon.send_signal(signal.SIGTERM)
                log = daemon.stderr.read()
            assert daemon.wait(TIMEOUT_S) == 0 and "Traceback" not in log
            assert ("open to the local network" in log) == bool(find_spec("pylsl"))
        finally:
            daemon.kill()
    assert "trial 1" in (directory / "recording/events.csv").read_text()


def test_daemon_serves_all_outputs_records_their_markers_and_exits_cleanly(home):
    run_in_namespace(run_on_default_ports, home)
