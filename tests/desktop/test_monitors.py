"""Finding, selecting and identifying monitors."""

import pytest
import screeninfo

from pace_core import InputError, Screen
from pace_core.desktop import Monitor, find_monitors, select_monitor

LEFT = Monitor("DP-1", Screen(3840, 2160, (-3840, 10), (600, 340)))
PRIMARY = Monitor("eDP-1", Screen(1920, 1080), primary=True)


def test_monitors_are_sorted_by_origin_and_disabled_ones_are_omitted(monkeypatch):
    records = [
        screeninfo.Monitor(1920, -500, 800, 600, width_mm=300, height_mm=0),
        screeninfo.Monitor(0, 0, 1920, 1080, name="eDP-1", is_primary=True),
        screeninfo.Monitor(5000, 0, 0, 600),
        screeninfo.Monitor(5000, 0, 800, 0),
        screeninfo.Monitor(-3840, 10, 3840, 2160, width_mm=600, height_mm=340, name="DP-1"),
    ]
    monkeypatch.setattr(screeninfo, "get_monitors", lambda: records)
    assert find_monitors() == [LEFT, PRIMARY, Monitor("monitor-2", Screen(800, 600, (1920, -500)))]


def test_no_monitor_is_found_without_a_display():
    assert find_monitors() == []


@pytest.mark.parametrize(
    ("name_or_index", "expected"), [(None, PRIMARY), ("0", LEFT), ("1", PRIMARY), ("Dp-1", LEFT)]
)
def test_monitor_is_selected_by_name_index_or_primary_flag(name_or_index, expected):
    assert select_monitor([LEFT, PRIMARY], name_or_index) == expected


def test_leftmost_monitor_is_the_default_without_a_primary():
    assert select_monitor([LEFT, Monitor("DP-2", PRIMARY.screen)]) == LEFT


def test_failed_selection_lists_the_alternatives():
    with pytest.raises(InputError, match=r"'2'.* 0 \(DP-1 3840x2160-3840\+10\), 1 \(eDP-1 1920x1080\+0\+0\)"):
        select_monitor([LEFT, PRIMARY], "2")
    with pytest.raises(InputError, match="--screen"):
        select_monitor([])


@pytest.mark.parametrize(
    ("screen", "expected"),
    [
        (Screen(3840, 2160, (0, 0), (600, 340)), "DP-1 600x340 mm"),
        (Screen(1280, 720, (1920, 0), (600, 340)), "DP-1 600x340 mm"),
        (Screen(2160, 3840, (0, 0), (600, 340)), "DP-1 600x340 mm portrait"),
        (Screen(1000, 1000), "DP-1"),
    ],
)
def test_identity_depends_only_on_name_physical_size_and_orientation(screen, expected):
    """Profiles store this string, so it must not change."""
    assert Monitor("DP-1", screen).identity == expected
