"""The default preset's features. Eye features come from the crops, so they are current on every frame."""

import cmath
import math

import numpy as np

from pace_core._native import ffi, lib
from pace_core.arrays import Float32Array
from pace_core.layout import Group, Layout
from pace_core.samples import Reason
from pace_core.vision import encoder
from pace_core.vision.head import HeadEstimator, HeadGeometry
from pace_core.vision.image import borrow_floats
from pace_core.vision.landmarker import Landmarker
from pace_core.vision.observation import CROP_COLUMN_COUNT, split_observation

# The eyes move together and the right crop is mirrored, so horizontal gaze shows in the difference of their
# descriptors and vertical gaze in the sum. Values are (size, weight, unit), as in Group.
DESCRIPTORS = {
    "embedding": (64, 0.004, 10.5),
    "histograms": (lib.PACE_HISTOGRAM_SIZE, 0.0025, 0.55),
    "contrasts": (lib.PACE_CONTRAST_SIZE, 0.003, 1.4),
    "thumbnail": (lib.PACE_THUMBNAIL_SIZE, 0.001, 1.0),
}
GROUPS = {
    "prior_x": Group(1, (0.012, 0.0003), 0.3),  # screen fractions
    "prior_y": Group(1, (0.0003, 0.006), 0.3),
    "head_x": Group(3, (0.015, 0.0003), 2.4),  # yaw, roll and x, each divided by its typical range
    "head_y": Group(3, (0.0003, 0.006), 2.4),  # pitch, y and log distance, likewise
    "eyes_x": Group(6, (0.006, 0.0003), 0.57),  # radians; per eye: gaze, gaze in the head, iris offset
    "eyes_y": Group(6, (0.0003, 0.005), 0.57),
    "lids": Group(4, (0.0001, 0.001), 2.0),  # crop pixels
    "state": Group(4, (1e-5, 1e-5), 2.0),  # closed probability, log error, log brightness sum and difference
    **{f"{name}_x": Group(size, (weight, 0), unit) for name, (size, weight, unit) in DESCRIPTORS.items()},
    **{f"{name}_y": Group(size, (0, weight), unit) for name, (size, weight, unit) in DESCRIPTORS.items()},
    "shape": Group(lib.PACE_SHAPE_SIZE, (0, 0), 1),  # only for the frame checks
}
_COLUMN_GROUPS = [name for name, group in GROUPS.items() for _ in range(group.size)]
_find_start = _COLUMN_GROUPS.index
CORE_SIZE = _find_start("embedding_x")
YAW, ROLL, HEAD_X, PITCH, HEAD_Y, DISTANCE = range(_find_start("head_x"), _find_start("eyes_x"))
LIDS = slice(_find_start("lids"), _find_start("state"))
CLOSED_PROBABILITY, LOG_ERROR, BRIGHTNESS, BRIGHTNESS_DIFFERENCE = range(LIDS.stop, CORE_SIZE)
_HISTOGRAMS, _CONTRASTS, _THUMBNAIL = (_find_start(f"{name}_x") - CORE_SIZE for name in list(DESCRIPTORS)[1:])
_SHAPE = _find_start("shape")
# The histograms and contrasts are left out: they differ between a noisy frame and an example's mean.
APPEARANCE = tuple(
    tuple(index for index, group in enumerate(_COLUMN_GROUPS) if group.startswith(name))
    for name in ("embedding", "thumbnail", "shape")
)
POSE = (YAW, 1.3), (ROLL, 1), (HEAD_X, 1.3), (PITCH, 1.3), (HEAD_Y, 1.6), (DISTANCE, 1), (BRIGHTNESS, 2.3)
# For covered eyes the encoder gives a log error of about -1.6 (visible: -3), and takes them for half closed.
MIN_HIDDEN_LOG_ERROR, MIN_HIDDEN_PROBABILITY = -1.8, 0.2
MIN_GREY_LEVEL, MAX_GREY_LEVEL = 45, 210  # of well exposed crops

_CROP_ONES = np.ones(CROP_COLUMN_COUNT // 2, np.float32)  # a product with them is faster than np.sum
EYEBALL_RADIUS_PX = 13  # in a crop
NOMINAL_EYE_WIDTH = 0.05  # in frame widths, at the nominal distance
NOMINAL_DISTANCE = (1.8, 2.2)  # in screen widths and in screen heights, from a camera on top of the screen


def _compute_core_features(head: HeadGeometry, encodings: Float32Array, levels: list[float]) -> list[float]:
    """`encodings` has shape (2, 78), and `levels` is each crop's mean grey level."""
    left, right = encodings[:, : encoder.EMBEDDING.start].tolist()
    roll, distance = cmath.phase(head.eye_width), NOMINAL_EYE_WIDTH / abs(head.eye_width)
    # The left eye's inverse-variance weight. The right crop is mirrored, so its x is negated.
    weight = 0.5 + 0.5 * math.tanh(right[encoder.LOG_ERROR] - left[encoder.LOG_ERROR])
    gaze = weight * complex(*left[encoder.GAZE]) - (1 - weight) * complex(*right[encoder.GAZE]).conjugate()
    gaze *= cmath.rect(distance, roll)
    position = head.eye_midpoint / abs(head.eye_width)
    columns = [0.5 - NOMINAL_DISTANCE[0] * gaze.real, NOMINAL_DISTANCE[1] * gaze.imag]
    columns += head.face_normal.real / 0.15, roll / 0.15, position.real
    columns += head.face_normal.imag / 0.1, position.imag, math.log(distance) / 0.15
    for axis in (0, 1):
        for eye in (left, right):
            eye_centre = (eye[encoder.OUTER_CORNER][axis] + eye[encoder.INNER_CORNER][axis]) / 2
            iris_angle = (eye[encoder.IRIS][axis] - eye_centre) / EYEBALL_RADIUS_PX
            columns += eye[encoder.GAZE][axis], eye[encoder.GAZE_IN_HEAD][axis], iris_angle
    columns += left[encoder.LIDS] + right[encoder.LIDS]
    # The logistic function of the mean logit.
    columns.append(0.5 + 0.5 * math.tanh((left[encoder.CLOSED_LOGIT] + right[encoder.CLOSED_LOGIT]) / 4))
    columns.append(min(left[encoder.LOG_ERROR], right[encoder.LOG_ERROR]))
    log_left, log_right = (math.log(level + 1) for level in levels)
    return [*columns, log_left + log_right, log_left - log_right]


def _mirror_features(features: Float32Array) -> Float32Array:
    """Return the features, (n, columns), of the horizontally flipped frames, in which the eyes swap."""
    mirrored = features.copy()
    for name in ("eyes_x", "eyes_y", "lids"):
        columns = slice(_find_start(name), _find_start(name) + GROUPS[name].size)
        mirrored[:, columns] = np.roll(features[:, columns], GROUPS[name].size // 2, axis=1)
    mirrored[:, 0] = 1 - features[:, 0]
    mirrored[:, [YAW, ROLL, HEAD_X, BRIGHTNESS_DIFFERENCE]] *= -1
    mirrored[:, CORE_SIZE : _find_start("embedding_y")] *= -1
    return mirrored


def _diagnose_features(features: Float32Array) -> Reason | None:
    grey_level = math.exp(features[BRIGHTNESS] / 2)
    if grey_level > MAX_GREY_LEVEL:
        return Reason.TOO_BRIGHT
    if grey_level < MIN_GREY_LEVEL:
        return Reason.TOO_DARK
    is_hidden = (
        features[LOG_ERROR] > MIN_HIDDEN_LOG_ERROR and features[CLOSED_PROBABILITY] > MIN_HIDDEN_PROBABILITY
    )
    return Reason.EYES_HIDDEN if is_hidden else None


class FeatureExtractor:
    def __init__(self, landmarker: Landmarker) -> None:
        self._head_estimator, self._encoder = HeadEstimator(landmarker.topology), encoder.EyeEncoder()
        self._shape_points = ffi.new("int32_t[]", np.ravel(landmarker.topology.shape_points).tolist())
        self.layout = Layout(
            source=landmarker.name,
            version=2,
            describe=self._extract_features,
            byte_columns=CROP_COLUMN_COUNT,
            groups=tuple(GROUPS.values()),
            direction=(0, 1),
            core=CORE_SIZE,
            bend=0.005,
            conditions=(YAW, PITCH, DISTANCE, BRIGHTNESS),
            prior=lambda features: features[:, :2],
            filters_echoes=True,
            appearance=APPEARANCE,
            appearance_margin=0.048,
            pose=POSE,
            log_error=LOG_ERROR,
            mirror=_mirror_features,
            diagnose=_diagnose_features,
        )

    def _extract_features(self, observations: Float32Array) -> Float32Array:
        """Convert shape (n, observation size) to (n, 2716), with the columns and units of GROUPS."""
        features = np.empty((len(observations), len(_COLUMN_GROUPS)), np.float32)
        descriptors = np.empty((2, (_SHAPE - CORE_SIZE) // 2), np.float32)
        for observation, row in zip(observations, features, strict=True):
            landmarks, crops = split_observation(observation)
            encodings, levels = (
                self._encoder(crops),
                (crops.reshape(2, -1) @ _CROP_ONES / _CROP_ONES.size).tolist(),
            )
            head = self._head_estimator.estimate_geometry(landmarks)
            row[:CORE_SIZE] = _compute_core_features(head, encodings, levels)
            descriptors[:, :_HISTOGRAMS] = encodings[:, encoder.EMBEDDING]
            for crop, descriptor in zip(crops, descriptors, strict=True):
                start = borrow_floats(descriptor)
                outputs = start + _HISTOGRAMS, start + _CONTRASTS, start + _THUMBNAIL
                lib.pace_texture_compute_descriptors(borrow_floats(crop), *outputs)
            lib.pace_shape_compute_descriptor(
                borrow_floats(landmarks), self._shape_points, borrow_floats(row) + _SHAPE
            )
            difference, total = row[CORE_SIZE:_SHAPE].reshape(2, -1)
            np.subtract(descriptors[0], descriptors[1], out=difference)
            np.add(descriptors[0], descriptors[1], out=total)
        return features
