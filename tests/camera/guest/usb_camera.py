"""A USB Video Class device, served through USB/IP on a socket pair to the kernel's uvcvideo driver."""

import errno
import itertools
import select
import socket
import struct
import threading
import time
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

CONTROLLER = Path("/sys/devices/platform/vhci_hcd.0")
WIDTH, HEIGHT, FPS = 160, 120, 10
FRAME_INTERVAL = 10_000_000 // FPS  # in units of 100 ns
MAX_FRAME_BYTES, MAX_PAYLOAD_BYTES = 2 * WIDTH * HEIGHT, 16384
HIGH_SPEED, UNLINK_COMMAND, GET_DESCRIPTOR, STRING_DESCRIPTOR = 3, 2, 6, 3
GUID_SUFFIX = bytes.fromhex("00001000800000aa00389b71")


class UsbCamera:
    """Has a sensor for each of `formats`: "MJPG", "YUY2" or "Y800". Each frame is noise around `level`.

    `mode` is "ok", "frozen" (it repeats a frame) or "hung" (it sends none).
    """

    def __init__(self, *formats, serial="1", level=100):
        self.formats, self.serial, self.level, self.mode = formats, serial, level, "ok"
        self._requests = {}  # the endpoint of each pending bulk transfer, by its sequence number

    @property
    def is_streaming(self):
        return bool(self._requests)

    def connect(self, port=0):
        self._socket, kernel_socket = socket.socketpair()
        self._thread = threading.Thread(target=self._serve_requests, daemon=True)
        self._thread.start()
        with kernel_socket:
            (CONTROLLER / "attach").write_text(f"{port} {kernel_socket.fileno()} 1 {HIGH_SPEED}")

    def disconnect(self):
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._thread.join()
        self._socket.close()
        self._requests.clear()

    def _serve_requests(self):
        payloads, frame_time, frame_indices = {}, 0, itertools.count()
        with suppress(OSError, struct.error):
            while True:
                if select.select([self._socket], [], [], 0.2 / FPS)[0]:
                    self._handle_request()
                if time.monotonic() > frame_time + 1 / FPS and self.mode != "hung":
                    frame_time, index = time.monotonic(), next(frame_indices)
                    payloads = {
                        endpoint: payloads.get(endpoint) or self._create_payloads(endpoint, index)
                        for endpoint in set(self._requests.values())
                    }
                for sequence, endpoint in list(self._requests.items()):
                    if payloads.get(endpoint):
                        del self._requests[sequence]
                        self._send_reply(sequence, payloads[endpoint].pop(0))

    def _handle_request(self):
        header = self._socket.recv(48, socket.MSG_WAITALL)
        command, sequence, _, is_input, endpoint, unlinked, length = struct.unpack_from(">7I", header)
        if command == UNLINK_COMMAND:
            status = -errno.ECONNRESET if self._requests.pop(unlinked, None) else 0
            self._socket.sendall(struct.pack(">II12xi24x", 4, sequence, status))
        elif endpoint:
            self._requests[sequence] = endpoint
        elif is_input:
            self._send_reply(sequence, self._read_control(*header[41:44])[:length])
        else:
            self._send_reply(
                sequence, b"", len((length and self._socket.recv(length, socket.MSG_WAITALL)) or b"")
            )

    def _send_reply(self, sequence, data, written_count=0):
        self._socket.sendall(struct.pack(">II16xI20x", 3, sequence, len(data) or written_count) + data)

    def _read_control(self, request, index, descriptor_type):
        if request != GET_DESCRIPTOR:  # the only other control is the stream's negotiation
            return struct.pack("<HBBI10xII", 0, 1, 1, FRAME_INTERVAL, MAX_FRAME_BYTES, MAX_PAYLOAD_BYTES)
        if descriptor_type == STRING_DESCRIPTOR:
            text = ("\u0409", "PACE", "Test Camera", self.serial)[index].encode("utf-16-le")
            return pack_descriptor(STRING_DESCRIPTOR, f"{len(text)}s", text)
        if descriptor_type == 1:
            return pack_descriptor(1, "H4B3H4B", 0x200, 0xEF, 2, 1, 64, 0x1209, 1, 0x100, 1, 2, 3, 1)
        body = b"".join(itertools.starmap(pack_sensor, enumerate(self.formats)))
        return pack_descriptor(2, "H5B", 9 + len(body), 2 * len(self.formats), 1, 0, 0x80, 50) + body

    def _create_payloads(self, endpoint, index):
        rng, pixel_format = (
            np.random.default_rng(0 if self.mode == "frozen" else index),
            self.formats[endpoint - 1],
        )
        shape = (HEIGHT, WIDTH, 2 if pixel_format == "YUY2" else 1)
        data = rng.integers(self.level - 8, self.level + 9, shape, np.uint8)
        data = (cv2.imencode(".jpg", data)[1] if pixel_format == "MJPG" else data).tobytes()
        size = MAX_PAYLOAD_BYTES - 2
        return [  # the header's flags are the frame's parity and its end
            bytes([2, 0x80 | index % 2 | 2 * (start + size >= len(data))]) + data[start : start + size]
            for start in range(0, len(data), size)
        ]


def pack_descriptor(descriptor_type, layout, *values):
    body = struct.pack(f"<{layout}", *values)
    return bytes([2 + len(body), descriptor_type]) + body


def pack_sensor(index, pixel_format):
    """Return the descriptors of a control interface and a streaming interface with a bulk endpoint."""
    control, streaming, endpoint = 2 * index, 2 * index + 1, 0x81 + index
    terminals = pack_descriptor(0x24, "BBH8xB3x", 2, 1, 0x201, 3) + pack_descriptor(
        0x24, "BBHxBx", 3, 2, 0x101, 1
    )
    if pixel_format == "MJPG":
        formats, frame_subtype = pack_descriptor(0x24, "5B4x", 6, 1, 1, 0, 1), 7
    else:
        guid, bit_count = pixel_format.encode() + GUID_SUFFIX, 16 if pixel_format == "YUY2" else 8
        formats, frame_subtype = pack_descriptor(0x24, "3B16sBB4x", 4, 1, 1, guid, bit_count, 1), 5
    frame = WIDTH, HEIGHT, 1, 1, MAX_FRAME_BYTES, FRAME_INTERVAL, 1, FRAME_INTERVAL
    formats += pack_descriptor(0x24, "BBxHH4IBI", frame_subtype, 1, *frame)
    return b"".join(
        [
            pack_descriptor(11, "4B2x", control, 2, 14, 3),
            pack_descriptor(4, "B2xBB2x", control, 14, 1),
            pack_descriptor(0x24, "BHHIBB", 1, 0x100, 13 + len(terminals), 48_000_000, 1, streaming),
            terminals,
            pack_descriptor(4, "BxBBB2x", streaming, 1, 14, 2),
            pack_descriptor(0x24, "BBHBxB3xBx", 1, 1, 14 + len(formats), endpoint, 2, 1),
            formats,
            pack_descriptor(5, "BBHx", endpoint, 2, 512),
        ]
    )
