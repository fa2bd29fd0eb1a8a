"""The interface of a landmark back end."""

from dataclasses import dataclass
from typing import Protocol

from pace_core.arrays import FloatArray
from pace_core.vision.image import Image

# Shape (landmark_count, 3), in frame pixels: x to the right, y down, z away from the camera.
Landmarks = FloatArray


@dataclass(frozen=True)
class Topology:
    """The landmark indices of each facial feature. Pairs are (image left, image right)."""

    landmark_count: int
    outer_corners: tuple[int, int]
    inner_corners: tuple[int, int]
    upper_lids: tuple[tuple[int, ...], tuple[int, ...]]
    lower_lids: tuple[tuple[int, ...], tuple[int, ...]]
    irises: tuple[int, int]
    nose_tip: int
    # Each head axis joins the means of two sets of rigid points: left to right, and top to bottom.
    horizontal_axis: tuple[tuple[int, ...], tuple[int, ...]]
    vertical_axis: tuple[tuple[int, ...], tuple[int, ...]]
    # Eight points and their mirror images, which outline the face and do not move with speech.
    shape_points: tuple[tuple[int, ...], tuple[int, ...]]


@dataclass(frozen=True, slots=True)
class Region:
    """A face's bounding square, as x + iy in frame pixels. `side` is a vector along the eye line."""

    centre: complex
    side: complex


class Landmarker(Protocol):
    name: str
    topology: Topology

    def detect_faces(self, image: Image, tile: Region | None = None) -> list[Region]:
        """Return every face in `image`, or in its upright square `tile`, where smaller faces are detected."""

    def locate_landmarks(self, image: Image, region: Region) -> Landmarks | None:
        """Return the landmarks of the face near `region`, or None if there is no face."""

    def compute_region(self, landmarks: Landmarks) -> Region:
        """Return the region in which to locate the same face in the next frame."""
