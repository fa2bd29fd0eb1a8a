import io

import numpy as np
import pytest

from pace_core import HeadPose, InputError, Reason, Sample, Screen
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.gaze_writer import GazeWriter
from pace_core.recordings.units import Units


def test_writer_puts_each_field_under_its_heading():
    writer = GazeWriter(text := io.StringIO())
    writer.write(Sample(1.5, Reason.OK, 10.126, 20, True, 30, 0.75, 0, HeadPose(1, 2, 3, 0.4, 0.5, 0.6), 7))
    writer.write(Sample(2, Reason.BLINK))
    writer.write(Sample(3, Reason.OK, 1, 2, unusable_reason=Reason.TOO_DARK))
    assert text.getvalue().splitlines() == [
        "t,x,y,valid,reason,usable,expected_error_px,expected_error_deg,fixation,"
        "head_yaw,head_pitch,head_roll,head_x,head_y,head_size,model_version,unusable_reason",
        "1.500000,10.13,20.00,1,ok,1,30.0,0.75,0,1.00,2.00,3.00,0.4000,0.5000,0.6000,7,",
        "2.000000,,,0,blink,0,,,,,,,,,,0,",
        "3.000000,1.00,2.00,1,ok,0,,,,,,,,,,0,too_dark",
    ]


def test_all_columns_are_sorted_by_time(write_table):
    rows = "0.3,30,31,ok,,33\n0.1,10,11,ok,4,13\n0.2,,,Blink,4,23\n0.4,,,ok,,43\n"
    gaze = read_gaze(write_table("t,x,y,reason,fixation,expected_error_px\n" + rows))
    np.testing.assert_array_equal([gaze.x, gaze.y], [[10, np.nan, 30, np.nan], [11, np.nan, 31, np.nan]])
    assert gaze.reason.tolist() == ["ok", "blink", "ok", "lost"]
    assert (gaze.fixation.tolist(), gaze.expected_error_px.tolist()) == ([4, -1, -1, -1], [13, 23, 33, 43])
    assert gaze.has_reasons


def test_only_the_reasons_of_invalid_samples_are_loss_reasons(write_table):
    gaze = read_gaze(
        write_table("t,x,y,reason\n" + "".join(f"{n / 8},,,{r}\n" for n, r in enumerate(Reason)))
    )
    assert set(gaze.reason) == {"no_face", "blink", "learning", "lost"}


@pytest.mark.parametrize("row", ["5,5,0", "5,5,FALSE", "5,5,", "5,,1", ",5,1", "-1e6,5,1", "5,1e8,1"])
def test_invalid_flag_missing_coordinate_or_sentinel_is_lost_gaze(write_table, row):
    gaze = read_gaze(write_table(f"TIME(2024/01/02 10:00:00),BPOGX,BPOGY,BPOGV,\n0,50,60,1,\n0.1,{row},\n"))
    np.testing.assert_array_equal([gaze.x, gaze.y], [[50, np.nan], [60, np.nan]])
    assert (gaze.reason.tolist(), gaze.has_reasons) == (["ok", "lost"], False)


def test_fixation_column_is_ignored_without_reason_column(write_table):
    assert read_gaze(write_table("t,x,y,fixation\n0,50,60,1\n")).fixation is None


def test_step_is_median_of_positive_intervals(write_table):
    rows = "".join(f"{t},50,60\n" for t in (0, 0, 0, 0, 0.125, 0.375, 9))
    assert read_gaze(write_table("t,x,y\n" + rows)).step_s == 0.25
    assert read_gaze(write_table("t,x,y\n5,50,60\n")).step_s == 0


def test_file_without_rows_is_rejected(write_table):
    with pytest.raises(InputError, match="holds no samples"):
        read_gaze(write_table("t,x,y\n"))


def test_directory_supplies_screen_and_events_in_given_units(tmp_path):
    (tmp_path / "meta.json").write_text('{"screen_px": [800, 600], "simulated": true}')
    (tmp_path / "gaze.csv").write_text("t,x,y\n2000,50,60")
    (tmp_path / "events.csv").write_text("t,x,y\n3000,50,60")
    gaze = read_gaze(tmp_path, units=Units("ms"))
    assert (gaze.t[0], gaze.log.events[0].t, gaze.screen, gaze.simulated) == (2, 3, Screen(800, 600), True)
    assert read_gaze(tmp_path, Screen(640, 480)).screen == Screen(640, 480)
