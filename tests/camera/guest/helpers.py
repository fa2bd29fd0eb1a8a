import subprocess

from pace_core.camera import sharing
from pace_core.camera.capture import Capture
from pace_core.camera.sources import open_source
from tests.helpers import wait_until


def create_capture(source="0", **options):
    return Capture(open_source(source, size=(320, 180), **options))


def wait_for_frame(capture):
    """Return a frame that is written after this call, once the state is "ok"."""
    capture.ring.take_frame(0)

    def take_frame():
        assert not capture.ended, capture.error
        return capture.state == "ok" and capture.ring.take_frame(0.1)

    return wait_until(take_frame)[0]


def wait_for_state(capture, text):
    try:
        wait_until(lambda: text in capture.state)
    except AssertionError:
        raise AssertionError(f"the state is {capture.state!r}, and the error {capture.error!r}") from None


def try_direct_capture(number=0):
    """Return whether a program that uses Video4Linux directly receives frames."""
    command = ["v4l2-ctl", "-d", str(number), "--stream-mmap", "--stream-count=2", "--verbose"]
    return "cap dqbuf" in subprocess.run(command, stdout=-1, stderr=subprocess.STDOUT, text=True).stdout


def list_users(path):
    return sorted(sharing.find_users(path).values())
