"""PACE: a webcam eye tracker that calibrates itself from ordinary clicks and typing."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from pace_core.errors import InputError, LimitError, PaceError, ProfileError
from pace_core.samples import Event, EventKind, HeadPose, Reason, Sample, Status
from pace_core.screen import Screen

if TYPE_CHECKING:
    from pace_core.engine import Engine, FeatureEngine
    from pace_core.jpeg import JpegFrame
    from pace_core.layout import Layout
    from pace_core.learning.calibrator import Calibrator

__version__ = "0.1.0"
__all__ = [
    "Calibrator",
    "Engine",
    "Event",
    "EventKind",
    "FeatureEngine",
    "HeadPose",
    "InputError",
    "JpegFrame",
    "Layout",
    "LimitError",
    "PaceError",
    "ProfileError",
    "Reason",
    "Sample",
    "Screen",
    "Status",
]

# Imported on first access, so that a client or `pace --help` does not load NumPy and the neural networks.
_LAZY_EXPORTS = {
    "Calibrator": "learning.calibrator",
    "Engine": "engine",
    "FeatureEngine": "engine",
    "JpegFrame": "jpeg",
    "Layout": "layout",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_EXPORTS:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if find_spec(f"{__name__}._native") is None:
        raise PaceError(
            f"Python found the unbuilt source in {__path__[0]}: run pip install -e . in the checkout, "
            "or start Python in another directory"
        )
    return getattr(import_module(f"{__name__}.{_LAZY_EXPORTS[name]}"), name)
