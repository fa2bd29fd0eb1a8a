import json
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pace_core import InputError, Reason, Screen
from pace_core.infrared import InfraredTracker, adapt, adaptation_point, load_model
from pace_core.infrared.model import serialise_model
from pace_core.infrared.stacking import split_frame, stack_frames
from pace_core.recordings.infrared.model_file import parse_model
from pace_core.simulation.infrared import EDGES, HEAD, SimulatedEye
from pace_core.simulation.infrared_images import render_pair

SCREEN = Screen(1360, 1080, origin=(1920, 0))
PX_PER_MM = 4


def convert_to_pixels(point):
    return (np.array(point) - EDGES[:2]) * PX_PER_MM + SCREEN.origin


@pytest.mark.parametrize("point", [(-120, -100), (130, -60), (0, 0), (90, 110)])
def test_stereo_frames_give_fixated_point(model, rig, point):
    face = [HEAD + np.array([side, 10, -20]) for side in (-32, 32)]
    with InfraredTracker(SCREEN, model, rig, background=False) as tracker:
        sample = tracker.push_frames(*render_pair(rig, SimulatedEye(), face, point), t=0)
    assert sample.valid
    assert math.dist((sample.x, sample.y), convert_to_pixels(point)) < 5 * PX_PER_MM


def test_undetected_eye_gives_blink_then_no_face(model, rig):
    vector = SimulatedEye().vectors(rig, HEAD[None], np.zeros((1, 2)))[0]
    steps = [
        (vector, 0),
        (None, 0.1),
        (vector * np.nan, 0.2),
        (None, 1),
        (vector * [1, 1, 1, 1, 2], 2),
        (vector, 3),
    ]
    with InfraredTracker(SCREEN, model, background=False) as tracker:
        reasons = [tracker.push_vector(*step).reason for step in steps]
        with pytest.raises(InputError, match="stereo calibration"):
            tracker.push_frames(*render_pair(rig, SimulatedEye(), [], (0, 0)), 4)
    assert reasons == [Reason.OK, Reason.BLINK, Reason.BLINK, Reason.NO_FACE, Reason.NO_FACE, Reason.OK]
    assert tracker.out_of_range_count == 1


def simulate_fixations(tracker, rig, eye, fixation_count, seed, click):
    """Fixate random points for a second each. Returns the error in mm at the end of each fixation."""
    rng, errors = np.random.default_rng(seed), []
    for second in range(fixation_count):
        head, point = HEAD + rng.uniform(-40, 40, 3), rng.uniform(-1, 1, 2) * [150, 120]
        vectors = eye.vectors(rig, np.tile(head, (30, 1)), np.tile(point, (30, 1)), 0.1, seed + second)
        for frame, vector in enumerate(vectors):
            sample = tracker.push_vector(vector, second + frame / 30)
        errors.append(math.dist((sample.x, sample.y), convert_to_pixels(point)) / PX_PER_MM)
        if click:
            tracker.push_event("click", *convert_to_pixels(point), sample.t)
    return errors


def test_clicks_correct_kappa_and_profile_stores_correction(model, rig, tmp_path):
    eye, point = SimulatedEye(1.1, kappa_deg=(7.5, 0.5)), adaptation_point(model)
    adapted = adapt(model, eye.vectors(rig, HEAD[None], np.array([point])), point)

    def compute_mean_error(fixation_count, seed, click):
        with InfraredTracker(SCREEN, adapted, profile=tmp_path / "user.pace", background=False) as tracker:
            return np.mean(simulate_fixations(tracker, rig, eye, fixation_count, seed, click))

    before = compute_mean_error(10, seed=0, click=False)
    compute_mean_error(30, seed=1, click=True)
    after = compute_mean_error(10, seed=0, click=False)
    assert after < 6 < 15 < before


def test_manual_example_prints_screen_centre(capsys):
    manual = (Path(__file__).parents[2] / "docs" / "infrared.md").read_text()
    exec(manual.split("```python\n")[1].split("```")[0], {})
    x, y = map(float, capsys.readouterr().out.splitlines()[-1].split())
    assert math.dist((x, y), (640, 512)) < 20


def test_stacked_frame_gives_same_sample_as_separate_frames(model, rig):
    first, second = render_pair(rig, SimulatedEye(), [HEAD], (60, -40))
    with InfraredTracker(SCREEN, model, rig, background=False) as tracker:
        expected = tracker.push_frames(first, second, 5)
        tracker.rewind()
        assert tracker.push_vector(None, 0).reason is Reason.NO_FACE
        actual = tracker.push_frame(stack_frames(np.dstack([first] * 3), second, rig), 0)
        with pytest.raises(InputError, match="even height, not 481"):
            tracker.push_frame(np.zeros((481, 640), np.uint8), 1)
        with pytest.raises(InputError, match="second camera's are 640x400"):
            tracker.push_frames(first, second[:400], 1)
    assert expected.valid and (actual.x, actual.y) == (expected.x, expected.y)


def test_stack_frames_pads_without_moving_pixels(rig):
    first, second = np.full((480, 600), 50, np.uint8), np.full((450, 640), 90, np.uint8)
    first[10, 20] = second[30, 40] = 255
    upper, lower = split_frame(stack_frames(first, second, replace(rig, size=None)))
    assert upper.shape == lower.shape == (480, 640)
    assert (np.argwhere(upper != 50).tolist(), np.argwhere(lower != 90).tolist()) == ([[10, 20]], [[30, 40]])


def test_setup_name_matches_released_profiles(tmp_path):
    svr = {
        "settings": {"kernel": "poly", "cost": 10.0, "epsilon": 0.01, "gamma": 0.2, "degree": 3},
        "mean": [0, 1, 2, 3, 600],
        "scale": [1, 2, 3, 4, 5],
        "support": [[0.1, 0.2, 0.3, 0.4, 0.5], [1, 0, -1, 0, 1]],
        "weights": [0.5, -0.25],
        "bias": 1.5,
    }
    content = {
        "format": "pace-infrared-model",
        "version": 1,
        "x": svr,
        "y": svr,
        "volume": [[-50, -50, 500], [50, 50, 700]],
        "area": [[-150, -120], [150, 120]],
        "error": [2, 3],
        "edges": [-170, -135, 170, 135],
        "k": 1.1,
    }
    (tmp_path / "model.json").write_text(json.dumps(content))
    model = load_model(tmp_path / "model.json")
    with InfraredTracker(SCREEN, model, eye="right", background=False) as tracker:
        assert tracker.setup == "infrared right 1c0c67e35d73"  # from PACE 0.1.0
        assert tracker.push_vector([0, 1, 2, 3, 600], 0).expected_error_px == pytest.approx(math.hypot(8, 12))
        assert serialise_model(parse_model(tracker.parameters["model"])) == serialise_model(model)
