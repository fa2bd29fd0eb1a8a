"""The default learner's contexts. The features are the gaze, a head pose and a person's appearance."""

import copy
import io
import zlib
from functools import cache

import numpy as np
import pytest

from pace_core import Calibrator, EventKind, Layout, Reason
from pace_core.layout import Group
from pace_core.learning.default import learner as learner_module
from pace_core.learning.default import training_set
from pace_core.learning.default.learner import DefaultLearner
from pace_core.learning.familiarity import Appearance, Poses
from tests.learning.simulated_tracker import SCREEN, SIZE_IN_DIAGONALS, learn_example
from tests.learning.test_trainer import execute_sql

POINTS = (0.5 + np.arange(200)[:, None] * (0.7549, 0.5698)) % 1
SIGNS = np.float32([-1, 1, 1, 1] + [-1, 1] * 16)
APPEARANCES = np.random.default_rng(0).normal(0, 0.02, (4, 32))
LAYOUT = Layout(
    groups=(Group(2, (0.1, 0.1), 0.3), Group(34, (0, 0), 1)),
    direction=(0, 1),
    core=2,
    appearance=(tuple(range(4, 36)),),
    pose=((2, 0.1), (3, 0.1)),
    mirror=lambda features: features * SIGNS,
)
UNFAMILIAR = Reason.UNFAMILIAR_APPEARANCE


def create_features(index, person=0, is_mirrored=False, offset=0.0):
    noise = np.random.default_rng(index).normal(0, 0.001, 36)
    features = np.concatenate([POINTS[index] - 0.5 + offset, (0, 0), APPEARANCES[person]]) + noise
    return np.float32(features * (SIGNS if is_mirrored else 1))


def mirror_appearance(features):
    return np.concatenate([features[:4], (features * SIGNS)[4:]])


class Driver:
    def __init__(self, layout=LAYOUT):
        self.learner, self.features = DefaultLearner(layout, SIZE_IN_DIAGONALS), {}

    def add_examples(
        self, count, kind=EventKind.CLICK, transform=lambda features: features, has_backlog=False, **options
    ):
        """Returns the evicted serials."""
        evicted = []
        for serial in range(len(self.features), len(self.features) + count):
            features = self.features[serial] = transform(create_features(serial, **options))[None]
            evicted += learn_example(
                self.learner, serial, POINTS[serial], features, kind, has_backlog=has_backlog
            )
        return evicted

    def get_field(self, name):
        return self.learner.create_snapshot()["records"][name].tolist()

    def predict_frame(self, **options):
        """Return the unusable reason and the actual error."""
        gaze, _, reason, _ = self.learner.model.predict_frame(create_features(199, **options))
        return reason, np.linalg.norm(gaze - (POINTS[199] - 0.5) * SIZE_IN_DIAGONALS)


@cache
def train_driver():
    driver = Driver()
    driver.add_examples(20, has_backlog=True)
    return driver


def create_driver():
    """Return a copy of one trained driver. It shares the immutable objects that hold C pointers."""
    with pytest.MonkeyPatch.context() as patch:
        for cls in (Appearance, Poses):
            patch.setattr(cls, "__deepcopy__", lambda self, _: self, raising=False)
        return copy.deepcopy(train_driver())


def restore_learner(driver):
    restored = DefaultLearner(LAYOUT, SIZE_IN_DIAGONALS)
    restored.load_snapshot(copy.deepcopy(driver.learner.create_snapshot()))
    return restored


def test_second_person_gets_a_context_and_an_offset_and_leaves_the_owner_s_intact():
    driver, guest = create_driver(), {"person": 1, "offset": 0.2}
    assert driver.predict_frame(**guest)[0] is UNFAMILIAR
    driver.add_examples(2, **guest)
    assert driver.predict_frame(**guest)[0] is UNFAMILIAR
    driver.add_examples(16, **guest)
    assert driver.get_field("context") == [0] * 20 + [1] * 18
    for options in ({}, guest):
        reason, error = driver.predict_frame(**options)
        assert reason is None and error < 0.02


def test_unfamiliar_key_is_discarded_and_a_familiar_one_is_learned():
    driver = create_driver()
    assert driver.add_examples(1, EventKind.KEY, person=1) == [20]
    assert driver.add_examples(1, EventKind.KEY) == []
    assert driver.get_field("serial") == [*range(20), 21] and len(driver.learner.model.contexts) == 1


def test_backlog_evicts_nothing_so_that_a_profile_opens_whole(monkeypatch):
    monkeypatch.setattr(training_set, "MIN_ABSENCE", 7)
    monkeypatch.setattr(training_set, "MAX_CONTEXTS", 2)
    driver = create_driver()
    evicted = driver.add_examples(1, EventKind.KEY, has_backlog=True, person=1)
    evicted += driver.add_examples(10, has_backlog=True)
    evicted += driver.add_examples(1, has_backlog=True, person=2)
    assert evicted == [] and len(driver.get_field("serial")) == 32
    monkeypatch.setattr(training_set, "MAX_CONTEXTS", 3)
    assert driver.add_examples(7) == [] and driver.add_examples(1) == [20, 31]


def test_keys_are_no_evidence_of_a_change():
    driver = create_driver()
    driver.add_examples(8, EventKind.KEY, offset=0.2)
    assert driver.get_field("epoch") == [0] * 28 and driver.predict_frame()[0] is None


def test_suspected_offset_contradicts_the_model_until_an_inlier_follows():
    driver = create_driver()
    driver.add_examples(3, offset=0.2)
    assert driver.predict_frame()[0] is Reason.CONTRADICTED
    driver.add_examples(1)
    assert driver.predict_frame()[0] is None


def test_long_run_of_unexplained_events_is_unwatched_and_then_refutes_the_model():
    driver, rng = create_driver(), np.random.default_rng(0)

    def replace_gaze(features):
        return np.float32([*rng.uniform(-0.5, 0.5, 2), *features[2:]])

    driver.add_examples(12, transform=replace_gaze)
    assert driver.get_field("attention")[-1] < 0.2 and driver.predict_frame()[0] is None
    assert len(driver.learner.create_snapshot()["0 entries"]) < 22
    while driver.predict_frame()[0] is not Reason.LEARNING:
        assert len(driver.features) < 120
        driver.add_examples(1, transform=replace_gaze)
    assert len(driver.features) >= 70


def test_unfamiliar_pose_is_reported():
    features = create_features(199)
    features[3] = 0.2
    assert create_driver().learner.model.predict_frame(features).unusable_reason is Reason.UNFAMILIAR_POSE


def test_mirrored_frames_are_usable_after_five_events_confirm_them():
    driver = create_driver()
    driver.add_examples(4, is_mirrored=True)
    assert driver.predict_frame(is_mirrored=True)[0] is UNFAMILIAR
    driver.add_examples(1, is_mirrored=True)
    reason, error = driver.predict_frame(is_mirrored=True)
    assert reason is None and error < 0.02 and driver.get_field("is_mirrored") == [False] * 20 + [True] * 5


def test_events_overrule_a_misleading_appearance():
    driver, features = create_driver(), mirror_appearance(create_features(199))
    driver.add_examples(6, transform=mirror_appearance)
    assert driver.get_field("is_mirrored") == [False] * 26 and driver.get_field("epoch")[-1] == 1
    prediction = driver.learner.model.predict_frame(features)
    assert prediction.gaze == pytest.approx((POINTS[199] - 0.5) * SIZE_IN_DIAGONALS, abs=0.02)
    assert not prediction.match.is_mirrored
    assert not driver.learner.model.contexts[0].detects_orientation


def test_snapshot_keeps_the_appearance_overruled():
    driver = create_driver()
    driver.add_examples(6, transform=mirror_appearance)
    models = driver.learner.model, restore_learner(driver).model
    assert [model.contexts[0].detects_orientation for model in models] == [False, False]


def test_absent_context_expires_and_its_examples_are_evicted(monkeypatch):
    driver = create_driver()
    monkeypatch.setattr(training_set, "MIN_ABSENCE", 7)
    assert driver.add_examples(2, person=1) + driver.add_examples(7) == []
    assert driver.add_examples(1) == [20, 21] and len(driver.learner.model.contexts) == 1


def test_new_context_closes_after_four_events_and_the_count_is_limited(monkeypatch):
    monkeypatch.setattr(training_set, "MAX_CONTEXTS", 3)
    driver = create_driver()
    for person in (1, 2):
        assert driver.add_examples(1, person=person) + driver.add_examples(4) == []
    assert driver.add_examples(1, person=3) == [20] and set(driver.get_field("context")) == {0, 2, 3}
    driver.add_examples(1, person=3)
    assert driver.get_field("context")[-2:] == [3, 3] and len(driver.learner.model.contexts) == 3


def test_refit_that_raises_after_an_expiry_is_repaired_by_the_next_example(monkeypatch):
    monkeypatch.setattr(training_set, "MIN_ABSENCE", 1)
    monkeypatch.setattr(training_set, "ABSENCE_PER_EXAMPLE", 0)
    driver = create_driver()
    driver.add_examples(1, person=1)
    driver.add_examples(1)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(learner_module, "run_em", lambda *_: 1 / 0)
        driver.add_examples(1)
    driver.add_examples(1, person=1)  # the published model still has the expired context
    assert driver.get_field("serial")[-1] == 23


def test_snapshot_restores_several_contexts_and_mirrored_records():
    driver = create_driver()
    driver.add_examples(16, person=1, offset=0.2)
    driver.add_examples(6, is_mirrored=True)
    driver.learner.refit()
    assert set(driver.get_field("context")) == set(driver.get_field("is_mirrored")) == {0, 1}
    restored, snapshot = restore_learner(driver), driver.learner.create_snapshot()
    np.testing.assert_equal(restored.create_snapshot(), snapshot)
    frames = [
        create_features(199, person, flag, 0.2 * person) for person in (0, 1, 2) for flag in (False, True)
    ]
    expected = [driver.learner.model.predict_frame(row) for row in frames]
    np.testing.assert_equal([restored.model.predict_frame(row) for row in frames], expected)
    assert list(restored.restore_training_set(driver.features)) == list(range(42))
    assert restored.model.predict(frames[:3]) == pytest.approx(
        np.array([p.gaze for p in expected[:3]]), abs=0.005
    )
    assert min(restored.create_snapshot()["records"]["inlier_probability"][36:]) > 0.9


@pytest.mark.parametrize(
    ("layout", "kind", "transform"),
    [
        (LAYOUT, EventKind.KEY, lambda features: features),
        (LAYOUT, EventKind.CLICK, np.zeros_like),
        (Layout(), EventKind.CLICK, lambda features: features[:1] * 0 + 3),
    ],
    ids=["keys only", "identical frames", "one constant column"],
)
def test_degenerate_examples_give_a_finite_prediction_that_is_not_usable(layout, kind, transform):
    driver = Driver(layout)
    driver.add_examples(16, kind, transform)
    gaze, error, reason, _ = driver.learner.model.predict_frame(transform(create_features(199)))
    assert np.isfinite([*gaze, error]).all() and reason is Reason.LEARNING


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("0 mean", lambda array: array[:, :-1]),
        ("0 basis", lambda array: array[..., :-1]),
        ("0 poses", lambda array: array[:, [0, 1, 1]]),
        ("0 poses", lambda array: array[0]),  # C would read 2 × 2 floats from 2
        ("0 distances", lambda array: np.zeros((2, 3))),
        ("offsets", lambda array: array[:0]),
    ],
    ids=["mean", "basis", "pose columns", "pose dimensions", "distances", "offsets"],
)
def test_cached_model_of_the_wrong_shape_is_a_cache_miss(tmp_path, caplog, name, corrupt):
    path, blob = tmp_path / "user.pace", io.BytesIO()
    with Calibrator(SCREEN, layout=LAYOUT, profile=path) as calibrator:
        for second in range(5):
            for t in second + np.arange(10) / 10:
                calibrator.push_features(create_features(second), t)
            calibrator.push_event("click", *SCREEN.to_pixels(*POINTS[second]), t)
    arrays = dict(np.load(io.BytesIO(execute_sql(path, "SELECT model FROM models")[0][0])))
    np.savez(blob, **arrays | {name: corrupt(arrays[name])})
    execute_sql(
        path, "UPDATE models SET model = ?, checksum = ?", blob.getvalue(), zlib.crc32(blob.getvalue())
    )
    with caplog.at_level("INFO"), Calibrator(SCREEN, layout=LAYOUT, profile=path) as calibrator:
        assert "ignoring the cached model" in caplog.text and calibrator.status().events_used == 5
