"""Applies a format's declaration to its table."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pace_core.errors import InputError
from pace_core.recordings.formats import catalog, sentinels, timeline
from pace_core.recordings.formats.declaration import Format, Point, get_name, mark_all
from pace_core.recordings.tables import Labels, Table
from pace_core.recordings.units import Units, compute_median_step, infer_time_unit
from pace_core.screen import Screen

MAX_SACCADE_S = 0.15  # Gazepoint's filter reports no fixation for up to 0.14 s around a saccade
MAX_MEDIAN_FRACTION = 10.0  # gaze can be several widths beside a surface, but is not mostly this near an edge


class FormatReader:
    """One recording of `table`: the only one, or the one that `recording` names.

    `samples` holds the rows that are samples, and `t`, shape (n,), their seconds in file order.
    Clocks that restart are joined, unless `is_own`: PACE's files have no restarts or sentinels.
    `notes` collects the assumptions and corrections, for the user.
    """

    def __init__(
        self,
        format: Format,
        table: Table,
        screen: Screen | None,
        units: Units,
        recording: str | None = None,
        is_own: bool = False,
    ) -> None:
        if format.refusal and units.coordinates is None:
            override = f"{units.prefix}coordinates {format.coordinates} reads it as if it were the screen"
            raise InputError(f"{table.path} is {format.name}: {format.refusal}. {override}")
        self.format, self._screen, self._is_own = format, screen, is_own
        self.notes = [format.note] if format.note else []
        self._rows = table = _select_recording(format, table, recording)
        self._points = [p for points in format.gaze for p in points if p.columns[0].name in table]
        self.samples = table.select_rows(self._mark_samples()) if format.samples else table
        self.units = self._complete_units(units)
        self.t = self.units.convert_times(self.samples)
        self._shifts_s: np.ndarray | None = None
        if compute_median_step(self.t) > format.max_step_s:
            raise InputError(
                f"{table.path} has a row for each fixation: use the all_gaze file, or --time-unit"
            )
        self._trials = self.samples.labels.get(get_name(format.trial))

    @property
    def has_restarts(self) -> bool:
        return self._shifts_s is not None

    def join_clocks(self) -> None:
        """Raises InputError if the clock of a plain table restarts within a trial."""
        if (row := timeline.find_thousands_point(self.samples["t"])) is not None:
            raise self.samples.create_error(row, "the point in t marks thousands: save it without separators")
        if (restarts := timeline.find_restarts(self.t, self._trials)) is None:
            return
        self._shifts_s, unexplained_rows = restarts
        if self.format is catalog.PLAIN and len(unexplained_rows):
            advice = "split the file, or add a column trial or participant"
            raise self.samples.create_error(unexplained_rows[0], f"the clock restarts: {advice}")
        self.t = self.t + self._shifts_s
        self.notes.append("the clock restarts, so the trials are joined end to end")

    def read_gaze(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return x and y in desktop pixels, NaN where every eye is lost, and the blink mask; each (n,)."""
        (x, y, is_blink), *other_eyes = map(self._read_point, self._points)
        for other_x, other_y, is_other_blink in other_eyes:
            # fmin and fmax ignore NaN, so this is the mean of two eyes, or the only one.
            x, y = ((np.fmin(a, b) + np.fmax(a, b)) / 2 for a, b in ((x, other_x), (y, other_y)))
            is_blink = (is_blink | is_other_blink) & np.isnan(x)
        return *self._convert_points(self._points[0], x, y), is_blink

    def read_clicks(self) -> np.ndarray:
        """Return shape (k, 3): seconds, and x and y in desktop pixels."""
        table, clicks = self._rows, self.format.clicks
        if clicks is None or not all(
            c.name in table for c in (clicks.rows[0].column, *clicks.position.columns)
        ):
            return np.zeros((0, 3))
        is_click, (x, y) = mark_all(table, clicks.rows), (table[c.name] for c in clicks.position.columns)
        rows = np.flatnonzero(is_click & np.r_[True, ~is_click[:-1]] if clicks.is_state else is_click)
        located_rows = np.flatnonzero(~np.isnan(x) & ~np.isnan(y))
        if not len(rows) or not len(located_rows):
            return np.zeros((0, 3))
        nearest = located_rows[_find_nearest(located_rows, table["t"][located_rows], rows, table["t"][rows])]
        times = self._convert_event_times(table.line_numbers[rows], table["t"][rows])
        return np.column_stack([times, *self._convert_points(clicks.position, x[nearest], y[nearest])])

    def read_markers(self) -> list[tuple[float, str]]:
        """Return the seconds and the text of each message and event, and of each trial's first sample."""
        found = [*self._list_row_markers(), *self._list_message_markers()]
        line_numbers, times = (np.array([marker[index] for marker in found]) for index in (0, 1))
        texts = [text for _, _, text in found]
        markers = list(zip(self._convert_event_times(line_numbers, times).tolist(), texts, strict=True))
        if (trials := self._trials) is not None and len(trials.values) > 1 and not self._is_own:
            order = np.argsort(self.t, kind="stable")
            starts = order[np.flatnonzero(np.diff(trials.codes[order], prepend=-1))]
            if len(starts) > 1:
                labels = zip(self.t[starts].tolist(), trials.values[trials.codes[starts]], strict=True)
                markers += [(t, f"trial {label}") for t, label in labels if label]
        return markers

    def _mark_samples(self) -> np.ndarray:
        table, format = self._rows, self.format
        if format.samples and get_name(format.samples.heading) in table:
            is_sample = format.samples.mark_rows(table)
        else:  # a row with no gaze is a lost sample, unless it holds an event
            is_sample = np.ones(len(table), bool)
            for markers in format.markers:
                is_sample &= ~replace(markers.rows, test=".+").mark_rows(table)
            if format.clicks and (name := format.clicks.position.columns[0].name) in table:
                is_sample &= np.isnan(table[name])
        for point in self._points:
            is_sample |= table[point.columns[0].name] > 0
        return is_sample

    def _complete_units(self, units: Units) -> Units:
        time_unit = units.get_time_unit(self.samples) or self.format.time_unit
        if time_unit == "auto":
            time_unit = infer_time_unit(self.samples["t"]) if len(self.samples) > 1 else None
        return replace(units, time_unit=time_unit)

    def _read_point(self, point: Point) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Set the lost points to NaN. Return x and y in the file's unit, and the mask of blinks."""
        table = self.samples
        x, y = (table[column.name] for column in point.columns)
        is_blink = point.blink.mark_rows(table) if point.blink else np.zeros(len(table), bool)
        is_lost = mark_all(table, point.lost) | is_blink
        if point.unfixated:
            is_lost |= _mark_long_runs(point.unfixated.mark_rows(table) & ~is_blink, self.t, MAX_SACCADE_S)
        is_lost |= ~((np.abs(x) < 1e6) & (np.abs(y) < 1e6)) if self._is_own else np.isnan(x) | np.isnan(y)
        x[is_lost] = y[is_lost] = np.nan
        if not self._is_own:
            is_sentinel = sentinels.mark_sentinels(x, y, *self._get_corners(x))
            if self.format is catalog.PLAIN:
                is_sentinel |= sentinels.mark_frozen_runs(self.t, x, y)
                self._check_plain_point(point, is_sentinel)
            x[is_sentinel] = y[is_sentinel] = np.nan
        return x, y, is_blink

    def _check_plain_point(self, point: Point, is_sentinel: np.ndarray) -> None:
        table = self.samples
        if (name := get_name(point.lost[0].heading)) in table and {"0", "4"} <= set(
            table.labels[name].values
        ):
            cause = "holds 0 and 4, like Tobii's codes, in which 0 is valid: write 1 for valid and 0 for lost"
            raise InputError(f"{table.path}: {name} {cause}")
        if count := np.count_nonzero(is_sentinel):
            x, y = (table[column.name][is_sentinel.argmax()] for column in point.columns)
            self.notes.append(f"{count:,} points such as ({x:g}, {y:g}) are taken as lost gaze")

    def _get_corners(self, x: np.ndarray) -> tuple[tuple[float, float], tuple[float, float]]:
        """Return the screen's top left and bottom right in the unit of `x`."""
        if _are_fractions(x):
            return (0, 0), (1, 1)
        if (screen := self._screen) is None:
            return (0, 0), (sentinels.MAX_DESKTOP_PX, sentinels.MAX_DESKTOP_PX)
        left, top = screen.origin if self.format.coordinates is None else (0, 0)
        return (left, top), (left + screen.width, top + screen.height)

    def _convert_points(self, point: Point, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        format, screen, units = self.format, self._screen, self.units
        units.check_point_unit(self._rows, point.columns[0].name)
        # The values take precedence over `units`: users convert such columns to pixels under the same names.
        if format.coordinates == "fractions" and _are_fractions(x, default=True):
            units, y = replace(units, coordinates="fractions"), 1 - y if format.is_y_up else y
        x, y = units.convert_points(self._rows.path, x, y, screen)
        if format.coordinates and screen and any(screen.origin) and units.coordinates in (None, "pixels"):
            return x + screen.origin[0], y + screen.origin[1]
        return x, y

    def _list_row_markers(self) -> Iterator[tuple[int, float, str]]:
        """Yield the line number, the time in the file's unit, and the text."""
        for markers in self.format.markers:
            if (name := get_name(markers.rows.heading)) in self._rows:
                is_marker = markers.rows.mark_rows(self._rows)
                if markers.is_state:
                    is_marker &= np.diff(self._rows.labels[name].codes, prepend=-1) != 0
                table = self._rows.select_rows(is_marker)
                cells = [table[n] for n in (name, *markers.details) if n in table]
                texts = (" ".join(filter(None, parts)) for parts in zip(*cells, strict=True))
                yield from zip(table.line_numbers.tolist(), table["t"].tolist(), texts, strict=True)

    def _list_message_markers(self) -> Iterator[tuple[int, float, str]]:
        for line_number, line in self._rows.messages:
            if match := re.fullmatch(self.format.message, line):
                yield line_number, float(match[1]), match[2]

    def _convert_event_times(self, line_numbers: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Convert `times` in the file's unit to seconds, on the clock of the nearer adjacent sample."""
        seconds = self.units.convert_times(replace(self.samples, numbers={"t": times}))
        if self._shifts_s is None:
            return seconds
        nearest = _find_nearest(self.samples.line_numbers, self.samples["t"], line_numbers, times)
        return seconds + self._shifts_s[nearest]


def _are_fractions(x: np.ndarray, default: bool = False) -> bool:
    """Judge by a sample of `x`, without the values that may be sentinels. Return `default` if none remain."""
    values = x[:: 1 + len(x) // 10_000]
    values = values[(values > 0) & (values < sentinels.MAX_DESKTOP_PX)]
    return bool(np.median(values) < MAX_MEDIAN_FRACTION) if len(values) else default


def _select_recording(format: Format, table: Table, recording: str | None) -> Table:
    columns = {name: table.labels[name] for name in map(get_name, format.recordings) if name in table}
    if recording is not None:
        masks = [labels.match_rows(re.escape(recording)) for labels in columns.values()]
        if not np.any(masks):
            known = ", ".join(value for labels in columns.values() for value in _list_values(labels))
            raise InputError(
                f"{table.path} has no recording {recording!r}" + (known and f": it has {known:.200}")
            )
        table = table.select_rows(np.any(masks, axis=0))
    for name in columns:
        if len(table.labels[name].values) > 1 and len(values := _list_values(table.labels[name])) > 1:
            raise InputError(
                f"{table.path} holds {len(values)} recordings, by {name} ({', '.join(values):.200}): "
                "split it, or select one with --recording NAME in pace report or pace export"
            )
    return table


def _list_values(labels: Labels) -> list[str]:
    """Return the values in use that are not empty."""
    is_used = np.bincount(labels.codes, minlength=len(labels.values)) > 0
    return list(filter(None, labels.values[is_used]))


def _find_nearest(
    positions: np.ndarray, times: np.ndarray, query_positions: np.ndarray, query_times: np.ndarray
) -> np.ndarray:
    """For each query, return the index of the adjacent one of sorted `positions` that is nearer in time."""
    after = np.minimum(np.searchsorted(positions, query_positions), len(positions) - 1)
    before = np.maximum(after - 1, 0)
    return np.where(abs(times[before] - query_times) < abs(times[after] - query_times), before, after)


def _mark_long_runs(mask: np.ndarray, t: np.ndarray, min_duration_s: float) -> np.ndarray:
    """Return `mask`, shape (n,), without the runs of True that span `min_duration_s` or less."""
    starts = np.flatnonzero(np.r_[True, mask[1:] != mask[:-1]])
    counts = np.diff(starts, append=len(mask))
    return mask & np.repeat(t[starts + counts - 1] - t[starts] > min_duration_s, counts)
