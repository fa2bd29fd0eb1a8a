"""A simulated camera on top of a screen, which renders simulated faces."""

import math
from itertools import product

import cv2
import numpy as np

from pace_core.errors import InputError
from pace_core.screen import Screen
from pace_core.simulation.appearance import BOTTOM, LEFT, PIVOT, RIGHT, TOP, FaceAppearance, create_appearance
from pace_core.simulation.eyes import EYE_HALF_WIDTH, EyeRenderer
from pace_core.simulation.face import Face, compute_rotation_matrix

DEFAULT_DIAGONAL_MM, DEFAULT_DISTANCE_MM = 610.0, 600.0  # a 24-inch monitor at a usual viewing distance
BEZEL_MM, EYES_BELOW_CAMERA_MM = 10.0, 70.0  # the eyes are a little below the top of the screen
FOCAL_LENGTH = 1.4  # in frame heights: 51 degrees across a 4:3 frame and 65 across a 16:9 one
TRACE_STEP_MM = 5.0  # rays are traced this far apart on the face and interpolated, for speed
TRACE_STEP_SIZES = (1.0, 0.7, 0.7, 0.7)  # damped, so that the iteration converges on steep slopes too
MIN_SIDE_PX, MAX_SIDE_PX, MIN_DISTANCE_MM = 64, 4096, 200.0
NOISE_OFFSET_COUNT = 1 << 16  # each frame's noise is a random window of one precomputed buffer


class Webcam:
    """Renders BGR frames of `size` (width, height). These attributes may be changed between frames:

    - `light`: the gain of the whole image; 0 is black.
    - `bump`: the camera's rotation in degrees; positive values move the image right and up.
    - `mirrored`: flip the image horizontally.

    `noise` is the standard deviation of the sensor noise in grey levels, and `seed` its random seed.
    """

    def __init__(
        self,
        screen: Screen,
        size: tuple[int, int] = (640, 480),
        *,
        seed: int = 0,
        noise: float = 2.0,
        light: float = 1.0,
        bump: tuple[float, float] = (0.0, 0.0),
        mirrored: bool = False,
    ) -> None:
        if not all(MIN_SIDE_PX <= side <= MAX_SIDE_PX for side in size):
            raise InputError(f"size must be {MIN_SIDE_PX} to {MAX_SIDE_PX} px in each dimension, not {size}")
        if seed < 0 or not 0 <= noise < math.inf:
            raise InputError(f"the seed and the noise must be 0 or more, not {seed} and {noise}")
        self.screen, self.size = screen, size
        self.light, self.bump, self.mirrored = light, bump, mirrored
        mm_per_px = DEFAULT_DIAGONAL_MM / screen.diagonal
        self._screen_mm = screen.size_mm or (screen.width * mm_per_px, screen.height * mm_per_px)
        distance_mm = screen.distance_mm or DEFAULT_DISTANCE_MM
        self._rest_position = np.array([0.0, EYES_BELOW_CAMERA_MM, distance_mm])
        self._tilt_deg = math.degrees(math.atan2(EYES_BELOW_CAMERA_MM + 15, distance_mm))
        self._focal_px, self._principal_point = FOCAL_LENGTH * min(size), (np.array(size) - 1) / 2
        self._texels_per_mm = round(1.3 * self._focal_px / float(distance_mm), 1) + 0.1
        self._background, self._rng = _draw_background(size), np.random.default_rng(seed)
        normal = self._rng.standard_normal(self._background.size + NOISE_OFFSET_COUNT, np.float32)
        levels = np.rint(noise * normal)
        self._noise_parts = [np.clip(part, 0, 255).astype(np.uint8) for part in (levels, -levels)]

    def render(self, *faces: Face) -> np.ndarray:
        """Return a new frame, (height, width, 3) uint8, with `faces` in front of the background."""
        frame = self._background.copy()
        camera_rotation = compute_rotation_matrix(-self.bump[0], -self.bump[1] - self._tilt_deg, 0)
        for face in sorted(faces, key=lambda face: -face.head.z):
            self._draw_face(frame, face, camera_rotation)
        if self.light != 1:
            cv2.convertScaleAbs(frame, frame, self.light)
        if self.mirrored:
            frame = cv2.flip(frame, 1)
        start = self._rng.integers(NOISE_OFFSET_COUNT)
        positive, negative = (part[start:][: frame.size].reshape(frame.shape) for part in self._noise_parts)
        return cv2.subtract(cv2.add(frame, positive, frame), negative, frame)

    def _draw_face(self, frame: np.ndarray, face: Face, camera_rotation: np.ndarray) -> None:
        head, appearance = face.head, create_appearance(face.identity, face.glasses, self._texels_per_mm)
        head_rotation = compute_rotation_matrix(head.yaw, head.pitch, head.roll)
        pivot = self._rest_position + PIVOT + (head.x, head.y, head.z)
        origin = pivot - head_rotation @ PIVOT
        if not origin[2] >= MIN_DISTANCE_MM:
            raise InputError(f"a simulated head must be at least {MIN_DISTANCE_MM:.0f} mm from the screen")
        x, y = self.screen.to_fraction(*face.gaze)
        target = np.array([(0.5 - x) * self._screen_mm[0], BEZEL_MM + y * self._screen_mm[1], 0])
        camera, head_to_camera = -origin @ head_rotation, camera_rotation @ head_rotation
        mm_per_px = float(origin[2]) / self._focal_px

        def project_points(points: np.ndarray) -> np.ndarray:
            """Map (..., 3) mm in head coordinates to (..., 2) px."""
            camera_points = (points - camera) @ head_to_camera.T
            return self._focal_px * camera_points[..., :2] / camera_points[..., 2:] + self._principal_point

        chest = project_points((pivot + np.array([0, 205, 10]) - origin) @ head_rotation)
        axes = (round(200 / mm_per_px), round(115 / mm_per_px))
        cv2.ellipse(frame, (round(chest[0]), round(chest[1])), axes, 0, 0, 360, appearance.shirt_bgr, -1)

        corners = project_points(np.array(list(product((LEFT, RIGHT), (TOP, BOTTOM), (25, 80)))))
        left, top = np.maximum(corners.min(axis=0), 0).astype(int).tolist()
        right, bottom = np.minimum(corners.max(axis=0), self.size).astype(int).tolist()
        if right <= left or bottom <= top:
            return
        step = max(1, round(TRACE_STEP_MM / mm_per_px))
        columns, rows = (np.arange(a, b, step) + (step - 1) / 2 for a, b in ((left, right), (top, bottom)))
        coarse_texels = _trace_rays(appearance, camera, self._compute_rays(columns, rows, head_to_camera))
        texels = cv2.resize(coarse_texels, None, fx=step, fy=step)[: bottom - top, : right - left]
        bgra = cv2.remap(appearance.texture, texels, None, cv2.INTER_LINEAR)
        region = frame[top:bottom, left:right]
        cv2.copyTo(cv2.cvtColor(bgra, cv2.COLOR_BGRA2BGR), cv2.extractChannel(bgra, 3), region)

        eyes = EyeRenderer(appearance, camera, (target - origin) @ head_rotation, face.closure, mm_per_px)
        half_height = 12 + EYE_HALF_WIDTH * abs(math.sin(math.radians(head.roll)))
        half_size = np.array([EYE_HALF_WIDTH + 3, half_height]) / mm_per_px
        for side in (-1, 1):
            centre = project_points(np.array([side * appearance.eye_offset, 0, 0])) - (left, top)
            box = np.clip([centre - half_size, centre + half_size + 1], 0, region.shape[1::-1])
            (x0, y0), (x1, y1) = box.astype(int)
            if x1 > x0 and y1 > y0:
                rays = self._compute_rays(np.arange(x0, x1) + left, np.arange(y0, y1) + top, head_to_camera)
                skin_points = texels[y0:y1, x0:x1] / self._texels_per_mm + np.array([LEFT, TOP], np.float32)
                eyes.draw_eye(region[y0:y1, x0:x1], skin_points, rays, side)

    def _compute_rays(self, columns: np.ndarray, rows: np.ndarray, head_to_camera: np.ndarray) -> np.ndarray:
        """Return each pixel's ray, (h, w, 3) in head coordinates, for (w,) `columns` and (h,) `rows`."""
        centre_x, centre_y = self._principal_point
        x = np.outer((columns - centre_x) / self._focal_px, head_to_camera[0])
        y = np.outer((rows - centre_y) / self._focal_px, head_to_camera[1]) + head_to_camera[2]
        return x.astype(np.float32) + y.astype(np.float32)[:, None]


def _trace_rays(appearance: FaceAppearance, camera: np.ndarray, rays: np.ndarray) -> np.ndarray:
    """Return the texel, (h, w, 2), at which each of `rays`, (h, w, 3), intersects the depth map."""
    slopes = rays[..., :2] / rays[..., 2:] * appearance.texels_per_mm
    origin = ((camera[:2] - (LEFT, TOP)) * appearance.texels_per_mm).astype(np.float32)
    depth = np.zeros(rays.shape[:2], np.float32)
    for step_size in TRACE_STEP_SIZES:
        texels = origin + slopes * (depth - float(camera[2]))[..., None]
        surface = cv2.remap(appearance.depth, texels, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        depth += step_size * (surface - depth)
    return origin + slopes * (depth - float(camera[2]))[..., None]


def _draw_background(size: tuple[int, int]) -> np.ndarray:
    """Return a blurred BGR image, (height, width, 3), of a wall with a door and a bookshelf."""
    image = np.empty((90, 160, 3), np.uint8)
    image[:] = np.linspace((176, 184, 186), (128, 138, 142), 90)[:, None]
    image[12:, 128:154] = (96, 122, 148)
    image[38:41, 4:40] = (60, 80, 104)
    for index, colour in enumerate(np.random.default_rng(0).integers(50, 170, (8, 3))):
        image[22 + index % 3 * 2 : 38, 6 + 4 * index : 10 + 4 * index] = colour
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)
