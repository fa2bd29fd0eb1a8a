"""The page's calibration and validation. The daemon selects, times and measures the targets."""

import random
from collections.abc import Awaitable, Callable, Mapping
from datetime import UTC, datetime
from typing import Any

from pace_core.errors import InputError
from pace_core.live.hub import Hub
from pace_core.samples import Reason
from pace_core.serve.quality import summarise_targets
from pace_core.serve.targets import Point, TargetTrainer, measure_target

# Takes a point, its duration in seconds and the run's target count. Returns once the target is displayed.
ShowTarget = Callable[[Point, float, int], Awaitable[None]]

# Settle and dwell times. A saccade to a target starts after about 0.25 s, and its correction 0.25 s later.
CALIBRATION_TIMES_S = (0.5, 0.5)
# Validation also waits for the output filter, and needs more samples to estimate the precision.
VALIDATION_TIMES_S = (0.8, 1.0)
CALIBRATION_MARGIN = 0.05  # screen fraction that keeps a whole target visible
# Centre and corners, then edges, then diagonals: the standard 5, 9 and 13-point layouts are prefixes.
VALIDATION_POINTS: list[Point] = [
    *[(0.5, 0.5), (0.12, 0.12), (0.88, 0.12), (0.12, 0.88), (0.88, 0.88)],
    *[(0.5, 0.12), (0.12, 0.5), (0.88, 0.5), (0.5, 0.88)],
    *[(0.31, 0.31), (0.69, 0.31), (0.31, 0.69), (0.69, 0.69)],
]
# Minimum, default and maximum for each mode.
TARGET_COUNTS = {"calibrate": (5, 20, 200), "validate": (1, len(VALIDATION_POINTS), len(VALIDATION_POINTS))}
# The R2 low-discrepancy sequence (inverse powers of the plastic number) covers a square evenly at any length.
R2_STEP = (0.7548776662, 0.5698402910)


def resolve_target_count(mode: str, requested: object = None) -> int:
    """Return `requested` as an integer, or the mode's default for None. Raise InputError if out of range."""
    if mode not in TARGET_COUNTS:
        raise InputError(f"mode must be calibrate or validate, not {mode!r:.40}")
    minimum, default, maximum = TARGET_COUNTS[mode]
    text = str(default if requested is None else requested)
    if text not in map(str, range(minimum, maximum + 1)):
        raise InputError(f"pace {mode} shows {minimum} to {maximum} targets, not {text:.40}")
    return int(text)


def check_preconditions(mode: str, status: Mapping[str, Any]) -> None:
    """Raise InputError if a daemon with this `status` cannot complete a run in `mode`."""
    if status["paused"]:
        raise InputError("the daemon is paused: run pace resume")
    if mode == "validate" and status["expected_error_px"] is None:
        raise InputError("there is no model to validate yet: run pace calibrate, or click for a while")
    if mode == "calibrate" and status["frozen_by_clients"]:
        raise InputError("the model is frozen while a client records or validates: wait until it has ended")
    if mode == "calibrate" and not status["learning"]:
        raise InputError("learning is off: run pace learning on")


async def run_targets(hub: Hub, mode: str, count: int, show_target: ShowTarget) -> dict[str, Any]:
    """Return the run's JSON-serialisable result."""
    await hub.wait_for_requests()
    check_preconditions(mode, hub.get_status())
    result = await (_run_calibration if mode == "calibrate" else _run_validation)(hub, count, show_target)
    reason = hub.get_status()["unusable_reason"]
    # The result itself describes the model, so `learning` adds nothing.
    result["advice"] = "" if reason in (None, Reason.LEARNING) else reason.advice
    return result | {"time": datetime.now(UTC).isoformat(timespec="seconds")}


def generate_calibration_points(count: int) -> list[Point]:
    """Return the centre, the corners in random order, and an R2 sequence from a random start."""
    x, y = random.random(), random.random()
    points = [(0.5, 0.5), *random.sample([(0, 0), (1, 0), (0, 1), (1, 1)], 4)]
    points += [((x + n * R2_STEP[0]) % 1, (y + n * R2_STEP[1]) % 1) for n in range(count - len(points))]
    scale = 1 - 2 * CALIBRATION_MARGIN
    return [(CALIBRATION_MARGIN + x * scale, CALIBRATION_MARGIN + y * scale) for x, y in points]


async def _run_calibration(hub: Hub, count: int, show_target: ShowTarget) -> dict[str, Any]:
    trainer = TargetTrainer(hub)
    for point in generate_calibration_points(count):
        await show_target(point, sum(CALIBRATION_TIMES_S), count)
        await measure_target(hub, point, *CALIBRATION_TIMES_S)
        check_preconditions("calibrate", hub.get_status())
        trainer.add_target(point)
    if not (accepted_count := await trainer.wait_for_training()):
        raise InputError("no gaze was detected at any target: check the camera with pace doctor")
    model_status = _select_status(hub, "events_used", "usable", "expected_error_px", "expected_error_deg")
    return {"targets_shown": count, "targets_learned": accepted_count} | model_status


async def _run_validation(hub: Hub, count: int, show_target: ShowTarget) -> dict[str, Any]:
    centre, *others = VALIDATION_POINTS[:count]
    targets = []
    with hub.freeze_learning():
        for point in (centre, *random.sample(others, len(others))):
            await show_target(point, sum(VALIDATION_TIMES_S), count)
            targets.append(await measure_target(hub, point, *VALIDATION_TIMES_S))
        model_status = _select_status(hub, "model_version", "events_used", "expected_error_px")
    rate_hz = sum(target.samples for target in targets) / (count * VALIDATION_TIMES_S[1])
    return summarise_targets(targets, hub.screen) | model_status | {"rate_hz": rate_hz}


def _select_status(hub: Hub, *keys: str) -> dict[str, Any]:
    status = hub.get_status()
    return {key: status[key] for key in keys}
