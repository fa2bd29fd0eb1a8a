"""Button changes become clicks, double clicks and drag ends."""

import math

import pytest

from pace_core import Event, EventKind
from pace_core.desktop.gestures import GestureRecogniser

# Each stroke is (x, t) of a press, then (x, t) of its release. Each event is (kind, x, t).
CASES = {
    "click that moves 16 px": ([(10, 0, 26, 0.1)], [("click", 10, 0)]),
    "drag of 17 px": ([(10, 0, 27, 0.1)], [("drag_end", 27, 0.1)]),
    "long press": ([(10, 0, 10, 5)], [("click", 10, 0)]),
    "double click": ([(10, 0, 10, 0.1), (11, 0.49, 11, 0.9)], [("double_click", 10, 0)]),
    "triple click": ([(10, t, 10, t + 0.1) for t in (0, 0.3, 0.6)], [("double_click", 10, 0)]),
    "too slow": ([(10, 0, 10, 0.1), (10, 0.51, 10, 0.6)], [("click", 10, 0), ("click", 10, 0.51)]),
    "too far": ([(10, 0, 10, 0.1), (27, 0.2, 27, 0.3)], [("click", 10, 0), ("click", 27, 0.2)]),
    "click, drag, click": (
        [(10, 0, 10, 0.1), (10, 0.2, 300, 1), (300, 1.1, 300, 1.2)],
        [("click", 10, 0), ("drag_end", 300, 1), ("click", 300, 1.1)],
    ),
}


@pytest.mark.parametrize(("strokes", "expected"), CASES.values(), ids=CASES)
def test_strokes_are_classified(strokes, expected):
    recogniser, events = GestureRecogniser(), []
    recogniser.handle_release(0, 0, -1)  # the button was already down when the listener started
    for press_x, press_t, release_x, release_t in strokes:
        recogniser.handle_press(press_x, 500, press_t)
        events += recogniser.pop_events(release_t)
        recogniser.handle_release(release_x, 500, release_t)
        events += recogniser.pop_events(release_t)
    events += recogniser.pop_events(99)
    assert events == [Event(EventKind(kind), x, 500, t) for kind, x, t in expected]


@pytest.mark.parametrize(
    ("dx", "dy", "kind"), [(11, 11, "click"), (12, 12, "drag_end"), (0, -17, "drag_end")]
)
def test_click_radius_is_euclidean(dx, dy, kind):
    recogniser = GestureRecogniser()
    recogniser.handle_press(100, 200, 0)
    recogniser.handle_release(100 + dx, 200 + dy, 1)
    assert [event.kind for event in recogniser.pop_events(99)] == [kind]


def test_click_is_delivered_once_after_the_double_click_interval():
    recogniser = GestureRecogniser()
    recogniser.handle_press(1, 2, 9)
    recogniser.handle_release(1, 2, 10)
    assert recogniser.deadline == 10.4
    assert [len(recogniser.pop_events(now)) for now in (10.39, 10.4, 11)] == [0, 1, 0]
    assert recogniser.deadline == math.inf
