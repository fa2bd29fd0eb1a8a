import numpy as np
import pytest

from pace_core import Calibrator, Engine, Layout, Screen
from pace_core.learning.paper import learner as paper_learner
from pace_core.learning.paper.learner import RandomForests
from pace_core.learning.presets import get_preset
from pace_core.simulation import SimulatedUser
from tests.learning.simulated_tracker import SIZE_IN_DIAGONALS, learn_example

SCREEN = Screen(1600, 1200)


class Driver:
    """Gives a preset's learner examples whose features are the true gaze."""

    def __init__(self, preset="paper"):
        self.learner = get_preset(preset).create_learner(Layout(), SIZE_IN_DIAGONALS)
        self.rng, self.serial = np.random.default_rng(0), 0

    def add_examples(self, count, prior=1.0, offset=0.0, low=0.0, high=1.0):
        evicted = []
        for gaze in self.rng.uniform(low, high, (count, 2)):
            evicted += learn_example(self.learner, self.serial, gaze + offset, gaze, priors=[prior])
            self.serial += 1
        return evicted

    @property
    def trained_count(self):
        return len(self.learner.points)


def test_first_model_takes_100_current_periods_and_updates_take_150_validated():
    driver = Driver()
    driver.add_examples(30, prior=0.5)
    driver.add_examples(99)
    assert driver.learner.model is None
    driver.add_examples(1)
    assert driver.trained_count == 100
    driver.add_examples(200, offset=0.25)
    driver.add_examples(119, low=0.2, high=0.8)
    assert driver.trained_count == 100
    driver.add_examples(1, low=0.2, high=0.8)  # with the first 30, which passed revalidation
    assert driver.trained_count == 250


@pytest.mark.parametrize(
    ("preset", "offset", "expected_count"), [("paper", 0.08, 250), ("paper", 0.087, 100), ("naive", 0.4, 250)]
)
def test_validation_threshold_is_a_twelfth_of_the_diagonal_or_absent(preset, offset, expected_count):
    driver = Driver(preset)
    driver.add_examples(100, low=0.7499, high=0.7501)
    assert driver.learner.points[0] == pytest.approx([0.2, 0.15], abs=1e-3)
    driver.add_examples(150, offset=offset, low=0.75, high=0.75)
    assert driver.trained_count == expected_count


def test_rejected_instances_are_revalidated_by_a_later_model():
    driver = Driver()
    driver.add_examples(100, low=0.2, high=0.3)
    driver.add_examples(150, low=0.41, high=0.42)
    assert driver.trained_count == 100
    driver.add_examples(150, low=0.35, high=0.36)
    assert driver.trained_count == 400


def test_oldest_instances_are_evicted(monkeypatch):
    monkeypatch.setattr(paper_learner, "MAX_TRAINED", 200)
    monkeypatch.setattr(paper_learner, "MAX_REJECTED", 5)
    driver = Driver()
    driver.add_examples(100)
    assert driver.add_examples(8, offset=0.4) == [100, 101, 102]
    assert driver.add_examples(150, low=0.2, high=0.8) == list(range(50))
    assert driver.trained_count == 200


def test_snapshot_restores_the_instances_and_retrains_the_same_forests():
    original, restored = Driver(), Driver().learner
    points = np.random.default_rng(0).uniform(0, 1, (104, 2))
    original.add_examples(104)
    entry = original.learner.evaluator.entries[-1]
    assert (entry["novelty"], *entry["priors"]) == (1, 1, 0, 0, 0)
    restored.load_snapshot(original.learner.create_snapshot())
    features = {serial: np.float32(points[serial : serial + 1]) for serial in (*range(101), 103)}
    assert list(restored.restore_training_set(features)) == list(features)
    assert np.array_equal(restored.evaluator.entries, original.learner.evaluator.entries)
    assert np.array_equal(restored.model.predict(points), original.learner.model.predict(points))


def test_forests_are_about_as_accurate_as_scikit_learn_on_any_column():
    from sklearn.ensemble import RandomForestRegressor

    features = np.random.default_rng(0).normal(size=(600, 12)).astype(np.float32)
    points = np.column_stack([3 + features[:, 0] + features[:, 1], np.sin(features[:, 2])])
    model = RandomForests.fit(features[:300], points[:300])
    assert [len(forest.roots) for forest in model.forests] == [100, 100]
    for targets, predictions in zip(points.T, model.predict(features[300:])[0].T, strict=True):
        reference = RandomForestRegressor(100, max_features=4, random_state=0).fit(
            features[:300], targets[:300]
        )
        ratio = (
            abs(predictions - targets[300:]).mean()
            / abs(reference.predict(features[300:]) - targets[300:]).mean()
        )
        assert 0.7 < ratio < 1.35  # LightGBM's feature sampling is not uniform


def push_clicks(calibrator, seconds):
    for second in seconds:
        point = np.random.default_rng(second).uniform(0, (1600, 1200))
        for t in second + np.arange(15) / 15:
            calibrator.push_features(point / 100, t)
        calibrator.push_event("click", *point, t)


@pytest.mark.slow
@pytest.mark.parametrize("preset", ["paper", "naive"])
def test_profile_resumes_where_it_stopped(preset, tmp_path):
    queries = np.random.default_rng(0).uniform(2, 10, (50, 2))
    with Calibrator(SCREEN, preset) as uninterrupted:
        push_clicks(uninterrupted, range(270))
        expected = uninterrupted.predict(queries)
    with Calibrator(SCREEN, preset, profile=tmp_path / "profile") as first:
        push_clicks(first, range(130))
    with Calibrator(SCREEN, profile=tmp_path / "profile") as other_preset:
        assert other_preset.status().events_used == 0
    with Calibrator(SCREEN, preset, profile=tmp_path / "profile") as second:
        assert second.status().events_used == 100 and second.status().usable
        push_clicks(second, range(130, 270))
        assert second.status().events_used == 250
        assert second.predict(queries) == pytest.approx(expected, abs=1)
    assert np.linalg.norm(expected - 100 * queries, axis=1).mean() < 30


@pytest.mark.slow
def test_paper_preset_trains_on_video(monkeypatch):
    monkeypatch.setattr(paper_learner, "FIRST_BATCH_SIZE", 50)
    user = SimulatedUser(SCREEN, size=(320, 240), fps=10, click_interval_s=0.8, stray=0, head_motion=0.3)
    with Engine(SCREEN, preset="paper", background=False) as engine:
        for shot in user.frames(300):
            if engine.push_frame(shot.frame, shot.t).valid:
                break
            for event in shot.events:
                engine.push_event(event.kind, event.x, event.y, event.t)
        pairs = [(engine.push_frame(shot.frame, shot.t), shot.gaze) for shot in user.frames(15)]
    predictions, truth = np.array([((s.x, s.y), gaze) for s, gaze in pairs if s.valid]).transpose(1, 0, 2)
    baseline_error = np.linalg.norm(truth - (800, 600), axis=1).mean()
    assert np.linalg.norm(predictions - truth, axis=1).mean() < 0.7 * baseline_error
