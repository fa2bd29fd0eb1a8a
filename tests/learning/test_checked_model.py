"""Context selection and the frame checks, with stubs that read their distances from the features."""

import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pace_core import Layout, Reason
from pace_core.learning.checked_model import CheckedModel, ContextModel, Match
from pace_core.learning.error_estimation import ErrorEstimate
from pace_core.learning.familiarity import Region

# The columns: x, novelty, pose distance, then a residual and its mirror image's for each of two contexts.
# With a typical residual of 2 and a margin of 1, the excess is the residual minus 2.
SIGNS = np.float32([-1, 1, 1, 1, 1, 1, 1])
LAYOUT = Layout(appearance=((3,),), appearance_margin=1, mirror=lambda features: features * SIGNS)
UNFAMILIAR, UNUSABLE = Reason.UNFAMILIAR_APPEARANCE, ErrorEstimate(0.1)


def create_features(x=0.1, novelty=1, pose=0, residuals=(2, 9), other_residuals=(9, 9)):
    return np.float32([x, novelty, pose, *residuals, *other_residuals])


def create_context(index=0, **changes):
    """The gaze is (x, `index`)."""
    context = ContextModel(
        SimpleNamespace(predict=lambda rows: (np.array([(row[0], index) for row in rows]), rows[:, 1])),
        ErrorEstimate(0.04, 1, True),
        SimpleNamespace(compute_residuals=lambda row: row[3 + 2 * index :][:2].tolist()),
        typical_residual=2,
        poses=SimpleNamespace(compute_distance=lambda row: float(row[2])),
        typical_pose_distance=0.6,
        region=Region(left=-0.2, right=0.2),
    )
    return replace(context, **changes)


def create_model(layout=LAYOUT, **changes):
    return CheckedModel(layout, (create_context(**changes),))


@pytest.mark.parametrize(
    ("residuals", "changes", "expected_index", "expected_reason"),
    [
        ((2.5, 2.6), {}, 0, None),
        ((2.6, 2.5), {}, 1, None),
        ((3.5, 4.5), {"typical_residual": 4}, 1, None),  # the familiar one, although it is farther
        ((3.6, 3.5), {}, 1, UNFAMILIAR),
        ((2.5, 0), {"typical_residual": 0, "is_open": True}, 0, None),
        ((3.5, 8), {"typical_residual": 0, "is_open": True}, 1, UNFAMILIAR),
        ((3.5, 0), {"typical_residual": 0}, 0, UNFAMILIAR),
    ],
)
def test_context_is_the_nearest_familiar_one_then_an_open_one_then_the_nearest(
    residuals, changes, expected_index, expected_reason
):
    model = CheckedModel(LAYOUT, (create_context(), create_context(1, **changes)))
    features = create_features(residuals=(residuals[0], 9), other_residuals=(residuals[1], 9))
    gaze, _, reason, match = model.predict_frame(features)
    assert (match.context_index, gaze[1], reason) == (expected_index, expected_index, expected_reason)
    assert np.array_equal(model.predict(features[None]), [gaze])


@pytest.mark.parametrize(
    ("previous", "margin", "max_residual"),
    [
        (None, 1, 3),
        (None, math.inf, 2.4 * 2),
        (Match(), 1, 3.4),
        (Match(is_familiar=False), 1, 2.8),
        (Match(context_index=1), 1, 2.8),
    ],
)
def test_familiarity_limit_has_hysteresis(previous, margin, max_residual):
    model = create_model(replace(LAYOUT, appearance_margin=margin))
    for step in (-0.01, 0.01):
        features = create_features(residuals=(max_residual + step, 9))
        assert model.match_context(features, previous).is_familiar == (step < 0)


@pytest.mark.parametrize(
    ("residuals", "previous", "changes", "expected"),
    [
        ((2.3, 2), None, {}, True),
        ((2.2, 2), None, {}, False),
        ((2, 2.3), Match(is_mirrored=True), {"is_mirrored": True}, False),
        ((2, 2.2), Match(is_mirrored=True), {}, True),
        ((2, 2.2), None, {"is_mirrored": True}, True),
        ((9, 4), None, {}, False),
        ((9, 2), Match(is_mirrored=True), {"detects_orientation": False}, False),
    ],
)
def test_orientation_changes_only_if_it_is_evident(residuals, previous, changes, expected):
    model = create_model(confirmed_orientations=(False, True), **changes)
    gaze, _, _, match = model.predict_frame(create_features(residuals=residuals), previous)
    assert match.is_mirrored == expected and gaze[0] == pytest.approx(-0.1 if expected else 0.1)


def test_unconfirmed_orientation_is_not_applied():
    gaze, error, reason, match = create_model().predict_frame(create_features(residuals=(9, 2)))
    assert match.is_mirrored and reason is UNFAMILIAR and (gaze[0], error) == pytest.approx((0.1, 0.08))


@pytest.mark.parametrize(
    ("frame", "changes", "expected_terms", "expected_reason"),
    [
        ({"residuals": (2.2, 9), "pose": 0.6, "x": 0.2}, {}, [0.04], None),
        ({"novelty": 1.5}, {}, [0.06], None),
        ({"residuals": (2.7, 9)}, {}, [0.04, 0.07 * 0.5], None),
        ({"residuals": (3.1, 9)}, {}, [2 * 0.04], UNFAMILIAR),
        ({"residuals": (4.2, 9)}, {"estimate": UNUSABLE}, [2 * 0.1], UNFAMILIAR),
        ({"residuals": (4.2, 9)}, {}, [0.04, 0.07 * 2], UNFAMILIAR),
        ({"residuals": (90, 90)}, {}, [0.3], UNFAMILIAR),
        ({"novelty": 10}, {}, [0.4], None),
        ({}, {"estimate": UNUSABLE, "suspected_offset": 0.2}, [0.1, 0.2], Reason.LEARNING),
        ({"pose": 2}, {"suspected_offset": 0.2}, [0.04, 0.05 * 3.64**0.5, 0.2], Reason.CONTRADICTED),
        ({"pose": 1.7}, {}, [0.04, 0.05 * 2.53**0.5], None),
        ({"pose": 1.8, "x": 0.5}, {}, [0.04, 0.05 * 2.88**0.5, 0.3 * 0.3], Reason.UNFAMILIAR_POSE),
        ({"x": 0.44}, {}, [0.04, 0.3 * 0.24], None),
        ({"x": 0.46}, {}, [0.04, 0.3 * 0.26], Reason.OUTSIDE_REGION),
    ],
)
def test_each_check_adds_its_error_and_the_first_failure_is_the_reason(
    frame, changes, expected_terms, expected_reason
):
    _, error, reason, _ = create_model(**changes).predict_frame(create_features(**frame))
    assert reason is expected_reason and error == pytest.approx(math.hypot(*expected_terms), rel=1e-5)


def test_diagnosis_replaces_a_reason_but_never_rejects_a_frame():
    model = create_model(replace(LAYOUT, diagnose=lambda row: Reason.TOO_DARK if row[0] < 0 else None))
    frames = [create_features(x, residuals=(residual, 9)) for x, residual in ((-0.1, 2), (-0.1, 5), (0.1, 5))]
    assert [model.predict_frame(row).unusable_reason for row in frames] == [None, Reason.TOO_DARK, UNFAMILIAR]
    unvalidated = create_model(model.layout, estimate=UNUSABLE)  # a new owner in a dim room
    assert unvalidated.predict_frame(frames[0]).unusable_reason is Reason.LEARNING


@pytest.mark.parametrize(
    ("changes", "expected_error", "is_usable"),
    [
        ({"region": Region(min_distance=0.1)}, 0.05, True),
        ({"region": Region(min_distance=0.26)}, math.hypot(0.04, 0.078), False),
        ({"suspected_offset": 0.03}, 0.05, False),
        ({"suspected_offset": 1}, 0.3, False),
        ({"estimate": ErrorEstimate(0.5)}, 0.5, False),
    ],
)
def test_estimate_includes_the_checks_that_apply_to_every_frame(changes, expected_error, is_usable):
    estimate = create_model(**changes).get_estimate(create_features())
    assert (estimate.error, estimate.usable) == (pytest.approx(expected_error), is_usable)


def test_estimate_is_of_the_matching_context_or_else_of_the_best():
    model = CheckedModel(LAYOUT, (create_context(estimate=UNUSABLE), create_context(1)))
    assert (model.get_estimate(create_features()).error, model.get_estimate(None).error) == (0.1, 0.04)


def test_prediction_without_an_appearance_uses_the_context_s_orientation():
    model = create_model(replace(LAYOUT, appearance=()), is_mirrored=True)
    assert model.predict(create_features()[None])[0] == pytest.approx([-0.1, 0])
