import numpy as np
import pytest

from pace_core import EventKind
from pace_core.learning.paper.candidates import SEARCH_SETTINGS, LastPeriodSelector, select_last_frame
from pace_core.signals.stationary import SearchSettings, StationarySearch
from tests.learning.simulated_tracker import create_window

TIMES = np.arange(90) / 30


def test_search_is_the_documented_one():
    assert SEARCH_SETTINGS == SearchSettings(cutoff_hz=2, noise_floor=0, refine=False)  # noqa: SIM300


@pytest.mark.parametrize("seed", range(5))
def test_observation_is_the_line_fit_of_table_2(seed):
    rng = np.random.default_rng(seed)
    times = 10 + np.cumsum(rng.uniform(0.025, 0.04, 85))
    values = np.repeat(rng.normal(0, 5, (3, 4)), [25, 30, 30], axis=0) + rng.normal(0, 0.1, (85, 4))
    values[[20, 21, 70]] = np.nan
    window = create_window(times, values, times[-1] + 0.01)
    (candidate,) = LastPeriodSelector(4)(EventKind.CLICK, window)
    period = StationarySearch(4, SEARCH_SETTINGS).periods(times, values, window.end_s)[-1]
    assert (candidate.start_s, candidate.end_s, candidate.prior) == (period.start_s, period.end_s, 1)
    assert candidate.compute_observation(window) == pytest.approx(period.value, abs=1e-3)


@pytest.mark.parametrize(
    ("lost_s", "expected_prior", "naive_count"), [(0.15, 1, 1), (0.3, 1, 0), (1, 0.5, 0)]
)
def test_candidates_depend_on_how_long_the_eyes_were_lost(lost_s, expected_prior, naive_count):
    window = create_window(TIMES, np.where(TIMES[:, None] < TIMES[-1] - lost_s, [[1.0, 2.0]], np.nan))
    assert [each.prior for each in LastPeriodSelector(2)(EventKind.CLICK, window)] == [expected_prior]
    assert len(select_last_frame(EventKind.CLICK, window)) == naive_count


def test_window_without_a_period_has_no_candidate():
    assert not LastPeriodSelector(1)(EventKind.CLICK, create_window(TIMES[:1], np.ones((1, 1))))


def test_naive_selects_the_last_frame_even_in_a_saccade():
    window = create_window(TIMES, np.where(TIMES[:, None] < TIMES[-1], [[1.0, 2.0]], [[9.0, 7.0]]))
    (candidate,) = select_last_frame(EventKind.CLICK, window)
    assert (candidate.prior, candidate.compute_observation(window).tolist()) == (1, [9, 7])
