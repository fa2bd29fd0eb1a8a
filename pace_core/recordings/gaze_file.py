"""Reads a gaze file: PACE's own, a plain `t,x,y` table, or another tracker's export."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from pace_core.errors import InputError
from pace_core.files import StrPath
from pace_core.recordings import clock
from pace_core.recordings.events import EventLog, create_log, log_format
from pace_core.recordings.formats.catalog import PLAIN
from pace_core.recordings.formats.declaration import FALSE
from pace_core.recordings.formats.detection import read_gaze_table
from pace_core.recordings.formats.reader import FormatReader
from pace_core.recordings.recording import GAZE_FILE, Recording
from pace_core.recordings.tables import Column, Table
from pace_core.recordings.text_file import TextFile
from pace_core.recordings.units import Units
from pace_core.samples import NO_FIXATION, Reason
from pace_core.screen import Screen

UNKNOWN_LOSS_REASON = "lost"
UNUSABLE_LOSS_REASON = "unusable"  # of the samples that `Gaze.exclude_unusable` removed
UNKNOWN_UNUSABLE_REASON = "unknown"
_ADVICE = {reason.value: reason.advice for reason in Reason if reason is not Reason.OK}
_LOSS_REASONS = {reason.value: reason.value for reason in (Reason.NO_FACE, Reason.BLINK, Reason.LEARNING)}
_OWN_COLUMNS = (
    Column("reason", is_text=True, required=False),
    Column("usable", is_text=True, required=False),
    Column("unusable_reason", is_text=True, required=False),
    Column("fixation", required=False, allow_missing=True),
    Column("expected_error_px", required=False, allow_missing=True),
)


@dataclass(frozen=True)
class Gaze:
    """Samples sorted by time. Arrays have shape (n,): `t` in seconds, `x` and `y` in desktop pixels or NaN.

    `reason` holds `Reason` values, or UNKNOWN_LOSS_REASON if the file states none. `fixation` holds ids, with
    NO_FIXATION between fixations. It and `expected_error_px` are None for a file without that column.
    `unusable_reason` says why a sample with a point is not usable, and is "" for other samples. It is None
    for a file without the column `usable`. If `has_reasons`, the file marks its blinks. `has_joined_clocks`
    is true if its clock restarted, so that `t` differs from its times.
    """

    t: np.ndarray
    x: np.ndarray
    y: np.ndarray
    reason: np.ndarray
    fixation: np.ndarray | None = None
    expected_error_px: np.ndarray | None = None
    screen: Screen | None = None
    has_reasons: bool = False
    log: EventLog = field(default_factory=EventLog)
    simulated: bool = False
    unusable_reason: np.ndarray | None = None
    excludes_unusable: bool = False
    has_joined_clocks: bool = False

    @cached_property
    def valid(self) -> np.ndarray:
        return ~np.isnan(self.x)

    @cached_property
    def step_s(self) -> float:
        """The median positive interval between samples, in seconds; 0 if all times are equal."""
        steps = np.diff(self.t)
        return float(np.median(steps[steps > 0])) if steps.any() else 0.0

    @cached_property
    def unusable_counts(self) -> Counter[str]:
        reasons = self.unusable_reason
        return Counter(() if reasons is None else reasons[reasons != ""])

    def exclude_unusable(self) -> "Gaze":
        """Return a copy in which each unusable sample is lost, with UNUSABLE_LOSS_REASON."""
        if self.unusable_reason is None:
            return self
        is_unusable = self.unusable_reason != ""
        lost_values = dict(
            x=np.nan, y=np.nan, reason=UNUSABLE_LOSS_REASON, fixation=NO_FIXATION, expected_error_px=np.nan
        )
        columns: dict[str, Any] = {
            name: np.where(is_unusable, np.array(value, column.dtype), column)
            for name, value in lost_values.items()
            if (column := getattr(self, name)) is not None
        }
        return replace(self, excludes_unusable=True, **columns)

    def summarise_unusable(self) -> dict[str, Any]:
        """Return the JSON keys that count unusable samples; none for a file without the column `usable`."""
        if self.unusable_reason is None:
            return {}
        return {
            "unusable_samples": self.unusable_counts.total(),
            "unusable_reasons": dict(self.unusable_counts),
            "unusable_excluded": self.excludes_unusable,
        }

    def describe_unusable(self) -> str:
        """Return how many samples are not usable and why, for the user; empty if there are none."""
        if not (count := self.unusable_counts.total()):
            return ""
        total = int(self.valid.sum()) + count * self.excludes_unusable
        ranking = self.unusable_counts.most_common()
        reasons = ", ".join(f"{reason} {reason_count:,}" for reason, reason_count in ranking)
        treatment = "are left out" if self.excludes_unusable else "are included as ordinary gaze"
        cause = f". Most often, {advice}" if (advice := _ADVICE.get(ranking[0][0])) else ""
        return f"{count:,} of {total:,} samples with gaze are not usable ({reasons}), and {treatment}{cause}"


def read_gaze(
    path: StrPath,
    screen: Screen | None = None,
    units: Units | None = None,
    *,
    span: tuple[float, float] | None = None,
    recorded: bool = False,
    recording_name: str | None = None,
) -> Gaze:
    """Read a gaze file with its markers and clicks, or a directory's `gaze.csv` with its screen and log.

    Times outside `span`, the start and end of other gaze in seconds, are rejected. A `recorded` file, which
    RecordingWriter wrote, may have backward clock jumps and end in a partial line. `recording_name` selects
    one participant or recording of a file that holds several.
    """
    path, units = Path(path), units or Units()
    if path.is_dir():
        return _read_directory(Recording(path, units), screen, span, recording_name)
    format, table = read_gaze_table(TextFile(path, drop_partial_line=recorded), _OWN_COLUMNS)
    is_own = "reason" in table
    reader = FormatReader(format, table, screen, units, recording_name, is_own)
    if not len(table := reader.samples):
        raise InputError(f"{path} holds no samples")
    reader.units.check_rate(table)
    if span is not None:
        reader.units.check_span(table, span, "the gaze", unit_known=True)
    if not is_own:
        reader.join_clocks()
    t = reader.t + clock.compute_shifts(reader.t) if recorded else reader.t
    x, y, is_blink = reader.read_gaze()
    is_lost = np.isnan(x)
    reason = np.empty(len(t), object)
    reason.fill(Reason.OK.value)
    reason[is_lost], reason[is_blink] = UNKNOWN_LOSS_REASON, Reason.BLINK.value
    columns = dict(t=t, x=x, y=y, reason=reason)
    if is_own:
        labels = table.labels["reason"]
        stated = np.array([_LOSS_REASONS.get(r.lower(), UNKNOWN_LOSS_REASON) for r in labels.values], object)
        reason[is_lost] = stated[labels.codes[is_lost]]
        if "fixation" in table:  # in another tracker's file, this may be a flag
            ids = table["fixation"]
            columns["fixation"] = np.where(is_lost | np.isnan(ids), NO_FIXATION, ids).astype(np.int64)
    if "expected_error_px" in table:
        columns["expected_error_px"] = table["expected_error_px"]
    if "usable" in table:
        columns["unusable_reason"] = _parse_unusable_reasons(table, is_lost)
    order = np.argsort(t, kind="stable") if (t[1:] < t[:-1]).any() else slice(None)
    fields: dict[str, Any] = {name: values[order] for name, values in columns.items()}
    log, has_reasons = create_log(reader.read_clicks(), reader.read_markers()), is_own or bool(is_blink.any())
    if format is not PLAIN or reader.notes:
        log_format(path, format.name, reader.notes)
    return Gaze(
        **fields, screen=screen, has_reasons=has_reasons, log=log, has_joined_clocks=reader.has_restarts
    )


def _read_directory(
    recording: Recording, screen: Screen | None, span: tuple[float, float] | None, recording_name: str | None
) -> Gaze:
    path, log = recording.directory / GAZE_FILE, recording.continuous_log
    gaze = read_gaze(
        path,
        screen or recording.screen,
        recording.units,
        span=span,
        recorded=recording.versioned,
        recording_name=recording_name,
    )
    if gaze.has_joined_clocks and log.entries:
        raise InputError(
            f"the clock of {path} restarts, so the events beside it cannot be placed: split both"
        )
    return replace(gaze, log=log if log.entries else gaze.log, simulated=recording.simulated)


def _parse_unusable_reasons(table: Table, is_lost: np.ndarray) -> np.ndarray:
    reasons, is_unusable = np.empty(len(table), object), table.labels["usable"].match_rows(FALSE) & ~is_lost
    reasons.fill("")
    reasons[is_unusable] = UNKNOWN_UNUSABLE_REASON
    if labels := table.labels.get("unusable_reason"):
        stated = np.array([r if r in _ADVICE else UNKNOWN_UNUSABLE_REASON for r in labels.values], object)
        reasons[is_unusable] = stated[labels.codes[is_unusable]]
    return reasons
