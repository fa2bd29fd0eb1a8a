"""Checks of the times and observations that a caller gives to a calibrator. Each raises InputError."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from pace_core.arrays import Float32Array
from pace_core.errors import InputError, LimitError

MAX_COLUMNS = 16_384
MAX_FEATURE_VALUE = 1e15  # the square of a larger value overflows float32
MAX_TIME_S = 1e11  # above the Unix time, and below that in milliseconds
MAX_FRAME_GAP_S = 1e8  # three years: a later frame is on another clock, and would block all that follow
MAX_EVENT_DISTANCE_S = 86_400.0  # from the latest frame; an event further away is on another clock


def require_finite(name: str, value: float) -> float:
    if not isinstance(value, (float, Real)) or not math.isfinite(value):  # the first type is the faster test
        raise InputError(f"{name} must be a finite number, not {value!r:.40}")
    return float(value)


def check_frame_time(t: float, latest_time: float) -> None:
    """`latest_time` is the previous frame's, or minus infinity."""
    if abs(require_finite("a frame's time", t)) > MAX_TIME_S:
        raise InputError(f"a frame's time must be seconds, at most {MAX_TIME_S:g}, not {t:g}")
    if t < latest_time:
        raise InputError(f"frame times run backwards: {t} s came after {latest_time} s")
    if MAX_FRAME_GAP_S < t - latest_time < math.inf:
        raise InputError(f"the frame at {t} s is not on the clock of the previous one, at {latest_time} s")


def describe_clock_mismatch(event_time: float, latest_time: float) -> str:
    """Return a message, instead of raising, if the event is on another clock than the frames; else ""."""
    if not MAX_EVENT_DISTANCE_S < abs(event_time - latest_time) < math.inf:
        return ""
    return (
        f"the event at {event_time:.0f} s is not on the frames' clock, which reads {latest_time:.0f} s:"
        " give both in seconds on one clock, such as time.monotonic()"
    )


def convert_observations(values: ArrayLike, ndim: int, expected_column_count: int | None) -> Float32Array:
    try:
        array = np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"features must be numbers: {error}") from None
    if array.ndim != ndim or not array.shape[-1]:
        expected_shape = "(columns,)" if ndim == 1 else "(n, columns)"
        raise InputError(f"features must have the shape {expected_shape}, not {array.shape}")
    column_count = array.shape[-1]
    if column_count > MAX_COLUMNS:
        raise LimitError(f"{column_count} feature columns are over the limit of {MAX_COLUMNS}")
    if expected_column_count not in (None, column_count):
        raise InputError(
            f"features have {column_count} columns, but earlier ones had {expected_column_count}"
        )
    if not abs(array).max(initial=0) <= MAX_FEATURE_VALUE:
        raise InputError("features must be finite and under 1e15; push None while the eyes are lost")
    return array.astype(np.float32)
