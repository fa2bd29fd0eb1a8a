"""The C core against the NumPy and pyFFTW implementation in bench/reference.py."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.reference import LANES, SAMPLES, FftwLowPass, NativeLowPass, ReferenceSearch
from pace_core.signals.stationary import DEFAULT_SETTINGS, PUBLISHED, SearchSettings, StationarySearch

SEEDS = st.integers(0, 2**32)


@given(SEEDS, st.floats(0.2, 60), st.booleans(), st.booleans())
def test_low_pass_matches_fftw(seed, cutoff_hz, gaussian, mirrored):
    settings = SearchSettings(cutoff_hz=cutoff_hz, gaussian=gaussian, mirrored=mirrored)
    native = NativeLowPass(settings)
    native.block[:] = np.random.default_rng(seed).random((SAMPLES, LANES))
    native()
    expected = FftwLowPass(LANES, settings, "FFTW_ESTIMATE")(native.block.T)
    np.testing.assert_allclose(native.filtered.T, expected, atol=2e-6)


def assert_searches_agree(settings, seed, columns, fps, clock_offset_s=0):
    rng = np.random.default_rng(seed)
    frame_count = int(fps * rng.uniform(0.5, 3.5))
    times = clock_offset_s + np.cumsum(rng.uniform(0.6, 1.4, frame_count)) / fps
    steps = rng.normal(size=(frame_count, columns)) * (rng.random((frame_count, 1)) < 2 / fps)
    values = steps.cumsum(axis=0) + rng.normal(0, 10 ** rng.uniform(-3, -0.5), steps.shape)
    values += np.outer(times - clock_offset_s, rng.normal(0, 0.2, columns))
    units = 10 ** rng.uniform(-4, 3, columns)
    values = (values + 50) * units
    if rng.random() < 0.3:
        values = values[np.arange(frame_count) // 2 * 2]
    first_lost = rng.integers(frame_count)
    values[first_lost : first_lost + rng.integers(fps // 2)] = np.nan
    end_s = times[-1] + rng.uniform(-0.1, 0.1)
    if columns > 1 and rng.random() < 0.3:
        values[:, -1] = 7

    actual = StationarySearch(columns, settings).periods(times, values, end_s)
    expected = ReferenceSearch(columns, settings, "FFTW_ESTIMATE").periods(times, values, end_s)
    for period, expected_period in zip(actual, expected, strict=True):
        assert (period.start_s, period.end_s) == pytest.approx(
            (expected_period.start_s, expected_period.end_s), abs=1e-6, rel=0
        )
        np.testing.assert_allclose(period.value / units, expected_period.value / units, atol=1e-3)


@pytest.mark.parametrize("settings", [DEFAULT_SETTINGS, replace(DEFAULT_SETTINGS, refine=False), PUBLISHED])
@given(SEEDS, st.sampled_from([1, 2, 4, 12, 19]), st.integers(10, 120), st.sampled_from([0, 1.8e9]))
def test_search_matches_numpy(settings, seed, columns, fps, clock_offset_s):
    assert_searches_agree(settings, seed, columns, fps, clock_offset_s)


def test_refinement_matches_numpy_without_a_noise_floor():
    """Noise then fragments the runs, which exercises the step test between them."""
    for seed in range(30):
        assert_searches_agree(replace(DEFAULT_SETTINGS, noise_floor=0), seed, columns=2, fps=20)


def test_one_sided_slope_matches_numpy():
    """With this seed, the slope at an end of the window decides a period's bound."""
    settings = SearchSettings(cutoff_hz=8, mirrored=False, refine=False)
    assert_searches_agree(settings, seed=229, columns=1, fps=10)
