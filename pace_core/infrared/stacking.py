"""A stereo pair as one grey frame, so that the frame ring and the recording format carry it unchanged."""

import cv2
import numpy as np

from pace_core.errors import InputError
from pace_core.infrared.stereo import StereoRig
from pace_core.jpeg import Frame, to_pixels

# Cameras without a shared trigger may be half a frame apart at 30 fps. Above this, the eye moves in between.
MAX_SKEW_S = 0.02


def stack_frames(first: np.ndarray, second: np.ndarray, rig: StereoRig) -> np.ndarray:
    """Return uint8 (2 * height, width), `first` above `second`. Each is grey or BGR of the rig's size.
    If the sizes differ, padding at the bottom and right keeps the pixel coordinates."""
    rig.check_frame_sizes(first, second)
    images = [cv2.cvtColor(each, cv2.COLOR_BGR2GRAY) if each.ndim == 3 else each for each in (first, second)]
    height, width = np.maximum(images[0].shape, images[1].shape)
    padded = [np.pad(each, ((0, height - len(each)), (0, width - each.shape[1])), "edge") for each in images]
    return np.vstack(padded)


def split_frame(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Return views of the two cameras' images in a frame from `stack_frames`."""
    frame = to_pixels(frame)
    if len(frame) % 2:
        raise InputError(f"a stacked stereo frame must have an even height, not {len(frame)}")
    return frame[: len(frame) // 2], frame[len(frame) // 2 :]
