"""Event logs: the interactions, control actions and markers of a run."""

import logging
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

import numpy as np

from pace_core.errors import InputError
from pace_core.files import StrPath
from pace_core.recordings.header import find_header, normalise_name
from pace_core.recordings.text_file import TextFile
from pace_core.recordings.units import TIME_ALIASES, Units
from pace_core.samples import Event, EventKind
from pace_core.screen import Screen

HEADER = "t,kind,x,y,frame,text\n"
# A spreadsheet evaluates a cell with one of these prefixes, unless an apostrophe precedes it.
_FORMULA_PREFIXES = ("=", "+", "-", "@", "'")


class Action(StrEnum):
    """A change of engine state other than a frame or an event. `REWIND` is `engine.rewind()`."""

    LEARNING_ON = "learning_on"
    LEARNING_OFF = "learning_off"
    RESET = "reset"
    REWIND = "rewind"


@dataclass(frozen=True, slots=True)
class Control:
    action: Action
    t: float


@dataclass(frozen=True, slots=True)
class Marker:
    text: str
    t: float


Entry = Event | Control | Marker
_KINDS: dict[str, str] = {kind.replace("_", ""): kind for kind in (*EventKind, *Action, "marker")}


@dataclass(frozen=True)
class EventLog:
    """Entries in order of application. `frame_indices` holds the number of frames before each entry, or None
    if the log has only times. `kinds_assumed` is true if the table had no `kind` column."""

    entries: tuple[Entry, ...] = ()
    frame_indices: tuple[int, ...] | None = None
    kinds_assumed: bool = False

    @property
    def events(self) -> list[Event]:
        return [entry for entry in self.entries if isinstance(entry, Event)]

    @property
    def markers(self) -> list[Marker]:
        return [entry for entry in self.entries if isinstance(entry, Marker)]


def escape_text_cell(text: str) -> str:
    """Replace control characters with spaces, and prevent evaluation as a spreadsheet formula."""
    text = re.sub(r"[\x00-\x1f\x7f]", " ", text).strip()
    return "'" + text if text.startswith(_FORMULA_PREFIXES) else text


def format_entry(entry: Entry, frame: int | None = None) -> str:
    """Return a row for HEADER. Numbers keep full precision, so that a replay equals the live run."""
    point, text = ",", ""
    if isinstance(entry, Event):
        kind, point = str(entry.kind), f"{float(entry.x)!r},{float(entry.y)!r}"
    elif isinstance(entry, Control):
        kind = str(entry.action)
    else:
        kind, text = "marker", '"' + escape_text_cell(entry.text).replace('"', '""') + '"'
    return f"{float(entry.t)!r},{kind},{point},{'' if frame is None else frame},{text}\n"


def create_log(clicks: np.ndarray, markers: Iterable[tuple[float, str]]) -> EventLog:
    """`clicks` has shape (k, 3): seconds, x and y. `markers` holds seconds and texts."""
    entries: list[Entry] = [Marker(text, t) for t, text in markers]
    entries += [Event(EventKind.CLICK, x, y, t) for t, x, y in clicks.tolist()]
    return EventLog(tuple(sorted(entries, key=lambda entry: entry.t)))


def log_format(path: StrPath, format_name: str, notes: Iterable[str]) -> None:
    """At the warning level, this reaches standard error unless the program configures logging."""
    logging.getLogger("pace_core.recordings").warning("; ".join([f"{path}: read as {format_name}", *notes]))


def read_events(
    path: StrPath,
    screen: Screen | None = None,
    units: Units | None = None,
    *,
    span: tuple[float, float] | None = None,
    recorded: bool = False,
) -> EventLog:
    """Read a table of `t,kind,x,y`, or another program's clicks, sorted by time. In a table without a `kind`
    column, every row is a click.

    Times outside `span`, the start and end of the frames in seconds, are rejected. A `recorded` log, which
    RecordingWriter wrote, keeps its arrival order and may end in a partial line.
    """
    from pace_core.recordings.formats import clicks, timeline  # writers do not load Arrow
    from pace_core.recordings.tables import Column, read_columns

    units, file = units or Units(), TextFile(path, drop_partial_line=recorded)
    if not recorded and (found := clicks.read_foreign_clicks(file, screen, units, span)):
        log_format(path, found.format_name, found.notes)
        return create_log(found.clicks, found.markers)
    columns = [
        Column("t", TIME_ALIASES, is_time=True),
        Column("kind", ("event", "type", "event type", "action"), is_text=True, required=False),
        Column("x", ("mouse x", "click x"), allow_missing=True),
        Column("y", ("mouse y", "click y"), allow_missing=True),
        Column("text", is_text=True, required=False),
        Column("frame") if recorded else clicks.TRIAL_COLUMN,
    ]
    table = read_columns(find_header(file, [column.names for column in columns if column.required]), columns)
    if "trial" in table and timeline.have_overlapping_times(table["t"], table.labels["trial"]):
        raise InputError(f"{path}: the clock restarts in each trial: give the times from the first frame")
    if span is not None:
        units.check_span(table, span, "the frames", unit_known=False)
    units.check_point_unit(table, "x")
    times = units.convert_times(table)
    rows = np.column_stack([times, *units.convert_points(file.path, table["x"], table["y"], screen)]).tolist()
    texts = table["text"] if "text" in table else [""] * len(table)
    names = table["kind"] if "kind" in table else ["click"] * len(table)
    kinds = {name: _KINDS.get(normalise_name(name)) for name in set(names)}
    order = np.argsort(table["frame"] if recorded else times, kind="stable")
    entries: list[Entry] = []
    for row in order.tolist():
        kind, (t, x, y) = kinds[names[row]], rows[row]
        if isinstance(kind, EventKind):
            if math.isnan(x) or math.isnan(y):
                raise table.create_error(row, f"a {kind} needs numbers for x and y")
            entries.append(Event(kind, x, y, t))
        elif isinstance(kind, Action):
            entries.append(Control(kind, t))
        elif kind == "marker":
            entries.append(Marker(texts[row].removeprefix("'"), t))
        else:
            advice = f"use one of {', '.join(EventKind)}, marker"
            raise table.create_error(row, f"unknown kind {names[row]!r:.40}: {advice}")
    frame_indices = tuple(map(int, table["frame"][order])) if recorded else None
    return EventLog(tuple(entries), frame_indices, "kind" not in table)
