import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from pace_core import InputError, LimitError, Screen
from pace_core.infrared import load_model, save_model
from pace_core.infrared.model import serialise_model

# Written by the first release, from a simulated eye: a polynomial kernel for x, RBF for y, and k = 1.05.
RELEASED_MODEL_PATH = Path(__file__).parent / "data" / "model_v1.json"
# That release's predictions for two vectors.
VECTORS = [[0.9, -9.0, 18.5, -55.3, -561.9], [-6.6, -2.5, 23.5, -51.4, -562.6]]
RELEASED_PREDICTIONS = [[-143.37309084843596, -139.45481912048197], [147.9798024336155, 110.46850708984786]]


def test_k_scales_only_the_pupil_glint_vector(linear_model):
    vectors = np.array([[1.0, 2, 3, 4, 500]])
    assert replace(linear_model, k=1.5).predict(vectors)[0] == pytest.approx([15 + 3, 60 + 4])
    assert vectors.tolist() == [[1, 2, 3, 4, 500]]


def test_errors_are_absolute_and_omit_incomplete_rows(linear_model):
    vectors = [[1, 2, 3, 4, 500], [1, np.nan, 3, 4, 500], [1, 2, 3, 4, 500]]
    errors = linear_model.compute_errors(vectors, [(15, 41), (0, 0), (0, np.nan)])
    np.testing.assert_allclose(errors, [[2, 3]])


@pytest.mark.parametrize("axis", range(3))
@pytest.mark.parametrize(("margin_mm", "expected"), [(59, True), (61, False)])
def test_model_covers_60_mm_beyond_its_training_volume(linear_model, axis, margin_mm, expected):
    positions = linear_model.volume + np.outer([-margin_mm, margin_mm], np.eye(3)[axis])
    assert linear_model.covers_positions(positions).tolist() == [expected] * 2


def test_edges_give_the_screen_corners(linear_model):
    corners = replace(linear_model, edges=(-170, 135, 170, -135)).get_corners(Screen(1920, 1080))
    assert np.array_equal(corners, [(-170, 135), (170, -135)])


@pytest.mark.parametrize("area", [[[-19, -9], [1019, 509]], [[100, 100], [510, 305]]])
def test_targets_that_span_the_screen_are_pixels(linear_model, area):
    corners = replace(linear_model, area=np.array(area)).get_corners(Screen(1000, 500))
    assert np.array_equal(corners, [(0, 0), (1000, 500)])


@pytest.mark.parametrize(
    "area", [[[-21, 0], [900, 400]], [[0, 0], [900, 511]], [[0, 0], [390, 400]], [[0, 0], [900, 195]]]
)
def test_targets_in_other_units_need_edges(linear_model, area):
    with pytest.raises(InputError, match="--edges"):
        replace(linear_model, area=np.array(area)).get_corners(Screen(1000, 500))


@pytest.mark.parametrize("edges", [(0, 1, 0, 2), (0, 1, 2, 1), (0, 1, 2), (0, 1, 2, np.inf)])
def test_degenerate_edges_are_rejected(linear_model, edges):
    with pytest.raises(InputError, match="edges must be"):
        replace(linear_model, edges=edges)


def test_released_model_file_loads_predicts_and_serialises_unchanged(tmp_path):
    """Profiles identify a setup by the hash of the serialised text."""
    model = load_model(RELEASED_MODEL_PATH)
    np.testing.assert_allclose(model.predict(VECTORS), RELEASED_PREDICTIONS, rtol=1e-9)
    assert serialise_model(model) + "\n" == RELEASED_MODEL_PATH.read_text()
    save_model(model, tmp_path / "model.json")
    assert (tmp_path / "model.json").read_text() == RELEASED_MODEL_PATH.read_text()


def test_model_without_edges_survives_a_round_trip(linear_model, tmp_path):
    save_model(linear_model, tmp_path / "model.json")
    assert serialise_model(load_model(tmp_path / "model.json")) == serialise_model(linear_model)


@pytest.mark.slow
def test_prediction_does_not_need_scikit_learn():
    script = (
        "import sys; sys.modules['sklearn'] = None; from pace_core.infrared import load_model;"
        f"print(load_model(sys.argv[1]).predict({VECTORS}).tolist())"
    )
    output = subprocess.check_output([sys.executable, "-c", script, RELEASED_MODEL_PATH])
    np.testing.assert_allclose(json.loads(output), RELEASED_PREDICTIONS)


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda m: m.update(version=2), "format version 2"),
        (lambda m: m.update(format="other"), "not an infrared model"),
        (lambda m: m.pop("volume"), "no 'volume'"),
        (lambda m: m.update(k=0), "k is not positive"),
        (lambda m: m.update(k=10**400), "damaged"),
        (lambda m: m.update(x=[]), "damaged"),
        (lambda m: m["x"]["weights"].pop(), "support is not"),
        (lambda m: m["x"].update(scale=[1, 1, 0, 1, 1]), "scale is not positive"),
        (lambda m: m["y"].update(bias=float("nan")), "bias is not"),
        (lambda m: m["y"]["settings"].update(gamma=-1), "gamma is not positive"),
        (lambda m: m["y"]["settings"].update(kernel="sigmoid"), "kernel is unknown"),
        (lambda m: m["y"]["settings"].update(degree=10), "kernel is unknown"),
        (lambda m: m["y"]["settings"].update(degree=0), "kernel is unknown"),
    ],
)
def test_corrupt_model_file_is_rejected(tmp_path, corrupt, message):
    content = json.loads(RELEASED_MODEL_PATH.read_text())
    corrupt(content)
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        load_model(tmp_path / "model.json")


def test_file_of_another_format_is_rejected(tmp_path):
    path = tmp_path / "other"
    for content in (b"", b"[]", b"\x80\x04pickle", b"[" * 100_000):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not an infrared model"):
            load_model(path)
    path.write_bytes(bytes(17 << 20))
    with pytest.raises(LimitError):
        load_model(path)
