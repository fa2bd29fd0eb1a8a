"""A session through PyGaze's own client. Arguments: the port and a marker. Prints a JSON report."""

import json
import sys
import time

from pygaze._eyetracker.opengaze import OpenGazeTracker

tracker = OpenGazeTracker(port=int(sys.argv[1]), logfile="gaze.tsv")
tracker.calibrate_delay(0.1)
tracker.calibrate_timeout(0.3)
tracker.calibrate_clear()
tracker.calibrate_addpoint(0.1, 0.9)
tracker.calibrate_addpoint(0.9, 0.5)
report = {"points": tracker.get_calibration_points(), "starts": [], "results": []}

# The sequence of PyGaze's calibration screen, which expects one extra CALIB_START_PT on a repeated run.
for expected_number in (2, 3):
    tracker.clear_calibration_result()
    tracker.calibrate_start(True)
    while (result := tracker.get_calibration_result()) is None:
        time.sleep(0.01)
    report["starts"].append(tracker.wait_for_calibration_point_start()[0] == expected_number)
    report["results"].append(result)
report["summary"] = tracker.calibrate_result_summary()

tracker.start_recording()
tracker.log(sys.argv[2])
tracker.stop_recording()
report["sample"] = tracker.sample()
tracker.close()
print(json.dumps(report))
