"""Jobs that are added before a sink is entered stay queued, which simulates a slow disk or reader."""

import json
from unittest import mock

import numpy as np

from pace_core import Reason, Sample, limits
from pace_core.live import sinks
from pace_core.live.sinks import Recorder, SamplePrinter
from pace_core.recordings.events import Marker
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.recording import Recording, RecordingWriter
from tests.helpers import SCREEN, wait_until


def test_printer_drops_oldest_samples_above_backlog(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BACKLOG", 3)
    with (tmp_path / "output").open("wb") as file:
        printer = SamplePrinter(file.fileno())
        for t in range(5):
            printer.add_sample(Sample(t, Reason.BLINK))
        with printer:
            pass
    assert [json.loads(line)["t"] for line in (tmp_path / "output").read_text().splitlines()] == [2, 3, 4]


def test_recorder_copies_frames_and_omits_pixels_while_queue_is_full(tmp_path, monkeypatch):
    monkeypatch.setattr(sinks, "MAX_QUEUED_BYTES", 256)
    frame = np.zeros((16, 16), np.uint8)
    with RecordingWriter(tmp_path, SCREEN, lossless=True) as writer:
        recorder, faults = Recorder(writer), []
        for t in range(3):
            frame[:] = 10 + t
            recorder.add_frame(frame, Sample(t, Reason.BLINK))
            faults.append(recorder.fault)
        recorder.add_entry(Marker("written", 2))
        with recorder:
            wait_until(lambda: "written" in (tmp_path / "events.csv").read_text())
            recorder.add_frame(frame, Sample(3, Reason.BLINK))
    recording = Recording(tmp_path)
    assert [None if pixels is None else pixels[0, 0] for pixels, _ in recording] == [10, 11, None, 12]
    assert recording.log.frame_indices == (3,) and read_gaze(tmp_path).t.tolist() == [0, 1, 2, 3]
    assert faults == ["", "", "the recording lacks some frames: the disk is too slow"]


def test_recorder_stops_at_first_error():
    writer = mock.Mock(**{"add_entry.side_effect": [None, OSError("disk full"), None]})
    recorder = Recorder(writer)
    for t in range(3):
        recorder.add_entry(Marker("a", t))
    with recorder:
        pass
    assert writer.add_entry.call_count == 2 and "stopped early (disk full)" in recorder.fault
