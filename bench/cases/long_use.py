"""The time and memory of a refit after many events, on two simulated features."""

import tracemalloc

import numpy as np

from bench.report import Options, Row
from bench.timing import interleaved
from pace_core import EventKind, Layout
from pace_core.learning.default.learner import DefaultLearner
from pace_core.training_example import TrainingExample

EVENT_COUNTS, QUICK_EVENT_COUNTS = (10_000, 100_000), (40, 60)
OUTLIER_RATE = 0.2


def run(options: Options) -> list[Row]:
    rng, rows, learned_count = np.random.default_rng(0), [], 0
    learner = DefaultLearner(Layout(), np.array([16, 9]) / np.hypot(16, 9))
    for event_count in QUICK_EVENT_COUNTS if options.quick else EVENT_COUNTS:
        for serial in range(learned_count, event_count):
            point = rng.random(2)
            gaze = rng.random(2) if rng.random() < OUTLIER_RATE else rng.normal(point, 0.02)
            features = gaze[None].astype(np.float32)
            learner.learn(
                TrainingExample(serial, EventKind.CLICK, tuple(point), features, np.ones(1)), features, True
            )
        learned_count = event_count
        seconds = interleaved({"refit": learner.refit}, 1 if options.quick else 7)["refit"]
        tracemalloc.start()
        learner.refit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows += [
            Row(f"Training set after {event_count} events", "events", len(learner.points), simulated=True),
            Row(f"Full refit after {event_count} events", "CPU ms", 1000 * seconds, simulated=True),
            Row(f"Memory of a full refit after {event_count} events", "MiB", peak / 2**20, simulated=True),
        ]
    return rows
