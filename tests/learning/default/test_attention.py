import numpy as np
import pytest

from pace_core.learning.default.attention import AttentionFilter

SPREAD_GAZES = np.array([(0.2 * (index % 5), 0) for index in range(120)])


def test_attention_is_the_forward_algorithm_s_prediction():
    attention_filter, state = AttentionFilter(), np.array([0.98, 0.02])
    for likelihood_ratio in (0.25, 0.25, 0.1, 0, 1, 30, 30, 1e30):
        attention_filter.add_event(likelihood_ratio, np.zeros(2))
        state = state * (likelihood_ratio, 1) @ [[0.98, 0.02], [0.05, 0.95]]
        assert attention_filter.attention == pytest.approx(state[0] / state.sum())


@pytest.mark.parametrize(
    ("gazes", "likelihood_ratios", "expected"),
    [
        (SPREAD_GAZES, [0] * 49, False),
        (SPREAD_GAZES, [0] * 50, True),
        (SPREAD_GAZES, [0] * 49 + [1e3] + [0] * 49, False),
        (SPREAD_GAZES, [0] * 30 + [20] + [0] * 19, True),  # an inlier by chance does not end the run
        (SPREAD_GAZES / 6, [0] * 120, False),
        (np.tile(SPREAD_GAZES[:4], (30, 1)), [0] * 120, False),
    ],
)
def test_fifty_unconfirmed_events_with_a_moving_gaze_refute_the_model(gazes, likelihood_ratios, expected):
    attention_filter = AttentionFilter()
    for gaze, likelihood_ratio in zip(gazes, likelihood_ratios, strict=False):
        attention_filter.add_event(likelihood_ratio, gaze)
    assert attention_filter.refutes_model == expected
