from pathlib import Path

import numpy as np
import pytest

from pace_core import InputError, Screen
from pace_core.recordings.events import read_events
from pace_core.recordings.units import Units

SCREEN = Screen(1920, 1080)
CASES = Path(__file__).parents[1] / "data" / "cases"
MOUSE = "mouse.x,mouse.y,mouse.leftButton,mouse.time"
CURSOR_STATES = {210: 1, 211: 1, 230: 2, 255: 1}  # by row
CLICKS = [(10.5, 1500, 270), (12.75, 960, 540)]


def read_clicks(path, units=None, span=None):
    return [
        (round(e.t, 3), round(e.x), round(e.y)) for e in read_events(path, SCREEN, units, span=span).events
    ]


@pytest.mark.parametrize("name", ["psychopy.csv", "tobii-studio.tsv", "gazepoint.csv"])
def test_case_gives_its_six_clicks(name, caplog):
    points = [(300, 250), (1500, 300), (960, 540), (400, 850), (1600, 900), (1000, 200)]
    expected = [(index + 0.75, *point) for index, point in enumerate(points)]
    np.testing.assert_allclose(read_clicks(CASES / name, span=(0, 6)), expected, atol=0.006)
    assert "read as" in caplog.text
    with pytest.raises(InputError, match="--time-offset"):
        read_clicks(CASES / name, span=(100, 106))


DIALECTS = {
    "Builder's onset from the routine's start": (
        f"wait.started,wait.stopped,trial.started,mouse.started,trial.stopped,{MOUSE}\n"
        "0,9,9.5,0.5,10.5,[0.5],[0.25],[1],[0.5]\n10.5,12,12,0.5,12.75,[np.float64(0.0)],[0],[1],[0.25]\n"
        "13,14,14,0.5,16,[],[],[],[]\n"
    ),
    "times from the experiment's start, in pix": (
        f"mouse.started,{MOUSE}\n10,540,270,1,10.5\n12,0,0,1,12.75\n"
    ),
    "every frame, with a right click and a loop's copy": (
        f"mouse.started,{MOUSE},trials.mouse.leftButton,trials.mouse.time\n"
        '10,"[0, 0.5, 0.6, 0, 0]","[0.4, 0.25, 0.3, 0, 0]","[0, 1, 1, 0, 1]",'
        '"[0.48, 0.5, 0.52, 2.73, 2.75]",,\n'
    ),
    "times from the routine's start": (
        f"trial.started,trial.stopped,{MOUSE}\n10,10.5,0.5,0.25,1,0.5\n12,12.75,0,0,1,0.75\n"
    ),
    "PsychoJS, with several routines and no mouse onset": (
        f"wait.started,wait.stopped,trial.started,trial.stopped,{MOUSE},end.started,end.stopped\n"
        "0,9,9,10.5,[0.5],[0.25],[1],[1.5],,\n10.5,12,12,12.75,[0],[0],[1],[0.75],13,14\n"
    ),
    "two mice": (
        f"mouse.started,{MOUSE},b.started,b.x,b.y,b.leftButton,b.time\n"
        "12,[0],[0],[1],[0.75],,,,,\n,,,,,10,[0.5],[0.25],[1],[0.5]\n"
    ),
    "Tobii Studio 3": (
        "RecordingTimestamp,MouseEvent,MouseEventX (ADCSpx),MouseEventY (ADCSpx)\n"
        "10500,Left,1500,270\n11000,Right,50,60\n12750,Left,960,540\n"
    ),
    "Tobii Pro Lab with positions on the mouse's own rows": (
        "Recording timestamp,Sensor,Event,Event value,Mouse position X,Mouse position Y\n"
        "0,Eye Tracker,,,,\n8000,Eye Tracker,,,,\n10490000,Mouse,,,1500,270\n"
        '10500000,,MouseEvent,"Down, Left",,\n'
        '10600000,,MouseEvent,"Up, Left",,\n12750000,,MouseEvent,"Down, Left",,\n12751000,Mouse,,,960,540\n'
    ),
    "Gazepoint with a held button": "TIME,CX,CY,CS\n"
    + "".join(
        f"{n / 20},{'0.78125,0.25' if n < 220 else '0.5,0.5'},{CURSOR_STATES.get(n, 0)}\n"
        for n in range(200, 260)
    ),
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialect_gives_its_left_clicks(write_table, dialect):
    assert read_clicks(write_table(DIALECTS[dialect])) == CLICKS


def test_psychopy_takes_the_coordinates_and_offset_options(write_table):
    path = write_table(f"mouse.started,{MOUSE}\n10,0.5,0.25,1,0.5\n")
    assert read_clicks(path, Units(None, 10, "norm")) == [(0.5, 1440, 405)]
    assert read_clicks(write_table(f"mouse.started,{MOUSE}\n10,0.5,0.75,1,0.5\n")) == [(10.5, 1440, 135)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"mouse.started,{MOUSE}\n0.01,0,0,1,0.5\n0.02,0,0,1,0.7\n", "counts from each trial's start"),
        (f"{MOUSE}\n0,0,1,0.5\n0,0,1,0.7\n", "counts from each trial's start"),
        ("n,mouse.x,mouse.y,mouse.leftButton\n1,0,0,1\n", "no column mouse.time"),
        (f"mouse.started,{MOUSE}\n0,8,5,1,0.5\n", "deg or cm"),
        (f'mouse.started,{MOUSE}\n0,"[0, 0]",0,1,0.5\n', "line 2: .*equally long lists"),
        ("TIME,CX,CY,CS\n0,0.5,0.5,0\n", "Gazepoint, but holds no left click"),
    ],
)
def test_log_without_certain_clicks_is_refused_with_the_cause(write_table, content, message):
    with pytest.raises(InputError, match=message):
        read_clicks(write_table(content))
