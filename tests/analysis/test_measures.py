from math import nan
from unittest.mock import Mock

import numpy as np
import pytest

from pace_core import InputError
from pace_core.analysis import measures
from tests.analysis.gaze_files import POINTS, SCREEN, create_gaze


@pytest.mark.parametrize(
    ("step", "long_step", "is_gap"),
    [(0.01, 0.09, False), (0.01, 0.11, True), (0.1, 0.29, False), (0.1, 0.31, True)],
)
def test_gap_exceeds_both_three_steps_and_100_ms(step, long_step, is_gap):
    gaze = create_gaze(np.cumsum([5, step, step, long_step, step]), 50)
    expected = [step, step, step if is_gap else long_step, step, step]
    assert measures.compute_sample_durations(gaze) == pytest.approx(expected)
    assert measures.compute_data_loss(gaze) == pytest.approx(
        {"no_samples": long_step - step} if is_gap else {}
    )


def test_fixations_are_runs_of_one_id_split_at_gaps_and_at_least_60_ms():
    ids = np.array([0, 0, 0, -1, -1, -1, 1, 1, 2, 2, 2, 2, 2, 2, 2])
    t = np.arange(15) * 0.02 + (np.arange(15) >= 11)
    gaze = create_gaze(t, np.arange(15), -np.arange(15), fixation=ids)
    fixations = measures.find_fixations(gaze, SCREEN)
    rows = np.column_stack([fixations.start, fixations.duration, fixations.x, fixations.y])
    assert rows == pytest.approx(np.array([[0, 0.06, 1, -1], [0.16, 0.06, 9, -9], [1.22, 0.08, 12.5, -12.5]]))


@pytest.mark.parametrize("rate_hz", [30, 1000])
def test_fixations_are_detected_in_gaze_without_ids(rate_hz):
    points = np.repeat(POINTS, rate_hz // 2, axis=0)
    points = points + np.random.default_rng(1).normal(0, 5, points.shape)
    fixations = measures.find_fixations(create_gaze(np.arange(len(points)) / rate_hz, *points.T), SCREEN)
    assert np.column_stack([fixations.x, fixations.y]) == pytest.approx(np.array(POINTS), abs=15)


@pytest.mark.parametrize(("lost_count", "reason", "count"), [(4, "lost", 1), (5, "lost", 2), (4, "blink", 2)])
def test_only_loss_of_unknown_reason_under_50_ms_joins_a_fixation(lost_count, reason, count):
    x = np.array([nan] + [1500] * 30 + [nan] * lost_count + [1500] * 30 + [nan])
    gaze = create_gaze(np.arange(len(x)) / 100, x, reason=np.where(np.isnan(x), reason, "ok"))
    assert measures.find_fixations(gaze, SCREEN).x.tolist() == [1500] * count
    assert np.isnan(gaze.x).sum() == lost_count + 2


def test_blinks_without_reasons_are_losses_of_50_to_500_ms():
    x = np.concatenate([[1] * 10 + [nan] * count for count in (4, 5, 49, 51)])
    assert measures.find_blinks(create_gaze(np.arange(len(x)) / 100, x)).duration == pytest.approx(
        [0.05, 0.49]
    )


def test_blinks_with_reasons_are_blink_runs_of_any_duration():
    reasons = np.array(["blink"] + ["no_face"] * 10 + ["blink"] * 60, object)
    gaze = create_gaze(np.arange(71) / 100, nan, reason=reasons, has_reasons=True)
    assert measures.find_blinks(gaze).duration == pytest.approx([0.01, 0.6])


def test_interpolation_is_linear_and_nan_outside_valid_neighbours():
    gaze = create_gaze([1, 1.1, 1.2, 1.3, 2], [10, 30, nan, 50, 70], [5, 1, 0, 7, 9])
    x, y = measures.interpolate_gaze(gaze, np.array([0.9, 1.025, 1.1005, 1.15, 1.2995, 1.5, 2, 2.05]))
    np.testing.assert_allclose(
        [x, y], [[nan, 15, 30, nan, 50, nan, 70, nan], [nan, 4, 1, nan, 7, nan, 9, nan]]
    )


def test_agreement_uses_samples_valid_in_both():
    t = [0, 0.1, 0.2, 0.3, 0.4]
    gaze = create_gaze(t, [3, 13, 23, nan, 1], [24, 14, 4, 0, 0])
    agreement = measures.compute_agreement(gaze, create_gaze(t, [0, 10, 20, 30, nan], [10, 20, 30, 0, 0]))
    assert agreement.t.tolist() == t[:3]
    assert agreement.error_px == pytest.approx(np.sqrt([9 + 14**2, 9 + 6**2, 9 + 26**2]))
    assert [*agreement.bias_px, *agreement.correlation] == pytest.approx([3, -6, 1, -1])
    assert np.isnan(measures.compute_agreement(gaze, create_gaze(t, 5)).correlation).all()
    with pytest.raises(InputError, match="never valid at the same time"):
        measures.compute_agreement(gaze, create_gaze(t, nan))


@pytest.mark.parametrize(("rate_hz", "group_size"), [(30, 1), (61, 1), (120, 2), (1000, 17)])
def test_fixation_filter_receives_group_means_at_about_60_hz_or_less(monkeypatch, rate_hz, group_size):
    fixation_filter = Mock(return_value=np.zeros(34 // group_size, int))
    monkeypatch.setattr("pace_core.signals.fixations.fixation_ids", fixation_filter)
    measures.find_fixations(create_gaze(np.arange(34) / rate_hz, np.arange(34)), SCREEN)
    assert fixation_filter.call_args.args[1] == pytest.approx(
        np.arange(34).reshape(-1, group_size).mean(axis=1)
    )
