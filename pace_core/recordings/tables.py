"""The CSV reader for all tables. docs/formats.md lists the forms that it accepts.

Arrow converts the numbers as it splits the rows. If it rejects one, the table is read again as strings for
`cells`, which handles rarer forms and finds the invalid cell's line.
"""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pace_core.errors import InputError
from pace_core.files import StrPath
from pace_core.recordings import cells
from pace_core.recordings.header import Header, find_header
from pace_core.recordings.text_file import MAX_ROW_BYTES, Block, RowBuffer, TextFile, map_blocks

UNIT_ROW_VALUES = {"", "-", "s", "sec", "ms", "us", "µs", "ns", "px", "pixel", "pixels", "mm", "deg"}
_NULL_VALUES = [*cells.MISSING_VALUES, *map(str.upper, cells.MISSING_VALUES), "None"]
_QUOTED_CELL = rb'"(?<![^\n,]")(?:[^"]++|"")*+("(?= *[\n,]))?'  # the group is the closing quote
_DECIMAL_COMMA = re.compile(r"[;\t|]-?\d+,(\d\d?|\d{4,})[;\t|\n]")  # a cell that cannot hold thousands
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # not a spreadsheet's error value
_SUMMARY_ROWS = re.compile(
    rb'(?i)(?<=\n)(("?(?:(?:grand )?total|sum|mean|average):?"?[,;\t|]).*\n([,;\t|]*\n)*){1,3}\Z'
)
_TEXT_TYPE = pa.dictionary(pa.int32(), pa.string())


@dataclass(frozen=True)
class Column:
    """Numbers, or strings if `is_text`. A missing number is NaN if `allow_missing`, else an error.
    If `is_time`, dates and clock times are read as seconds. If `allow_text`, a word is a missing number, and
    the table has the words, if there are any, as column "NAME text"."""

    name: str
    aliases: tuple[str, ...] = ()
    is_text: bool = False
    required: bool = True
    allow_missing: bool = False
    is_time: bool = False
    allow_text: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return self.name, *self.aliases


class Labels(NamedTuple):
    """A text column: the distinct strings, shape (k,), and each row's index into them, shape (n,)."""

    values: np.ndarray
    codes: np.ndarray

    def match_rows(self, pattern: str) -> np.ndarray:
        """Return the (n,) mask of the cells that `pattern` matches in full, in any letter case."""
        matches = map(re.compile(pattern, re.IGNORECASE | re.DOTALL).fullmatch, self.values)
        return np.fromiter(map(bool, matches), bool)[self.codes]


@dataclass(frozen=True)
class Table:
    """Columns of shape (n,), which indexing returns as float64 or as str objects.

    `units` holds the unit that a heading such as `time (ms)` states, or "". `line_numbers`, shape (n,),
    counts from 1. `messages` holds the line number and the text of each line that is not a row.
    """

    path: Path
    line_numbers: np.ndarray
    numbers: dict[str, np.ndarray] = field(default_factory=dict)
    labels: dict[str, Labels] = field(default_factory=dict)
    units: dict[str, str] = field(default_factory=dict)
    messages: list[tuple[int, str]] = field(default_factory=list)

    def __getitem__(self, name: str) -> np.ndarray:
        return (
            self.labels[name].values[self.labels[name].codes] if name in self.labels else self.numbers[name]
        )

    def __contains__(self, name: str) -> bool:
        return name in self.numbers or name in self.labels

    def __len__(self) -> int:
        return len(self.line_numbers)

    def select_rows(self, rows: np.ndarray) -> "Table":
        """`rows` holds indices, or is a mask of shape (n,)."""
        if rows.dtype == bool and rows.all():
            return self
        numbers = {name: values[rows] for name, values in self.numbers.items()}
        labels = {name: Labels(values, codes[rows]) for name, (values, codes) in self.labels.items()}
        return replace(self, line_numbers=self.line_numbers[rows], numbers=numbers, labels=labels)

    def create_error(self, row: int, message: str) -> InputError:
        return InputError(f"{self.path}, line {self.line_numbers[row]}: {message}")


def read_table(path: StrPath, columns: Sequence[Column | str], *, drop_partial_line: bool = False) -> Table:
    """Read `columns` of a table. A string is short for a required numeric column.

    Raises InputError naming the file, line and cause. See `TextFile` for the limits and `drop_partial_line`.
    """
    expected = [Column(column) if isinstance(column, str) else column for column in columns]
    required = [column.names for column in expected if column.required]
    return read_columns(find_header(TextFile(path, drop_partial_line), required), expected)


def read_columns(header: Header, columns: Sequence[Column], message_pattern: bytes = b"") -> Table:
    """Read those of `columns` that `header` has. A line that contains `message_pattern` is a message."""
    reader = _BodyReader(header, columns, message_pattern)
    # Arrow reads "NA" as it reads an empty cell. That matters only if a row of missing numbers is valid.
    if not all(column.allow_missing for column in reader.numeric_columns):
        has_commas = header.delimiter != "," and _DECIMAL_COMMA.search(header.file.head)
        for decimal_point in ",." if has_commas else ".":
            with suppress(pa.ArrowInvalid, cells.CellError):
                return reader.read_numbers(decimal_point)
    return reader.read_strings()


class _BodyReader:
    """Reads the lines below `header`. Arrow's name for a column is its index."""

    def __init__(self, header: Header, columns: Sequence[Column], message_pattern: bytes) -> None:
        self._header, self._path, self._message_pattern = header, header.file.path, message_pattern
        matches = {column: match for column in columns if (match := header.find_column(column.names))}
        keys = [heading.lower() for heading in header.headings]
        for column, (index, _) in matches.items():
            if keys.count(keys[index]) > 1:
                cause = f"two columns are named {column.name}: rename one"
                raise InputError(f"{self._path}, line {header.line_number}: {cause}")
        self._keys = {column: str(index) for column, (index, _) in matches.items()}
        self._units = {column.name: unit for column, (_, unit) in matches.items()}
        self.numeric_columns = [column for column in matches if not column.is_text]
        next_line = "".join(header.file.head.split("\n")[header.line_number :][:1])
        next_cells = header.split_line(next_line) + [""] * len(keys)
        row_units = {c.name: next_cells[matches[c][0]].strip("[]()").lower() for c in self.numeric_columns}
        self._skipped_line_count = header.line_number
        if UNIT_ROW_VALUES.issuperset(row_units.values()) and any(row_units.values()):
            self._units = {name: unit or row_units.get(name, "") for name, unit in self._units.items()}
            self._skipped_line_count += 1

    def read_numbers(self, decimal_point: str) -> Table:
        table, _ = self._read_body(pa.float64(), decimal_point)
        for column in self.numeric_columns:
            _check_finite(table[column.name], column)
        return table

    def read_strings(self) -> Table:
        table, parsed = self._read_body(pa.string(), ".")
        strings = {c: pc.utf8_trim_whitespace(parsed[self._keys[c]]) for c in self.numeric_columns}
        for column in filter(lambda c: c.allow_text, self.numeric_columns):
            is_text = pc.match_substring_regex(strings[column], r"[^\d.,\pZ−–-]")
            words = pc.if_else(is_text, strings[column], "").dictionary_encode()
            table.labels[f"{column.name} text"] = _convert_to_labels(words)
            strings[column] = pc.if_else(is_text, "", strings[column])
        columns = [c for c in strings if not (c.is_time and len(table) and ":" in strings[c][0].as_py())]
        try:
            current = columns  # those to which the index of a CellError refers
            joined = pa.chunked_array([chunk for c in columns for chunk in strings[c].chunks], pa.string())
            numbers = cells.parse_numbers(joined, len(columns), self._header.delimiter)
            for column in strings:
                current = [column]
                if column in columns:
                    values = numbers.slice(columns.index(column) * len(table), len(table)).to_numpy().copy()
                else:
                    values, table.units[column.name] = cells.parse_clock_times(strings[column]), "s"
                _check_finite(values, column)
                table.numbers[column.name] = values
        except cells.CellError as error:
            column, row = current[error.index // len(table)], error.index % len(table)
            text = strings[column][row].as_py()
            cause = f"{column.name} is {repr(text)[:40] if text else 'empty'}{error.cause}"
            raise table.create_error(row, cause) from None
        return table

    def _read_body(self, number_type: pa.DataType, decimal_point: str) -> tuple[Table, pa.Table]:
        """Return the rows that are not empty: a Table, and the columns that are not float64 by key."""
        types = {key: _TEXT_TYPE if column.is_text else number_type for column, key in self._keys.items()}
        options = pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=types,
            null_values=_NULL_VALUES,
            decimal_point=decimal_point,
            include_columns=list(types),
        )
        float_keys = [key for key in types if types[key] == pa.float64()]
        buffer, messages = RowBuffer(self._header.file, float_keys), []
        parts = [pa.schema(types).empty_table().drop_columns(float_keys)]
        for rows, line_numbers, found in map_blocks(partial(self._parse_block, options), self._read_blocks()):
            buffer.append_rows(line_numbers, rows)
            parts.append(rows.drop_columns(float_keys))
            messages += found
        parsed, keys = pa.concat_tables(parts), self._keys.items()
        line_numbers, arrays = buffer.get_arrays()
        numbers = {column.name: arrays[key] for column, key in keys if key in arrays}
        labels = {column.name: _convert_to_labels(parsed[key]) for column, key in keys if column.is_text}
        return Table(self._path, line_numbers, numbers, labels, dict(self._units), messages), parsed

    def _read_blocks(self) -> Iterator[Block]:
        """Yield blocks that do not end inside a quoted cell. Arrow does not report an unclosed quote."""
        pending = None
        quoted_cell = re.compile(_QUOTED_CELL.replace(b",", self._header.delimiter.encode()))
        blocks = chain(self._header.file.read_blocks(self._skipped_line_count), [Block(0, b"")])
        for block, next_block in pairwise(blocks):
            if not next_block.data:
                block = _drop_summary_rows(block)
            pending = Block(pending.line_number, pending.data + block.data) if pending else block
            data = pending.data
            if b'"' not in data or data.count(b'"') % 2 == 0 or all(quoted_cell.findall(data)):
                yield pending
                pending = None
            elif len(data) > MAX_ROW_BYTES:
                break
        if pending:
            start = next(match.start() for match in quoted_cell.finditer(pending.data) if not match[1])
            line_number = pending.line_number + pending.data.count(b"\n", 0, start)
            raise InputError(f"{self._path}, line {line_number}: a quote is not closed")

    def _parse_block(
        self, options: pyarrow.csv.ConvertOptions, block: Block
    ) -> tuple[pa.Table, np.ndarray, list[tuple[int, str]]]:
        """Return the rows that are not empty, their line numbers, and the messages."""
        messages: list[tuple[int, str]] = []
        if self._message_pattern:
            block, messages = extract_messages(block, self._message_pattern)
        try:
            rows = self._split_rows(block.data, options)
        except pa.ArrowInvalid as error:
            if "conversion error" in str(error) and b"#" not in block.data:
                raise
            rows = self._split_rows(self._pad_rows(block), options)
        line_numbers = np.arange(len(rows), dtype=np.int32) + block.line_number
        if any(column.type == pa.float64() and not column.null_count for column in rows.columns):
            return rows, line_numbers, messages
        has_data = np.any([_mark_filled_cells(column) for column in rows.columns], axis=0)
        return rows.filter(has_data), line_numbers[has_data], messages

    def _split_rows(self, data: bytes, options: pyarrow.csv.ConvertOptions) -> pa.Table:
        names, has_quotes = list(map(str, range(len(self._header.headings)))), b'"' in data
        return pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(
                delimiter=self._header.delimiter,
                quote_char=has_quotes and '"',  # Arrow has a faster parser for data without quotes
                ignore_empty_lines=False,
                newlines_in_values=has_quotes,
            ),
            options,
        )

    def _pad_rows(self, block: Block) -> bytes:
        """Pad rows to the header's width and blank comment lines. Arrow can only skip or reject a row."""
        output, width, delimiter = io.StringIO(), len(self._header.headings), self._header.delimiter
        writer = csv.writer(output, delimiter=delimiter)
        rows = csv.reader(io.StringIO(block.data.decode("utf-8-sig")), delimiter=delimiter)
        try:
            for row in rows:
                if row and _COMMENT.match(row[0]):
                    row = []
                if "".join(row[width:]).strip():
                    advice = "with decimal commas, separate the columns by semicolons"
                    raise csv.Error(f"{len(row)} cells under {width} headings ({advice})")
                writer.writerow(row[:width] + [""] * (width - len(row)))
        except csv.Error as error:
            raise InputError(f"{self._path}, line {block.line_number + rows.line_num - 1}: {error}") from None
        return output.getvalue().encode()


def extract_messages(block: Block, pattern: bytes) -> tuple[Block, list[tuple[int, str]]]:
    """Blank each line in which a match of `pattern` ends. Also return their line numbers and texts."""
    data, line_number = b"\n" + block.data, block.line_number - 1
    kept_parts, messages, end = [], [], 0
    for match in re.finditer(pattern + b".*", data):
        start = data.rfind(b"\n", 0, match.end()) + 1
        kept_parts.append(data[end:start])
        line_number += kept_parts[-1].count(b"\n")
        end = match.end()
        messages.append((line_number, data[start:end].decode()))
    return Block(block.line_number, b"".join([*kept_parts, data[end:]])[1:]), messages


def _drop_summary_rows(block: Block) -> Block:
    """Drop final rows such as "Total". If an earlier row has the same first cell, that cell is data."""
    match = _SUMMARY_ROWS.search(block.data, max(len(block.data) - 8192, 0))
    if not match or (b"\n" + block.data).count(b"\n" + match[2]) > 1:
        return block
    return Block(block.line_number, block.data[: match.start()])


def _mark_filled_cells(column: pa.ChunkedArray) -> np.ndarray:
    if column.type == pa.float64():
        return np.asarray(column.is_valid())
    return np.asarray(pc.not_equal(pc.utf8_trim_whitespace(column.cast(pa.string())), ""))


def _convert_to_labels(column: pa.ChunkedArray) -> Labels:
    if not len(column):  # Arrow 17 cannot combine zero chunks of this type
        return Labels(np.zeros(0, object), np.zeros(0, np.int32))
    column = column.cast(pa.dictionary(pa.int32(), pa.large_string())).combine_chunks()
    trimmed = pc.utf8_trim_whitespace(column.dictionary).dictionary_encode()
    return Labels(
        np.array(trimmed.dictionary.to_pylist(), object), np.asarray(trimmed.indices.take(column.indices))
    )


def _check_finite(values: np.ndarray, column: Column) -> None:
    cells.reject_cells(
        np.isinf(values) if column.allow_missing else ~np.isfinite(values), ": it needs a number"
    )
