"""The stationary search in NumPy and pyFFTW. It is the C core's reference in tests and benchmarks."""

from itertools import pairwise

import numpy as np
import pyfftw

from pace_core._native import ffi, lib
from pace_core.signals.stationary import SAMPLE_TIMES_S, WINDOW_S, Period, SearchSettings

SAMPLES, RATE_HZ, LANES = len(SAMPLE_TIMES_S), lib.PACE_WINDOW_RATE_HZ, lib.PACE_WINDOW_LANES
# As in csrc/window_frames.c, refine.c and stationary.c, which give the reasons.
MAX_DUPLICATE_S, MIN_NOISE_STD, MAX_PURSUIT_S, MARGIN_INTERVALS = 0.11, 0.01, 0.4, 0.2
WITHIN_RUN_SIGNIFICANCE, BETWEEN_RUNS_SIGNIFICANCE, END_FRAME_SIGNIFICANCE = 2.5, 2.0, 1.5


def compute_gains(frequencies_hz: np.ndarray, settings: SearchSettings) -> np.ndarray:
    """Return the low-pass gain at each of the (n,) frequencies."""
    ratios = frequencies_hz / settings.cutoff_hz
    return np.exp2(-0.5 * ratios**2) if settings.gaussian else (ratios <= 1).astype(float)


class FftwLowPass:
    """Planned, batched, and in single precision like the C filter. Takes and returns (columns, SAMPLES)."""

    def __init__(self, columns: int, settings: SearchSettings, planner_flag: str = "FFTW_MEASURE") -> None:
        self._mirrored, length = settings.mirrored, SAMPLES * (2 if settings.mirrored else 1)
        self._signal = pyfftw.zeros_aligned((columns, length), "float32")
        self._spectrum = pyfftw.zeros_aligned((columns, length // 2 + 1), "complex64")
        self._forward = pyfftw.FFTW(self._signal, self._spectrum, flags=[planner_flag]).execute
        self._backward = pyfftw.FFTW(
            self._spectrum, self._signal, direction="FFTW_BACKWARD", flags=[planner_flag]
        ).execute
        gains = compute_gains(np.arange(length // 2 + 1) * (RATE_HZ / length), settings) / length
        # Subnormal gains and broadcasting would both slow it down.
        self._gains = np.tile(np.where(gains < 1e-14, 0, gains), (columns, 1)).astype("complex64")
        self._window, self._mirror = self._signal[:, :SAMPLES], self._signal[:, : SAMPLES - 1 : -1]

    def __call__(self, window: np.ndarray) -> np.ndarray:
        self._window[...] = window
        if self._mirrored:
            self._mirror[...] = window
        self._forward()
        self._spectrum *= self._gains
        self._backward()
        return self._window


class NativeLowPass:
    """The C filter on its own: a call filters `block` into `filtered`, both (SAMPLES, LANES)."""

    def __init__(self, settings: SearchSettings) -> None:
        self.block, self.filtered = pyfftw.zeros_aligned((2, SAMPLES, LANES), "float32", n=64)
        native = lib.pace_lowpass_create(settings.cutoff_hz, settings.gaussian, settings.mirrored)
        buffers = (ffi.from_buffer("float[]", array) for array in (self.block, self.filtered))
        self._arguments = (ffi.gc(native, lib.pace_lowpass_destroy), *buffers)

    def __call__(self) -> None:
        lib.pace_lowpass_apply(*self._arguments)


class ReferenceSearch:
    """`StationarySearch`, for strictly increasing times."""

    def __init__(self, columns: int, settings: SearchSettings, planner_flag: str = "FFTW_MEASURE") -> None:
        self._settings, self._low_pass = settings, FftwLowPass(columns, settings, planner_flag)
        fractions = np.arange(SAMPLES) / SAMPLES
        self._slope_noise = np.sqrt(
            np.mean((compute_gains(fractions * RATE_HZ / 2, settings) * np.sin(np.pi * fractions)) ** 2)
        )

    def periods(self, times: np.ndarray, values: np.ndarray, end_s: float) -> list[Period]:
        settings = self._settings
        rows = np.flatnonzero(
            np.isfinite(values).all(axis=1) & (times <= end_s) & (times - end_s >= -WINDOW_S)
        )
        if len(rows) < 2:
            return []
        t, valid_values = times[rows] - end_s, values[rows]
        minima, ranges, gaps = valid_values.min(axis=0), np.ptp(valid_values, axis=0), np.diff(t)
        normalised = (valid_values - minima) / np.where(ranges > 0, ranges, 1)
        is_contiguous = gaps <= settings.max_gap_s
        interval = gaps[is_contiguous].mean() if is_contiguous.any() else 0.0
        noise_std = (
            _estimate_noise(t, normalised, interval)
            if settings.noise_floor or settings.refine
            else 0 * ranges
        )

        filtered = self._low_pass(np.array([np.interp(SAMPLE_TIMES_S, t, column) for column in normalised.T]))
        slopes = np.abs(np.gradient(filtered, axis=1))
        floors = settings.noise_floor * self._slope_noise * np.sqrt(interval * RATE_HZ) * noise_std
        max_slopes = np.where(slopes > floors[:, None], slopes, 0).max(axis=0)
        after = np.searchsorted(t, SAMPLE_TIMES_S, "right")
        covered = np.r_[False, is_contiguous, False][after] | (t[after - 1] == SAMPLE_TIMES_S)
        runs, is_long = self._find_runs(np.where(covered, max_slopes, np.inf))

        if not settings.refine:
            signal, grid = minima + ranges * filtered.T, end_s + SAMPLE_TIMES_S
            return [
                _fit_period(grid[a:b], signal[a:b], grid[a], grid[b - 1])
                for a, b in runs[is_long]
                if ((times[rows] >= grid[a]) & (times[rows] <= grid[b - 1])).any()
            ]
        refiner = _Refiner(t, (normalised / np.maximum(noise_std, MIN_NOISE_STD))[:, ranges > 0], runs)
        margins = np.r_[0, MARGIN_INTERVALS * np.minimum(np.diff(times), interval), interval]
        bounds = times[rows] - margins[rows], np.minimum(times[rows] + margins[rows + 1], end_s)
        return [
            _fit_period(times[rows[a:b]], valid_values[a:b], bounds[0][a], bounds[1][b - 1])
            for segment in pairwise([0, *(np.flatnonzero(~is_contiguous) + 1), len(t)])
            for a, b in refiner.find_spans(*segment)
            if t[b - 1] - t[a] + interval > settings.min_duration_s
        ]

    def _find_runs(self, max_slopes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """From (SAMPLES,) slopes, return the (m, 2) half-open runs, and (m,) whether each is long enough."""
        for step in range(1, self._settings.epsilon_steps + 1):
            is_stationary = max_slopes < step * self._settings.epsilon_step
            runs = np.flatnonzero(np.diff(is_stationary, prepend=False, append=False)).reshape(-1, 2)
            is_long = (runs[:, 1] - runs[:, 0]) / RATE_HZ > self._settings.min_duration_s
            if (SAMPLE_TIMES_S[runs[is_long, 1] - 1] >= -self._settings.recent_s).any():
                break
        return runs, is_long


def _fit_period(times: np.ndarray, values: np.ndarray, start_s: float, end_s: float) -> Period:
    t = times - end_s
    centred = t - t.mean()
    return Period(start_s, end_s, values.mean(axis=0) - t.mean() * (centred @ values) / (centred @ centred))


def _estimate_noise(t: np.ndarray, normalised: np.ndarray, interval: float) -> np.ndarray:
    """Return the (columns,) noise of (n, columns) features at (n,) seconds, as fractions of their ranges."""
    differences = np.abs(np.diff(normalised, axis=0))
    changed = differences.any(axis=1)
    run_starts = np.flatnonzero(np.r_[True, changed])
    durations = t[np.r_[run_starts[1:], len(t)] - 1] - t[run_starts] + interval
    differences = differences[changed | (durations[changed.cumsum()] >= MAX_DUPLICATE_S)]
    if not len(differences):
        return np.zeros(normalised.shape[1])
    middle = (len(differences) - 1) // 2
    is_inlier = differences <= 3 / 0.6745 * np.partition(differences, middle, axis=0)[middle]
    return np.sqrt(
        (differences**2 * is_inlier).sum(axis=0)
        / (2 * is_inlier.sum(axis=0))
        * (len(t) - 1)
        / len(differences)
    )


class _Refiner:
    """Binary segmentation of `signal`, (n, features) in units of noise, at `t`, (n,) seconds."""

    def __init__(self, t: np.ndarray, signal: np.ndarray, runs: np.ndarray) -> None:
        self._t, self._signal, self._runs_s = t, signal, (runs - (SAMPLES - 1)) * (1 / RATE_HZ)

    def find_spans(self, first: int, stop: int) -> list[tuple[int, int]]:
        spans, run_frames = [], np.searchsorted(self._t, self._runs_s)
        for (_, previous_run_stop), (run_first, run_stop) in pairwise(run_frames.tolist()):
            if previous_run_stop > first and run_first < stop:
                index, gain = self._find_change_point(
                    first, min(max(run_stop, run_first + 1), stop), previous_run_stop, run_first + 1
                )
                if gain > self._compute_gain_threshold(BETWEEN_RUNS_SIGNIFICANCE):
                    spans += self._segment_span(first, index)
                    first = index
        return spans + self._segment_span(first, stop)

    def _compute_gain_threshold(self, significance: float) -> float:
        feature_count = self._signal.shape[1]
        return feature_count + 2 * (feature_count * significance) ** 0.5 + 2 * significance

    def _find_change_point(
        self, first: int, stop: int, first_candidate: int, stop_candidate: int
    ) -> tuple[int, float]:
        segment, before = self._signal[first:stop], np.arange(first_candidate - first, stop_candidate - first)
        cusum = (segment - segment.mean(axis=0)).cumsum(axis=0)[before - 1]
        step_gains = (cusum**2).sum(axis=1) * len(segment) / (before * (len(segment) - before))
        return first_candidate + int(step_gains.argmax()), step_gains.max()

    def _segment_span(self, first: int, stop: int) -> list[tuple[int, int]]:
        if stop - first < 2:
            return []
        index, gain = self._find_change_point(first, stop, first + 1, stop)
        if gain <= self._compute_gain_threshold(WITHIN_RUN_SIGNIFICANCE):
            threshold = self._compute_gain_threshold(END_FRAME_SIGNIFICANCE)
            if stop - first > 2 and self._find_change_point(first, stop, first + 1, first + 2)[1] > threshold:
                first += 1
            if stop - first > 2 and self._find_change_point(first, stop, stop - 1, stop)[1] > threshold:
                stop -= 1
            return [(first, stop)]
        start_s, end_s = self._t[first], self._t[stop - 1]
        if stop - first > 3 and end_s - start_s < MAX_PURSUIT_S:
            middle, ramp = (start_s + end_s) / 2, np.arange(stop - first) - (stop - first - 1) / 2
            is_stationary = (
                (self._runs_s[:, 0] - 1 / RATE_HZ < middle) & (middle < self._runs_s[:, 1])
            ).any()
            if is_stationary and ((ramp @ self._signal[first:stop]) ** 2).sum() / (ramp @ ramp) > gain:
                return [(first, stop)]
        return self._segment_span(first, index) + self._segment_span(index, stop)
