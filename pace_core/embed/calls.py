"""The Python side of the functions of pace.h.

Libraries that are already compiled refer to `use_late_libraries` and `attach`, and define `lib.fail` and
`lib.MESSAGE_BYTES`, so these names must not change.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from typing import Any

import numpy as np

from pace_core.embed.structs import StructConverter, encode_text
from pace_core.engine import Engine
from pace_core.errors import InputError, LimitError, PaceError, ProfileError
from pace_core.learning.default.boosting import fit_residual_forests
from pace_core.signals.stationary import load_line_fit

# Handles are never reused, so a stale one cannot refer to another engine. They start above the small
# integers that an uninitialised variable tends to hold.
FIRST_HANDLE, HANDLE_STEP = 0x50ACE000, 16
MAX_ENGINES = 64  # each holds its own networks; more indicates a leak in the host


class HandleError(PaceError):
    """`handle` refers to no existing engine."""

    def __init__(self, handle: Any) -> None:
        super().__init__("the engine was destroyed or never created" if handle else "the engine is NULL")


# The first matching exception type selects the PACE_ERROR_ code.
ERROR_CODES = (
    (HandleError, "HANDLE"),
    (LimitError, "LIMIT"),
    (ProfileError, "PROFILE"),
    (PaceError, "ARGUMENT"),
    (MemoryError, "MEMORY"),
    (BaseException, "INTERNAL"),
)


class Callbacks:
    """One public method for each py_ function of entry.c. `attach` converts exceptions to error codes."""

    def __init__(self, ffi: Any, lib: Any) -> None:
        self._ffi, self._structs = ffi, StructConverter(ffi, lib)
        self._engines: dict[Any, tuple[Engine, threading.Lock]] = {}
        self._handles = count(FIRST_HANDLE, HANDLE_STEP)

    def create(self, config: Any, handle_pointer: Any) -> None:
        if not handle_pointer:
            raise InputError("the output parameter `engine` is NULL")
        if len(self._engines) >= MAX_ENGINES:
            raise LimitError(f"a process may have {MAX_ENGINES} engines at once: destroy one")
        engine = Engine(**self._structs.read_config(config))
        handle_pointer[0] = handle = self._ffi.cast("pace_engine *", next(self._handles))
        self._engines[handle] = engine, threading.Lock()

    def destroy(self, handle: Any) -> None:
        if (entry := self._engines.pop(handle, None)) is None:
            raise HandleError(handle)
        engine, lock = entry
        with lock:
            engine.close()

    def destroy_all(self) -> None:
        with ExitStack() as stack:
            for handle in list(self._engines):
                stack.callback(self.destroy, handle)

    def push_frame(self, handle: Any, frame: Any, sample: Any) -> None:
        with self._lock_engine(handle) as engine:
            self._structs.sample.validate(sample)  # before the frame changes the engine's state
            self._structs.write_sample(sample, engine.push_frame(*self._structs.read_frame(frame)))

    def push_event(self, handle: Any, kind: int, x: float, y: float, t: float) -> None:
        with self._lock_engine(handle) as engine:
            engine.push_event(self._structs.parse_event_kind(kind), x, y, t)

    def get_status(self, handle: Any, status: Any) -> None:
        with self._lock_engine(handle) as engine:
            self._structs.status.validate(status)
            self._structs.write_status(status, engine.status())

    def set_learning(self, handle: Any, enabled: int) -> None:
        with self._lock_engine(handle) as engine:
            engine.learning = bool(enabled)

    def reset(self, handle: Any) -> None:
        with self._lock_engine(handle) as engine:
            engine.reset()

    def rewind(self, handle: Any) -> None:
        with self._lock_engine(handle) as engine:
            engine.rewind()

    def wait(self, handle: Any) -> None:
        with self._lock_engine(handle) as engine:
            engine.wait()

    @contextmanager
    def _lock_engine(self, handle: Any) -> Iterator[Engine]:
        if (entry := self._engines.get(handle)) is None:
            raise HandleError(handle)
        engine, lock = entry
        with lock:
            if handle not in self._engines:  # destroyed while this thread waited for the lock
                raise HandleError(handle)
            yield engine


def use_late_libraries() -> None:
    """Initialise numba and LightGBM, which the engine loads lazily. Exit handlers run in reverse order, so a
    library first used after entry.c registered its handler would be destructed during a retrain."""
    load_line_fit()
    points = np.random.default_rng(0).random((32, 2))
    fit_residual_forests(points, points.astype(np.float32), -points, np.ones(len(points)))


def attach(ffi: Any, lib: Any) -> None:
    """Register each method of `Callbacks` as the body of its py_ function in the library's cffi module."""

    def invoke_callback(callback: Callable[..., None], *arguments: Any) -> int:
        try:
            callback(*arguments)
        except BaseException as error:
            code = next(name for error_type, name in ERROR_CODES if isinstance(error, error_type))
            message = str(error) if isinstance(error, PaceError) else f"{type(error).__name__}: {error}"
            return lib.fail(getattr(lib, f"PACE_ERROR_{code}"), encode_text(message, lib.MESSAGE_BYTES))
        return lib.PACE_OK

    callbacks = Callbacks(ffi, lib)
    for name in dir(lib):
        if name.startswith("py_"):
            body = partial(invoke_callback, getattr(callbacks, name.removeprefix("py_")))
            ffi.def_extern(name, error=lib.PACE_ERROR_INTERNAL)(body)
