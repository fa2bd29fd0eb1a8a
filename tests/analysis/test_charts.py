from math import nan

import numpy as np
import pytest

from pace_core.analysis.report import charts
from tests.analysis.gaze_files import create_gaze


@pytest.fixture
def return_axes(monkeypatch):
    """Make the chart functions return their matplotlib axes instead of SVG."""
    monkeypatch.setattr(charts, "render_svg", lambda axes, title: axes)


def test_clock_shows_hours_only_if_needed():
    assert list(map(charts.format_clock, (4.6, 3599, 3725))) == ["0:05", "59:59", "1:02:05"]


def test_time_ticks_are_at_round_clock_times():
    axes = charts.create_time_axes(create_gaze(np.arange(1000) / 10, 5), (0, 1))
    assert [label.get_text() for label in axes.get_xticklabels()][5:8] == ["0:50", "1:00", "1:10"]


def test_line_is_binned_clipped_and_broken_at_gaps():
    axes = charts.create_axes(500, 100, 1000, (100, 0))
    t, values = np.array([-1, 0.25, 0.75, 1.5, 5, 10, 1001]), np.array([7, 10, 30, 500, nan, 40, 7])
    charts.draw_line(axes, t, values, 0.5, "gaze")
    x, y = axes.lines[0].get_data()
    np.testing.assert_array_equal([x, y], [[nan, 0.5, 0.5, 1.5, nan, 10, 10], [20, 20, 20, 100, 40, 40, 40]])


def test_loss_chart_stacks_percentage_of_each_bin(return_axes):
    """200 bins of 1 s. Bin 1 has 0.25 s lost and a gap of 0.5 s."""
    t = np.delete(np.arange(1600) / 8, range(12, 16))
    axes = charts.render_loss_chart(
        create_gaze(t + 50, np.where((t >= 1) & (t < 1.25), nan, 5)), ["lost", "no_samples"]
    )
    lost, gaps = (patch.get_data() for patch in axes.patches)
    assert lost.values[:3] == pytest.approx([0, 25, 0])
    assert (gaps.baseline[1], *gaps.values[:3]) == pytest.approx((25, 0, 75, 0))


def test_histogram_bins_are_multiples_of_sample_interval(return_axes):
    """The range of 400 ms gives 20 bins of 20 ms, and the last includes the outlier."""
    axes = charts.render_histogram("Blinks", np.array([99.9] * 50 + [120, 5000]), 10, "blink")
    assert {bar.get_x(): bar.get_height() for bar in axes.patches if bar.get_height()} == {
        100: 50,
        120: 1,
        380: 1,
    }
