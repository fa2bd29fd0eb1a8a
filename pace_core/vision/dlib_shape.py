"""dlib's 68 points on a generic 3D head, from which their depth is estimated."""

import numpy as np

from pace_core.arrays import FloatArray
from pace_core.vision.image import Points
from pace_core.vision.landmarker import Topology

POINT_COUNT = 68  # the two irises are appended
EYE_OUTLINES = (slice(36, 42), slice(42, 48))
TOPOLOGY = Topology(
    landmark_count=POINT_COUNT + 2,
    outer_corners=(36, 45),
    inner_corners=(39, 42),
    upper_lids=((37, 38), (43, 44)),
    lower_lids=((40, 41), (46, 47)),
    irises=(68, 69),
    nose_tip=30,
    horizontal_axis=((0, 1, 2, 17, 36), (16, 15, 14, 26, 45)),
    vertical_axis=((19, 20, 21, 22, 23, 24, 27), (31, 33, 35, 48, 54, 8)),
    shape_points=((36, 39, 30, 17, 0, 31, 20, 2), (45, 42, 30, 26, 16, 35, 23, 14)),
)

# Each row: the index of a point on the image's left or on the midline, the index of its mirror image, then
# their approximate position on an adult, in mm from the eyes' midpoint: sideways, down, away from the camera.
# fmt: off
_HALF_HEAD = np.array([
    # jaw
    (0, 16, 73, 2, 60), (1, 15, 72, 22, 59), (2, 14, 70, 41, 56), (3, 13, 66, 60, 50), (4, 12, 58, 77, 40),
    (5, 11, 47, 92, 27), (6, 10, 33, 104, 12), (7, 9, 18, 113, -1), (8, 8, 0, 116, -6),
    # brows
    (17, 26, 58, -14, 10), (18, 25, 50, -21, 1), (19, 24, 38, -24, -7), (20, 23, 25, -22, -12),
    (21, 22, 13, -17, -14),
    # nose
    (27, 27, 0, -1, -15), (28, 28, 0, 11, -23), (29, 29, 0, 23, -31), (30, 30, 0, 35, -38),
    (31, 35, 14, 45, -16), (32, 34, 7, 47, -21), (33, 33, 0, 49, -23),
    # eyes
    (36, 45, 45, 0, 5), (37, 44, 37, -4, -2), (38, 43, 27, -4, -3), (39, 42, 18, 1, 0), (40, 47, 27, 4, -2),
    (41, 46, 37, 4, -1),
    # lips
    (48, 54, 26, 70, -6), (49, 53, 17, 65, -16), (50, 52, 7, 62, -22), (51, 51, 0, 63, -23),
    (59, 55, 17, 76, -13), (58, 56, 8, 79, -18), (57, 57, 0, 80, -19), (60, 64, 22, 70, -8),
    (61, 63, 7, 68, -18), (62, 62, 0, 68, -19), (67, 65, 7, 70, -17), (66, 66, 0, 71, -18),
])
# fmt: on
HEAD_MM = np.zeros((POINT_COUNT, 3))
HEAD_MM[_HALF_HEAD[:, 1]] = _HALF_HEAD[:, 2:]
HEAD_MM[_HALF_HEAD[:, 0]] = _HALF_HEAD[:, 2:] * (-1, 1, 1)
# Chin, nose, and the corners of the eyes and mouth. The cheek outline moves over the face as it rotates.
RIGID_INDICES = [7, 8, 9, *range(27, 36), 36, 39, 42, 45, 48, 54]
_PSEUDOINVERSE = np.linalg.pinv(HEAD_MM[RIGID_INDICES] - HEAD_MM[RIGID_INDICES].mean(axis=0))


def estimate_depths(points: Points) -> FloatArray:
    """Fit an affine camera to `points`, shape (68,), and return their depths, shape (68,), in their unit."""
    projection = _PSEUDOINVERSE @ points[RIGID_INDICES]
    depth_axis = np.cross(projection.real, projection.imag)
    return HEAD_MM @ depth_axis / (np.linalg.norm(depth_axis) ** 0.5 or 1)
