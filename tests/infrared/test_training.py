import numpy as np
import pytest

from pace_core import InputError, LimitError
from pace_core.infrared import train, training
from pace_core.infrared.model import serialise_model
from pace_core.simulation.infrared import HEAD, SimulatedEye, protocol

HEADS, TARGETS = protocol(10, (6, 5), seed=1, reach=0.8)


@pytest.fixture(scope="module")
def vectors(rig):
    return SimulatedEye().vectors(rig, HEADS, TARGETS)


def test_model_generalises_to_new_head_positions_and_targets(model, vectors):
    assert model.compute_errors(vectors, TARGETS).mean(axis=0).max() < 2


def test_cross_validation_holds_out_whole_head_positions(rig):
    """Each position's targets have a random offset, which the other positions cannot predict."""
    heads, targets = protocol(12, (4, 3), seed=0)
    offsets = np.repeat(np.random.default_rng(0).normal(0, [40, 120], (12, 2)), 12, axis=0)
    x_error, y_error = train(
        SimulatedEye().vectors(rig, heads, targets), targets + offsets, "rbf"
    ).model.error
    assert 20 < x_error < y_error / 1.5


def test_auto_selects_a_nonlinear_kernel(vectors):
    model = train(vectors[::2], TARGETS[::2]).model
    assert "linear" not in (model.x.settings.kernel, model.y.settings.kernel)


def test_fitted_subset_does_not_depend_on_row_order(vectors, monkeypatch):
    monkeypatch.setattr(training, "MAX_FITTED_ROWS", 50)
    forward, backward = train(vectors, TARGETS, "linear"), train(vectors[::-1], TARGETS[::-1], "linear")
    assert serialise_model(forward.model) == serialise_model(backward.model)
    assert forward.row_count == 50


def test_result_describes_the_finite_rows(vectors):
    rows, targets = vectors[::9][:32].copy(), TARGETS[::9][:32].copy()
    rows[0], targets[0] = [np.nan, 0, 900, 900, 900], (900, 900)
    targets[1, 1] = np.nan
    result = train(rows, targets, "linear", (0, 1, 2, 3))
    assert (result.row_count, result.model.edges, result.model.y.settings.kernel) == (
        30,
        (0, 1, 2, 3),
        "linear",
    )
    assert np.array_equal(result.model.volume, np.percentile(rows[2:, 2:], [0, 100], axis=0))
    assert np.array_equal(result.model.area, np.percentile(targets[2:], [0, 100], axis=0))


def test_training_with_a_still_head_does_not_amplify_position_noise(rig):
    targets = np.tile(protocol(1, (5, 4), seed=0)[1], (3, 1))
    eye, heads = SimulatedEye(), np.tile(HEAD, (60, 1))
    model = train(eye.vectors(rig, heads, targets, noise_px=0.05), targets, "poly").model
    assert model.x.scale[2:].tolist() == [20, 20, 20]
    assert model.compute_errors(eye.vectors(rig, heads[:30], TARGETS[:30]), TARGETS[:30]).mean() < 3


@pytest.mark.parametrize(
    ("build_arguments", "message"),
    [
        (lambda v, t: (v[:29], t[:29]), "needs 30 rows"),
        (lambda v, t: (v[:, :2], t), "rows of 5 numbers"),
        (lambda v, t: ([["text"] * 5], t), "rows of 5 numbers"),
        (lambda v, t: (v, t[:-1]), "300 vectors but 299 targets"),
        (lambda v, t: (v, t * [1, 0]), "three targets"),
        (lambda v, t: (v, np.tile([[0, 0], [1, 1]], (150, 1))), "three targets"),
        (lambda v, t: (v * [0, 1, 1, 1, 1], t), "same in every row"),
        (lambda v, t: (v * [1, 0, 1, 1, 1], t), "same in every row"),
        (lambda v, t: (v / [1, 1, 1e3, 1e3, 1e3], t), "not metres"),
        (lambda v, t: (v * 1e7, t), "over 1e9"),
        (lambda v, t: (v, t * 1e7), "over 1e9"),
        (lambda v, t: (v, t, "sigmoid"), "unknown kernel"),
        (lambda v, t: (v[:5], t[:5], "rbf", (0, 0, 0, 1)), "edges"),
    ],
)
def test_invalid_training_data_is_rejected(vectors, build_arguments, message):
    with pytest.raises(InputError, match=message):
        train(*build_arguments(vectors, TARGETS))


def test_row_count_over_the_limit_is_rejected():
    with pytest.raises(LimitError, match="1,000,001 rows"):
        train(np.zeros((1_000_001, 5)), (0, 0))
