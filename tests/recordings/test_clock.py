import pytest

from pace_core import Event, EventKind, Reason, Sample, Screen
from pace_core.analysis.loading import load_gaze
from pace_core.recordings.events import Action, Control
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.recording import RecordingWriter
from pace_core.recordings.replay import Replay

# The clock jumps backwards twice, and then forwards, which shifts nothing.
SEGMENTS = [[10.0, 10.1, 10.2], [10.05, 10.15], [0.0, 0.1], [5.0]]
CONTINUOUS_TIMES = [10.0, 10.1, 10.2, 11.2, 11.3, 12.3, 12.4, 17.3]


def write_recording(directory, live):
    with RecordingWriter(directory, Screen(1920, 1080)) as writer:
        for index, times in enumerate(SEGMENTS):
            writer.add_marker(f"segment {index}", times[0])
            for t in times:
                writer.add_frame(None, t)
                if live:
                    writer.add_sample(Sample(t, Reason.OK, 100 + index, 100))
            writer.add_event(Event(EventKind.CLICK, 100, 100, times[-1]))
            writer.add_entry(Control(Action.REWIND, times[-1]))
    return directory


@pytest.mark.parametrize("live", [True, False])
def test_segments_are_concatenated_with_their_events_and_markers(tmp_path, live):
    gaze = load_gaze(write_recording(tmp_path / "run", live), include_unusable=True)
    assert gaze.t == pytest.approx(CONTINUOUS_TIMES)
    assert [marker.t for marker in gaze.log.markers] == pytest.approx([10.0, 11.2, 12.3, 17.3])
    assert [event.t for event in gaze.log.events] == pytest.approx([10.2, 11.3, 12.4, 17.3])
    if live:
        assert gaze.x.tolist() == [100, 100, 100, 101, 101, 102, 102, 103]


def test_replayed_gaze_file_uses_continuous_timeline(tmp_path):
    Replay(write_recording(tmp_path / "run", live=False)).write(tmp_path / "gaze.csv")
    assert read_gaze(tmp_path / "gaze.csv").t == pytest.approx(CONTINUOUS_TIMES)
