"""A C program's memory over many engines, each of which processes one frame before it is destroyed."""

import statistics
import time

from bench.c_host import CHost
from bench.peers.trackers.pace import SCREEN
from bench.report import Options, Row
from pace_core.embed.library import ensure_library
from pace_core.simulation import SimulatedUser

CYCLES, QUICK_CYCLES = 1000, 10
MIB = 1 << 20


def run(options: Options) -> list[Row]:
    cycles = QUICK_CYCLES if options.quick else CYCLES
    frame = next(SimulatedUser(SCREEN).frames()).frame
    resident_mib, create_seconds = [], []
    with CHost(ensure_library(options.work / "library"), options.work) as host:
        for _ in range(cycles):
            start = time.perf_counter()
            host.create(SCREEN)
            create_seconds.append(time.perf_counter() - start)
            if not host.push_frames([frame], [0.0])[0][0].has_head:
                raise RuntimeError("the engine found no face")
            host.destroy()
            resident_mib.append(host.read_resident_bytes() / MIB)
    # The first tenth is excluded as the allocator's warm-up.
    tenth = cycles // 10
    early, late = statistics.median(resident_mib[tenth : 2 * tenth]), statistics.median(resident_mib[-tenth:])
    return [
        Row(f"Memory after {cycles} creates and destroys", "MiB", late),
        Row(f"Growth since cycles {tenth} to {2 * tenth}", "MiB", late - early),
        Row("First pace_create, which starts Python", "ms", 1000 * create_seconds[0]),
        Row("Each later pace_create", "ms", 1000 * statistics.median(create_seconds[1:])),
    ]
