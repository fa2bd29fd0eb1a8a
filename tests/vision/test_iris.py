import cmath

import numpy as np
import pytest
from scipy.special import expit

from pace_core.vision.image import Image
from pace_core.vision.iris import _create_templates, _interpolate_peak, locate_iris
from tests.vision.synthetic import create_grid

EYE_CENTRE = 50 + 40j
OUTLINE = np.array([-20, -7 - 7j, 7 - 7j, 20, 7 + 7j, -7 + 7j])


def measure_error(iris_offset, direction=1, glint_offset=np.inf):
    """Draw an eye 40 px wide along `direction`, and return the iris error on the eye's axes."""
    points = (create_grid(100, 80) - EYE_CENTRE) / direction
    iris = np.clip(8.5 - abs(points - iris_offset), 0, 1)
    opening = np.clip(8 * (1 - (points.real / 20) ** 2) - abs(points.imag) + 0.5, 0, 1)
    levels = np.where(abs(points - glint_offset) < 2, 255, 75 + opening * (35 - 90 * iris))
    centre = locate_iris(Image(levels.astype(np.uint8)), EYE_CENTRE + direction * OUTLINE, 40 * direction)
    return (centre - EYE_CENTRE) / direction - iris_offset


@pytest.mark.parametrize("angle", [0, 0.6])
def test_iris_is_located_with_subpixel_accuracy(angle):
    errors = np.array(
        [measure_error(offset, cmath.rect(1, angle)) for offset in np.linspace(-4 - 1j, 4 + 1j, 23)]
    )
    assert abs(errors.real).max() < 0.25
    assert abs(errors.imag).max() < 0.7


@pytest.mark.parametrize("iris_offset", [-9, 9, 3j, -3j])
def test_partly_occluded_iris_is_located(iris_offset):
    assert abs(measure_error(iris_offset)) < 2


def test_glint_beside_the_iris_is_ignored():
    assert abs(measure_error(0, glint_offset=11)) < 0.3


def test_dark_blob_without_a_sharp_edge_is_located():
    """The edge template alone would prefer the faint, sharp disc."""
    points = create_grid(100, 80) - EYE_CENTRE
    levels = 200 - 150 * np.exp(-(abs(points + 8) ** 2) / 200) - 40 * (abs(points - 8) < 6.4)
    outline = EYE_CENTRE + np.array([-23 - 14j, 23 - 14j, 23 + 14j, -23 + 14j])
    assert locate_iris(Image(levels.astype(np.uint8)), outline, 32) == pytest.approx(EYE_CENTRE - 8, abs=3)


def test_templates_are_a_normalised_disc_and_its_edge_normal():
    points = create_grid(19, 19) - (9 + 9j)
    disc, edge = expit(0.8 * 6.4 - abs(points)), np.exp(-0.5 * (abs(points) - 6.4) ** 2)
    expected = disc / disc.sum(), edge / edge.sum() * np.cos(np.angle(points))
    np.testing.assert_allclose(_create_templates(), expected, atol=1e-6)


@pytest.mark.parametrize(("vertex", "expected"), [(2.3, 2.3), (1.6, 1.6), (3.2, 2.5), (0.7, 1.5)])
def test_peak_is_the_parabola_vertex_within_half_a_pixel(vertex, expected):
    scores = -((np.arange(5) - vertex) ** 2)
    assert _interpolate_peak(scores, 2) == pytest.approx(expected)
    assert _interpolate_peak(-scores, 2) == 2


def test_uniform_image_gives_a_point_in_the_search_window():
    offset = locate_iris(Image(np.zeros((80, 100), np.uint8)), EYE_CENTRE + OUTLINE, 32) - EYE_CENTRE
    assert abs(offset.real) <= 10 and abs(offset.imag) <= 5


def test_outline_outside_the_patch_gives_its_mean():
    outline = EYE_CENTRE + np.array([100, 100 + 100j, -100 + 100j, -100, -100 + 100j, 100 + 100j])
    image = Image(np.zeros((80, 100), np.uint8))
    assert locate_iris(image, outline, 4) == pytest.approx(outline.mean())
