"""Background training, storage and the cached model, through a Calibrator."""

import io
import sqlite3
import threading
import zlib
from contextlib import closing

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from pace_core import Calibrator, InputError, Layout, ProfileError, Screen
from pace_core.learning import trainer
from pace_core.learning.default import training_set
from pace_core.learning.default.learner import DefaultLearner
from pace_core.learning.setup_store import CACHE_VERSION
from pace_core.profiles.store import Profile
from tests.learning.simulated_tracker import SCREEN, SimulatedTracker


@pytest.fixture
def path(tmp_path):
    return tmp_path / "user.pace"


@pytest.fixture
def learn_calls(monkeypatch):
    """The serial and `has_backlog` of each example that a learner is given."""
    calls, learn = [], DefaultLearner.learn

    def record_call(self, example, features, has_backlog):
        calls.append((example.serial, has_backlog))
        return learn(self, example, features, has_backlog)

    monkeypatch.setattr(DefaultLearner, "learn", record_call)
    return calls


def create_tracker(click_count, **options):
    tracker = SimulatedTracker(Calibrator(SCREEN, **options))
    tracker.push_clicks(click_count)
    tracker.calibrator.wait()
    return tracker


def execute_sql(path, statement, *parameters):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement, parameters).fetchall()


def read_serials(path):
    return [serial for (serial,) in execute_sql(path, "SELECT serial FROM lessons ORDER BY serial")]


class TrainerHook:
    """A layout whose `describe` calls `action` on the trainer's thread."""

    def __init__(self):
        self.action, self.layout = lambda: None, Layout(describe=self.describe)

    def describe(self, observations):
        if threading.current_thread() is not threading.main_thread():
            self.action()
        return observations

    def block(self):
        """Return an event that is set once the trainer is blocked, and one that releases it."""
        blocked, released = threading.Event(), threading.Event()
        self.action = lambda: (blocked.set(), released.wait(10))
        return blocked, released


def test_previous_model_serves_while_the_trainer_is_blocked(learn_calls):
    hook = TrainerHook()
    tracker = create_tracker(8, background=True, layout=hook.layout)
    with tracker.calibrator as calibrator:
        predictions, version = tracker.predict_test_points(), calibrator.status().model_version
        _, released = hook.block()
        tracker.push_clicks(12)
        assert np.array_equal(tracker.predict_test_points(), predictions)
        released.set()
        calibrator.wait()
        assert (version, calibrator.status().model_version) == (4, 16) and tracker.compute_error() < 40
    assert learn_calls[8:] == [(serial, serial < 11) for serial in range(8, 20)]


def test_full_queue_drops_events_and_close_stores_those_that_are_queued(monkeypatch, path, learn_calls):
    monkeypatch.setattr(trainer, "MAX_QUEUED_EVENTS", 3)
    hook = TrainerHook()
    blocked, released = hook.block()
    tracker = create_tracker(0, background=True, layout=hook.layout, profile=path)
    with tracker.calibrator as calibrator:
        tracker.push_clicks(1)
        assert blocked.wait(10) and read_serials(path) == [0]
        tracker.push_clicks(3)
        assert not calibrator.status().fault
        tracker.push_clicks(1)
        assert "MAX_QUEUED_EVENTS=3" in calibrator.status().fault
        threading.Timer(0.05, released.set).start()
    assert read_serials(path) == [0, 1, 2, 3] and len(learn_calls) < 4


def test_failed_retraining_is_reported_and_loses_nothing(path, caplog):
    hook = TrainerHook()
    tracker = create_tracker(8, background=True, layout=hook.layout, profile=path)
    with tracker.calibrator as calibrator:
        hook.action = lambda: 1 / 0
        tracker.push_clicks(2)
        calibrator.wait()
        assert caplog.messages == [calibrator.status().fault] == ["retraining failed: division by zero"]
        assert tracker.compute_error() < 40
        hook.action = lambda: None
        tracker.push_clicks(1)
        calibrator.wait()
        assert (calibrator.status().fault, calibrator.status().events_used) == ("", 9)
    with Calibrator(SCREEN, profile=path) as calibrator:
        assert calibrator.status().events_used == 11


def test_non_finite_features_are_not_learned():
    tracker = create_tracker(
        0,
        layout=Layout(
            describe=lambda rows: np.pad(rows, ((0, 0), (0, 1)), constant_values=np.inf), direction=(0, 1)
        ),
    )
    with pytest.raises(InputError, match="not finite"):
        tracker.push_clicks(1)
    assert tracker.calibrator.status().events_used == 0


def raise_disk_full(*_):
    raise ProfileError("disk full")


def test_failed_save_is_reported_and_repeated(path, monkeypatch):
    tracker = create_tracker(2, background=True, profile=path)
    with tracker.calibrator as calibrator:
        with monkeypatch.context() as patch:
            patch.setattr(Profile, "save", raise_disk_full)
            tracker.push_clicks(2)
            calibrator.wait()
        assert (calibrator.status().fault, calibrator.status().events_used) == ("disk full", 4)
        tracker.push_clicks(1)
        calibrator.wait()
        assert not calibrator.status().fault and read_serials(path) == [0, 1, 2, 3, 4]


def test_failed_inline_save_raises_and_reset_discards_the_unsaved_example(path, monkeypatch):
    tracker = create_tracker(6, profile=path)
    with tracker.calibrator as calibrator:
        with monkeypatch.context() as patch, pytest.raises(ProfileError, match="disk full"):
            patch.setattr(Profile, "save", raise_disk_full)
            tracker.push_clicks(1)
        calibrator.reset()
    assert not read_serials(path) and not execute_sql(path, "SELECT * FROM models")


def test_training_uses_one_blas_thread(monkeypatch):
    pools = []
    monkeypatch.setattr(DefaultLearner, "learn", lambda *_: pools.extend(threadpool_info()) or ())
    with threadpool_limits(2, "blas"):
        create_tracker(1)
    assert [pool["num_threads"] for pool in pools if "numpy" in pool["filepath"]] == [1]


def test_evicted_examples_leave_the_profile(path, monkeypatch):
    monkeypatch.setattr(training_set, "PROTECTED_COUNT", 2)
    for capacity, click_count in ((8, 12), (6, 0)):
        monkeypatch.setattr(training_set, "CAPACITY", capacity)
        create_tracker(click_count, profile=path).calibrator.close()
        assert len(read_serials(path)) == capacity
        execute_sql(path, "DELETE FROM models")


def test_model_is_cached_every_25_examples_and_at_close(path, learn_calls):
    tracker = create_tracker(25, profile=path)
    assert not execute_sql(path, "SELECT * FROM models")
    tracker.push_clicks(3)
    killed_copy = path.with_name("killed.pace")
    killed_copy.write_bytes(path.read_bytes())
    predictions = tracker.predict_test_points()
    tracker.calibrator.close()
    for profile, expected_calls in ((killed_copy, [(25, True), (26, True), (27, True)]), (path, [])):
        learn_calls.clear()
        with Calibrator(SCREEN, profile=profile) as tracker.calibrator:
            assert learn_calls == expected_calls and tracker.calibrator.status().usable
            assert np.linalg.norm(tracker.predict_test_points() - predictions, axis=1).mean() < 8
            tracker.push_clicks(1)
        assert read_serials(profile) == list(range(29))


def test_cached_model_serves_while_the_examples_load(path, learn_calls):
    tracker, hook = create_tracker(8, profile=path), TrainerHook()
    predictions = tracker.predict_test_points()
    tracker.calibrator.close()
    _, released = hook.block()
    with Calibrator(SCREEN, background=True, layout=hook.layout, profile=path) as tracker.calibrator:
        assert np.array_equal(tracker.predict_test_points(), predictions)
        tracker.push_clicks(1)
        released.set()
        tracker.calibrator.wait()
    assert [serial for serial, _ in learn_calls] == list(range(9))


def test_relearning_extracts_features_and_publishes_and_caches_every_25_examples(path, learn_calls):
    options = {"profile": path, "layout": Layout(describe=lambda rows: rows[:, ::-1] * 3)}
    create_tracker(53, **options).calibrator.close()
    execute_sql(path, "DELETE FROM models")
    tracker = create_tracker(0, **options)
    with tracker.calibrator as calibrator:
        assert calibrator.status().model_version == 3 and tracker.compute_error() < 40
        assert len(np.load(io.BytesIO(execute_sql(path, "SELECT model FROM models")[0][0]))["records"]) == 50
    create_tracker(1, **options).calibrator.close()
    learn_calls.clear()
    create_tracker(0, **options).calibrator.close()
    assert not learn_calls


def test_other_presets_store_their_own_examples_and_keep_the_version_until_they_retrain(path):
    tracker = create_tracker(103, preset="naive", profile=path)
    with tracker.calibrator as calibrator:
        assert calibrator.status().model_version == 1
    assert execute_sql(path, "SELECT DISTINCT source FROM lessons") == [("vector/naive",)]


def test_freezing_waits_for_a_profile_without_a_cached_model(path):
    create_tracker(8, profile=path).calibrator.close()
    execute_sql(path, "DELETE FROM models")
    hook = TrainerHook()
    threading.Timer(0.1, hook.block()[1].set).start()
    with Calibrator(SCREEN, background=True, layout=hook.layout, profile=path) as calibrator:
        calibrator.learning = False
        assert calibrator.status().events_used == 8


def rename_record_field(arrays):
    arrays["records"].dtype.names = ("number", *arrays["records"].dtype.names[1:])


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda arrays: arrays.update(pulls=arrays.pop("dual_coefficients")),
        lambda arrays: arrays.pop("noise_variance"),
        lambda arrays: arrays.update(linear_weights=np.zeros((2, 5), np.float32)),
        lambda arrays: arrays.update(variance_factors=np.ones((3, 7))),
        lambda arrays: arrays.update({"0 entries": np.zeros(9)}),
        rename_record_field,
        None,
    ],
)
def test_unreadable_cached_model_is_a_cache_miss(path, learn_calls, corrupt):
    tracker, blob = create_tracker(8, profile=path), io.BytesIO(b"not an archive")
    tracker.calibrator.close()
    if corrupt:
        arrays = dict(np.load(io.BytesIO(execute_sql(path, "SELECT model FROM models")[0][0])))
        corrupt(arrays)
        np.savez(blob, **arrays)
    execute_sql(
        path, "UPDATE models SET model = ?, checksum = ?", blob.getvalue(), zlib.crc32(blob.getvalue())
    )
    with Calibrator(SCREEN, profile=path) as tracker.calibrator:
        assert tracker.compute_error() < 40 and tracker.calibrator.status().events_used == 8
    assert len(learn_calls) == 16


@pytest.mark.parametrize(
    ("screen", "layout_version", "version_step", "is_hit"),
    [
        (Screen(3840, 2160), 1, 0, True),
        (Screen(1920, 1200), 1, 0, False),
        (SCREEN, 2, 0, False),
        (SCREEN, 1, 1, False),
    ],
)
def test_cached_model_is_keyed_by_aspect_ratio_and_versions(
    path, learn_calls, monkeypatch, screen, layout_version, version_step, is_hit
):
    tracker = create_tracker(8, profile=path)
    fractions = tracker.predict_test_points() / (1920, 1080)
    tracker.calibrator.close()
    monkeypatch.setattr("pace_core.learning.calibrator.CACHE_VERSION", CACHE_VERSION + version_step)
    with Calibrator(screen, layout=Layout(version=layout_version), profile=path) as tracker.calibrator:
        assert tracker.predict_test_points() / (screen.width, screen.height) == pytest.approx(
            fractions, abs=0.02
        )
    assert len(learn_calls) == (8 if is_hit else 16)


def test_damaged_example_is_skipped_counted_and_never_replaced(path):
    create_tracker(8, profile=path).calibrator.close()
    execute_sql(path, "UPDATE lessons SET checksum = 0 WHERE serial = 7")
    tracker = create_tracker(1, profile=path)
    with tracker.calibrator as calibrator:
        assert (calibrator.status().events_skipped, calibrator.status().events_used) == (1, 8)
    assert execute_sql(path, "SELECT serial FROM lessons WHERE checksum = 0") == [(7,)]


def test_profile_separates_setups_and_fixes_the_column_count(path):
    create_tracker(6, profile=path, setup="desk").calibrator.close()
    assert execute_sql(path, "SELECT DISTINCT source, setup FROM lessons") == [("vector", "desk")]
    with Calibrator(SCREEN, profile=path) as calibrator:
        assert calibrator.status().events_used == 0
    with (
        Calibrator(SCREEN, profile=path, setup="desk") as calibrator,
        pytest.raises(InputError, match="had 2"),
    ):
        calibrator.push_features([1, 2, 3], 0)
