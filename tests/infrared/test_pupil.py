"""Spot, pupil and glint detection on drawn shapes."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from pace_core._native import lib
from pace_core.infrared.glint import find_glint
from pace_core.infrared.pupil import Pupil, find_pupils
from pace_core.infrared.spots import find_dark_spots

PUPIL = Pupil(100, 80, radius=10, support=1, contrast=2)


def draw_ellipses(*ellipses, shape=(160, 240), background=100):
    """Return a grey frame with each (x, y, x radius, y radius, grey level) drawn in order, antialiased."""
    rows, columns = np.indices(shape)
    frame = np.full(shape, float(background))
    for x, y, x_radius, y_radius, level in ellipses:
        distance = (np.hypot((columns - x) / x_radius, (rows - y) / y_radius) - 1) * min(x_radius, y_radius)
        frame += np.clip(0.5 - distance, 0, 1) * (level - frame)
    return frame.round().astype(np.uint8)


@pytest.mark.parametrize("radius", [5, 9, 21, 34, 70])
def test_disc_is_measured_at_every_scale(radius):
    (pupil,) = find_pupils(draw_ellipses((250.3, 180.7, radius, radius, 22), shape=(400, 480)))
    assert (pupil.x, pupil.y) == pytest.approx((250.3, 180.7), abs=0.05 + radius / 400)
    assert pupil.radius == pytest.approx(radius, rel=0.02)
    assert (pupil.support, pupil.contrast) == pytest.approx((1, 3), rel=0.05)


def test_ellipse_has_the_geometric_mean_radius():
    (pupil,) = find_pupils(draw_ellipses((100, 80, 14, 11, 20)))
    assert pupil.radius == pytest.approx(np.sqrt(14 * 11), rel=0.01)


def test_pupils_are_sorted_by_contrast():
    frame = draw_ellipses((50, 80, 10, 10, 50), (120, 80, 10, 10, 10), (190, 80, 10, 10, 30))
    assert [round(pupil.x) for pupil in find_pupils(frame)] == [120, 190, 50]


@pytest.mark.parametrize(("inner_level", "expected_radius"), [(15, 12), (33, 30)])
def test_inner_disc_replaces_its_iris_unless_it_is_faint(inner_level, expected_radius):
    frame = draw_ellipses((100, 80, 30, 30, 45), (102, 80, 12, 12, inner_level), background=250)
    frame[:, 220:] = 0
    assert [round(pupil.radius) for pupil in find_pupils(frame)] == [expected_radius]


@pytest.mark.parametrize(("radius", "level", "count"), [(6, 36, 1), (6, 46, 0), (20, 77, 1), (20, 84, 0)])
def test_small_disc_needs_more_contrast(radius, level, count):
    # With black at 0 the contrast is 150 / (level + 50). At 1.1 + (4.5 / radius)² the levels are 40 and 80.
    frame = draw_ellipses((100, 80, radius, radius, level))
    frame[:, 220:] = 0
    assert len(find_pupils(frame)) == count


@pytest.mark.parametrize(("gain", "offset"), [(0.4, 50), (0.15, 200), (1, 100), (2, -30)])
def test_pupil_and_glint_are_independent_of_gain_and_offset(gain, offset):
    frame = draw_ellipses((100, 80, 30, 30, 45), (102, 80, 12, 12, 20), (120, 70, 2.5, 2.5, 140))
    frame = np.round(gain * frame.astype(float) + offset).astype(np.uint8)
    frame[0, 0] = 0  # a dead pixel
    (pupil,) = find_pupils(frame)
    assert (pupil.x, pupil.y, pupil.radius) == pytest.approx((102, 80, 12), abs=0.2)
    assert find_glint(frame, pupil) == pytest.approx((120, 70), abs=0.1)


def test_faint_pupil_is_found_in_bright_surroundings():
    frame = draw_ellipses((100, 80, 15, 15, 50), background=54)
    frame[:, 160:] = 250
    (pupil,) = find_pupils(frame)
    assert (pupil.x, pupil.y) == pytest.approx((100, 80), abs=0.2)


def test_disc_beside_a_much_darker_line_is_rejected():
    frame = draw_ellipses((100, 80, 10, 10, 60))
    frame[100:106] = 0
    assert find_pupils(frame) == []


def test_score_is_support_times_log_contrast():
    assert Pupil(0, 0, 10, support=0.5, contrast=np.e**3).score == pytest.approx(1.5)


def test_pupil_is_found_from_the_spot_of_its_iris(monkeypatch):
    monkeypatch.setattr("pace_core.infrared.pupil.find_dark_spots", lambda *_: [(100, 80, 30)])
    frame = draw_ellipses((100, 80, 30, 30, 45), (100, 80, 12, 12, 15), background=250)
    assert [round(pupil.radius) for pupil in find_pupils(frame)] == [12]


@pytest.mark.parametrize(
    ("field", "accepted", "rejected"),
    [("support", 0.5, 0.49), ("major", 19, 21), ("dark_exterior", 0.12, 0.13), ("dark_interior", 0.4, 0.39)],
)
def test_ellipse_fit_must_meet_each_threshold(monkeypatch, field, accepted, rejected):
    def count_pupils(value):
        def fit_with_override(*arguments):
            result = lib.pace_pupil_fit(*arguments)
            setattr(arguments[-1], field, value)
            return result

        monkeypatch.setattr("pace_core.infrared.pupil.lib", SimpleNamespace(pace_pupil_fit=fit_with_override))
        return len(find_pupils(draw_ellipses((100, 80, 10, 10, 20))))

    assert (count_pupils(accepted), count_pupils(rejected)) == (1, 0)


def test_glint_does_not_change_the_spots():
    frame = draw_ellipses((100, 80, 9, 9, 20))
    expected = find_dark_spots(frame, 0, 12)
    frame[80:82, 100:102] = 255
    assert find_dark_spots(frame, 0, 12) == expected


def test_disc_gives_one_spot_at_each_scale():
    radii = sorted(radius for *_, radius in find_dark_spots(draw_ellipses((100, 80, 9, 9, 20)), 0, 12))
    assert len(radii) > 1 and min(np.divide(radii[1:], radii[:-1])) >= 1 / 0.7


def test_spots_are_limited_to_the_strongest():
    frame = draw_ellipses((50, 40, 9, 9, 60), (170, 110, 9, 9, 10))
    ((x, y, radius),) = find_dark_spots(frame, 0, 1)
    assert (x, y) == pytest.approx((170, 110), abs=4) and 6 < radius < 18


@pytest.mark.parametrize("direction", [(1, 0), (0, 1), (1, 1), (1, -1)])
def test_dark_line_is_not_a_spot(direction):
    frame, offset = np.full((160, 160), 100, np.uint8), 200 * np.array(direction)
    cv2.line(frame, 80 - offset, 80 + offset, 10, 7)
    assert not [
        spot for spot in find_dark_spots(frame, 0, 50) if max(abs(spot[0] - 80), abs(spot[1] - 80)) < 30
    ]


@pytest.mark.parametrize(
    ("rectangles", "expected"),
    [
        pytest.param([(110, 70, 3, 2, 51)], (111, 70.5), id="centroid"),
        pytest.param([(110, 70, 3, 2, 49)], None, id="under 50 levels"),
        pytest.param([(140, 70, 3, 3, 150)], (141, 71), id="within 4.5 radii"),
        pytest.param([(148, 70, 3, 3, 150)], None, id="beyond 4.5 radii"),
        pytest.param([(110, 70, 2, 7, 150)], (110.5, 73), id="aspect ratio of 3.5"),
        pytest.param([(110, 70, 2, 8, 150)], None, id="streak"),
        pytest.param([(105, 70, 14, 14, 150)], None, id="wider than the top-hat"),
        pytest.param([(120, 70, 3, 3, 150), (95, 80, 3, 3, 91)], (96, 81), id="nearest"),
        pytest.param([(120, 70, 3, 3, 150), (95, 80, 3, 3, 89)], (121, 71), id="under 0.6 of the height"),
        pytest.param([(120, 70, 5, 3, 150), (95, 80, 2, 2, 150)], (95.5, 80.5), id="over 1/4 of the flux"),
        pytest.param([(120, 70, 6, 3, 150), (95, 80, 2, 2, 150)], (122.5, 71), id="under 1/4 of the flux"),
        pytest.param([(110, 70, 2, 1, 70), (110, 70, 1, 1, 100)], (110 + 1 / 3, 70), id="weights over 0.4"),
    ],
)
def test_glint_is_the_nearest_compact_bright_spot(rectangles, expected):
    frame = draw_ellipses((75, 100, 10, 10, 20))
    for left, top, width, height, level in rectangles:
        frame[top : top + height, left : left + width] = 100 + level
    assert find_glint(frame, PUPIL) == pytest.approx(expected)


@pytest.mark.parametrize(("height", "expected"), [(16, (111, 71)), (15, None)])
def test_glint_at_low_gain_must_be_high_relative_to_the_background_range(height, expected):
    frame = draw_ellipses((100, 90, 10, 10, 80))
    frame[70:73, 110:113] += height
    assert find_glint(frame, PUPIL) == pytest.approx(expected)
