"""A text file as blocks of UTF-8 lines, within the limits of a table."""

import io
import json
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pace_core.errors import InputError, LimitError
from pace_core.files import StrPath, check_size, read_bounded

MAX_ROWS = 20_000_000  # two hours at 2000 Hz are 14.4 million samples, to which exports add event rows
MAX_BYTES = 16 << 30  # those samples at over 1 kB each, as in a Tobii export with every column
MAX_PIPE_BYTES = 1 << 30  # a pipe cannot be read twice, so it is held in memory
MAX_ROW_BYTES = 64 << 20  # a jsPsych row holds all the gaze of a trial
HEAD_CHARS = 1 << 17  # the csv module's field size limit
BLOCK_CHARS = 1 << 20
THREAD_COUNT = min(4, os.cpu_count() or 1)  # more would wait for the one thread that decodes
_Result = TypeVar("_Result")


class Block(NamedTuple):
    """Whole lines in UTF-8, each ended by a line feed. `line_number`, of the first, counts from 1."""

    line_number: int
    data: bytes


class TextFile:
    """A file or pipe in UTF-8 or UTF-16. `head` is its first HEAD_CHARS characters.

    `drop_partial_line` drops an unterminated last line, as a killed writer may leave.
    Raises InputError if `path` is not text, and LimitError above MAX_BYTES or MAX_ROWS.
    """

    def __init__(self, path: StrPath, drop_partial_line: bool = False) -> None:
        self.path = path = Path(path)
        self._drop_partial_line = drop_partial_line
        if path.is_dir() or not path.exists():
            cause = " is a directory, not a table" if path.is_dir() else ": no such file"
            raise InputError(f"{path}{cause}")
        self._piped_data = None if path.is_file() else read_bounded(path, MAX_PIPE_BYTES, "a pipe")
        self.size = path.stat().st_size if self._piped_data is None else len(self._piped_data)
        check_size(path, self.size, MAX_BYTES, "a table: split it")
        with self.open() as text:
            self.head = text.read(HEAD_CHARS)
        if "\0" in self.head[:1024]:
            advice = "save a workbook as CSV, and convert an EDF or IDF file to text"
            raise InputError(f"{path} is not a text file: {advice}")
        if self.size * self.head.count("\n") > 0.9 * MAX_ROWS * len(self.head):
            deque(self.read_blocks(), maxlen=0)  # counting rows is much faster than parsing them

    def open(self) -> io.TextIOWrapper:
        stream = io.BufferedReader(
            io.FileIO(self.path) if self._piped_data is None else io.BytesIO(self._piped_data)
        )
        encoding = json.detect_encoding(stream.peek(4)[:4])  # by the byte-order mark or the zero bytes
        return io.TextIOWrapper(stream, encoding, errors="replace")

    def read_blocks(self, skipped_line_count: int = 0) -> Iterator[Block]:
        line_count = skipped_line_count
        with self.open() as text:
            for _ in range(skipped_line_count):
                text.readline(MAX_ROW_BYTES)
            while data := (text.read(BLOCK_CHARS) + text.readline(MAX_ROW_BYTES)).encode():
                if not data.endswith(b"\n"):
                    whole_size = data.rfind(b"\n") + 1
                    check_size(self.path, len(data) - whole_size, MAX_ROW_BYTES - 1, "a row")
                    data = data[:whole_size] if self._drop_partial_line else data + b"\n"
                block = Block(line_count + 1, data)
                line_count += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
                check_row_count(self.path, line_count - 1)
                if data:
                    yield block


class RowBuffer:
    """Collects the line numbers and float64 columns of blocks, with no copy to concatenate them. The arrays
    can hold the most rows that `file` may have, and the pages that stay unused take no memory."""

    def __init__(self, file: TextFile, names: Iterable[str]) -> None:
        capacity = min(file.size + BLOCK_CHARS, MAX_ROWS + 1)  # a live recording grows while it is read
        self._line_numbers, self._row_count = np.empty(capacity, np.int32), 0
        self._columns = {name: np.empty(capacity) for name in names}

    def append_rows(self, line_numbers: np.ndarray, columns: Any) -> None:
        rows = slice(self._row_count, self._row_count + len(line_numbers))
        self._line_numbers[rows], self._row_count = line_numbers, rows.stop
        for name, values in self._columns.items():
            values[rows] = columns[name]

    def get_arrays(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        self._line_numbers.resize(self._row_count, refcheck=False)
        for values in self._columns.values():
            values.resize(self._row_count, refcheck=False)
        return self._line_numbers, self._columns


def check_row_count(path: Path, row_count: int) -> None:
    if row_count > MAX_ROWS:
        raise LimitError(f"{path} is over the limit of {MAX_ROWS:,} rows for a table: split it")


def map_blocks(parse_block: Callable[[Block], _Result], blocks: Iterable[Block]) -> Iterator[_Result]:
    """Yield the results in order. Unlike `Executor.map`, this holds only THREAD_COUNT blocks in memory."""
    pending: deque[Future[_Result]] = deque()
    with ThreadPoolExecutor(THREAD_COUNT, "pace-parse") as executor:
        for block in blocks:
            pending.append(executor.submit(parse_block, block))
            if len(pending) > THREAD_COUNT:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
