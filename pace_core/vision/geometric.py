"""The 12 gaze features of Huang et al. (CHI 2016)."""

import cmath

import numpy as np

from pace_core.arrays import Float32Array
from pace_core.layout import Layout
from pace_core.vision.head import HeadEstimator, HeadGeometry
from pace_core.vision.landmarker import Landmarker
from pace_core.vision.observation import CROP_COLUMN_COUNT, split_observation

FEATURE_COUNT = 12


def create_geometric_layout(landmarker: Landmarker) -> Layout:
    estimate_geometry = HeadEstimator(landmarker.topology).estimate_geometry

    def extract_features(observations: Float32Array) -> Float32Array:
        rows = [_compute_features(estimate_geometry(split_observation(row)[0])) for row in observations]
        return np.array(rows, np.float32).reshape(-1, FEATURE_COUNT)

    columns = tuple(range(FEATURE_COUNT))  # the paper's equation 1 tests every feature for stationarity
    return Layout(
        landmarker.name,
        describe=extract_features,
        byte_columns=CROP_COLUMN_COUNT,
        direction=columns,
        filters_echoes=True,
    )


def _compute_features(head: HeadGeometry) -> list[float]:
    """Return the head's scale, yaw, pitch, roll, x and y, then each eye's yaw, pitch and openness.
    Sines and iris offsets replace the angles, because trees are invariant to monotonic transforms."""
    features = [head.outer_corner_distance, head.face_normal.real, head.face_normal.imag]
    features += [cmath.phase(head.eye_width), head.eye_midpoint.real, head.eye_midpoint.imag]
    for eye, iris in enumerate(head.iris_offsets):
        features += [iris.real, iris.imag, head.lower_lid_offsets[eye] - head.upper_lid_offsets[eye]]
    return features
