"""Landmarks from dlib's HOG detector and its 68-point shape predictor."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from pace_core.errors import InputError, LimitError, MissingExtraError
from pace_core.vision.dlib_shape import EYE_OUTLINES, POINT_COUNT, TOPOLOGY, estimate_depths
from pace_core.vision.head import EYE_WIDTH_RATIO
from pace_core.vision.image import Image, Points, compute_centre
from pace_core.vision.iris import locate_iris
from pace_core.vision.landmarker import Landmarks, Region

SYSTEM_MODEL_PATH = Path("/usr/share/dlib/shape_predictor_68_face_landmarks.dat")  # Debian's libdlib-data
MAX_MODEL_BYTES = 1 << 30  # ten times the usual file
SEARCH_SIZE_PX = 640  # a frame is scaled to this size, at which the detector needs a face of 70 px
# The predictor fits a face to any input, so the detector verifies each tracked region in a small patch.
VERIFY_FACE_PX, VERIFY_SHAPE = 76, (112, 112)
MIN_DETECT_SCORE, MIN_VERIFY_SCORE = -0.4, -0.6  # dlib's default of 0 rejects many faces with glasses
MIN_TILE_SCORE = 0.0  # a tile is mostly background, where a lower threshold gives false detections
MAX_DRIFT = 0.15  # region sides; within it the tracked region is kept, because the detector's box jitters
FIT_FACE_PX, FIT_SHAPE = 192, (256, 256)  # large, because the predictor returns whole pixels
# The detector's typical box: its side in standard deviations of the points, and its upward offset in sides.
BOX_SCALE, BOX_OFFSET = 2.78, 0.04


class DlibLandmarker:
    name = "dlib"
    topology = TOPOLOGY

    def __init__(self, model_file: str | None = None) -> None:
        try:
            import dlib
        except ImportError:
            raise MissingExtraError("--landmarks dlib", "dlib") from None
        path = Path(model_file).expanduser() if model_file else SYSTEM_MODEL_PATH
        if not path.is_file():
            raise InputError(
                f"there is no dlib model file at {path}: install Debian's libdlib-data, "
                f"or name a copy of {SYSTEM_MODEL_PATH.name} with --landmarks dlib:FILE"
            )
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise LimitError(f"{path} is over the limit of {MAX_MODEL_BYTES >> 20} MB for a dlib model")
        margin = (FIT_SHAPE[0] - FIT_FACE_PX) // 2
        self._box = dlib.rectangle(margin, margin, margin + FIT_FACE_PX - 1, margin + FIT_FACE_PX - 1)
        try:
            self._predictor = dlib.shape_predictor(str(path))
        except (RuntimeError, ValueError, MemoryError, TypeError):
            raise InputError(f"{path} is not a complete, uncompressed dlib shape predictor") from None
        if (point_count := self._predictor(np.zeros((1, 1), np.uint8), self._box).num_parts) != POINT_COUNT:
            raise InputError(f"{path} predicts {point_count} points, and {POINT_COUNT} are needed")
        self._detector = dlib.get_frontal_face_detector()

    def detect_faces(self, image: Image, tile: Region | None = None) -> list[Region]:
        if tile:
            shape: tuple[int, ...] = (SEARCH_SIZE_PX, SEARCH_SIZE_PX)
            return self._detect_in_patch(
                image, tile.centre, tile.side / SEARCH_SIZE_PX, shape, MIN_TILE_SCORE
            )
        step = max(image.width, image.height) / SEARCH_SIZE_PX
        shape = tuple(max(1, round(side / step)) for side in (image.height, image.width))
        return self._detect_in_patch(image, image.centre, step, shape, MIN_DETECT_SCORE)

    def locate_landmarks(self, image: Image, region: Region) -> Landmarks | None:
        step = region.side / VERIFY_FACE_PX
        faces = self._detect_in_patch(image, region.centre, step, VERIFY_SHAPE, MIN_VERIFY_SCORE)
        if not faces:
            return None
        if abs(faces[0].centre - region.centre) > MAX_DRIFT * abs(region.side):
            region = faces[0]
        points = self._predict_points(image, region)
        outlines = [points[indices] for indices in EYE_OUTLINES]
        eye_width = EYE_WIDTH_RATIO * complex(outlines[1].mean() - outlines[0].mean())
        if not eye_width:
            return None
        depths = estimate_depths(points)
        points = np.append(points, [locate_iris(image, outline, eye_width) for outline in outlines])
        depths = np.append(depths, [depths[indices].mean() for indices in EYE_OUTLINES])
        return np.column_stack([points.real, points.imag, depths])

    def compute_region(self, landmarks: Landmarks) -> Region:
        points = landmarks[:POINT_COUNT, 0] + 1j * landmarks[:POINT_COUNT, 1]
        eye_line = points[EYE_OUTLINES[1]].mean() - points[EYE_OUTLINES[0]].mean()
        side = complex(BOX_SCALE * points.std() * eye_line / abs(eye_line))
        return Region(complex(points.mean()) - 1j * BOX_OFFSET * side, side)

    def _detect_in_patch(
        self, image: Image, centre: complex, step: complex, shape: tuple[int, ...], min_score: float
    ) -> list[Region]:
        """Return the faces in a patch of `shape`, (height, width), by descending score."""
        boxes = self._detector.run(_sample_patch(image, centre, step, shape), 0, min_score)[0]
        origin = compute_centre(shape)
        return [
            Region(centre + step * (complex(box.dcenter().x, box.dcenter().y) - origin), step * box.width())
            for box in boxes
        ]

    def _predict_points(self, image: Image, region: Region) -> Points:
        """Return shape (68,), in frame pixels."""
        step = region.side / FIT_FACE_PX
        prediction = self._predictor(_sample_patch(image, region.centre, step, FIT_SHAPE), self._box)
        points = np.array([complex(point.x, point.y) for point in prediction.parts()])
        return region.centre + step * (points - compute_centre(FIT_SHAPE))


def _sample_patch(image: Image, centre: complex, step: complex, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    return image.sample_grey_patch(centre, step, np.empty(shape, np.float32)).astype(np.uint8)
