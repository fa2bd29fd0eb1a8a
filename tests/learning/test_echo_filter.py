import numpy as np
import pytest

from pace_core import FeatureEngine, Layout
from pace_core.learning import echo_filter
from pace_core.learning.echo_filter import EchoFilter
from tests.learning.simulated_tracker import SCREEN


def classify_clicks(distances, error=0.05, delay_s=0.5):
    """Each click is at its distance from an output `delay_s` earlier. A later output is far away."""
    instance, results = EchoFilter(), []
    for index, distance in enumerate(distances):
        instance.add_output(0.2, 0.4, 10 * index, error)
        instance.add_output(0.7, 0.1, 10 * index + 0.1, error)
        results.append(instance.is_echo(0.2, 0.4 + distance, 10 * index + delay_s))
    return results


def test_run_of_echoes_is_recognised_from_its_third_click_and_ends_at_a_genuine_one():
    # Each exact click multiplies the odds by (0.0175 / 0.005)²: the probability is 0.04, 0.31, 0.83.
    assert classify_clicks([0] * 5 + [0.03, 0]) == [False, False, True, True, True, False, False]


def test_accurate_genuine_clicks_are_no_echoes():
    distances = np.random.default_rng(0).rayleigh(0.0175, 200)
    assert sum(classify_clicks(distances)) <= 2


@pytest.mark.parametrize(("error", "expected"), [(0.05, True), (0.01, False), (0, False)])
def test_tolerance_is_proportional_to_the_expected_error(error, expected):
    assert classify_clicks([0.005] * 10, error)[-1] == expected


@pytest.mark.parametrize(("delay_s", "expected"), [(1.9, True), (2.05, False), (-0.1, False)])
def test_only_outputs_of_the_two_seconds_before_the_click_count(delay_s, expected):
    assert classify_clicks([0] * 10, delay_s=delay_s)[-1] == expected


@pytest.mark.parametrize(("interval_s", "expected_count"), [(1, 5), (0, 10)])
def test_stored_outputs_are_bounded_by_age_and_by_count(monkeypatch, interval_s, expected_count):
    monkeypatch.setattr(echo_filter, "MAX_OUTPUTS", 10)
    instance = EchoFilter()
    for index in range(20):
        instance.add_output(0, 0, index * interval_s, 0.05)
    assert len(instance._outputs) == expected_count


@pytest.mark.parametrize(
    ("kind", "filters_echoes", "expected_count"), [("click", True, 4), ("click", False, 7), ("key", True, 7)]
)
def test_engine_does_not_learn_clicks_at_its_own_output(kind, filters_echoes, expected_count):
    layout = Layout(prior=lambda features: features, prior_error=0.05, filters_echoes=filters_echoes)
    with FeatureEngine(SCREEN, background=False, layout=layout) as engine:
        for second, fraction in enumerate(np.random.default_rng(0).uniform(0.1, 0.9, (7, 2))):
            for t in second + np.arange(10) / 10:
                sample = engine.push_features(fraction, t)
            engine.push_event(kind, sample.x, sample.y, t)
        assert engine.status().events_used == expected_count
