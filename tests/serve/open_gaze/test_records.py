from xml.etree import ElementTree

from pace_core import Reason, Sample, Screen
from pace_core.serve.open_gaze.records import FIELDS, RecordFormatter

SCREEN = Screen(1000, 500, (100, 50))


def create_formatter(*groups):
    formatter = RecordFormatter(start_time_s=10)
    for group in groups:
        formatter.set_group_enabled(group, True)
    return formatter


def format_attributes(formatter, t=11.0, fixation=None, reason=Reason.OK, **fields):
    """Return the record's attributes for gaze at the screen fractions (0.2, 0.7)."""
    line = formatter.format_record(Sample(t, reason, 300, 400, fixation=fixation, **fields), SCREEN)
    return ElementTree.fromstring(line).attrib


def test_every_gaze_group_repeats_the_point_and_unsupported_fields_are_zero():
    attributes = format_attributes(create_formatter(*FIELDS), t=12.5)
    assert attributes.pop("PACE_REASON") == "ok"
    expected = {"CNT": 1, "TIME": 2.5, "TIME_TICK": 12.5e9, "FPOGX": 0.2, "FPOGY": 0.7}
    for prefix in "LRBA":
        expected |= {f"{prefix}POGX": 0.2, f"{prefix}POGY": 0.7, f"{prefix}POGV": 1}
    assert {name: float(value) for name, value in attributes.items() if float(value)} == expected


def test_left_and_right_groups_have_their_own_prefix():
    assert list(format_attributes(create_formatter("POG_LEFT"))) == ["LPOGX", "LPOGY", "LPOGV"]
    assert list(format_attributes(create_formatter("POG_RIGHT"))) == ["RPOGX", "RPOGY", "RPOGV"]


def test_invalid_gaze_is_written_as_zeros():
    attributes = format_attributes(create_formatter("POG_BEST"), reason=Reason.BLINK)
    assert attributes == {"BPOGX": "0.00000", "BPOGY": "0.00000", "BPOGV": "0"}


def test_unusable_gaze_is_written_as_zeros_with_its_reason_unless_that_is_learning():
    groups = [group for group in FIELDS if group.startswith("POG_")]
    for reason in list(Reason)[3:]:
        attributes = format_attributes(
            create_formatter(*groups, "PACE_REASON"), fixation=1, unusable_reason=reason
        )
        assert attributes.pop("PACE_REASON") == reason
        if reason is Reason.LEARNING:
            assert attributes == format_attributes(create_formatter(*groups), fixation=1)
        else:
            assert not any(map(float, attributes.values()))


def test_fixations_are_numbered_and_keep_their_start_and_duration_until_the_next():
    formatter = create_formatter("POG_FIX")
    records = [
        format_attributes(formatter, 11 + n, fixation) for n, fixation in enumerate([0, 0, None, 5, 5])
    ]
    rows = [[float(record[name]) for name in ("FPOGID", "FPOGS", "FPOGD", "FPOGV")] for record in records]
    assert rows == [[1, 1, 0, 1], [1, 1, 1, 1], [1, 1, 1, 0], [2, 4, 0, 1], [2, 4, 1, 1]]


def test_marker_queue_keeps_the_newest_32_and_a_single_use_marker_ends_a_persistent_one():
    formatter = create_formatter("USER_DATA")
    for number in range(1, 35):
        formatter.queue_marker(str(number), is_persistent=number == 33)
    assert [int(format_attributes(formatter)["USER"]) for _ in range(33)] == [*range(3, 35), 0]
