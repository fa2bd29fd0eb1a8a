"""Runs a contender in a subprocess, so that its CPU time and memory are measured in isolation."""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from bench.peers.environments import Peer, find_peer_python
from bench.peers.worker_main import PICKLE_PROTOCOL
from bench.report import Options

PACE = "PACE"
LOG_TAIL_CHARS = 2000  # enough for a traceback


class Worker:
    """Runs `Tracker(**settings)` from `bench/peers/trackers/<tracker>.py` in the interpreter `python`."""

    def __init__(self, python: Path | str, tracker: str, **settings: Any) -> None:
        self._tracker = tracker
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        # Without cached bytecode, every start would include compiling the libraries.
        environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
        self._process = subprocess.Popen(
            [python, "-m", "bench.peers.worker_main", tracker],
            cwd=Path(__file__).parents[2],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
        )
        self._send_request(settings)

    def call(self, method: str, *arguments: Any) -> Any:
        return self._send_request((method, arguments))

    def _send_request(self, request: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        try:
            pickle.dump(request, self._process.stdin, PICKLE_PROTOCOL)
            self._process.stdin.flush()
            return pickle.load(self._process.stdout)
        except (BrokenPipeError, EOFError):
            exit_status = self._process.wait()
            self._log.seek(0)
            log = self._log.read().decode(errors="replace")[-LOG_TAIL_CHARS:]
            self.close()
            raise RuntimeError(
                f"the {self._tracker} worker exited with status {exit_status}:\n{log}"
            ) from None

    def close(self) -> None:
        # Peers' threads can hang at exit, and a worker has no state to save.
        with suppress(BrokenPipeError), self._log, self._process:
            self._process.kill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def start_pace_worker(profile: Path | None) -> Worker:
    return Worker(sys.executable, "pace", profile=profile)


@contextmanager
def start_peer_workers(peers: Iterable[Peer], options: Options) -> Iterator[dict[str, Worker]]:
    """Yield {peer name: worker} for the installed peers. A quick run installs none."""
    with ExitStack() as stack:
        yield {
            peer.name: stack.enter_context(Worker(python, peer.tracker))
            for peer in peers
            if (python := find_peer_python(peer, install=not options.quick))
        }
