import cmath
import math

import numpy as np
import pytest

from pace_core.vision.image import Image
from pace_core.vision.patch_tracker import PatchTracker
from tests.vision.synthetic import (
    EYE_WIDTH_PX,
    TOPOLOGY,
    compute_texture,
    create_grid,
    create_landmarks,
    estimate_geometry,
)

CENTRE, DEPTH = 100 + 60j, 20
POINTS = create_grid(200, 170) - CENTRE
NOSE_AREA = POINTS.imag > 30


def create_image(levels):
    return Image(levels.round().clip(0, 255).astype(np.uint8))


def create_tracker(roll=0):
    tracker, landmarks = PatchTracker(TOPOLOGY.nose_tip), create_landmarks(CENTRE, roll=roll, depth=DEPTH)
    tracker.set_reference(create_image(compute_texture(POINTS)), landmarks, estimate_geometry(landmarks))
    return tracker


@pytest.mark.parametrize(("shift", "roll"), [(0j, 0), (2.3 + 0j, 0), (-1.4j, 0), (-2.5 + 1.7j, 40)])
def test_translation_is_recovered_under_a_lighting_change(shift, roll):
    result = create_tracker(roll).track_landmarks(create_image(0.6 * compute_texture(POINTS - shift) + 30))
    assert result.landmarks == pytest.approx(
        create_landmarks(CENTRE + shift, roll=roll, depth=DEPTH), abs=0.15
    )
    assert result.pose_change < 0.003
    assert result.eye_motion < 0.005


def test_translation_accumulates_over_frames():
    tracker = create_tracker()
    for shift in range(3, 19, 3):
        result = tracker.track_landmarks(create_image(compute_texture(POINTS - shift)))
    assert result.landmarks == pytest.approx(create_landmarks(CENTRE + 18, depth=DEPTH), abs=0.15)


@pytest.mark.parametrize(("scale", "roll"), [(1, 2), (1.03, 0), (0.98, -1.5)])
def test_roll_and_scale_are_recovered(scale, roll):
    factor = cmath.rect(scale, math.radians(roll))
    shifts = (factor - 1) * np.select([NOSE_AREA, POINTS.real < 0], [60j, -30], 30)  # of each patch's centre
    result = create_tracker().track_landmarks(create_image(compute_texture(POINTS - shifts)))
    assert result.landmarks == pytest.approx(create_landmarks(CENTRE, scale, roll=roll, depth=DEPTH), abs=0.2)
    assert result.pose_change == pytest.approx(abs(factor - 1), abs=0.001)


@pytest.mark.parametrize(("yaw", "pitch"), [(3, 0), (0, 3)])
def test_nose_parallax_gives_yaw_and_pitch(yaw, pitch):
    nose_patch_depth = 0.9 * 30
    shift = nose_patch_depth * complex(math.radians(yaw), -math.radians(pitch))
    result = create_tracker().track_landmarks(create_image(compute_texture(POINTS - shift * NOSE_AREA)))
    assert result.landmarks == pytest.approx(create_landmarks(CENTRE, 1, yaw, pitch, depth=DEPTH), abs=0.2)
    assert result.pose_change == pytest.approx(math.radians(3), rel=0.03)


@pytest.mark.parametrize("eye_centres", [(-30,), (30,), (-30, 30)])
def test_motion_inside_the_eyes_is_reported_and_moves_no_landmark(eye_centres):
    offsets = [(POINTS - centre) / EYE_WIDTH_PX for centre in eye_centres]
    inside = sum(np.hypot(offset.real / 0.47, offset.imag / 0.3) < 1 for offset in offsets)
    result = create_tracker().track_landmarks(create_image(compute_texture(POINTS - (1 + 1j) * inside)))
    assert result.landmarks == pytest.approx(create_landmarks(CENTRE, depth=DEPTH), abs=0.15)
    assert result.eye_motion == pytest.approx(len(eye_centres) / 2 * abs(1 + 1j) / EYE_WIDTH_PX, rel=0.35)


@pytest.mark.parametrize("area", [NOSE_AREA, (POINTS.real < 0) & ~NOSE_AREA, (POINTS.real > 0) & ~NOSE_AREA])
def test_tracking_fails_if_any_patch_loses_its_contrast(area):
    levels = compute_texture(POINTS) * np.where(area, 0.45, 1)
    assert create_tracker().track_landmarks(create_image(levels)) is None


@pytest.mark.parametrize(("amplitude", "is_tracked"), [(35, True), (45, False)])
def test_tracking_fails_if_the_template_explains_too_little_variance(amplitude, is_tracked):
    stripes = amplitude * np.sin(1.2 * POINTS.imag)
    result = create_tracker().track_landmarks(create_image(compute_texture(POINTS) + stripes))
    assert (result is not None) == is_tracked
