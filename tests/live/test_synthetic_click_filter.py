import pytest

from pace_core import Event, EventKind
from pace_core.live.synthetic_click_filter import SyntheticClickFilter


@pytest.mark.parametrize(
    ("x", "y", "t", "expected"),
    [
        (100, 50, 10, True),
        (100.9, 49.1, 12, True),
        (101, 50, 11, False),
        (100, 49, 11, False),
        (100, 50, 9.9, False),
        (100, 50, 12.1, False),
        (504, 70, 9, True),
        (500, 66, 11, True),
        (503, 73, 10, False),
        (500, 70, 8.9, False),
        (500, 70, 11.1, False),
    ],
)
def test_click_is_synthetic_only_near_recent_gaze_or_declared_click(x, y, t, expected):
    click_filter = SyntheticClickFilter()
    click_filter.record_gaze(100, 50, 10)
    click_filter.record_declared_click(500, 70, 10)
    assert click_filter.is_synthetic(Event(EventKind.CLICK, x, y, t)) is expected
    assert not click_filter.is_synthetic(Event(EventKind.KEY, x, y, t))


@pytest.mark.parametrize(("now", "expected"), [(14, True), (14.1, False)])
def test_gaze_is_retained_for_an_event_that_arrives_two_seconds_late(now, expected):
    click_filter = SyntheticClickFilter()
    click_filter.record_gaze(100, 50, 10)
    click_filter.record_gaze(900, 900, now)
    assert click_filter.is_synthetic(Event(EventKind.CLICK, 100, 50, 12)) is expected
