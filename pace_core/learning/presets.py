"""A preset selects the parts that the one pipeline runs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from pace_core.arrays import FloatArray
from pace_core.errors import InputError
from pace_core.layout import Layout
from pace_core.learning.candidates import SelectCandidates
from pace_core.learning.default.candidates import CandidateSelector
from pace_core.learning.default.learner import DefaultLearner
from pace_core.learning.learner import Learner
from pace_core.learning.paper.candidates import LastPeriodSelector, select_last_frame
from pace_core.learning.paper.learner import BatchLearner


@dataclass(frozen=True)
class Preset:
    name: str
    create_selector: Callable[[int], SelectCandidates]  # from the number of direction columns
    create_learner: Callable[[Layout, FloatArray], Learner]  # from the screen's size, (2,) in diagonals
    geometric: bool  # whether a webcam's features are the paper's 12


PRESETS = (
    Preset("default", CandidateSelector, DefaultLearner, geometric=False),
    Preset("paper", LastPeriodSelector, BatchLearner, geometric=True),
    Preset("naive", lambda _: select_last_frame, partial(BatchLearner, threshold=math.inf), geometric=True),
)


def get_preset(name: str) -> Preset:
    for preset in PRESETS:
        if preset.name == name:
            return preset
    raise InputError(f"unknown preset {name!r}: use one of {', '.join(preset.name for preset in PRESETS)}")
