"""Released profiles keep working, even when damaged. `data/format-1.pace` has 14 simulated clicks."""

import math
import os
import shutil
import sqlite3
import statistics
from contextlib import closing
from pathlib import Path

import pytest

from pace_core import Engine, profiles
from tests.helpers import SCREEN, create_steady_user
from tests.profiles.helpers import execute_sql, flip_bit, list_backups

pytestmark = pytest.mark.slow


@pytest.fixture
def path(home):
    return Path(shutil.copy(Path(__file__).parent / "data" / "format-1.pace", home))


@pytest.fixture(scope="module")
def shots():
    return list(create_steady_user(seed=6, fps=10).frames(4))


def damage_last_row(path):
    """Flip a bit in the eye images of the row with the highest serial, and return the bytes around it."""
    with closing(sqlite3.connect(path)) as database:
        (pixels,) = database.execute("SELECT bytes FROM lessons ORDER BY serial DESC").fetchone()
    return flip_bit(path, pixels[-200:-100])


def track_and_click(path, shots):
    """Assert that the profile gives gaze with no new event. Then store one click."""
    errors, baseline_errors = [], []
    with Engine(SCREEN, path, background=False, setup="simulated") as engine:
        for shot in shots:
            sample = engine.push_frame(shot.frame, shot.t)
            errors.append(math.dist((sample.x, sample.y), shot.gaze) if sample.valid else math.inf)
            baseline_errors.append(math.dist((960, 540), shot.gaze))
        engine.push_event("click", *shot.gaze, shot.t)
    assert statistics.median(errors) < 0.5 * statistics.median(baseline_errors)


def test_released_profile_gives_gaze_and_learns(path, shots):
    track_and_click(path, shots)
    summary = profiles.summarise_profile(path)
    assert (summary.format, summary.events, summary.events_skipped) == (1, 15, 0)


def test_damaged_row_survives_further_learning(path, shots):
    execute_sql(path, "ANALYZE")
    damaged_bytes = damage_last_row(path)
    track_and_click(path, shots)
    summary = profiles.summarise_profile(path)
    assert (summary.events, summary.events_skipped) == (14, 1)
    assert damaged_bytes in path.read_bytes()


def test_truncated_file_survives_further_learning_as_a_backup(path, shots):
    os.truncate(path, path.stat().st_size * 9 // 10)
    original, summary = path.read_bytes(), profiles.summarise_profile(path)
    assert summary.events + summary.events_skipped == 14 and 1 <= summary.events_skipped <= 3
    track_and_click(path, shots)
    assert profiles.summarise_profile(path).events == summary.events + 1
    assert [backup.read_bytes() for backup in list_backups(path)] == [original]


def test_daemon_warns_once_and_records_the_intact_events(path, start_daemon, home):
    """Recording reads the profile twice more after the engine has opened it."""
    damage_last_row(path)
    daemon = start_daemon("--profile", path, "--setup", "simulated", "--record", home / "run")
    daemon.terminate()
    assert daemon.wait() == 0
    warnings = [line for line in daemon.log.read_text().splitlines() if "damaged" in line]
    assert warnings == [
        f"pace: the profile {path} is damaged: skipped 1 of its events; the file was left as it is"
    ]
    summary = profiles.summarise_profile(home / "run" / "profile.pace")
    assert (summary.events, summary.events_skipped) == (13, 0)
