import cv2
import mediapipe
import numpy as np

from bench.peers.trackers import Contender


class Tracker(Contender):
    """Face and iris landmarks only, with no gaze estimation."""

    def __init__(self) -> None:
        self._mesh = mediapipe.solutions.face_mesh.FaceMesh(refine_landmarks=True)

    def track_frame(self, frame: np.ndarray, t: float) -> bool:
        return bool(self._mesh.process(cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)).multi_face_landmarks)
