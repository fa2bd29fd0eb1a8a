"""The page in Chromium, alone and with `pace calibrate` and `pace validate`."""

import contextlib
import json
import subprocess
import sys

import pytest

from pace_core import Reason, Screen
from tests.helpers import TIMEOUT_S, wait_until
from tests.serve.browser import click_element, follow_targets, get_console_errors, get_text, run_chromium
from tests.serve.fakes import run_fake_daemon, run_simulated_daemon

MONITOR = Screen(1280, 720)
IS_GAZE_DRAWN_SCRIPT = """
const canvas = document.querySelector("#screen");
const [x, y] = [arguments[0] * canvas.width, arguments[1] * canvas.height];
return String(canvas.getContext("2d").getImageData(x, y, 1, 1).data) === "245,166,35,255";
"""
# The page's socket is private to its module, so it is captured when it next sends a message.
CAPTURE_SOCKET_SCRIPT = """
const [resolve, send] = [arguments[0], WebSocket.prototype.send];
WebSocket.prototype.send = function (text) { window.pageSocket = this; send.call(this, text); resolve(); };
"""
# One synchronous script, so that no message from the daemon comes between the injection and the read.
INJECT_SCRIPT = """
const [json, ids] = arguments;
for (const message of [JSON.parse(json)].flat()) pageSocket.onmessage({ data: JSON.stringify(message) });
return ids.map((id) => document.getElementById(id).innerHTML);
"""
FACE_CHECKS = ("face-position", "distance", "angle", "light")


@pytest.fixture(scope="module")
def browser():
    with run_chromium("--screen-info={1280x720}", "--window-size=1280,720") as page:
        yield page


@pytest.fixture
def page(browser):
    get_console_errors(browser)
    yield browser
    browser.get("about:blank")


@contextlib.contextmanager
def start_command(page, daemon, *arguments):
    """Start the command, open the URL that it prints, and press Start."""
    command = [sys.executable, "-m", "pace_core", *arguments, "--no-browser", "--socket", daemon.socket]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            page.get(process.stderr.readline().split()[-1])
            wait_until(lambda: page.find_element("id", "start").is_enabled())
            click_element(page, "start")
            yield process
        finally:
            process.kill()


def open_page(page, daemon):
    """Open the page, and return a function that injects messages and returns elements' HTML by id."""
    page.get(daemon.hub.local_status["web"])
    page.execute_async_script(CAPTURE_SOCKET_SCRIPT)
    return lambda message, *element_ids: page.execute_script(INJECT_SCRIPT, json.dumps(message), element_ids)


def test_page_shows_gaze_face_markers_and_disconnection(page, home):
    with run_fake_daemon(home) as daemon:
        page.get(daemon.hub.local_status["web"])
        wait_until(
            lambda: (
                page.execute_script(IS_GAZE_DRAWN_SCRIPT, 0.25, 0.75) and get_text(page, "light") == "Good"
            )
        )
        texts = [get_text(page, name) for name in ("state", "error", "face-position", "position", "advice")]
        assert texts == ["Tracking", "50 px", "Good", "2320, 775", ""]

        marker = "<img src=x onerror=\"document.title='run'\"></span><b>"
        daemon.hub.send_marker(marker)
        wait_until(lambda: get_text(page, "marker") == f"Marker: {marker}")
        assert (page.title, page.find_elements("css selector", "img, #marker *")) == ("PACE", [])

        daemon.unusable_reason = Reason.TOO_DARK
        wait_until(lambda: get_text(page, "state") == "Not usable")
        assert get_text(page, "advice").lower() == Reason.TOO_DARK.advice

        daemon.gaze = None
        wait_until(lambda: not page.execute_script(IS_GAZE_DRAWN_SCRIPT, 0.25, 0.75))
        assert (get_text(page, "position"), get_text(page, "face-position")) == ("no face", "No face")
        assert get_console_errors(page) == []
    wait_until(lambda: get_text(page, "state") == "Not connected")
    assert not page.find_element("id", "calibrate").is_enabled() and get_text(page, "advice") == ""


def test_page_does_not_report_no_face_for_a_tracker_without_head_pose(page, daemon):
    daemon.head, get_status = None, daemon.hub.get_status
    daemon.hub.get_status = lambda detail: get_status(detail) | {"reason": daemon.hub.latest.reason}
    page.get(daemon.hub.local_status["web"])
    wait_until(lambda: page.execute_script(IS_GAZE_DRAWN_SCRIPT, 0.25, 0.75))
    assert [get_text(page, name) for name in ("state", *FACE_CHECKS)] == ["Tracking", "–", "–", "–", "–"]
    daemon.gaze = None
    wait_until(lambda: get_text(page, "state") == get_text(page, "face-position") == "No face")


def test_page_shows_the_state_the_counters_and_the_learning_curve(page, daemon):
    inject_message = open_page(page, daemon)
    status = daemon.hub.get_status() | {"type": "status"}
    for change, expected in [
        ({"paused": True, "camera": "paused"}, ["Paused", ""]),
        ({"camera": "unplugged", "reason": "no_face"}, ["No frames", "No gaze: unplugged"]),
        ({"reason": "learning", "expected_error_px": None}, ["Waiting for clicks", ""]),
        ({"reason": "blink", "usable": False, "fault": "disk full"}, ["Still learning", "disk full"]),
    ]:
        assert inject_message(status | change, "state", "fault") == expected
    assert inject_message(status | {"advice": "<b>"}, "advice") == ["&lt;b&gt;"]

    status |= {"expected_error_deg": 1.26, "latency_ms": 7.4, "learning": False, "frozen_by_clients": 1}
    texts = inject_message(status, "error-note", "rate", "rate-note", "events-note")
    assert texts == ["1.3°", "60 fps", "7 ms latency", "frozen by a client"]

    # On the 8 x 5 grid, the first two points share a region, and (1, 1) belongs to the last region.
    status["taught"] = [(0.01, 0.01), (0.1, 0.19), (0.13, 0.01), (0.99, 0.99), (1, 1), (0.01, 0.21)]
    status["error_history"] = [(0, 10, 400), (1, 15, 100), (2, 30, 200)]
    coverage, note, curve = inject_message(status, "coverage", "coverage-note", "curve")
    assert (coverage, note) == ("10%", "4 of 40 regions")
    # The plot spans x = 38 to 352 for 10 to 30 events, and y = 176 to 8 for 0 to 400 px.
    assert '<polyline points="38,8 116.5,134 352,92">' in curve


def test_face_panel_warns_beyond_each_limit_and_mirrors_the_head(page, daemon):
    inject_message = open_page(page, daemon)
    head = {"yaw": 0, "pitch": 0, "roll": 0, "x": 0.5, "y": 0.5, "size": 0.1}
    for change, brightness, expected in [
        ({"x": 0.16, "size": 0.071, "yaw": 29}, 51, ["Good"] * 4),
        ({"y": 0.84, "size": 0.29, "pitch": -29}, 219, ["Good"] * 4),
        ({"x": 0.14, "size": 0.069, "yaw": -31}, 49, ["Near the edge", "Too far", "Turned away", "Too dark"]),
        (
            {"y": 0.86, "size": 0.31, "pitch": 31},
            221,
            ["Near the edge", "Too close", "Turned away", "Too bright"],
        ),
    ]:
        status = daemon.hub.get_status() | {"type": "status", "face_brightness": brightness}
        sample = daemon.create_sample().as_dict() | {"type": "sample", "head": head | change}
        assert inject_message([status, sample], *FACE_CHECKS) == expected

    sample["head"] = {"yaw": 90, "pitch": -90, "roll": 10, "x": 0.25, "y": 0.25, "size": 0.125}
    (schematic,) = inject_message(sample, "face-schematic")  # in a 160 x 120 view box
    assert "translate(120 30) rotate(-10) scale(20)" in schematic and "translate(-0.6 0.6)" in schematic


def test_simulated_user_calibrates_and_then_validates(page, home):
    with run_simulated_daemon(home, MONITOR) as daemon:

        def set_gaze(x, y):
            daemon.source.gaze = MONITOR.to_pixels(x, y)

        wait_until(lambda: daemon.hub.get_status()["head"])
        with start_command(page, daemon, "calibrate", "--targets", "9", "--json") as process:
            targets = follow_targets(page, set_gaze)
            calibration = json.loads(process.communicate(timeout=TIMEOUT_S)[0])
        assert calibration["targets_shown"] == 9 and calibration["targets_learned"] >= 6
        wait_until(lambda: daemon.hub.get_status()["events_used"] == calibration["targets_learned"])
        status_before = daemon.hub.get_status(detail=True)
        assert all(
            any(point == pytest.approx(target, abs=0.002) for target in targets)
            for point in status_before["taught"]
        )

        get_status = daemon.hub.get_status
        daemon.hub.get_status = lambda detail=False: get_status(detail) | {"unusable_reason": Reason.TOO_DARK}
        geometry = ["--screen-mm", "320x180", "--distance-mm", "573"]
        with start_command(page, daemon, "validate", "--targets", "2", "--json", *geometry) as process:
            follow_targets(page, set_gaze)
            result = json.loads(process.communicate(timeout=TIMEOUT_S)[0])
        assert result["targets_seen"] == 2 and result["accuracy_px"] < 0.1 * MONITOR.diagonal
        assert result["accuracy_deg"] == pytest.approx(result["accuracy_px"] / 40, rel=0.01)
        assert f"{result['accuracy_px']:.1f}" in get_text(page, "metrics")
        assert Reason.TOO_DARK.advice in get_text(page, "text")
        offset = page.find_element("css selector", "#offsets line")
        first_target = [result["targets"][0][key] for key in ("x", "y", "gaze_x", "gaze_y")]
        assert [float(offset.get_dom_attribute(name)) for name in ("x1", "y1", "x2", "y2")] == first_target
        status_after = daemon.hub.get_status()
        assert (status_after["events_seen"], status_after["learning"]) == (status_before["events_seen"], True)

        click_element(page, "close")
        wait_until(lambda: get_text(page, "events") == str(status_after["events_used"]))
        assert get_text(page, "coverage") != "0%" and page.find_elements("css selector", "#curve polyline")
        assert get_console_errors(page) == []


def test_page_warns_of_a_monitor_mismatch_and_leaving_full_screen_cancels_the_run(page, daemon):
    with start_command(page, daemon, "calibrate") as process:
        wait_until(lambda: "1600×900 at 1920, 100" in get_text(page, "text"))
        wait_until(lambda: page.execute_script("return !document.fullscreenElement"))
        assert daemon.events == []
        click_element(page, "start")
        wait_until(lambda: page.find_element("css selector", "#target i").is_displayed())
        page.execute_script("document.exitFullscreen()")
        assert process.communicate(timeout=TIMEOUT_S) == (
            "",
            "pace: the run was stopped before its end\n",
        )
        assert process.returncode == 1
