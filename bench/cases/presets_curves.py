"""The paper's Figure 7: error and correlation against the number of events, for each preset."""

import numpy as np

from bench.clicks import (
    ClickSession,
    compute_mean_error,
    load_click_sessions,
    predict_test_fixations,
    simulate_session,
)
from bench.protocol import ERROR_UNIT, score
from bench.report import Options, Row
from bench.stills import people
from pace_core.learning.paper.learner import BATCH_SIZE

BASELINE_PRESETS = ("paper", "naive")
# The paper's curves end at 1,500 events. No recording has that many, so a long simulated session is used.
BATCH_COUNT, LONG_SESSION_S = 10, 3000
LONG_CHECKPOINTS = tuple(BATCH_SIZE * batch for batch in range(1, BATCH_COUNT + 1))
SHORT_CHECKPOINTS = (50, 100, 150, 200, 250)


def run(options: Options) -> list[Row]:
    if options.quick:
        return _measure_click_curves(
            "Clicks", load_click_sessions(options), SHORT_CHECKPOINTS[1:2], not options.data
        )
    long_session = simulate_session(0, LONG_SESSION_S)
    rows = _measure_click_curves("Simulated clicks", [long_session], LONG_CHECKPOINTS, simulated=True)
    if options.data:
        rows += _measure_click_curves(
            "Clicks", load_click_sessions(options), SHORT_CHECKPOINTS, simulated=False
        )
        rows += _measure_still_curves(options)
    return rows


def _measure_click_curves(
    label: str, sessions: list[ClickSession], checkpoints: tuple[int, ...], simulated: bool
) -> list[Row]:
    """Use only sessions that reach the last checkpoint, so that all points average over the same ones."""
    sessions = [session for session in sessions if len(session.training_events) >= checkpoints[-1]]
    if not sessions:
        raise RuntimeError(f"{label}: no session has {checkpoints[-1]} training clicks")
    curves = {
        preset: np.mean([_compute_curve(session, preset, checkpoints) for session in sessions], axis=0)
        for preset in ("default", *BASELINE_PRESETS)
    }
    measures = (("error", "px"), ("correlation in x", "r"), ("correlation in y", "r"))
    return [
        Row(
            f"{label}, {measure} after {click_count}",
            unit,
            float(curves["default"][index, column]),
            f"{preset} preset",
            float(curves[preset][index, column]),
            simulated,
        )
        for column, (measure, unit) in enumerate(measures)
        for preset in BASELINE_PRESETS
        for index, click_count in enumerate(checkpoints)
    ]


def _compute_curve(session: ClickSession, preset: str, checkpoints: tuple[int, ...]) -> list[list[float]]:
    """Return [mean error in pixels, correlation in x, correlation in y] for each checkpoint."""
    true_points, predictions = predict_test_fixations(session, preset, checkpoints)
    return [
        [compute_mean_error(true_points, points), *map(_compute_correlation, true_points.T, points.T)]
        for points in predictions.values()
    ]


def _compute_correlation(true_values: np.ndarray, predictions: np.ndarray) -> float:
    """Return Pearson's r for two arrays of shape (n,), or 0 if `predictions` is constant."""
    return float(np.corrcoef(true_values, predictions)[0, 1]) if np.ptp(predictions) else 0.0


def _measure_still_curves(options: Options) -> list[Row]:
    """Return the mean error per batch of real face images, for the person with the most stills."""
    person = max(people(options), key=lambda person: len(person.targets))
    batch_count = min(BATCH_COUNT, len(person.targets) // BATCH_SIZE)
    curves = {
        preset: score(person, preset).errors[: batch_count * BATCH_SIZE].reshape(-1, BATCH_SIZE).mean(axis=1)
        for preset in ("default", *BASELINE_PRESETS)
    }
    return [
        Row(
            f"Stills {batch * BATCH_SIZE + 1}–{(batch + 1) * BATCH_SIZE}",
            ERROR_UNIT,
            float(curves["default"][batch]),
            f"{preset} preset",
            float(curves[preset][batch]),
        )
        for preset in BASELINE_PRESETS
        for batch in range(batch_count)
    ]
