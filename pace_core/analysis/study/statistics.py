"""The data of the paper's Figures 1, 2 and 5. Distances are in pixels, and NaN is undefined.

Field names are the keys of study.json. Each list has one value per time in `SAMPLE_TIMES_S`.
"""

import math
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pace_core.analysis.study.trials import METHODS, Trial, measure_trials
from pace_core.errors import InputError
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.units import Units
from pace_core.samples import EventKind
from pace_core.screen import Screen
from pace_core.signals.stationary import SAMPLE_TIMES_S

WHISKER_IQRS = 1.5  # Tukey's fence for outliers, in interquartile ranges


@dataclass(frozen=True)
class Alignment:
    """Figure 1: of the events with gaze at each time, the fraction with gaze within `aligned_px`."""

    probability: list[float]
    events_with_gaze: list[int]
    peak_s: float
    at_peak: float


@dataclass(frozen=True)
class Displacement:
    """Figure 2: the box plot at each time (whiskers and quartiles), the outlier fraction, and the maximum."""

    low: list[float]
    p25: list[float]
    median: list[float]
    p75: list[float]
    high: list[float]
    outlier_share: list[float]
    farthest: list[float]


@dataclass(frozen=True)
class MethodStatistics:
    """Figure 5: the mean error at the time that a method selects, and the fraction of events with one.
    `gated_` values also exclude errors above the paper's validation threshold, as an exact model would."""

    mean_px: float
    kept: float
    gated_mean_px: float
    gated_kept: float


@dataclass(frozen=True)
class KindStatistics:
    """For one event kind. `events` counts those with gaze in their window, and is each fraction's base."""

    events: int
    events_without_gaze: int
    alignment: Alignment
    displacement: Displacement
    errors: dict[str, MethodStatistics]


@dataclass(frozen=True)
class Study:
    recordings: int
    simulated: bool
    aligned_px: float
    times_s: list[float]
    kinds: dict[str, KindStatistics]
    unusable_reasons: dict[str, int]  # counts the samples that were left out as not usable


def compute_study(
    directories: Sequence[Path], aligned_px: float, screen: Screen | None = None, units: Units | None = None
) -> Study:
    """Pool the events of `directories`, reading one at a time. `aligned_px` is the paper's γ."""
    if not 0 < aligned_px < math.inf:
        raise InputError(f"the alignment threshold must be a positive number of pixels, not {aligned_px}")
    pooled, simulated, unusable_counts = list[Trial](), False, Counter[str]()
    for directory in directories:
        gaze = read_gaze(directory, screen, units).exclude_unusable()
        unusable_counts += gaze.unusable_counts
        if not gaze.log.events or gaze.screen is None:
            raise InputError(f"{directory} holds no events: a study needs gaze.csv, events.csv and meta.json")
        simulated |= gaze.simulated
        pooled += measure_trials(gaze, gaze.screen)
    kinds = {str(k): found for k in EventKind if (found := _summarise_kind(pooled, k, aligned_px))}
    if not kinds:
        raise InputError(
            "no event on the screen has gaze in the 3 s before it: check --screen, and that the gaze and "
            "the events share a clock"
            + (
                f"; {unusable_counts.total():,} samples were left out as not usable"
                if unusable_counts
                else ""
            )
        )
    times_s = SAMPLE_TIMES_S.round(2).tolist()
    return Study(len(directories), simulated, aligned_px, times_s, kinds, dict(unusable_counts))


def _summarise_kind(pooled: list[Trial], kind: EventKind, aligned_px: float) -> KindStatistics | None:
    of_kind = [trial for trial in pooled if trial.kind == kind]
    if not (valid := [trial for trial in of_kind if not np.isnan(trial.displacement).all()]):
        return None
    distances = np.array([trial.displacement for trial in valid], np.float64)  # (events, times)
    gates, methods = np.array([trial.gate_px for trial in valid]), {}
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # an empty set gives NaN
        for method, errors in zip(METHODS, np.array([trial.errors for trial in valid]).T, strict=True):
            is_kept, in_gate = ~np.isnan(errors), errors <= gates
            means = [float(values.mean()) for values in (errors[is_kept], is_kept, errors[in_gate], in_gate)]
            methods[method] = MethodStatistics(*means)
        alignment, displacement = _compute_alignment(distances, aligned_px), _compute_displacement(distances)
    return KindStatistics(len(valid), len(of_kind) - len(valid), alignment, displacement, methods)


def _compute_alignment(distances: np.ndarray, aligned_px: float) -> Alignment:
    counts = (~np.isnan(distances)).sum(axis=0)
    probability = (distances < aligned_px).sum(axis=0) / counts
    peak = len(probability) - 1 - int(np.nanargmax(probability[::-1]))  # the latest of equal maxima
    peak_s = round(float(SAMPLE_TIMES_S[peak]), 2)
    return Alignment(probability.round(4).tolist(), counts.tolist(), peak_s, float(probability[peak]))


def _compute_displacement(distances: np.ndarray) -> Displacement:
    p25, median, p75 = np.nanpercentile(distances, (25, 50, 75), axis=0)
    whisker = WHISKER_IQRS * (p75 - p25)
    is_outlier = (distances < p25 - whisker) | (distances > p75 + whisker)
    inliers = np.where(is_outlier, np.nan, distances)
    fraction = is_outlier.sum(axis=0) / (~np.isnan(distances)).sum(axis=0)
    low, high, maximum = np.nanmin(inliers, axis=0), np.nanmax(inliers, axis=0), np.nanmax(distances, axis=0)
    return Displacement(*np.round([low, p25, median, p75, high, fraction, maximum], 4).tolist())
