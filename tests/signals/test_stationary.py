import numpy as np
import pytest

from bench.cases.fixations import compute_spanning_fraction
from bench.labelled_gaze import load_recordings
from pace_core.errors import InputError, LimitError
from pace_core.signals.stationary import (
    DEFAULT_SETTINGS,
    MAX_FRAMES,
    PUBLISHED,
    SearchSettings,
    StationarySearch,
)


def find_periods(times, values, settings=DEFAULT_SETTINGS):
    return StationarySearch(values.shape[1], settings).periods(times, values, times[-1])


def find_frame_indices(period, times):
    return np.flatnonzero((times >= period.start_s) & (times <= period.end_s)).tolist()


@pytest.mark.parametrize("start_s", [0, 1.8e9])
@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize(("fps", "frames_per_fixation"), [(10, 3), (15, 9), (30, 6), (120, 24), (1000, 200)])
def test_each_fixation_is_one_period_with_all_its_frames(fps, frames_per_fixation, noise, start_s):
    points = np.array([[0, 0, 7], [1, 0.2, 7], [0.8, 0.3, 7], [0.1, 1, 7], [0.1, 0.8, 7]])
    times, values = (
        start_s + np.arange(5 * frames_per_fixation) / fps,
        np.repeat(points, frames_per_fixation, axis=0),
    )
    values[:, :2] += np.random.default_rng(0).normal(0, noise, (len(times), 2))
    periods = find_periods(times, values)
    assert [find_frame_indices(period, times) for period in periods] == np.arange(len(times)).reshape(
        5, -1
    ).tolist()
    np.testing.assert_allclose([period.value for period in periods], points, atol=0.005)
    assert periods[-1].end_s == times[-1]


@pytest.mark.parametrize("repeats", [1, 2])
def test_short_noisy_final_fixation_is_separated_from_its_neighbour(repeats):
    rng, times, success_count = np.random.default_rng(0), np.arange(90 * repeats) / (30 * repeats), 0
    for _ in range(200):
        angles = rng.uniform(0, 2 * np.pi, 15)
        points = np.cumsum(300 * np.column_stack([np.cos(angles), np.sin(angles)]), axis=0)
        values = np.repeat(np.repeat(points, 6, axis=0) + rng.normal(0, 40, (90, 2)), repeats, axis=0)
        frames = find_frame_indices(find_periods(times, values)[-1], times)
        success_count += frames[0] >= 84 * repeats and len(frames) >= 4 * repeats
    assert success_count >= 180


def test_frame_in_a_saccade_belongs_to_no_period():
    times, values = np.arange(41) / 30, np.r_[np.zeros(20), 0.4, np.ones(20)][:, None]
    assert [find_frame_indices(period, times) for period in find_periods(times, values)] == [
        [*range(20)],
        [*range(21, 41)],
    ]


@pytest.mark.parametrize(("lost_count", "count"), [(2, 1), (10, 2)])
@pytest.mark.parametrize("settings", [DEFAULT_SETTINGS, PUBLISHED])
def test_only_a_short_gap_is_bridged(settings, lost_count, count):
    times, values = np.arange(90) / 30, np.full((90, 2), 3.0)
    values[40 : 40 + lost_count, 1] = np.nan
    assert [period.value.tolist() for period in find_periods(times, values, settings)] == [
        pytest.approx([3, 3])
    ] * count


def test_pursuit_value_is_the_end_of_its_line():
    times = np.arange(90) / 30
    last = find_periods(times, np.column_stack([200 * times, -50 * times]))[-1]
    assert last.end_s == times[-1] and 0.15 < last.end_s - last.start_s < 0.45
    np.testing.assert_allclose(last.value, [200 * times[-1], -50 * times[-1]])


def test_frames_with_one_timestamp_across_a_saccade_are_excluded():
    times, values = np.r_[0:20, 19:39] / 30, np.repeat([[0.0], [1.0]], 20, axis=0)
    assert [values[find_frame_indices(period, times)].mean() for period in find_periods(times, values)] == [
        0,
        1,
    ]


def test_published_search_omits_the_end_of_the_window():
    times, values = np.arange(90) / 30, np.repeat([[0.0], [1.0]], 45, axis=0)
    assert find_periods(times, values, PUBLISHED)[-1].end_s < times[-1] - 0.1
    assert find_periods(times, values, SearchSettings(refine=False))[-1].end_s == times[-1]


@pytest.mark.parametrize(
    ("times", "values"),
    [([], []), ([1], [0]), ([0.9, 1], [np.nan, np.inf]), ([1, 1, 1], [0, 0, 0]), ([5, 5.1], [0, 0])],
)
def test_window_with_too_few_frames_has_no_period(times, values):
    assert StationarySearch(1).periods(np.array(times), np.array(values).reshape(-1, 1), 1.0) == []


@pytest.mark.parametrize(
    ("times", "shape", "error", "message"),
    [
        ([0, 1], (2, 3), InputError, r"\(n, 2\)"),
        ([1, 0], (2, 2), InputError, "never decrease"),
        ([0, np.nan], (2, 2), InputError, "finite"),
        (range(MAX_FRAMES + 1), (MAX_FRAMES + 1, 2), LimitError, "at most"),
    ],
)
def test_invalid_windows_are_refused(times, shape, error, message):
    with pytest.raises(error, match=message):
        StationarySearch(2).periods(np.array(times), np.zeros(shape), 1.0)


@pytest.mark.parametrize(
    "setting",
    [
        {"cutoff_hz": 0},
        {"epsilon_step": np.inf},
        {"min_duration_s": -1},
        {"recent_s": 0},
        {"max_gap_s": 0},
        {"noise_floor": np.nan},
        {"epsilon_steps": 0},
        {"epsilon_steps": 1001},
    ],
)
def test_invalid_settings_are_refused(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        SearchSettings(**setting)


def test_few_periods_span_a_real_saccade(real_data):
    assert compute_spanning_fraction(load_recordings(real_data, quick=False), noise_px=0) < 0.05


def test_unrefined_lines_are_fitted_to_the_filtered_window():
    times = np.arange(300) / 100
    values = np.column_stack([times, 100 + np.cos(2 * np.pi * 20 * times) * 0.01 + (times > 1)])
    last = find_periods(times, values, SearchSettings(refine=False))[-1]
    np.testing.assert_allclose(last.value, [last.end_s, 101], atol=0.01)


@pytest.mark.parametrize(("columns", "error"), [(0, InputError), (4097, LimitError)])
def test_invalid_column_count_is_refused(columns, error):
    with pytest.raises(error, match=f"not {columns}"):
        StationarySearch(columns)


@pytest.mark.parametrize("frame_count", [513, 1025, MAX_FRAMES])
def test_workspace_grows_and_float32_input_is_converted(frame_count):
    times = np.linspace(0, 2, frame_count, dtype=np.float32)
    values = np.float32(times > 1)[:, None]
    assert [period.value[0] for period in find_periods(times, values)] == pytest.approx([0, 1], abs=1e-6)
    assert len(StationarySearch(1).find_bounds(times, values, 2.0)) == 2
