"""The time of `pace study` on a typical number of participants, and on ten times as many."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from bench.clicks import find_session_directories, load_click_sessions
from bench.report import Options, Row
from pace_core.recordings import events

PARTICIPANT_COUNT = 25  # the size of a typical study


def run(options: Options) -> list[Row]:
    directories = (
        find_session_directories(options.data) if options.data else _write_simulated_sessions(options)
    )
    rows = []
    for count in (1,) if options.quick else (PARTICIPANT_COUNT, 10 * PARTICIPANT_COUNT):
        root, output = options.work / f"{count}-participants", options.work / f"{count}-study"
        for index in range(count):
            shutil.copytree(directories[index % len(directories)], root / str(index))
        start = time.perf_counter()
        command = [sys.executable, "-m", "pace_core", "study", str(root), "-o", str(output), "--json"]
        kinds = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["kinds"]
        seconds = time.perf_counter() - start
        event_count = sum(kind["events"] for kind in kinds.values())
        rows.append(Row(f"pace study, {event_count:,} events", "s", seconds, simulated=options.data is None))
        shutil.rmtree(root)
    return rows


def _write_simulated_sessions(options: Options) -> list[Path]:
    directories = []
    for session in load_click_sessions(options):
        directories.append(directory := options.work / f"session-{session.seed}")
        directory.mkdir()
        table = np.column_stack([session.times, session.gaze])
        np.savetxt(directory / "gaze.csv", table, "%.3f", ",", header="t,x,y", comments="")
        event_rows = "".join(map(events.format_entry, session.events))
        (directory / "events.csv").write_text(events.HEADER + event_rows)
        meta = {"screen_px": [session.screen.width, session.screen.height], "simulated": True}
        (directory / "meta.json").write_text(json.dumps(meta))
    return directories
