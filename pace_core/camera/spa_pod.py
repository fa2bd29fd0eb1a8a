"""Packs and unpacks objects in SPA POD, PipeWire's serialisation format. See spa/pod/pod.h."""

import struct

ID, INT, RECTANGLE, FRACTION, _OBJECT, _CHOICE = 3, 4, 10, 11, 15, 19
_FLAGS_CHOICE = 4
_HEADER = struct.Struct("II")  # a POD's body size and type, an object's type and id, or a key and its flags

Value = tuple[int, ...]  # a type, then the 32-bit fields of its body


def create_flags(mask: int) -> Value:
    return _CHOICE, _FLAGS_CHOICE, 0, 4, INT, mask


def pack_object(object_type: int, object_id: int, properties: dict[int, Value]) -> bytes:
    body = _HEADER.pack(object_type, object_id)
    for key, (value_type, *fields) in properties.items():
        body += _HEADER.pack(key, 0) + _pack_pod(value_type, struct.pack(f"{len(fields)}I", *fields))
    return _pack_pod(_OBJECT, body)


def unpack_object(body: bytes) -> dict[int, tuple[int, ...]]:
    """Return the 32-bit fields of each property. For a choice, those of its default value come first."""
    properties, offset = {}, _HEADER.size
    while offset < len(body):
        key, _, size, value_type = struct.unpack_from("4I", body, offset)
        fields = struct.unpack_from(f"{size // 4}I", body, offset + 16)
        properties[key] = fields[4:] if value_type == _CHOICE else fields
        offset += 16 + size + -size % 8
    return properties


def _pack_pod(value_type: int, body: bytes) -> bytes:
    return _HEADER.pack(len(body), value_type) + body + bytes(-len(body) % 8)
