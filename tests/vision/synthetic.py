"""Synthetic landmarks, images and test doubles whose correct results are known exactly."""

import numpy as np
from scipy.spatial.transform import Rotation

from pace_core.vision.head import HeadEstimator
from pace_core.vision.image import Image
from pace_core.vision.landmarker import Region, Topology

# A frontal face in pixels from the midpoint of the eyes. The eyes differ, so that swapping them is detected.
FACE = np.array(
    [
        *[(-45, 0, 0), (45, 0, 0)],  # outer corners
        *[(-15, 0, 0), (15, 0, 0)],  # inner corners
        *[(-30, -4, 0), (30, -5, 0)],  # upper lids
        *[(-30, 3, 0), (30, 6, 0)],  # lower lids
        *[(-27, -1, 0), (32, 2, 0)],  # irises
        (0, 60, -30),  # nose tip
        *[(-70, 20, 50), (70, 20, 50)],  # cheeks
        *[(0, -50, 0), (-10, 90, 0), (10, 90, 0)],  # forehead, chin
    ],
    float,
)
AXES = ((11,), (12,)), ((13,), (14, 15))
SHAPE_POINTS = (0, 2, 4, 6, 10, 11, 13, 14), (1, 3, 5, 7, 10, 12, 13, 15)
TOPOLOGY = Topology(len(FACE), (0, 1), (2, 3), ((4,), (5,)), ((6,), (7,)), (8, 9), 10, *AXES, SHAPE_POINTS)
EYE_WIDTH_PX = 0.46 * 60
estimate_geometry = HeadEstimator(TOPOLOGY).estimate_geometry


def create_landmarks(centre=0j, scale=1.0, yaw=0, pitch=0, roll=0, depth=0, face=FACE):
    """Return `face` in a pose. Degrees: yaw is to the image's right, pitch upwards, roll clockwise."""
    rotation = Rotation.from_euler("xyz", (-pitch, -yaw, roll), degrees=True)
    return scale * rotation.apply(face) + (centre.real, centre.imag, depth)


def create_grid(width, height):
    """Return each pixel's position as x + iy, shape (height, width)."""
    return np.arange(width) + 1j * np.arange(height)[:, None]


def create_ramp_image(width=240, height=200):
    """Return an image whose red level is x and whose green level is y, so a sample reveals its position."""
    grid = create_grid(width, height)
    return Image(np.dstack([np.zeros(grid.shape), grid.imag, grid.real]).astype(np.uint8))


def decode_positions(rgb_patch):
    """Return the position in a ramp image of each pixel of an RGB patch with levels from 0 to 1."""
    return 255 * (rgb_patch[..., 0] + 1j * rgb_patch[..., 1])


def compute_texture(points):
    """Return smooth grey levels with gradients in all directions, at points x + iy."""
    x, y = points.real, points.imag
    return 130 + 35 * np.sin(x / 6 + y / 17) + 35 * np.cos(y / 5 - x / 23) + 20 * np.sin((x + y) / 9)


class FakeNetwork:
    """Keeps its input, and returns `outputs`."""

    def __init__(self, input_shape, *outputs):
        self.tensor, self.outputs = np.zeros(input_shape, np.float32), outputs

    def get_input(self):
        return self.tensor

    def run_inference(self):
        return [np.array(output, np.float32) for output in self.outputs]


class FakeEncoder:
    """Keeps its input, and returns `output`."""

    def __init__(self):
        self.output, self.crops = np.zeros((2, 78), np.float32), None

    def __call__(self, crops):
        self.crops = crops.copy()
        return self.output


class FakeLandmarker:
    """Locates the nearest of `faces` within one side of the region, and logs its calls."""

    name, topology = "fake", TOPOLOGY

    def __init__(self, *faces):
        self.faces, self.small_faces, self.calls, self.shape = list(faces), [], [], FACE

    def detect_faces(self, image, tile=None):
        """`small_faces` are detected only in a tile that contains their centre."""
        assert isinstance(image, Image)
        self.calls.append("tile" if tile else "detector")
        if not tile:
            return list(self.faces)
        offsets = {face: face.centre - tile.centre for face in self.small_faces}
        return [face for face, z in offsets.items() if max(abs(z.real), abs(z.imag)) < abs(tile.side) / 2]

    def locate_landmarks(self, image, region):
        assert isinstance(image, Image)
        self.calls.append("landmarker")
        faces = self.small_faces + self.faces
        face = min(faces, key=lambda face: abs(face.centre - region.centre), default=None)
        if face is None or abs(face.centre - region.centre) > abs(face.side):
            return None
        return create_landmarks(face.centre, abs(face.side) / 100, face=self.shape)

    def compute_region(self, landmarks):
        left, right = (complex(*landmarks[index, :2]) for index in (0, 1))
        return Region((left + right) / 2, (right - left) * 100 / 90)
