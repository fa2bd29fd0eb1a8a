"""Fixtures for the checks that run in the guest, as root, with no other user of its cameras."""

import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from pace_core.camera import linux_source
from pace_core.camera.devices import list_nodes
from tests.camera.guest.usb_camera import UsbCamera
from tests.helpers import wait_until


def pytest_runtest_logreport(report):
    if report.failed:  # the summary may be many minutes away
        print(f"\n{report.longreprtext}")


def pytest_sessionfinish(session):
    if session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def check_standard_error(capfd, monkeypatch):
    monkeypatch.setattr(linux_source, "HANDOVER_S", 2)
    yield
    assert capfd.readouterr().err == ""


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def start_process(cleanup):
    def start(*command, **options):
        process = cleanup.enter_context(subprocess.Popen(list(map(str, command)), **options))
        cleanup.callback(process.kill)
        return process

    return start


@pytest.fixture
def connect_camera(cleanup):
    """Return a function that connects a UsbCamera, and waits for its device files and links."""
    cleanup.callback(wait_until, lambda: not list_nodes())

    def connect(camera, port=0):
        node_count = len(list_nodes()) + 2 * len(camera.formats)  # a sensor also has a metadata node
        camera.connect(port)
        cleanup.callback(camera.disconnect)
        wait_until(lambda: len(list_nodes()) == node_count)
        subprocess.run(["udevadm", "settle"], check=True)
        return camera

    return connect


@pytest.fixture
def usb_camera(connect_camera):
    return connect_camera(UsbCamera("MJPG"))


@pytest.fixture
def load_module(cleanup):
    def load(name, *parameters):
        subprocess.run(["modprobe", name, *parameters], check=True)
        cleanup.callback(subprocess.run, ["rmmod", name], stderr=subprocess.DEVNULL)
        subprocess.run(["udevadm", "settle"], check=True)

    return load


@pytest.fixture(scope="session")
def face_directory():
    return Path(os.environ["PACE_FACE_DATA"])
