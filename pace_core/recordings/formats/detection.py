"""Recognises a file's format, and reads the columns that the format declares."""

from collections.abc import Sequence

from pace_core.errors import InputError
from pace_core.recordings.formats import catalog, eyelink, jspsych
from pace_core.recordings.formats.declaration import Format, Point, get_name
from pace_core.recordings.header import Header, find_header, list_headers
from pace_core.recordings.tables import Column, Table, read_columns
from pace_core.recordings.text_file import TextFile


def read_gaze_table(file: TextFile, plain_columns: Sequence[Column]) -> tuple[Format, Table]:
    """Return the format and its table. `plain_columns` are also read if the format is `catalog.PLAIN`."""
    if eyelink.is_asc_file(file):
        return catalog.EYELINK_ASC, eyelink.read_asc_file(file)
    label_columns = [column for column in catalog.JSPSYCH.list_columns(()) if column.is_text]
    if jspsych.is_json_file(file):
        return catalog.JSPSYCH, jspsych.read_json_file(file, label_columns)
    for header in list_headers(file):
        if header.find_column([jspsych.GAZE_KEY]):
            return catalog.JSPSYCH, jspsych.read_csv_file(header, label_columns)
        for format in catalog.FORMATS:
            if _is_candidate(header, format) and (points := _select_points(header, format)):
                columns = [*format.list_columns(points), *(plain_columns if format is catalog.PLAIN else ())]
                return format, read_columns(header, columns, format.message_mark)
    for header in list_headers(file):
        for format in catalog.FORMATS:
            if format.signature and _is_candidate(header, format):
                name = get_name(format.gaze[0][0].heading).format("X and Y")
                raise InputError(f"{file.path} looks like {format.name}, but has no gaze: export {name}")
    find_header(file, [column.names for column in catalog.PLAIN.list_columns(catalog.PLAIN.gaze[0])[:3]])
    raise AssertionError("find_header raises for a header that PLAIN does not match")


def read_click_table(header: Header) -> tuple[Format, Table] | None:
    """Return the format and its table if `header` has a format's click columns."""
    for format in catalog.FORMATS:
        if (clicks := format.clicks) and _is_candidate(header, format):
            columns = [clicks.rows[0].column, *clicks.position.columns]
            if all(header.find_column(column.names) for column in columns):
                return format, read_columns(header, format.list_columns(_select_points(header, format)))
    return None


def _is_candidate(header: Header, format: Format) -> bool:
    time_names = ["t"] * (format is catalog.PLAIN) + format.time.split("|")
    has_signature = not format.signature or header.find_column(format.signature.split("|"))
    return bool(has_signature and header.find_column(time_names))


def _select_points(header: Header, format: Format) -> tuple[Point, ...]:
    """Return the points in `header` of the first alternative that has any."""
    for alternative in format.gaze:
        if points := [p for p in alternative if all(header.find_column(c.names) for c in p.columns)]:
            return tuple(points)
    return ()
