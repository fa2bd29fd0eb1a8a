"""The types in which `catalog` declares a format.

A heading is written as alternatives, such as "time|timestamp". The first is the column's name in a Table.
A rule whose column is not in the file does not apply.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from pace_core.recordings.tables import Column, Table

FALSE = r"|0([.,]0+)?|false|no|invalid"


def get_name(heading: str) -> str:
    return heading.partition("|")[0]


def create_column(heading: str, is_text: bool = False) -> Column:
    name, *aliases = heading.split("|")
    return Column(name, tuple(aliases), is_text, required=False, allow_missing=True)


@dataclass(frozen=True)
class Match:
    """The rows whose cell matches a regular expression in full, or is a number under a float `test`."""

    heading: str
    test: str | float = ".+"

    @property
    def column(self) -> Column:
        return create_column(self.heading, isinstance(self.test, str))

    def mark_rows(self, table: Table) -> np.ndarray:
        """Return a mask of shape (n,), which is all False if `table` lacks the column."""
        if (name := get_name(self.heading)) not in table:
            return np.zeros(len(table), bool)
        return (
            table.labels[name].match_rows(self.test)
            if isinstance(self.test, str)
            else table[name] < self.test
        )


def mark_all(table: Table, matches: tuple[Match, ...]) -> np.ndarray:
    """Return the (n,) mask of rows that satisfy every match that applies; all False if none applies."""
    masks = [match.mark_rows(table) for match in matches if get_name(match.heading) in table]
    return np.all(masks, axis=0) if masks else np.zeros(len(table), bool)


@dataclass(frozen=True)
class Point:
    """Two columns, whose `heading` has {} for each of `axes`.

    The point is lost where all of `lost` hold, or `blink` holds. `unfixated` holds in a saccade or a loss.
    """

    heading: str
    lost: tuple[Match, ...] = ()
    blink: Match | None = None
    unfixated: Match | None = None
    axes: str = "xy"

    @property
    def columns(self) -> list[Column]:
        return [create_column(self.heading.replace("{}", axis)) for axis in self.axes]


@dataclass(frozen=True)
class Clicks:
    """Presses of the left button, on the rows where all of `rows` hold; if `is_state`, the first of a run.
    A row without a `position` takes the nearest in time."""

    rows: tuple[Match, ...]
    position: Point
    is_state: bool = False


@dataclass(frozen=True)
class Markers:
    """A marker on each of `rows`, or if `is_state` on each change. Its text is that cell and `details`."""

    rows: Match
    details: tuple[str, ...] = ()
    is_state: bool = False


@dataclass(frozen=True)
class Format:
    """A file has this format if it has `time`, one of `signature` if that is given, and one of `gaze`."""

    name: str
    time: str
    # Alternatives in order of preference: one point, or one for each eye.
    gaze: tuple[tuple[Point, ...], ...]
    signature: str = ""
    # s, ms, us or ns; "auto" to infer it from the rate; None to reject what is not plausible as seconds.
    time_unit: str | None = None
    # "pixels" or "fractions" of the screen; None for desktop pixels.
    coordinates: str | None = "pixels"
    is_y_up: bool = False
    samples: Match | None = None  # the other rows hold events
    # A line that contains this holds a message, whose time and text are the groups of `message`.
    message_mark: bytes = b""
    message: str = ""
    markers: tuple[Markers, ...] = ()
    clicks: Clicks | None = None
    trial: str = ""
    recordings: tuple[str, ...] = ()  # each must have one value
    max_step_s: float = math.inf  # above it, the rows are fixations
    note: str = ""  # an assumption, for the user
    refusal: str = ""  # why the points are not on the screen

    def list_columns(self, points: tuple[Point, ...]) -> list[Column]:
        """Return the columns to read for `points`, one of `gaze`. The time's name is "t"."""
        position = self.clicks.position.columns if self.clicks else []
        texts = self.trial, *self.recordings, *(name for markers in self.markers for name in markers.details)
        return [
            Column("t", tuple(self.time.split("|")), is_time=True),
            *(column for point in points for column in point.columns),
            *(replace(column, allow_text=True) for column in position),  # other events may use these columns
            *(match.column for match in self._list_matches(points) if match),
            *(create_column(heading, is_text=True) for heading in texts if heading),
        ]

    def _list_matches(self, points: tuple[Point, ...]) -> Iterator[Match | None]:
        yield from (self.samples, *(markers.rows for markers in self.markers))
        yield from self.clicks.rows if self.clicks else ()
        for point in points:
            yield from (*point.lost, point.blink, point.unfixated)
