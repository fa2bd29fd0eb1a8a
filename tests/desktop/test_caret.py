"""The caret's geometry. Rectangles are (left, top, width, height)."""

import pytest

from pace_core.desktop.caret import compute_caret_point

FOCUSED = (200, 100, 800, 600)

CASES = {
    "right edge 309 and middle 209 round up": ((300, 200, 9, 18), FOCUSED, (320, 224)),
    "right edge 303 and middle 207 round down": ((294, 198, 9, 18), FOCUSED, (288, 192)),
    "scale 2": ((150, 100, 4, 9), (100, 50, 400, 300), (320, 224)),
    "scale 1.25": ((700, 500, 4, 24), (160, 80, 640, 480), (896, 640)),
    "frame changes the width but not the scale": ((900, 600, 9, 18), (220, 120, 760, 560), (896, 608)),
    "title bar of 64 px": ((300, 200, 9, 18), (200, 164, 800, 536), (320, 224)),
    "title bar of 65 px": ((300, 200, 9, 18), (200, 165, 800, 535), None),
    "title bar of 64 px at scale 2": ((150, 150, 4, 9), (100, 114, 400, 236), (320, 320)),
    "coordinates relative to the window": ((300, 200, 9, 18), (0, 0, 800, 600), None),
    "another window": ((300, 200, 9, 18), (200, 100, 800, 200), None),
    "top left corner": ((191, 91, 9, 18), FOCUSED, (192, 96)),
    "bottom right corner": ((991, 691, 9, 18), FOCUSED, (992, 704)),
    "left of the window": ((190, 200, 9, 18), FOCUSED, None),
    "right of the window": ((992, 200, 9, 18), FOCUSED, None),
    "above the window": ((300, 90, 9, 18), FOCUSED, None),
    "below the window": ((300, 692, 9, 18), FOCUSED, None),
    "letter with no height": ((300, 200, 9, 0), FOCUSED, None),
    "window with no width": ((300, 200, 9, 18), (200, 100, 0, 600), None),
}


@pytest.mark.parametrize(("letter", "reported", "expected"), CASES.values(), ids=CASES)
def test_caret_snaps_to_the_grid_only_inside_the_focused_window(letter, reported, expected):
    assert compute_caret_point(letter, reported, FOCUSED) == expected
