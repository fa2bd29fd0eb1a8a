"""Describes a tracker's observations and features to the learner."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from pace_core.arrays import Float32Array
from pace_core.errors import InputError
from pace_core.samples import Reason

DEFAULT_DIRECTION_COUNT = 16  # the leading columns that are used where a layout has no `direction`


@dataclass(frozen=True)
class Group:
    """`size` adjacent feature columns that share one variance in the linear kernel.

    `weights` are the prior variance of the gaze in x and y, in squared screen diagonals, when the columns'
    norm changes by one `unit`. An axis ignores a group of weight 0. Without a unit, columns are standardised.
    """

    size: int
    weights: tuple[float, float]
    unit: float | None = None


@dataclass(frozen=True)
class Layout:
    """An observation is the vector that a tracker pushes and a profile stores. `describe` maps a 2-D array of
    them to features, and may be called from two threads. Column indices refer to features.

    The default is for a vector in unknown units that is its own features.
    """

    source: str = "vector"  # stored with each training example; a new format of observation needs a new name
    version: int = 1  # of `describe`; a change makes profiles refit
    describe: Callable[[Float32Array], Float32Array] | None = None
    byte_columns: int = 0  # the number of an observation's last columns that are grey levels, stored as bytes
    groups: tuple[Group, ...] = ()
    direction: tuple[int, ...] | None = None  # the columns that are constant during a fixation
    core: int = 32  # the number of leading columns for the rational quadratic kernel and the forests
    bend: float = 0.0003  # the variance of that kernel, in squared screen diagonals
    conditions: tuple[int, ...] = ()  # pose and lighting columns, whose coverage eviction preserves
    # The mean function: it maps features to the gaze, (n, 2) in screen fractions. Unless it is calibrated, it
    # may be mirrored, or have the wrong scale and offset.
    prior: Callable[[Float32Array], NDArray[np.floating]] | None = None
    prior_error: float | None = None  # given for a calibrated prior: its mean error, in screen diagonals
    filters_echoes: bool = False  # the tracker is too coarse for clicks to keep landing on its output
    # The frame checks. `appearance` has blocks of equally many columns that identify the user and the view.
    # `pose` pairs a column with its change that adds about 5% of the diagonal to the error.
    appearance: tuple[tuple[int, ...], ...] = ()
    appearance_margin: float = math.inf  # the least that another person adds to the appearance residual
    pose: tuple[tuple[int, float], ...] = ()
    log_error: int | None = None  # a column that estimates the logarithm of the frame's relative error
    mirror: Callable[[Float32Array], Float32Array] | None = None  # affine: the flipped images' features
    diagnose: Callable[[Float32Array], Reason | None] | None = None  # a cause for one unfamiliar vector

    def __post_init__(self) -> None:
        columns = [column for block in self.appearance for column in block] + list(dict(self.pose))
        if min(columns, default=0) < 0:
            raise InputError("appearance and pose columns must not be negative")

    @property
    def prior_is_calibrated(self) -> bool:
        return self.prior_error is not None

    def select_directions(self, features: Float32Array) -> Float32Array:
        """Return a copy of the direction columns of `features`, (..., columns)."""
        return features.take(
            self.direction or range(min(features.shape[-1], DEFAULT_DIRECTION_COUNT)), axis=-1
        )

    def orient(self, features: Float32Array, is_mirrored: bool) -> Float32Array:
        return self.mirror(features) if is_mirrored and self.mirror else features

    def extract_features(self, observations: Float32Array) -> Float32Array:
        return self.describe(observations) if self.describe else observations
