"""The interface between a source of frames and the capture stage."""

from collections.abc import Callable, Generator
from typing import Protocol

from pace_core.errors import PaceError
from pace_core.jpeg import Frame

# Prepended to a fault message, to identify one camera of a stereo pair.
STEREO_PREFIXES = ("the first camera: ", "the second camera: ")

# The longest wait for a frame before a source yields None, so that a pause can close it.
READ_TIMEOUT_S = 0.2

# A frame's time on `time.monotonic()`, and its decoder, which is valid until the next frame and is not called
# for a skipped one. For a damaged frame it returns None or raises InputError.
GrabbedFrame = tuple[float, Callable[[], Frame | None]]
FrameStream = Generator[GrabbedFrame | None, None, None]


class CameraError(PaceError):
    """The camera cannot be opened, or has stopped delivering frames."""

    retry_delay_s = 1.0


class TransientCameraError(CameraError):
    """The camera exists, but is busy or has stopped. Even a daemon that is starting waits for it."""

    def __init__(self, message: str, retry_delay_s: float | None = None) -> None:
        super().__init__(message)
        if retry_delay_s is not None:
            self.retry_delay_s = retry_delay_s


class FrameSource(Protocol):
    """`name` is stable between runs. An image that is unchanged for `frozen_timeout_s` counts as frozen.
    With `is_stereo`, the upper and lower halves of a frame come from two cameras."""

    name: str
    frozen_timeout_s: float
    is_stereo: bool = False

    def grab_frames(self) -> FrameStream:
        """Yield frames in real time, and None after each READ_TIMEOUT_S without one. Closing the generator
        releases the device; a new call reopens it."""
