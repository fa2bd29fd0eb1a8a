"""Encoder columns are given by the literal indices of docs/encoder.md."""

import math

import numpy as np
import pytest
from scipy.ndimage import correlate1d, uniform_filter
from scipy.spatial.distance import cdist
from scipy.special import expit

from pace_core import Reason
from pace_core.vision.features import FeatureExtractor
from pace_core.vision.geometric import create_geometric_layout
from pace_core.vision.image import Image
from pace_core.vision.observation import create_observation
from tests.vision.synthetic import (
    EYE_WIDTH_PX,
    FACE,
    SHAPE_POINTS,
    FakeLandmarker,
    compute_texture,
    create_grid,
    create_landmarks,
    estimate_geometry,
)

NOMINAL_SCALE = 0.05 / EYE_WIDTH_PX  # makes an eye 5% of the frame's width, which is the nominal distance
CORE_SIZE, APPEARANCE_SIZE, SHAPE_SIZE = 28, 64 + 768 + 384 + 64, 128


def create_row(crops=0, scale=NOMINAL_SCALE, **pose):
    pixels = np.broadcast_to(crops, (2, 48, 64))
    return np.concatenate([create_landmarks(scale=scale, **pose), pixels], axis=None, dtype=np.float32)


@pytest.fixture
def layout(fake_encoder):
    return FeatureExtractor(FakeLandmarker()).layout


@pytest.fixture
def extract(layout):
    return lambda **options: layout.extract_features(create_row(**options)[None])[0]


def test_layout_describes_the_columns(layout):
    assert (layout.source, layout.byte_columns, layout.direction) == ("fake", 6144, (0, 1))
    assert (layout.core, layout.bend) == (CORE_SIZE, 0.005)
    assert layout.conditions == (2, 5, 7, 26)  # yaw, pitch, distance, brightness
    assert layout.prior(np.arange(8).reshape(2, 4)).tolist() == [[0, 1], [4, 5]]


def test_groups_have_the_values_that_cached_models_were_fitted_with(layout):
    """Changing one requires a new layout version, so that profiles refit."""
    assert layout.version == 2
    assert [(group.size, *group.weights, group.unit) for group in layout.groups] == [
        *[(1, 0.012, 0.0003, 0.3), (1, 0.0003, 0.006, 0.3)],  # prior
        *[(3, 0.015, 0.0003, 2.4), (3, 0.0003, 0.006, 2.4)],  # head
        *[(6, 0.006, 0.0003, 0.57), (6, 0.0003, 0.005, 0.57)],  # eyes
        *[(4, 0.0001, 0.001, 2), (4, 1e-5, 1e-5, 2)],  # lids, state
        *[
            (64, 0.004, 0, 10.5),
            (768, 0.0025, 0, 0.55),
            (384, 0.003, 0, 1.4),
            (64, 0.001, 0, 1),
        ],  # difference
        *[(64, 0, 0.004, 10.5), (768, 0, 0.0025, 0.55), (384, 0, 0.003, 1.4), (64, 0, 0.001, 1)],  # sum
        (128, 0, 0, 1),  # shape
    ]


def test_gaze_at_the_camera_is_the_top_centre_of_the_screen(extract):
    assert extract()[:8] == pytest.approx([0.5, 0, 0, 0, 0, 0, 0, 0], abs=1e-5)


@pytest.mark.parametrize(
    ("pose", "expected"),
    [
        ({}, (0.5 - 1.8 * 0.1, 2.2 * 0.2)),
        ({"scale": NOMINAL_SCALE / 2}, (0.5 - 1.8 * 0.2, 2.2 * 0.4)),
        ({"roll": 90}, (0.5 + 1.8 * 0.2, 2.2 * 0.1)),
    ],
)
def test_prior_projects_the_gaze_onto_the_screen(fake_encoder, extract, pose, expected):
    # Down and to the image's right, which is the screen's left. The right crop is mirrored.
    fake_encoder.output[:, :2] = [(0.1, 0.2), (-0.1, 0.2)]
    assert extract(**pose)[:2] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("errors", [(0.05, 0.1), (0.3, 0.1)])
def test_prior_weights_the_eyes_by_inverse_variance(fake_encoder, extract, errors):
    fake_encoder.output[:, :2] = [(0.1, 0.2), (-0.3, 0.05)]
    fake_encoder.output[:, 13] = np.log(errors)
    x, y = np.average([(0.1, 0.2), (0.3, 0.05)], axis=0, weights=np.power(errors, -2))
    assert extract()[:2] == pytest.approx((0.5 - 1.8 * x, 2.2 * y), abs=1e-5)


@pytest.mark.parametrize(
    ("pose", "expected"),
    [
        ({"yaw": 30}, [0.5 / 0.15, 0, 0, 0, 0, 0]),
        ({"roll": math.degrees(0.3)}, [0, 2, 0, 0, 0, 0]),
        ({"centre": 0.1 - 0.15j}, [0, 0, 2, 0, -3, 0]),
        ({"pitch": 30}, [0, 0, 0, -5, 0, 0]),
        ({"scale": NOMINAL_SCALE / 2, "centre": 0.1}, [0, 0, 4, 0, 0, math.log(2) / 0.15]),
    ],
)
def test_head_columns_have_the_expected_sign_and_scale(extract, pose, expected):
    assert extract(**pose)[2:8] == pytest.approx(expected, abs=1e-4)


def test_eye_columns_are_grouped_by_axis(fake_encoder, extract):
    fake_encoder.output[:, :12] = [
        (0.1, 0.2, 0.3, 0.4, 14, -4.5, -15, 1, 17, 3, 5, 6),
        (0.5, 0.6, 0.7, 0.8, -28, 2.25, -18, -2, 14, 0, 7, 8),
    ]
    features = extract()
    assert features[8:14] == pytest.approx([0.1, 0.3, 1, 0.5, 0.7, -2])
    assert features[14:20] == pytest.approx([0.2, 0.4, -0.5, 0.6, 0.8, 0.25])
    assert features[20:24].tolist() == [5, 6, 7, 8]


@pytest.mark.parametrize("log_errors", [(-3, -2), (-2, -3)])
def test_state_columns_hold_closure_error_and_brightness(fake_encoder, extract, log_errors):
    fake_encoder.output[:, 12], fake_encoder.output[:, 13] = (3, -1), log_errors
    crops = np.array([99, 49])[:, None, None] + np.tile([-9, 9], 32)
    expected = [expit(1), -3, math.log(100 * 50), math.log(100 / 50)]
    assert extract(crops=crops)[24:28] == pytest.approx(expected)
    assert (fake_encoder.crops == crops).all()


def compute_reference_histograms(level):
    """Return the gradient histograms of csrc/texture.h, from each gradient's angle."""
    dy, dx = (gradient[8:-8, 8:-8] for gradient in np.gradient(level))
    # Decompose each gradient along the two adjacent directions, by the law of sines.
    directions = np.radians([0, 180, 90, -90, 45, -45, 135, -135])[:, None, None]
    angles = abs(np.angle((dx + 1j * dy) * np.exp(-1j * directions)))
    votes = np.hypot(dx, dy) * np.sin(np.maximum(np.pi / 4 - angles, 0))
    rows, columns = (
        np.maximum(1 - abs(np.arange(size) - np.arange(1.5, size, 4)[:, None]) / 4, 0) for size in (32, 48)
    )
    cells = rows @ votes @ columns.T
    energy = cells.sum(axis=0)
    return np.sqrt(cells / (96 * (uniform_filter(energy, 3, mode="nearest") + 0.5 * energy.mean())))


def compute_reference_contrasts(level):
    """Return the difference of Gaussians of csrc/texture.h."""
    halved = level.reshape(24, 2, 32, 2).mean(axis=(1, 3))
    kernel = np.exp(-0.5 * (np.arange(-4, 5) / 2.5) ** 2)
    kernel /= kernel.sum()
    contrasts = (halved - correlate1d(correlate1d(halved, kernel, 0), kernel, 1))[4:-4, 4:-4]
    contrasts -= contrasts.mean()
    return contrasts / np.linalg.norm(contrasts)


def compute_reference_thumbnail(level):
    cells = level.reshape(8, 6, 8, 8).mean(axis=(1, 3)) - level.mean()
    return cells / np.linalg.norm(cells)


def test_appearance_is_the_difference_then_the_sum_of_the_eyes(fake_encoder, extract):
    rng = np.random.default_rng(0)
    crops = np.round(rng.random((2, 48, 64)) * np.linspace(20, 255, 64))
    fake_encoder.output[:, 14:] = embeddings = rng.normal(size=(2, 64))
    references = compute_reference_histograms, compute_reference_contrasts, compute_reference_thumbnail
    left, right = (
        np.concatenate([embedding, *(compute(level) for compute in references)], None)
        for embedding, level in zip(embeddings, np.log(crops + 8), strict=True)
    )
    appearance = extract(crops=crops)[CORE_SIZE:-SHAPE_SIZE]
    np.testing.assert_allclose(appearance, np.concatenate([left - right, left + right]), atol=3e-3)
    assert abs(appearance - np.concatenate([left - right, left + right])).mean() < 2e-4


@pytest.mark.parametrize("pose", [{}, {"yaw": 25, "pitch": -10, "roll": 40, "centre": 0.2j, "scale": 0.004}])
def test_shape_is_the_symmetrised_distances_in_any_pose(extract, pose):
    left, right = FACE[np.array(SHAPE_POINTS)]
    distances = cdist(left, np.vstack([left, right])) + cdist(right, np.vstack([right, left]))
    assert extract(**pose)[-SHAPE_SIZE:] == pytest.approx(distances.ravel() / distances.sum(), abs=1e-6)


def test_mirror_gives_the_features_of_the_flipped_frame():
    layout = FeatureExtractor(FakeLandmarker()).layout  # with the real encoder
    grid = create_grid(320, 240)
    frame = (compute_texture(grid) * (0.4 + grid.real / 600)).astype(np.uint8)
    landmarks = create_landmarks(140 + 100j, yaw=12, pitch=7, roll=9)
    flipped = landmarks[[1, 0, 3, 2, 5, 4, 7, 6, 9, 8, 10, 12, 11, 13, 15, 14]] * (-1, 1, 1) + (319, 0, 0)
    observations = np.array(
        [
            create_observation(Image(pixels), points, estimate_geometry(points))
            for pixels, points in ((frame, landmarks), (frame[:, ::-1].copy(), flipped))
        ]
    )
    observations[:, :48:3] += 0.5 / 320  # the flip's axis is half a pixel from the landmarks' origin
    features = layout.extract_features(observations)
    np.testing.assert_allclose(layout.mirror(features), features[::-1], atol=2e-3)


@pytest.mark.parametrize(
    ("grey_level", "log_error", "closed_logit", "expected"),
    [
        (43, -1.7, 0, Reason.TOO_DARK),
        (45, -3, -5, None),
        (208, -3, -5, None),
        (210, -1.7, 0, Reason.TOO_BRIGHT),
        (120, -1.7, -1.3, Reason.EYES_HIDDEN),
        (120, -1.9, -1.3, None),
        (120, -1.7, -1.5, None),
    ],
)
def test_diagnosis_names_bad_exposure_before_hidden_eyes(
    fake_encoder, layout, extract, grey_level, log_error, closed_logit, expected
):
    fake_encoder.output[:, 12:14] = closed_logit, log_error
    assert layout.diagnose(extract(crops=grey_level)) is expected


def test_frame_checks_use_the_expected_columns(layout):
    embedding, thumbnail, shape = layout.appearance
    assert embedding == (*range(28, 92), *range(1308, 1372))
    assert thumbnail == (*range(1244, 1308), *range(2524, 2588)) and shape == tuple(range(2588, 2716))
    assert [column for column, _ in layout.pose] == [2, 3, 4, 5, 6, 7, 26] and layout.log_error == 25


def test_rows_are_extracted_independently(layout, extract):
    features = layout.extract_features(np.array([create_row(yaw=10), create_row(crops=80, pitch=5)]))
    assert (features.dtype, features.shape) == (np.float32, (2, CORE_SIZE + 2 * APPEARANCE_SIZE + SHAPE_SIZE))
    assert np.array_equal(features, [extract(yaw=10), extract(crops=80, pitch=5)])


def test_geometric_features_are_the_twelve_of_the_paper():
    layout = create_geometric_layout(FakeLandmarker())
    assert (layout.source, layout.byte_columns, layout.direction) == ("fake", 6144, tuple(range(12)))
    rows = [create_row(scale=0.002, centre=0.1 - 0.2j, roll=30), create_row(yaw=30), create_row(pitch=30)]
    features = layout.extract_features(np.array(rows))
    assert (features.dtype, features.shape) == (np.float32, (3, 12))
    assert features[0, :6] == pytest.approx([0.18, 0, 0, math.pi / 6, 0.1, -0.2], abs=1e-5)
    assert EYE_WIDTH_PX * features[0, 6:] == pytest.approx([3, -1, 7, 2, 2, 11], abs=1e-3)
    assert features[1:, 1:3].ravel() == pytest.approx([0.5, 0, 0, -0.5], abs=1e-5)
    assert layout.extract_features(np.array(rows)[:0]).shape == (0, 12)
