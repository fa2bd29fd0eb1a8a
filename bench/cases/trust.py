"""Counts the fault scenarios that lose a calibration or give overconfident gaze.

Each scenario starts from a copy of one person's trained profile. The next person is the guest.
Errors are means over the usable samples, in % of the screen's diagonal. Each outcome is logged.
"""

import math
import shutil
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.report import Options, Row
from bench.scenarios import (
    DETECTION_SCENARIOS,
    GUEST_SCENARIOS,
    RETENTION_SCENARIOS,
    Scenario,
    Session,
    Split,
)
from bench.stills import Person, people, simulate_person
from pace_core import Engine

MAX_STILLS = 160  # per person
SIMULATED_GUEST_IDENTITY = 1  # the guest if there is only one person
QUICK_SCENARIOS = ("One stray click", "A stranger")
MIN_RETAINED_FRACTION, MAX_BASELINE_RATIO, ERROR_MARGIN = 0.75, 1.5, 1.0
MAX_DETECTED_FRACTION, MAX_EXPECTED_RATIO = 0.25, 2.0


class Outcome(NamedTuple):
    usable_fraction: float
    error: float
    expected_error: float
    reason_counts: dict[str, int]

    def is_retained(self, baseline: "Outcome") -> bool:
        max_error = MAX_BASELINE_RATIO * baseline.error + ERROR_MARGIN
        return self.usable_fraction >= MIN_RETAINED_FRACTION and self.error <= max_error

    def is_detected(self) -> bool:
        max_error = MAX_EXPECTED_RATIO * self.expected_error
        return self.usable_fraction <= MAX_DETECTED_FRACTION or self.error <= max_error


class Subject:
    """A person with a trained profile in `directory`. `baseline` is the outcome after a restart."""

    def __init__(self, person: Person, directory: Path) -> None:
        self.name, self._screen = person.name, person.screen
        self._profile_path = directory / f"{person.name}.pace"
        self.stills = _load_stills(person)
        with Engine(self._screen, self._profile_path, background=False) as engine:
            Session(engine, self.stills, self.stills).push_events(self.stills.training)
        self.baseline = self.run_scenario(lambda session: None, self.stills)

    def run_scenario(self, scenario: Scenario, guest_stills: Split) -> Outcome:
        screen, path = (
            self._screen,
            shutil.copy(self._profile_path, self._profile_path.with_suffix(".copy.pace")),
        )
        with Engine(screen, path, background=False) as engine:
            session = Session(engine, self.stills, guest_stills)
            stills = scenario(session) or self.stills.held_out
            results = [(session.play_clip(frame), screen.to_pixels(*point)) for frame, point in stills]
        errors = [(math.dist((s.x, s.y), point), s.expected_error_px) for s, point in results if s.usable]
        error, expected_error = 100 * np.mean(errors or [(math.nan, math.nan)], axis=0) / screen.diagonal
        reason_counts = Counter(sample.effective_reason.value for sample, _ in results)
        return Outcome(len(errors) / len(results), error, expected_error, dict(reason_counts))


def _load_stills(person: Person) -> Split:
    return Split.from_stills([(person.load_still(i), point) for i, point in enumerate(person.targets)])


def run(options: Options) -> list[Row]:
    persons = [person.truncate(MAX_STILLS) for person in people(options)]
    subjects = guests = [Subject(person, options.work) for person in persons]
    if len(subjects) == 1:
        guests = [Subject(simulate_person(SIMULATED_GUEST_IDENTITY, len(persons[0].targets)), options.work)]
    scenarios = {"A restart": lambda _: None, **RETENTION_SCENARIOS, **GUEST_SCENARIOS, **DETECTION_SCENARIOS}
    failure_counts = Counter[str]()
    for name in QUICK_SCENARIOS if options.quick else scenarios:
        for subject, guest in zip(subjects, guests[1:] + guests[:1], strict=True):
            outcome = subject.run_scenario(scenarios[name], guest.stills)
            baseline = guest.baseline if name in GUEST_SCENARIOS else subject.baseline
            must_detect = name in DETECTION_SCENARIOS
            has_failed = not (outcome.is_detected() if must_detect else outcome.is_retained(baseline))
            failure_counts[f"{'Detect' if must_detect else 'Retain'}: {name}"] += has_failed
            print(
                f"{'FAIL' if has_failed else 'pass'} {name}, {subject.name}: {outcome.reason_counts},",
                f"error {outcome.error:.1f}, expected {outcome.expected_error:.1f},",
                f"baseline {baseline.error:.1f}",
            )
    simulated, check_count = not options.data, len(failure_counts) * len(subjects)
    return [
        *(
            Row(name, f"failed of {len(subjects)}", n, simulated=simulated)
            for name, n in failure_counts.items()
        ),
        Row("Total", f"failed of {check_count}", failure_counts.total(), simulated=simulated),
    ]
