"""Open Gaze's wire format: one empty XML element per line.

Regular expressions parse the input, as PyGaze and PsychoPy do not escape `"`, `<` or `&` in a marker.
"""

import asyncio
import html
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass

from pace_core import limits
from pace_core.errors import InputError, LimitError
from pace_core.live.protocol import create_message_size_error

_COMMAND_START = re.compile(r"<(GET|SET)\s")
# A value ends at the first quote that is followed by another attribute or by the end of the element.
_ATTRIBUTE = re.compile(
    r"""\s*+(\w++)\s*+=\s*+(["'])(.*?)\2(?=\s*+(?:\Z|[A-Z][A-Z0-9_]{0,31}+\s*+=\s*+["']))""",
    re.DOTALL | re.ASCII,
)
# The form that both clients send. VALUE extends to the last quote, even if it resembles more attributes.
_MARKER_PREFIX = '<SET ID="USER_DATA" VALUE="'
_MARKER = re.compile(_MARKER_PREFIX + r'(?P<VALUE>.*?)"(?: DUR="(?P<DUR>[0-9]++)")?\s*+/>', re.DOTALL)
_ELEMENT_END = re.compile(rb"""["']\s*+/>\s*+\Z""")
_COMMAND_ID = re.compile(r"\w{1,64}", re.ASCII)
_ENTITY = re.compile(r"&(amp|lt|gt|quot|apos|#[0-9]{1,7}|#x[0-9a-fA-F]{1,6});")
# Most of these are illegal in XML, and the rest would split the rows of PyGaze's log.
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
# PsychoPy splits a line at spaces and `=`, and PyGaze cannot decode a character that spans two reads.
_UNSAFE_CHARACTER = re.compile(r"""[^!-~]|[<>&"'=]""")


@dataclass(frozen=True, slots=True)
class OpenGazeCommand:
    """A GET or SET element. The getters raise InputError for a missing or invalid attribute."""

    is_set: bool
    id: str
    attributes: dict[str, str]

    def get_state(self) -> bool:
        state = self.attributes.get("STATE", "").lower()
        if state not in ("0", "1", "false", "true"):
            raise InputError(f"STATE must be 0 or 1, not {state!r:.40}")
        return state in ("1", "true")

    def get_number(self, name: str, maximum: float) -> float:
        with suppress(KeyError, ValueError):
            if 0 <= (value := float(self.attributes[name])) <= maximum:
                return value
        raise InputError(f"{name} must be a number from 0 to {maximum:g}")


def parse_command(line: bytes) -> OpenGazeCommand:
    """Raise InputError if `line` is not a command, such as the first line of an HTTP request."""
    text = line.decode(errors="replace").strip()
    if marker := _MARKER.fullmatch(text):
        attributes = {name: _unescape_text(value) for name, value in marker.groupdict("0").items()}
        return OpenGazeCommand(True, "USER_DATA", attributes)
    start = _COMMAND_START.match(text)
    if not start or not text.endswith("/>"):
        raise InputError("not an Open Gaze command")
    body, position, attributes = text[start.end() : -2].rstrip(), 0, {}
    while attribute := _ATTRIBUTE.match(body, position):
        attributes.setdefault(attribute[1], _unescape_text(attribute[3]))
        position = attribute.end()
    command_id = attributes.pop("ID", "")
    if position < len(body) or not _COMMAND_ID.fullmatch(command_id):
        raise InputError("an Open Gaze command needs an ID attribute, and quoted values")
    return OpenGazeCommand(start[1] == "SET", command_id, attributes)


async def read_commands(reader: asyncio.StreamReader) -> AsyncIterator[OpenGazeCommand]:
    """Yield commands until end of file; raise LimitError past a limit. `reader` has `MAX_MESSAGE_BYTES`."""
    rate_limiter = limits.RateLimiter(limits.MAX_MESSAGES_PER_S)
    message = b""
    while line := await _read_line(reader):
        message += line
        if len(message) > limits.MAX_MESSAGE_BYTES:
            raise create_message_size_error()
        if not rate_limiter.try_acquire():
            raise LimitError(f"too many lines: the limit is {limits.MAX_MESSAGES_PER_S} a second")
        if message.startswith(_MARKER_PREFIX.encode()) and not _ELEMENT_END.search(line):
            continue  # the marker contains a line break
        if not message.isspace():
            yield parse_command(message)
        message = b""


def format_value(value: object) -> str:
    """Return an attribute value that every client can parse: printable ASCII without spaces."""
    if isinstance(value, float):
        return f"{value:.5f}"
    text = _CONTROL_CHARACTER.sub(" ", str(int(value) if isinstance(value, bool) else value))
    return _UNSAFE_CHARACTER.sub(lambda match: f"&#{ord(match[0])};", text)


def format_element(tag: str, element_id: str, **attributes: object) -> bytes:
    text = "".join(f' {name}="{format_value(value)}"' for name, value in attributes.items())
    return f'<{tag} ID="{element_id}"{text} />\r\n'.encode()


def _unescape_text(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


async def _read_line(reader: asyncio.StreamReader) -> bytes:
    await asyncio.sleep(0)  # a full input buffer must not starve the other clients
    try:
        return await reader.readline()
    except ValueError:
        raise create_message_size_error() from None
