"""Which examples reach a profile, and which of its calibrations an engine uses."""

import io
import shutil

import numpy as np
import pytest

from pace_core import Calibrator, Event, EventKind, ProfileError, profiles
from pace_core.learning.click_run_filter import ClickRunFilter
from pace_core.learning.default import training_set
from pace_core.learning.setup_store import CACHE_INTERVAL
from tests.learning.simulated_tracker import SCREEN, SIZE_PX, SimulatedTracker
from tests.learning.test_trainer import create_tracker, execute_sql, read_serials

# 3, 1, 0, 9, 9 and 5 on a keypad with 110 px keys, each clicked at a slightly different point.
PIN = np.array([(1021, 301), (802, 302), (913, 633), (1024, 524), (1025, 525), (916, 416)], float)
FAR_POINT = np.array([50.0, 1000.0])


@pytest.fixture
def path(tmp_path):
    return tmp_path / "user.pace"


def count_pin_points(path):
    """Count the PIN's x coordinates in the file, as rows or cached models encode them."""
    fractions = PIN[:, 0] / SCREEN.width
    diagonals = (fractions - 0.5) * (SCREEN.width / SCREEN.diagonal)
    patterns = zip(fractions.astype(">f8")[:, None], diagonals[:, None], strict=True)
    content = path.read_bytes()
    return sum(row.tobytes() in content or model.tobytes() in content for row, model in patterns)


@pytest.mark.parametrize(("preset", "background"), [("default", False), ("default", True), ("naive", False)])
def test_pin_is_learned_but_cannot_be_read_from_the_profile_or_the_training_points(path, preset, background):
    tracker = create_tracker(CACHE_INTERVAL - 3, profile=path, preset=preset, background=background)
    tracker.push_event(FAR_POINT)
    with tracker.calibrator as calibrator:
        for point in PIN[:3]:
            tracker.push_event(point)
        calibrator.wait()
        assert count_pin_points(path) == 3  # two of them are in the cached model too
        for point in (*PIN[3:], FAR_POINT):
            tracker.push_event(point)
        tracker.push_clicks(CACHE_INTERVAL - 1)
        calibrator.wait()
        assert count_pin_points(path) == 0  # as a kill would leave it
        if preset == "default":
            assert calibrator.status().events_used == len(calibrator.taught()) == 2 * CACHE_INTERVAL - 2
    assert count_pin_points(path) == 0 and len(read_serials(path)) == 2 * CACHE_INTERVAL - 2
    ((blob,),) = execute_sql(path, "SELECT model FROM models")
    snapshot = np.load(io.BytesIO(blob))
    assert len(snapshot["training_core" if preset == "default" else "instances"]) == 2 * CACHE_INTERVAL - 2
    with Calibrator(SCREEN, profile=path, preset=preset) as tracker.calibrator:
        assert preset != "default" or tracker.compute_error() < 40


def test_profile_that_only_saw_a_pin_stores_nothing(path):
    with Calibrator(SCREEN, profile=path) as calibrator:
        tracker = SimulatedTracker(calibrator)
        for point in PIN:
            tracker.push_event(point)
    assert (read_serials(path), execute_sql(path, "SELECT * FROM models")) == ([], [])


@pytest.mark.parametrize(("kind", "expected"), [("click", [0]), ("target", [0, 1, 2, 3, 4])])
def test_first_press_of_a_repeated_button_and_all_targets_are_stored(path, kind, expected):
    with Calibrator(SCREEN, profile=path) as calibrator:
        tracker = SimulatedTracker(calibrator)
        for _ in range(5):
            tracker.push_event(PIN[0], kind=kind)
    assert read_serials(path) == expected


@pytest.mark.parametrize(
    ("xs", "interval_s", "serials", "expected"),
    [
        ([0, 200, 0, 0, 50], 3, range(5), [[0, 1, 2, 3], [4]]),
        ([0, 201, 0, 0, 50], 3, range(5), [[], []]),
        ([0, 200, 0, 0, 50], 3.1, range(5), [[], []]),
        ([0] * 6, 1, [None] * 4 + [0, 1], [[], [], [1]]),  # the first example of one button is kept
        ([50, 0, 0, 0, 0], 1, [None] * 4 + [0], [[], [0]]),  # but not after another key
    ],
)
def test_run_is_four_presses_within_a_fifth_of_the_diagonal_and_three_seconds(
    xs, interval_s, serials, expected
):
    run_filter = ClickRunFilter(1000)
    clicks = [Event(EventKind.CLICK, x, 0, index * interval_s) for index, x in enumerate(xs)]
    assert list(map(run_filter.add_click, clicks, serials)) == [[], [], [], *expected]


def test_volatile_events_are_learned_but_neither_stored_nor_able_to_evict(path, monkeypatch):
    monkeypatch.setattr(training_set, "CAPACITY", 12)
    monkeypatch.setattr(training_set, "PROTECTED_COUNT", 12)
    create_tracker(10, profile=path).calibrator.close()
    original = path.read_bytes()
    with Calibrator(SCREEN, profile=path) as calibrator:
        tracker = SimulatedTracker(calibrator, seed=1)
        for _ in range(CACHE_INTERVAL + 1):
            tracker.push_fixation(point := tracker.draw_point())
            calibrator.push_event("target", *point, tracker.t, volatile=True)
        assert calibrator.taught()[-1] == pytest.approx(point / SIZE_PX)
        assert path.read_bytes() == original
        tracker.push_clicks(20)
    assert read_serials(path)[-12:] == list(range(44, 56))  # later clicks are stored, and evict as usual
    assert len(read_serials(path)) <= 14


def test_triple_click_and_a_neighbour_are_a_run(path):
    with Calibrator(SCREEN, profile=path) as calibrator:
        tracker = SimulatedTracker(calibrator)
        tracker.push_event(PIN[0], kind="double_click")
        tracker.push_event(PIN[1])
    assert read_serials(path) == []


def test_freeze_waits_for_the_examples_that_are_not_in_the_cached_model(path, tmp_path):
    create_tracker(8, profile=path).calibrator.close()
    with create_tracker(12, profile=path).calibrator:
        killed = shutil.copy(path, tmp_path / "killed.pace")
    with Calibrator(SCREEN, background=True, profile=killed) as calibrator:
        calibrator.learning = False
        assert calibrator.status().events_used == 20


def test_unused_calibrations_are_named_with_their_options_and_an_alias_is_used(path, caplog):
    create_tracker(6, profile=path, setup="desk", preset="naive").calibrator.close()
    assert caplog.messages == []
    create_tracker(5, profile=path, setup="old name").calibrator.close()
    assert "6 events for --setup 'desk' --preset naive" in caplog.messages[0]
    with Calibrator(SCREEN, profile=path, setup="new name", setup_aliases=["old name"]) as calibrator:
        assert (calibrator.setup, calibrator.status().events_used) == ("old name", 5)
    assert len(caplog.messages) == 1
    with Calibrator(
        SCREEN, "paper", profile=path, setup="new name", setup_aliases=["old name"]
    ) as calibrator:
        assert calibrator.setup == "old name"  # so that a reset covers both presets


def test_profile_changes_only_if_the_other_one_opens(path, tmp_path):
    other = tmp_path / "other.pace"
    with create_tracker(6, profile=path, background=True).calibrator as calibrator:
        with create_tracker(9, profile=other).calibrator, pytest.raises(ProfileError, match="in use"):
            calibrator.use_profile(other)
        calibrator.use_profile(path)
        calibrator.learning, before = False, calibrator.status()
        assert before.events_used == 6
        calibrator.use_profile(other)
        after = calibrator.status()
        assert (after.events_used, after.learning) == (
            9,
            False,
        ) and after.model_version > before.model_version
        assert profiles.delete_profile(path)  # it was released
