"""Selects the user's face: the live face that was tracked first, or else the largest face."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pace_core.vision.head import HeadGeometry
from pace_core.vision.image import Image
from pace_core.vision.landmarker import Region
from pace_core.vision.liveness import LivenessDetector

USER_TIMEOUT_S = 10.0  # a face keeps its claim to be the user for this long after it was last tracked
TRACK_TIMEOUT_S = 30.0  # the detector misses a small photo for many seconds at a time
MAX_DISPLACEMENT = 0.6  # how far a face moves between two detections, in region sides
MIN_ARRIVAL_DELAY_S = 1.5  # from the first face; until then the detector may have missed a face in view
# A face this much smaller than a live user's may have been beside the user, too small to be detected.
BACKGROUND_SIZE_RATIO = 0.5
# Factors on a face's size, where liveness does not decide:
ARRIVAL_WEIGHT = 2.6  # photos do not arrive, but a small one may be detected late
SELECTED_WEIGHT = 1.3  # hysteresis, because the detector's sizes vary


def compute_displacement(region: Region, reference: Region) -> float:
    """Return the larger change, of the centre or of the side, in sides of `reference`."""
    change_px = max(abs(region.centre - reference.centre), abs(region.side - reference.side))
    return change_px / (abs(reference.side) or 1)


def is_same_face(face: Region, previous: Region) -> bool:
    return compute_displacement(face, previous) < MAX_DISPLACEMENT


@dataclass(eq=False)
class _Track:
    """One face across detections."""

    region: Region
    has_arrived: bool  # it appeared at least MIN_ARRIVAL_DELAY_S after the first face
    liveness: LivenessDetector
    last_seen_s: float = -math.inf
    claim_start_s: float = math.inf
    claim_end_s: float = -math.inf
    is_bystander: bool = False  # it was visible while another face was the user
    needs_liveness: bool = False  # it was a bystander of a live user, so it may be a photo

    def has_claim(self, t: float) -> bool:
        return t < self.claim_end_s


class FaceSelector:
    """`locate_head` runs the landmarker on a region, and returns None if there is no face."""

    def __init__(self, locate_head: Callable[[Image, Region], HeadGeometry | None]) -> None:
        self._locate_head = locate_head
        self._tracks: list[_Track] = []
        self._selected: _Track | None = None
        self._first_face_s = math.inf
        self.is_contested = False  # a known face may outrank the selected face at any time

    def record_fit(self, image: Image, t: float, region: Region, head: HeadGeometry) -> None:
        """Update the selected face."""
        if track := self._selected:
            track.region, track.last_seen_s = region, t
            track.liveness.check_eyes(image, t, lambda: head)
            if not track.is_bystander:
                track.claim_start_s = track.claim_start_s if track.has_claim(t) else t
                track.claim_end_s = t + USER_TIMEOUT_S

    def select_face(self, image: Image, t: float, faces: list[Region]) -> Region | None:
        """Return one of `faces`, or None if none of them may be the user."""
        visible = self._associate_faces(faces, t)
        for track in visible:
            if len(visible) > 1 or track.is_bystander or track.needs_liveness:
                track.liveness.check_eyes(image, t, partial(self._locate_head, image, track.region))
        if len(visible) > 1:  # the landmarker rejects false detections
            visible = [track for track in visible if track.liveness.has_templates]
        candidates = [track for track in visible if track.liveness.is_live(t) or not track.needs_liveness]
        claimants = [track for track in self._tracks if track.has_claim(t)]
        rank = partial(self._compute_rank, t=t)
        user = max(candidates + claimants, key=rank, default=None)
        if user not in candidates:  # after a cut in the video, a new face may be the absent user
            candidates = [track for track in candidates if not track.is_bystander]
        selected = max(candidates, key=rank, default=None)
        if user and selected and (claimants or not selected.is_bystander):
            for track in visible:
                track.is_bystander = track is not selected
                track.needs_liveness |= user.liveness.is_live(t)
            selected.needs_liveness = False
        if selected is None:
            return None
        self._selected = selected
        is_settled = selected is user and selected.liveness.is_live(t) and not selected.is_bystander
        self.is_contested = len(self._tracks) > 1 and not is_settled
        return selected.region

    def _compute_rank(self, track: _Track, t: float) -> tuple[float, bool, float]:
        is_live = track.liveness.is_live(t)
        claim_age_s = t - track.claim_start_s if is_live and track.has_claim(t) else -1
        size = abs(track.region.side) * (ARRIVAL_WEIGHT if track.has_arrived else 1)
        return claim_age_s, is_live, size * (SELECTED_WEIGHT if track is self._selected else 1)

    def _associate_faces(self, faces: list[Region], t: float) -> list[_Track]:
        """Return a track for each of `faces`. The most recently seen tracks are matched first."""
        self._tracks = [track for track in self._tracks if t - track.last_seen_s < TRACK_TIMEOUT_S]
        unmatched, visible = list(faces), []
        for track in sorted(self._tracks, key=lambda track: -track.last_seen_s):
            face = min(unmatched, key=partial(compute_displacement, reference=track.region), default=None)
            if face and is_same_face(face, track.region):
                unmatched.remove(face)
                track.region = face
                visible.append(track)
        if faces:
            self._first_face_s = min(self._first_face_s, t)
        has_arrived = t - self._first_face_s >= MIN_ARRIVAL_DELAY_S
        new_tracks = [_Track(face, has_arrived, LivenessDetector()) for face in unmatched]
        user_sides = [abs(k.region.side) for k in self._tracks if k.has_claim(t) and k.liveness.is_live(t)]
        for track in new_tracks:
            track.needs_liveness = abs(track.region.side) < BACKGROUND_SIZE_RATIO * max(user_sides, default=0)
        self._tracks += new_tracks
        visible += new_tracks
        for track in visible:
            track.last_seen_s = t
        return visible
