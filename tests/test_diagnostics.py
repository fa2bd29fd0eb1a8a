import json
from contextlib import nullcontext
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from pace_core import diagnostics
from tests.helpers import StubEngine, invoke_cli

DESKTOP_CHECKS = {"monitors", "input", "caret"}


def find_failures(source, profile):
    checks = list(diagnostics.run_checks(str(source), str(profile)))
    assert all(bool(check.cure) is not check.ok for check in checks)
    return {check.name: check.cure for check in checks if not check.ok}


@pytest.mark.slow
def test_doctor_passes_a_video_of_a_face(video, trained_profile, capsys, monkeypatch):
    monkeypatch.setattr(diagnostics, "WARM_UP_FRAME_COUNT", 0)
    assert invoke_cli("doctor", "--source", video, "--profile", trained_profile, "--json") == 1
    checks = json.loads(capsys.readouterr().out)["checks"]
    assert {check["name"] for check in checks if not check["ok"]} == DESKTOP_CHECKS
    assert list(checks[1]) == ["name", "ok", "finding", "cure"] and "640 px wide" in checks[1]["finding"]


def test_missing_camera_and_invalid_profile_fail(home):
    (profile := home / "a.pace").write_text("not a profile" * 20)
    profile.chmod(0o640)
    failures = find_failures(home / "absent.avi", profile)
    assert failures.keys() == DESKTOP_CHECKS | {"camera", "permissions", "profile"}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, {}),
        ({"fps": 9}, {"camera": "add light"}),
        ({"brightness": 49}, {"light": "open the shutter"}),
        ({"brightness": 221}, {"light": "turn the light down"}),
        ({"face_count": 7}, {"face": "sit facing"}),
        ({"face_count": 0}, {"face": "sit facing", "light": "open the shutter"}),
        ({"size": 0.09}, {"face": "sit closer"}),
        ({"x": 0.86}, {"face": "point the camera"}),
        ({"y": 0.14}, {"face": "point the camera"}),
    ],
)
def test_image_check_fails_just_beyond_its_limit(home, monkeypatch, changes, expected):
    values = {"fps": 10, "brightness": 50, "face_count": 8, "size": 0.1, "x": 0.84, "y": 0.16} | changes
    engine = StubEngine()
    engine.face_brightness = values["brightness"]
    engine.head = replace(engine.head, size=values["size"], x=values["x"], y=values["y"])

    def grab_frames():
        for index in range(45):  # the first 30 are skipped
            yield None  # a read timeout
            yield index / values["fps"], np.full((2, 640), index >= 45 - values["face_count"], np.uint8).view

    monkeypatch.setattr(diagnostics, "open_source", lambda *_, **__: SimpleNamespace(grab_frames=grab_frames))
    monkeypatch.setattr(diagnostics, "Engine", lambda *_, background: nullcontext(engine))
    failures = find_failures("0", "default")
    assert failures.keys() - DESKTOP_CHECKS == expected.keys()
    assert all(failures[name].startswith(remedy) for name, remedy in expected.items())
