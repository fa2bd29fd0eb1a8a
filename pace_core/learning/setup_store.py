"""One setup's training examples and cached model in a profile, with the changes that are not yet written."""

import io
from collections import deque
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from pace_core.learning.learner import Snapshot
from pace_core.profiles.store import Profile
from pace_core.training_example import TrainingExample

MAX_UNSAVED_EXAMPLES = 1_000  # while the profile cannot be written; the oldest are dropped
CACHE_INTERVAL = 25  # examples; those after the cached model are learned again at the next start
CACHE_VERSION = 4  # increment it when a snapshot's keys, dtypes or meaning change


class SetupStore:
    """Not thread-safe. `cache_tag` identifies the code and the screen for which a cached model is valid."""

    def __init__(self, profile: Profile, source: str, setup: str, cache_tag: str) -> None:
        self.profile, self._key, self._cache_tag = profile, (source, setup), cache_tag
        self._reset_changes()

    def _reset_changes(self) -> None:
        self._unsaved: deque[TrainingExample] = deque(maxlen=MAX_UNSAVED_EXAMPLES)
        self._dropped_serials: list[int] = []
        self._uncached_count, self._is_cache_invalid = 0, False
        self._latest_serial = self._cached_serial = -1  # of the examples added, and of those when caching
        self._has_volatile = False

    def load_examples(self) -> Iterator[TrainingExample]:
        return self.profile.load_examples(*self._key)

    def get_next_serial(self) -> int:
        return self.profile.get_next_serial(*self._key)

    def load_snapshot(self) -> Snapshot:
        """Return the cached model, which is empty if there is none. Raises if it is unreadable."""
        blob = self.profile.load_cached_model(*self._key, self._cache_tag)
        return dict(np.load(io.BytesIO(blob))) if blob else {}

    def add_example(self, example: TrainingExample) -> None:
        """After a volatile example no model is cached, since it would depend on that example."""
        if example.is_volatile:
            self._has_volatile = True
        else:
            self._unsaved.append(example)
            self._latest_serial = example.serial

    def record_update(self, evicted_serials: Iterable[int]) -> None:
        """Count an example that the learner has learned."""
        self._dropped_serials += evicted_serials
        self._uncached_count += 1

    def retract_example(self, serial: int) -> None:
        """Delete an example if it was added, and the cached model if that may hold it."""
        if serial <= self._latest_serial:
            self._dropped_serials.append(serial)
            self._is_cache_invalid |= serial <= self._cached_serial

    def save_changes(self, create_snapshot: Callable[[], Snapshot], cache_interval: int) -> None:
        if self._unsaved or self._dropped_serials:
            self.profile.save(*self._key, self._unsaved, self._dropped_serials, self._is_cache_invalid)
            self._unsaved.clear()
            self._dropped_serials, self._is_cache_invalid = [], False
        is_due = self._uncached_count >= cache_interval and not self._has_volatile
        if is_due and (snapshot := create_snapshot()):
            blob = io.BytesIO()
            np.savez(blob, allow_pickle=False, **snapshot)
            self.profile.save_cached_model(*self._key, self._cache_tag, blob.getvalue())
            self._uncached_count, self._cached_serial = 0, self._latest_serial

    def clear(self, all_setups: bool) -> None:
        self.profile.clear(None if all_setups else self._key[1])
        self._reset_changes()
