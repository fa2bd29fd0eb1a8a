"""A word board for someone who cannot click: follow the dot, then rest your gaze on a word to choose it.

    ffmpeg -nostdin -v error -f v4l2 -i /dev/video0 -s 640x480 -r 30 -pix_fmt bgr24 -f rawvideo - \
        | python dwell.py

Run it in a full-screen terminal with a large font. It reads raw frames on standard input, draws on
standard error, and prints each chosen word on standard output. The argument names the profile that keeps
the calibration, "dwell" by default. dwell.c is the same program in C.
"""

import os
import sys
from itertools import count

import numpy as np

from pace_core import Engine, PaceError, Reason, Sample, Screen

WIDTH, HEIGHT, FPS = 640, 480, 30
SCREEN = Screen(1920, 1080)  # the terminal's area, regardless of its true size
INTRO_FRAMES, TARGET_FRAMES, DWELL_FRAMES, GRACE_FRAMES = 3 * FPS, 3 * FPS // 2, FPS, FPS // 4
CLOSED_FRAMES = 2 * FPS
EDGE_MARGIN = 0.04  # gaze this far off the screen, in fractions of it, may be the tracker's error
# Calibration starts again after this many consecutive samples are unusable for these reasons.
RECALIBRATION_FRAMES = 5 * FPS
RECALIBRATION_REASONS = (
    Reason.LEARNING,
    Reason.UNFAMILIAR_APPEARANCE,
    Reason.UNFAMILIAR_POSE,
    Reason.CONTRADICTED,
)
# In fractions of the screen.
TARGETS = [
    (0.5, 0.5), (0.05, 0.1), (0.95, 0.9), (0.95, 0.1), (0.05, 0.9), (0.5, 0.1), (0.95, 0.5),
    (0.5, 0.9), (0.05, 0.5), (0.7, 0.3), (0.3, 0.7), (0.3, 0.3), (0.7, 0.7),
]  # fmt: skip
WORDS = ["Yes", "(rest)", "No", "Help", "Water", "Calibrate"]
TILE_COLUMNS, TILE_ROWS, REST_TILE, CALIBRATE_TILE = 3, 2, 1, 5


class Page:
    """The terminal's contents for one frame. Points are fractions of the screen."""

    def __init__(self) -> None:
        columns, rows = os.get_terminal_size(2) if os.isatty(2) else (0, 0)
        self.columns, self.rows = columns or 80, rows or 24
        self._text = "\033[H\033[J"

    def draw_text(self, x: float, y: float, row_offset: int, text: str) -> None:
        row, column = int(y * self.rows) + 1 + row_offset, int(x * self.columns) + 1 - len(text) // 2
        self._text += f"\033[{row};{column}H{text}"

    def draw_advice(self, advice: str) -> None:
        """Draw the cause above the remedy. `advice` is "cause: remedy", or empty."""
        cause, _, remedy = advice.partition(": ")
        if remedy:
            self.draw_text(0.5, 0.5, -3, cause)
            self.draw_text(0.5, 0.5, -2, remedy)

    def write_to_terminal(self) -> None:
        print(f"{self._text}\033[H", file=sys.stderr)


class Board:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._reset_state(calibrating=not engine.status().usable)

    def process_sample(self, sample: Sample) -> None:
        page = Page()
        (self._update_calibration if self._calibrating else self._update_selection)(page, sample)
        if sample.reason is Reason.NO_FACE or not (self._calibrating or sample.reason is Reason.BLINK):
            page.draw_advice(sample.advice)
        page.write_to_terminal()

    def _reset_state(self, calibrating: bool) -> None:
        self._calibrating, self._targets_shown, self._target_frames = calibrating, 0, -INTRO_FRAMES
        self._unusable_frames = self._closed_frames = 0
        # Calibration does not repeat until the user looks at another tile or closes their eyes, so that a
        # user who ignores the dot adds a bounded number of wrong targets.
        self._may_calibrate = not calibrating
        self._tile: int | None = None  # the fixated tile
        self._tile_frames, self._off_tile_frames, self._selected_word = 0, 0, ""

    def _update_calibration(self, page: Page, sample: Sample) -> None:
        """Cycle through the targets twice, or up to three times until the model is usable. The engine keeps
        the stored calibration, and weighs each target against it."""
        x, y = TARGETS[self._targets_shown % len(TARGETS)]
        # The dot is drawn at the centre of its character cell.
        x, y = (int(x * page.columns) + 0.5) / page.columns, (int(y * page.rows) + 0.5) / page.rows
        page.draw_text(x, y, 0, "@")
        if self._target_frames < 0:
            page.draw_text(0.5, 0.5, 2, "Follow the dot with your eyes")
        self._target_frames += sample.reason not in (Reason.NO_FACE, Reason.BLINK)
        if self._target_frames == TARGET_FRAMES:
            self._engine.push_event("target", *SCREEN.to_pixels(x, y), sample.t)
            self._target_frames = 0
            self._targets_shown += 1
            self._calibrating = self._targets_shown < (2 if self._engine.status().usable else 3) * len(
                TARGETS
            )

    def _update_selection(self, page: Page, sample: Sample) -> None:
        """A blink pauses the dwell. A word is chosen once, however long the gaze stays on it."""
        if sample.reason is not Reason.BLINK:
            self._update_dwell(find_tile(*SCREEN.to_fraction(sample.x, sample.y)) if sample.usable else None)
        for tile, word in enumerate(WORDS):
            x, y = (tile % TILE_COLUMNS + 0.5) / TILE_COLUMNS, (tile // TILE_COLUMNS + 0.5) / TILE_ROWS
            page.draw_text(x, y, 0, word)
            if tile == self._tile:
                page.draw_text(x, y, 1, "#" * min(9 * self._tile_frames // get_dwell_frames(tile), 9))
        if self._selected_word:
            page.draw_text(0.5, 0.5, 0, self._selected_word)
        if sample.reason in (Reason.NO_FACE, Reason.BLINK):
            self._closed_frames += 1
        else:
            needs_calibration = (sample.unusable_reason or sample.reason) in RECALIBRATION_REASONS
            self._unusable_frames = self._unusable_frames + 1 if needs_calibration else 0
            self._closed_frames = 0
        self._may_calibrate |= self._closed_frames == CLOSED_FRAMES or self._tile not in (
            None,
            CALIBRATE_TILE,
        )
        if self._unusable_frames >= RECALIBRATION_FRAMES:
            page.draw_text(0.5, 0.5, 2, "To calibrate, close your eyes for 3 seconds")
            self._start_calibration()

    def _start_calibration(self) -> None:
        if self._may_calibrate:
            self._reset_state(calibrating=True)

    def _update_dwell(self, tile: int | None) -> None:
        """Gaze off the tile for less than GRACE_FRAMES only pauses the dwell."""
        self._off_tile_frames += 1
        if tile != self._tile and self._off_tile_frames < GRACE_FRAMES:
            return
        self._off_tile_frames = 0
        is_dwelling = tile == self._tile and tile not in (None, REST_TILE)
        self._tile_frames = self._tile_frames + 1 if is_dwelling else 0
        self._tile = tile
        if tile is None or self._tile_frames != get_dwell_frames(tile):
            return
        if tile == CALIBRATE_TILE:
            self._start_calibration()
        else:
            self._selected_word = WORDS[tile]
            print(self._selected_word, flush=True)


def get_dwell_frames(tile: int) -> int:
    """Calibration interrupts the board for about 40 s, so its dwell time is three times as long."""
    return DWELL_FRAMES * (3 if tile == CALIBRATE_TILE else 1)


def find_tile(x: float, y: float) -> int | None:
    if max(abs(x - 0.5), abs(y - 0.5)) > 0.5 + EDGE_MARGIN:
        return None
    row = min(max(int(y * TILE_ROWS), 0), TILE_ROWS - 1)
    column = min(max(int(x * TILE_COLUMNS), 0), TILE_COLUMNS - 1)
    return row * TILE_COLUMNS + column


def main(profile: str = "dwell") -> None:
    with Engine(SCREEN, profile, background=False) as engine:
        board = Board(engine)
        for frame_index in count():
            pixels = sys.stdin.buffer.read(HEIGHT * WIDTH * 3)
            if len(pixels) < HEIGHT * WIDTH * 3:
                return
            frame = np.frombuffer(pixels, np.uint8).reshape(HEIGHT, WIDTH, 3)
            board.process_sample(engine.push_frame(frame, frame_index / FPS))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:2])
    except PaceError as error:
        sys.exit(f"dwell: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
