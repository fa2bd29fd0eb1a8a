"""Tracks one face. The landmarker runs only when patch tracking is not accurate enough."""

import math
from dataclasses import dataclass

from pace_core.vision.face_selector import FaceSelector, compute_displacement, is_same_face
from pace_core.vision.head import HeadEstimator, HeadGeometry
from pace_core.vision.image import Image
from pace_core.vision.landmarker import Landmarker, Landmarks, Region
from pace_core.vision.patch_tracker import PatchTracker
from pace_core.vision.tile_search import TileSearch

# Beyond any of these, the error of patch-tracked landmarks exceeds the landmarker's jitter:
MAX_PATCH_TRACKING_S = 0.25
MAX_POSE_CHANGE = 0.03  # radians
MAX_EYE_MOTION = 0.02  # eye widths
# A fit is repeated on this frame, or on the next, if its displacement exceeds these:
REFIT_NOW_DISPLACEMENT, REFIT_NEXT_DISPLACEMENT = 0.1, 0.03
DETECTION_INTERVAL_S = 1.0  # between searches for other faces
CONTESTED_DETECTION_INTERVAL_S = 0.2  # under MAX_PATCH_TRACKING_S, so that a returning user is found at once


@dataclass(frozen=True, slots=True)
class _LandmarkFit:
    landmarks: Landmarks
    region: Region
    displacement: float  # of `region` from the landmarker's input region, in region sides


class FaceTracker:
    """With `follow=False` the landmarker runs on every frame."""

    def __init__(self, landmarker: Landmarker, follow: bool = True) -> None:
        self._landmarker, self._follow = landmarker, follow
        self._head_estimator = HeadEstimator(landmarker.topology)
        self._patch_tracker = PatchTracker(landmarker.topology.nose_tip)
        self.reset()

    def reset(self) -> None:
        self._landmarks: Landmarks | None = None
        self._selector = FaceSelector(self._locate_head)
        self._refit_deadline_s = self._last_detection_s = -math.inf
        self._frame_size = (0, 0)

    def track_face(self, image: Image, t: float) -> tuple[Landmarks, HeadGeometry] | None:
        if self._frame_size != (image.width, image.height):
            self.reset()
            self._frame_size = (image.width, image.height)
            self._search = TileSearch(self._landmarker, image.width, image.height)
        can_track = self._follow and self._landmarks is not None
        if not can_track or t >= self._refit_deadline_s:
            image.get_native()  # the landmarker will run, so decode every row in one pass
        if can_track and (result := self._patch_tracker.track_landmarks(image)):
            self._landmarks = result.landmarks
            is_accurate = result.pose_change < MAX_POSE_CHANGE and result.eye_motion < MAX_EYE_MOTION
            if is_accurate and t < self._refit_deadline_s:
                return result.landmarks, self._head_estimator.estimate_geometry(result.landmarks)
        fit = self._locate_user(image, t)
        self._landmarks = None if fit is None else fit.landmarks
        if fit is None:
            return None
        head = self._head_estimator.estimate_geometry(fit.landmarks)
        self._patch_tracker.set_reference(image, fit.landmarks, head)
        self._selector.record_fit(image, t, fit.region, head)
        self._refit_deadline_s = t + MAX_PATCH_TRACKING_S if fit.displacement < REFIT_NEXT_DISPLACEMENT else t
        return fit.landmarks, head

    def _locate_user(self, image: Image, t: float) -> _LandmarkFit | None:
        region = None if self._landmarks is None else self._landmarker.compute_region(self._landmarks)
        fit = self._fit_landmarks(image, region)
        # After a cut in the video the landmarker may converge on a wrong fit, so the detector decides.
        tracked = fit.region if fit and fit.displacement <= REFIT_NOW_DISPLACEMENT else None
        interval_s = CONTESTED_DETECTION_INTERVAL_S if self._selector.is_contested else DETECTION_INTERVAL_S
        if tracked and t - self._last_detection_s <= interval_s:
            return fit
        self._last_detection_s = t
        if region and not tracked:
            self._search.prioritise_tile(region)
        faces = self._search.detect_faces(image, region)
        if tracked:  # the detector may miss it
            faces = [tracked, *(face for face in faces if not is_same_face(face, tracked))]
        selected = self._selector.select_face(image, t, faces)
        if selected and selected is not tracked:
            fallback = fit if fit and is_same_face(selected, fit.region) else None
            fit = self._fit_landmarks(image, selected) or fallback
        if fit and fit.displacement > REFIT_NOW_DISPLACEMENT:
            return self._fit_landmarks(image, fit.region) or fit
        return fit

    def _locate_head(self, image: Image, region: Region) -> HeadGeometry | None:
        landmarks = self._landmarker.locate_landmarks(image, region)
        return None if landmarks is None else self._head_estimator.estimate_geometry(landmarks)

    def _fit_landmarks(self, image: Image, region: Region | None) -> _LandmarkFit | None:
        if region is None or (landmarks := self._landmarker.locate_landmarks(image, region)) is None:
            return None
        fitted = self._landmarker.compute_region(landmarks)
        return _LandmarkFit(landmarks, fitted, compute_displacement(region, fitted))
