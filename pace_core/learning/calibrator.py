"""Learns the mapping from any tracker's feature vector to the screen, from ordinary events."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from pace_core import __version__
from pace_core.arrays import Float32Array, FloatArray
from pace_core.errors import InputError, PaceError
from pace_core.files import StrPath
from pace_core.layout import Layout
from pace_core.learning.candidates import Candidate, SelectCandidates
from pace_core.learning.click_run_filter import ClickRunFilter
from pace_core.learning.echo_filter import EchoFilter
from pace_core.learning.history import FrameHistory, Window
from pace_core.learning.presets import get_preset
from pace_core.learning.setup_store import CACHE_VERSION, SetupStore
from pace_core.learning.trainer import MAX_QUEUED_EVENTS, ModelState, Trainer
from pace_core.learning.validation import (
    check_frame_time,
    convert_observations,
    describe_clock_mismatch,
    require_finite,
)
from pace_core.profiles.paths import resolve_profile_path
from pace_core.profiles.setups import describe_mismatch, select_setup
from pace_core.profiles.store import Profile
from pace_core.samples import Event, EventKind, Status
from pace_core.screen import Screen
from pace_core.training_example import TrainingExample

MAX_IMMEDIATE_LEAD_S = 0.1  # an event further ahead of the latest frame is deferred until its frames arrive


class Calibrator:
    """Push features and events on one clock, from one thread; `predict` returns desktop pixels.

    `profile` is a name or a path where training examples are stored, separately for each `setup`.
    `setup_aliases` are other names under which the setup may be stored.
    With `background`, retraining runs on a thread; without, it runs inline and is deterministic.
    """

    _column_count: int | None
    _deferred_events: list[Event]
    _event_counts: Counter[str]
    _frozen_state: ModelState | None
    _latest_features: Float32Array | None  # they select the context that `status` describes

    def __init__(
        self,
        screen: Screen,
        preset: str = "default",
        background: bool = False,
        *,
        layout: Layout | None = None,
        profile: StrPath | Profile | None = None,
        setup: str = "",
        setup_aliases: Sequence[str] = (),
    ) -> None:
        if not isinstance(screen, Screen):
            raise InputError(f"screen must be a Screen, such as Screen(1920, 1080), not {screen!r:.40}")
        self.screen, self.layout, self._preset = screen, layout or Layout(), get_preset(preset)
        self._screen_size = np.array([screen.width, screen.height]) / screen.diagonal
        self._centre_px = np.array(screen.to_pixels(0.5, 0.5))
        self._background, self._setup_names = background, (setup, *setup_aliases)
        self._is_closed = False
        self._open_profile(profile, 0)

    def push_features(self, vector: ArrayLike | None, t: float) -> Float32Array | None:
        """Add one frame's observation, (columns,), or None while the eyes are lost. Returns its features."""
        observation = None if vector is None else convert_observations(vector, 1, self._column_count)
        self._column_count = self._column_count if observation is None else len(observation)
        features = None if observation is None else self.layout.extract_features(observation[None])[0]
        self.push_observation(observation, features, t)
        return features

    def push_observation(
        self, observation: Float32Array | None, features: Float32Array | None, t: float
    ) -> None:
        """Add a frame whose features are already extracted. `observation` is neither copied nor validated."""
        self.check_time(t)
        direction = None
        if features is not None:
            direction, self._latest_features = self.layout.select_directions(features), features
        self._history.add_frame(t, direction, observation)
        if self._deferred_events:
            due_events = [event for event in self._deferred_events if event.t <= t]
            self._deferred_events = [event for event in self._deferred_events if event.t > t]
            for event in due_events:
                self._learn_event(event)

    def check_time(self, t: float) -> None:
        """Raise unless the next frame may have the time `t`."""
        self._check_open()
        check_frame_time(t, self._history.latest_time)

    def push_event(
        self, kind: str, x: float, y: float, t: float, volatile: bool = False
    ) -> Sequence[Candidate]:
        """Add an event at desktop pixels. Returns its candidates: none if it is ignored or deferred.

        A `volatile` event is learned, but changes nothing in the profile.
        """
        self._check_open()
        event = Event(
            EventKind.parse(kind),
            require_finite("an event's x", x),
            require_finite("an event's y", y),
            require_finite("an event's time", t),
            volatile,
        )
        self._trainer.check_process()
        if message := describe_clock_mismatch(event.t, self._history.latest_time):
            raise InputError(message)
        self._event_counts["seen"] += 1
        if not self.screen.contains(event.x, event.y):
            self._event_counts["off_screen"] += 1
        elif event.t <= self._history.latest_time + MAX_IMMEDIATE_LEAD_S:
            return self._learn_event(event)
        elif self.learning:
            self._deferred_events.append(event)
            if len(self._deferred_events) > MAX_QUEUED_EVENTS:
                del self._deferred_events[0]
                self._event_counts["without_gaze"] += 1
        return ()

    def predict(self, vectors: ArrayLike) -> FloatArray:
        """Map observations, (n, columns), to the gaze, (n, 2) in desktop pixels; NaN without a model."""
        observations, model = convert_observations(vectors, 2, self._column_count), self.state.model
        if model is None or not len(observations):
            return np.full((len(observations), 2), np.nan)
        return self.to_pixels(model.predict(self.layout.extract_features(observations)))

    def to_pixels(self, gaze: FloatArray) -> FloatArray:
        """Convert (..., 2) from diagonals relative to the screen's centre to desktop pixels."""
        return self._centre_px + gaze * self.screen.diagonal

    @property
    def state(self) -> ModelState:
        return self._frozen_state or self._trainer.state

    @property
    def is_loading(self) -> bool:
        """Whether stored examples are still being learned. A freeze or a reset would wait for them."""
        return self._trainer.is_loading

    @property
    def learning(self) -> bool:
        """While False, the model is frozen and events are ignored."""
        return self._frozen_state is None

    @learning.setter
    def learning(self, enabled: bool) -> None:
        if not enabled and (self.is_loading or self.state.model is None):
            self.wait()
        self._frozen_state = None if enabled else self.state

    def status(self) -> Status:
        state, counts = self.state, self._event_counts
        estimate = state.model and state.model.get_estimate(self._latest_features)
        latest_time = self._history.latest_time
        deferred_time = self._deferred_events[0].t if self._deferred_events else latest_time
        return Status(
            learning=self.learning,
            usable=bool(estimate and estimate.usable),
            model_version=state.version,
            expected_error_px=estimate.error * self.screen.diagonal if estimate else math.nan,
            events_seen=counts["seen"],
            events_used=len(state.points),
            events_off_screen=counts["off_screen"],
            events_without_gaze=counts["without_gaze"],
            fault=self._trainer.fault or describe_clock_mismatch(deferred_time, latest_time),
            events_skipped=counts["skipped"],
        )

    def taught(self) -> FloatArray:
        """Return the training set's points, (n, 2) in screen fractions, without the hidden examples."""
        return self.state.points / self._screen_size + 0.5

    def reset(self, all_setups: bool = False) -> None:
        """Discard the model, and delete this setup's examples of every preset, or all, from the profile."""
        self._check_open()
        self._trainer.reset(all_setups)
        self._deferred_events, self._event_counts, self._column_count = [], Counter(), None
        self._frozen_state, self.profile_mismatch = self._frozen_state and self._trainer.state, ""
        if self._profile:
            self._profile.purge()

    def use_profile(self, profile: StrPath) -> None:
        """Save and close the profile, and continue with another. If either fails, nothing changes."""
        self._check_open()
        path = resolve_profile_path(profile)
        if self.profile_path and path.resolve() == self.profile_path.resolve():
            return
        previous, was_learning = self._trainer, self.learning
        previous.save()
        self._open_profile(profile, previous.state.version + 1)
        previous.close()
        self.learning = was_learning

    def rewind(self) -> None:
        """Discard the frame history and its clock, and keep the model."""
        self._history, self._deferred_events = FrameHistory(), []
        self._run_filter, self.echo_filter = ClickRunFilter(self.screen.diagonal), EchoFilter()

    def wait(self) -> None:
        """Block until every queued event is learned."""
        self._trainer.wait()

    def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._trainer.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open_profile(self, name: StrPath | Profile | None, model_version: int) -> None:
        """Start a trainer on `name`. On failure, no attribute has changed."""
        source = self.layout.source + ("" if self._preset.name == "default" else f"/{self._preset.name}")
        tag = f"{CACHE_VERSION} {__version__} {self.layout.version} {self._screen_size.round(3).tolist()}"
        with ExitStack() as stack:
            profile = (
                name if name is None or isinstance(name, Profile) else stack.enter_context(Profile(name))
            )
            counts = profile.count_examples() if profile else {}
            setup = select_setup(counts, source, self._setup_names)
            store = SetupStore(profile, source, setup, tag) if profile else None
            self._trainer = Trainer(
                self._preset, self.layout, self._screen_size, store, self._background, model_version
            )
            stack.pop_all()  # the trainer closes the profile
        self._profile, self.setup = profile, setup
        self.profile_path = profile.path if profile else None
        self.profile_mismatch = describe_mismatch(counts, source, setup)
        if self.profile_mismatch:
            logging.getLogger("pace_core.profiles").warning("%s", self.profile_mismatch)
        self._column_count, self._next_serial = self._trainer.column_count, self._trainer.next_serial
        self._select_candidates: SelectCandidates | None = None
        self._event_counts = Counter(skipped=profile.skipped_count if profile else 0)
        self._frozen_state = self._latest_features = None
        self.rewind()

    def _learn_event(self, event: Event) -> Sequence[Candidate]:
        if not self.learning:
            return ()
        is_click = event.kind not in (EventKind.KEY, EventKind.TARGET)
        position = event.x / self.screen.diagonal, event.y / self.screen.diagonal
        is_echo = is_click and self.echo_filter.is_echo(*position, event.t)
        window = None if is_echo else self._history.get_window(event.t)
        candidates = self._find_candidates(event.kind, window) if window else ()
        if is_click:
            self._trainer.hide_examples(
                self._run_filter.add_click(event, self._next_serial if candidates else None)
            )
        if window and candidates:
            serial, self._next_serial = self._next_serial, self._next_serial + 1
            self._trainer.submit_example(partial(self._create_example, serial, event, window, candidates))
        elif not is_echo:
            self._event_counts["without_gaze"] += 1
        return candidates

    def _find_candidates(self, kind: EventKind, window: Window) -> Sequence[Candidate]:
        if self._select_candidates is None:
            self._select_candidates = self._preset.create_selector(window.directions.shape[1])
        return tuple(self._select_candidates(kind, window))

    def _create_example(
        self, serial: int, event: Event, window: Window, candidates: Sequence[Candidate]
    ) -> TrainingExample:
        observations = np.array([candidate.compute_observation(window) for candidate in candidates])
        if byte_columns := self.layout.byte_columns:  # quantise as a profile does, so that a restart is equal
            observations[:, -byte_columns:] = observations[:, -byte_columns:].round().clip(0, 255)
        priors = np.array([candidate.prior for candidate in candidates])
        point = self.screen.to_fraction(event.x, event.y)
        return TrainingExample(
            serial, event.kind, point, observations, priors, byte_columns, event.is_volatile
        )

    def _check_open(self) -> None:
        if self._is_closed:
            raise PaceError("the engine is closed")
