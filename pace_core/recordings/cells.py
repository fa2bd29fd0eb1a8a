"""Converts the cells that Arrow's CSV reader cannot: numbers with ambiguous separators, and dates."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MISSING_VALUES = ["", ".", "-", "\u2212", "\u2013", "na", "n/a", "#n/a", "nan", "null", "none"]
SECONDS_PER_DAY = 86_400
# Patterns for thousands spaces and typographic minus signs, with their ASCII replacements.
_ASCII_REPLACEMENTS = {"[\u00a0\u202f\u2009]": "", "^[\u2212\u2013]": "-", "[eE]\u2212": "e-"}
_NUMBER_PATTERN = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)$"
_CLOCK_PATTERN = (
    r"(?i)^(?:(?P<date>[^:]*[^:\s])(?:T|\s+))?(?:(?P<hours>\d{1,4}):)?(?P<minutes>\d\d?):(?P<seconds>\d\d?)"
    r"(?:[.,](?P<fraction>\d{1,12})|:(?P<milliseconds>\d{3}))?\s*(?P<half>[AP]M)?\s*(?:Z|UTC|[+-][\d:]+)?$"
)


class CellError(ValueError):
    """The cell at `index` is invalid. `cause` continues the sentence "x is 'abc'"."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause.lstrip(",: "))
        self.index, self.cause = index, cause


def reject_cells(is_invalid: np.ndarray, cause: str) -> None:
    if is_invalid.any():
        raise CellError(int(is_invalid.argmax()), cause)


def parse_numbers(strings: pa.ChunkedArray, column_count: int, delimiter: str) -> pa.ChunkedArray:
    """Cast concatenated columns of equal length to float64. They share one decimal separator."""
    with suppress(pa.ArrowInvalid):
        strings[:1000].cast(pa.float64())  # a failing cast is slow per cell, so try a short prefix first
        return strings.cast(pa.float64())
    strings = pc.if_else(pc.is_in(pc.ascii_lower(strings), pa.array(MISSING_VALUES)), "nan", strings)
    strings = _normalise_separators(strings, column_count, delimiter)
    with suppress(pa.ArrowInvalid):
        return strings.cast(pa.float64())
    raise CellError(int(_match_regex(strings, _NUMBER_PATTERN).argmin()), ", not a plain number")


def _normalise_separators(strings: pa.ChunkedArray, column_count: int, delimiter: str) -> pa.ChunkedArray:
    """Return `strings` with decimal points and no thousands separators.
    `1,234` is read only if the delimiter or other cells determine the comma's role."""
    if not pc.all(pc.string_is_ascii(strings)).as_py():
        for pattern, replacement in _ASCII_REPLACEMENTS.items():
            strings = pc.replace_substring_regex(strings, pattern, replacement)
    has_comma = _match_regex(strings, ",")
    by_column = has_comma.reshape(column_count, -1)
    in_mixed_column = (by_column & ~by_column.all(axis=1, keepdims=True)).ravel()
    if not has_comma.any() or not _match_regex(strings, r"\.").any():
        is_decimal = delimiter == ";" or not in_mixed_column.any()
        if is_decimal or (has_comma & ~_match_regex(strings, r"^-?[1-9]\d{0,2}(,\d{3})+$")).any():
            return pc.replace_substring(strings, ",", ".")
    for thousands, decimal in (",.", ".,"):
        is_grouped = _match_regex(strings, rf"^-?[1-9]\d{{0,2}}([{thousands}]\d{{3}})+([{decimal}]\d+)?$")
        is_consistent = not (_match_regex(strings, f"[{thousands}]") & ~is_grouped).any()
        if is_consistent and _match_regex(strings, rf"[{thousands}]\d+[{decimal}]").any():
            return pc.replace_substring(pc.replace_substring(strings, thousands, ""), ",", ".")
    cause = ", where a separator may mark decimals or thousands: save it without thousands separators"
    raise CellError(int((in_mixed_column if in_mixed_column.any() else has_comma).argmax()), cause)


def parse_clock_times(strings: pa.ChunkedArray) -> np.ndarray:
    """Return seconds, shape (n,): since the epoch for ISO 8601 dates, which are UTC if they have no zone.

    Other times count from the first midnight. Their dates, in which the order of day and month is ambiguous,
    may change only where the time of day wraps.
    """
    for timestamp_type in (pa.timestamp("ns", "UTC"), pa.timestamp("ns")):
        with suppress(pa.ArrowInvalid):
            strings[:1].cast(timestamp_type)  # a failing cast is slow per cell
            return np.asarray(strings.cast(timestamp_type).cast(pa.int64())) / 1e9
    parts = pc.extract_regex(strings, _CLOCK_PATTERN)
    reject_cells(np.asarray(parts.is_null()), ", not a date or clock time such as 2024-02-20 14:30:19.5")

    def parse_field(name: str, prefix: str = "0") -> np.ndarray:
        return np.asarray(pc.binary_join_element_wise(prefix, pc.struct_field(parts, name), "").cast("f8"))

    hours, half, dates = parse_field("hours"), pc.struct_field(parts, "half"), pc.struct_field(parts, "date")
    hours = np.where(_match_regex(half, "."), hours % 12 + 12 * _match_regex(half, "[pP]"), hours)
    seconds = 3600 * hours + 60 * parse_field("minutes") + parse_field("seconds")
    seconds += parse_field("fraction", "0.") + parse_field("milliseconds", "0.")
    unwrapped = np.unwrap(seconds, period=SECONDS_PER_DAY)
    is_wrap = np.abs(np.diff(unwrapped - seconds)) > 1
    is_new_date = np.asarray(pc.not_equal(dates[1:], dates[:-1]), bool)
    reject_cells(np.r_[False, is_new_date & ~is_wrap], ", on another date: write dates as 2024-02-20")
    return unwrapped


def _match_regex(strings: pa.ChunkedArray, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(strings, pattern))
