"""Passes training examples to a profile and a learner, inline or on a thread, and publishes each model."""

import logging
import os
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from threadpoolctl import ThreadpoolController

from pace_core.arrays import FloatArray
from pace_core.errors import InputError, PaceError, ProfileError
from pace_core.layout import Layout
from pace_core.learning.checked_model import CheckedModel, Regressor
from pace_core.learning.presets import Preset
from pace_core.learning.setup_store import CACHE_INTERVAL, SetupStore
from pace_core.training_example import TrainingExample

log = logging.getLogger(__name__)

MAX_QUEUED_EVENTS = 1_000  # later events are dropped
BACKLOG_THRESHOLD = 8  # with more queued events than this, the learner refits less often
_BLAS_LOCK = threading.RLock()
_get_threadpool_controller = cache(ThreadpoolController)


def _replace_blas_lock() -> None:
    """A forked child lacks the thread that may have held the lock."""
    global _BLAS_LOCK
    _BLAS_LOCK = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_blas_lock)


@dataclass(frozen=True)
class ModelState:
    """`points` are the examples that are not hidden, (n, 2) in diagonals from the screen's centre."""

    model: CheckedModel | None = None
    version: int = 0
    points: FloatArray = field(default_factory=lambda: np.zeros((0, 2)))


def _run_single_threaded(job: Callable[[], object]) -> None:
    """A BLAS thread pool would busy-wait beside the frame loop. Its size is global, hence the lock."""
    with _BLAS_LOCK, _get_threadpool_controller().limit(limits=1, user_api="blas"):
        job()


class Trainer:
    """`state`, `fault` and `is_loading` may be read at any time. `column_count` is the stored observations'
    width. The trainer closes the profile of `store`."""

    def __init__(
        self,
        preset: Preset,
        layout: Layout,
        screen_size: FloatArray,
        store: SetupStore | None,
        background: bool,
        model_version: int,
    ) -> None:
        self._create_learner = partial(preset.create_learner, layout, screen_size)
        self._learner, self._layout, self._store = self._create_learner(), layout, store
        self._factories: deque[Callable[[], TrainingExample]] = deque()
        self._unlearned: deque[TrainingExample] = deque()
        self._serials_to_hide: deque[int] = deque()  # passes them to the trainer's thread
        self._hidden_serials: set[int] = set()
        self._owner_pid = os.getpid() if background or store else None  # a thread or a lock cannot be forked
        self._has_snapshot = self._is_closing = False
        self._published_regressor: Regressor | None = None
        self.state, self.fault = ModelState(version=model_version), ""

        first_example = next(store.load_examples(), None) if store else None
        self.next_serial = store.get_next_serial() if store else 0
        self.column_count = first_example.observations.shape[1] if first_example else None
        self.is_loading = first_example is not None
        with self._discard_invalid_cache():
            if store and first_example and (snapshot := store.load_snapshot()):
                self._learner.load_snapshot(snapshot)
                if self._learner.model:  # a model of the wrong shape must fail here, not in the frame loop
                    self._learner.model.predict(layout.extract_features(first_example.observations))
                self._has_snapshot = True
        self._publish_state()

        self._jobs: queue.Queue[Callable[[], None] | None] = queue.Queue()
        self._thread = None
        if background:
            self._thread = threading.Thread(target=self._process_jobs, name="pace-trainer", daemon=True)
            self._thread.start()
        if store and first_example:
            self._schedule_job(partial(self._load_examples, store))

    def submit_example(self, create_example: Callable[[], TrainingExample]) -> None:
        """`create_example` runs on the trainer's thread, because it may have to load numba."""
        if self._jobs.qsize() >= MAX_QUEUED_EVENTS:
            self.fault = f"training queue is full (MAX_QUEUED_EVENTS={MAX_QUEUED_EVENTS}): events are dropped"
            return
        self._factories.append(create_example)
        self._schedule_job(self._learn_next_example)

    def hide_examples(self, serials: list[int]) -> None:
        """Keep examples in memory only, whether they were submitted or are about to be.

        A cached model would reveal their points, so the next one is stored by `close`, without them.
        """
        if serials and self._store:
            self._serials_to_hide.extend(serials)
            self._schedule_job(self._apply_hiding)

    def reset(self, all_setups: bool) -> None:
        """Discard the model and the stored examples, once every queued job has finished."""
        self.wait()
        if self._store:
            self._store.clear(all_setups)
        self._learner, self._hidden_serials, self.fault = self._create_learner(), set(), ""
        self._publish_state()

    def save(self) -> None:
        """Store every submitted example, or raise ProfileError."""
        self.wait()
        self._save_changes(CACHE_INTERVAL)

    def check_process(self) -> None:
        if self._is_forked():
            raise PaceError("this engine belongs to the parent process: create a new one after the fork")

    def wait(self) -> None:
        self.check_process()
        self._jobs.join()

    def close(self) -> None:
        if self._is_forked():
            return
        self._is_closing = True
        if self._thread:
            self._jobs.put(None)
            self._thread.join()
        if self._store:
            with self._store.profile:
                self._save_changes(cache_interval=1)
                if self._hidden_serials:
                    _run_single_threaded(partial(self._learner.remove_examples, self._hidden_serials))
                    self._store.save_changes(self._learner.create_snapshot, cache_interval=0)

    def _is_forked(self) -> bool:
        return self._owner_pid not in (None, os.getpid())

    def _schedule_job(self, job: Callable[[], None]) -> None:
        if self._thread:
            self._jobs.put(job)
        else:
            _run_single_threaded(job)

    def _process_jobs(self) -> None:
        while job := self._jobs.get():
            try:
                _run_single_threaded(job)
            except Exception as error:  # the last model stays published, and the next event retries
                self._report_fault(f"retraining failed: {error}")
            self._jobs.task_done()
        self._jobs.task_done()

    @contextmanager
    def _discard_invalid_cache(self) -> Iterator[None]:
        """Treat any failure to use the cached model as a cache miss: the stored examples reproduce it."""
        try:
            yield
        except Exception as error:
            log.info("ignoring the cached model: %r", error)
            self._learner = self._create_learner()

    def _load_examples(self, store: SetupStore) -> None:
        try:
            self._learn_stored_examples(store)
        finally:
            self._publish_state()
            self.is_loading = False

    def _learn_stored_examples(self, store: SetupStore) -> None:
        """Only the examples' features are kept in memory."""
        examples = []
        for example in store.load_examples():
            if self._is_closing:
                return
            self._try_save_changes()
            examples.append(
                replace(example, observations=self._layout.extract_features(example.observations))
            )
        restored_serials: set[int] = set()
        if self._has_snapshot:
            with self._discard_invalid_cache():
                features = {example.serial: example.observations for example in examples}
                restored_serials = set(self._learner.restore_training_set(features))
        for count, example in enumerate(
            (each for each in examples if each.serial not in restored_serials), 1
        ):
            if self._is_closing:
                return
            store.record_update(self._learner.learn(example, example.observations, True))
            if count % CACHE_INTERVAL == 0:
                self._publish_state()
                self._try_save_changes()

    def _create_examples(self) -> None:
        while self._factories:
            self._unlearned.append(example := self._factories.popleft()())
            self._take_hidden_serials()
            if self._store and example.serial not in self._hidden_serials:
                self._store.add_example(example)

    def _take_hidden_serials(self) -> None:
        while self._serials_to_hide:
            self._hidden_serials.add(serial := self._serials_to_hide.popleft())
            if self._store:
                self._store.retract_example(serial)

    def _learn_next_example(self) -> None:
        """Every queued example is saved first, so that neither a backlog nor a failure to learn loses it."""
        self._create_examples()
        example, is_saved = self._unlearned.popleft(), self._try_save_changes()
        if self._is_closing and self._store:
            return  # the next start learns it
        features = self._layout.extract_features(example.observations)
        if not np.isfinite(features).all():
            raise InputError("an observation's features are not finite")
        evicted_serials = self._learner.learn(example, features, self._jobs.qsize() > BACKLOG_THRESHOLD)
        if self._store:
            self._store.record_update(evicted_serials)
        self._publish_state()
        if is_saved:
            self.fault = ""

    def _apply_hiding(self) -> None:
        self._take_hidden_serials()
        self._publish_state()
        self._try_save_changes()

    def _try_save_changes(self) -> bool:
        try:
            self._save_changes(CACHE_INTERVAL)
        except ProfileError as error:
            if not self._thread:
                raise
            self._report_fault(str(error))
            return False
        return True

    def _save_changes(self, cache_interval: int) -> None:
        if self._store:
            self._create_examples()
            self._take_hidden_serials()
            self._store.save_changes(
                dict if self._hidden_serials else self._learner.create_snapshot, cache_interval
            )

    def _publish_state(self) -> None:
        learner = self._learner
        is_new = learner.regressor is not None and learner.regressor is not self._published_regressor
        self._published_regressor = learner.regressor
        points = learner.points[~np.isin(learner.serials, list(self._hidden_serials))]
        self.state = ModelState(learner.model, self.state.version + is_new, points)

    def _report_fault(self, message: str) -> None:
        if message != self.fault:
            log.warning("%s", message)
        self.fault = message
