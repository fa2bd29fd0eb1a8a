"""InputListener with a real X server, accessibility bus and GTK password field."""

import os
import signal
import sys
import time

import pytest

from pace_core.desktop import InputListener, password_focus
from tests.desktop import x11
from tests.helpers import wait_until
from tests.serve.browser import run_chromium

pytestmark = x11.MARKS

FIELD, OK_BUTTON, BACKGROUND = (100, 50), (100, 150), (900, 900)


def wait_for_focus(listener, expected):
    wait_until(lambda: listener.was_password_focused(time.monotonic()) is expected)


def click_point(desktop, point):
    desktop.run_command("xdotool mousemove", *point, "click", 1)


def test_clicks_during_password_focus_are_dropped_including_the_click_on_ok(desktop, monkeypatch):
    monkeypatch.setattr(password_focus, "SEARCH_TIMEOUT_S", 60)
    monkeypatch.setattr(password_focus, "MARGIN_S", 0.1)  # so that the focus has left when OK is delivered
    desktop.open_password_window(0, 0)
    events = []
    with InputListener(events.append) as listener:
        focus_time = time.monotonic()
        assert listener.was_password_focused(focus_time), "the field was focused before the listener started"
        desktop.run_command(
            "xdotool mousemove 500 500 click --repeat 2 --delay 60 1 mousemove 600 500 click 1"
            " mousemove 700 500 mousedown 1 mousemove 800 500 mouseup 1"
        )
        click_point(desktop, OK_BUTTON)
        wait_for_focus(listener, False)
        time.sleep(0.4)  # otherwise the next press would complete the click on OK early
        click_point(desktop, BACKGROUND)
        wait_until(lambda: events)
        assert [(event.x, event.y) for event in events] == [BACKGROUND]

        click_point(desktop, FIELD)
        wait_for_focus(listener, True)
        assert listener.was_password_focused(focus_time) and not listener.was_password_focused(
            focus_time - 30
        )
    assert not listener.was_password_focused(focus_time)


def test_focus_follows_the_role_a_hang_and_an_exit_with_no_input_listeners(desktop, monkeypatch):
    monkeypatch.setitem(sys.modules, "pynput", None)
    monkeypatch.setattr(password_focus, "HANG_TIMEOUT_S", 1)

    def toggle_visibility():
        desktop.run_command("xdotool key Return")
        program.stdout.readline()

    with InputListener(pytest.fail) as listener:
        assert "ok" not in (listener.mouse, listener.caret)
        program = desktop.open_password_window(0, 0)
        wait_for_focus(listener, True)

        time.sleep(0.5)  # so that the hang begins after the role and the state were read
        program.send_signal(signal.SIGSTOP)
        try:
            wait_for_focus(listener, False)
        finally:
            program.send_signal(signal.SIGCONT)
        wait_for_focus(listener, True)

        toggle_visibility()
        time.sleep(0.6)  # longer than the margin and a poll
        wait_for_focus(listener, True)  # a revealed password is still one
        click_point(desktop, OK_BUTTON)
        wait_for_focus(listener, False)
        desktop.run_command("xdotool key shift+Tab sleep 0.3")
        wait_for_focus(listener, False)  # an ordinary text field
        monkeypatch.setattr(password_focus, "HANG_TIMEOUT_S", 600)
        toggle_visibility()
        wait_for_focus(listener, True)

        program.kill()
        wait_for_focus(listener, False)


def test_focus_ends_with_the_window_though_chromium_keeps_the_focused_state(desktop, monkeypatch):
    monkeypatch.setenv("ACCESSIBILITY_ENABLED", "1")
    monkeypatch.setattr(password_focus, "HANG_TIMEOUT_S", 600)
    flags = ("--force-renderer-accessibility", "--window-position=0,0", "--window-size=600,400")
    with InputListener(pytest.fail) as listener, run_chromium(*flags, display=os.environ["DISPLAY"]) as page:
        page.get("data:text/html,<title>Login</title><input type=password autofocus>")
        desktop.focus_window("Login", 10, 10)
        wait_for_focus(listener, True)
        desktop.start_process("mousepad", "--disable-server")
        desktop.focus_window("Mousepad", 800, 100)
        wait_for_focus(listener, False)
