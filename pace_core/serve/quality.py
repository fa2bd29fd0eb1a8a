"""Accuracy, precision and data loss of gaze on known targets."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from statistics import fmean
from typing import Any

from pace_core.samples import Sample, nan_to_none
from pace_core.screen import Screen

DISTANCE_METRICS = ("accuracy", "sample_error", "precision_rms", "precision_sd")


@dataclass(frozen=True, slots=True)
class TargetQuality:
    """One target's metrics in desktop pixels; NaN where too few samples are valid. Fields are JSON keys."""

    x: float
    y: float
    gaze_x: float
    gaze_y: float
    accuracy_px: float  # distance from the target to the mean gaze
    sample_error_px: float  # mean distance of the samples from the target
    precision_rms_px: float  # root mean square of the distances between successive samples
    precision_sd_px: float  # root mean square of the samples' distances from their mean
    data_loss: float  # fraction of the time without valid gaze
    unusable_fraction: float  # of the valid samples; the other metrics include them
    samples: int

    @property
    def has_gaze(self) -> bool:
        return not math.isnan(self.accuracy_px)


def compute_quality(
    target_px: tuple[float, float], samples: Sequence[Sample], start_s: float, end_s: float
) -> TargetQuality:
    """Evaluate the samples with `start_s <= t <= end_s`. `samples` is sorted by time."""
    samples = [sample for sample in samples if start_s <= sample.t <= end_s]
    points = [(sample.x, sample.y) for sample in samples if sample.valid]
    centroid = _compute_mean(x for x, _ in points), _compute_mean(y for _, y in points)
    steps = [math.hypot(b.x - a.x, b.y - a.y) for a, b in pairwise(samples) if a.valid and b.valid]
    deviations = [math.dist(point, centroid) for point in points]
    return TargetQuality(
        *target_px,
        *centroid,
        accuracy_px=math.dist(centroid, target_px),
        sample_error_px=_compute_mean(math.dist(point, target_px) for point in points),
        precision_rms_px=_compute_rms(steps),
        precision_sd_px=_compute_rms(deviations) if len(points) > 1 else math.nan,
        data_loss=_compute_data_loss(samples, start_s, end_s) if samples else 1.0,
        unusable_fraction=_compute_mean(not sample.usable for sample in samples if sample.valid),
        samples=len(samples),
    )


def summarise_targets(targets: Sequence[TargetQuality], screen: Screen) -> dict[str, Any]:
    """Return the JSON-serialisable means over `targets`, with each target's metrics under "targets"."""
    keys = [f"{metric}_px" for metric in DISTANCE_METRICS] + ["data_loss", "unusable_fraction"]
    means = {key: nan_to_none(_compute_mean(getattr(target, key) for target in targets)) for key in keys}
    rows = [{key: nan_to_none(value) for key, value in asdict(target).items()} for target in targets]
    summary = means | {"targets_seen": sum(target.has_gaze for target in targets), "targets": rows}
    return add_degrees(summary, screen)


def add_degrees(summary: dict[str, Any], screen: Screen) -> dict[str, Any]:
    """Return `summary` with a `_deg` key for each distance: None unless `screen` has its geometry."""
    result: dict[str, Any] = summary | {"targets": [dict(row) for row in summary["targets"]]}
    for row in (result, *result["targets"]):
        for metric in DISTANCE_METRICS:
            pixels = row[f"{metric}_px"]
            row[f"{metric}_deg"] = None if pixels is None else nan_to_none(screen.to_degrees(pixels))
    return result | {"screen": asdict(screen)}


def _compute_data_loss(samples: Sequence[Sample], start_s: float, end_s: float) -> float:
    """Weight each sample by the interval before it: the daemon sends few samples while it has no frames."""
    intervals = pairwise([start_s, *(sample.t for sample in samples[:-1]), end_s])
    lost_s = sum(b - a for (a, b), sample in zip(intervals, samples, strict=True) if not sample.valid)
    return lost_s / (end_s - start_s)


def _compute_mean(values: Iterable[float]) -> float:
    """Return the mean of the values that are not NaN, or NaN if there are none."""
    return fmean([value for value in values if not math.isnan(value)] or [math.nan])


def _compute_rms(values: Iterable[float]) -> float:
    return math.sqrt(_compute_mean(value**2 for value in values))
