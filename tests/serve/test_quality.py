import math

import pytest

from pace_core import Reason, Sample, Screen
from pace_core.serve.quality import add_degrees, compute_quality, summarise_targets


def create_samples(*points):
    """Return samples at 10 Hz from t = 0.1 s. A point of None is a blink."""
    return [
        Sample(n / 10, Reason.OK, *point) if point else Sample(n / 10, Reason.BLINK)
        for n, point in enumerate(points, 1)
    ]


def test_metrics_match_a_manual_calculation():
    quality = compute_quality(
        (100, 100), create_samples((0, 0), (130, 143), (130, 137), None, (130, 140)), 0.15, 0.5
    )
    assert (quality.gaze_x, quality.gaze_y, quality.accuracy_px, quality.samples) == (130, 140, 50, 4)
    assert quality.precision_rms_px == 6  # no step spans the blink
    assert quality.precision_sd_px == pytest.approx(math.sqrt(6))
    assert quality.sample_error_px == pytest.approx((math.hypot(30, 43) + math.hypot(30, 37) + 50) / 3)
    assert quality.data_loss == pytest.approx(0.1 / 0.35)


def test_unusable_gaze_is_measured_and_counted():
    samples = [Sample(t, Reason.OK, 3, 4, usable=t > 0) for t in range(4)] + [Sample(4, Reason.BLINK)]
    summary = summarise_targets([compute_quality((0, 0), samples, 0, 4)], Screen(8, 8))
    assert (summary["accuracy_px"], summary["unusable_fraction"]) == (5, 0.25)


def test_data_loss_includes_the_interval_without_samples():
    quality = compute_quality((0, 0), [*create_samples((0, 0), (0, 0)), Sample(0.9, Reason.NO_FACE)], 0, 1)
    assert quality.data_loss == pytest.approx(0.8)


def test_target_without_gaze_affects_only_the_data_loss():
    targets = [compute_quality((0, 0), create_samples((30, 40)), 0, 0.1), compute_quality((9, 9), [], 0, 1)]
    summary = summarise_targets(targets, Screen(1000, 500, size_mm=(200, 100), distance_mm=573))
    assert (summary["accuracy_px"], summary["data_loss"], summary["targets_seen"]) == (50, 0.5, 1)
    assert summary["accuracy_deg"] == pytest.approx(1, abs=0.001)
    assert summary["precision_sd_px"] is summary["targets"][1]["accuracy_deg"] is None
    assert summarise_targets(targets, Screen(1000, 500))["accuracy_deg"] is None


def test_samples_after_the_end_time_are_excluded():
    quality = compute_quality((0, 0), create_samples((3, 4), (3, 4), (900, 900)), 0.1, 0.2)
    assert (quality.samples, quality.accuracy_px, quality.data_loss) == (2, 5, 0)


def test_add_degrees_converts_every_distance_without_modifying_its_argument():
    target = compute_quality((0, 0), create_samples((100, 0), (200, 0)), 0, 0.2)
    summary = summarise_targets([target], Screen(1000, 500))
    # One pixel is 0.2 mm, and 10 mm subtend 1 degree at 573 mm: 50 px per degree.
    result = add_degrees(summary, Screen(1000, 500, size_mm=(200, 100), distance_mm=573))
    expected = {"accuracy_deg": 3, "sample_error_deg": 3, "precision_rms_deg": 2, "precision_sd_deg": 1}
    for row in (result, result["targets"][0]):
        assert {key: row[key] for key in expected} == pytest.approx(expected, abs=0.002)
    assert (result["screen"]["distance_mm"], summary["targets"][0]["accuracy_deg"]) == (573, None)
