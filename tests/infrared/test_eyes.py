import math
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from bench.cases import infrared_pupil
from bench.report import Options
from pace_core import InputError
from pace_core.infrared import eyes, find_eyes
from pace_core.infrared.eyes import Eye, StereoEyeTracker
from pace_core.infrared.pupil import Pupil
from pace_core.simulation.infrared import HEAD, SimulatedEye
from pace_core.simulation.infrared_images import render_pair

EYE = SimulatedEye()
BOTH_EYES = [HEAD + np.array([side, 0, 0]) for side in (-32, 32)]


@pytest.mark.parametrize("point", [(0, 0), (-160, -130), (160, -130), (160, 130), (-100, 130)])
def test_pupil_and_glint_have_subpixel_accuracy(rig, point):
    pupil, glint, _ = EYE.project_points(rig, HEAD[None], np.array([point]))[:, 0]
    (eye,) = find_eyes(render_pair(rig, EYE, [HEAD], point)[0])
    assert math.dist((eye.pupil.x, eye.pupil.y), pupil) < 0.25
    assert math.dist(eye.glint, glint) < 0.15


def test_partial_occlusion_does_not_bias_the_pupil_centre(rig):
    pupil = EYE.project_points(rig, HEAD[None], np.zeros((1, 2)))[0, 0]
    (eye,) = find_eyes(render_pair(rig, EYE, [HEAD], (0, 0), openness=0.62)[0])
    assert eye.pupil.support < 0.8
    assert math.dist((eye.pupil.x, eye.pupil.y), pupil) < 0.6


@pytest.mark.parametrize("openness", [0, 0.15, 0.3])
def test_closed_eye_is_not_detected(rig, openness):
    assert [find_eyes(frame) for frame in render_pair(rig, EYE, BOTH_EYES, (0, 0), openness)] == [[], []]


def test_blank_and_noisy_frames_have_no_detections():
    noise = np.random.default_rng(0).integers(0, 256, (240, 320), np.uint8)
    for frame in (np.zeros((16, 16), np.uint8), np.full((99, 31, 3), 255, np.uint8), noise, noise // 16):
        assert find_eyes(frame) == []


def test_other_reflections_do_not_change_the_glint(rig):
    frame = render_pair(rig, EYE, [HEAD], (0, 0))[0]
    (expected,) = find_eyes(frame)
    x, y = round(expected.pupil.x), round(expected.pupil.y)
    cv2.circle(frame, (x - 26, y + 4), 2, 255, -1)
    cv2.circle(frame, (x - 2, y - 2), 1, 90, -1)
    cv2.line(frame, (x - 14, y + 20), (x + 2, y + 20), 255, 1)
    assert math.dist(find_eyes(frame)[0].glint, expected.glint) < 0.1


def test_colour_and_strided_frames_give_the_same_eye(rig):
    grey = render_pair(rig, EYE, [HEAD], (0, 0))[0]
    padded = np.hstack([grey, grey])[:, : grey.shape[1]]
    for frame in (cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), padded, np.asfortranarray(grey), grey[..., None]):
        assert find_eyes(frame) == find_eyes(grey) != []
    with pytest.raises(InputError, match="uint8"):
        find_eyes(grey.astype(np.uint16))


def test_colour_frame_is_in_bgr_order(rig):
    grey = render_pair(rig, EYE, [HEAD], (0, 0))[0]
    (eye,) = find_eyes(np.dstack([np.full_like(grey, 255), grey, grey]))
    (expected,) = find_eyes(np.round(0.114 * 255 + 0.886 * grey).astype(np.uint8))
    assert eye.pupil.contrast == pytest.approx(expected.pupil.contrast, rel=0.01)


def test_real_pupils_are_detected_accurately(real_data, tmp_path):
    rows = {row.measure: row.ours for row in infrared_pupil.run(Options(False, real_data, tmp_path))}
    assert rows["pupils missed or over 5 px off, people not tuned on"] <= 10
    assert rows["median pupil error, people not tuned on"] <= 1.5
    assert rows["pupils missed or over 5 px off, at 0.4 × grey + 50"] <= 6


@pytest.mark.parametrize(("side", "head"), [("left", BOTH_EYES[1]), ("right", BOTH_EYES[0])])
def test_selected_eye_of_two_is_measured(rig, side, head):
    measured = StereoEyeTracker(rig, side).measure_vector(*render_pair(rig, EYE, BOTH_EYES, (50, 50)), 0)
    error = np.abs(measured - EYE.vectors(rig, np.array([head]), np.array([(50, 50)]))[0])
    assert error[:2].max() < 0.2
    assert error[2:].max() < 1


def test_unknown_side_is_rejected(rig):
    with pytest.raises(InputError, match="not 'both'"):
        StereoEyeTracker(rig, "both")


def test_eye_without_a_glint_is_listed_last_and_is_not_measured(rig, monkeypatch):
    first, second = render_pair(rig, EYE, BOTH_EYES, (0, 0))
    best, other = find_eyes(first)
    monkeypatch.setattr(eyes, "find_glint", lambda _, pupil: None if pupil == best.pupil else other.glint)
    assert find_eyes(first) == [other, Eye(best.pupil, None)]
    for side in ("left", "right"):
        position = StereoEyeTracker(rig, side, HEAD).measure_vector(first, second, 0)[2:]
        assert math.dist(rig.first.project(position)[0], (other.pupil.x, other.pupil.y)) < 1


@pytest.fixture
def measure_positions(rig, monkeypatch):
    """Return a function that tracks pupils at given positions, with exact projections in place of detection.

    Each step is (t, positions in the first camera, positions in the second), as x offsets from HEAD in mm
    or as (x, y). It returns the measured x offset for each step, or None.
    """

    def project_pupils(camera, offsets, radius_mm):
        positions = [HEAD + np.r_[offset, 0, 0][:3] for offset in offsets]
        radii = [radius_mm * camera.matrix[0, 0] / math.dist(p, camera.centre) for p in positions]
        return [Pupil(*camera.project(p)[0], r, 1, 2) for p, r in zip(positions, radii, strict=True)]

    def measure(steps, prior_position=HEAD, radii_mm=(2, 2)):
        tracker, frame, results = (
            StereoEyeTracker(rig, "left", prior_position),
            np.zeros((16, 16), np.uint8),
            [],
        )
        for t, first_offsets, second_offsets in steps:
            first = [Eye(pupil, (1, 1)) for pupil in project_pupils(rig.first, first_offsets, radii_mm[0])]
            second = project_pupils(rig.second, second_offsets, radii_mm[1])
            monkeypatch.setattr(eyes, "find_eyes", Mock(return_value=first))
            monkeypatch.setattr(eyes, "find_pupils", Mock(return_value=second))
            vector = tracker.measure_vector(frame, frame, t)
            results.append(None if vector is None else round(vector[2] - HEAD[0]))
        return results

    return measure


def test_wink_does_not_switch_eyes_while_the_head_moves(measure_positions):
    visible = [(32, -32), (-32,), (-12,), (8,), (28,), (92,)]
    steps = [(t, offsets, offsets) for t, offsets in enumerate(visible)]
    assert measure_positions(steps) == [32, None, None, None, None, 92]


@pytest.mark.parametrize(("t", "expected"), [(11.9, None), (12.1, -32)])
def test_eye_positions_expire_after_two_seconds(measure_positions, t, expected):
    assert measure_positions([(10, (32, -32), (32, -32)), (t, (-32,), (-32,))]) == [32, expected]


@pytest.mark.parametrize(("t", "expected"), [(1, 60), (3, -40)])
def test_match_nearest_to_the_last_or_prior_position_is_selected(measure_positions, t, expected):
    candidates = [(60, 0), (-40, 30)]
    assert measure_positions([(0, [50], [50]), (t, candidates, candidates)]) == [50, expected]


@pytest.mark.parametrize(("distance_mm", "is_pair"), [(41, False), (43, True), (79, True), (81, False)])
def test_two_matches_are_a_pair_of_eyes_only_at_a_human_distance(measure_positions, distance_mm, is_pair):
    offsets = [(0, 0), (0.6 * distance_mm, 0.8 * distance_mm)]
    assert measure_positions([(0, offsets, offsets)]) == [round(0.6 * distance_mm) if is_pair else 0]


def test_eye_seen_by_one_camera_is_not_matched_with_the_other_eye(measure_positions):
    assert measure_positions([(0, [32], [-32, 32]), (5, [-32, 32], [-32])]) == [32, -32]


def test_match_with_the_smallest_ray_gap_is_selected_without_a_prior(measure_positions):
    assert measure_positions([(0, [0], [(10, 2), (0, 0)])], prior_position=None) == [0]


@pytest.mark.parametrize(("second_offsets", "expected"), [([(0, 3)], 0), ([(0, 4)], None), ([], None)])
def test_rays_must_pass_within_3_mm(measure_positions, second_offsets, expected):
    # The cameras look up at 32 degrees, so the gap is 0.85 of a vertical offset.
    assert measure_positions([(0, [0], second_offsets)]) == [expected]


@pytest.mark.parametrize(("radii_mm", "expected"), [((0.7, 4.7), 0), ((0.5, 2), None), ((2, 4.9), None)])
def test_both_discs_must_have_the_size_of_a_human_pupil(measure_positions, radii_mm, expected):
    assert measure_positions([(0, [0], [0])], radii_mm=radii_mm) == [expected]
