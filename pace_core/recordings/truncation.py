"""Detects a truncated video file from the byte lengths in its container.

The declared duration is no evidence: it also covers longer audio, edit lists and a last frame that is held.
"""

import os
import struct
from typing import BinaryIO

EBML_MAGIC = b"\x1a\x45\xdf\xa3"
FIRST_BOX_TYPES = (b"ftyp", b"moov", b"mdat", b"wide", b"free")
MEDIA_BOX_TYPES = (b"moov", b"moof", b"mdat")  # any other header may be a vendor's trailer, and not a box
UNKNOWN_RIFF_LENGTH = 0xFFFFFFFF
HEADER_BYTES = 16  # the longest element header
MAX_ELEMENT_COUNT = 100_000  # 14 hours of MP4 fragments at one a second


def is_shorter_than_declared(file: BinaryIO) -> bool:
    """Return whether a top-level element of an MP4, QuickTime, Matroska or AVI file extends past its end."""
    file_length, magic = file.seek(0, os.SEEK_END), _read_header(file, 0)
    if magic.startswith(EBML_MAGIC):
        parse_header = _parse_ebml_header
    elif magic.startswith(b"RIFF"):
        parse_header = _parse_riff_header
    elif magic[4:8] in FIRST_BOX_TYPES:
        parse_header = _parse_box_header
    else:
        return False
    offset = 0
    for _ in range(MAX_ELEMENT_COUNT):
        length, is_media = parse_header(_read_header(file, offset))
        offset += length
        if not length or offset >= file_length:
            return is_media and offset > file_length + HEADER_BYTES  # some muxers count a header twice
    return False


def _read_header(file: BinaryIO, offset: int) -> bytes:
    file.seek(offset)
    return file.read(HEADER_BYTES).ljust(HEADER_BYTES, b"\0")


# Each parser returns the element's length with its header, or 0 if unknown, and whether it holds media.


def _parse_box_header(header: bytes) -> tuple[int, bool]:
    length, box_type, large_length = struct.unpack(">I4sQ", header)
    return large_length if length == 1 else length, box_type in MEDIA_BOX_TYPES


def _parse_riff_header(header: bytes) -> tuple[int, bool]:
    chunk_id, length = struct.unpack_from("<4sI", header)
    return 0 if length == UNKNOWN_RIFF_LENGTH else 8 + length, chunk_id == b"RIFF"


def _parse_ebml_header(header: bytes) -> tuple[int, bool]:
    """A top-level ID has four bytes. The leading zeros of the length give its width; all ones is unknown."""
    width = 9 - header[4].bit_length()
    mask = (1 << 7 * width) - 1
    length = int.from_bytes(header[4 : 4 + width]) & mask
    return 0 if length == mask else 4 + width + length, header.startswith(b"\x18\x53\x80\x67")  # a Segment
