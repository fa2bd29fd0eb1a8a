import json
import logging
from pathlib import Path

import numpy as np
import pytest

from bench.gaze_exports import FORMAT_NAMES, GazeSample, write_export
from pace_core import InputError, LimitError, Screen
from pace_core.analysis.report.summary import GazeAnalysis
from pace_core.recordings.formats import jspsych
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.units import Units

SCREEN = Screen(1920, 1080)
CASES = Path(__file__).parents[1] / "data" / "cases"
LOST, BLINK = "lost", "blink"
ASC_START = "** CONVERTED FROM a.edf\nSTART\t0 \t{0}\tSAMPLES\nSAMPLES\tGAZE\t{0}\tVEL\tRATE\t500.00\n"


def list_samples(gaze):
    """Return (ms from the first sample, x, y), or (ms, reason) where the gaze is lost."""
    rows = zip(
        (1000 * (gaze.t - gaze.t[0])).round(1), gaze.x.round(), gaze.y.round(), gaze.reason, strict=True
    )
    return [(t, x, y) if reason == "ok" else (t, reason) for t, x, y, reason in rows]


def list_markers(gaze):
    return [(round(1000 * (marker.t - gaze.t[0]), 1), marker.text) for marker in gaze.log.markers]


def format_rows(header, rows):
    return header + "\n" + "".join(",".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize("name", sorted(path.name for path in CASES.iterdir() if path.stem != "psychopy"))
def test_case_has_six_fixations_and_one_blink(name):
    summary = GazeAnalysis(read_gaze(CASES / name, SCREEN)).summary
    measures = [summary[key] for key in ("duration_s", "fixations", "blinks", "median_blink_s", "data_loss")]
    assert measures == pytest.approx([6, 6, 1, 0.2, 1 / 30], abs=0.002)


@pytest.mark.parametrize("name", FORMAT_NAMES)
def test_each_format_gives_the_written_samples_and_logs_its_name(tmp_path, caplog, name):
    samples = [GazeSample(n / 50, 100 + n, 900 - 2 * n, 130 <= n < 140) for n in range(250)]
    is_plain = name in ("plain", "decimal commas")
    gaze = read_gaze(write_export(tmp_path, name, samples), Screen(1920, 1080, (0 if is_plain else 1000, 0)))
    expected = [(s.t, *([np.nan] * 2 if s.is_blink else [s.x + 1000 * (not is_plain), s.y])) for s in samples]
    np.testing.assert_allclose(np.c_[gaze.t - gaze.t[0], gaze.x, gaze.y], expected, rtol=1e-4, atol=1e-5)
    assert (
        caplog.text == ""
        if is_plain
        else f"read as {name.removesuffix(' CSV').removesuffix(' JSON')}" in caplog.text
    )
    assert all(record.levelno == logging.WARNING for record in caplog.records)


DIALECTS = {
    "Tobii Studio 3 with events and an uncertain eye": (
        "RecordingTimestamp\tStudioEvent\tStudioEventData\tGazePointX (MCSpx)\tGazePointY (MCSpx)\t"
        "GazePointX (ADCSpx)\tGazePointY (ADCSpx)\tValidityLeft\tValidityRight\n"
        "0\t\t\t5\t5\t300\t200\t0\t4\n4\tImageStart\ta.png\n8\t\t\t5\t5\t300\t200\t2\t2\n"
        "16\t\t\t5\t5\t310\t210\t3\t1\n",
        [(0, 300, 200), (8, LOST), (16, 310, 210)],
        [(4, "ImageStart a.png")],
    ),
    "Tobii Studio 2 with each eye": (
        "Timestamp\tGazePointXLeft\tGazePointYLeft\tValidityLeft\tGazePointXRight\tGazePointYRight\t"
        "ValidityRight\tEvent\tDescriptor\t\n0\t300,5\t200\t0\t309,5\t210\t0\t\t\t\n"
        "9\t\t\t\t\t\t\tKeyPress\tA\n10\t\t\t\t\t\t\tImageStart\ta\n20\t50\t50\t4\t310\t210\t0\t\t\t\n",
        [(0, 305, 205), (20, 310, 210)],
        [(10, "ImageStart a")],
    ),
    "Tobii Studio 2 with text in the click columns, and gaze without validity": (
        "Timestamp,GazePointX,GazePointY,ValidityLeft,Event,Data1,Data2\n0,300,200,,,,\n"
        "4,0,0,,LogData,on,1\n",
        [(0, 300, 200)],
        [(4, "LogData on")],
    ),
    "Tobii Studio 2 without validity or events": (
        "Timestamp,StimuliName,GazePointX,GazePointY\n0,a,300,200\n17,a,0,0\n",
        [(0, 300, 200), (17, LOST)],
        [],
    ),
    "Tobii Pro Lab in UTF-16 and ms, with mouse rows": (
        (
            "Recording timestamp\tSensor\tEvent\tGaze point X (MCSnorm)\tGaze point Y (MCSnorm)\t"
            "Gaze point X [DACS px]\tGaze point Y [DACS px]\n0\t\tRecordingStart\t\t\t\t\n"
            "2\tEye Tracker\t\t0,5\t0,5\t300\t200\n3\tMouse\t\t\t\t\t\n5\tEye Tracker\t\t\t\t\t\n"
        ).encode("utf-16"),
        [(0, 300, 200), (3, LOST)],
        [(-2, "RecordingStart")],
    ),
    "Tobii Pro Lab without Sensor or validity": (
        "Recording timestamp [μs],Event,Gaze point X,Gaze point Y,Mouse position X,Mouse position Y\n"
        "0,,300,200,,\n100,KeyboardEvent,,,,\n200,,,,5,5\n1000,,,,,\n",
        [(0, 300, 200), (1, LOST)],
        [],
    ),
    "Tobii Pro SDK": (
        "system_time_stamp,left_gaze_point_on_display_area_x,left_gaze_point_on_display_area_y,"
        "left_gaze_point_validity\n0,0.5,0.25,1\n4000,0.5,0.25,0\n",
        [(0, 960, 270), (4, LOST)],
        [],
    ),
    "Gazepoint with each eye, user data and a clock for each medium": (
        "MEDIA_NAME,TIME,LPOGX,LPOGY,LPOGV,RPOGX,RPOGY,RPOGV,USER\n"
        "a,0,.5,.5,1,.25,.5,1,0\na,0.01,.5,.5,0,.25,.5,1,go\nb,0,.5,.5,0,.25,.5,0,go\n"
        "b,0.01,.5,.5,1,0,0,0,end\n",
        [(0, 720, 540), (10, 480, 540), (20, LOST), (30, 960, 540)],
        [(0, "trial a"), (10, "go"), (20, "trial b"), (30, "end")],
    ),
    "Gazepoint without a fixation for longer than a saccade": (
        format_rows("TIME,FPOGX,FPOGY,FPOGV", ((0.08 * n, 0.5, 0.5, v) for n, v in enumerate("001000"))),
        [(0, 960, 540), (80, 960, 540), (160, 960, 540), (240, LOST), (320, LOST), (400, LOST)],
        [],
    ),
    "SMI with messages, one closed eye and a restart": (
        "## [iView]\n"
        "Time\tType\tTrial\tL POR X [px]\tL POR Y [px]\tR POR X [px]\tR POR Y [px]\tL Event Info\n"
        '0\tSMP\t1\t300\t200\t310\t200\t-\n2000\tMSG\t1\t# Message: 5" a,\tb\n'
        "4000\tSMP\t1\t9\t9\t310\t200\tBlink\n"
        "0\tMSG\t2\t# Message: c.bmp\n0\tSMP\t2\t0\t0\t0\t0\tBlink\n4000\tSMP\t2\t0\t0\t0\t0\tMSGs\n",
        [(0, 305, 200), (4, 310, 200), (8, BLINK), (12, LOST)],
        [(0, "trial 1"), (2, '5" a,\tb'), (8, "c.bmp"), (8, "trial 2")],
    ),
    "SMI BeGaze": (
        "RecordingTime [ms],Category Group,Category Right,Point of Regard Right X [px],"
        "Point of Regard Right Y [px],Content\n"
        "10,Information,Separator,-,-,a.jpg\n12,Eye,Fixation,300,200,-\n16,Eye,Blink,300,900,-\n",
        [(0, 300, 200), (4, BLINK)],
        [(-2, "a.jpg")],
    ),
    "EyeLink, monocular with velocities at 2000 Hz": (
        ASC_START.format("RIGHT")
        + "MSG\t1 !CAL eye check box\n\t  -65     6\n10\t 300.0\t 200.0\t 9.0\t 5.0\t 6.0\t...\n"
        "10\t   .\t   .\t 0.0\t   .\t   .\tI..\nMSG\t15 4 SYNCTIME\nMSG 16 TRIALID 1\nSBLINK R 11\n"
        "11   .   .  0.0  .  . ...\nEBLINK R 11\t11\t1\n12\t 300,0\t 200,0\t 9,0\n",
        [(0, 300, 200), (0.5, LOST), (1, BLINK), (2, 300, 200)],
        [(1, "SYNCTIME"), (6, "TRIALID 1")],
    ),
    "EyeLink, binocular from the centre, then monocular": (
        "MSG\t0 GAZE_COORDS -960.00 540.00 960.00 -540.00\n"
        + ASC_START.format("LEFT\tRIGHT")
        + "0\t0.0\t40.0\t9.0\t10.0\t40.0\t9.0\t.....\n2\t.\t.\t0.0\t10.0\t40.0\t9.0\t.....\n"
        "EBLINK L 2\t2\t2\n" + ASC_START.format("LEFT") + "4\t0.0\t40.0\t9.0\t10.0\t40.0\t...\n",
        [(0, 965, 500), (2, 970, 500), (4, 960, 500)],
        [],
    ),
    "EyeLink, remote with the target's position and Data Viewer's commands": (
        "MSG\t0 RETRACE_INTERVAL  16.6\n"
        + ASC_START.format("LEFT\tHTARGET")
        + "10\t 300.0\t 200.0\t 9.0\t 127.0\t... \t 4000.0\t 6000.0\t 570.0 .............\n"
        "MSG\t11 -3 !V DRAW_LIST a.vcl\nMSG\t11 -3 onset\n"
        "12\t   .\t   .\t 0.0\t 127.0\t... \t   .\t   .\t   . M............\n",
        [(0, 300, 200), (2, LOST)],
        [(4, "onset")],
    ),
    "Gazepoint with summary rows": (
        "MEDIA_NAME,TIME,BPOGX,BPOGY\na,0.01,.5,.5\na,0.02,.5,.5\nTotal,0.03,1,.9\nMean,0.015,.5,.5\n,,,\n",
        [(0, 960, 540), (10, 960, 540)],
        [],
    ),
    "Gazepoint with a medium that has a summary's name": (
        "MEDIA_NAME,TIME,BPOGX,BPOGY\n" + "".join(f"mean,0.0{n},.5,.5\n" for n in range(2)),
        [(0, 960, 540), (10, 960, 540)],
        [],
    ),
    "EyeLink Data Viewer": (
        "TIMESTAMP,RIGHT_GAZE_X,RIGHT_GAZE_Y,RIGHT_IN_BLINK,SAMPLE_MESSAGE\n0,300,200,0,go\n2,.,.,1,.\n",
        [(0, 300, 200), (2, BLINK)],
        [(0, "go")],
    ),
    "Pupil Core off the surface and slightly unsorted": (
        "gaze_timestamp,x_norm,y_norm,on_surf,confidence\n"
        + "".join(f"{t},1.5,0.25,False,0.9\n" for t in (0, 0.004, 0.012, 0.008, 0.016, 0.02)),
        [(t, 2880, 810) for t in range(0, 24, 4)],
        [],
    ),
    "Pupil Cloud reference image": (
        "timestamp [ns],gaze position in reference image x [px],"
        "gaze position in reference image y [px],worn\n"
        "0,300,200,1.0\n5000000,300,200,0.0\n",
        [(0, 300, 200), (5, LOST)],
        [],
    ),
    "jsPsych in two nested documents, with gaze as text": (
        "\n".join(
            json.dumps({"trials": [{"trial_index": index, "webgazer_data": data}]})
            for index, data in enumerate(
                [
                    [dict(t=30, x=300, y=200), None, dict(t=60, x=None, y=None)],
                    '[{"t":30,"x":50,"y":60},{"t":60,"x":50,"y":60}]',
                ]
            )
        ),
        [(0, 300, 200), (30, LOST), (60, 50, 60), (90, 50, 60)],
        [(0, "trial 0"), (60, "trial 1")],
    ),
    "plain with each eye's validity and sentinel": (
        "time,X Left,Y Left,valid_left,rx,ry\n0,300,200,0,310,200\n0.1,300,200,1,-1,-1\n",
        [(0, 310, 200), (100, 300, 200)],
        [],
    ),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialect_gives_its_samples_and_markers(write_table, dialect):
    content, samples, markers = DIALECTS[dialect]
    gaze = read_gaze(write_table(content), SCREEN)
    assert (list_samples(gaze), list_markers(gaze)) == (samples, markers)
    assert gaze.has_reasons == any(BLINK in sample for sample in samples)


RESTARTING_ROWS = [(trial, n / 50, 10 * trial + 100, 200) for trial in (9, 10) for n in range(10)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("gaze_timestamp,norm_pos_x,norm_pos_y\n0,0.5,0.5\n", "scene camera.*gaze_positions_on_surface"),
        ("timestamp [ns],gaze x [px],gaze y [px],worn\n0,50,60,1\n", "scene camera.*Marker Mapper"),
        (
            "Recording timestamp,Gaze point X,Gaze point Y,Gaze point 3D X\n0,50,60,1\n",
            "glasses.*scene camera",
        ),
        ("Recording timestamp,Gaze point X (MCSnorm),Gaze point Y (MCSnorm)\n0,.5,.5\n", "is in mcsnorm"),
        ("Time,Type,L Raw X [px],L Raw Y [px]\n0,SMP,50,60\n", "like SMI .* export L POR X and Y"),
        ("Time,Type,B POR X,B POR Y,L POR X,L POR Y\n0,SMP,5,6,5,6\n", "SMI IDF .*glasses.*scene camera"),
        (
            "RecordingTime,Point of Regard Binocular X,Point of Regard Binocular Y,"
            "Point of Regard Left X,Point of Regard Left Y\n0,5,6,5,6\n",
            "BeGaze .glasses.*scene camera",
        ),
        ("TIME,FPOGX,FPOGY\n0,.5,.5\n0.3,.2,.2\n", "a row for each fixation"),
        (ASC_START.format("LEFT").replace("GAZE", "HREF") + "0\t1.0\t1.0\t1.0\n", "HREF samples"),
        (ASC_START.format("LEFT") + "SFIX L 0\n0\t1.0\tx1\t1.0\n", "line 5: 'x1'"),
        (ASC_START.format("LEFT") + "EFIX L 0\t100\n", "holds no samples"),
        ("** CONVERTED FROM a.edf\n0\t1.0\t1.0\t1.0\n", "does not state its eyes"),
        ('[{"rt": 1}]', "has no webgazer_data"),
        ('[{"webgazer_data": [{"x": 1}]}]', "needs the numbers t, x and y"),
        ('[{"a":' + "[" * 100_000, "not valid jsPsych data"),
        ('rt,webgazer_data\n1,"[{""t"":1,"\n', "line 2: webgazer_data is not valid"),
        ("t,x,y,validity\n0,50,60,0\n0.1,50,60,4\n", "0 is valid"),
        ("t,x (deg),y (deg)\n0,5,6\n", "x is in deg"),
        (
            "t_ms,x,y\n967,50,60\n983,50,60\n1.000,50,60\n1.017,50,60\n",
            "line 4: the point in t marks thousands",
        ),
        ("t,y\n0,5\n", "no column x"),
        (format_rows("n,t,x,y", RESTARTING_ROWS), "line 12: the clock restarts"),
        (format_rows("subject,t,x,y", RESTARTING_ROWS), r"2 recordings, by participant \(9, 10\)"),
    ],
    ids=lambda value: value[:24],
)
def test_file_without_certain_screen_gaze_is_refused_with_the_cause(write_table, content, message):
    with pytest.raises(InputError, match=message):
        read_gaze(write_table(content), SCREEN)


def test_coordinates_option_reads_scene_camera_gaze(write_table):
    path = write_table("timestamp [ns],gaze x [px],gaze y [px],worn\n0,50,60,1\n")
    assert list_samples(read_gaze(path, units=Units(coordinates="pixels"))) == [(0, 50, 60)]


def test_json_above_its_limit_is_refused(write_table, monkeypatch):
    monkeypatch.setattr(jspsych, "MAX_JSON_BYTES", 8)
    with pytest.raises(LimitError, match="a JSON file"):
        read_gaze(write_table('[{"webgazer_data": []}]'))


@pytest.mark.parametrize("sort_key", [lambda row: 0, lambda row: (row[1], -row[0])], ids=["trial", "time"])
def test_trial_clocks_are_joined_in_any_row_order(write_table, sort_key):
    gaze = read_gaze(write_table(format_rows("trial,t,x,y", sorted(RESTARTING_ROWS, key=sort_key))))
    assert list_samples(gaze) == [(20 * n, 190 if n < 10 else 200, 200) for n in range(20)]


@pytest.mark.parametrize(
    "order", [[*range(20, 40), *range(20)], range(39, -1, -1), np.random.default_rng(0).permutation(40)]
)
@pytest.mark.parametrize("header", ["trial,t,x,y", "n,t,x,y"])
def test_unsorted_rows_on_one_clock_are_sorted(write_table, header, order):
    gaze = read_gaze(write_table(format_rows(header, ((n // 20, n / 50, 100 + n, 200) for n in order))))
    assert list_samples(gaze) == [(20 * n, 100 + n, 200) for n in range(40)]


def test_directory_with_restarting_gaze_and_separate_events_is_refused(tmp_path):
    (tmp_path / "meta.json").write_text('{"screen_px": [800, 600]}')
    (tmp_path / "gaze.csv").write_text(format_rows("trial,t,x,y", RESTARTING_ROWS))
    assert len(read_gaze(tmp_path).log.markers) == 2
    (tmp_path / "events.csv").write_text("t,x,y\n0.1,50,60\n")
    with pytest.raises(InputError, match="cannot be placed"):
        read_gaze(tmp_path)


@pytest.mark.parametrize(
    ("points", "lost_count"),
    [
        ([(9999, 9999)], 1),
        ([(500, -32768)], 1),
        ([(0, 1080)] * 3, 3),
        ([(-1920, -1080)] * 3, 3),
        ([(-50, -70), (-50, -70), (300, 200), (-50, -70)], 3),
        ([(-50, -70)] * 3, 0),
        ([(-50, -50)] * 3, 3),
        ([(-220, -216), (-216, -216)], 0),
        ([(0, 500)] * 3 + [(960, 540)] * 3, 0),
        ([(-20, -30), (-21, -30), (-20, -30), (-20, -31), (-20, -30), (-19, -32)], 0),
    ],
)
def test_sentinel_is_lost_and_real_gaze_beside_the_screen_is_not(write_table, points, lost_count):
    rows = ((n / 50, *point) for n, point in enumerate([(300, 200), *points]))
    assert np.count_nonzero(~read_gaze(write_table(format_rows("t,x,y", rows)), SCREEN).valid) == lost_count


@pytest.mark.parametrize(
    ("rate_hz", "noise_px", "run_count", "is_lost"),
    [(60, 3, 5, True), (30, 9, 4, False), (1000, 3, 40, False), (60, 0.5, 8, False), (60, 0.1, 30, False)],
    ids=["frozen", "few samples", "under 50 ms", "chance", "no noise"],
)
def test_frozen_point_in_noisy_gaze_is_lost(write_table, rate_hz, noise_px, run_count, is_lost):
    points = np.random.default_rng(0).normal((300, 200), noise_px, (200, 2)).round()
    points[:, 0] += np.arange(200) * (noise_px < 0.5)
    points[100 : 100 + run_count] = 960, 540
    rows = ((n / rate_hz, *point) for n, point in enumerate(points))
    gaze = read_gaze(write_table(format_rows("t,x,y", rows)), SCREEN)
    assert np.flatnonzero(~gaze.valid).tolist() == list(range(100, 100 + run_count * is_lost))


def test_own_file_has_no_sentinel_or_restart(write_table):
    rows = ((t, 0, 0, "ok") for _, t, _, _ in RESTARTING_ROWS)
    gaze = read_gaze(write_table(format_rows("t,x,y,reason", rows)))
    assert gaze.valid.all() and gaze.t[-1] == 0.18
