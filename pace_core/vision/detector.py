"""Face detection with MediaPipe's short-range BlazeFace."""

import numpy as np

from pace_core.arrays import Float32Array
from pace_core.vision.image import Image
from pace_core.vision.landmarker import Region
from pace_core.vision.networks import MODEL_DIRECTORY, Network

INPUT_SIZE_PX = 128
# Shape (896,), as x + iy in input pixels: a 16×16 grid with 2 anchors per cell, then an 8×8 grid with 6.
ANCHORS = np.concatenate(
    [
        np.repeat(
            [complex(x + 0.5, y + 0.5) * INPUT_SIZE_PX / size for y, x in np.ndindex(size, size)], count
        )
        for size, count in ((16, 2), (8, 6))
    ]
)


def _fill_input(tensor: Float32Array, image: Image, centre: complex, step: float) -> None:
    """Write levels from -1 to 1. As in MediaPipe, the input is black outside the frame."""
    image.sample_rgb_patch(centre, step, tensor)
    offsets = step * (np.arange(INPUT_SIZE_PX) - (INPUT_SIZE_PX - 1) / 2)
    tensor[abs(offsets + (centre - image.centre).imag) > image.height / 2] = 0
    tensor[:, abs(offsets + (centre - image.centre).real) > image.width / 2] = 0
    tensor *= 2
    tensor -= 1


class FaceDetector:
    def __init__(self) -> None:
        self._network = Network((MODEL_DIRECTORY / "face_detection_short_range.tflite").read_bytes())

    def detect_faces(self, image: Image, tile: Region | None = None) -> list[Region]:
        """Return the faces by descending score. Non-maximum suppression averages overlapping boxes."""
        tile = tile or Region(image.centre, max(image.width, image.height))
        step = abs(tile.side) / INPUT_SIZE_PX
        _fill_input(self._network.get_input()[0], image, tile.centre, step)
        raw_boxes, logits = self._network.run_inference()
        indices = np.flatnonzero(logits.ravel() > 0)
        indices = indices[np.argsort(-logits.ravel()[indices])]
        # Shape (n, 8), in input pixels: the centre's offset from its anchor, the size, then the two eyes.
        boxes = raw_boxes[0, indices].view(np.complex64)
        centres = ANCHORS[indices] + boxes[:, 0] - complex(INPUT_SIZE_PX, INPUT_SIZE_PX) / 2
        faces = []
        while len(boxes):
            overlaps = abs(centres - centres[0]) <= abs(boxes[0, 1].real) / 2
            overlaps[0] = True
            _, size, left_eye, right_eye = boxes[overlaps, :4].mean(axis=0).tolist()
            side = step * size.real * np.exp(1j * np.angle(right_eye - left_eye))
            faces.append(Region(complex(tile.centre + step * centres[overlaps].mean()), complex(side)))
            boxes, centres = boxes[~overlaps], centres[~overlaps]
        return faces
