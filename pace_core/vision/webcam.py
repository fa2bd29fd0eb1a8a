"""The webcam pipeline: converts a frame to an observation, its features and the head pose."""

import math
from dataclasses import dataclass

from pace_core.arrays import Float32Array
from pace_core.errors import InputError
from pace_core.samples import HeadPose, Reason
from pace_core.vision.blinks import BlinkDetector
from pace_core.vision.features import CLOSED_PROBABILITY, LIDS, FeatureExtractor
from pace_core.vision.geometric import create_geometric_layout
from pace_core.vision.image import Image
from pace_core.vision.landmarker import Landmarker
from pace_core.vision.mesh import MeshLandmarker
from pace_core.vision.observation import CROP_COLUMN_COUNT, create_observation
from pace_core.vision.tracker import FaceTracker


@dataclass(frozen=True, slots=True)
class FrameResult:
    """`observation` and `features` are vectors as the layout describes, or None unless `reason` is OK."""

    reason: Reason
    head: HeadPose | None = None
    observation: Float32Array | None = None
    features: Float32Array | None = None


def create_landmarker(name: str) -> Landmarker:
    if name == "mesh":
        return MeshLandmarker()
    back_end, _, model_file = name.partition(":")
    if back_end == "dlib":
        from pace_core.vision.dlib_landmarks import DlibLandmarker

        return DlibLandmarker(model_file or None)
    raise InputError(f"unknown landmarks {name!r}: use mesh, dlib, or dlib:FILE")


class WebcamProcessor:
    def __init__(self, landmarks: str = "mesh", geometric: bool = False, follow: bool = True) -> None:
        landmarker = create_landmarker(landmarks)
        self._tracker = FaceTracker(landmarker, follow)
        self._observation: Float32Array | None = None
        self._blink_detector = BlinkDetector()
        self._default_layout = FeatureExtractor(landmarker).layout  # blink detection needs its features
        self.layout = create_geometric_layout(landmarker) if geometric else self._default_layout

    @property
    def brightness(self) -> float:
        """The mean grey level of the last frame's eye crops, or NaN if it had no face."""
        return math.nan if self._observation is None else float(self._observation[-CROP_COLUMN_COUNT:].mean())

    def process_frame(self, image: Image, t: float) -> FrameResult:
        self._observation = None
        face = self._tracker.track_face(image, t)
        if face is None:
            return FrameResult(Reason.NO_FACE)
        landmarks, head = face
        pose = head.compute_pose(image.width, image.height)
        self._observation = create_observation(image, landmarks, head)
        features = self._default_layout.extract_features(self._observation[None])[0]
        closed_probability, lid_opening = float(features[CLOSED_PROBABILITY]), float(features[LIDS].sum())
        if self._blink_detector.is_blink(t, closed_probability, lid_opening, head):
            return FrameResult(Reason.BLINK, pose)
        if self.layout is not self._default_layout:
            features = self.layout.extract_features(self._observation[None])[0]
        return FrameResult(Reason.OK, pose, self._observation, features)

    def reset(self) -> None:
        self._tracker.reset()
        self._blink_detector = BlinkDetector()
