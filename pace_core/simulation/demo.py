"""Runs the engine on a simulated user's frames and clicks, and measures its error."""

import math
import statistics
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pace_core.engine import Engine
from pace_core.errors import InputError
from pace_core.output_files import OutputFile, OutputKind
from pace_core.recordings.gaze_writer import GazeWriter
from pace_core.recordings.recording import RecordingWriter
from pace_core.samples import Sample
from pace_core.screen import Screen
from pace_core.simulation.user import SimulatedUser

SCREEN = Screen(1920, 1080, size_mm=(531, 299), distance_mm=600)
FIRST_STAGE_CLICKS = 5  # the error falls fastest at first, so each later stage doubles the click count
MAX_CLICKS = 10_000


@dataclass(frozen=True)
class DemoStage:
    """Statistics of the frames from the previous stage up to click number `clicks`, at time `t` in s.
    Errors are means over the valid frames, or NaN; `expected_error_px` is the engine's own estimate."""

    clicks: int
    t: float
    valid_share: float
    usable_share: float
    error_px: float
    error_deg: float
    expected_error_px: float


def run_demo(
    clicks: int, seed: int = 0, record: Path | None = None, gaze_file: Path | None = None, force: bool = False
) -> Iterator[DemoStage]:
    """Yield each stage as it ends. Write a recording to `record`, and the samples as CSV to `gaze_file`."""
    if not 1 <= clicks <= MAX_CLICKS:
        raise InputError(f"the demo takes 1 to {MAX_CLICKS} clicks, not {clicks}")
    if record and gaze_file and gaze_file.resolve().is_relative_to(record.resolve()):
        raise InputError(f"the recording has its own gaze.csv: put {gaze_file} outside {record}")
    output = OutputFile(gaze_file, OutputKind.GAZE, ["demo"], force=force)
    shots = SimulatedUser(SCREEN, seed).frames()
    with ExitStack() as stack:
        gaze_writer = GazeWriter(stack.enter_context(output.open())) if gaze_file else None
        recording = stack.enter_context(RecordingWriter(record, SCREEN, simulated=True)) if record else None
        engine = stack.enter_context(Engine(SCREEN, background=False))
        click_count = 0
        while click_count < clicks:
            stage_end, results = min(max(2 * click_count, FIRST_STAGE_CLICKS), clicks), []
            while click_count < stage_end:
                shot = next(shots)
                sample = engine.push_frame(shot.frame, shot.t)
                results.append((sample, math.dist((sample.x, sample.y), shot.gaze)))
                if gaze_writer:
                    gaze_writer.write(sample)
                if recording:
                    recording.add_frame(shot.frame, shot.t)
                    recording.add_sample(sample)
                for event in shot.events:
                    engine.push_event(event.kind, event.x, event.y, event.t)
                    click_count += 1
                    if recording:
                        recording.add_event(event)
            yield summarise_stage(click_count, results)


def summarise_stage(click_count: int, results: list[tuple[Sample, float]]) -> DemoStage:
    """`results` has each frame's sample and its true error in px."""
    valid = [(error, sample.expected_error_px) for sample, error in results if sample.valid]
    error_px, expected_px = map(statistics.fmean, zip(*valid, strict=True)) if valid else (math.nan, math.nan)
    shares = len(valid) / len(results), sum(sample.usable for sample, _ in results) / len(results)
    last_sample, _ = results[-1]
    return DemoStage(click_count, last_sample.t, *shares, error_px, SCREEN.to_degrees(error_px), expected_px)
