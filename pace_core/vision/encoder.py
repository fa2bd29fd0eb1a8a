"""The eye encoder: a small network, trained only on rendered eyes, that runs on both crops of every frame."""

import threading

from pace_core.arrays import Float32Array
from pace_core.vision.networks import MODEL_DIRECTORY, Network

# The output columns for one eye, on the crop's axes: x towards the nose, y down.
GAZE = slice(0, 2)  # radians from the line to the camera
GAZE_IN_HEAD = slice(2, 4)  # radians from the head's forward direction
IRIS, OUTER_CORNER, INNER_CORNER = slice(4, 6), slice(6, 8), slice(8, 10)  # pixels from the crop's centre
LIDS = slice(10, 12)  # pixels above and below the corners
CLOSED_LOGIT = 12
LOG_ERROR = 13  # the natural logarithm of the expected gaze error in radians
EMBEDDING = slice(14, 78)


class EyeEncoder(threading.local):
    """Each calling thread gets its own network."""

    def __init__(self) -> None:
        self._network = Network((MODEL_DIRECTORY / "eye_encoder.tflite").read_bytes())

    def __call__(self, crops: Float32Array) -> Float32Array:
        """Encode `crops`, shape (2, 48, 64) in grey levels from 0 to 255, to shape (2, 78)."""
        self._network.get_input()[..., 0] = crops
        return self._network.run_inference()[0]
