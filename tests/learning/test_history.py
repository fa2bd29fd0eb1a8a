import numpy as np

from pace_core.learning.history import FrameHistory


def create_history(lost_times=()):
    history = FrameHistory()
    for t in np.arange(0, 10.5, 0.5):
        is_lost = t in lost_times
        history.add_frame(
            t, None if is_lost else np.float32([t, -t]), None if is_lost else np.float32([2 * t])
        )
    return history


def test_window_holds_three_seconds_with_nan_where_the_eyes_were_lost():
    window = create_history(lost_times=[5, 6]).get_window(8.0)
    assert (window.end_s, window.times.tolist()) == (8, [5, 5.5, 6, 6.5, 7, 7.5, 8])
    np.testing.assert_array_equal(window.directions[:3], [[np.nan] * 2, [5.5, -5.5], [np.nan] * 2])
    assert window.select_valid_indices().tolist() == [1, 3, 4, 5, 6]
    assert window.stack_observations(window.select_valid_indices(5.5, 7)).tolist() == [[11], [13], [14]]


def test_no_window_is_returned_for_a_late_event_or_without_eyes():
    assert create_history().get_window(7.9) is None
    assert create_history(lost_times=np.arange(7, 11, 0.5)).get_window(10) is None
    assert FrameHistory().get_window(0) is None


def test_history_is_bounded_when_the_clock_does_not_advance():
    history = FrameHistory()
    for _ in range(5100):
        history.add_frame(1.0, np.float32([0]), np.float32([0]))
    assert len(history.get_window(1.0).times) == 5000
