"""Searches tiles of the frame for faces that are too small for the detector in the whole frame."""

import math
from collections import deque

import numpy as np

from pace_core.vision.image import Image
from pace_core.vision.landmarker import Landmarker, Region

SMALL_FACE_RATIO = 0.16  # a region's side over the frame's longer side, below which the detector may miss it
TILE_RATIO = 1 / 3  # of the frame's longer side; a face of 5% of that side is detected in a tile
MIN_TILE_SIDE_PX = 320  # a face that needs a smaller tile has too few pixels for gaze
MIN_TILE_OVERLAP = 0.25  # in tile sides, so that a small face is nearly whole in some tile
MAX_SIZE_ERROR = 2.0  # a detection inside one that is this many times larger is a part of that face


def compute_tiles(width: int, height: int) -> list[Region]:
    """Return squares that cover the frame, or none if the frame is no larger than one."""
    side = max(TILE_RATIO * max(width, height), MIN_TILE_SIDE_PX)
    if side >= max(width, height):
        return []

    def compute_centres(length: int) -> list[float]:
        margin = min(side, length) / 2
        count = 1 + math.ceil((length - 2 * margin) / (side * (1 - MIN_TILE_OVERLAP)))
        return (np.linspace(margin, length - margin, count) - 0.5).tolist()

    return [Region(complex(x, y), side) for y in compute_centres(height) for x in compute_centres(width)]


class TileSearch:
    """Cycles through the tiles of frames of one size."""

    def __init__(self, landmarker: Landmarker, width: int, height: int) -> None:
        self._landmarker, self._tiles = landmarker, deque(compute_tiles(width, height))
        self._max_small_side_px = SMALL_FACE_RATIO * max(width, height)
        self._is_first_frame = True

    def detect_faces(self, image: Image, last_region: Region | None) -> list[Region]:
        """Return the faces in the whole frame and in the next tile. `last_region` is the face tracked in the
        previous frame; if it is not small, no tile is searched. Unless the first frame has a large face, all
        its tiles are searched, so that a video has gaze from its start."""
        faces = self._landmarker.detect_faces(image)
        tile_count = int(last_region is None or self._is_small(last_region))
        if self._is_first_frame:
            tile_count = len(self._tiles) if all(map(self._is_small, faces)) else 0
            self._is_first_frame = False
        for _ in range(min(tile_count, len(self._tiles))):
            for face in filter(self._is_small, self._landmarker.detect_faces(image, self._tiles[0])):
                # In the whole frame, a small face gets a wrong size and roll, so the tile has priority.
                duplicates = [
                    other for other in faces if abs(face.centre - other.centre) < abs(other.side) / 2
                ]
                if all(abs(other.side) < MAX_SIZE_ERROR * abs(face.side) for other in duplicates):
                    faces = [*(other for other in faces if other not in duplicates), face]
            self._tiles.rotate(-1)
        return faces

    def prioritise_tile(self, region: Region) -> None:
        """Make the tile nearest to `region` the next one."""
        if distances := [abs(tile.centre - region.centre) for tile in self._tiles]:
            self._tiles.rotate(-distances.index(min(distances)))

    def _is_small(self, face: Region) -> bool:
        return abs(face.side) < self._max_small_side_px
