"""The callbacks in this process, with a mock engine."""

from types import SimpleNamespace
from unittest.mock import Mock

import cffi
import pytest

from pace_core.embed import calls
from pace_core.embed.library import read_declarations


def create_mock_engine(monkeypatch):
    """Return the callbacks, the handle of an engine that they created, and that engine's mock."""
    ffi, engine = cffi.FFI(), Mock()
    ffi.cdef(read_declarations())
    monkeypatch.setattr(calls, "Engine", Mock(return_value=engine))
    callbacks, handle_pointer = calls.Callbacks(ffi, ffi.dlopen(None)), ffi.new("pace_engine **")
    callbacks.create(ffi.new("pace_config *", (ffi.sizeof("pace_config"), 800, 600)), handle_pointer)
    return callbacks, handle_pointer[0], engine


def test_call_that_acquires_the_lock_after_destroy_is_rejected(monkeypatch):
    waiting_actions = []

    class InterleavingLock:
        """Runs the actions of another thread while the caller waits to acquire it."""

        def __enter__(self):
            while waiting_actions:
                waiting_actions.pop()()

        def __exit__(self, *_):
            return False

    monkeypatch.setattr(calls, "threading", SimpleNamespace(Lock=InterleavingLock))
    callbacks, handle, engine = create_mock_engine(monkeypatch)

    waiting_actions.append(lambda: callbacks.destroy(handle))
    with pytest.raises(calls.HandleError, match="destroyed"):
        callbacks.reset(handle)
    assert [name for name, *_ in engine.method_calls] == ["close"]


@pytest.mark.parametrize("method_name", ["reset", "rewind", "wait"])
def test_callback_calls_the_engine_method_of_the_same_name(monkeypatch, method_name):
    callbacks, handle, engine = create_mock_engine(monkeypatch)
    getattr(callbacks, method_name)(handle)
    assert engine.method_calls == [(method_name, (), {})]
