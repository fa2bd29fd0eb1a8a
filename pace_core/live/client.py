"""A blocking client of the daemon's local socket."""

import json
import os
import socket
import tempfile
import time
from collections import deque
from collections.abc import Generator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

from pace_core import limits
from pace_core.errors import InputError, PaceError
from pace_core.samples import HeadPose, Reason, Sample

REPLY_TIMEOUT_S = 10.0
# A command may wait for a full profile to load, and then for another program's lock on it.
COMMAND_TIMEOUT_S = 300.0


def get_default_socket_path() -> Path:
    """Return `PACE_SOCKET`, or else a path in the runtime directory, or else in the temporary directory."""
    if configured_path := os.environ.get("PACE_SOCKET"):
        return Path(configured_path)
    runtime_directory = Path(os.environ.get("XDG_RUNTIME_DIR", ""))
    if (
        runtime_directory.is_absolute() and runtime_directory.is_dir()
    ):  # the specification voids a relative one
        return runtime_directory / "pace.sock"
    return Path(tempfile.gettempdir(), f"pace-{os.getuid()}", "pace.sock")


def check_owner(path: Path) -> None:
    """Refuse a socket or directory that another user created first, as in a shared temporary directory."""
    if path.lstat().st_uid not in (os.getuid(), 0):
        raise PaceError(f"{path} belongs to another user: choose another socket with --socket")


class Client(AbstractContextManager["Client"]):
    """Reads gaze from a running `pace run`, and sends it events and commands. Not thread-safe.

    Times are seconds on `time.monotonic()`, and default to now. Points are desktop pixels. A refused request
    raises InputError, and a missing or closed connection raises PaceError. With `single_request`, the client
    makes only one request, which the daemon serves even if it has its maximum of clients.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None, *, single_request: bool = False) -> None:
        self.path = Path(path) if path else get_default_socket_path()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.settimeout(REPLY_TIMEOUT_S)
        self._reader = self._socket.makefile("rb")
        self._samples: deque[Sample] = deque(maxlen=limits.MAX_BACKLOG)
        self._rate_limiter = limits.RateLimiter(limits.MAX_MESSAGES_PER_S / 2)
        try:
            self._connect(single_request)
        except BaseException:
            self.close()
            raise

    def samples(self) -> Generator[Sample, None, None]:
        """Yield every sample until the daemon stops. Other calls may be made inside the loop."""
        self._send_request(type="subscribe")
        try:
            while True:
                while self._samples:
                    yield self._samples.popleft()
                if self._read_message() is None:
                    return
        except GeneratorExit:
            with suppress(PaceError):
                self._send_request(type="unsubscribe")
            self._samples.clear()
            raise

    def event(self, kind: str, x: float, y: float, t: float | None = None) -> None:
        self._send_request(type="event", kind=kind, x=float(x), y=float(y), t=t)

    def marker(self, text: str, t: float | None = None) -> None:
        self._send_request(type="marker", text=text, t=t)

    def own_click(self, x: float, y: float, t: float | None = None) -> None:
        """Declare a click that this program generates from the gaze, to exclude it from learning."""
        self._send_request(type="own_click", x=float(x), y=float(y), t=t)

    def status(self, detail: bool = False) -> dict[str, Any]:
        reply = self._send_request(type="status", detail=detail)
        return {key: value for key, value in reply.items() if key != "type"}

    def learning(self, on: bool) -> None:
        self._send_command(type="learning", on=on)

    def pause(self) -> None:
        self._send_request(type="pause")

    def resume(self) -> None:
        self._send_request(type="resume")

    def reset(self, all_setups: bool = False) -> dict[str, list[str]]:
        """Return what still holds eye images: the profile's `other_setups`, and its `copies`."""
        reply = self._send_command(type="reset", all=all_setups)
        return {key: reply[key] for key in ("other_setups", "copies")}

    def use_profile(self, profile: str | os.PathLike[str]) -> list[str]:
        """Switch to a profile, a name or a path, which is created if it is absent. Returns any notices."""
        from pace_core.profiles.paths import resolve_profile_path  # its package loads NumPy

        path = resolve_profile_path(profile).absolute()
        return self._send_command(type="use_profile", profile=str(path))["notices"]

    def close(self) -> None:
        self._reader.close()
        self._socket.close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connect(self, single_request: bool) -> None:
        try:
            check_owner(self.path)
            self._socket.connect(str(self.path))
        except (FileNotFoundError, ConnectionRefusedError):
            raise PaceError(f"no daemon is listening on {self.path}: start one with pace run") from None
        except OSError as error:
            raise PaceError(f"cannot reach the daemon on {self.path}: {error}") from error
        with suppress(InputError) if single_request else nullcontext():
            self._read_reply()

    def _send_command(self, **message: Any) -> dict[str, Any]:
        self._socket.settimeout(COMMAND_TIMEOUT_S)
        try:
            return self._send_request(**message)
        finally:
            self._socket.settimeout(REPLY_TIMEOUT_S)

    def _send_request(self, **message: Any) -> dict[str, Any]:
        while not self._rate_limiter.try_acquire(limits.DETAIL_COST if message.get("detail") else 1):
            time.sleep(0.02)  # stay under the daemon's rate limit, above which it disconnects
        try:
            self._socket.sendall(json.dumps(message).encode() + b"\n")
        except OSError as error:
            raise PaceError(f"the connection to the daemon on {self.path} is broken: {error}") from error
        return self._read_reply()

    def _read_reply(self) -> dict[str, Any]:
        while message := self._read_message():
            if message["type"] == "error":
                raise InputError(message["message"])
            if message["type"] not in ("sample", "marker"):
                return message
        raise PaceError(f"the daemon on {self.path} has closed the connection")

    def _read_message(self) -> dict[str, Any] | None:
        """Return the next message, or None at the end of the connection. Samples are also queued."""
        try:
            line = self._reader.readline()
        except ConnectionError:
            return None
        except OSError as error:
            raise PaceError(f"the daemon on {self.path} does not respond: {error}") from error
        if not line.endswith(b"\n"):
            return None
        message = json.loads(line)
        if message["type"] == "sample":
            self._samples.append(_parse_sample(message))
        return message


def _parse_sample(message: dict[str, Any]) -> Sample:
    fields = {name: message[name] for name in Sample.__slots__ if message.get(name) is not None}
    fields |= {name: Reason(fields[name]) for name in ("reason", "unusable_reason") if name in fields}
    fields["head"] = message["head"] and HeadPose(**message["head"])
    return Sample(**fields)
