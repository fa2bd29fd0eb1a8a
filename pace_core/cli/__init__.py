"""The `pace` command: argument parsing and printing only.

Each module adds its commands to `app`, and imports their implementation lazily to keep `pace --help` fast.
"""

import io
import logging
import os
import pkgutil
import sys
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

from pace_core.cli.common import app, print_message
from pace_core.errors import PaceError

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _WarningPrinter(logging.Handler):
    """Prints each distinct message once, although a command may read a profile several times."""

    _print_once = staticmethod(cache(print_message))

    def emit(self, record: logging.LogRecord) -> None:
        self._print_once(f"pace: {record.getMessage()}")


class _LossyFile(io.FileIO):
    """Drops what cannot be written, so that a full or closed log cannot end a command."""

    def write(self, data: "ReadableBuffer", /) -> int:
        try:
            return super().write(data)
        except OSError:
            return memoryview(data).nbytes


def main() -> None:
    if (stream := sys.__stderr__) and stream is sys.stderr:
        log = io.BufferedWriter(_LossyFile(stream.fileno(), "w", closefd=False))
        sys.stderr = io.TextIOWrapper(log, stream.encoding, "backslashreplace", line_buffering=True)
    # PACE's matrices are small: a BLAS thread pool would only busy-wait beside the frame loop.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.getLogger("pace_core.profiles").addHandler(_WarningPrinter())
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    try:
        app(prog_name="pace")
    except (PaceError, OSError) as error:
        print_message(f"pace: {error}")
        sys.exit(1)
