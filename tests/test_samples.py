import json
import math

import pytest

from pace_core import EventKind, HeadPose, InputError, Reason, Sample, Status
from pace_core.samples import NO_FIXATION, nan_to_none


def test_event_kinds_parse_from_their_documented_names():
    names = ["click", "double_click", "drag_end", "key", "target"]
    assert [EventKind.parse(name).name for name in names] == [name.upper() for name in names]
    assert list(EventKind) == names


def test_unknown_event_kind_is_quoted_beside_the_valid_ones():
    with pytest.raises(InputError, match="'tap': use one of click, double_click, drag_end, key, target"):
        EventKind.parse("tap")


def test_unknown_event_kind_is_truncated_in_the_message():
    with pytest.raises(InputError, match=r"kind 'x{39}: use"):
        EventKind.parse("x" * 1000)


def test_sample_is_valid_only_for_reason_ok():
    assert [reason for reason in Reason if Sample(0.0, reason).valid] == ["ok"]


def test_each_advice_is_a_cause_and_a_remedy():
    assert [reason for reason in Reason if len(reason.advice.split(": ")) != 2] == [Reason.OK]


def test_as_dict_maps_each_field_to_its_key():
    sample = Sample(1.5, Reason.OK, 10.0, 20.0, True, 30.0, 0.75, 4, HeadPose(1, 2, 3, 0.4, 0.5, 0.6), 7)
    assert json.loads(json.dumps(sample.as_dict())) == {
        "t": 1.5,
        "x": 10.0,
        "y": 20.0,
        "valid": True,
        "reason": "ok",
        "usable": True,
        "unusable_reason": None,
        "advice": "",
        "expected_error_px": 30.0,
        "expected_error_deg": 0.75,
        "fixation": 4,
        "head": {"yaw": 1, "pitch": 2, "roll": 3, "x": 0.4, "y": 0.5, "size": 0.6},
        "model_version": 7,
    }


def test_as_dict_of_an_invalid_sample_has_none_for_nan():
    assert Sample(2.0, Reason.BLINK).as_dict() == {
        "t": 2.0,
        "x": None,
        "y": None,
        "valid": False,
        "reason": "blink",
        "usable": False,
        "unusable_reason": None,
        "advice": Reason.BLINK.advice,
        "expected_error_px": None,
        "expected_error_deg": None,
        "fixation": None,
        "head": None,
        "model_version": 0,
    }


def test_as_dict_distinguishes_valid_from_usable():
    fields = Sample(0.0, Reason.OK, 1.0, 2.0, unusable_reason=Reason.TOO_DARK).as_dict()
    assert (fields["valid"], fields["reason"], fields["usable"]) == (True, "ok", False)
    assert (fields["unusable_reason"], fields["advice"]) == ("too_dark", Reason.TOO_DARK.advice)


def test_status_defaults_to_no_fault_and_no_skipped_events():
    status = Status(True, False, 0, math.nan, 0, 0, 0, 0)
    assert (status.fault, status.events_skipped) == ("", 0)


def test_no_fixation_has_the_value_that_the_c_header_documents():
    assert NO_FIXATION == -1


def test_nan_to_none_preserves_other_values():
    assert [nan_to_none(value) for value in (math.nan, 0.0, -2.5)] == [None, 0.0, -2.5]
