import math

import pytest

from pace_core import Status
from pace_core.live.metrics import TrackerMetrics


def create_status(version, error_px=30.0):
    return Status(True, True, version, error_px, 0, 2 * version, 0, 0)


def test_rate_and_latency_cover_the_last_two_seconds():
    metrics = TrackerMetrics(0)
    metrics.record_frame(7.9, 12.9)
    for index in range(201):  # 100 fps from 8 s to 10 s, with latencies of 200 ms down to 0 ms
        metrics.record_frame(8 + index / 100, 8 + index / 100 + (200 - index) / 1000)
    assert metrics.compute_rate_and_latency(10) == pytest.approx((100, 100, 198))
    assert metrics.frame_count == 202
    for now in (12, 13):  # one frame remains, then none
        assert metrics.compute_rate_and_latency(now) == pytest.approx((0, math.nan, math.nan), nan_ok=True)


def test_error_history_has_one_point_per_model_and_is_cleared_without_a_model():
    metrics = TrackerMetrics(100)
    for version, now in ((1, 101.04), (1, 102), (2, 103.26)):
        metrics.record_model(create_status(version), now)
    assert metrics.error_history == ((1.0, 2, 30), (3.3, 4, 30))
    metrics.record_model(create_status(3, math.nan), 104)
    assert metrics.error_history == ()


def test_error_history_is_decimated_evenly():
    metrics = TrackerMetrics(0)
    for version in range(1, 2000):
        metrics.record_model(create_status(version), version)
    assert [point[0] for point in metrics.error_history] == list(range(1, 2000, 4))
