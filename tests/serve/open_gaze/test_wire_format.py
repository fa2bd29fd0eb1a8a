import contextlib
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pace_core import InputError
from pace_core.serve.open_gaze.wire_format import OpenGazeCommand, format_element, parse_command

FRAGMENTS = ["<SET ", "<GET ", 'ID="', 'VALUE="', "X=", "/>", "&#", "&#xD800;", "9999999;", "&lt;", *"\"' A"]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (b'<GET ID="API_ID" />\r\n', (False, "API_ID", {})),
        (b"<SET X = '1' ID='A' X='2' Y=\"&lt;&#x41;&copy;\"/>", (True, "A", {"X": "1", "Y": "<A&copy;"})),
        (b'<SET ID="USER_DATA" VALUE="a" X="b" />', (True, "USER_DATA", {"VALUE": 'a" X="b', "DUR": "0"})),
        (b'<SET ID="USER_DATA" VALUE="a&amp;" DUR="2" />', (True, "USER_DATA", {"VALUE": "a&", "DUR": "2"})),
    ],
)
def test_parse_command_returns_the_verb_id_and_attributes(line, expected):
    assert parse_command(line) == OpenGazeCommand(*expected)


@pytest.mark.parametrize(
    "line", [b'<ACK ID="A" />', b'<GET ID="A" >>', b"<GET />", b'<GET ID="A B" />', b'<GET ID="A" X="1 />']
)
def test_parse_command_rejects_malformed_elements(line):
    with pytest.raises(InputError, match="Open Gaze command"):
        parse_command(line)


def test_get_state_accepts_digits_and_booleans():
    commands = [OpenGazeCommand(True, "A", {"STATE": state}) for state in ("0", "1", "False", "TRUE")]
    assert [command.get_state() for command in commands] == [False, True, False, True]


def test_format_element_writes_booleans_as_digits_and_floats_with_five_decimals():
    line = format_element("ACK", "A", B=True, C=-3, D=2 / 3, E="a b")
    assert line == b'<ACK ID="A" B="1" C="-3" D="0.66667" E="a&#32;b" />\r\n'


@given(st.binary(max_size=60), st.lists(st.sampled_from(FRAGMENTS), max_size=20).map("".join))
def test_fuzzed_lines_are_parsed_or_rejected(noise, fragments):
    for line in (noise, fragments.encode(), b'<SET ID="A" VALUE="' + fragments.encode() + noise + b'" />'):
        with contextlib.suppress(InputError):
            command = parse_command(line)
            reply = format_element("ACK", command.id, VALUE="".join(command.attributes.values()))
            assert set(ElementTree.fromstring(reply).attrib) == {"ID", "VALUE"}


@given(st.text(st.characters(exclude_categories=["Cc", "Cs", "Cn", "Zl", "Zp"])))
def test_text_round_trips_without_a_space_or_equals_sign(text):
    line = format_element("SET", "USER_DATA", VALUE=text)
    assert ElementTree.fromstring(line).get("VALUE") == parse_command(line).attributes["VALUE"] == text
    assert (len(line.decode("ascii").split()), line.count(b"=")) == (4, 2)
