"""The unit that is trained on and stored."""

from dataclasses import dataclass

from pace_core.arrays import Float32Array, FloatArray
from pace_core.samples import EventKind


@dataclass(frozen=True, slots=True, eq=False)
class TrainingExample:
    """An event, with an observation for each period in which the user may have looked at its point."""

    serial: int  # increases with each example of a setup
    kind: EventKind
    point: tuple[float, float]  # in screen fractions
    observations: Float32Array  # (candidates, columns)
    priors: FloatArray  # (candidates,): probabilities from timing alone
    byte_columns: int = 0  # this many last columns hold integers from 0 to 255
    is_volatile: bool = False  # it is never stored, and must not cause the eviction of a stored example
