"""Calibration and validation runs, with a WebSocket client in place of the page."""

import json
import math
from itertools import combinations, product

import pytest

from pace_core import InputError, Reason
from pace_core.serve import target_runs, web_sockets
from pace_core.serve.target_runs import check_preconditions, generate_calibration_points, resolve_target_count
from tests.helpers import wait_until
from tests.serve.fakes import SCREEN
from tests.serve.web_clients import acknowledge_targets, open_websocket, read_message

READY_STATUS = {"paused": False, "expected_error_px": 50.0, "frozen_by_clients": 0, "learning": True}


@pytest.mark.parametrize(
    ("mode", "minimum", "default", "maximum"), [("calibrate", 5, 20, 200), ("validate", 1, 13, 13)]
)
def test_target_count_has_the_documented_default_and_range(mode, minimum, default, maximum):
    counts = [resolve_target_count(mode, requested) for requested in (minimum, None, str(maximum))]
    assert counts == [minimum, default, maximum]
    for requested in (minimum - 1, maximum + 1, "x"):
        with pytest.raises(InputError, match=f"{minimum} to {maximum} targets, not {requested}"):
            resolve_target_count(mode, requested)


@pytest.mark.parametrize(
    ("change", "rejected_modes", "message"),
    [
        ({"paused": True}, ["calibrate", "validate"], "pace resume"),
        ({"expected_error_px": None}, ["validate"], "no model"),
        ({"frozen_by_clients": 1, "learning": False}, ["calibrate"], "frozen"),
        ({"learning": False}, ["calibrate"], "pace learning on"),
    ],
)
def test_preconditions_reject_only_the_affected_modes(change, rejected_modes, message):
    for mode in ("calibrate", "validate"):
        if mode in rejected_modes:
            with pytest.raises(InputError, match=message):
                check_preconditions(mode, READY_STATUS | change)
        else:
            check_preconditions(mode, READY_STATUS | change)


def test_calibration_points_are_the_centre_the_corners_and_an_even_random_sequence():
    points = [(round(x, 9), round(y, 9)) for x, y in generate_calibration_points(20)]
    assert (len(points), points[0], set(points[1:5])) == (
        20,
        (0.5, 0.5),
        set(product((0.05, 0.95), repeat=2)),
    )
    assert all(0.05 <= coordinate <= 0.95 for point in points for coordinate in point)
    # The minimum distance of n points of the R2 sequence is at least 0.549 / sqrt(n).
    assert min(math.dist(*pair) for pair in combinations(points[5:], 2)) > 0.9 * 0.549 / math.sqrt(15)
    assert generate_calibration_points(6)[5] != generate_calibration_points(6)[5]


def test_validation_points_are_the_standard_5_9_and_13_point_layouts():
    points = target_runs.VALIDATION_POINTS
    assert set(points[:5]) == {(0.5, 0.5), *product((0.12, 0.88), repeat=2)}
    assert set(points[:9]) == set(product((0.12, 0.5, 0.88), repeat=2))
    assert set(points[9:]) == set(product((0.31, 0.69), repeat=2))


def test_calibration_sends_one_event_per_displayed_target(daemon, monkeypatch):
    monkeypatch.setattr(target_runs, "CALIBRATION_TIMES_S", (0.01, 0.01))
    daemon.unusable_reason = Reason.LEARNING
    targets, end = acknowledge_targets(daemon, "mode=calibrate&targets=6")
    assert [(target["count"], target["seconds"]) for target in targets] == [(6, 0.02)] * 6
    expected_events = [("target", *SCREEN.to_pixels(target["x"], target["y"])) for target in targets]
    assert [(event.kind, event.x, event.y) for event in daemon.learned_events] == expected_events
    expected = {"targets_shown": 6, "targets_learned": 6, "events_used": 6, "expected_error_px": 50}
    assert end["result"].items() >= expected.items() and end["result"]["advice"] == ""


def test_calibration_fails_if_no_target_had_gaze(daemon, monkeypatch):
    monkeypatch.setattr(target_runs, "CALIBRATION_TIMES_S", (0, 0.01))
    get_status = daemon.hub.get_status
    daemon.hub.get_status = lambda: (status := get_status()) | {"events_without_gaze": status["events_seen"]}
    assert "no gaze was detected" in acknowledge_targets(daemon, "mode=calibrate&targets=5")[1]["error"]


def test_calibration_stops_if_the_daemon_is_paused_during_a_target(daemon, monkeypatch):
    monkeypatch.setattr(target_runs, "CALIBRATION_TIMES_S", (0, 0.01))
    with open_websocket(daemon, "/targets?mode=calibrate") as page:
        read_message(page, "target")
        daemon.hub.set_paused(True)
        page.send("shown")
        assert "paused" in json.loads(page.recv())["error"]
    assert daemon.events == []


def test_validation_measures_each_target_and_sends_no_events(daemon, monkeypatch):
    monkeypatch.setattr(target_runs, "VALIDATION_TIMES_S", (0.05, 0.25))
    daemon.unusable_reason = Reason.TOO_DARK
    targets, end = acknowledge_targets(daemon, "mode=validate&targets=2")
    assert [(target["x"], target["y"]) for target in targets] == [(0.5, 0.5), (0.12, 0.12)]
    result = end["result"]
    assert result["advice"] == Reason.TOO_DARK.advice
    # The gaze is at (0.25, 0.75) of 1600 x 900 px.
    assert result["accuracy_px"] == pytest.approx((math.hypot(400, 225) + math.hypot(208, 567)) / 2)
    assert result["rate_hz"] == sum(target["samples"] for target in result["targets"]) / 0.5
    assert (daemon.events, daemon.hub.local_status["last_targets"]["result"]["time"]) == ([], result["time"])


def test_page_disconnection_cancels_the_run_and_releases_the_freeze(daemon):
    for number, mode in enumerate(("calibrate", "validate"), 1):
        with open_websocket(daemon, f"/targets?mode={mode}") as page:
            assert read_message(page, "target")["seconds"] == {"calibrate": 1, "validate": 1.8}[mode]
            assert daemon.hub.get_status()["learning"] == (mode == "calibrate")
            assert "another page" in acknowledge_targets(daemon, f"mode={mode}")[1]["error"]
            page.send("shown")
        expected = {"number": number, "mode": mode, "error": "the run was stopped before its end"}
        wait_until(lambda expected=expected: daemon.hub.local_status["last_targets"] == expected)
    assert (daemon.events, daemon.hub.get_status()["learning"]) == ([], True)


def test_unacknowledged_target_is_not_learned(daemon, monkeypatch):
    monkeypatch.setattr(target_runs, "CALIBRATION_TIMES_S", (0, 0.01))
    monkeypatch.setattr(web_sockets, "ACKNOWLEDGE_TIMEOUT_S", 0.05)
    with open_websocket(daemon, "/targets?mode=calibrate") as page:
        assert "stopped" in read_message(page, "end")["error"]
    assert daemon.events == []


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("mode=x", "calibrate or validate"),
        ("mode=validate&targets=99", "1 to 13"),
        ("mode=calibrate", "is off"),
    ],
)
def test_rejected_run_reports_the_cause_before_any_target(daemon, query, message):
    daemon.hub.set_learning(False)
    targets, end = acknowledge_targets(daemon, query)
    assert targets == [] and message in end["error"]
