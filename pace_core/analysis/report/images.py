"""A report's raster images, as data URLs."""

import base64
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from pace_core.analysis.measures import compute_sample_durations
from pace_core.errors import InputError
from pace_core.files import check_size
from pace_core.recordings.gaze_file import Gaze
from pace_core.screen import Screen

MAX_SCREENSHOT_BYTES = 100 << 20
MAX_SCREENSHOT_SIDE_PX = 1920  # over twice the width at which the page shows it
MAX_STRETCH = 0.02  # a smaller relative change of aspect ratio is not visible
HEATMAP_SIDE_PX = 640  # it is smooth, so the browser can upscale it
BLUR_SIGMA = 0.015  # as a fraction of the diagonal: about one degree at a desk
# RGBA from the lowest density to the highest; the legend in report.css has the same gradient.
COLOUR_STOPS = np.array(
    [[253, 231, 110, 0], [252, 190, 70, 160], [238, 110, 50, 195], [190, 40, 80, 215], [85, 15, 100, 230]]
)


def read_screenshot(path: Path) -> np.ndarray:
    """Return BGR uint8 of shape (h, w, 3)."""
    if not path.is_file():
        raise InputError(f"{path}: no such screenshot")
    check_size(path, path.stat().st_size, MAX_SCREENSHOT_BYTES, "a screenshot")
    with suppress(cv2.error):
        if (image := cv2.imdecode(np.fromfile(path, np.uint8), cv2.IMREAD_COLOR)) is not None:
            return image
    raise InputError(f"{path} cannot be read as an image: save it as PNG or JPEG")


def apply_screenshot_size(gaze: Gaze, screenshot: np.ndarray) -> tuple[Gaze, bool]:
    """Default `gaze.screen` to the screenshot's size. Also return whether their aspect ratios differ."""
    height, width = screenshot.shape[:2]
    screen = gaze.screen or Screen(width, height)
    stretch = abs(width * screen.height / (height * screen.width) - 1)
    return replace(gaze, screen=screen), stretch > MAX_STRETCH


def encode_screenshot(image: np.ndarray) -> str:
    if (scale := MAX_SCREENSHOT_SIDE_PX / max(image.shape[:2])) < 1:
        size = [max(1, round(side * scale)) for side in image.shape[1::-1]]
        image = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return _encode_data_url(image, "jpeg")


def render_heatmap(gaze: Gaze, screen: Screen) -> str:
    """Render gaze time by position on a transparent background, excluding gaze off the screen."""
    scale = HEATMAP_SIDE_PX / max(screen.width, screen.height)
    width, height = max(1, round(screen.width * scale)), max(1, round(screen.height * scale))
    x, y = (gaze.x - screen.origin[0]) / screen.width, (gaze.y - screen.origin[1]) / screen.height
    inside = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
    cells = (y[inside] * height).astype(int) * width + (x[inside] * width).astype(int)
    seconds = np.bincount(cells, compute_sample_durations(gaze)[inside] + 1e-9, width * height)
    sigma = BLUR_SIGMA * screen.diagonal * scale
    density = cv2.GaussianBlur(seconds.reshape(height, width).astype(np.float32), (0, 0), sigma)
    # The square root keeps short fixations visible beside a long one.
    level = np.sqrt(density / density.max()) if inside.any() else density
    stops = np.linspace(0, 1, len(COLOUR_STOPS))
    bgra = np.stack([np.interp(np.linspace(0, 1, 256), stops, COLOUR_STOPS[:, c]) for c in (2, 1, 0, 3)], 1)
    return _encode_data_url(bgra.astype(np.uint8)[(255 * level).astype(np.uint8)], "png")


def _encode_data_url(image: np.ndarray, image_format: str) -> str:
    encoded = cv2.imencode(f".{image_format}", image)[1].tobytes()
    return f"data:image/{image_format};base64,{base64.b64encode(encoded).decode()}"
