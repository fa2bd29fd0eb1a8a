"""Finds a table's header, and the columns that its headings name."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

from pace_core.errors import InputError
from pace_core.recordings.text_file import TextFile

HEADER_SEARCH_LINES = 200  # some trackers write a long preamble
DELIMITERS = ",;\t|"
_NAME_AND_UNIT = re.compile(r"(.*?)\s*(?:[(\[]([^()\[\]]*)[)\]]|[_ ](s|sec|ms|us|ns|px|mm))?", re.DOTALL)


def normalise_name(name: str) -> str:
    """Return `name` in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]+", "", name.lower())


class Header:
    """One line of `file`, split at `delimiter`. `line_number` counts from 1."""

    def __init__(self, file: TextFile, line_number: int, line: str, delimiter: str) -> None:
        self.file, self.line_number, self.delimiter = file, line_number, delimiter
        self.headings = self.split_line(line)

    def split_line(self, line: str) -> list[str]:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=self.delimiter))]

    def find_column(self, names: Iterable[str]) -> tuple[int, str] | None:
        """Return the index and the unit, or "", of the first of `names` that is a heading."""
        return next(filter(None, (self._columns.get(normalise_name(name)) for name in names)), None)

    @cached_property
    def _columns(self) -> dict[str, tuple[int, str]]:
        """A whole heading takes precedence over one without its unit, such as `time` of `time (ms)`."""
        columns: dict[str, tuple[int, str]] = {}
        for index, heading in enumerate(self.headings):
            parts = _NAME_AND_UNIT.fullmatch(heading[:200].lower())
            assert parts
            columns[normalise_name(heading)] = column = index, (parts[2] or parts[3] or "").strip()
            columns.setdefault(normalise_name(parts[1]), column)
        return columns


def list_headers(file: TextFile) -> Iterator[Header]:
    """Yield each candidate for the header: by line, and then by descending number of headings."""
    for line_number, line in enumerate(file.head.split("\n")[:HEADER_SEARCH_LINES], 1):
        headers = [Header(file, line_number, line, delimiter) for delimiter in DELIMITERS]
        yield from (h for h in sorted(headers, key=lambda h: -len(h.headings)) if any(h.headings))


def find_header(file: TextFile, required: Sequence[Sequence[str]]) -> Header:
    """Return the first line with every `required` column, each given as its name and aliases."""
    rejected, expected = [], ", ".join(names[0] for names in required)
    for header in list_headers(file):
        if not (missing := [names[0] for names in required if not header.find_column(names)]):
            return header
        rejected.append((missing, header.headings))
    if not rejected:
        raise InputError(f"{file.path} is empty: it needs a header with the columns {expected}")
    missing, headings = min(rejected, key=lambda candidate: len(candidate[0]))
    raise InputError(
        f"{file.path} has no column {', '.join(missing)}: it needs a header with {expected}, "
        f"and has {', '.join(headings)[:120]!r}"
    )
