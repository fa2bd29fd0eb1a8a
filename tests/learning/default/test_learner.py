"""The default learner's schedule, model and snapshot, on examples whose features are the true gaze."""

from dataclasses import replace

import numpy as np
import pytest

from pace_core import EventKind, Layout
from pace_core.learning.default import training_set
from pace_core.learning.default.boosting import fit_residual_forests
from pace_core.learning.default.gaussian_process import GaussianProcess
from pace_core.learning.default.learner import DefaultLearner
from pace_core.learning.default.model import Model, PriorMean
from pace_core.learning.forest import NODE, Forest
from tests.learning.simulated_tracker import SIZE_IN_DIAGONALS, learn_example

POINTS = np.random.default_rng(0).random((300, 2))
QUERIES = POINTS[-50:].astype(np.float32)


def create_learner(count=0, layout=None):
    learner = DefaultLearner(layout or Layout(), SIZE_IN_DIAGONALS)
    for serial in range(count):
        learn_example(learner, serial, POINTS[serial], has_backlog=True)
    return learner


def test_model_sums_prior_linear_kernel_offset_and_forest_terms():
    stump = np.array([(0.0, 3, 1, 2), (-0.01, -1, 0, 0), (0.02, -1, 0, 0)], NODE)  # splits on core column 1
    forests = Forest(stump, np.int32([0])), Forest(stump, np.int32([1]))
    prior_mean = PriorMean(Layout(prior=lambda features: features[:, :2] / 4), SIZE_IN_DIAGONALS)
    weights, training_core = np.float32([[0.1, 0, 0], [0, 0, 0.2]]), np.float32([[0, 2], [9e3, 0]])
    dual_coefficients = np.float32([[0.09, 0.18], [1, 1]])
    arguments = np.float32([1, 1, 1]), weights, np.array([[9, 9], [0.3, 0.4]]), np.float32([1, 2])
    model = Model(prior_mean, *arguments, training_core, dual_coefficients, forests)
    # The core is (2, 2), at r² = 4 from the first example, so k_RQ = 1 / 1.5² = 4 / 9.
    expected = [0.25 * 0.8 + 0.2 + 0.04 + 0.3 + 0.02, 0 + 0.8 + 0.08 + 0.4 - 0.01]
    for each in (model, Model.from_arrays(prior_mean.layout, model.to_arrays())):
        gaze, novelty = each.predict(np.float32([[3, 2, 5]]))
        assert gaze[0] == pytest.approx(expected) and novelty == pytest.approx([(0.01 + 5 / 9) ** 0.35])


def test_log_error_column_scales_the_novelty():
    features = np.float32([[0.5, 0.5, -1], [0.5, 0.5, 2]])
    learner = create_learner(layout=Layout(core=2, log_error=2))
    for serial in range(5):
        learn_example(learner, serial, POINTS[serial], [*POINTS[serial], 0])
    low, high = learner.regressor.predict(features)[1]
    assert high / low == pytest.approx(np.exp(0.6 * 3))


def test_residual_forests_fit_each_axis_by_weight():
    predictions, core = np.random.default_rng(0).normal(size=(2, 800, 2))
    residuals = np.column_stack([np.sign(core[:, 1]), -2 * np.sign(predictions[:, 0])])
    weights = np.tile([1, 1e-4], 400)
    points = predictions + np.where(weights[:, None] == 1, residuals, 5)
    forests = fit_residual_forests(predictions, core.astype(np.float32), points, weights)
    for forest, targets in zip(forests, residuals.T, strict=True):
        outputs = forest.predict(np.hstack([predictions, core]))
        assert len(forest.roots) == 40 and abs(outputs - targets).mean() < 0.45 * abs(targets).mean()


def test_forests_start_at_48_examples_and_reduce_an_error_that_the_process_leaves():
    learner = create_learner(47)
    learner.refit()
    assert not learner.regressor.forests
    learn_example(learner, 47, POINTS[47])
    learner.refit()
    assert len(learner.regressor.forests) == 2

    learner, stepped = create_learner(), POINTS + 0.04 * np.sign(np.sin(3 * np.pi * POINTS))
    for serial in range(250):
        learn_example(learner, serial, stepped[serial], POINTS[serial], has_backlog=True)
    with_forests, without_forests = (
        abs(model.predict(QUERIES)[0] - (stepped[-50:] - 0.5) * SIZE_IN_DIAGONALS).mean()
        for model in (learner.regressor, replace(learner.regressor, forests=()))
    )
    assert with_forests < 0.9 * without_forests


def test_first_model_needs_five_examples_or_a_calibrated_prior():
    assert create_learner(4).model is None and create_learner(4).create_snapshot() == {}
    assert create_learner(5).regressor.predict(QUERIES)[0] == pytest.approx(
        (QUERIES - 0.5) * (0.8, 0.6), abs=0.02
    )
    layout = Layout(prior=lambda features: features + 0.1, prior_error=0.07)
    learner = create_learner(layout=layout)
    gaze, novelty = learner.regressor.predict(QUERIES)
    assert gaze == pytest.approx((QUERIES - 0.4) * (0.8, 0.6), abs=1e-6) and (novelty == 1).all()
    assert learner.model.get_estimate(None).error == 0.07 and learner.create_snapshot() == {}
    assert isinstance(create_learner(1, layout).regressor, Model)


@pytest.mark.parametrize(("has_backlog", "expected_sizes"), [(False, [63, 66, 69, 72, 75, 78]), (True, [75])])
def test_full_refits_are_spaced_by_growth_and_each_example_gives_a_model(has_backlog, expected_sizes):
    learner, sizes = create_learner(60), []
    learner.refit(has_backlog)
    for serial in range(60, 80):
        forests = learner.regressor.forests
        learn_example(learner, serial, POINTS[serial], has_backlog=has_backlog)
        assert len(learner.regressor.training_core) == serial + 1 and learner.regressor.forests
        sizes += [serial + 1] * (learner.regressor.forests is not forests)
    assert sizes == expected_sizes


def test_event_is_evaluated_by_the_model_from_four_events_earlier():
    learner, models = create_learner(5), []
    for serial in range(5, 12):
        models.append(learner.regressor)
        features = np.float32([POINTS[serial], POINTS[serial] + 0.2])
        learn_example(learner, serial, POINTS[serial], features, priors=(0.6, 0.3))
    learn_example(learner, 12, POINTS[12], np.float32([POINTS[12]] * 2), EventKind.KEY, priors=(0.6, 0.3))
    entries = learner.create_snapshot()["0 entries"]  # the key is no evidence
    entry, (predictions, novelty) = entries[-1], models[-4].predict(features)
    assert len(entries) == 7 and entry["predictions"][:2] == pytest.approx(predictions)
    assert entry["point"] == pytest.approx(learner.points[-2]) == (POINTS[11] - 0.5) * (0.8, 0.6)
    assert (entry["novelty"], *entry["priors"]) == pytest.approx((novelty[0], 2 / 3, 1 / 3, 0, 0))
    record = learner.create_snapshot()["records"][-1]
    assert (
        record["is_key"]
        and not record["is_target"]
        and record["priors"] == pytest.approx([2 / 3, 1 / 3, 0, 0])
    )


def test_change_point_starts_an_epoch_at_its_first_event():
    learner = create_learner(30)
    for serial in range(30, 36):
        learn_example(learner, serial, POINTS[serial], POINTS[serial] + 0.2)
    assert learner.regressor.predict(QUERIES + 0.2)[0] == pytest.approx(
        (QUERIES - 0.5) * (0.8, 0.6), abs=0.02
    )
    assert abs(learner.create_snapshot()["0 entries"]["predictions"][-1, 0] - learner.points[-1]).max() < 0.02
    learn_example(learner, 36, POINTS[29], POINTS[29] + 0.2)  # no repeat, because the epoch differs
    records = learner.create_snapshot()["records"]
    assert records["epoch"].tolist() == [0] * 30 + [1] * 7 and records["sample_weight"][-1] == 1
    assert records["inlier_probability"].min() > 0.9
    for serial in range(37, 43):
        learn_example(learner, serial, POINTS[serial], POINTS[serial] - 0.2)
    assert learner.create_snapshot()["records"]["epoch"].tolist() == [0] * 30 + [1] * 7 + [2] * 6


def test_full_training_set_reports_what_it_evicts_and_keeps_rare_conditions(monkeypatch):
    monkeypatch.setattr(training_set, "CAPACITY", 10)
    monkeypatch.setattr(training_set, "PROTECTED_COUNT", 2)
    learner, evicted = create_learner(layout=Layout(conditions=(2,))), []
    for serial in range(15):
        point = 0.51 + 0.1 * POINTS[serial]
        evicted += learn_example(learner, serial, point, [*point, serial == 1], EventKind.TARGET)
    assert evicted == [0, 2, 3, 4, 5]
    assert learner.create_snapshot()["records"]["serial"].tolist() == [1, *range(6, 15)]


def test_snapshot_restores_the_model_and_then_the_training_set():
    original, restored = create_learner(50), create_learner()
    original.refit()
    restored.load_snapshot(original.create_snapshot())
    assert np.array_equal(restored.regressor.predict(QUERIES)[0], original.regressor.predict(QUERIES)[0])
    for name, array in original.create_snapshot().items():
        assert np.array_equal(restored.create_snapshot()[name], array)
    features = {serial: np.float32(POINTS[serial : serial + 1]) for serial in range(1, 55)}
    assert list(restored.restore_training_set(features)) == list(range(1, 50))
    assert len(restored.regressor.training_core) == 49
    assert restored.regressor.predict(QUERIES)[0] == pytest.approx(
        original.regressor.predict(QUERIES)[0], abs=0.005
    )


def test_update_that_raises_is_repaired_by_the_next_example(monkeypatch):
    learner = create_learner(20)
    learner.refit(has_backlog=True)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(GaussianProcess, "add_example", lambda *_: 1 / 0)
        learn_example(learner, 20, POINTS[20])
    learn_example(learner, 21, POINTS[21])
    assert len(learner.regressor.training_core) == 22
