"""Runs saved frames and events through an engine."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from pace_core.engine import Engine
from pace_core.engine_protocol import TrackingEngine
from pace_core.errors import InputError, ProfileError
from pace_core.files import StrPath
from pace_core.infrared.stereo import PinholeCamera, StereoRig
from pace_core.infrared.tracker import INFRARED_SOURCE, InfraredTracker
from pace_core.output_files import OutputFile, OutputKind
from pace_core.profiles.paths import resolve_profile_path
from pace_core.profiles.store import Profile
from pace_core.recordings.clock import compute_jump_shift
from pace_core.recordings.gaze_writer import GazeWriter
from pace_core.recordings.infrared.model_file import parse_model
from pace_core.recordings.sources import ReplaySource, list_input_files, play_steps
from pace_core.recordings.units import Units
from pace_core.samples import Reason, Sample, Status
from pace_core.screen import Screen

# Called with the number of processed frames and their expected total, which is 0 if unknown.
Progress = Callable[[int, int], None]
# Of the valid samples. A smaller fraction is usual while a new model is being validated.
UNUSABLE_WARNING_FRACTION = 0.25


@dataclass(frozen=True)
class SampleCounts:
    """Counts all samples by `reason`, and those that are valid but not usable by `unusable_reason`."""

    reasons: Counter[str] = field(default_factory=Counter)
    unusable_reasons: Counter[str] = field(default_factory=Counter)

    def add_sample(self, sample: Sample) -> None:
        self.reasons[sample.reason.value] += 1
        if sample.unusable_reason:
            self.unusable_reasons[sample.unusable_reason.value] += 1


@dataclass(frozen=True)
class ReplaySummary:
    """The field names are JSON keys. `reasons` and `unusable_reasons` are those of `SampleCounts`."""

    frames: int
    reasons: dict[str, int]
    unusable_reasons: dict[str, int]
    status: Status
    warnings: list[str]


@dataclass(frozen=True)
class Replay:
    """Iterates over one Sample per frame, deterministically and in constant memory.

    `source` is a recording, or a video with its `events` table (in `units`) and `screen`. `preset` and
    `landmarks` default to the recording's. Each frame is predicted from earlier events only, or with `refit`
    by the final model. The engine starts from `profile`, which is modified only with `teach`, or else from
    the recording's initial profile.
    """

    source: StrPath
    events: StrPath | None = None
    screen: Screen | None = None
    units: Units | None = None
    preset: str | None = None
    landmarks: str | None = None
    refit: bool = False
    profile: StrPath | None = None
    teach: bool = False
    setup: str | None = None

    def __iter__(self) -> Iterator[Sample]:
        with self._open_engine() as (source, engine):
            yield from self._generate_samples(source, engine, lambda done, total: None)

    @property
    def inputs(self) -> list[Path]:
        profile = None if self.profile is None else resolve_profile_path(self.profile)
        return [*list_input_files(self.source), *list_input_files(self.events), *list_input_files(profile)]

    def prepare_output(self, output: StrPath | None, force: bool = False) -> OutputFile:
        """Raise InputError if `output` is an input, or, unless `force`, an unrelated file."""
        path = None if output is None else Path(output)
        return OutputFile(path, OutputKind.GAZE, [Path(self.source)], self.inputs, force)

    def write(
        self, output: StrPath | None, progress: Progress = lambda done, total: None, force: bool = False
    ) -> ReplaySummary:
        """Write a gaze file atomically, or to standard output if `output` is None. See `prepare_output`."""
        output_file, counts = self.prepare_output(output, force), SampleCounts()
        with self._open_engine() as (source, engine), output_file.open() as file:
            writer, shift_s, previous_time = GazeWriter(file), 0.0, -math.inf
            for sample in self._generate_samples(source, engine, progress):
                shift_s, previous_time = shift_s + compute_jump_shift(previous_time, sample.t), sample.t
                writer.write(replace(sample, t=sample.t + shift_s) if shift_s else sample)
                counts.add_sample(sample)
            warnings = source.warnings + list_warnings(engine, counts)
            status = engine.status()
        if self.events is None and self.profile is None and not source.path.is_dir():
            warnings.append(
                f"no clicks were given: use --events, or save them as {source.path.stem}.events.csv"
            )
        return ReplaySummary(
            counts.reasons.total(), dict(counts.reasons), dict(counts.unusable_reasons), status, warnings
        )

    def _generate_samples(
        self, source: ReplaySource, engine: TrackingEngine, progress: Progress
    ) -> Iterator[Sample]:
        passes = (False, True) if self.refit else (False,)
        processed_count = 0
        for frozen in passes:
            if frozen:
                engine.learning = False
                engine.rewind()
            # With `teach`, a recorded reset would erase the user's real profile.
            for sample in play_steps(source, engine, frozen=frozen, allow_reset=not self.teach):
                progress(processed_count := processed_count + 1, len(passes) * source.frames.frame_count)
                if frozen == self.refit:
                    yield sample

    @contextmanager
    def _open_engine(self) -> Iterator[tuple[ReplaySource, TrackingEngine]]:
        source = ReplaySource(self.source, self.events, self.screen, self.units)
        is_infrared = source.parameters.get("tracker") == "infrared"
        path = source.profile if self.profile is None else resolve_profile_path(self.profile)
        setup = source.setup if self.setup is None else self.setup
        with ExitStack() as stack:
            profile: Path | Profile | None = path
            if path is not None and not (self.teach and self.profile is not None):
                if not path.is_file():
                    raise ProfileError(f"there is no profile {path}: add --teach to create it")
                profile = stack.enter_context(Profile(path, temporary=True))
                setups = sorted(
                    {name for tracker, name in profile.count_examples() if tracker != INFRARED_SOURCE}
                )
                if setups and setup not in setups and not is_infrared:
                    if len(setups) > 1 or self.setup is not None:
                        choices = " or ".join(map(repr, setups))
                        raise ProfileError(f"{path} has no setup {setup!r}: give --setup with {choices}")
                    setup = setups[0]
            engine: Engine | InfraredTracker
            if is_infrared:
                engine = self._create_infrared_tracker(source, profile)
            else:
                preset = self.preset or str(source.parameters["preset"])
                landmarks = self.landmarks or str(source.parameters["landmarks"])
                engine = Engine(source.screen, profile, preset, False, landmarks=landmarks, setup=setup)
            with engine:
                yield source, engine

    def _create_infrared_tracker(
        self, source: ReplaySource, profile: Path | Profile | None
    ) -> InfraredTracker:
        if self.preset or self.landmarks or self.setup is not None:
            raise InputError(f"{source.path} is infrared: omit --preset, --landmarks and --setup")
        try:
            model, rig, eye = (source.parameters[name] for name in ("model", "rig", "eye"))
            model, rig = parse_model(model), _parse_rig(rig)
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{source.path} has a damaged infrared model or rig: {error!r:.120}") from None
        return InfraredTracker(source.screen, model, rig, eye=eye, profile=profile, background=False)


def list_warnings(engine: TrackingEngine, counts: SampleCounts) -> list[str]:
    """Return the causes of missing or unusable gaze in a finished run."""
    status, reasons = engine.status(), counts.reasons
    warnings = [status.fault] if status.fault else []
    if count := status.events_off_screen:
        warnings.append(f"{count} of {status.events_seen} events lie off the screen and were ignored")
    if isinstance(engine, InfraredTracker):
        warnings += engine.warnings
        if count := engine.out_of_range_count:
            warnings.append(f"in {count} samples the head was far from where the model was trained")
        elif not reasons[Reason.OK]:
            warnings.append("the eye was never measured: check the camera order, calibration and light")
    elif reasons[Reason.NO_FACE] == reasons.total():
        warnings.append("no face was found in any frame")
    elif not reasons[Reason.OK]:
        warnings.append(f"no frame has gaze: {status.events_used} usable events are too few to learn from")
    if (count := counts.unusable_reasons.total()) > UNUSABLE_WARNING_FRACTION * reasons[Reason.OK]:
        advice = Reason(counts.unusable_reasons.most_common(1)[0][0]).advice
        proportion = f"{count:,} of {reasons[Reason.OK]:,} samples with gaze"
        warnings.append(f"{proportion} are not usable, most often because {advice}")
    return warnings


def _parse_rig(content: dict[str, Any]) -> StereoRig:
    shapes = {"matrix": (3, 3), "distortion": (-1,), "rotation": (3, 3), "translation": (3,)}
    first, second = (
        PinholeCamera(*(np.array(content[camera][name], float).reshape(shapes[name]) for name in shapes))
        for camera in ("first", "second")
    )
    if not {len(first.distortion), len(second.distortion)} <= {4, 5, 8, 12, 14}:
        raise ValueError("OpenCV has no distortion model of this length")
    return StereoRig(first, second)  # the frame sizes were checked during the recording
