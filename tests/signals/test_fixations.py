"""Each rule of fixation numbering, on noiseless gaze.

The screen's diagonal is 1,000 px, so the noise is at its floor of 3 px, and the saccade threshold is
22 + 2.9 * 3 = 30.7 px.
"""

import numpy as np
import pytest

from bench.cases.fixations import measure_agreement
from bench.labelled_gaze import load_recordings
from pace_core.samples import NO_FIXATION
from pace_core.screen import Screen
from pace_core.signals.fixations import fixation_ids
from pace_core.signals.smoothing import GazeFilter

SCREEN = Screen(800, 600)
# One second of gaze at x = 0, which ends at t = 0.
FIXATION_SAMPLES = [(i / 30, 0.0) for i in range(-30, 1)]


@pytest.fixture
def gaze_filter():
    gaze_filter = GazeFilter(SCREEN)
    assert set(get_live_ids(gaze_filter, FIXATION_SAMPLES)) == {1}
    return gaze_filter


def get_live_ids(gaze_filter, samples):
    return [gaze_filter.update(t, x, 0)[2] for t, x in samples]


def get_recorded_ids(samples):
    """Return the ids of the (t, x) `samples` when they follow `FIXATION_SAMPLES`."""
    times, x = np.array([*FIXATION_SAMPLES, *samples]).T
    ids = fixation_ids(times, x, np.zeros(len(x)), SCREEN).tolist()
    assert set(ids[: len(FIXATION_SAMPLES)]) == {1}
    return ids[len(FIXATION_SAMPLES) :]


@pytest.mark.parametrize(("amplitude", "expected"), [(5, [1, 1]), (30.6, [2, 2]), (30.8, [None, 2])])
def test_frame_over_the_saccade_threshold_has_no_id(gaze_filter, amplitude, expected):
    assert get_live_ids(gaze_filter, [(0.03, amplitude), (0.06, amplitude)]) == expected
    assert gaze_filter.saccade_score == pytest.approx((amplitude / 30.7) ** 2)


@pytest.mark.parametrize(("interval_s", "previous_weight"), [(0.049, 0.25), (0.051, 0)])
def test_saccade_score_includes_the_previous_frame_within_50_ms(gaze_filter, interval_s, previous_weight):
    get_live_ids(gaze_filter, [(0.03, 61.4), (0.03 + interval_s, 61.4 + 15.35)])
    assert gaze_filter.saccade_score == pytest.approx(0.5**2 + previous_weight * 2**2)


def test_small_saccade_is_not_an_outlier_if_accepted_a_frame_late(gaze_filter):
    assert get_live_ids(gaze_filter, [(0.03, 18), (0.06, 18.1)]) == [1, 2]


def test_id_resumes_25_ms_after_a_saccade(gaze_filter):
    assert get_live_ids(gaze_filter, [(0.03, 200), (0.054, 200), (0.056, 200)]) == [None, None, 2]


def test_id_resumes_80_ms_after_a_blink_despite_an_earlier_saccade(gaze_filter):
    gaze_filter.interrupt()
    samples = [(0.1, 0), (0.11, 200), (0.179, 200), (0.181, 200)]
    assert get_live_ids(gaze_filter, samples) == [None, None, None, 2]


def test_interrupt_starts_a_new_fixation_at_the_same_point(gaze_filter):
    gaze_filter.interrupt()
    assert get_live_ids(gaze_filter, [(0.03, 0), (0.12, 0)]) == [None, 2]


def test_interrupt_clears_the_saccade_score(gaze_filter):
    get_live_ids(gaze_filter, [(0.03, 200)])
    gaze_filter.interrupt()
    assert gaze_filter.saccade_score == 0


@pytest.mark.parametrize(
    ("gap_s", "expected"), [(0, [1, 1]), (0.5, [1, 1]), (0.51, [None, 2]), (-0.01, [None, 2])]
)
def test_long_or_negative_gap_starts_a_new_fixation(gaze_filter, gap_s, expected):
    assert get_live_ids(gaze_filter, [(gap_s, 0), (gap_s + 0.1, 0)]) == expected


@pytest.mark.parametrize(("return_s", "x", "expected"), [(0.109, 7.4, 1), (0.111, 0, 2), (0.06, 7.6, 2)])
def test_outlier_retains_the_id_if_gaze_returns_within_110_ms_and_7_5_px(gaze_filter, return_s, x, expected):
    samples = [(0.03, 300), (return_s, x), (return_s + 0.03, x)]
    assert get_live_ids(gaze_filter, samples) == [None, None, expected]


@pytest.mark.parametrize(("x", "expected"), [(18, 1), (24, 2)])
def test_return_radius_follows_the_noisier_axis(x, expected):
    # Differences of 10 px in y give an estimate of 8 px, and a radius of 2.5 * hypot(8, 3) = 21.4 px.
    gaze_filter = GazeFilter(SCREEN)
    for i in range(-400, 1):
        gaze_filter.update(i / 30, 0, 5 * (-1) ** i)
    assert get_live_ids(gaze_filter, [(0.03, 300), (0.06, x), (0.09, x)]) == [None, None, expected]


@pytest.mark.parametrize(
    ("x", "interval_s", "expected"), [(6.7, 0.03, 1), (7, 0.049, NO_FIXATION), (7, 0.051, 1)]
)
def test_look_ahead_excludes_the_first_frame_of_a_large_saccade(x, interval_s, expected):
    # (x / 30.7)² + 0.35 * 3 exceeds 1.1 from x = 6.86.
    assert get_recorded_ids([(0.03, x), (0.03 + interval_s, 300)]) == [expected, NO_FIXATION]


@pytest.mark.parametrize(("second_step", "expected"), [(12.6, 2), (13.2, NO_FIXATION)])
def test_look_ahead_weights_the_next_score(second_step, expected):
    # With s = (30 / 30.7)², s + 0.35 * (0.25 * s + (second_step / 30.7)²) exceeds 1.1 from 12.87.
    assert get_recorded_ids([(0.03, 30), (0.06, 30 + second_step)])[0] == expected


@pytest.mark.parametrize("lost_point", [(np.nan, 0), (0, np.nan), (np.inf, 0)])
def test_lost_row_ends_a_recorded_fixation(lost_point):
    x, y = np.array([(0, 0)] * 5 + [lost_point] + [(0, 0)] * 5, float).T
    assert fixation_ids(np.arange(11) / 30, x, y, SCREEN).tolist() == [1] * 5 + [NO_FIXATION] * 4 + [2] * 2


def test_vertical_saccade_ends_a_recorded_fixation():
    y = np.repeat([0.0, 300], 20)
    assert fixation_ids(np.arange(40) / 30, np.zeros(40), y, SCREEN)[[19, 20, -1]].tolist() == [
        1,
        NO_FIXATION,
        2,
    ]


def test_empty_recording_has_no_ids():
    assert fixation_ids(*np.empty((3, 0)), SCREEN).tolist() == []


def test_arrays_of_different_lengths_are_rejected():
    with pytest.raises(ValueError, match="shorter"):
        fixation_ids(np.zeros(3), np.zeros(3), np.zeros(2), SCREEN)


def test_ids_agree_with_the_labels_of_real_gaze(real_data):
    kappas = measure_agreement(load_recordings(real_data, quick=False), noise_px=40, draw_count=3)
    assert kappas["recorded"] >= 0.55 and kappas["live"] >= 0.5
