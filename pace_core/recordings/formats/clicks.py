"""Recognises and reads the clicks that another program saved."""

from typing import NamedTuple

import numpy as np

from pace_core.errors import InputError
from pace_core.recordings.formats import psychopy
from pace_core.recordings.formats.detection import read_click_table
from pace_core.recordings.formats.reader import FormatReader
from pace_core.recordings.header import list_headers
from pace_core.recordings.tables import Column
from pace_core.recordings.text_file import TextFile
from pace_core.recordings.units import Units
from pace_core.screen import Screen

TRIAL_COLUMN = Column("trial", ("trial index", "trial number"), is_text=True, required=False)


class ForeignClicks(NamedTuple):
    """`clicks` has shape (k, 3): seconds, x and y in desktop pixels. `markers` has seconds and texts."""

    format_name: str
    notes: list[str]
    clicks: np.ndarray
    markers: list[tuple[float, str]]


def read_foreign_clicks(
    file: TextFile, screen: Screen | None, units: Units, span: tuple[float, float] | None
) -> ForeignClicks | None:
    """Return None if `file` has no known format's click columns. Times outside `span` are rejected."""
    for header in list_headers(file):
        if len(header.headings) < 4:
            continue
        if psychopy.find_mice(header):
            table, units = psychopy.read_clicks(header, screen, units)
            points = units.convert_points(file.path, table["x"], table["y"], screen)
            notes = [
                f"a full-screen window in {units.coordinates} units is assumed (--coordinates sets others)"
            ]
            found = ForeignClicks(
                "PsychoPy", notes, np.column_stack([units.convert_times(table), *points]), []
            )
        elif match := read_click_table(header):
            reader = FormatReader(*match, screen, units)
            reader.join_clocks()
            found = ForeignClicks(
                reader.format.name, reader.notes, reader.read_clicks(), reader.read_markers()
            )
            table, units = reader.samples if len(reader.samples) else match[1], reader.units
        else:
            continue
        if not len(found.clicks):
            raise InputError(
                f"{file.path} is from {found.format_name}, but holds no left click with a position"
            )
        if span is not None:
            units.check_span(table, span, "the frames", unit_known=False)
        return found
    return None
