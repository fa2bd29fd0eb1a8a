"""Paired videos, tables, the measurement table, and the replay of an infrared recording."""

import json
from contextlib import closing

import numpy as np
import pytest

from pace_core import InputError, Reason, Screen
from pace_core.infrared import InfraredTracker, read_looks
from pace_core.infrared.stacking import stack_frames
from pace_core.recordings.infrared.sources import StereoVideo
from pace_core.recordings.infrared.writing import MeasuringEngine
from pace_core.recordings.recording import RecordingWriter
from pace_core.recordings.replay import Replay
from pace_core.simulation.infrared import HEAD, SimulatedEye, simulated_rig
from pace_core.simulation.infrared_images import render_pair
from tests.helpers import write_video

SCREEN = Screen(1360, 1080)


def test_stereo_video_pairs_frames_and_names_a_mismatch(tmp_path):
    def write_grey_video(name, frame_count, level=100, fps=30):
        return write_video(tmp_path / f"{name}.mkv", [np.full((48, 64), level, np.uint8)] * frame_count, fps)

    first, rig = write_grey_video("first", 9), simulated_rig((64, 48))
    frames = list(StereoVideo(first, write_grey_video("second", 7, 200), rig))
    assert [(frame[47, 0], frame[48, 0]) for frame, _ in frames] == [(100, 200)] * 7
    assert frames[-1][1] == pytest.approx(0.2)
    for second, message in [
        (write_grey_video("short", 6), "do not match: they have 9 and 6 frames"),
        (write_grey_video("slow", 9, fps=15), r"frame 1 is at 0.033 s and at 0.067 s"),
        (first, "given for both cameras"),
    ]:
        with pytest.raises(InputError, match=message):
            list(StereoVideo(first, second, rig))
    video = StereoVideo(first, write_grey_video("truncated", 9), rig)
    write_grey_video("truncated", 6)
    with pytest.raises(InputError, match=r"truncated\.mkv ends after 6 frames"):
        list(video)


def test_late_click_labels_the_rows_just_before_it(tmp_path):
    with (tmp_path / "table.csv").open("w") as file, closing(MeasuringEngine(file, None)) as engine:
        for index in range(40):
            sample = engine.push_features(None if index == 7 else np.arange(5) + index, index / 8)
            assert sample.reason is (Reason.NO_FACE if index == 7 else Reason.LEARNING)
            if index == 24:
                engine.push_event("click", 5, 6, 1.0)
                engine.push_event("key", 7, 8, 2.0)
                engine.push_event("target", 3, 4, 3.0)
    assert engine.counts == {"rows": 40, "seen": 39, "labelled": 5}
    table = read_looks(tmp_path / "table.csv")
    assert np.flatnonzero(np.isfinite(table.targets[:, 0])).tolist() == [6, 7, 8, 22, 23, 24]
    assert (table.targets[8].tolist(), table.vectors[8].tolist()) == ([5, 6], [8, 9, 10, 11, 12])
    assert engine.screen.contains(-7680, -2160) and engine.screen.contains(15360, 4320)


@pytest.fixture
def recorded_samples(model, rig, tmp_path):
    """Record the right eye of two, losslessly, in `tmp_path`."""
    eyes, samples = [HEAD + np.array([offset, 10, -20]) for offset in (-32, 32)], []
    frame = stack_frames(*render_pair(rig, SimulatedEye(), eyes, (60, -40)), rig)
    with (
        InfraredTracker(SCREEN, model, rig, eye="right", background=False) as tracker,
        RecordingWriter(tmp_path, SCREEN, parameters=tracker.parameters, lossless=True) as writer,
    ):
        for t in (0.0, 0.1):
            samples.append(tracker.push_frame(frame, t))
            writer.add_frame(frame, t)
    return samples


def test_lossless_infrared_recording_replays_exactly(recorded_samples, tmp_path):
    assert recorded_samples[0].valid
    for refit in (False, True):
        replayed = [(sample.x, sample.y) for sample in Replay(tmp_path, refit=refit)]
        assert replayed == [(sample.x, sample.y) for sample in recorded_samples]


def test_infrared_replay_refuses_webcam_options_and_damaged_parameters(recorded_samples, tmp_path):
    with pytest.raises(InputError, match="omit --preset"):
        list(Replay(tmp_path, preset="paper"))
    meta = json.loads((tmp_path / "meta.json").read_text())
    cameras = [meta["rig"]["first"] | change for change in ({"matrix": [1]}, {"distortion": [0]})]
    for change in (
        {"model": {}},
        {"rig": None},
        *({"rig": meta["rig"] | {"first": each}} for each in cameras),
    ):
        (tmp_path / "meta.json").write_text(json.dumps(meta | change))
        with pytest.raises(InputError, match="damaged infrared model or rig"):
            list(Replay(tmp_path))
