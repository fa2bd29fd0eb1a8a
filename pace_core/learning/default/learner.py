"""The default learner. Its data-driven validation rejects no example permanently: each refit reweights every
example and candidate by its leave-one-out residual."""

from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np

from pace_core.arrays import Float32Array, FloatArray
from pace_core.layout import Layout
from pace_core.learning.checked_model import CheckedModel, ContextModel, Match, Regressor
from pace_core.learning.default import training_set
from pace_core.learning.default.boosting import fit_residual_forests
from pace_core.learning.default.context import Context
from pace_core.learning.default.drift import Change, Residuals
from pace_core.learning.default.expectation_maximization import (
    Hyperparameters,
    Posterior,
    run_em,
    update_responsibilities,
)
from pace_core.learning.default.model import Model, PriorMean
from pace_core.learning.default.training_set import Records, select_inliers
from pace_core.learning.familiarity import Region
from pace_core.learning.forest import Forest
from pace_core.learning.learner import Snapshot
from pace_core.samples import EventKind
from pace_core.training_example import TrainingExample

MIN_EXAMPLES = 5  # for a first model, unless the prior is calibrated
MIN_FOREST_EXAMPLES = 48  # fewer residuals show no pattern
REFIT_GROWTH, BACKLOG_REFIT_GROWTH = 1 / 20, 1 / 4  # of the training set, between full refits
OPEN_CONTEXT_EVENTS = 4  # a new context that this many consecutive events miss takes no more


class DefaultLearner:
    """A `Learner`. `screen_size` is the width and height, (2,) in diagonals."""

    def __init__(self, layout: Layout, screen_size: FloatArray) -> None:
        self._layout, self._screen_size = layout, screen_size
        self._prior_mean = PriorMean(layout, screen_size)
        self._records = np.zeros(0, training_set.RECORD)
        self._features: list[Float32Array] = []  # oriented, (candidates, columns) each
        self._hyper = Hyperparameters(np.ones((2, max(len(layout.groups), 1) + 1)))
        self._posterior: Posterior | None = None
        self._forests: tuple[Forest, ...] = ()
        self._contexts = {0: Context(layout)}  # by id, in the order of the model's
        self.regressor: Model | PriorMean | None = self._prior_mean if layout.prior_is_calibrated else None
        self.model: CheckedModel | None = None
        self._update_model()

    @property
    def points(self) -> FloatArray:
        return self._records["point"].copy()

    @property
    def serials(self) -> np.ndarray:
        return self._records["serial"]

    def learn(self, example: TrainingExample, features: Float32Array, has_backlog: bool) -> Iterable[int]:
        if self._posterior is not None and self._posterior.processes[-1].size != len(self._records):
            self._posterior = None  # the previous update raised before it was complete
        if self.model and len(self._records) and not set(self._contexts) <= set(self._records["context"]):
            self._update_model()  # a refit raised after a context expired
        match = Match()
        if self.model:
            match = min(map(self.model.match_context, features), key=lambda match: not match.is_familiar)
        if example.kind is EventKind.KEY and not (match.is_familiar or has_backlog):
            return [example.serial]  # probably a look at the keyboard, and no evidence for a new context
        record, features = (
            self._create_record(example, match),
            self._layout.orient(features, match.is_mirrored),
        )
        context_id, record["is_backlog"] = int(record["context"][0]), has_backlog
        incumbent = self.model.contexts[match.context_index] if self.model and match.is_familiar else None
        change = self._score_event(record, features, incumbent) if incumbent else None
        if context_id not in self._contexts:
            self._contexts[context_id] = Context(self._layout)
        self._records = np.append(self._records, record)
        self._features.append(features)
        if incumbent and change:
            self._begin_epoch(context_id, change, incumbent.regressor)
        elif self._posterior:
            self._posterior.add_last_record(self._records, features, self._hyper)
        if self._layout.appearance or self._layout.pose:
            self._fit_familiarity(context_id)
        if len(self._records) < (1 if self._layout.prior_is_calibrated else MIN_EXAMPLES):
            return ()
        if (
            self._posterior is None
            or len(self._records) == self._posterior.processes[0].capacity
            or training_set.find_expired_contexts(self._records)
        ):
            return self.refit(has_backlog)
        self._update_model()
        return ()

    def refit(self, has_backlog: bool = False) -> Iterable[int]:
        """Reweight every example, and fit the processes and forests again. Returns the evicted serials."""
        has_usable = any(context.estimate.usable for context in self._contexts.values())
        guests = sorted(self._contexts)[1:]
        refuted_ids = [key for key in guests if has_usable and self._contexts[key].is_refuted]
        self._records["is_refuted"] = np.isin(self._records["context"], refuted_ids)
        if self._posterior is not None:
            self._hyper = self._posterior.run_em_step(self._records, self._features, self._hyper)
        self._posterior = None  # frees its matrices before the next are allocated
        serials = self._records["serial"]
        is_expired = np.isin(self._records["context"], training_set.find_expired_contexts(self._records))
        self._retain_records(np.flatnonzero(~is_expired))
        volatile, stored = (np.flatnonzero(self._records["is_volatile"] == flag) for flag in (True, False))
        if len(stored) > training_set.CAPACITY:
            conditions = np.array(
                [self._features[index][0, list(self._layout.conditions)] for index in stored]
            )
            stored = stored[training_set.select_retained_indices(self._records[stored], conditions)]
        self._retain_records(np.union1d(stored, volatile[-training_set.VOLATILE_CAPACITY :]))
        records = self._records
        spare_count = max(1, int(len(records) * (BACKLOG_REFIT_GROWTH if has_backlog else REFIT_GROWTH)))
        self._posterior, self._hyper = run_em(
            self._prior_mean, records, self._features, self._hyper, spare_count
        )
        if len(records) >= MIN_FOREST_EXAMPLES:
            predictions, core = (
                self._posterior.predict_leave_one_out(records),
                self._posterior.processes[0].core,
            )
            weights = records["regression_weight"]
            self._forests = fit_residual_forests(predictions, core, records["point"], weights)
        self._update_model()
        return np.setdiff1d(serials, records["serial"]).tolist()

    def remove_examples(self, serials: Collection[int]) -> None:
        is_retained = ~np.isin(self.serials, list(serials))
        for context in self._contexts.values():
            context.evaluator.retain_events(self._records["point"][is_retained])
        if not is_retained.all():
            self._retain_records(np.flatnonzero(is_retained))
            self._posterior = self.regressor = None
            if len(self._records) >= MIN_EXAMPLES:
                for context_id in np.unique(self._records["context"]).tolist():
                    self._fit_familiarity(context_id)
                self.refit()

    def create_snapshot(self) -> Snapshot:
        if not isinstance(self.regressor, Model):
            return {}
        snapshot = self.regressor.to_arrays() | {"records": self._records}
        for context_id, context in self._contexts.items():
            snapshot |= {f"{context_id} {name}": array for name, array in context.to_arrays().items()}
        return snapshot | {name: np.array(value) for name, value in vars(self._hyper).items()}

    def load_snapshot(self, snapshot: Snapshot) -> None:
        self.regressor = Model.from_arrays(self._layout, snapshot)
        self._records = snapshot["records"].astype(training_set.RECORD, casting="no")
        self._contexts = {}
        for context_id in np.unique(self._records["context"]).tolist():
            arrays = {key.removeprefix(f"{context_id} "): array for key, array in snapshot.items()}
            self._contexts[context_id] = Context.from_arrays(self._layout, arrays)
        noise_variance, inlier_rate = float(snapshot["noise_variance"]), float(snapshot["inlier_rate"])
        self._hyper = Hyperparameters(snapshot["variance_factors"], noise_variance, inlier_rate)
        self._update_model()

    def restore_training_set(self, features: dict[int, Float32Array]) -> Iterable[int]:
        self._records = self._records[np.isin(self._records["serial"], list(features))]
        keys = zip(self._records["serial"].tolist(), self._records["is_mirrored"].tolist(), strict=True)
        self._features = [self._layout.orient(features[serial], is_mirrored) for serial, is_mirrored in keys]
        if not self._features:
            raise ValueError("none of the snapshot's examples is stored")
        self.refit()
        return self._records["serial"].tolist()

    def _create_record(self, example: TrainingExample, match: Match) -> Records:
        """The record continues the epoch of its `match`, in a new context if that is unfamiliar."""
        records, record = self._records, np.zeros(1, training_set.RECORD)
        if len(records):
            previous = records[records["context"] == list(self._contexts)[match.context_index]][-1]
            record["epoch"] = previous["epoch"]
            record["context"] = previous["context"] if match.is_familiar else records["context"].max() + 1
        point = (np.array(example.point) - 0.5) * self._screen_size
        record["serial"], record["point"], record["is_mirrored"] = example.serial, point, match.is_mirrored
        record["is_target"] = example.kind is EventKind.TARGET
        record["is_volatile"] = example.is_volatile
        record["is_key"] = example.kind is EventKind.KEY
        record["priors"][0, : len(example.priors)] = example.priors / example.priors.sum()
        weight = training_set.compute_sample_weight(
            example.kind, point, records[records["epoch"] == record["epoch"]]
        )
        record["sample_weight"] = record["regression_weight"] = weight
        record["candidate_weights"], record["inlier_probability"], record["attention"] = (
            record["priors"],
            1,
            1,
        )
        return record

    def _score_event(self, record: Records, features: Float32Array, incumbent: ContextModel) -> Change | None:
        """Give `record`, (1,), to its context as evidence before it is learned, and set its attention."""
        if record["is_key"][0]:
            return None
        context, change = self._contexts[record["context"][0]], None
        record["attention"] = context.attention
        if self._posterior:
            orientations = [features, self._layout.mirror(features)] if self._layout.mirror else [features]
            gaze = np.array([incumbent.regressor.predict(rows)[0] for rows in orientations])
            first_rows = np.array([rows[0] for rows in orientations])
            variances = self._posterior.predict_variance(first_rows, int(record["epoch"][0]))
            priors = self._hyper.compute_watched_priors(record)[0, : len(features)]
            residuals = Residuals(record["point"][0] - gaze, variances + self._hyper.noise_variance, priors)
            change = context.weigh_event(record, residuals, incumbent.region)
        if not change:
            context.evaluate_event(record, features, incumbent)
        return change

    def _begin_epoch(self, context_id: int, change: Change, incumbent: Regressor) -> None:
        """Move the context's records since `change` to a new epoch, with the winner's responsibilities."""
        is_new = (self._records["context"] == context_id) & (self._records["serial"] >= change.first_serial)
        records, weights = self._records[is_new], training_set.balance_sample_weights(self._records)[is_new]
        records["epoch"], records["attention"] = self._records["epoch"].max() + 1, 1
        records["is_mirrored"] ^= change.is_flipped
        residuals = np.zeros((*records["priors"].shape, 2))
        for index, point, rows in zip(np.flatnonzero(is_new), records["point"], residuals, strict=True):
            features = self._features[index] = self._layout.orient(self._features[index], change.is_flipped)
            rows[: len(features)] = point - incumbent.predict(features)[0] - change.offset
        update_responsibilities(
            records, weights, residuals, np.full(len(records), change.offset_variance), self._hyper
        )
        self._records[is_new], self._posterior = records, None

    def _retain_records(self, indices: np.ndarray) -> None:
        self._records, self._features = self._records[indices], [self._features[index] for index in indices]

    def _fit_familiarity(self, context_id: int) -> None:
        indices = np.flatnonzero(self._records["context"] == context_id)
        best_candidates = self._records["candidate_weights"][indices].argmax(axis=1)
        rows = [self._features[i][k] for i, k in zip(indices.tolist(), best_candidates.tolist(), strict=True)]
        self._contexts[context_id].fit_familiarity(self._records[indices], rows)

    def _update_model(self) -> None:
        if self._posterior:
            self.regressor = replace(self._posterior.create_model(self._records), forests=self._forests)
        if not (regressor := self.regressor):
            return
        ids, points = self._records["context"], self._records["point"][select_inliers(self._records)]
        is_bounded = len(points) > 0 and not self._layout.prior_is_calibrated
        region = Region.fit(points, self._screen_size) if is_bounded else Region()
        self._contexts = {key: value for key, value in self._contexts.items() if key in ids or not len(ids)}
        models = []
        for context_id, context in self._contexts.items():
            records, is_open = self._records[ids == context_id], context_id in ids[-OPEN_CONTEXT_EVENTS:]
            if isinstance(regressor, Model):
                regressor = replace(regressor, epoch=int(records["epoch"][-1]))
            models.append(context.create_model(regressor, records, region, is_open))
        self.model = CheckedModel(self._layout, tuple(models))
