import math
import sys
import time
from importlib.util import find_spec

import pytest

from pace_core import Reason, Sample, serve
from pace_core.errors import MissingExtraError
from pace_core.live.hub import Hub
from pace_core.live.outputs import run_outputs
from pace_core.recordings.events import Marker
from tests.helpers import TIMEOUT_S
from tests.serve.fakes import SCREEN
from tests.serve.network_namespace import run_in_namespace


def get_source_id(**local_status):
    hub = Hub(SCREEN)
    hub.local_status.update(local_status)
    with run_outputs(hub, serve.create_outputs(None, None, True)):
        return hub.local_status["lsl"]


def check_streams(_directory):
    import pylsl

    # The hub's clock is offset from LSL's, so that an unconverted timestamp fails.
    hub = Hub(SCREEN, clock=lambda: time.monotonic() + 1000)
    hub.local_status.update(profile="a", setup="b", tracker="infrared")
    with run_outputs(hub, serve.create_outputs(None, None, True)):
        assert any("local network" in notice for notice in hub.notices)
        gaze_inlet, marker_inlet, state_inlet = (
            pylsl.StreamInlet(*pylsl.resolve_byprop("type", stream_type, timeout=TIMEOUT_S))
            for stream_type in ("Gaze", "Markers", "GazeState")
        )
        info = gaze_inlet.info()
        assert info.source_id() == hub.local_status["lsl"]
        assert info.get_channel_labels() == ["x", "y", "confidence", "expected_error"]
        assert info.get_channel_types()[:3] == ["ScreenX", "ScreenY", "Confidence"]
        assert info.get_channel_units()[:2] == ["pixels", "pixels"]
        assert info.desc().child("acquisition").child_value("model") == "infrared"
        display = info.desc().child("display")
        geometry = [
            int(display.child_value(name)) for name in ("resolution_x", "resolution_y", "left", "top")
        ]
        assert geometry == [1600, 900, 1920, 100]

        for inlet in (gaze_inlet, marker_inlet, state_inlet):
            inlet.open_stream(TIMEOUT_S)
        before, t, after = pylsl.local_clock(), hub.clock() - 0.5, pylsl.local_clock()
        for reason in (None, Reason.TOO_DARK):
            hub.publish(Sample(t, Reason.OK, 10, 20, not reason, 50, unusable_reason=reason))
        hub.publish(Sample(t, Reason.NO_FACE))
        hub.publish(Marker("<b> é", t))
        inlets = (gaze_inlet, gaze_inlet, gaze_inlet, marker_inlet)
        rows, timestamps = zip(*(inlet.pull_sample(TIMEOUT_S) for inlet in inlets), strict=True)
        assert (rows[0], rows[1], rows[3]) == ([10, 20, 1, 50], [10, 20, 0.5, 50], ["<b> é"])
        assert rows[2] == pytest.approx([math.nan, math.nan, 0, math.nan], nan_ok=True)
        assert all(before - 0.01 < timestamp + 0.5 < after + 0.01 for timestamp in timestamps)

        # An unchanged state is repeated only in the next second.
        for offset_s, reason in [(0, Reason.NO_FACE), (1, Reason.NO_FACE), (1, Reason.BLINK)]:
            hub.publish(Sample(t + offset_s, reason))
        expected = [Reason.OK, Reason.TOO_DARK, Reason.NO_FACE, Reason.NO_FACE, Reason.BLINK]
        states, state_times = zip(*(state_inlet.pull_sample(TIMEOUT_S) for _ in expected), strict=True)
        assert list(states) == [[reason, reason.advice] for reason in expected]
        assert [time_s - timestamps[0] for time_s in state_times] == pytest.approx([0, 0, 0, 1, 1])
        assert state_inlet.info().get_channel_labels() == ["reason", "advice"]
    assert get_source_id(profile="a", setup="b") == hub.local_status["lsl"] != get_source_id(profile="a")


@pytest.mark.skipif(not find_spec("pylsl"), reason="needs the lsl extra")
def test_inlet_receives_metadata_gaze_state_and_markers_on_the_lsl_clock(home):
    run_in_namespace(check_streams, home)


def test_missing_pylsl_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "pylsl", None)
    with pytest.raises(MissingExtraError, match="lsl"):
        serve.create_outputs(None, None, True)
