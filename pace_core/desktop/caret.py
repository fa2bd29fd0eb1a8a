"""The geometry of the text caret. Its exact position never leaves this module."""

# At least two letters wide in any usual font: the caret's exact steps would reveal the text.
GRID_PX = 32
# Title bars and shadows, which only one of a window's two rectangles may include.
FRAME_TOLERANCE_PX = 64

Rectangle = tuple[int, int, int, int]  # left, top, width, height


def compute_caret_point(letter: Rectangle, reported: Rectangle, focused: Rectangle) -> tuple[int, int] | None:
    """Return the grid point nearest to the middle of the right edge of `letter`, in desktop pixels.

    `letter` and its `reported` window are in the toolkit's pixels, which are larger on a HiDPI screen. The
    `focused` window is in desktop pixels. Return None if the windows differ, or the letter is outside them.
    """
    if min(letter[3], reported[2]) <= 0:
        return None
    scale = round(4 * focused[2] / reported[2]) / 4  # desktops scale in steps of 25%
    if max(abs(scale * a - b) for a, b in zip(reported, focused, strict=True)) > scale * FRAME_TOLERANCE_PX:
        return None
    x, y = scale * (letter[0] + letter[2]), scale * (letter[1] + letter[3] / 2)
    if not (0 <= x - focused[0] <= focused[2] and 0 <= y - focused[1] <= focused[3]):
        return None
    return GRID_PX * round(x / GRID_PX), GRID_PX * round(y / GRID_PX)
