from math import nan

import numpy as np
import pytest

from pace_core import EventKind, InputError
from pace_core.analysis.loading import find_gaze_directories
from pace_core.analysis.study import statistics
from pace_core.analysis.study.statistics import MethodStatistics, compute_study
from pace_core.analysis.study.trials import Trial
from tests.analysis.gaze_files import write_participant


def test_study_recovers_known_fixation_before_clicks(tmp_path):
    directories = [write_participant(tmp_path / "a")]
    study = compute_study(directories, 60)
    clicks, keys = study.kinds["click"], study.kinds["key"]
    assert (clicks.events, clicks.events_without_gaze, keys.events, study.simulated) == (8, 1, 1, False)
    indices = [study.times_s.index(t) for t in (-2.0, -0.5, 0.0)]
    assert [clicks.alignment.probability[index] for index in indices] == [0, 1, 0]
    assert (clicks.alignment.peak_s, clicks.alignment.at_peak) == (-0.11, 1)
    assert [clicks.displacement.median[index] for index in indices] == [500, 20, 500]
    errors = {method: error.mean_px for method, error in clicks.errors.items()}
    assert errors == {"naive": 500, "paper": 20, "default": 20, "best": 20}
    assert (clicks.errors["naive"].gated_kept, clicks.errors["paper"].gated_kept) == (0, 1)
    assert (keys.errors["paper"].kept, keys.errors["paper"].gated_kept) == (1, 0)
    assert compute_study(directories, 20).kinds["click"].alignment.at_peak == 0


def test_box_plot_and_fractions_match_hand_computed_values(tmp_path, monkeypatch):
    """Nine distances with quartiles 100, 120 and 140, so the fences are 40 and 200; a tenth is unknown."""
    distances = [39, 40, 100, 110, 120, 130, 140, 200, 201, nan]
    time_count = len(statistics.SAMPLE_TIMES_S)
    trials = [Trial(EventKind.CLICK, np.r_[np.full(time_count - 1, d), 500], (d,) * 4, 40) for d in distances]
    monkeypatch.setattr(statistics, "measure_trials", lambda gaze, screen: trials)
    clicks = compute_study([write_participant(tmp_path / "a")], 105).kinds["click"]
    assert [values[0] for values in vars(clicks.displacement).values()] == [
        40,
        100,
        120,
        140,
        200,
        0.2222,
        201,
    ]
    assert (clicks.alignment.probability[0], clicks.alignment.events_with_gaze[0]) == (0.3333, 9)
    assert clicks.errors["naive"] == MethodStatistics(120, 0.9, 39.5, 0.2)


def test_unusable_input_error_names_cause(tmp_path):
    with pytest.raises(InputError, match=r"not a directory with a gaze\.csv"):
        find_gaze_directories([tmp_path])
    directory = write_participant(tmp_path / "a")
    with pytest.raises(InputError, match="positive"):
        compute_study([directory], nan)
    (directory / "events.csv").write_text("t,kind,x,y\n5000,click,300,400\n")
    with pytest.raises(InputError, match="share a clock"):
        compute_study([directory], 60)
    (directory / "events.csv").unlink()
    with pytest.raises(InputError, match="a holds no events"):
        compute_study([directory], 60)


def test_real_clicks_have_alignment_peak_shortly_before_event(real_data):
    clicks = compute_study(find_gaze_directories([real_data / "clicks"]), 60).kinds["click"]
    assert -0.4 < clicks.alignment.peak_s < -0.1
    assert clicks.errors["best"].mean_px < clicks.errors["paper"].mean_px < clicks.errors["naive"].mean_px
