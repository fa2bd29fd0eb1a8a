import json
import math
import resource
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from pace_core import Event, EventKind, HeadPose, InputError, Reason, Sample, Screen
from pace_core.recordings.events import Action, Control, Marker
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.recording import Recording, RecordingWriter
from pace_core.recordings.sources import FrameStep, ReplaySource

SCREEN = Screen(1920, 1080, (-1920, 0), (527.0, 296.0), 600.0)
NOISE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)


@contextmanager
def limit_file_size(size):
    """Fail any write beyond `size` bytes, after accepting the part that fits."""
    previous_limit = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, previous_limit[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, previous_limit)


def test_recording_preserves_items_and_arrival_order(tmp_path):
    late = Event(EventKind.KEY, -100.125, 1 / 3, 0.05)
    with RecordingWriter(tmp_path / "run", SCREEN, lossless=True, setup="cam") as writer:
        writer.add_frame(NOISE, 0.1)
        writer.add_entry(Control(Action.LEARNING_OFF, 0.1))
        writer.add_frame(None, 0.2)
        writer.add_frame(NOISE[:20, :30, 0], 1 / 3)
        writer.add_event(late)
        writer.add_marker('=HYPERLINK("x"),\né', 0.4)
    source = ReplaySource(tmp_path / "run")
    first, control, missing, smaller, event, marker = source
    assert (source.screen, source.setup) == (SCREEN, "cam")
    assert (control, missing, event) == (Control(Action.LEARNING_OFF, 0.1), FrameStep(None, 0.2), late)
    assert marker == Marker('=HYPERLINK("x"), é', 0.4)
    assert smaller.t == 1 / 3
    np.testing.assert_array_equal(first.pixels, NOISE)
    np.testing.assert_array_equal(smaller.pixels, NOISE[:20, :30, 0])
    assert "\"'=HYPERLINK" in (tmp_path / "run/events.csv").read_text()


def test_recorded_gaze_preserves_missing_positions(tmp_path):
    with RecordingWriter(tmp_path, SCREEN) as writer:
        writer.add_sample(
            Sample(0.1, Reason.OK, -5.5, 7, True, 40, 1, 3, HeadPose(1, 2, 3, 0.5, 0.5, 0.2), 9)
        )
        writer.add_sample(Sample(0.2, Reason.BLINK))
    gaze = read_gaze(tmp_path)
    np.testing.assert_array_equal([gaze.x, gaze.expected_error_px], [[-5.5, math.nan], [40, math.nan]])
    assert (gaze.reason.tolist(), gaze.fixation.tolist(), gaze.screen) == (["ok", "blink"], [3, -1], SCREEN)


def test_recording_is_private_and_never_overwritten(tmp_path):
    directory = tmp_path / "run"
    RecordingWriter(directory, SCREEN).close()
    assert not any(path.stat().st_mode & 0o077 for path in (directory, *directory.iterdir()))
    with pytest.raises(InputError, match="already exists"):
        RecordingWriter(directory, SCREEN)


def test_recording_is_readable_after_kill(tmp_path):
    program = """if True:
        import sys, numpy, pace_core
        from pace_core.recordings.recording import RecordingWriter
        writer = RecordingWriter(sys.argv[1], pace_core.Screen(800, 600))
        for n in range(100_000):
            writer.add_frame(numpy.full((32, 32), n % 256, numpy.uint8), n / 30)
            writer.add_marker(str(n), n / 30)
            if n == 50:
                print(flush=True)
    """
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.kill()
    recording = Recording(tmp_path)
    levels = [frame[0, 0] for frame, _ in recording]
    assert len(levels) > 50
    assert levels == [n % 256 for n in range(len(levels))]
    assert len(levels) - len(recording.log.markers) in (0, 1)


def test_truncated_files_lose_only_last_entries(tmp_path):
    with RecordingWriter(tmp_path, SCREEN) as writer:
        for n in range(3):
            writer.add_frame(NOISE, n)
            writer.add_event(Event(EventKind.CLICK, 123, 456, n))
    for name, removed_bytes in (("frames.csv", 2), ("events.csv", 5), ("frames.bin", 5000)):
        (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-removed_bytes])
    source = ReplaySource(tmp_path)
    assert [step.pixels is not None for step in source if isinstance(step, FrameStep)] == [True, False]
    assert [event.y for event in source.log.events] == [456, 456]
    assert source.warnings == ["1 damaged frames count as having no face"]


def test_full_disk_error_names_file_and_recording_continues(tmp_path):
    with RecordingWriter(tmp_path, SCREEN, lossless=True) as writer:
        writer.add_frame(NOISE, 0)
        with limit_file_size(12_000), pytest.raises(OSError, match=r"frames\.bin"):
            writer.add_frame(NOISE, 1)
        writer.add_frame(NOISE, 2)
    assert [(t, np.array_equal(frame, NOISE)) for frame, t in Recording(tmp_path)] == [(0, True), (2, True)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade PACE"),
        ({"screen_px": [0]}, "needs a screen"),
        ({"screen_mm": "a"}, "screen"),
    ],
)
def test_newer_or_damaged_metadata_is_refused(tmp_path, change, message):
    RecordingWriter(tmp_path, SCREEN).close()
    meta = tmp_path / "meta.json"
    meta.write_text(json.dumps(json.loads(meta.read_text()) | change))
    with pytest.raises(InputError, match=message):
        Recording(tmp_path)


@pytest.mark.parametrize(("frame", "t"), [(NOISE.astype(float), 0), (NOISE[0, 0], 0), (NOISE, math.nan)])
def test_invalid_frame_is_not_recorded(tmp_path, frame, t):
    with RecordingWriter(tmp_path, SCREEN) as writer, pytest.raises(InputError):
        writer.add_frame(frame, t)
    assert Recording(tmp_path).frame_count == 0


def test_invalid_entry_is_not_recorded(tmp_path):
    with RecordingWriter(tmp_path, SCREEN) as writer:
        writer.add_marker("x" * 4096, 0)
        for entry in (Marker("x" * 4097, 0), Marker("x", math.inf), Event(EventKind.CLICK, 1, math.nan, 0)):
            with pytest.raises(InputError):
                writer.add_entry(entry)
    assert len(Recording(tmp_path).log.entries) == 1


def test_engine_parameters_are_stored_and_default_to_the_webcam(tmp_path):
    RecordingWriter(tmp_path, SCREEN, parameters={"preset": "paper"}).close()
    parameters = Recording(tmp_path).parameters
    assert (parameters["preset"], parameters["landmarks"], parameters["version"]) == ("paper", "mesh", 1)


def test_screen_option_overrides_only_the_recorded_geometry(tmp_path):
    with RecordingWriter(tmp_path, SCREEN) as writer:
        writer.add_frame(None, 0)
    source = ReplaySource(tmp_path, screen=Screen(800, 600, distance_mm=450))
    assert source.screen == Screen(1920, 1080, (-1920, 0), (527.0, 296.0), 450)
