"""examples/web in a real window, compared with a real pointer at known desktop pixels."""

import math
import os
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from pace_core import Reason, Screen
from tests.helpers import wait_until
from tests.serve.browser import get_text, require_programs, run_chromium, run_x_server
from tests.serve.fakes import run_fake_daemon
from tests.serve.network_namespace import ROOT

DESKTOP = Screen(1920, 1200)
POINT = (700, 800)
RING_CENTRE_SCRIPT = """
const box = document.querySelector("#gaze").getBoundingClientRect();
return [box.x + box.width / 2, box.y + box.height / 2];
"""
ADD_LOGIN_FORM_SCRIPT = """
const [address, resolve] = arguments;
const root = document.body.appendChild(document.createElement("div")).attachShadow({ mode: "open" });
root.innerHTML = "<input type=password><button>OK</button>";
const [input, button] = root.children;
input.onkeydown = () => pace.teach("key", 10, 10);
button.onclick = ({ x, y }) => pace.teach("double_click", x, y);
import("./gaze.js").then(({ connect }) => (window.pace = connect(address, () => resolve([input, button]))));
"""


@pytest.fixture
def example_url():
    handler = partial(SimpleHTTPRequestHandler, directory=ROOT / "examples/web")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.mark.parametrize(("scale", "zoom"), [(1, 1), (2, 1.25)])
def test_example_maps_gaze_and_clicks_to_the_pointer_position(home, example_url, scale, zoom):
    require_programs("xdotool")
    flags = (
        f"--force-device-scale-factor={scale}",
        "--window-position=90,40",
        f"--window-size=800,{1000 // scale}",
    )
    preferences = {"partition": {"default_zoom_level": {"x": math.log(zoom, 1.2)}}}
    with (
        run_x_server(DESKTOP.width, DESKTOP.height) as display,
        run_chromium(*flags, display=display, preferences=preferences) as page,
        run_fake_daemon(home, DESKTOP) as daemon,
    ):
        daemon.gaze = POINT
        page.get(example_url)
        assert page.execute_script("return devicePixelRatio") == pytest.approx(scale * zoom)
        page.execute_script(
            """document.querySelector("input").value = arguments[0];
            document.forms[0].requestSubmit();
            addEventListener("pointerdown", ({ x, y }) => (window.pointerPosition = [x, y]));""",
            daemon.hub.local_status["web"],
        )
        wait_until(lambda: page.find_element("id", "gaze").is_displayed())
        initial_estimate = page.execute_script(RING_CENTRE_SCRIPT)  # before any pointer event
        page.execute_script("scrollTo(0, 120)")

        click_command = ["xdotool", "mousemove", *map(str, POINT), "click", "1"]
        subprocess.run(click_command, env=os.environ | {"DISPLAY": display}, check=True)
        event = wait_until(lambda: daemon.events)[0]
        assert (event.x, event.y) == pytest.approx(POINT, abs=2)
        pointer_position = page.execute_script("return pointerPosition")
        assert initial_estimate == pytest.approx(pointer_position, abs=10)
        wait_until(lambda: page.execute_script(RING_CENTRE_SCRIPT) == pytest.approx(pointer_position, abs=2))

        # OK takes the focus from the password input, so only the second click on it is sent: once
        # by the example's `pointerdown` listener, and once by `onclick`.
        password_input, ok_button = page.execute_async_script(
            ADD_LOGIN_FORM_SCRIPT, daemon.hub.local_status["web"]
        )
        password_input.send_keys("a")
        ok_button.click()
        ok_button.click()
        wait_until(lambda: len(daemon.events) >= 3)
        page.execute_script("pace.send({ type: 'marker', text: 'end' })")
        wait_until(lambda: daemon.markers)
        assert sorted(event.kind for event in daemon.events[1:]) == ["click", "double_click"]

        daemon.unusable_reason = Reason.TOO_DARK
        wait_until(lambda: Reason.TOO_DARK.advice in get_text(page, "state"))
