import numpy as np
import pytest
from scipy.stats import norm

from pace_core import EventKind
from pace_core.learning.default.candidates import CandidateSelector
from pace_core.learning.history import Window
from pace_core.signals.stationary import StationarySearch
from tests.learning.simulated_tracker import create_window

TIMES = 20 + np.arange(180) / 60


def create_fixations(*frame_counts):
    return np.repeat([[index % 2, index] for index in range(len(frame_counts))], frame_counts, axis=0) * 1.0


@pytest.mark.parametrize(
    ("kind", "mean_s", "deviation_s"),
    [
        ("click", -0.25, 0.15),
        ("double_click", -0.3, 0.2),
        ("drag_end", -0.1, 0.15),
        ("key", -0.01, 0.15),
        ("target", -0.1, 0.1),
    ],
)
def test_priors_are_the_normalised_mass_of_the_alignment_time(kind, mean_s, deviation_s):
    values = create_fixations(100, 55, 14, 11)
    bounds = StationarySearch(2).find_bounds(TIMES, values, TIMES[-1])[1:]
    masses = np.diff(norm(TIMES[-1] + mean_s, deviation_s).cdf(bounds))[:, 0]
    expected = [
        (*bounds[i], masses[i] / masses.sum()) for i in np.argsort(-masses) if masses[i] > 0.02 * masses.sum()
    ]
    candidates = CandidateSelector(2)(EventKind(kind), create_window(TIMES, values))
    np.testing.assert_allclose([(each.start_s, each.end_s, each.prior) for each in candidates], expected)


def test_at_most_four_candidates_are_returned():
    window = create_window(TIMES, create_fixations(124, *[8] * 7))
    assert len(CandidateSelector(2)(EventKind.DOUBLE_CLICK, window)) == 4


@pytest.mark.parametrize(("lost_count", "expected_count"), [(50, 1), (70, 0)])
def test_period_that_ended_over_a_second_ago_is_no_candidate(lost_count, expected_count):
    values = create_fixations(180)
    values[-lost_count:] = np.nan
    assert len(CandidateSelector(2)(EventKind.CLICK, create_window(TIMES, values))) == expected_count


@pytest.mark.parametrize(
    ("kind", "frame_count", "expects_line"),
    [("target", 40, True), ("target", 25, False), ("click", 40, False)],
)
def test_long_period_before_a_target_gives_the_line_and_others_the_mean(kind, frame_count, expects_line):
    directions = create_fixations(180 - frame_count, frame_count)
    directions[-5] = np.nan
    drift = np.float32(np.column_stack([3 * (TIMES - 20), np.cos(9 * TIMES), -TIMES]))
    window = Window(TIMES[-1], TIMES, directions, tuple(drift))
    indices = np.delete(np.arange(180 - frame_count, 180), -5)
    line_end = np.polyfit(TIMES[indices] - TIMES[-1], drift[indices], 1)[1]
    observation = CandidateSelector(2)(EventKind(kind), window)[0].compute_observation(window)
    assert observation == pytest.approx(line_end if expects_line else drift[indices].mean(axis=0), abs=1e-4)
    assert observation.dtype == np.float32


@pytest.mark.parametrize("kind", ["click", "target"])
def test_observation_excludes_the_frames_of_other_periods(kind):
    window = create_window(TIMES, create_fixations(120, 52, 8))
    candidates = sorted(CandidateSelector(2)(EventKind(kind), window), key=lambda each: each.start_s)
    np.testing.assert_allclose([each.compute_observation(window) for each in candidates], [[1, 1], [0, 2]])
