"""A simulated user fixates the text that the dwell examples draw on the terminal."""

import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from pace_core import Reason, Screen
from pace_core.simulation import Face, SimulatedUser

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[2] / "examples"
SCREEN = Screen(1920, 1080)
COLUMNS, ROWS = 80, 24
RENDER_INTERVAL = (
    3  # during a fixation, a frame is sent this many times, as rendering costs more than tracking
)
PIPE_BYTES = 1 << 20  # holds a whole frame


class DwellDriver:
    """Sends the same frames to every program, all of which must draw the same page."""

    def __init__(self, commands, fps):
        self._stack = ExitStack()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self._programs = [
            self._stack.enter_context(subprocess.Popen(argv, pipesize=PIPE_BYTES, **pipes))
            for argv in commands
        ]
        self.user = SimulatedUser(SCREEN, seed=3, fps=fps)
        self._gaze = (960, 540)
        self.page = {}

    def send_frame(self, frame):
        for program in self._programs:
            program.stdin.write(frame)
            program.stdin.flush()
        (output,) = {program.stderr.readline().decode() for program in self._programs}
        self.page = {}
        for row, column, text in re.findall(r"\x1b\[(\d+);(\d+)H([^\x1b]+)", output):
            centre = (int(column) - 0.5 + len(text) // 2) / COLUMNS, (int(row) - 0.5) / ROWS
            self.page.setdefault(text, SCREEN.to_pixels(*centre))

    def fixate(self, target, seconds, identity=0, closure=0):
        """`target` is a text on the page, or a point."""
        rendered_key = None
        for index, truth in enumerate(self.user.generate_truths(seconds)):
            self._gaze = self.page.get(target, self._gaze) if isinstance(target, str) else target
            face = Face(self._gaze, truth.face.head, max(closure, truth.face.closure), identity)
            if rendered_key != (key := (face.gaze, face.closure, index // RENDER_INTERVAL)):
                rendered_key, frame = key, self.user.webcam.render(face)
            self.send_frame(frame)

    def finish_calibration(self, target):
        assert "@" in self.page
        for _ in range(90):
            self.fixate(target, 1)
            if "@" not in self.page:
                return
        pytest.fail("the calibration did not end in 90 s")

    def close(self):
        """Wait for the programs to exit, and return the selected words."""
        with self._stack:
            (words,) = {program.communicate(timeout=120)[0] for program in self._programs}
        assert not any(program.returncode for program in self._programs)
        return words.decode().split()


def build_commands(compile_host, directory, fps):
    """Return the commands of both examples, with `fps` for their FPS, from which every duration derives."""
    for name in ("dwell.c", "dwell.py"):
        source, count = re.subn(r"(FPS = (640, 480, )?)30\b", rf"\g<1>{fps}", (EXAMPLES / name).read_text())
        assert count == 1
        (directory / name).write_text(source)
    return [
        [compile_host(directory / "dwell.c"), directory / "c.pace"],
        [sys.executable, directory / "dwell.py", directory / "python.pace"],
    ]


def test_examples_calibrate_select_by_dwell_and_never_lose_the_calibration(compile_host, tmp_path):
    commands = build_commands(compile_host, tmp_path, fps=10)
    driver = DwellDriver(commands, fps=10)
    driver.send_frame(driver.user.webcam.render())
    assert driver.page.keys() >= set(Reason.NO_FACE.advice.split(": "))
    driver.finish_calibration("@")
    for target, seconds in [("(rest)", 1.5), ("Yes", 3), ("Help", 0.5), ("Water", 2), ("No", 2)]:
        driver.fixate(target, seconds)
    for point, seconds in [((2200, 1300), 3.6), ((-250, 800), 1.6), ((960, 1250), 1.6)]:
        driver.fixate(point, seconds)
        assert "@" not in driver.page
    driver.fixate("Help", 4.5, identity=3)
    assert "@" not in driver.page
    driver.fixate("Help", 1.5, identity=3)
    assert "@" in driver.page
    assert driver.close() == ["Yes", "Water", "No"]

    # The user ignores the dot, and keeps staring at the Calibrate tile.
    driver = DwellDriver(commands, fps=10)
    driver.fixate("Help", 2)
    driver.fixate("Calibrate", 4.5)
    driver.finish_calibration("Calibrate")
    driver.fixate("Calibrate", 4)
    assert "@" not in driver.page
    driver.fixate("Water", 2)
    assert driver.close() == ["Help", "Water"]

    with (tmp_path / "frames").open("w+b") as frames:
        frames.writelines([SimulatedUser(SCREEN).webcam.render(Face((400, 800))).tobytes()] * 3)
        frames.seek(0)
        printed = subprocess.check_output(
            [compile_host(EXAMPLES / "minimal.c"), tmp_path / "c.pace"], stdin=frames, text=True
        )
    x, y = map(int, printed.splitlines()[-1].split()[2:4])
    assert abs(x - 400) < 250 and abs(y - 800) < 250


def test_ignored_first_calibration_ends_and_repeats_only_after_the_eyes_close(compile_host, tmp_path):
    driver = DwellDriver(build_commands(compile_host, tmp_path, fps=2), fps=2)
    driver.fixate((960, 540), 1)
    driver.finish_calibration((960, 540))
    driver.fixate((960, 540), 8)
    assert "To calibrate, close your eyes for 3 seconds" in driver.page and "@" not in driver.page
    driver.fixate((960, 540), 3, closure=1)
    assert "@" in driver.page
    assert driver.close() == []
