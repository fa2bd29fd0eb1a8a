"""The Linux platform module, without an X server or a bus."""

import sys

import pytest

from pace_core import PaceError
from pace_core.desktop import InputListener
from pace_core.desktop.linux import CaretSource


@pytest.mark.parametrize(
    ("environment", "reason"),
    [
        ({"WAYLAND_DISPLAY": "wayland-0"}, "Wayland"),
        ({"XDG_SESSION_TYPE": "wayland"}, "Wayland"),
        ({}, "there is no display"),
        ({"DISPLAY": "unused"}, "XAUTHORITY"),
    ],
)
def test_unavailable_input_is_explained(monkeypatch, environment, reason):
    monkeypatch.setitem(sys.modules, "pynput", None)  # its import fails, as it does with no X server
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with InputListener(pytest.fail) as listener:
        assert reason in listener.mouse and reason in listener.caret


def test_missing_bus_is_explained(monkeypatch, home):
    with pytest.raises(PaceError, match="no D-Bus session"):
        CaretSource()
    monkeypatch.setenv("AT_SPI_BUS_ADDRESS", f"unix:path={home}/absent")
    with pytest.raises(PaceError, match="accessibility bus does not answer"):
        CaretSource()


class FakeCaretSource(CaretSource):
    """A widget of the given AT-SPI role, inside a window at (200, 100). Each letter is 100 px wide."""

    def __init__(self, role):
        self._role = role

    def _call_method(self, widget, qualified_name, *arguments):
        match widget[1], qualified_name.rpartition(".")[2]:
            case "/entry", "GetRole":
                return (self._role,)
            case "/entry", "GetCharacterExtents":
                return (305 + 100 * arguments[1][0], 200, 100, 18)
            case path, "Get":
                parent = "/window" if path == "/entry" else "/org/a11y/atspi/accessible/root"
                return (("(so)", (widget[0], parent)),)
            case "/window", "GetExtents":
                return (self._get_focused_window(),)
        pytest.fail(f"unexpected call of {qualified_name} on {widget}")

    def _get_focused_window(self):
        return (200, 100, 800, 600)


@pytest.mark.parametrize(
    ("role", "offset", "expected"),
    [
        pytest.param(61, 1, (416, 224), id="first letter ends at 405"),
        pytest.param(61, 3, (608, 224), id="third letter ends at 605"),
        pytest.param(61, 0, None, id="no preceding letter"),
        pytest.param(40, 3, None, id="password field"),
    ],
)
def test_caret_is_at_the_end_of_the_preceding_letter(role, offset, expected):
    assert FakeCaretSource(role).locate_caret((":1.5", "/entry"), offset) == expected
