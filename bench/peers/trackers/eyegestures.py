import numpy as np
from eyeGestures import EyeGestures_v3
from eyeGestures.calibration_v2 import Calibrator

from bench.peers.trackers import GazePeer


class Tracker(GazePeer):
    """Calls the key point extractor and the regressors directly, since `step` chooses its own targets."""

    def __init__(self) -> None:
        self._gestures = EyeGestures_v3()
        self._calibrator = Calibrator()

    def extract_features(self, frame: np.ndarray, t: float) -> np.ndarray | None:
        try:
            return self._gestures.getLandmarks(frame)[0].ravel()
        except TypeError:  # raised for a frame with no face
            return None

    def fit(self, features: np.ndarray, points: np.ndarray) -> None:
        self._calibrator.reg_x.fit(features, points[:, 0])
        self._calibrator.reg_y.fit(features, points[:, 1])
        self._calibrator.fitted = True

    def predict(self, features: np.ndarray) -> np.ndarray:
        return self._calibrator.predict(features)
