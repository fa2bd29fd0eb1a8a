import subprocess
from pathlib import Path

import pytest

from pace_core import Screen
from pace_core.simulation import SimulatedUser

HOST_DIRECTORY = Path(__file__).parent / "hosts"
WARNING_FLAGS = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


@pytest.fixture
def compile_host(library, tmp_path):
    """Compile a file of hosts/, or any other by its absolute path. `libs` replaces the linker's flags."""

    def compile_program(source, *flags, libs=library.libs):
        source = HOST_DIRECTORY / source
        program = tmp_path / source.stem
        compiler = "c++" if source.suffix == ".cpp" else "cc"
        command = [compiler, *WARNING_FLAGS, *flags, source, "-o", program, *library.cflags, *libs]
        subprocess.run([*command, "-pthread", "-lm"], check=True)
        return program

    return compile_program


@pytest.fixture
def run_host(tmp_path):
    """Run a host with one frame on its input and an empty environment. It must succeed with no output."""
    frame = next(SimulatedUser(Screen(1920, 1080), size=(320, 240)).frames()).frame

    def run_program(*command, env=None):
        result = subprocess.run(
            command, input=frame.tobytes(), env=env or {}, cwd=tmp_path, capture_output=True, timeout=240
        )
        assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")

    return run_program
