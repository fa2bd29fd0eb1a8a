import numpy as np
import pytest

from pace_core.learning.default import drift
from pace_core.learning.default.attention import AttentionFilter
from pace_core.learning.default.drift import DriftDetector, Residuals
from pace_core.learning.familiarity import Region
from tests.learning.simulated_tracker import create_records

OFFSET, INLIER, OUTLIER = (0.2, -0.1), (0, 0), (-0.5, 0.5)
SPREAD_POINTS = np.array([(-0.4, -0.2), (0.3, 0.2), (0.4, -0.2), (-0.2, 0.25), (0.1, -0.1)] * 30)
WHOLE_PLANE = Region()


def detect_changes(
    residuals,
    points=SPREAD_POINTS,
    noise=0.02,
    inlier_rate=0.75,
    attention=0.98,
    region=WHOLE_PLANE,
    detector=None,
    **fields,
):
    """Return {index of the detecting event: change}. A residual is (2,) or (orientations, candidates, 2)."""
    detector, changes = detector or DriftDetector(), {}
    records = create_records(points[: len(residuals)], serial=100 + np.arange(len(residuals)), **fields)
    attention_filter = AttentionFilter()
    attention_filter.attention = attention
    for index, residual in enumerate(residuals):
        values = np.array(residual, float, ndmin=3)
        variances, priors = (
            np.full(len(values), noise**2),
            np.full(values.shape[1], inlier_rate / values.shape[1]),
        )
        record, event = records[index : index + 1], Residuals(values, variances, priors)
        if change := detector.detect_change(record, event, attention_filter.attention, region):
            changes[index] = change
        attention_filter.add_event((event.density / 2.3) ** record["sample_weight"][0], np.zeros(2))
    return changes


def get_first_serials(changes):
    return {index: change.first_serial for index, change in changes.items()}


def test_shared_offset_is_dated_to_its_first_event_and_reported_once():
    shifted = np.random.default_rng(0).normal(OFFSET, 0.01, (6, 2))
    changes = detect_changes([INLIER] * 25 + list(shifted))
    assert get_first_serials(changes) == {28: 125} and not changes[28].is_flipped
    assert changes[28].offset == pytest.approx(shifted[:4].mean(axis=0), abs=0.002)
    assert 0.02**2 / 4 <= changes[28].offset_variance < 0.02**2 / 3


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("noise", [0.001, 0.02])
def test_up_to_three_agreeing_outliers_never_win(count, noise):
    for deviations in (3, 4, 5, 6, 8, 12, 100):
        residuals = [INLIER] * 3 + [(deviations * noise, 0)] * count + [INLIER] * 5
        assert detect_changes(residuals, noise=noise) == {}, deviations


@pytest.mark.parametrize("inlier_rate", [0.75, 0.8, 0.9])
def test_unrelated_outlier_does_not_make_three_agreeing_ones_win(inlier_rate):
    assert detect_changes([INLIER, OFFSET, OUTLIER, OFFSET, OFFSET], inlier_rate=inlier_rate) == {}


def test_outlier_between_shifted_events_does_not_hide_the_change():
    assert get_first_serials(detect_changes([INLIER, OFFSET, OFFSET, OUTLIER, OFFSET, OFFSET])) == {5: 101}


def test_shifted_second_candidate_wins():
    unrelated = np.random.default_rng(0).uniform(-1, 1, (4, 2))
    changes = detect_changes([[[residual, OFFSET]] for residual in unrelated])
    assert changes[3].offset == pytest.approx(OFFSET, abs=1e-3)


@pytest.mark.parametrize(
    ("residuals", "options"),
    [
        ([(0.3, 0), (-0.3, 0), (0, 0.3), (0, -0.3), INLIER], {}),
        ([OFFSET, INLIER, INLIER, INLIER] * 10, {}),
        ([OFFSET, INLIER] * 10, {}),
        ([OFFSET] * 60, {"points": SPREAD_POINTS / 20}),
        ([OFFSET] * 7, {"sample_weight": 0.1}),
        ([OFFSET] * 20, {"region": Region(-0.1, -0.05, 0.05, 0.1)}),
        ([OFFSET] * 4, {"attention": 0.05, "noise": 0.07}),
    ],
    ids=["scatter", "minority", "alternation", "one cluster", "repeats", "extrapolation", "unwatched"],
)
def test_weak_evidence_is_no_change(residuals, options):
    assert detect_changes(residuals, **options) == {}


def test_point_within_the_margin_of_the_region_is_evidence():
    assert list(detect_changes([OFFSET] * 4, region=Region(-0.38, -0.18, 0.38, 0.23))) == [3]


def test_repeats_neither_prove_a_change_nor_displace_the_evidence():
    points, weights = SPREAD_POINTS[[0] + [1] * 30 + [2]], [1, 1] + [0.1] * 29 + [1]
    assert get_first_serials(detect_changes([OFFSET] * 32, points, sample_weight=weights)) == {31: 100}


def test_flipped_image_wins_with_its_own_offset():
    changes = detect_changes([[[(2 * x, 0)], [(0.03, 0)]] for x, _ in SPREAD_POINTS[:4]])
    assert changes[3].is_flipped and changes[3].offset == pytest.approx((0.03, 0))


@pytest.mark.parametrize(
    ("residuals", "is_suspected"),
    [
        ([OFFSET] * 2, False),
        ([OFFSET] * 3, True),
        ([OFFSET] * 4, False),
        ([OFFSET] * 3 + [INLIER], False),
        ([OFFSET] * 3 + [OUTLIER], False),
    ],
)
def test_offset_is_suspected_while_its_challenger_is_about_to_win(residuals, is_suspected):
    detect_changes(residuals, detector=(detector := DriftDetector()))
    assert detector.suspected_offset == pytest.approx(np.hypot(*OFFSET) * is_suspected)


def test_least_advanced_challengers_are_dropped(monkeypatch):
    monkeypatch.setattr(drift, "MAX_CHALLENGERS", 1)
    detector, residuals = DriftDetector(), [OUTLIER, OFFSET, OFFSET, (0.5, 0.5), OFFSET]
    assert get_first_serials(detect_changes(residuals, detector=detector)) == {}
    assert detector._challengers["first_serial"].tolist() == [101, 104]
