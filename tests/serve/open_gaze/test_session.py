"""The Open Gaze server, through a raw TCP client."""

import asyncio
import contextlib
import socket
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pace_core import PaceError, Reason, limits, serve
from pace_core.cli.daemon_options import DaemonOptions
from pace_core.live.hub import Hub
from pace_core.live.outputs import run_outputs
from pace_core.serve.open_gaze import calibration
from pace_core.serve.quality import compute_quality
from tests.helpers import wait_until
from tests.serve.fakes import SCREEN, OpenGazeClient, run_fake_daemon

POINTS = [(0.1, 0.2), (0.9, 0.6)]


@pytest.fixture
def client(daemon):
    with OpenGazeClient(daemon.get_open_gaze_address()) as open_gaze_client:
        yield open_gaze_client


def is_record(element):
    return element.tag == "REC"


def configure_calibration(client, dwell_s):
    client.send_command("CALIBRATE_DELAY", VALUE=0)
    client.send_command("CALIBRATE_TIMEOUT", VALUE=dwell_s)
    client.send_command("CALIBRATE_CLEAR")
    for x, y in POINTS:
        client.send_command("CALIBRATE_ADDPOINT", X=x, Y=y)


def run_calibration(client, dwell_s):
    """Return the CALIB_RESULT element."""
    configure_calibration(client, dwell_s)
    client.send_command("CALIBRATE_START", STATE=1)
    return client.read_until(lambda element: element.get("ID") == "CALIB_RESULT")


def test_records_contain_the_enabled_fields_as_screen_fractions(daemon, client):
    start_s = time.monotonic()
    client.start_recording("COUNTER", "TIME_TICK", "POG_BEST", "GSR", "A_FUTURE_SENSOR")
    first, second = (client.read_until(is_record).attrib for _ in range(2))
    tick_s = int(first.pop("TIME_TICK")) / int(client.send_command("TIME_TICK_FREQUENCY", "GET").get("FREQ"))
    assert start_s - 1 < tick_s < time.monotonic()
    assert first == dict(CNT="1", BPOGX="0.25000", BPOGY="0.75000", BPOGV="1", GSR="0", GSRV="0")
    assert second["CNT"] == "2"


def test_fixation_duration_increases_and_invalid_gaze_is_zero(daemon, client):
    client.start_recording("POG_FIX")
    first, second = (client.read_until(is_record).attrib for _ in range(2))
    assert (first["FPOGID"], first["FPOGS"], first["FPOGV"]) == (second["FPOGID"], second["FPOGS"], "1")
    assert float(second["FPOGD"]) > float(first["FPOGD"]) == 0
    daemon.gaze = None
    assert client.read_until(lambda element: element.get("FPOGV") == "0").get("FPOGX") == "0.00000"


def test_server_sends_only_replies_and_ends_data_with_the_line_that_itrace_expects(client):
    screen = client.send_command("SCREEN_SIZE", X=0, Y=0, WIDTH=5, HEIGHT=5)
    assert screen.attrib == dict(ID="SCREEN_SIZE", X="1920", Y="100", WIDTH="1600", HEIGHT="900")
    assert client.send_command("PRODUCT_ID", "GET").attrib == dict(
        ID="PRODUCT_ID", VALUE="PACE", BUS="USB2", RATE="60"
    )
    assert client.send_command("TRACKER_ID", "GET").attrib == dict(
        ID="TRACKER_ID", ACTIVE_ID="1", MAX_ID="1", SEARCH="NONE"
    )
    client.start_recording()
    assert client.skipped_elements == []
    client.socket.sendall(b'<SET ID="ENABLE_SEND_DATA" STATE="0" />\r\n')
    wait_until(lambda: client.lines.readline() == b'<ACK ID="ENABLE_SEND_DATA" STATE="0" />\r\n')
    client.socket.shutdown(socket.SHUT_WR)
    assert client.read_remaining() == b""


@pytest.mark.parametrize(
    "text",
    ['say "hi" <b> & go', '" /><REC BPOGV="1" />', "a=b c", "é 視線 👁", "a&copy=1", "<br/>\r\nlines\t\0", ""],
)
def test_marker_is_escaped_and_appears_in_one_record(daemon, client, text):
    client.start_recording("USER_DATA")
    client.send_command("USER_DATA", VALUE=text, DUR=1)
    echoed = client.read_until(lambda element: element.get("USER", "0") != "0")
    assert echoed.attrib == {"USER": text.translate({9: " ", 10: " ", 13: " ", 0: " "})}
    assert client.read_until(is_record).get("USER") == "0"
    assert wait_until(lambda: daemon.markers) == [text]


def test_marker_queue_is_flushed_before_the_recording_ends(client):
    client.start_recording("USER_DATA")
    burst = [f'<SET ID="USER_DATA" VALUE="m&amp;{n}" DUR="1" />\r\n' for n in range(5)]
    client.socket.sendall("".join([*burst, '<SET ID="ENABLE_SEND_DATA" STATE="0" />\r\n']).encode())
    client.read_until(lambda element: element.get("STATE") == "0")
    markers = [element.get("USER") for element in client.skipped_elements if element.get("USER", "0") != "0"]
    assert markers == [f"m&{n}" for n in range(5)]


def test_marker_without_a_duration_persists(client):
    client.send_command("USER_DATA", VALUE="block 1")  # superseded before the recording starts
    client.send_command("USER_DATA", VALUE="block 2")
    assert client.send_command("USER_DATA", "GET").get("VALUE") == "block 2"
    client.start_recording("USER_DATA")
    assert [client.read_until(is_record).get("USER") for _ in range(3)] == ["block 2"] * 3


def test_model_is_frozen_until_the_last_recording_client_disconnects(daemon, client):
    with OpenGazeClient(daemon.get_open_gaze_address()) as other:
        other.start_recording()
        client.start_recording()
        client.start_recording()
        client.send_command("ENABLE_SEND_DATA", STATE=0)
        assert (daemon.hub.get_status()["learning"], daemon.hub.get_status()["frozen_by_clients"]) == (
            False,
            1,
        )
    wait_until(lambda: daemon.hub.get_status()["learning"])


def test_learn_while_recording_disables_the_freeze(home):
    with (
        run_fake_daemon(home, learn_while_recording=True) as daemon,
        OpenGazeClient(daemon.get_open_gaze_address()) as client,
    ):
        client.start_recording()
        assert daemon.hub.get_status()["learning"]


def test_calibration_trains_on_each_point_while_its_client_records_unusable_gaze(daemon, client):
    daemon.unusable_reason = Reason.OUTSIDE_REGION
    client.start_recording("POG_BEST", "PACE_REASON")
    result = run_calibration(client, dwell_s=0.3)
    record = client.read_until(is_record)
    assert (record.get("BPOGV"), record.get("PACE_REASON")) == ("0", "outside_region")
    steps = [
        (element.get("ID"), element.get("PT")) for element in client.skipped_elements if element.tag == "CAL"
    ]
    assert steps == [(f"CALIB_{step}_PT", point) for point in "12" for step in ("START", "RESULT")]
    assert [(e.kind, e.x, e.y) for e in daemon.learned_events] == [
        ("target", *SCREEN.to_pixels(*p)) for p in POINTS
    ]
    assert all(event.is_volatile for event in daemon.events)
    expected_row = dict(CALX2=0.9, CALY2=0.6, LX2=0.25, LY2=0.75, LV2=1, RX2=0.25, RY2=0.75, RV2=1)
    assert {name: float(result.get(name)) for name in expected_row} == expected_row
    announced = [
        (float(element.get("CALX")), float(element.get("CALY")))
        for element in client.skipped_elements
        if element.tag == "CAL"
    ]
    assert announced[::2] == announced[1::2] == POINTS
    summary = client.send_command("CALIBRATE_RESULT_SUMMARY", "GET")
    errors_px = abs(complex(240, 495)), abs(complex(1040, 135))
    assert float(summary.get("AVE_ERROR")) == pytest.approx(sum(errors_px) / 2)
    assert (summary.get("VALID_POINTS"), daemon.hub.get_status()["learning"]) == ("2", False)


def test_calibration_is_stored_only_with_the_option(home):
    (output, _) = DaemonOptions(open_gaze=0, store_open_gaze=True).create_outputs()
    hub = Hub(SCREEN)
    with run_outputs(hub, [output]), OpenGazeClient(hub.local_status["open_gaze"].split(":")) as client:
        configure_calibration(client, dwell_s=0.1)
        client.send_command("CALIBRATE_START", STATE=1)
        assert not wait_until(hub.take_requests)[0].is_volatile


def test_calibrate_show_disables_training(daemon, client, caplog):
    client.send_command("CALIBRATE_SHOW", STATE=1)
    assert run_calibration(client, dwell_s=0.1).get("LV1") == "0"
    assert (daemon.events, client.send_command("CALIBRATE_RESULT_SUMMARY", "GET").get("VALID_POINTS")) == (
        [],
        "0",
    )
    assert "nothing is learned" in caplog.text


def test_cancelled_calibration_sends_no_events(daemon, client):
    configure_calibration(client, dwell_s=0.2)
    client.socket.sendall(b"".join(b'<SET ID="CALIBRATE_START" STATE="%d" />\r\n' % n for n in (1, 0)))
    assert [client.read_until(lambda element: element.tag == "ACK").get("STATE") for _ in range(2)] == [
        "1",
        "0",
    ]
    client.start_recording("TIME")
    start_s = float(client.read_until(is_record).get("TIME"))
    client.read_until(lambda element: float(element.get("TIME", 0)) > start_s + 0.4)
    assert daemon.events == []


def test_calibration_settings_have_the_gazepoint_defaults_and_only_set_changes_them(client):
    def get_reply(command_id, verb="GET", **attributes):
        reply = client.send_command(command_id, verb, **attributes).attrib
        return {name: float(value) for name, value in reply.items() if name != "ID"}

    assert get_reply("CALIBRATE_DELAY", VALUE=9) == {"VALUE": 0.5}
    assert get_reply("CALIBRATE_TIMEOUT") == {"VALUE": 1.25}
    assert get_reply("CALIBRATE_TIMEOUT", "SET", VALUE=60) == {"VALUE": 60}
    assert get_reply("CALIBRATE_SHOW", STATE=1) == get_reply("CALIBRATE_START", STATE=1) == {"STATE": 0}
    assert get_reply("CALIBRATE_CLEAR") == {"PTS": 5}
    assert get_reply("CALIBRATE_CLEAR", "SET") == get_reply("CALIBRATE_ADDPOINT", X=1, Y=1) == {"PTS": 0}
    assert get_reply("CALIBRATE_ADDPOINT", "SET", X=0.1, Y=0.7) == {"PTS": 1, "X1": 0.1, "Y1": 0.7}
    assert get_reply("CALIBRATE_RESET", "SET") == {"PTS": 5}


def test_aac_filter_averages_only_its_own_point(daemon, client):
    assert client.send_command("AAC_FILTER", "GET").get("VALUE") == "1"
    assert client.send_command("AAC_FILTER", VALUE=2).get("VALUE") == "2"
    client.start_recording("POG_BEST", "POG_AAC")
    assert client.read_until(is_record).get("APOGX") == "0.25000"
    daemon.gaze = SCREEN.to_pixels(0.75, 0.75)
    assert client.read_until(lambda element: element.get("BPOGX") == "0.75000").get("APOGX") == "0.50000"
    assert client.read_until(is_record).get("APOGX") == "0.75000"


def test_field_group_can_be_queried_and_disabled(client):
    client.send_command("ENABLE_SEND_TIME", STATE=1)
    assert [client.send_command(f"ENABLE_SEND_{name}", "GET").get("STATE") for name in ("TIME", "KB")] == [
        "1",
        "0",
    ]
    client.send_command("ENABLE_SEND_TIME", STATE=0)
    client.start_recording("COUNTER")
    assert client.read_until(is_record).attrib == {"CNT": "1"}


def test_pygaze_handshake_enables_keepalives_and_an_extra_start_on_a_repeated_calibration(client):
    for group in ("COUNTER", "COUNTER", "CURSOR", "EYE_LEFT"):  # PyGaze resends an unacknowledged command
        client.send_command(f"ENABLE_SEND_{group}", STATE=1)
    client.read_until(lambda element: element.tag == "UPDATE")
    for _ in range(2):
        run_calibration(client, dwell_s=0)
    assert [
        element.get("PT") for element in client.skipped_elements if element.get("ID") == "CALIB_START_PT"
    ] == list("12123")


def test_keepalives_stop_while_pygaze_records(client):
    client.start_recording("COUNTER", "CURSOR", "EYE_LEFT")
    client.skipped_elements.clear()
    client.read_until(lambda element: element.get("CNT") == "15")  # 0.25 s of records
    assert {element.tag for element in client.skipped_elements} == {"REC"}


def test_calibration_applies_the_minimum_dwell_and_marks_points_without_gaze_invalid(client, monkeypatch):
    times_s = []

    async def measure_without_gaze(_hub, point, settle_s, dwell_s):
        times_s.append((settle_s, dwell_s))
        return compute_quality(SCREEN.to_pixels(*point), [], 0, 1)

    monkeypatch.setattr(calibration, "measure_target", measure_without_gaze)
    for dwell_s in (0, 3):
        result = run_calibration(client, dwell_s)
    assert times_s == [(0, 0.1), (0, 0.1), (0, 3), (0, 3)]
    assert (result.get("LX1"), result.get("LV1")) == ("0.00000", "0")
    summary = client.send_command("CALIBRATE_RESULT_SUMMARY", "GET")
    assert (summary.get("AVE_ERROR"), summary.get("VALID_POINTS")) == ("0.00000", "0")


def test_disconnection_cancels_the_calibration(daemon, client, monkeypatch):
    cancellations = []

    async def wait_for_cancellation(*_):
        try:
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            cancellations.append(True)
            raise

    monkeypatch.setattr(calibration, "measure_target", wait_for_cancellation)
    client.send_command("CALIBRATE_START", STATE=1)
    client.read_until(lambda element: element.get("ID") == "CALIB_START_PT")
    client.socket.shutdown(socket.SHUT_WR)
    wait_until(lambda: cancellations)


def test_other_clients_get_no_keepalive_or_extra_start(client):
    for _ in range(2):
        run_calibration(client, dwell_s=0)
    assert [(element.tag, element.get("PT")) for element in client.skipped_elements] == [
        ("CAL", n) for n in "11221122"
    ]


def test_invalid_values_get_a_nack_and_the_connection_stays_open(client):
    replies = [
        client.send_command("NO_SUCH_THING"),
        client.send_command("ENABLE_SEND_DATA", STATE="maybe"),
        client.send_command("CALIBRATE_DELAY", VALUE="nan"),
        client.send_command("CALIBRATE_DELAY", VALUE=-0.1),
        client.send_command("CALIBRATE_TIMEOUT", VALUE=60.1),
        client.send_command("CALIBRATE_ADDPOINT", X=0.5, Y=1.1),
        client.send_command("CALIBRATE_ADDPOINT", X=1.1, Y=0.5),
        client.send_command("USER_DATA"),
        client.send_command("USER_DATA", VALUE="x" * (limits.MAX_MARKER_CHARS + 1)),
    ]
    assert {reply.tag for reply in replies} == {"NACK"}
    client.send_command("CALIBRATE_CLEAR")
    replies = [client.send_command("CALIBRATE_ADDPOINT", X=0, Y=1).tag for _ in range(101)]
    assert replies == ["ACK"] * 100 + ["NACK"]


@pytest.mark.parametrize(
    "payload",
    [
        b'POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n<SET ID="USER_DATA" VALUE="from a page" />\r\n',
        b'<!DOCTYPE a [<!ENTITY b "c">]>\r\n',
        b"<SET ID=USER_DATA />\r\n",
        b"x" * (limits.MAX_MESSAGE_BYTES + 2),
        b'<SET ID="USER_DATA" VALUE="' + (b"x" * 99 + b"\n") * 200,
        b"\r\n" * 20_000,
    ],
    ids=["http", "doctype", "unquoted", "long line", "unterminated marker", "flood"],
)
def test_protocol_violation_disconnects_the_client_without_a_reply(daemon, client, payload):
    client.start_recording()
    with OpenGazeClient(daemon.get_open_gaze_address()) as invalid_client:
        invalid_client.socket.sendall(payload)
        assert invalid_client.read_remaining() == b""
    assert client.send_command("API_ID", "GET").tag == "ACK"
    assert daemon.markers == []


def test_stalled_client_is_disconnected_and_its_freeze_is_released(daemon, client):
    with OpenGazeClient(daemon.get_open_gaze_address()) as stalled:
        stalled.start_recording("POG_FIX", "EYE_LEFT", "EYE_RIGHT")
        client.start_recording("COUNTER")
        count = 0
        while daemon.hub.get_status()["frozen_by_clients"] == 2:
            assert count < 50 * limits.MAX_BACKLOG
            for _ in range(100):
                daemon.hub.publish(daemon.create_sample())
            numbers = [int(client.read_until(is_record).get("CNT")) for _ in range(100)]
            assert numbers == list(range(count + 1, count + 101))
            count += 100
        assert client.send_command("ENABLE_SEND_DATA", "GET").get("STATE") == "1"


def test_clients_beyond_the_limit_are_rejected(daemon):
    with contextlib.ExitStack() as stack:
        clients = [
            stack.enter_context(OpenGazeClient(daemon.get_open_gaze_address()))
            for _ in range(limits.MAX_CLIENTS + 1)
        ]
        assert clients[-1].read_remaining() == b""
        assert clients[0].send_command("API_ID", "GET").tag == "ACK"


def test_outputs_are_disabled_by_default_and_a_port_in_use_is_reported(daemon):
    assert serve.create_outputs(None, None, False) == []
    host, port = daemon.get_open_gaze_address()
    assert host == "127.0.0.1"
    second = run_outputs(Hub(SCREEN), serve.create_outputs(serve.OpenGazeOptions(port), None, False))
    with pytest.raises(PaceError, match=f"{port}.*in use.*--open-gaze"), second:
        pass


COMMAND_IDS = ["USER_DATA", "ENABLE_SEND_DATA", "ENABLE_SEND_TIME", "SCREEN_SIZE"] + [
    f"CALIBRATE_{name}"
    for name in ["DELAY", "TIMEOUT", "CLEAR", "RESET", "ADDPOINT", "SHOW", "START", "RESULT_SUMMARY"]
]


def test_fuzzed_sessions_get_one_reply_per_command(daemon):
    value = st.sampled_from(["0", "1", "0.5", "-1", "1e999", "nan", "", "٣", "&#0;", "9" * 5000])
    values = st.dictionaries(st.sampled_from(["STATE", "VALUE", "X", "Y", "DUR"]), value, max_size=3)

    @given(
        st.lists(
            st.tuples(st.sampled_from(COMMAND_IDS), st.sampled_from(["SET", "GET"]), values), max_size=12
        )
    )
    def send_commands(commands):
        with OpenGazeClient(daemon.get_open_gaze_address()) as client:
            for name, verb, attributes in commands:
                assert client.send_command(name, verb, **attributes).get("ID") == name

    send_commands()
    wait_until(
        lambda: (daemon.hub.get_status()["clients"], daemon.hub.get_status()["frozen_by_clients"]) == (0, 0)
    )
