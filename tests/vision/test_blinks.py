from dataclasses import replace

import pytest

from pace_core.vision.blinks import BlinkDetector
from tests.vision.synthetic import FACE, estimate_geometry

CLOSED = None


def create_head(lid_gap, face_normal=0j):
    """Return a head whose eyes have a mean lid gap of `lid_gap` eye widths."""
    return replace(
        estimate_geometry(FACE),
        face_normal=face_normal,
        upper_lid_offsets=(-0.1, -0.05),
        lower_lid_offsets=(lid_gap - 0.12, lid_gap - 0.03),
    )


@pytest.mark.parametrize(
    ("closed_probability", "lid_gap", "face_normal", "expected"),
    [
        (0.06, 0.105, 0j, True),
        (0.04, 0.0, 0j, False),
        (0.79, 0.115, 0j, False),
        (0.81, 0.195, 0j, True),
        (1.0, 0.205, 0j, False),
        # A face that points down by asin(0.25) foreshortens the gap's threshold to 0.7 of its value.
        (0.9, 0.138, 0.25j, True),
        (0.9, 0.142, 0.25j, False),
        (0.9, 0.205, -0.25j, False),
        (0.9, 0.195, 0.25 - 0.25j, True),
    ],
)
def test_closure_needs_both_the_encoder_and_the_landmarks(closed_probability, lid_gap, face_normal, expected):
    assert BlinkDetector().is_blink(0, closed_probability, 10, create_head(lid_gap, face_normal)) == expected


@pytest.mark.parametrize(
    "frames",
    [
        pytest.param([(0, 10, False), (0.05, 8, False), (0.1, 6.1, True)], id="fast closing"),
        pytest.param([(0, 10, False), (0.1, 6.3, False)], id="downward saccade"),
        pytest.param([(0, 10, False), (0.12, 5, False)], id="slow narrowing"),
        pytest.param([(0, 10, False), (0.01, 10, False), (0.2, 5, False)], id="all old frames expire"),
        pytest.param([(0, 10, False), (0.1, CLOSED, True), (0.25, 7.9, True)], id="reopening"),
        pytest.param([(0, 10, False), (0.1, CLOSED, True), (0.15, 8.1, False)], id="reopened"),
        pytest.param([(0, 10, False), (0.1, CLOSED, True), (0.27, 3, False)], id="reopening timeout"),
        pytest.param(
            [(0, 10, False), (0.1, CLOSED, True), (0.2, CLOSED, True), (0.3, CLOSED, True), (0.4, 7, True)],
            id="baseline survives a long closure",
        ),
        pytest.param(
            [(0, 10, False), (1, 5, False), (1.1, CLOSED, True), (1.2, 4.1, False)], id="baseline is recent"
        ),
        pytest.param([(0, 10, False), *[(i / 240, 6, True) for i in range(1, 26)]], id="240 fps"),
    ],
)
def test_blink_spans_the_closing_and_reopening_frames(frames):
    detector = BlinkDetector()
    for t, opening, expected in frames:
        state = (1, 1, create_head(0)) if opening is CLOSED else (0, opening, create_head(0.3))
        assert detector.is_blink(100 + t, *state) == expected, f"t={t}"
