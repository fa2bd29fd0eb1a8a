import csv
import io
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pace_core import Event, EventKind, InputError, LimitError
from pace_core.recordings import text_file
from pace_core.recordings.events import read_events
from pace_core.recordings.tables import Column, read_table

EVENTS = [Event(EventKind.CLICK, 675.5, 36, 2.224), Event(EventKind.DOUBLE_CLICK, 1053, 177, 3.19)]
FORMS = {
    "plain": b"t,kind,x,y\n2.224,click,675.5,36\n3.19,double_click,1053,177\n",
    "semicolons": b"t;kind;x;y\r\n2,224;click;675,5;36\r\n3,19;double_click;1053;177\r\n",
    "bars": b"t|kind|x|y\n2.224|click|675.5|36\n3.19|double_click|1053|177\n",
    "tabs": b"t\tkind\tx\ty\n2.224\tclick\t675.5\t36\n3.19\tdouble_click\t1053\t177",
    "tabs and decimal commas": b"t\tkind\tx\ty\n2,224\tclick\t675,5\t36\n3,19\tdouble_click\t1053\t177",
    "quoted decimal commas": b't,kind,x,y\n"2,224",click,"675,5",36\n"3,19",double_click,1053,177\n',
    "byte-order mark": b'\xef\xbb\xbf"t",kind,x,y\n2.224,click,675.5,36\n3.19,double_click,1053,177\n',
    "case and order": b"Y, X, Kind, Time\n36, 675.5, CLICK, 2.224\n177, 1053, Double Click, 3.19\n",
    "extra columns": b'n,t,kind,x,y,z\n1,2.224,click,675.5,36,"caf\xe9,\nb"\n2,3.19,double_click,1053,177,\n',
    "empty rows": b"\nt,kind,x,y\n\n2.224,click,675.5,36\n,,,\n  \n3.19,double_click,1053,177\n\n",
    "title": b'Study "A; day 2\n\nt,kind,x,y\n2.224,click,675.5,36\n3.19,double_click,1053,177\n',
    "unsorted": b"t,kind,x,y\n3.19,double_click,1053,177\n2.224,click,675.5,36\n",
    "ragged": b"t,kind,x,y,note\n2.224,click,675.5,36\n# pause\n3.19,double_click,1053,177,a,,\n",
    "thousands": b't,kind,x,y\n2.224,click,675.5,36\n3.19,double_click,"1,053.0",177\n',
    "thousands points": b"t;kind;x;y\n2,224;click;675,5;36\n3,19;double_click;1.053,0;177\n",
    "thousands spaces": "t;kind;x;y\n2,224;click;675,5;36\n3,19;double_click;1\xa0053;177\n".encode(),
    "row of units": b"t,kind,x,y\n[ms],,px,px\n2224,click,675.5,36\n3190,double_click,1053,177\n",
    "old Mac lines": b"t,kind,x,y\r2.224,click,675.5,36\r3.19,double_click,1053,177\r",
    "UTF-16": "t,kind,x,y\r\n2.224,click,675.5,36\r\n3.19,double_click,1053,177".encode("utf-16"),
    "inch mark": b't,kind,x,y,z\n2.224,click,675.5,36,24" screen\n3.19,double_click,1053,177,\n',
    "unit in heading": b"Time (ms),kind,x [px],y_px\n2224,click,675.5,36\n3190,double_click,1053,177\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_documented_forms_give_equal_events(write_table, form):
    assert read_events(write_table(FORMS[form]), span=(0, 10)).events == EVENTS


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x;y\n−12,5;1\u2009000", [-12.5]),
        ("x\n–12.5\n−1250E−2", [-12.5, -12.5]),
        ("x;y\n1,234;1\n5;1", [1.234, 5]),
        ("x\ty\n1,234\t1\n5,678\t1", [1.234, 5.678]),
        ("x\ty\n1,234\t0,5\n5\t1", [1.234, 5]),
        ("x\ty\n1,234\t1,000.5", [1234]),
        ("x;y\n1.234;1.000,5", [1234]),
        ("x;y\n" + "1;1\n" * 1000 + "2,5;1", [1] * 1000 + [2.5]),
    ],
    ids=range(8),
)
def test_separators_are_resolved_across_columns(write_table, content, expected):
    assert read_table(write_table(content), ["x", Column("y", required=False)])["x"].tolist() == expected


@pytest.mark.parametrize("cell", ["", ".", "-", "−", "–", "NaN", "NA", "n/a", "#N/A", "null", "None"])
def test_missing_value_is_nan_in_numbers_and_unchanged_in_text(write_table, cell):
    columns = ["t", Column("x", allow_missing=True), Column("note", is_text=True)]
    table = read_table(write_table(f"t,x,note\n1,{cell},{cell}\n"), columns)
    assert np.isnan(table["x"]).tolist() == [True]
    assert table["note"].tolist() == [cell]


def test_row_of_nan_is_kept_and_empty_row_is_skipped(write_table):
    table = read_table(write_table("x,y\n,\nNaN,NaN\n1,2\n"), [Column("x", allow_missing=True)])
    assert table.line_numbers.tolist() == [3, 4]


def test_column_name_takes_precedence_over_alias_and_heading_with_unit(write_table):
    table = read_table(write_table("time,t (ms),t\n1,2,3\n"), [Column("t", ("time",))])
    assert (table["t"].tolist(), table.units) == ([3], {"t": ""})


def test_heading_unit_takes_precedence_over_unit_row(write_table):
    assert read_table(write_table("t_ms,x\ns,mm\n1,2\n"), ["t", "x"]).units == {"t": "ms", "x": "mm"}


def test_header_is_found_on_line_200(write_table):
    assert read_table(write_table("title\n" * 199 + "t\n7\n"), ["t"])["t"].tolist() == [7]


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/fd")
def test_pipe_is_read():
    read_end, write_end = os.pipe()
    os.write(write_end, b"t\n7\n")
    os.close(write_end)
    with os.fdopen(read_end):
        assert read_table(f"/dev/fd/{read_end}", ["t"])["t"].tolist() == [7]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("t,kind,x\n1,click,5\n", "no column y"),
        ("t,kind,x,X,y\n1,click,5,6,7\n", "two columns are named x"),
        ("t,kind,x,y\n1,click,50,60\n\n2,click,abc,60\n", "line 4: x is 'abc'"),
        ("t,kind,x,y\n,click,50,60\n", "line 2: t is empty"),
        ("t,kind,x,y\n1,click,NaN,60\n", "line 2: a click needs numbers"),
        ("t,kind,x,y\n1,click,inf,60\n", "line 2: x is 'inf'"),
        ("t,kind,x,y\n1,hover,50,60\n", "line 2: unknown kind 'hover'"),
        ("t,kind,x,y\n1,5,click,50,60\n", "line 2: 5 cells under 4 headings"),
        ('t,kind,x,y\n1.5,click,"1,053",60\n', "decimals or thousands"),
        ("t;kind;x;y\n1,5;click;1.053;60\n", "decimals or thousands"),
        ("t\tkind\tx\ty\n1\tclick\t1,053\t60\n2\tclick\t900\t60\n", "decimals or thousands"),
        ('t,kind,x,y,note\n1,click,50,60,"open\n2,click,50,60,\n', "quot"),
        ("Title\nt,kind,x,y\ns,,px,px\n1,click,5,5\n2,click,5,1e\n", "line 5: y is '1e', not a plain number"),
        ('t,kind,x,y\n"1,500",click,5,60\n"2,500",click,"1,053",60\n', "line 3: x is '1,053'"),
        ("Title\nt,kind,x,y\n1,click,5,5\n1,5,click,50,60\n", "line 4: 5 cells"),
        ("\n" * 200 + "t,kind,x,y\n", "is empty"),
        ('t,x,y,note\n1,50,60,"open\n2,50,60,"closed"\n', "line 2: a quote is not closed"),
        ("t,x,y\n10:00:00,5,5\nnoon,5,5\n", "line 3: t is 'noon', not a date"),
        ("t,x,y\n1/2/2024 10:00:00,5,5\n2/2/2024 10:00:01,5,5\n", "line 3: .*on another date"),
        ("t,x,y\n#DIV/0!,5,5\n", "line 2: t is '#DIV/0!'"),
        ("t,x [mm],y [mm]\n1,50,60\n", "x is in mm"),
        ("trial,t,x,y\n1,0.8,50,60\n2,0.7,50,60\n", "the clock restarts"),
        ("trial,t,x,y\nb,1,50,60\nb,3,50,60\na,2,50,60\n", "the clock restarts"),
        ("Title\nt,x\n1,5\n", "no column y: .* has 't, x'"),
        (b"PK\3\4\24\0\6\0", "save a workbook as CSV"),
    ],
)
def test_invalid_table_error_names_line_and_cause(write_table, content, message):
    with pytest.raises(InputError, match=message):
        read_events(write_table(content))


@pytest.mark.parametrize(("name", "message"), [("absent.csv", "no such file"), (".", "is a directory")])
def test_path_without_file_is_rejected(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        read_table(tmp_path / name, ["t"])


def test_table_above_limits_is_rejected(write_table):
    assert 2 * 3600 * 2000 * 1.25 < text_file.MAX_ROWS < text_file.MAX_BYTES / 800
    with pytest.raises(LimitError, match="20,000,000 rows"):
        read_table(write_table(b"t\n" + b"x\n" * (text_file.MAX_ROWS + 1)), ["t"])
    path = write_table("t\n")
    os.truncate(path, text_file.MAX_BYTES + 1)
    with pytest.raises(LimitError, match="16384 MB"):
        read_table(path, ["t"])


def test_blocks_keep_row_order_line_numbers_and_quoted_line_breaks(write_table, monkeypatch):
    monkeypatch.setattr(text_file, "BLOCK_CHARS", 8)
    rows = "".join(f'{n},"a\n{n}"\n' if n > 15 else f"{n},b\n\n" for n in range(20))
    table = read_table(write_table("t,note\n" + rows), ["t", Column("note", is_text=True)])
    assert (table["t"].tolist(), table["note"][-1]) == (list(range(20)), "a\n19")
    assert table.line_numbers[:16].tolist() == list(range(2, 34, 2))
    monkeypatch.setattr(text_file, "MAX_ROW_BYTES", 16)
    with pytest.raises(LimitError, match="for a row"):
        read_table(write_table("t\n" + "1" * 99), ["t"])


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1970-01-02T01:00:00.25+01:00;1970-01-02T00:00:01Z", [86400.25, 86401]),
        ("1970-01-01 00:01:00;1970-01-03 00:00:00.5", [60, 172800.5]),
        ("23:59:59,5;0:00:00:250", [86399.5, 86400.25]),
        ("01/02/2024 11:59:59 PM;02/02/2024 12:00:01 AM", [86399, 86401]),
        ("01:02.5;01:03", [62.5, 63]),
    ],
)
def test_dates_and_clock_times_are_seconds(write_table, cells, expected):
    table = read_table(write_table("t (ms);x\n" + cells.replace(";", "\n")), [Column("t", is_time=True)])
    assert (table["t"].tolist(), table.units["t"]) == (expected, "s")


@given(
    rows=st.lists(
        st.tuples(st.floats(allow_nan=False, allow_infinity=False), st.text('a,;"\t\né', max_size=6))
    ),
    delimiter=st.sampled_from(",;\t"),
)
def test_csv_module_output_round_trips(tmp_path_factory, rows, delimiter):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([("number", "word"), *rows])
    path = tmp_path_factory.getbasetemp() / "written.csv"
    path.write_bytes(text.getvalue().encode())
    table = read_table(path, ["number", Column("word", is_text=True)])
    assert list(zip(table["number"], table["word"], strict=True)) == [(n, w.strip()) for n, w in rows]


@given(st.lists(st.sampled_from([b"1", b",", b";", b'"', b"\n", b"\r", b".", b"e9", b"\xff", b"\0", b"-"])))
def test_arbitrary_bytes_give_table_or_input_error(tmp_path_factory, tokens):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_bytes(b"t,x\n" + b"".join(tokens))
    try:
        assert np.isfinite(read_table(path, ["t", "x"])["x"]).all()
    except InputError as error:
        assert "\n" not in str(error)
