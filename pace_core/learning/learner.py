"""The interface between the trainer and a learner. Points are in diagonals from the screen's centre."""

from collections.abc import Collection, Iterable
from typing import Any, Protocol

from numpy.typing import NDArray

from pace_core.arrays import Float32Array, FloatArray
from pace_core.learning.checked_model import CheckedModel, Regressor
from pace_core.training_example import TrainingExample

Snapshot = dict[str, NDArray[Any]]


class Learner(Protocol):
    @property
    def regressor(self) -> Regressor | None:
        """The fitted mapping. It is a new object whenever the predictions change."""

    @property
    def model(self) -> CheckedModel | None: ...

    @property
    def points(self) -> FloatArray:
        """The training set's points, (n, 2)."""

    @property
    def serials(self) -> NDArray[Any]:
        """The serial of each of `points`, (n,)."""

    def learn(self, example: TrainingExample, features: Float32Array, has_backlog: bool) -> Iterable[int]:
        """Add an example with its features, (candidates, columns), and return the serials that this evicts.
        With `has_backlog`, more examples are queued and the learner may refit less often. It then evicts
        only over its capacity."""

    def remove_examples(self, serials: Collection[int]) -> None:
        """Prepare for a last snapshot, from which the points of these examples cannot be read."""

    def create_snapshot(self) -> Snapshot:
        """Return the state to cache, or nothing if learning every example again is fast enough."""

    def load_snapshot(self, snapshot: Snapshot) -> None:
        """Make a snapshot's model available before `restore_training_set`. Raises if it is incompatible."""

    def restore_training_set(self, features: dict[int, Float32Array]) -> Iterable[int]:
        """Refit the snapshot's examples from their `features` by serial, and return those serials."""
