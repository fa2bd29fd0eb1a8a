"""A simulated user and webcam, for the demo, the tests and the benchmarks. See docs/benchmarks.md."""

from pace_core.simulation.face import Face, Head
from pace_core.simulation.saving import write_recording, write_video
from pace_core.simulation.user import FrameTruth, RenderedFrame, SimulatedUser
from pace_core.simulation.webcam import Webcam

__all__ = [
    "Face",
    "FrameTruth",
    "Head",
    "RenderedFrame",
    "SimulatedUser",
    "Webcam",
    "write_recording",
    "write_video",
]
