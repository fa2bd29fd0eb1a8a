"""Gaze from two infrared cameras by support vector regression (Zhu, Ji and Bennett, ICPR 2006).

The modules here do no I/O. This namespace is the public interface (docs/infrared.md), so it also exports the
file readers of `pace_core.recordings.infrared`. Those and the engine are imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pace_core.infrared.adaptation import adapt, adaptation_point
from pace_core.infrared.eyes import find_eyes
from pace_core.infrared.geometry import RigGeometry
from pace_core.infrared.model import GazeModel
from pace_core.infrared.stereo import PinholeCamera, StereoRig
from pace_core.infrared.training import train

if TYPE_CHECKING:
    from pace_core.infrared.tracker import InfraredTracker as InfraredTracker
    from pace_core.recordings.infrared.calibration import read_rig as read_rig
    from pace_core.recordings.infrared.model_file import load_model as load_model
    from pace_core.recordings.infrared.model_file import save_model as save_model
    from pace_core.recordings.infrared.tables import read_looks as read_looks

_LAZY_MODULES = {
    "InfraredTracker": "infrared.tracker",
    "load_model": "recordings.infrared.model_file",
    "read_looks": "recordings.infrared.tables",
    "read_rig": "recordings.infrared.calibration",
    "save_model": "recordings.infrared.model_file",
}
__all__ = ["GazeModel", "PinholeCamera", "RigGeometry", "StereoRig"]
__all__ += ["adapt", "adaptation_point", "find_eyes", "train"]
__all__ += _LAZY_MODULES


def __getattr__(name: str) -> Any:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"pace_core.{_LAZY_MODULES[name]}"), name)
