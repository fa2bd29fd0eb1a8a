"""Landmarks from MediaPipe's attention mesh.

LiteRT lacks the three custom operators between the mesh's backbone and its eye heads, so the graph is split
at them and they are implemented here. The lip head is omitted.
"""

import numpy as np

from pace_core._native import lib
from pace_core.arrays import Float32Array
from pace_core.vision.detector import FaceDetector
from pace_core.vision.image import Image, Points, borrow_floats
from pace_core.vision.landmarker import Landmarks, Region, Topology
from pace_core.vision.networks import MODEL_DIRECTORY, Network, extract_subgraphs

INPUT_SIZE_PX, MAP_SIZE, MAP_DEPTH, HEAD_SIZE = 192, 48, 32, 16  # an eye head takes 16×16 feature vectors
BOX_SCALE = 1.5  # the networks were trained on bounding boxes enlarged by this factor
# Subgraphs, as (input tensor, output tensors):
BACKBONE = (0, (186, 710, 35))  # image → mesh, face logit, feature map
EYE_HEADS = ((200, (687, 690)), (201, (693, 696)))  # crop of the feature map → eye points, iris points
IRISES = (slice(468, 473), slice(473, 478))
# The mesh indices that each eye head refines, in the order of its output. The first 16 outline the lids.
# fmt: off
EYE_INDICES = np.array([
    [33, 7, 163, 144, 145, 153, 154, 155, 133, 246, 161, 160, 159, 158, 157, 173, 130, 25, 110, 24, 23, 22,
     26, 112, 243, 247, 30, 29, 27, 28, 56, 190, 226, 31, 228, 229, 230, 231, 232, 233, 244, 113, 225, 224,
     223, 222, 221, 189, 35, 124, 46, 53, 52, 65, 143, 111, 117, 118, 119, 120, 121, 128, 245, 156, 70, 63,
     105, 66, 107, 55, 193],
    [263, 249, 390, 373, 374, 380, 381, 382, 362, 466, 388, 387, 386, 385, 384, 398, 359, 255, 339, 254,
     253, 252, 256, 341, 463, 467, 260, 259, 257, 258, 286, 414, 446, 261, 448, 449, 450, 451, 452, 453,
     464, 342, 445, 444, 443, 442, 441, 413, 265, 353, 276, 283, 282, 295, 372, 340, 346, 347, 348, 349,
     350, 357, 465, 383, 300, 293, 334, 296, 336, 285, 417],
])
# fmt: on
EYE_CORNERS = ((33, 133), (362, 263))  # of each eye, from image left to image right
LEFT_SIDE = (33, 127, 234, 93, 116, 123, 143, 162, 21)
RIGHT_SIDE = (263, 356, 454, 323, 345, 352, 372, 389, 251)
TOPOLOGY = Topology(
    landmark_count=478,
    outer_corners=(33, 263),
    inner_corners=(133, 362),
    upper_lids=((160, 159, 158), (387, 386, 385)),
    lower_lids=((144, 145, 153), (373, 374, 380)),
    irises=(468, 473),
    nose_tip=1,
    horizontal_axis=(LEFT_SIDE, RIGHT_SIDE),
    vertical_axis=((10, 109, 338, 151, 67, 297), (2, 98, 327, 164, 205, 425)),
    shape_points=((33, 133, 1, 67, 234, 98, 105, 132), (263, 362, 1, 297, 454, 327, 334, 361)),
)


def _compute_bounding_box(points: Points, x_axis: complex) -> tuple[complex, complex, complex]:
    """Return the centre, unit direction and size (width + i height) of the box aligned with `x_axis`."""
    direction = x_axis / abs(x_axis) if x_axis else 1
    aligned = points / direction
    low = complex(aligned.real.min(), aligned.imag.min())
    high = complex(aligned.real.max(), aligned.imag.max())
    return (low + high) / 2 * direction, direction, high - low


def _refine_eye(head: Network, feature_map: Float32Array, points: Points, x_axis: complex) -> list[Points]:
    """Run an eye head on `feature_map`, shape (1, 48, 48, 32), around the eye's `points`, shape (71,).
    Return the refined points and the iris, shapes (71,) and (5,). Points are in the backbone's pixels."""
    centre, direction, size = _compute_bounding_box(points, x_axis)
    axes = np.array([direction * size.real, 1j * direction * size.imag]) * BOX_SCALE / HEAD_SIZE
    origin = centre - axes.sum() * HEAD_SIZE / 2
    columns = MAP_SIZE / INPUT_SIZE_PX * np.append(axes, origin)
    source, transform = borrow_floats(feature_map), [*columns.real, *columns.imag]
    lib.pace_warp_tensor(source, MAP_SIZE, MAP_DEPTH, transform, HEAD_SIZE, borrow_floats(head.get_input()))
    return [origin + output.reshape(-1, 2) @ columns[:2] for output in head.run_inference()]


class MeshLandmarker:
    name = "mesh"
    topology = TOPOLOGY

    def __init__(self) -> None:
        self.detect_faces = FaceDetector().detect_faces
        model = (MODEL_DIRECTORY / "face_landmark_with_attention.tflite").read_bytes()
        self._backbone, *self._heads = map(Network, extract_subgraphs(model, (BACKBONE, *EYE_HEADS)))

    def locate_landmarks(self, image: Image, region: Region) -> Landmarks | None:
        step = region.side * BOX_SCALE / INPUT_SIZE_PX
        image.sample_rgb_patch(region.centre, step, self._backbone.get_input()[0])
        mesh, face_logit, feature_map = self._backbone.run_inference()
        if not face_logit.item() > 0:
            return None
        points, depths = np.empty(TOPOLOGY.landmark_count, complex), np.empty(TOPOLOGY.landmark_count)
        points.real[:468], points.imag[:468], depths[:468] = mesh.reshape(-1, 3).T
        for head, eye, (left, right), iris in zip(self._heads, EYE_INDICES, EYE_CORNERS, IRISES, strict=True):
            eye_line = complex(points[right] - points[left])
            points[eye], points[iris] = _refine_eye(head, feature_map, points[eye], eye_line)
            depths[iris] = depths[eye[:16]].mean()
        points = region.centre + step * (points - complex(INPUT_SIZE_PX, INPUT_SIZE_PX) / 2)
        return np.column_stack([points.real, points.imag, depths * abs(step)])

    def compute_region(self, landmarks: Landmarks) -> Region:
        points = landmarks[:, 0] + 1j * landmarks[:, 1]
        left, right = TOPOLOGY.outer_corners
        centre, direction, size = _compute_bounding_box(points, complex(points[right] - points[left]))
        return Region(centre, direction * max(size.real, size.imag))
