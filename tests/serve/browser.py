"""Chromium, headless or on a private X server, and helpers that read and drive the page."""

import os
import shutil
import subprocess
from contextlib import contextmanager

import pytest

CHROMIUM_FLAGS = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --no-proxy-server --test-type"
)
# Only loopback names resolve, so the browser cannot reach another host.
RESOLVER_FLAG = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"


def require_programs(*programs):
    if missing := [name for name in programs if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)}")


@contextmanager
def run_x_server(width, height):
    require_programs("Xvfb")
    command = f"Xvfb -displayfd 1 -screen 0 {width}x{height}x24 -noreset -nolisten tcp".split()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


@contextmanager
def run_chromium(*flags, display=None, preferences=None):
    """Yield a WebDriver. The browser is headless unless `display` is given."""
    require_programs("chromium", "chromedriver")
    webdriver = pytest.importorskip("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    root_flags = ["--no-sandbox"] * (os.geteuid() == 0)
    for flag in (
        *CHROMIUM_FLAGS.split(),
        RESOLVER_FLAG,
        *root_flags,
        *flags,
        *["--headless"] * (display is None),
    ):
        options.add_argument(flag)
    options.add_experimental_option("excludeSwitches", ["enable-automation"])  # hides the info bar
    options.add_experimental_option("prefs", preferences or {})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    environment = os.environ | ({"DISPLAY": display} if display else {})
    with webdriver.Chrome(
        options, webdriver.ChromeService(shutil.which("chromedriver"), env=environment)
    ) as page:
        yield page


def get_text(page, element_id):
    return page.execute_script("return document.getElementById(arguments[0]).textContent", element_id)


def click_element(page, element_id):
    page.find_element("id", element_id).click()


def get_console_errors(page):
    return [entry["message"] for entry in page.get_log("browser") if entry["level"] == "SEVERE"]


def follow_targets(page, set_gaze):
    """Call `set_gaze(x, y)` with each target's viewport fractions until the run ends. Return the points."""
    points = []
    while point := page.execute_async_script(WAIT_FOR_TARGET_SCRIPT, points[-1] if points else None):
        set_gaze(*point)
        points.append(point)
    return points


WAIT_FOR_TARGET_SCRIPT = """
const [previous, resolve] = arguments;
const timer = setInterval(() => {
  const box = document.querySelector("#target").getBoundingClientRect();
  const point = [box.x / innerWidth, box.y / innerHeight];
  const isNew = !document.querySelector("#target").hidden && String(point) !== String(previous);
  if (isNew || !document.querySelector("#dialog").hidden) {
    clearInterval(timer);
    resolve(isNew ? point : null);
  }
}, 20);
"""
