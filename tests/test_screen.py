import math
import re

import pytest

from pace_core import InputError, Screen

# Every number differs, so that swapped axes or signs change the result.
SCREEN = Screen(400, 300, origin=(-100, 50))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1920x1080", Screen(1920, 1080, (0, 0))),
        (" 1920 X 1080\n", Screen(1920, 1080, (0, 0))),
        ("800×600", Screen(800, 600, (0, 0))),
        ("1280x1024-1920+30", Screen(1280, 1024, (-1920, 30))),
        ("1x65536+7-8", Screen(1, 65_536, (7, -8))),
        ("65536x1", Screen(65_536, 1, (0, 0))),
    ],
)
def test_parse_reads_size_and_origin(text, expected):
    assert Screen.parse(text) == expected


@pytest.mark.parametrize("text", ["", "1920", "1920x1080+5", "1920x1080 px", "19.2x10", "1x1+1234567890+0"])
def test_parse_rejects_malformed_text_and_quotes_it(text):
    with pytest.raises(InputError, match=re.escape(f"not {text!r}")):
        Screen.parse(text)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"width": 0}, "sides .* not 0x300"),
        ({"height": 0}, "sides .* not 400x0"),
        ({"width": 65_537}, "sides"),
        ({"height": 65_537}, "sides"),
        ({"width": math.nan}, "sides"),
        ({"origin": (0,)}, "origin"),
        ({"origin": (0, 0, 0)}, "origin"),
        ({"origin": (math.inf, 0)}, "origin"),
        ({"origin": (0, math.nan)}, "origin"),
        ({"size_mm": (500,)}, "size in mm"),
        ({"size_mm": (500, 300, 1)}, "size in mm"),
        ({"size_mm": (0, 300)}, "size in mm"),
        ({"size_mm": (500, math.inf)}, "size in mm"),
        ({"distance_mm": 0}, "viewing distance"),
        ({"distance_mm": math.inf}, "viewing distance"),
        ({"distance_mm": math.nan}, "viewing distance"),
    ],
)
def test_constructor_rejects_invalid_geometry(arguments, message):
    with pytest.raises(InputError, match=message):
        Screen(**{"width": 400, "height": 300} | arguments)


def test_origin_defaults_to_zero():
    assert Screen(400, 300).origin == (0, 0)


def test_diagonal_is_the_hypotenuse():
    assert SCREEN.diagonal == 500


@pytest.mark.parametrize("point", [(-100, 50), (300, 50), (-100, 350), (300, 350)])
def test_contains_includes_the_corners(point):
    assert SCREEN.contains(*point)


@pytest.mark.parametrize("point", [(-100.5, 200), (300.5, 200), (0, 49.5), (0, 350.5), (math.nan, 200)])
def test_contains_excludes_points_beyond_each_edge(point):
    assert not SCREEN.contains(*point)


@pytest.mark.parametrize(
    ("pixels", "fractions"), [((-100, 50), (0, 0)), ((0, 275), (0.25, 0.75)), ((500, -100), (1.5, -0.5))]
)
def test_pixels_and_fractions_convert_both_ways_without_clipping(pixels, fractions):
    assert SCREEN.to_fraction(*pixels) == fractions
    assert SCREEN.to_pixels(*fractions) == pixels


def test_to_degrees_gives_the_angle_subtended_at_the_centre():
    screen = Screen(400, 300, size_mm=(800, 600), distance_mm=250)  # 2 mm per pixel
    assert screen.to_degrees(0) == 0
    # A length of twice the viewing distance subtends a right angle; an equilateral triangle's base, 60°.
    assert screen.to_degrees(250) == pytest.approx(90)
    assert screen.to_degrees(250 / math.sqrt(3)) == pytest.approx(60)


@pytest.mark.parametrize("geometry", [{}, {"size_mm": (0.8, 0.6)}, {"distance_mm": 0.5}])
def test_to_degrees_is_nan_without_both_size_and_distance(geometry):
    assert math.isnan(Screen(400, 300, **geometry).to_degrees(100))
