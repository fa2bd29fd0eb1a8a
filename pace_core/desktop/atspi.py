"""The address and the messages of AT-SPI, the accessibility bus of Linux desktops."""

import os
from typing import Any

from jeepney import DBusAddress, HeaderFields, MatchRule, message_bus, new_method_call
from jeepney.io.blocking import open_dbus_connection
from jeepney.wrappers import unwrap_msg

from pace_core.errors import PaceError

START_TIMEOUT_S = 5.0  # D-Bus may have to launch the accessibility bus
ATSPI = "org.a11y.atspi"
ROOT_PATH = "/org/a11y/atspi/accessible/root"
PASSWORD_ROLE = 40
MAX_WIDGET_DEPTH = 100  # ends the search for a window if the parents form a cycle
GET_PARENT = ("org.freedesktop.DBus.Properties.Get", "ss", (f"{ATSPI}.Accessible", "Parent"))

Widget = tuple[str, str]  # bus name, object path


def get_bus_address() -> str:
    if address := os.environ.get("AT_SPI_BUS_ADDRESS"):
        return address
    if not os.environ.get("DBUS_SESSION_BUS_ADDRESS"):
        raise PaceError("there is no D-Bus session")
    with open_dbus_connection("SESSION", auth_timeout=START_TIMEOUT_S) as session:
        request = create_call(("org.a11y.Bus", "/org/a11y/bus"), "org.a11y.Bus.GetAddress")
        return unwrap_msg(session.send_and_get_reply(request, timeout=START_TIMEOUT_S))[0]


def create_call(widget: Widget, qualified_name: str, *arguments: Any) -> Any:
    """Return a method call. `arguments` are none, or a D-Bus signature and a tuple of values."""
    interface, _, method = qualified_name.rpartition(".")
    return new_method_call(DBusAddress(widget[1], widget[0], interface), method, *arguments)


def create_subscription(member: str, detail: str = "") -> tuple[Any, list[Any]]:
    """Return the match rule of a widget signal, and the requests that make programs send it."""
    rule = MatchRule(type="signal", interface=f"{ATSPI}.Event.Object", member=member)
    if detail:
        rule.add_arg_condition(0, detail)
    registry = (f"{ATSPI}.Registry", "/org/a11y/atspi/registry")
    name = f"Object:{member}:{detail}".rstrip(":")
    return rule, [
        message_bus.AddMatch(rule),
        create_call(registry, f"{registry[0]}.RegisterEvent", "s", (name,)),
    ]


def get_sender(signal: Any) -> Widget:
    return signal.header.fields[HeaderFields.sender], signal.header.fields[HeaderFields.path]
