"""The learner of Huang et al. (CHI 2016): random forests, retrained in batches of validated instances.

With an infinite validation threshold it is their naive baseline. Lengths are in screen diagonals.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np

from pace_core.arrays import Float32Array, FloatArray
from pace_core.layout import Layout
from pace_core.learning.checked_model import CheckedModel, ContextModel
from pace_core.learning.error_estimation import ENTRY, PrequentialEvaluator
from pace_core.learning.forest import NODE, Forest, train_forest
from pace_core.learning.learner import Snapshot
from pace_core.learning.paper.candidates import CURRENT_PERIOD_PRIOR
from pace_core.samples import EventKind
from pace_core.training_example import TrainingExample

# From the paper:
TREE_COUNT, FEATURES_PER_SPLIT = 100, 4
FIRST_BATCH_SIZE, BATCH_SIZE = 100, 150
VALIDATION_THRESHOLD = 1 / 12
# The paper keeps every instance. These bound a profile, at twice the 1,500 events of its evaluation.
MAX_TRAINED, MAX_REJECTED = 3000, 1000
MIN_LEAF_SIZE = 2  # 1, 5 and 10 are no more accurate
# LightGBM's feature sampling favours some columns, so the trees are trained on this many column permutations.
PERMUTATION_COUNT = 20
FOREST_PARAMETERS = {
    "boosting": "rf",
    "bagging_fraction": 0.632,  # the fraction of distinct instances in a bootstrap sample
    "bagging_freq": 1,
    "min_data_in_leaf": MIN_LEAF_SIZE,
    "min_data_in_bin": 1,
    "max_bin": 63,
}

TRAINED, VALIDATED, REJECTED = range(3)  # a validated instance waits for its batch
INSTANCE = np.dtype([("serial", np.int64), ("point", np.float64, 2), ("state", np.int8)])


def _train_random_forest(features: Float32Array, targets: FloatArray) -> Forest:
    parameters = FOREST_PARAMETERS | {
        "feature_fraction_bynode": min(1, FEATURES_PER_SPLIT / features.shape[1]),
        "num_leaves": max(2, len(targets) // MIN_LEAF_SIZE),
    }
    nodes, roots = list[np.ndarray](), list[np.ndarray]()
    weights, tree_count = np.ones(len(targets)), TREE_COUNT // PERMUTATION_COUNT
    for seed in range(PERMUTATION_COUNT):
        order = np.random.default_rng(seed).permutation(features.shape[1])
        forest = train_forest(features[:, order], targets, weights, tree_count, parameters | {"seed": seed})
        is_split, offset = forest.nodes["column"] >= 0, sum(map(len, nodes))
        forest.nodes["column"][is_split] = order[forest.nodes["column"][is_split]]
        forest.nodes["left"] += offset
        forest.nodes["right"] += offset
        nodes.append(forest.nodes)
        roots.append(forest.roots + offset)
    return Forest(np.concatenate(nodes, dtype=NODE), np.concatenate(roots)).scale_leaves(
        1 / PERMUTATION_COUNT
    )


@dataclass(frozen=True)
class RandomForests:
    forests: tuple[Forest, ...]  # for x and y

    @classmethod
    def fit(cls, features: Float32Array, points: FloatArray) -> "RandomForests":
        """Fit `points`, (n, 2), on `features`, (n, columns)."""
        return cls(tuple(_train_random_forest(features, targets) for targets in points.T))

    def predict(self, features: Float32Array) -> tuple[FloatArray, FloatArray]:
        return np.column_stack([forest.predict(features) for forest in self.forests]), np.ones(len(features))


class BatchLearner:
    """A `Learner`. An instance is validated if its prediction is within `threshold` of its point."""

    def __init__(
        self, layout: Layout, screen_size: FloatArray, threshold: float = VALIDATION_THRESHOLD
    ) -> None:
        self._layout, self._screen_size, self._threshold = layout, screen_size, threshold
        self._instances = np.zeros(0, INSTANCE)
        self._features: dict[int, Float32Array] = {}  # by serial
        self._volatile_count = 0  # it extends the limits, so that no stored example is displaced
        self.evaluator = PrequentialEvaluator()
        self.regressor: RandomForests | None = None

    @property
    def model(self) -> CheckedModel | None:
        if self.regressor is None:
            return None
        return CheckedModel(self._layout, (ContextModel(self.regressor, self.evaluator.estimate_error()),))

    @property
    def points(self) -> FloatArray:
        return self._instances["point"][self._find_indices(TRAINED)]

    @property
    def serials(self) -> np.ndarray:
        return self._instances["serial"][self._find_indices(TRAINED)]

    def learn(self, example: TrainingExample, features: Float32Array, has_backlog: bool) -> Iterable[int]:
        point = (np.array(example.point) - 0.5) * self._screen_size
        self._volatile_count += example.is_volatile
        if self.regressor is None:
            is_valid = example.priors[0] == CURRENT_PERIOD_PRIOR
        else:
            prediction = self.regressor.predict(features[:1])[0]
            if example.kind is not EventKind.KEY:
                self.evaluator.add_event(point, prediction, np.ones(1), 1.0)
            is_valid = np.linalg.norm(prediction - point) <= self._threshold
        instance = np.array((example.serial, point, VALIDATED if is_valid else REJECTED), INSTANCE)
        self._instances, self._features[example.serial] = np.append(self._instances, instance), features[0]
        evicted = self._evict_oldest(REJECTED, MAX_REJECTED)
        while len(self._find_indices(VALIDATED)) >= (BATCH_SIZE if self.regressor else FIRST_BATCH_SIZE):
            self._instances["state"][self._find_indices(VALIDATED)] = TRAINED
            evicted += self._evict_oldest(TRAINED, MAX_TRAINED)
            self.regressor = RandomForests.fit(self._stack_features(TRAINED), self.points)
            self._revalidate_rejected(self.regressor)
        return evicted

    def remove_examples(self, serials: Collection[int]) -> None:
        self._instances = self._instances[~np.isin(self._instances["serial"], list(serials))]
        self.evaluator.retain_events(self._instances["point"])

    def create_snapshot(self) -> Snapshot:
        """The forests are left out: they are large, and retraining reproduces them."""
        return {"instances": self._instances, "evaluator": self.evaluator.entries}

    def load_snapshot(self, snapshot: Snapshot) -> None:
        self._instances = snapshot["instances"].astype(INSTANCE, casting="no")
        self.evaluator.entries = snapshot["evaluator"].astype(ENTRY, casting="no")

    def restore_training_set(self, features: dict[int, Float32Array]) -> Iterable[int]:
        self._instances = self._instances[np.isin(self._instances["serial"], list(features))]
        self._features = {serial: features[serial][0] for serial in self._instances["serial"].tolist()}
        if len(self.points):
            self.regressor = RandomForests.fit(self._stack_features(TRAINED), self.points)
        return list(self._features)

    def _revalidate_rejected(self, model: RandomForests) -> None:
        if len(indices := self._find_indices(REJECTED)):
            residuals = model.predict(self._stack_features(REJECTED))[0] - self._instances["point"][indices]
            self._instances["state"][indices[np.linalg.norm(residuals, axis=1) <= self._threshold]] = (
                VALIDATED
            )

    def _evict_oldest(self, state: int, max_count: int) -> list[int]:
        indices = self._find_indices(state)[: -max_count - self._volatile_count]
        serials = self._instances["serial"][indices].tolist()
        self._instances = np.delete(self._instances, indices)
        for serial in serials:
            del self._features[serial]
        return serials

    def _find_indices(self, state: int) -> np.ndarray:
        return np.flatnonzero(self._instances["state"] == state)

    def _stack_features(self, state: int) -> Float32Array:
        serials = self._instances["serial"][self._find_indices(state)].tolist()
        return np.array([self._features[serial] for serial in serials])
