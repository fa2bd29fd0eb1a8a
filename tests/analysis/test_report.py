import base64
import json
import re
import shutil
import subprocess
from math import nan
from xml.etree import ElementTree

import cv2
import matplotlib
import numpy as np
import pytest

from pace_core import Screen
from pace_core.analysis.report.images import encode_screenshot, render_heatmap
from pace_core.analysis.report.page import render_report
from pace_core.analysis.report.summary import GazeAnalysis
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.units import Units
from tests.analysis.gaze_files import MARKER, POINTS, create_gaze, write_plain_gaze, write_recording

SCREENSHOT = np.full((90, 160, 3), 200, np.uint8)


@pytest.fixture(scope="module")
def analysis(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    reference = read_gaze(write_plain_gaze(directory / "reference.csv", offset=(30, -40)))
    return GazeAnalysis(read_gaze(write_recording(directory / "run")), reference)


@pytest.fixture(scope="module")
def page(analysis):
    return render_report(analysis, "<b>run", SCREENSHOT, "<i>reference")


def decode_data_url(url):
    return cv2.imdecode(np.frombuffer(base64.b64decode(url.split(",")[1]), np.uint8), cv2.IMREAD_UNCHANGED)


def parse_chart(page, title):
    return ElementTree.fromstring(re.search(f'<svg class="chart"[^>]*"{title}".*?</svg>', page, re.DOTALL)[0])


def parse_vertices(chart, css_class):
    path = chart.find(f".//g[@class='{css_class}']/path").get("d")
    return np.array(re.findall(r"-?[\d.]+", path), float).reshape(-1, 2)


def test_summary_matches_recording(analysis):
    summary = dict(analysis.summary)
    assert summary.pop("data_loss_by_reason") == pytest.approx({"learning": 3 / 27, "blink": 2.4 / 27})
    assert summary.pop("unusable_reasons") == {}
    del summary["reference"], summary["unusable_samples"], summary["unusable_excluded"]
    assert summary == pytest.approx(
        {
            "simulated": True,
            "samples": 1350,
            "duration_s": 27,
            "rate_hz": 50,
            "data_loss": 0.2,
            "fixations": 24,
            "median_fixation_s": 0.9,
            "blinks": 24,
            "blinks_per_minute": 24 / 27 * 60,
            "median_blink_s": 0.1,
            "median_expected_error_px": 40,
        }
    )


def test_summary_counts_gap_as_data_loss_and_excludes_it_from_rates(tmp_path):
    path = write_plain_gaze(tmp_path / "a.csv")
    lines = path.read_text().splitlines(True)
    path.write_text("".join(lines[:201] + lines[301:]))
    summary = GazeAnalysis(read_gaze(path)).summary
    assert summary["data_loss_by_reason"] == pytest.approx({"lost": 5.2 / 27, "no_samples": 2 / 27})
    assert [summary["rate_hz"], summary["blinks_per_minute"]] == pytest.approx([50, 22 / 25 * 60])


def test_reference_summary_has_error_statistics_and_correlation_per_axis():
    errors, t = np.arange(101) ** 2, np.arange(101) / 50
    summary = GazeAnalysis(create_gaze(t, 2 * errors), create_gaze(t, errors)).summary["reference"]
    keys = "mean_error_px", "median_error_px", "p95_error_px", "correlation_x", "correlation_y"
    np.testing.assert_allclose([summary[key] for key in keys], [3350, 50**2, 95**2, 1, nan])


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ((0, 1300), (0, 700), Screen(1280, 720)),
        ((0, 1300), (0, 1000), Screen(1280, 1024)),
        ((0, 1500), (0, 700), Screen(1920, 1080)),
        ((-2000, -100), (50, 150), Screen(1900, 480, (-2000, 50))),
    ],
)
def test_unknown_screen_is_inferred_from_gaze(x, y, expected):
    assert (
        GazeAnalysis(create_gaze(np.arange(100) / 50, np.repeat(x, 50), np.repeat(y, 50))).screen == expected
    )


def test_heatmap_colour_follows_square_root_of_time_on_screen():
    x, y = np.repeat([[1300, 2500, 900], [300, 900, 300]], [16, 1, 50], axis=1)
    image = decode_data_url(
        render_heatmap(create_gaze(np.arange(67) / 50, x, y), Screen(1920, 1080, (1000, 150)))
    )
    assert image.shape == (360, 640, 4)
    assert image[50, 100].tolist() == [100, 15, 85, 230]  # BGRA of the last colour stop
    assert image[250, 500].tolist() == pytest.approx([70, 190, 252, 160], abs=3)  # the stop at sqrt(1/16)
    assert image[180, 320, 3] == 0


def test_large_screenshot_is_downscaled():
    assert decode_data_url(encode_screenshot(np.zeros((100, 3840, 3), np.uint8))).shape == (50, 1920, 3)


def test_page_shows_summary_values(page):
    text = " ".join(re.sub("<[^>]+>", " ", page).split())
    for expected in (
        "Gaze report Simulated",
        "1,350 samples at 50 Hz · screen 1920×1080 px · 1 interactions",
        "Duration 0:27 min:s Data loss 20.0% 5.4 s Fixations 24 median 900 ms Blinks 24 53.3 a minute",
        "Expected error 40 px",
        "Mean error 50.0 px Mean error as visual angle 1.31°",
        "Bias in x, y -30.0, +40.0 px",
        "Samples compared 1,080 of 1,350",
        "Still learning 11.1% Blink 8.9%",
        "4.000 s",
    ):
        assert expected in text


def test_scanpath_data_is_relative_to_first_sample_and_screen_origin(page):
    rows = json.loads(re.search(r'application/json">(.*?)<', page)[1])
    expected = [(3000 + 1000 * index, 900, x - 1000, y) for index, (x, y) in enumerate(POINTS)]
    assert np.array(rows) == pytest.approx(np.array(expected), abs=3)


@pytest.mark.parametrize(
    ("title", "height_fraction"), [("Horizontal, px", 300 / 1920), ("Vertical, px", 880 / 1080)]
)
def test_position_chart_draws_first_fixation_and_marker_to_scale(page, title, height_fraction):
    """The plot area is x 48 to 1072 and y 126 to 10. The top of the screen is at the top."""
    chart = parse_chart(page, title)
    expected = 48 + 1024 * 3 / 27, 126 - 116 * height_fraction
    assert parse_vertices(chart, "line gaze")[0] == pytest.approx(expected, abs=1)
    assert parse_vertices(chart, "marker")[0, 0] == pytest.approx(48 + 1024 * 4 / 27)
    assert chart.findtext(".//g[@class='marker']/path/title") == MARKER.replace("\t", " ")
    assert not np.array_equal(parse_vertices(chart, "line gaze"), parse_vertices(chart, "line reference"))


def test_error_chart_draws_expected_and_measured_error(page):
    chart = parse_chart(page, "Error")  # its upper limit is 1.2 * 50 px
    assert parse_vertices(chart, "line gaze")[:, 1] == pytest.approx(126 - 116 * 40 / 60, abs=0.1)
    assert parse_vertices(chart, "line reference")[:, 1] == pytest.approx(126 - 116 * 50 / 60, abs=0.1)


def test_page_escapes_file_text_and_has_no_external_url(page):
    assert not re.search(r"<b>|<i>|<script>document|https?://", page)
    assert "&lt;i&gt;reference" in page


def test_page_is_deterministic_and_ignores_matplotlib_settings(analysis, page):
    with matplotlib.rc_context({"font.size": 30, "axes.facecolor": "red"}):
        is_equal = render_report(analysis, "<b>run", SCREENSHOT, "<i>reference") == page
    assert is_equal


@pytest.mark.parametrize(
    "rows", ["5,10,20", "0,,\n0.1,,", "1,5,5\n1,9,9", "0,1e200,-1e200\n0.1,5,5\n1e7,5,5"]
)
def test_degenerate_gaze_renders_without_nan(tmp_path, rows):
    (tmp_path / "a.csv").write_text("t,x,y\n" + rows)
    page = render_report(GazeAnalysis(read_gaze(tmp_path / "a.csv", units=Units("s"))), "a")
    assert not re.search(r"\bnan\b", re.sub(r"base64,[^\"]+", "", page))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_browser_draws_scanpath_and_shows_markers_as_text(tmp_path, page):
    (tmp_path / "a.html").write_text(page, "utf-8")
    options = ["--headless", "--no-sandbox", "--disable-background-networking"]
    command = ["chromium", *options, f"--user-data-dir={tmp_path}/p", "--dump-dom", tmp_path / "a.html"]
    dom = subprocess.run(command, capture_output=True, text=True, timeout=200).stdout
    centres = np.array(re.findall(r'<circle cx="(\d+)" cy="(\d+)"', dom), int)
    assert centres == pytest.approx(np.array(POINTS[:20]) - (1000, 0), abs=3)
    assert "1–20 of 24, from 3.0 s" in dom
    assert "<h1>&lt;b&gt;run</h1>" in dom
    assert "<th>=1+1 &lt;/td&gt;&lt;script&gt;" in dom
    assert "url(data:image/jpeg" in dom
