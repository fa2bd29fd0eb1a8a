"""Clean shutdown on SIGINT, SIGTERM and SIGHUP. It imports quickly, so it can be installed first."""

import signal
import sys
from collections.abc import Callable


class TerminationHandler:
    """Calls `stop` on a termination signal. The same signal again ends the process immediately."""

    def __init__(self) -> None:
        self.stop: Callable[[], object] = sys.exit  # until a daemon exists, there is nothing to save
        for number in signal.Signals:
            is_hangup = number.name == "SIGHUP" and signal.getsignal(number) != signal.SIG_IGN  # see nohup
            if is_hangup or number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, self._handle_signal)

    def _handle_signal(self, number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        self.stop()
