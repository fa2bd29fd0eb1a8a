"""A C program gets the same results as a Python one, bit for bit."""

import math
from dataclasses import asdict, astuple

import numpy as np
import pytest

from bench.c_host import CHost
from pace_core import Engine, Reason, Screen
from pace_core.simulation import SimulatedUser

pytestmark = pytest.mark.slow

REASONS = list(Reason)
COMMON_FIELDS = ["t", "x", "y", "valid", "usable", "expected_error_px", "expected_error_deg", "model_version"]
HEAD_FIELDS = ["head_yaw", "head_pitch", "head_roll", "head_x", "head_y", "head_size"]


@pytest.fixture(scope="module")
def host(library, tmp_path_factory):
    """One process for all tests, each of which creates its own engine."""
    with CHost(library, tmp_path_factory.mktemp("host")) as c_host:
        yield c_host


def assert_samples_equal(c_sample, sample):
    names = (*COMMON_FIELDS, "reason", "unusable_reason", "blink", "fixation", "has_head", *HEAD_FIELDS)
    expected = [
        *(getattr(sample, name) for name in COMMON_FIELDS),
        REASONS.index(sample.reason),
        REASONS.index(sample.unusable_reason or Reason.OK),
        sample.reason is Reason.BLINK,
        -1 if sample.fixation is None else sample.fixation,
        sample.head is not None,
        *(astuple(sample.head) if sample.head else [math.nan] * 6),
    ]
    np.testing.assert_array_equal([getattr(c_sample, name) for name in names], expected)


def push_events(host, engine, events):
    for event in events:
        host.push_event(event)
        engine.push_event(*astuple(event))


def test_samples_agree_until_the_model_is_usable(host):
    screen, samples = Screen(1920, 1080, size_mm=(531, 299), distance_mm=600), []
    host.create(screen, background=False)
    with Engine(screen, background=False) as engine:
        for shot in SimulatedUser(screen, size=(480, 360), fps=8, click_interval_s=0.1).frames(seconds=25):
            samples.append(engine.push_frame(shot.frame, shot.t))
            c_samples, _ = host.push_frames([shot.frame], [shot.t])
            assert_samples_equal(c_samples[0], samples[-1])
            push_events(host, engine, shot.events)
    assert {sample.reason for sample in samples} >= {Reason.OK, Reason.BLINK, Reason.LEARNING}
    assert any(sample.usable for sample in samples)


def test_samples_agree_for_each_format_with_padded_rows_and_a_screen_origin(host):
    screen = Screen(1280, 1024, origin=(-1280, 40))
    user = SimulatedUser(screen, size=(320, 240), fps=10, click_interval_s=0.1)
    host.create(screen, background=False)
    with Engine(screen, background=False) as engine:
        for index, shot in enumerate(user.frames(seconds=8)):
            bgr = shot.frame if index else np.zeros_like(shot.frame)
            format_name, frame = [("BGR", bgr), ("RGB", bgr[..., ::-1]), ("GREY", bgr[..., 1])][index % 3]
            padded = np.concatenate([frame, frame[:, :7]], axis=1)
            c_samples, _ = host.push_frames([padded], [shot.t], format_name, width=320)
            color = "rgb" if format_name == "RGB" else "bgr"
            assert_samples_equal(c_samples[0], engine.push_frame(frame, shot.t, color))
            push_events(host, engine, shot.events)
        status, expected = host.get_status(), asdict(engine.status())
    assert c_samples[0].model_version > 0
    assert expected.pop("fault") == "" and status.fault[0] == b"\0"
    assert {name: getattr(status, name) for name in expected} == expected


def test_destroyed_engines_free_their_memory(host):
    resident_bytes = []
    for _ in range(40):
        host.create(Screen(1920, 1080))
        host.push_frames([np.zeros((240, 320, 3), np.uint8)], [0])
        host.destroy()
        resident_bytes.append(host.read_resident_bytes())
    assert min(resident_bytes[-10:]) - max(resident_bytes[:10]) < 30 << 20  # each engine uses over 10 MiB
