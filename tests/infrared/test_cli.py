"""The `pace ir` commands, from rendered videos to gaze."""

import csv
import io
import json
import math
import signal
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import replace
from unittest.mock import Mock
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import numpy as np
import pytest

from pace_core import InputError, Reason, Screen, profiles
from pace_core.desktop.monitors import Monitor
from pace_core.infrared import load_model, read_looks, save_model
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.gaze_writer import HEADER
from pace_core.recordings.infrared import writing
from pace_core.recordings.recording import Recording
from pace_core.recordings.replay import Replay
from pace_core.simulation.infrared import EDGES, HEAD, SimulatedEye, protocol
from pace_core.simulation.infrared_images import render_pair
from tests.helpers import TIMEOUT_S, invoke_cli, read_valid_sample, try_connect, wait_until, write_video
from tests.serve.fakes import OpenGazeClient

USER = SimulatedEye(1.1)
FIRST_POINT_MM, SECOND_POINT_MM = (-150, -118), (-60, 40)
# The screen has 4 px per mm, and its top left is at (-170, -135) mm.
SCREEN_OPTION, SECOND_POINT_PX = ("--screen", "1360x1080"), (440, 700)
UNCHECKED_WARNING = (
    "the model does not store its rig or image size, so a mismatch is not detected: "
    "train it on a new table from pace ir measure --screen WxH"
)


@pytest.fixture(scope="module")
def frame_pairs(rig):
    """A new user fixates a corner for 8 frames, blinks for 2, and fixates another point for 8."""
    states = [(FIRST_POINT_MM, 1)] * 8 + [(FIRST_POINT_MM, 0)] * 2 + [(SECOND_POINT_MM, 1)] * 8
    return [render_pair(rig, USER, [HEAD], *state, seed) for seed, state in enumerate(states)]


def write_videos(directory, pairs, fps=30):
    return [
        write_video(directory / f"caméra {index}.mkv", frames, fps)
        for index, frames in enumerate(zip(*pairs, strict=True))
    ]


@pytest.fixture(scope="module")
def videos(frame_pairs, tmp_path_factory):
    return write_videos(tmp_path_factory.mktemp("vidéos"), frame_pairs)


@pytest.fixture
def run_ir(capfd):
    def run_command(*arguments):
        assert invoke_cli("ir", *arguments) == 0
        return capfd.readouterr().out

    return run_command


@pytest.fixture(scope="module")
def trained(rig, tmp_path_factory):
    """A model file in the first camera's coordinates, and the report of `pace ir train`."""
    directory = tmp_path_factory.mktemp("trained")
    heads, points = protocol(45, (5, 3), seed=0)
    vectors = SimulatedEye().vectors(rig, heads, points)
    vectors[:, 2:] = vectors[:, 2:] @ rig.first.rotation.T + rig.first.translation
    with (directory / "table").open("w") as file:
        rows = csv.writer(file)
        rows.writerow(["split", "dx", "dy", "px", "py", "pz", "target_x", "target_y"])
        rows.writerows(["test" if i < 75 else "train", *row] for i, row in enumerate(np.c_[vectors, points]))
    options = "--kernel", "poly", "--edges", ",".join(map(str, EDGES)), "--json"
    with redirect_stdout(io.StringIO()) as output:
        assert invoke_cli("ir", "train", directory / "table", "-o", directory / "model", *options) == 0
    return directory / "model", json.loads(output.getvalue())


@pytest.mark.slow
def test_train_measure_adapt_and_track_give_fixated_point(
    run_ir, trained, videos, write_calibration, tmp_path
):
    model, report = trained
    assert (report["rows"], report["test_rows"]) == (600, 75)
    assert max(report["x"]["test_error"], report["y"]["test_error"]) < 2

    table, adapted, gaze, events = (tmp_path / name for name in ("table", "adapted", "gaze", "events.csv"))
    stereo = "--videos", *videos, "--calibration", write_calibration(tmp_path / "stereo.yml")
    events.write_text("t,kind,x,y\n0.25,target,{},{}\n".format(*FIRST_POINT_MM))
    counts = run_ir("measure", *stereo, "--events", events, "-o", table, "--json")
    assert json.loads(counts) == {"rows": 18, "seen": 16, "labelled": 8}
    assert read_looks(table).rig.image_size == (640, 480)
    assert run_ir("adapt", model, table, "-o", adapted).startswith("k = ")
    assert load_model(adapted).k == pytest.approx(1 / USER.size, rel=0.02)

    summary = json.loads(
        run_ir("track", adapted, *stereo, *SCREEN_OPTION, "--events", events, "-o", gaze, "--json")
    )
    assert summary.pop("status")["events_off_screen"] == 1
    assert summary.pop("warnings") == [
        "1 of 1 events lie off the screen and were ignored",
        UNCHECKED_WARNING,
        f"16 of 16 samples with gaze are not usable, most often because {Reason.LEARNING.advice}",
    ]
    assert summary == {"samples": 18, "reasons": {"ok": 16, "blink": 2}, "unusable_reasons": {"learning": 16}}
    samples = read_gaze(gaze)
    assert samples.reason.tolist() == ["ok"] * 8 + ["blink"] * 2 + ["ok"] * 8
    assert (samples.x[-1], samples.y[-1]) == pytest.approx(SECOND_POINT_PX, abs=20)

    header, *lines = run_ir("track", adapted, "--table", table, *SCREEN_OPTION).splitlines(True)
    assert header == HEADER
    assert float(lines[-1].split(",")[1]) == pytest.approx(samples.x[-1], abs=0.1)


@pytest.mark.parametrize(("option", "events_used"), [("--learning", 1), ("--no-learning", 0)])
def test_track_learns_from_table_events_unless_disabled(
    run_ir, model_file, rig, tmp_path, option, events_used
):
    vectors = SimulatedEye().vectors(rig, np.tile(HEAD, (40, 1)), np.zeros((40, 2)), 0.1, 0)
    vectors[-1, 4] += 500
    rows = np.c_[1000 + np.arange(40) / 30, vectors]
    np.savetxt(tmp_path / "table", rows, "%.4f", ",", header="t,dx,dy,px,py,pz", comments="")
    (tmp_path / "events").write_text(
        "t,kind,x,y\n999,click,9,9\n1000.5,learning_on,,\n1001.01,click,680,540\n"
    )
    inputs = "--table", tmp_path / "table", "--events", tmp_path / "events", "--profile", tmp_path / "a.pace"
    summary = json.loads(
        run_ir("track", model_file, *inputs, *SCREEN_OPTION, option, "-o", tmp_path / "a", "--json")
    )
    assert (
        summary["status"]["events_used"]
        == profiles.summarise_profile(tmp_path / "a.pace").events
        == events_used
    )
    assert summary["status"]["events_seen"] == 1
    versions = np.loadtxt(tmp_path / "a", delimiter=",", skiprows=1, usecols=15)
    assert versions[31] - versions[30] == events_used  # the frames at 1001.00 s and 1001.03 s
    assert summary["warnings"][:-1] == [
        UNCHECKED_WARNING,
        "in 1 samples the head was far from where the model was trained",
    ]
    assert summary["warnings"][-1].startswith("39 of 39 samples with gaze are not usable")


def test_failed_track_names_cause_and_keeps_old_output(
    run_ir, model_file, videos, write_calibration, tmp_path
):
    (gaze := tmp_path / "gaze.csv").write_text(HEADER)
    calibration = write_calibration(tmp_path / "stereo.yml", image_width=1280, image_height=1024)
    with pytest.raises(InputError, match="for images of 1280x1024, but the first camera's are 640x480"):
        run_ir(
            "track", model_file, "--videos", *videos, "--calibration", calibration, *SCREEN_OPTION, "-o", gaze
        )
    assert gaze.read_text() == HEADER


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("track m --screen 9x9", "give one of --cameras, --videos, --table"),
        ("track m --table t", "give --screen"),
        ("track m --table t --json", "--json needs -o FILE"),
        ("measure --cameras a b --events e", "--events is for files"),
        ("measure --videos a b", "give --calibration"),
        ("adapt m t -o u --target 5", "--target is written as"),
    ],
)
def test_invalid_options_are_named(run_ir, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        run_ir(*arguments.split())


def test_live_measure_writes_rows_and_never_replaces_a_file(
    run_ir, videos, write_calibration, home, monkeypatch
):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monitor = Monitor("DP-1", Screen(1360, 1080))
    monkeypatch.setattr("pace_core.desktop.monitors.find_monitors", lambda: [monitor])
    monkeypatch.setattr(writing, "MeasuringEngine", create_engine := Mock(wraps=writing.MeasuringEngine))
    arguments = (
        "--cameras",
        *videos,
        "--calibration",
        write_calibration(home / "stereo.yml"),
        "-o",
        home / "a.csv",
    )
    counts = json.loads(run_ir("measure", *arguments, "--json"))
    assert counts["seen"] > 0 and counts["rows"] == len((home / "a.csv").read_text().splitlines()) - 1
    assert create_engine.call_args.args[2] == [monitor.screen]
    with pytest.raises(InputError, match="another source"):
        run_ir("measure", "--videos", *arguments[1:])
    with pytest.raises(InputError, match="never replaces a file"):
        run_ir("measure", *arguments)


@pytest.mark.slow
def test_live_track_has_no_socket_and_stops_on_interrupt(model_file, write_calibration, home):
    pairs = [[np.full((48, 64), 100 + index % 2, np.uint8)] * 2 for index in range(600)]
    calibration = write_calibration(home / "stereo.yml", image_width=64, image_height=48)
    options = "--cameras", *write_videos(home, pairs, 10), "--calibration", calibration, "--no-learning"
    command = [sys.executable, "-m", "pace_core", "ir", "track", model_file, *options, *SCREEN_OPTION]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == HEADER
        assert ",0,no_face," in process.stdout.readline()
        sockets = list(home.glob("*.sock"))
        process.send_signal(signal.SIGINT)
        log = process.communicate(timeout=TIMEOUT_S)[1]
    assert process.returncode == 0 and not sockets
    assert "0 with gaze" in log and "the eye was never measured" in log


@pytest.mark.slow
def test_run_serves_all_outputs_and_its_recording_replays(trained, frame_pairs, write_calibration, home):
    save_model(replace(load_model(trained[0]), k=1 / USER.size), home / "model.json")
    calibration = write_calibration(home / "stereo.yml")
    options = "--cameras", *write_videos(home, frame_pairs[10:], 15), "--calibration", calibration, "--loop"
    options += *SCREEN_OPTION, "--web", "0", "--open-gaze", "0", "--record", home / "run", "--profile", "ana"
    command = [sys.executable, "-m", "pace_core", "ir", "run", home / "model.json", *options]
    with subprocess.Popen(command) as process:
        try:
            with wait_until(lambda: try_connect(home / "pace.sock", process)) as client:
                sample = read_valid_sample(client, skip=8)
                assert math.dist((sample.x, sample.y), SECOND_POINT_PX) < 30
                status = wait_until(lambda: (status := client.status())["reason"] == "ok" and status)
                assert (status["tracker"], status["head"], status["camera"]) == ("infrared", None, "ok")

                page = build_opener(ProxyHandler({}), HTTPCookieProcessor()).open(
                    status["web"], timeout=TIMEOUT_S
                )
                with page:
                    assert b"<html" in page.read()
                host, port = status["open_gaze"].split(":")
                with OpenGazeClient((host, int(port))) as gaze_client:
                    gaze_client.start_recording("POG_BEST")
                    record = gaze_client.read_until(lambda item: item.get("BPOGV") == "1")
                point = 1360 * float(record.get("BPOGX")), 1080 * float(record.get("BPOGY"))
                assert math.dist(point, SECOND_POINT_PX) < 30

                def is_click_learned():
                    read_valid_sample(client, skip=3)
                    return client.status()["events_used"] or client.event("click", *SECOND_POINT_PX)

                wait_until(is_click_learned)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert [setup.setup for setup in profiles.summarise_profile("ana").setups] == [status["setup"]]

    live, summary = read_gaze(home / "run"), Replay(home / "run").write(home / "replayed.csv")
    replayed = read_gaze(home / "replayed.csv")
    assert replayed.t.tolist() == live.t.tolist() and summary.status.events_used > 0
    assert np.nanmedian(np.hypot(replayed.x - live.x, replayed.y - live.y)) < 10
    assert invoke_cli("report", home / "run", "-o", home / "report.html") == 0
    assert Recording(home / "run").parameters["version"] == 1
