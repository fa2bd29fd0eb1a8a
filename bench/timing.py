"""Interleaved timing, so that changes in machine load affect all contenders equally."""

import statistics
import time
from collections.abc import Callable, Mapping


def interleaved(
    contenders: Mapping[str, Callable[[], object]],
    rounds: int,
    calls: int = 1,
    clock: Callable[[], float] = time.process_time,
) -> dict[str, float]:
    """Return each contender's seconds per call: the median over `rounds` batches of `calls` calls.

    One untimed warm-up call precedes them. The default `clock` measures CPU time over all threads.
    """
    durations: dict[str, list[float]] = {name: [] for name in contenders}
    for function in contenders.values():
        function()
    for _ in range(rounds):
        for name, function in contenders.items():
            start_time = clock()
            for _ in range(calls):
                function()
            durations[name].append((clock() - start_time) / calls)
    return {name: statistics.median(seconds) for name, seconds in durations.items()}
