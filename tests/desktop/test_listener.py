"""InputListener with a fake pynput, platform module and clock."""

import queue
import sys
import threading
from types import SimpleNamespace

import pytest

from pace_core import Event, EventKind, PaceError
from pace_core.desktop import InputListener, generic
from pace_core.desktop import listener as listener_module
from tests.helpers import TIMEOUT_S, wait_until

LETTER, CONTROL, SHIFT = (
    SimpleNamespace(char="é"),
    SimpleNamespace(name="ctrl_l"),
    SimpleNamespace(name="shift"),
)


class FakeListener(threading.Thread):
    def __init__(self):
        super().__init__(daemon=True)
        self.stopped = threading.Event()
        self.stop = self.stopped.set

    def run(self):
        self.stopped.wait()

    def wait(self):
        pass


class FakeDesktop:
    """Stands in for pynput, the platform module, its caret source and `time`."""

    ACCESS_DENIED = "access denied"

    def __init__(self):
        self.now, self.events, self.moves, self.is_closed = 100.0, queue.SimpleQueue(), queue.Queue(), False
        self.mouse, self.keyboard = FakeListener(), FakeListener()
        self.mouse.Listener, self.keyboard.Listener = self._create_mouse, self._create_keyboard
        self.monotonic, self.check_session, self.open_caret_source = (
            lambda: self.now,
            lambda: None,
            lambda: self,
        )
        self.focus_tracker = SimpleNamespace(was_focused=lambda t: False, close=lambda: None)
        self.open_focus_tracker = lambda: self.focus_tracker
        self._is_handling_move = False

    def _create_mouse(self, on_click):
        self.on_click = on_click
        return self.mouse

    def _create_keyboard(self, on_press, on_release):
        self.on_press, self.on_release = on_press, on_release
        return self.keyboard

    def wait_for_move(self, timeout_s):
        if self._is_handling_move:
            self.moves.task_done()
        try:
            move = self.moves.get(timeout=timeout_s)
        except queue.Empty:
            move = None
        self._is_handling_move = move is not None
        if isinstance(move, Exception):
            raise move
        return move

    def locate_caret(self, widget, offset):
        return None if widget == "password" else (32 * offset, 64)

    def close(self):
        self.is_closed = True

    def click(self, x, button="left", injected=False):
        for pressed in (True, False):
            self.on_click(x, 5, SimpleNamespace(name=button), pressed, injected)

    def move_caret(self, widget="editor"):
        """Return the events that the listener delivers for one caret move."""
        self.moves.put((widget, 3))
        wait_until(lambda: not self.moves.unfinished_tasks)
        return [self.events.get() for _ in range(self.events.qsize())]


@pytest.fixture
def desktop(monkeypatch):
    desktop = FakeDesktop()
    for name in ("pynput", "fake_platform"):
        monkeypatch.setitem(sys.modules, name, desktop)
    monkeypatch.setattr(listener_module, "PLATFORM_MODULE", "fake_platform")
    monkeypatch.setattr(listener_module, "POLL_INTERVAL_S", 0.005)
    monkeypatch.setattr(listener_module, "time", desktop)
    return desktop


@pytest.fixture
def listener(desktop):
    with InputListener(desktop.events.put) as listener:
        assert (listener.mouse, listener.caret) == ("ok", "ok")
        yield listener
    wait_until(lambda: desktop.is_closed and not desktop.mouse.is_alive() and not desktop.keyboard.is_alive())


@pytest.mark.parametrize(("learn_injected", "expected_x"), [(False, 900), (True, 500)])
def test_only_left_clicks_count_and_injected_input_only_on_request(desktop, learn_injected, expected_x):
    with InputListener(desktop.events.put, learn_injected):
        desktop.on_press(LETTER, True)
        assert len(desktop.move_caret()) == learn_injected
        desktop.click(100, "right")
        desktop.click(500, injected=True)
        desktop.click(900)
        desktop.now += 1
        assert desktop.events.get(timeout=TIMEOUT_S) == Event(EventKind.CLICK, expected_x, 5, 100)


@pytest.mark.parametrize(("delay_s", "expected"), [(0.24, [Event(EventKind.KEY, 96, 64, 100)]), (0.26, [])])
def test_caret_move_counts_only_just_after_a_letter(desktop, listener, delay_s, expected):
    desktop.on_press(LETTER, False)
    desktop.now += delay_s
    assert desktop.move_caret() == expected


def test_caret_is_reported_at_most_twice_a_second(desktop, listener):
    times = []
    for desktop.now in (100, 100.25, 100.49, 100.5, 100.9, 101):
        desktop.on_press(LETTER, False)
        times += [event.t for event in desktop.move_caret()]
    assert times == [100, 100.5, 101]


@pytest.mark.parametrize("keys", [[SimpleNamespace(char="7")], [SHIFT], [None], [CONTROL, SHIFT, LETTER]])
def test_shortcuts_and_other_keys_are_not_typing(desktop, listener, keys):
    for key in keys:
        desktop.on_press(key, False)
        desktop.on_release(SHIFT)
    assert desktop.move_caret() == []
    desktop.on_release(CONTROL)
    desktop.on_press(LETTER, False)
    assert len(desktop.move_caret()) == 1


def test_listener_keeps_no_key_and_reports_no_unlocated_caret(desktop, listener):
    desktop.on_press(LETTER, False)
    assert desktop.move_caret("password") == []
    assert LETTER.char not in repr(vars(listener))


@pytest.mark.parametrize("focus_time", [100, 100.2], ids=["at the event", "at its delivery"])
def test_caret_of_any_widget_is_dropped_during_password_focus(desktop, listener, focus_time):
    desktop.focus_tracker.was_focused = lambda t: t == focus_time
    desktop.on_press(LETTER, False)
    desktop.now = 100.2
    assert desktop.move_caret() == []


def test_loss_of_the_bus_and_then_the_display_is_reported(desktop, listener):
    desktop.moves.put(PaceError("no bus"))
    wait_until(lambda: (listener.mouse, listener.caret) == ("ok", "no bus"))
    desktop.mouse.stop()
    wait_until(lambda: "display has gone" in listener.mouse and "display has gone" in listener.caret)


@pytest.mark.parametrize(
    ("is_trusted", "mouse", "caret"), [(True, "ok", "Linux only"), (False, "permission", "permission")]
)
def test_other_platforms_have_clicks_if_permitted_and_no_caret(
    desktop, monkeypatch, is_trusted, mouse, caret
):
    monkeypatch.setattr(listener_module, "PLATFORM_MODULE", generic.__name__)
    desktop.mouse.IS_TRUSTED = is_trusted
    with InputListener(pytest.fail) as listener:
        assert mouse in listener.mouse and caret in listener.caret


def test_listener_that_never_starts_is_reported(desktop, monkeypatch):
    monkeypatch.setattr(listener_module, "START_TIMEOUT_S", 0.01)
    desktop.mouse.wait = desktop.mouse.stopped.wait
    with InputListener(pytest.fail) as listener:
        assert listener.mouse == listener.caret == "access denied"
