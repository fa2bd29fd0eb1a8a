"""Converts an EyeLink ASC file, as SR Research's EDF2ASC writes it, to the table of `catalog.EYELINK_ASC`.

A line that starts with a digit is a sample: the time, then x, y and the pupil size of each recorded eye.
"""

import re
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pace_core.errors import InputError
from pace_core.recordings import cells
from pace_core.recordings.tables import Labels, Table, extract_messages
from pace_core.recordings.text_file import Block, RowBuffer, TextFile, map_blocks

_FIELD_INDICES = {"t": 0, "first x": 1, "first y": 2, "second x": 4, "second y": 5}
_SIGNATURE = re.compile(r"^(\*\* (CONVERTED FROM|TYPE: EDF)|(MSG|START)\s+\d+[.\s]|SAMPLES\s+GAZE\s)", re.M)
_NUMBER = r"\s+(-?\d+(?:[.,]\d*)?)"
_TRACKER_MESSAGE = re.compile(
    r"!CAL|!CMD|!MODE|RECCFG|ELCL|(GAZE|DISPLAY)_COORDS|THRESHOLDS|PUPIL_DATA_TYPE|CAMERA_LENS"
    r"|VALIDATE |DRIFTCORRECT|RETRACE_INTERVAL|TRACKER_TIME|!V (DRAW|IAREA|CLEAR|TARGET_POS|VFRAME)"
)


def is_asc_file(file: TextFile) -> bool:
    return (file.path.suffix.lower() == ".asc" and file.head[:1].isdigit()) or bool(
        _SIGNATURE.search(file.head[:8192])
    )


def read_asc_file(file: TextFile) -> Table:
    """Return the samples in screen pixels. `messages` holds the experiment's, at their corrected times."""
    buffer, lines = RowBuffer(file, _FIELD_INDICES), []
    for line_numbers, fields, other_lines in map_blocks(partial(_parse_block, file), file.read_blocks()):
        buffer.append_rows(line_numbers, fields)
        lines += other_lines
    line_numbers, columns = buffer.get_arrays()
    table = Table(file.path, line_numbers, columns, units={"t": ""}, messages=list(_list_messages(lines)))
    _apply_eye_counts(file, table, lines)
    for match, rows in _find_sections(table, lines, rf"MSG\s+\S+\s+GAZE_COORDS\s*=?{_NUMBER * 4}"):
        left, top, _, bottom = map(_parse_number, match.groups())
        for eye in ("first", "second") if left or top else ():
            columns[f"{eye} x"][rows] -= left
            columns[f"{eye} y"][rows] = (columns[f"{eye} y"][rows] - top) * np.sign(bottom - top)
    table.labels["blink"] = Labels(np.array(["", "blink"], object), _mark_blinks(table, lines).view(np.int8))
    columns["t"][1:][np.diff(columns["t"]) == 0] += 0.5  # without -ftime, 2000 Hz repeats each millisecond
    return table


def _parse_block(
    file: TextFile, block: Block
) -> tuple[np.ndarray, dict[str, np.ndarray], list[tuple[int, str]]]:
    """Return the samples' line numbers and fields, and the other lines."""
    block, other_lines = extract_messages(block, rb"\n[^\d\n]")
    lines = pc.split_pattern(pa.array([block.data.replace(b",", b".")]).cast(pa.string()), "\n").flatten()
    is_sample = pc.not_equal(lines, "")
    line_numbers = np.flatnonzero(is_sample).astype(np.int32) + block.line_number
    rows, fields = pc.ascii_split_whitespace(lines.filter(is_sample), max_splits=6), {}
    offsets = np.asarray(rows.offsets)
    for name, index in _FIELD_INDICES.items():
        indices = offsets[:-1] + index
        strings = rows.values.take(pa.array(indices, mask=indices >= offsets[1:])).fill_null(".")
        if index:  # a missing value is ".", and flags such as "I.." follow the last number
            strings = pc.if_else(
                pc.or_(pc.ends_with(strings, "."), pc.ascii_is_upper(strings)), "nan", strings
            )
        try:
            fields[name] = np.asarray(cells.parse_numbers(pa.chunked_array([strings]), 1, ";"))
        except cells.CellError as error:
            cause = f"{strings[error.index].as_py()!r:.40} in a sample is not a number"
            raise InputError(f"{file.path}, line {line_numbers[error.index]}: {cause}") from None
    return line_numbers, fields, other_lines


def _find_sections(
    table: Table, lines: list[tuple[int, str]], pattern: str
) -> Iterator[tuple[re.Match[str], slice]]:
    """Yield each line that starts with `pattern`, and the rows from it to the next such line."""
    match_line = re.compile(pattern).match
    matches = [(number, match) for number, line in lines if (match := match_line(line))]
    starts = np.searchsorted(table.line_numbers, [number for number, _ in matches]).tolist()
    for (_, match), start, end in zip(matches, starts, [*starts[1:], None], strict=False):
        yield match, slice(start, end)


def _apply_eye_counts(file: TextFile, table: Table, lines: list[tuple[int, str]]) -> None:
    """Clear the second eye in monocular blocks, where its fields hold velocities or other values."""
    is_binocular = np.full(len(table), bool(re.search(r"^\d.*\s[A-Z.]{5}$", file.head, re.M)))
    sections = list(_find_sections(table, lines, r"(START|SAMPLES)\s+(\S+)(.*)"))
    if len(table) and not sections and not re.search(r"^\d.*\s[A-Z.]{3,5}$", file.head, re.M):
        raise InputError(f"{file.path} does not state its eyes: run EDF2ASC without -nst and -nflags")
    for match, rows in sections:
        if match[1] == "SAMPLES" and match[2] != "GAZE":
            raise InputError(
                f"{file.path} holds {match[2]:.20} samples, not screen gaze: run EDF2ASC with -sg"
            )
        is_binocular[rows] = {"LEFT", "RIGHT"} <= set(match[3].split())
    table["second x"][~is_binocular] = table["second y"][~is_binocular] = np.nan


def _mark_blinks(table: Table, lines: list[tuple[int, str]]) -> np.ndarray:
    """Return the (n,) mask of samples that are in either eye's EBLINK interval and have no eye."""
    match_line = re.compile(rf"EBLINK\s+[LR]{_NUMBER * 2}").match
    intervals = [list(map(_parse_number, match.groups())) for _, line in lines if (match := match_line(line))]
    starts, ends = np.sort(np.reshape(intervals, (-1, 2)), axis=0).T
    is_blink = np.isnan(table["first x"]) & np.isnan(table["second x"])
    times = table["t"][is_blink]
    is_blink[is_blink] = np.searchsorted(starts, times, "right") > np.searchsorted(ends, times, "left")
    return is_blink


def _list_messages(lines: list[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """An integer before the text is the message's delay in ms, which Data Viewer subtracts."""
    match_line = re.compile(rf"MSG{_NUMBER}\s+(?:(-?\d+)\s+(?=\S))?(.*)").match
    for number, line in lines:
        if (match := match_line(line)) and not _TRACKER_MESSAGE.match(match[3]):
            yield number, f"MSG {_parse_number(match[1]) - float(match[2] or 0)} {match[3].strip()}"


def _parse_number(text: str) -> float:
    return float(text.replace(",", "."))
