"""The clicks in a PsychoPy data file: a row for each trial, with columns such as `mouse.x` for each mouse."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pace_core.errors import InputError
from pace_core.recordings.header import Header
from pace_core.recordings.tables import Column, Table, read_columns
from pace_core.recordings.units import Units
from pace_core.screen import Screen

MAX_FRAME_INTERVAL_S = 0.06  # "every frame" saves a held button this often; no second click is as fast
TOLERANCE_S = 0.05  # components are timed by different frames
MIN_ORDERED_ROWS = 6  # response times are in ascending order by chance once in 720 files
MIN_PIX = 60  # a screen is under 120 degrees or cm wide
_LIST_FIELDS = "time", "x", "y", "leftButton"


def find_mice(header: Header) -> list[str]:
    """Return the names of the mouse components, without the copies that a loop's name prefixes."""
    names = [match[1] for h in header.headings if (match := re.fullmatch(r"(?i)(.+)\.leftButton", h))]
    return [name for name in names if not name.endswith(tuple(f".{other}" for other in names))]


def read_clicks(header: Header, screen: Screen | None, units: Units) -> tuple[Table, Units]:
    """Return a table of `t` in seconds of the experiment's clock, `x` and `y`; and the table's units."""
    mice = [name for name in find_mice(header) if header.find_column([f"{name}.time"])]
    if not mice:
        advice = 'set "Save mouse state" to "on click"'
        raise InputError(f"{header.file.path} has no column {find_mice(header)[0]}.time: {advice}")
    line_numbers, t, x, y = np.hstack([_read_mouse(header, name) for name in mice])
    table = Table(header.file.path, line_numbers.astype(int), dict(t=t, x=x, y=y))
    coordinates = units.coordinates if units.coordinates != "pixels" else None
    return table, replace(units, time_unit="s", coordinates=coordinates or _infer_coordinates(table, screen))


def _read_mouse(header: Header, mouse: str) -> np.ndarray:
    """Return shape (4, k): the line number, seconds, x and y of each press of the left button."""
    routine = _find_routine(header, mouse)
    scalars = [f"{mouse}.started", *([f"{routine}.started", f"{routine}.stopped"] if routine else [])]
    lists = [f"{mouse}.{field}" for field in _LIST_FIELDS]
    if missing := [name for name in lists if not header.find_column([name])]:
        raise InputError(f"{header.file.path} has no column {missing[0]}")
    table = read_columns(header, [Column(name, is_text=True) for name in (*lists, *scalars)])
    columns = [table[name] if name in table else [""] * len(table) for name in (*lists, *scalars)]
    presses = []  # the row's line number, time, x and y, and the scalars
    for row, cells in enumerate(zip(*columns, strict=True)):
        try:
            values = list(map(_parse_list, cells))
            pressed_time, starts = -np.inf, [(each or [np.nan])[0] for each in values[4:]]
            for t, x, y, is_pressed in zip(*values[:4], strict=True):
                if is_pressed and t - pressed_time > MAX_FRAME_INTERVAL_S:
                    presses.append([table.line_numbers[row], t, x, y, *starts])
                pressed_time = t if is_pressed else -np.inf
        except ValueError:
            raise table.create_error(
                row, f"{', '.join(lists)} must be equally long lists of numbers"
            ) from None
    line_numbers, t, x, y, *starts_s = np.reshape(presses, (-1, 4 + len(scalars))).T
    for times, lower, upper in _list_timings(line_numbers, t, *starts_s):
        if (times >= lower - TOLERANCE_S).all() and not (times > upper + TOLERANCE_S).any():
            return np.array([line_numbers, times, x, y])
    raise InputError(
        f"{table.path}: {mouse}.time counts from each trial's start, which the file does not give: save the "
        'routine\'s onset and offset times, or set the mouse\'s "Time relative to" to "experiment"'
    )


def _list_timings(
    line_numbers: np.ndarray, t: np.ndarray, started: np.ndarray, *routine: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield each interpretation of the click times `t`, with the bounds that it must satisfy; all (k,).

    `t` counts from the mouse's onset, the routine's or the experiment's. `started` counts from the routine's
    in Builder's own code, and otherwise from the experiment's. `routine` is its start and its end.
    """
    next_trial = np.searchsorted(line_numbers, line_numbers, "right")
    if routine:
        start, end = routine
        yield from ((times, start, end) for times in (start + started + t, started + t, t, start + t))
    next_started = np.r_[started, np.inf][next_trial]
    yield from ((times, started, next_started) for times in (started + t, t))
    if len(set(line_numbers)) >= MIN_ORDERED_ROWS:
        yield t, np.zeros(len(t)), np.r_[t, np.inf][next_trial] - 2 * TOLERANCE_S


def _find_routine(header: Header, mouse: str) -> str | None:
    """Columns are in order of writing, so the routine's `started` and `stopped` enclose the mouse's onset.
    PsychoJS saves no onset, and writes the mouse's columns after the routine's `stopped`."""
    indices = {heading.lower(): index for index, heading in enumerate(header.headings)}
    onset_index = indices.get(f"{mouse}.started".lower(), indices[f"{mouse}.leftButton".lower()] - 0.5)
    names = [heading.removesuffix(".started") for heading in indices if heading.endswith(".started")]
    names = [name for name in names if f"{name}.stopped" in indices and name != mouse.lower()]
    enclosing = [
        name for name in names if indices[f"{name}.started"] < onset_index < indices[f"{name}.stopped"]
    ]
    preceding = [name for name in names if indices[f"{name}.stopped"] < onset_index]
    preceding.sort(key=lambda name: -indices[f"{name}.stopped"])
    return next(iter(enclosing or preceding or (names if len(names) == 1 else [])), None)


def _parse_list(cell: str) -> list[float]:
    """Parse a number, or a list as Python, NumPy or JavaScript prints it."""
    if "[" not in cell:
        return [] if cell.lower() in ("", "none", "na", "nan") else [float(cell.replace(",", "."))]
    items = re.sub(r"np\.\w+|array|[][(),']", " ", cell.lower()).replace("true", "1").replace("false", "0")
    return list(map(float, items.split()))


def _infer_coordinates(table: Table, screen: Screen | None) -> str:
    """The file does not state the window's units. Prefer Builder's default, height, if all clicks fit it."""
    max_x, max_y = (np.abs(table[name]).max(initial=0) for name in "xy")
    if max_y <= 0.505 and (screen is None or max_x <= 0.505 * screen.width / screen.height):
        return "height"
    if 1.01 < max(max_x, max_y) < MIN_PIX:
        raise InputError(f"{table.path}: the clicks look like deg or cm: convert them to height, norm or pix")
    return "norm" if max(max_x, max_y) < MIN_PIX else "pix"
