import cv2
import numpy as np
import pytest

from pace_core.infrared import GazeModel, save_model, train
from pace_core.infrared.svr import Svr, SvrParameters
from pace_core.simulation.infrared import EDGES, SimulatedEye, protocol, simulated_rig


@pytest.fixture(scope="session")
def rig():
    return simulated_rig((640, 480))


@pytest.fixture(scope="session")
def model(rig):
    heads, targets = protocol(40, (5, 3), seed=0)
    return train(SimulatedEye().vectors(rig, heads, targets), targets, "poly", EDGES).model


@pytest.fixture(scope="session")
def linear_model():
    """x = 10 dx + px, and y = 20 dy + py."""
    x, y = (
        Svr(
            SvrParameters("linear"), np.zeros(5), np.full(5, 10.0), np.array([support]), np.array([10.0]), 0.0
        )
        for support in ([10.0, 0, 1, 0, 0], [0.0, 20, 0, 1, 0])
    )
    volume, area = np.array([[-50.0, -40, 400], [50, 40, 600]]), np.array([[-400.0, -100], [350, 900]])
    return GazeModel(x, y, volume, area, np.ones(2))


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    path = tmp_path_factory.mktemp("infrared") / "model.json"
    save_model(model, path)
    return path


@pytest.fixture(scope="session")
def write_calibration(rig):
    """Return a function that saves the rig as OpenCV's stereo_calib does. An override of None is omitted."""
    rotation = rig.second.rotation @ rig.first.rotation.T
    entries = {
        "M1": rig.first.matrix,
        "D1": rig.first.distortion[None],
        "M2": rig.second.matrix,
        "D2": rig.second.distortion[None],
        "R": rotation,
        "T": (rig.second.translation - rotation @ rig.first.translation)[:, None],
        "image_width": rig.size[0],
        "image_height": rig.size[1],
    }

    def write_file(path, **overrides):
        storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
        for name, value in (entries | overrides).items():
            if value is not None:
                storage.write(name, value if isinstance(value, int | str) else np.array(value, float))
        storage.release()
        return path

    write_file.entries = entries
    return write_file
