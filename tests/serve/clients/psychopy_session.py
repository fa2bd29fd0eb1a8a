"""Runs the example whose path is the argument, then reads events and runs PsychoPy's calibration routine."""

import json
import runpy
import subprocess
import sys
from pathlib import Path

from psychopy import core, visual
from psychopy.hardware.eyetracker import EyetrackerCalibration
from psychopy.iohub.client import ioHubConnection

example_globals = runpy.run_path(sys.argv[1])
tracker, events = example_globals["tracker"], []
while not events:
    events = tracker.getEvents()
report = {
    "position": tracker.getPosition(),
    "events": sorted({type(event).__name__ for event in events}),
    "clock_offset_s": events[-1].logged_time - events[-1].time,
}
tracker.setRecordingState(False)

window = visual.window.openWindows[0]()
calibration = EyetrackerCalibration(
    window, tracker, visual.TargetStim(window), targetLayout="THREE_POINTS", targetDur=0.2, targetDelay=0.1
)
key_command = ["xdotool", "key", "--repeat", "1000", "--repeat-delay", "300", "space"]
with subprocess.Popen(key_command) as key_presser:
    try:
        calibration.run()
    finally:
        key_presser.terminate()
report["calibration"] = calibration.last
Path("report.json").write_text(json.dumps(report))
ioHubConnection.getActiveConnection().quit()
core.quit()
