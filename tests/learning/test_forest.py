import sys

import lightgbm
import numpy as np
import pytest

from pace_core import PaceError
from pace_core.learning import forest
from pace_core.learning.default.boosting import PARAMETERS
from pace_core.learning.forest import BASE_PARAMETERS, find_library, train_forest

RANDOM_FOREST = {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1, "min_data_in_leaf": 2}


@pytest.mark.parametrize("parameters", [PARAMETERS, RANDOM_FOREST, {"min_data_in_leaf": 500}])
def test_forest_predicts_as_lightgbm_does(parameters):
    rng = np.random.default_rng(0)
    inputs, queries = rng.normal(size=(2, 300, 5)).astype(np.float32)
    targets, weights = 3 + np.sin(2 * inputs[:, 0]) + inputs[:, 1] * inputs[:, 2], rng.random(300)
    booster = lightgbm.train(
        {**BASE_PARAMETERS, **parameters}, lightgbm.Dataset(inputs, targets, weight=weights), 20
    )
    predictions = train_forest(inputs, targets, weights, 20, parameters).predict(queries)
    assert predictions == pytest.approx(booster.predict(queries), abs=1e-9)


def test_training_frees_lightgbm_handles_even_when_it_fails(monkeypatch):
    handles, call_api = {}, forest._call_api

    def record_call(name, *arguments):
        if name.endswith("Free"):
            handles[name] = arguments[0].value
        call_api(name, *arguments)

    monkeypatch.setattr(forest, "_call_api", record_call)
    data = np.eye(30, dtype=np.float32), np.arange(30.0), np.ones(30)
    train_forest(*data, 1, {})
    assert handles.pop("DatasetFree") and handles.pop("BoosterFree")
    with pytest.raises(PaceError, match="LGBM_BoosterCreate failed"):
        train_forest(*data, 1, {"boosting": "rf"})
    assert list(handles) == ["DatasetFree"]


def test_library_is_found_in_a_conda_environment(tmp_path, monkeypatch):
    library = find_library()
    for directory in ("lightgbm", "lib"):
        (tmp_path / directory).mkdir()
    (tmp_path / "lightgbm" / "__init__.py").touch()
    monkeypatch.delitem(sys.modules, "lightgbm")
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("prefix", "base_prefix"):
        monkeypatch.setattr(sys, name, str(tmp_path))
    with pytest.raises(PaceError, match="reinstall lightgbm"):
        find_library()
    (expected := tmp_path / "lib" / library.name).symlink_to(library)
    assert find_library() == expected
