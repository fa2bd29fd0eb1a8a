"""Identifies Video4Linux devices from sysfs, without opening them."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

SYSFS_DIRECTORY, BY_ID_DIRECTORY = Path("/sys/class/video4linux"), Path("/dev/v4l/by-id")


@dataclass(frozen=True, slots=True)
class VideoNode:
    """A device file. `index` counts the nodes of one sensor, of which 0 has the images.

    For a USB camera, `usb_id` is its vendor, product and serial number, `usb_port` its position on the bus,
    and `interface` differs between its sensors. For another camera they are empty.
    """

    path: Path
    name: str
    index: int
    usb_id: str = ""
    usb_port: str = ""
    interface: str = ""

    @property
    def identity(self) -> tuple[str, str, int]:
        """What a reconnection preserves. Cameras of one model with no serial number share it."""
        return self.usb_id or self.name, self.interface, self.index


def list_nodes() -> list[VideoNode]:
    nodes = []
    for directory in sorted(SYSFS_DIRECTORY.glob("video*")):
        with suppress(OSError, ValueError):  # the device was removed
            nodes.append(_read_node(directory))
    return nodes


def list_cameras() -> dict[Path, str]:
    """Return the name of each device by its path, without the cameras' metadata nodes."""
    return {node.path: node.name for node in list_nodes() if node.index == 0}


def find_node(path: Path) -> VideoNode | None:
    """Return the node with the device number of `path`, which a container may have renamed."""
    with suppress(OSError, ValueError):
        number = path.stat().st_rdev
        return _read_node(Path(f"/sys/dev/char/{os.major(number)}:{os.minor(number)}").resolve())
    return None


def list_sensors(node: VideoNode) -> list[VideoNode]:
    """Return `node` and its counterparts for the camera's other sensors, in the order of their interfaces."""
    key = node.usb_port, node.index
    others = [each for each in list_nodes() if (each.usb_port, each.index) == key and each.usb_port]
    return sorted({node, *others}, key=lambda each: each.interface)


def find_link_name(sensors: list[VideoNode]) -> str:
    """Return the name of the by-id link that udev points at any one of a camera's `sensors`, or ""."""
    return next((link.name for link in sorted(BY_ID_DIRECTORY.glob("*")) if find_node(link) in sensors), "")


def _read_node(directory: Path) -> VideoNode:
    def read_attribute(name: str) -> str:
        path = directory / name
        return path.read_text(errors="replace").strip() if path.exists() else ""

    node = Path("/dev", directory.name), read_attribute("name"), int(read_attribute("index"))
    if not (interface := read_attribute("device/bInterfaceNumber")):
        return VideoNode(*node)
    usb_id = ":".join(read_attribute(f"device/../{name}") for name in ("idVendor", "idProduct", "serial"))
    return VideoNode(*node, usb_id, (directory / "device").resolve().parent.name, interface)
