"""`pace calibrate` and `pace validate` in this process, with a stub for the browser."""

import json
from itertools import count
from types import SimpleNamespace
from urllib.request import ProxyHandler, build_opener

import pytest
from typer.testing import CliRunner

from pace_core import InputError, PaceError, Reason, Sample, Screen
from pace_core.cli import calibrate
from pace_core.cli.common import app
from pace_core.serve.quality import compute_quality, summarise_targets
from tests.helpers import wait_until

CALIBRATION = {
    "targets_shown": 9,
    "targets_learned": 8,
    "expected_error_px": 61.26,
    "expected_error_deg": 1.5,
}


def invoke_command(daemon, *arguments):
    return CliRunner().invoke(app, [*arguments, "--socket", str(daemon.socket)], catch_exceptions=False)


@pytest.fixture
def run_with_outcome(daemon, monkeypatch):
    """Run a command whose browser stub stores `outcome` at once as the daemon's last run."""

    def run_command(outcome, mode, *options):
        last_run = {"number": 1, "mode": mode} | outcome
        monkeypatch.setattr(
            calibrate, "_open_browser", lambda _: daemon.hub.local_status.update(last_targets=last_run)
        )
        return invoke_command(daemon, mode, *options)

    return run_command


@pytest.mark.parametrize(
    ("usable", "expected"), [(True, "expected error 61.3 px (1.50 deg);"), (False, "the model is not usable")]
)
def test_calibrate_prints_the_counts_and_the_model_state(run_with_outcome, usable, expected):
    result = run_with_outcome({"result": CALIBRATION | {"usable": usable}}, "calibrate", "--targets", "9")
    assert result.stdout.startswith(f"learned from 8 of 9 targets\n{expected}")
    assert result.stderr.endswith("&mode=calibrate&targets=9\n")


def test_advice_of_a_result_is_printed_as_a_warning(run_with_outcome):
    result = run_with_outcome({"result": CALIBRATION | {"usable": True, "advice": "a: b"}}, "calibrate")
    assert result.stderr.endswith("warning: the gaze is not usable, because a: b\n")


def create_validation_outcome():
    """One target with gaze 50 px to its left and 150 px to its right, and one target without samples."""
    samples = [Sample(0.5, Reason.OK, -50, 0), Sample(1, Reason.OK, 150, 0)]
    targets = [compute_quality((0, 0), samples, 0, 1), compute_quality((0, 0), [], 0, 1)]
    return {"result": summarise_targets(targets, Screen(1000, 500)) | {"rate_hz": 30}}


def test_validate_prints_each_metric_in_pixels_and_degrees(run_with_outcome):
    # One pixel is 0.2 mm, and 10 mm subtend 1 degree at 573 mm: 50 px per degree.
    geometry = ["--screen-mm", "200x100", "--distance-mm", "573"]
    result = run_with_outcome(create_validation_outcome(), "validate", *geometry)
    assert result.stdout.splitlines() == [
        "accuracy             50.0 px (1.00 deg)",
        "error of one sample  100.0 px (2.00 deg)",
        "precision (RMS-S2S)  200.0 px (4.00 deg)",
        "precision (SD)       100.0 px (2.00 deg)",
        "data loss            50.0%",
        "not usable           100.0% of the gaze measured",
        "targets with gaze    1 of 2",
        "rate                 30.0 Hz",
    ]
    assert "for degrees" not in result.stderr


@pytest.mark.parametrize(
    ("options", "missing"),
    [([], "--screen-mm and --distance-mm"), (["--screen-mm", "200x100"], "--distance-mm")],
)
def test_validate_names_the_options_that_degrees_need(run_with_outcome, options, missing):
    result = run_with_outcome(create_validation_outcome(), "validate", *options)
    assert "50.0 px\n" in result.stdout and f"for degrees, give {missing} here" in result.stderr


@pytest.mark.parametrize("earlier_mode", ["calibrate", "validate"])
def test_command_ignores_earlier_runs_and_runs_in_the_other_mode(daemon, monkeypatch, earlier_mode):
    runs = [{"mode": "validate", "result": {"run": 2}}, {"mode": "calibrate", "result": {"run": 3}}]
    daemon.hub.local_status["last_targets"] = {"mode": earlier_mode, "result": {"run": 1}}
    clock = SimpleNamespace(
        monotonic=lambda: 0, sleep=lambda _: daemon.hub.local_status.update(last_targets=runs.pop(0))
    )
    monkeypatch.setattr(calibrate, "time", clock)
    assert json.loads(invoke_command(daemon, "calibrate", "--json", "--no-browser").stdout) == {"run": 3}


def test_commands_check_their_preconditions_before_they_wait(daemon):
    with pytest.raises(InputError, match="distance"):
        invoke_command(daemon, "validate", "--no-browser", "--timeout", "1", "--distance-mm", "-1")
    daemon.hub.set_learning(False)
    with pytest.raises(InputError, match="pace learning on"):
        invoke_command(daemon, "calibrate", "--no-browser", "--timeout", "1")
    del daemon.hub.local_status["web"]
    with pytest.raises(PaceError, match="pace run --web"):
        invoke_command(daemon, "calibrate", "--no-browser", "--timeout", "1")


def test_browser_gets_a_single_use_url_without_the_token(daemon, home, monkeypatch):
    browser = home / "browser"
    browser.write_text(f'#!/bin/sh\necho "$1" > {home}/url.tmp && mv {home}/url.tmp {home}/url\n')
    browser.chmod(0o700)
    monkeypatch.setenv("BROWSER", str(browser))
    monkeypatch.setattr(calibrate, "time", SimpleNamespace(monotonic=count().__next__, sleep=lambda _: None))
    with pytest.raises(PaceError, match="within 3 s"):
        invoke_command(daemon, "validate", "--timeout", "3")
    wait_until((home / "url").exists)
    url = (home / "url").read_text().strip()
    assert daemon.hub.local_status["web"].split("=")[1] not in url
    with build_opener(ProxyHandler({})).open(url) as response:
        assert "mode=validate" in response.url and b"<title>PACE" in response.read()
