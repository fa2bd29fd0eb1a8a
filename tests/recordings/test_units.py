import math

import pytest

from pace_core import InputError, Screen
from pace_core.recordings.events import read_events
from pace_core.recordings.gaze_file import read_gaze
from pace_core.recordings.units import Units

SCREEN = Screen(1000, 500, origin=(100, 0))


@pytest.mark.parametrize(
    ("rows", "advice", "units"),
    [
        ("2000,600,250\n8000,350,125", "--time-unit ms", Units("ms")),
        ("2000000,600,250\n8000000,350,125", "--time-unit us", Units("us")),
        (
            "1700000002,600,250\n1700000008,350,125",
            "seconds since the epoch: give --time-offset",
            Units(None, 17e8),
        ),
        (
            "1700000002000,600,250\n1700000008000,350,125",
            "--time-unit ms and --time-offset",
            Units("ms", 17e11),
        ),
        ("5002,600,250\n5008,350,125", "or --time-offset", Units(None, 5000)),
        ("2,0.5,0.5\n8,0.25,0.25", "--coordinates fractions", Units(coordinates="fractions")),
    ],
)
def test_other_unit_is_rejected_with_option_that_reads_it(write_table, rows, advice, units):
    path = write_table("t,x,y\n" + rows)
    with pytest.raises(InputError, match=advice):
        read_events(path, SCREEN, span=(0, 10))
    events = read_events(path, SCREEN, units, span=(0, 10)).events
    assert [(event.t, event.x, event.y) for event in events] == [(2, 600, 250), (8, 350, 125)]


def test_offset_clock_is_not_reported_as_milliseconds(write_table):
    with pytest.raises(InputError, match="or --time-offset"):
        read_events(write_table("t,x,y\n" + "".join(f"{5000 + n},9,9\n" for n in range(20))), span=(0, 10))


def test_one_time_within_span_suffices_only_if_unit_is_known(write_table):
    path = write_table("t,x,y\n11.9,9,9\n12.1,9,9\n12.3,9,9\n")  # the span has a margin of 2 s
    with pytest.raises(InputError, match=r"from 11\.9 to 12\.3 s, but the frames from 0 to 10 s"):
        read_events(path, span=(0, 10))
    assert len(read_events(path, units=Units("s"), span=(0, 10)).events) == 3
    assert len(read_events(path, span=(14, 20)).events) == 3
    assert len(read_gaze(path, span=(0, 10)).t) == 3
    with pytest.raises(InputError, match="but the gaze from 0 to 9 s"):
        read_gaze(path, span=(0, 9))


@pytest.mark.parametrize(("unit", "step"), [("ms", 0.5), ("us", 500), ("ns", 500_000)])
def test_gaze_at_2000_hz_is_rejected_until_its_unit_is_given(write_table, unit, step):
    path = write_table(f"t,x,y\n0,10,20\n{step},30,40\n")
    with pytest.raises(InputError, match=f"--time-unit {unit}"):
        read_gaze(path)
    assert read_gaze(path, units=Units(unit)).t.tolist() == [0, 0.0005]


def test_time_unit_option_overrides_heading(write_table):
    path = write_table("time (milliseconds),x,y\n2000,10,20\n")
    assert (read_gaze(path).t[0], read_gaze(path, units=Units("s")).t[0]) == (2, 2000)


def test_fractions_are_scaled_from_screen_origin(write_table):
    path = write_table("t,x,y\n0,0.5,0.25\n")
    gaze = read_gaze(path, Screen(1000, 400, (100, -50)), Units(coordinates="fractions"))
    assert (gaze.x[0], gaze.y[0]) == (600, 50)
    assert read_gaze(path, units=Units(coordinates="pixels")).x[0] == 0.5
    with pytest.raises(InputError, match="give --screen"):
        read_gaze(path, units=Units(coordinates="fractions"))


def test_pixels_with_many_zeros_are_not_reported_as_fractions(write_table):
    assert read_gaze(write_table("t,x,y\n" + "0,0,0\n" * 20 + "0,1,500\n")).y[-1] == 500


@pytest.mark.parametrize(
    ("field", "value"), [("time_unit", "min"), ("time_offset", math.inf), ("coordinates", "mm")]
)
def test_invalid_field_error_names_option(field, value):
    with pytest.raises(InputError, match=f"--reference-{field.replace('_', '-')} .*{value}"):
        Units(prefix="--reference-", **{field: value})
