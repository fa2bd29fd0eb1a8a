import pytest

from pace_core import Event, EventKind
from pace_core.recordings.events import (
    HEADER,
    Action,
    Control,
    Marker,
    escape_text_cell,
    format_entry,
    read_events,
)

ENTRIES = (Event(EventKind.KEY, 0.1 + 0.2, 700, 3.0), Control(Action.RESET, 2.0), Marker('=a,"b"', 1 / 3))


def test_recorded_log_round_trips_in_arrival_order_without_partial_line(write_table):
    rows = [format_entry(entry, frame) for entry, frame in zip(ENTRIES, (4, 4, 9), strict=True)]
    log = read_events(write_table(HEADER + "".join(rows) + "5.0,cli"), recorded=True)
    assert (log.entries, log.frame_indices, log.kinds_assumed) == (ENTRIES, (4, 4, 9), False)
    assert (log.events, log.markers) == ([ENTRIES[0]], [ENTRIES[2]])


def test_plain_log_is_sorted_by_time(write_table):
    log = read_events(write_table(HEADER + "".join(map(format_entry, ENTRIES))))
    assert (log.entries, log.frame_indices) == (ENTRIES[::-1], None)


def test_rows_without_kind_are_clicks(write_table):
    log = read_events(write_table("Timestamp,Mouse X,Mouse Y\n1,20,30\n"))
    assert (log.entries, log.kinds_assumed) == ((Event(EventKind.CLICK, 20, 30, 1),), True)


@pytest.mark.parametrize("prefix", "=+-@'")
def test_text_cell_has_no_formula_prefix_or_control_character(prefix):
    assert escape_text_cell(f"\t{prefix}a\nb\x7f") == f"'{prefix}a b"
    assert escape_text_cell(f"a{prefix}") == f"a{prefix}"
