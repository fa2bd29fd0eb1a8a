import numpy as np
import pytest
from scipy.ndimage import map_coordinates

from pace_core.errors import InputError, LimitError
from pace_core.vision.image import Image, compute_patch_transform
from tests.vision.synthetic import create_grid

NOISE = np.random.default_rng(0).integers(256, size=(60, 90, 3), dtype=np.uint8)
GREY = NOISE[..., 0].copy()


def sample_grey(image, centre, step, shape, mirrored=False):
    patch = np.full(shape, np.nan, np.float32)
    image.sample_grey_patch(centre, step, patch, mirrored)
    return patch


def sample_rgb(image, centre, step, shape):
    patch = np.full((*shape, 3), np.nan, np.float32)
    image.sample_rgb_patch(centre, step, patch)
    return patch


@pytest.mark.parametrize(
    ("pixel", "options"),
    [((10, 100, 200), {}), ((10, 100, 200), {"color": "bgr"}), ((200, 100, 10), {"color": "rgb"})],
)
def test_patches_respect_the_channel_order(pixel, options):
    image = Image(np.full((16, 16, 3), pixel, np.uint8), **options)
    assert 255 * sample_rgb(image, 8 + 8j, 1, (1, 1))[0, 0] == pytest.approx([200, 100, 10])
    rec_601_luma = 0.299 * 200 + 0.587 * 100 + 0.114 * 10
    assert sample_grey(image, 8 + 8j, 1, (1, 1)).item() == pytest.approx(rec_601_luma)


@pytest.mark.parametrize("frame", [GREY, GREY[..., None]])
def test_single_channel_frame_is_replicated(frame):
    assert sample_grey(Image(frame), 44.5 + 29.5j, 1, (60, 90)) == pytest.approx(GREY, abs=1e-3)
    rgb = 255 * sample_rgb(Image(frame), 44.5 + 29.5j, 1, (60, 90))
    np.testing.assert_allclose(rgb, np.dstack([GREY] * 3), atol=1e-3)


def test_patch_transform_maps_patch_pixels_to_the_frame():
    assert compute_patch_transform(50 + 30j, 2, (3, 5)) == [2, 0, 46, 0, 2, 28]
    assert compute_patch_transform(50 + 30j, 2, (3, 5), True) == [-2, 0, 54, 0, 2, 28]
    assert compute_patch_transform(50 + 30j, 2j, (3, 5)) == [0, -2, 52, 2, 0, 26]


def test_mirrored_patch_is_flipped_horizontally():
    patch = sample_grey(Image(GREY), 13.5 + 22j, 1, (5, 8), mirrored=True)
    assert patch == pytest.approx(GREY[20:25, 10:18][:, ::-1], abs=1e-3)


def test_rotated_patch_is_bilinear_with_replicated_borders():
    centre, step = 40.3 + 28.9j, 1.3 + 0.6j
    points = centre + step * (create_grid(71, 41) - (35 + 20j))
    red, green, blue = (
        map_coordinates(
            NOISE[..., channel].astype(float), [points.imag, points.real], order=1, mode="nearest"
        )
        for channel in (2, 1, 0)
    )
    rgb, grey = (sample(Image(NOISE), centre, step, (41, 71)) for sample in (sample_rgb, sample_grey))
    np.testing.assert_allclose(255 * rgb, np.dstack([red, green, blue]), atol=0.02)
    np.testing.assert_allclose(grey, 0.299 * red + 0.587 * green + 0.114 * blue, atol=0.02)


@pytest.mark.parametrize("factor", [2, 3])
def test_downscaled_grey_patch_is_the_block_mean(factor):
    expected = GREY.reshape(60 // factor, factor, 90 // factor, factor).mean(axis=(1, 3))
    patch = sample_grey(Image(GREY), 44.5 + 29.5j, factor, expected.shape)
    np.testing.assert_allclose(patch, expected, atol=0.01)
    rotated = sample_grey(Image(GREY), 44.5 + 29.5j, factor * 1j, expected.T.shape)
    np.testing.assert_allclose(rotated, np.rot90(expected), atol=0.01)


@pytest.mark.parametrize(
    ("view", "is_borrowed"),
    [(NOISE[::2, 5:40], True), (NOISE[::-1], True), (NOISE[:, ::2], False), (NOISE[..., ::-1], False)],
)
def test_strided_frame_is_copied_only_if_rows_are_not_contiguous(view, is_borrowed):
    image, (height, width) = Image(view, "rgb"), view.shape[:2]
    patch = sample_rgb(image, complex(width - 1, height - 1) / 2, 1, (height, width))
    np.testing.assert_allclose(255 * patch, view, atol=1e-3)
    assert np.shares_memory(image.pixels, NOISE) == is_borrowed


@pytest.mark.parametrize(
    ("frame", "color", "error_type", "message"),
    [
        ([[0]], "bgr", InputError, "uint8, not list"),
        (np.zeros((16, 16)), "bgr", InputError, "uint8, not float64"),
        (np.zeros(300, np.uint8), "bgr", InputError, r"not \(300,\)"),
        (np.zeros((16, 16, 2), np.uint8), "bgr", InputError, r"not \(16, 16, 2\)"),
        (np.zeros((16, 16, 4), np.uint8), "bgr", InputError, r"not \(16, 16, 4\)"),
        (GREY, "yuv", InputError, "not 'yuv'"),
        (np.zeros((15, 20), np.uint8), "bgr", InputError, "20x15"),
        (np.zeros((20, 15), np.uint8), "bgr", InputError, "15x20"),
        (np.zeros((16, 8193), np.uint8), "bgr", LimitError, "8193x16"),
        (np.zeros((8193, 16), np.uint8), "bgr", LimitError, "16x8193"),
    ],
)
def test_invalid_frame_is_rejected(frame, color, error_type, message):
    with pytest.raises(error_type, match=message):
        Image(frame, color)


def test_frame_at_the_size_limits_is_accepted():
    image = Image(np.zeros((16, 8192), np.uint8))
    assert (image.width, image.height) == (8192, 16)
